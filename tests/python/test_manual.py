"""The manual is true: its commands, INI and C run from its own text, and its links and names exist.

Every fenced block must be run here or be in ELSEWHERE, and every command must be in RUN or NOT_RUN.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import manual
from manual import PAGES
from models.files import FILES, fetch
from models.paddle_exports import ocr_model
from paddle_support import Pir
from processes import plain_environment
from support import BUILD_DIR, COMMAND, PACKAGE_DIR, ROOT, ebb, ebb_json, make_model

pytestmark = pytest.mark.release

# The test that runs a page's blocks: all of them, or with "PAGE LANGUAGE" those in one language.
ELSEWHERE = {
    "README.md python": "test_package_docs.py",
    "docs/eager-c.md": "test_example.py",
    "docs/eager.md python": "test_package_docs.py",
    "docs/installing.md": "test_installed.py",
    "docs/migrating.md python": "test_package_docs.py",
    "docs/plugins.md": "test_plugin_docs.py",
    "docs/python.md python": "test_package_docs.py",
}

# These patterns match a command's start, past any variables that it is given.
RUN = [
    r"(build/bin/)?ebb ",
    r"build/examples/",
    r"cc ",
    r"export PYTHONPATH=",
    r"(\.venv/bin/)?python -m (ebb\.compat|speech_service\.peak) ",
    r"voice=\$\(\S+ tools/python/fetch\.py",
]
# With the reason. Their syntax, files and flags are checked.
NOT_RUN = {
    r"tools/(setup|demo|test)\.sh": "installs packages and builds; CI runs it",
    r"cmake |ctest |\S+ -m pytest ": "builds or tests the tree that is under test",
    r"pip install ": "test_package_install.py does that",
    r"micromamba ": "downloads a library; tools/test.sh --slow does that",
    r"tools/bench\.sh|.*tools/python/(bench_|soak_)": "a benchmark",
    r"tools/gpu-check\.sh|\./program": "needs a GPU",
    r"build-fuzz/": "needs a fuzzer's build, and a crash",
    r"ebb conform --plugin mine": "the reader's own; test_plugin_docs.py checks three plugins",
    r"ebb conform \.venv/": "ONNX's whole suite, which test_operators_onnx.py runs",
    r"\S+ examples/tabnet\.py": "test_package_eager_example.py trains it",
    r"\S+ -m speech_service(\.client)? |curl ": "a fixed port; test_speech_service.py picks one",
    r"python3 -m venv build-ray|build-ray/|export voice && unshare |ip link |kill ": (
        "needs Ray, and a network of its own; test_speech_service_ray.py has both"
    ),
}

SHELL = ("sh", "console")
VARIABLES = r"(\w+=[^\s$]+ )*"


def starts_like(line, patterns):
    return any(re.match(f"{VARIABLES}({pattern})", line) for pattern in patterns)


def own_blocks(page, *languages):
    return [
        (language, text)
        for language, text in manual.blocks_of(page)
        if not {page, f"{page} {language}"} & ELSEWHERE.keys()
        and (not languages or language in languages)
    ]


def commands(page):
    return [each for block in own_blocks(page, *SHELL) for each in manual.commands_in(*block)]


def runnable(page):
    return [
        each
        for each in commands(page)
        if starts_like(each.line, RUN) and not starts_like(each.line, NOT_RUN)
    ]


def each_block(language):
    return [
        pytest.param(text, id=f"{page}-{number}")
        for page in PAGES
        for number, (_, text) in enumerate(own_blocks(page, language), 1)
    ]


@pytest.mark.parametrize("page", PAGES)
def test_every_block_has_a_test(page):
    for language, text in own_blocks(page):
        assert language in (*SHELL, "c", "ini"), f"no test runs this; see ELSEWHERE:\n{text}"
    for command in commands(page):
        assert starts_like(command.line, [*RUN, *NOT_RUN]), f"not in RUN or NOT_RUN: {command.line}"


@pytest.mark.parametrize("entry", ELSEWHERE)
def test_a_page_that_is_tested_elsewhere_is_named_there(entry):
    page = entry.split()[0]
    assert page in PAGES
    assert Path(page).name in Path(__file__).with_name(ELSEWHERE[entry]).read_text()


# ---- Running the blocks ----


def image_model(stride, channels):
    random = np.random.default_rng(0)
    nodes = [
        make_node("Conv", ["x", "first"], ["patches"], strides=[stride] * 2),
        make_node("Conv", ["patches", "second"], ["wide"], pads=[1] * 4),
        make_node("Conv", ["wide", "third"], ["features"], pads=[1] * 4),
        make_node("GlobalAveragePool", ["features"], ["pooled"]),
        make_node("Flatten", ["pooled"], ["y"]),
    ]
    shapes = {"first": (8, 3, 1, 1), "second": (16, 8, 3, 3), "third": (channels, 16, 3, 3)}
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return make_model(nodes, {"x": (np.float32, ["N", 3, "H", "W"])}, ["y"], weights)


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """What the pages take a reader to have. The models are small ones with the same inputs."""
    folder = tmp_path_factory.mktemp("files")
    tokens = dict.fromkeys(["ids", "mask"], np.ones((1, 8), np.int64))
    models = dict.fromkeys(["model", "resnet50", "detector"], image_model(stride=16, channels=10))
    models["ocr"] = image_model(stride=2, channels=10)
    models["encoder"] = make_model([make_node("Mul", list(tokens), ["y"])], tokens, ["y"])
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    (folder / "vocoder.onnx").symlink_to(fetch("seeded-vocoder"))

    (folder / "ch_PP-OCRv4_det_infer").symlink_to(ocr_model("ch_PP-OCRv4_det").parent)
    graph, dims = Pir(), (-1, 3, -1, -1)
    output = graph.op("1.relu", [graph.op("1.data", dims=dims, name="x")], dims)
    (folder / "inference.json").write_bytes(graph.text(output))

    for name, array in (tokens | {"input": np.ones((1, 3, 64, 64), np.float32)}).items():
        np.save(folder / f"{name}.npy", array)
    Image.new("RGB", (64, 48), "orange").save(folder / "cat.jpg")
    (folder / "imagenet.txt").write_text("".join(f"class {i}\n" for i in range(10)))
    (folder / "your_script.py").write_text(
        "import ebb, onnxruntime\n"
        "session = onnxruntime.InferenceSession('model.onnx')\n"
        "assert ebb.default_runtime().memory().purpose_bytes['weights'] > 0\n"
    )
    return folder


@pytest.fixture
def checkout(users_files, tmp_path):
    """A built tree with those files in it, where a page may write what it likes."""
    shutil.copytree(users_files, tmp_path, symlinks=True, dirs_exist_ok=True)
    for name in ("api", "examples", "tests", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(BUILD_DIR)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    return tmp_path


def run_script(script, folder):
    path = os.pathsep.join([str(COMMAND.parent), f"{sys.prefix}/bin", os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-exc", script],
        cwd=folder,
        env=plain_environment() | {"PATH": path, "PYTHONPATH": str(PACKAGE_DIR)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def forms_of_lines(output):
    """Figures move with the machine and the model, and columns with the figures."""
    masked = re.sub(r"\d+(\.\d+)?( (bytes|[KMG]iB))?", "N", output)
    return [" ".join(line.split()) for line in masked.splitlines() if line.strip(".")]


def tier_of(page):
    fetches_a_model = any("fetch.py" in each.line for each in runnable(page))
    return pytest.param(page, marks=[pytest.mark.slow] * fetches_a_model)


@pytest.mark.parametrize("page", [tier_of(page) for page in PAGES if runnable(page)])
def test_a_pages_commands_run_and_print_what_it_shows(page, checkout, request):
    """They are one script. A sample may leave lines out, and `doctor` exits with 1 on a finding."""
    todo = runnable(page)
    if any("--backends cuda" in each.line for each in todo):
        request.getfixturevalue("double")
    lines = [
        each.line if each.output is None else f"{each.line} >printed-{i} || [[ $? == 1 ]]"
        for i, each in enumerate(todo)
    ]
    run_script("\n".join(lines), checkout)
    for i, each in enumerate(todo):
        if each.output is not None:
            printed = (checkout / f"printed-{i}").read_text()
            rest = iter(forms_of_lines(printed))
            for line in forms_of_lines(each.output):
                assert line in rest, printed


@pytest.mark.parametrize("text", each_block("ini"))
def test_a_settings_file_is_accepted(text, tmp_path):
    (tmp_path / "ebb.ini").write_text(text)
    done = ebb("plugins", "--config", tmp_path / "ebb.ini")
    assert (done.returncode, done.stderr) == (0, "")


# A fragment finds these names, and runs on the card if it speaks of one.
AROUND_A_FRAGMENT = """
#include <ebb/ebb.h>
#include <stdio.h>

int main(void) {
    ebb_error error = {0};
    ebb_settings *settings = NULL;
    ebb_runtime *runtime = NULL;
    ebb_tensor *image = NULL, *host_scores = NULL;
    const int64_t dims[] = {1, 3, 64, 64};
    if (!ebb_settings_create(&settings, &error) &&
        !ebb_settings_set(settings, "runtime.backends", ON_CARD ? "cuda" : "simd", &error) &&
        !ebb_runtime_create(settings, &runtime, &error) &&
        !ebb_tensor_create(EBB_FLOAT32, (int64_t[]){1, 10}, 2, &host_scores, &error) &&
        !(ON_CARD && ebb_tensor_create_on(runtime, "cuda", EBB_FLOAT32, dims, 4, &image, &error))) {
        void *device_pointer = ON_CARD ? ebb_tensor_data(image) : NULL;
        (void)device_pointer;
        FRAGMENT
    }
    fputs(error.message, stderr);
    ebb_tensor_release(host_scores);
    ebb_tensor_release(image);
    ebb_settings_release(settings);
    return ebb_runtime_release(runtime) != 0 || error.status != EBB_OK;
}
"""


@pytest.mark.parametrize("text", each_block("c"))
def test_c_compiles_and_runs(text, checkout, request):
    on_card = '"cuda"' in text
    if on_card:
        request.getfixturevalue("double")
    around = AROUND_A_FRAGMENT.replace("ON_CARD", str(int(on_card)))
    program = text if "int main(" in text else around.replace("FRAGMENT", text)
    (checkout / "page.c").write_text(program)
    compile = "cc -std=c11 -Wall -Wextra -Werror -Iapi/include page.c -o page -Lbuild/lib -lebb"
    run_script(f"{compile} -Wl,-rpath,build/lib\n./page", checkout)


# ---- What is named but not run ----


@cache
def help_of(command):
    done = ebb(command, "--help")
    assert done.returncode == 0, done.stderr
    return done.stdout


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def source_of(path):
    """With that of a script to which it hands its arguments."""
    source = path.read_text()
    return source + "".join(
        (ROOT / name).read_text() for name in re.findall(r'(\S+\.py) "\$@"', source)
    )


def script_named(word):
    if word.startswith("speech_service"):
        module = ROOT / "examples" / word.replace(".", "/")
        return module / "__main__.py" if module.is_dir() else module.with_suffix(".py")
    return ROOT / word if re.fullmatch(r"(tools|examples)/\S+\.(sh|py)", word) else None


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) != runnable(page)])
def test_commands_that_are_not_run_name_real_files_and_flags(page):
    lines = [each.line for each in commands(page) if each not in runnable(page)]
    subprocess.run(["bash", "-nc", "\n".join(lines)], check=True)
    for line in lines:
        for path in re.findall(
            r"(?<![\w/])(?:docs|examples|plugins|requirements|tests|tools)/\S+", line
        ):
            expanded = subprocess.check_output(["bash", "-c", f"echo {path}"], cwd=ROOT, text=True)
            assert all((ROOT / each).exists() for each in expanded.split()), line
        words = shlex.split(line)
        for at, word in enumerate(words):
            arguments = " ".join(words[at + 1 :])
            if word == "ebb":
                assert flags_in(arguments) <= flags_in(help_of(words[at + 1])), line
            elif script := script_named(word):
                assert flags_in(arguments) <= flags_in(source_of(script)), line
            if word == "tools/setup.sh":
                assert re.search(rf"^{words[at + 1]}\)", source_of(script), re.MULTILINE), line


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_sentences_have_real_flags(page):
    for command, rest in re.findall(r"`ebb\s+([a-z]+)\b([^`]*)`", manual.prose_of(page)):
        assert flags_in(rest) <= flags_in(help_of(command)), f"ebb {command}{rest}"
    assert set(re.findall(r"fetch\.py ([a-z][\w-]+)", manual.text_of(page))) <= FILES.keys()


def test_the_table_of_settings_has_just_the_librarys_keys():
    source = (ROOT / "api/settings.c").read_text()
    keys = {
        ".".join(pair) for pair in re.findall(r'^    \{"(\w+)", "(\w+)",', source, re.MULTILINE)
    }
    pattern = r"`((?:runtime|memory|passes|model|debug)\.\w+)"
    assert set(re.findall(pattern, manual.section_of("docs/settings.md", "Keys"))) == keys


def keys_in(value):
    if isinstance(value, list):
        return set().union(*map(keys_in, value))
    if not isinstance(value, dict):
        return set()
    inner = [each for key, each in value.items() if key not in ("metadata", "nodes_by_backend")]
    return set(value) | keys_in(inner)


@pytest.mark.parametrize(
    "words",
    [
        "run model.onnx -i input.npy --top 1 --labels imagenet.txt --report page.html",
        "bench model.onnx -i input.npy --runs 1 --profile",
        "plan vocoder.onnx --shape 1x80x60000 --memory-limit 96M",
        "soak model.onnx -i input.npy --runs 2 --report page.html",
        "inspect model.onnx",
        "plugins",
        "passes",
    ],
    ids=lambda words: words.split()[0],
)
def test_the_manual_has_every_json_key(words, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    described = set(re.findall(r"`(\w+)`", manual.text_of("docs/command.md")))
    assert keys_in(ebb_json(*words.split())) - described == set()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in manual.links_of(page):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors_of(target), link


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= set(manual.links_of("README.md"))

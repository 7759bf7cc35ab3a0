"""Nothing that a release in tests/abi has is lost, and each check of that can fail."""

import json
import re
import shutil
import subprocess

import pytest

import freeze
from released import declarations, names
from support import BUILD_DIR, ROOT, ebb

pytestmark = pytest.mark.release

INCLUDE = ROOT / "api/include"
RELEASES = {path.parent.name: path.parent for path in ROOT.glob("tests/abi/*/include")}
FIRST = RELEASES["1.0"]
ADVICE = "\n\ndocs/compatibility.md says what may change, and how to freeze an unreleased version"


@pytest.fixture(params=sorted(RELEASES))
def release(request):
    return RELEASES[request.param]


@pytest.fixture(scope="module")
def refrozen(tmp_path_factory):
    return freeze.freeze(BUILD_DIR, tmp_path_factory.mktemp("releases"))


def listed(release):
    return set((release / "names.txt").read_text().splitlines())


def altered_files(release):
    command = ["sha256sum", "--check", "--quiet", "--strict", "SHA256SUMS"]
    done = subprocess.run(command, cwd=release, capture_output=True, text=True)
    return done.returncode and done.stdout + done.stderr


def source_faults(release, include):
    """What the compiler says of a release's sources, and of its functions as C++ links them."""
    symbols = [name.split()[1] for name in listed(release) if name.startswith("symbol ")]
    code = "".join(f"#include <ebb/{path.name}>\n" for path in release.glob("include/ebb/*.h"))
    for name in [*symbols, "ebb_plugin_entry"]:
        code += f'extern "C" decltype({name}) {name};\n'
    strict = ["-fsyntax-only", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", f"-I{include}"]
    # A struct may gain fields that an older source leaves out.
    strict += ["-Wno-missing-field-initializers", "-D_GNU_SOURCE"]
    commands = [["cc", "-std=c11", *release.glob("*.c")], ["c++", "-std=c++11", "-xc++", "-"]]
    return "".join(
        subprocess.run([*command, *strict], input=code, capture_output=True, text=True).stderr
        for command in commands
    )


def test_the_headers_keep_all_that_was_released(release):
    faults = {
        fault
        for header in release.glob("include/ebb/*.h")
        for fault in declarations.header_faults(release / "include", INCLUDE, header.name)
    }
    assert not faults, "\n".join(sorted(faults)) + ADVICE


def test_a_releases_sources_compile_against_todays_headers(release):
    assert source_faults(release, INCLUDE) == ""


def test_the_library_and_the_command_keep_every_released_name(release, refrozen):
    faults = names.faults(listed(release), listed(refrozen))
    assert not faults, "\n".join(faults) + ADVICE


def test_a_release_is_as_it_was_frozen(release):
    assert not altered_files(release)


def test_the_headers_and_the_library_have_one_version_which_is_frozen():
    facts = declarations.declared_by(INCLUDE, "types.h").facts
    version = f"{facts['macro EBB_VERSION_MAJOR']}.{facts['macro EBB_VERSION_MINOR']}"
    assert ebb("--version").stdout.startswith(f"ebb {version}.")
    assert version in RELEASES, ADVICE


def test_a_releases_program_and_plugin_see_only_its_headers():
    entries = json.loads((BUILD_DIR / "compile_commands.json").read_text())
    folders = {entry["file"]: re.findall(r" -I(\S+)", entry["command"]) for entry in entries}
    sources = list(ROOT.glob("tests/abi/*/*.c"))
    assert FIRST / "program.c" in sources
    for source in sources:
        assert folders[str(source)] == [str(source.parent / "include")]


# ---- The checks can fail. These change a copy of the first release, which never moves. ----


def changed(folder, header, old, new):
    shutil.copytree(FIRST / "include", folder, dirs_exist_ok=True)
    path = folder / "ebb" / header
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    return folder


@pytest.fixture(scope="module")
def faults_after(tmp_path_factory):
    headers = {"eager.h", "ebb.h", "plugin.h", "types.h"}
    before = {header: declarations.declared_by(FIRST / "include", header) for header in headers}

    def faults_after(header, old, new):
        include = changed(tmp_path_factory.mktemp("include"), header, old, new)
        return list(declarations.faults(before[header], declarations.declared_by(include, header)))

    return faults_after


VERSION = "EBB_API const char *ebb_version(void);"
PASS_FIELDS = "    const char *name;\n    const char *description;\n"

BREAKS = [
    ("ebb.h", VERSION, "", "function ebb_version is gone"),
    (
        "ebb.h",
        VERSION,
        "char *ebb_version(void);",
        "function ebb_version was `char const * ()`, and is now `char * ()`",
    ),
    ("ebb.h", "ebb_pass_at(size_t", "ebb_pass_at(uint32_t", "function ebb_pass_at was"),
    ("ebb.h", "(*ebb_logger)(void *user, ", "(*ebb_logger)(", "type ebb_logger was"),
    ("ebb.h", "uint32_t depth;", "uint32_t level;", "field ebb_node_info.depth is gone"),
    (
        "ebb.h",
        "uint32_t depth;",
        "int32_t depth;",
        "field ebb_node_info.depth was `uint32_t`, and is now `int32_t`",
    ),
    ("plugin.h", "(*destroy)(void *plugin, ", "(*destroy)(", "field ebb_kernel.destroy was"),
    (
        "types.h",
        PASS_FIELDS,
        "const char *description, *name;",
        "field ebb_pass_info.name was at byte 0, and is now at 8",
    ),
    ("types.h", "message[1024]", "message[512]", "ebb_error.message was `char[1024]`"),
    ("types.h", "} ebb_error;", "int64_t more; } ebb_error;", "now has 1096, but may not grow"),
    (
        "eager.h",
        "} ebb_optimizer_options;",
        "bool in_padding; } ebb_optimizer_options;",
        "field ebb_optimizer_options.in_padding is new, but at byte 50 of the released 56",
    ),
    ("plugin.h", "typedef struct ebb_copy {", "typedef struct copy {", "struct ebb_copy is gone"),
    ("types.h", "typedef int32_t ebb_status", "typedef int64_t ebb_status", "type ebb_status was"),
    ("plugin.h", "EBB_PRECISION_TF32,", "", "constant EBB_PRECISION_FP16 was `3`, and is now `2`"),
    ("types.h", "EBB_MAX_RANK 16", "EBB_MAX_RANK 32", "macro EBB_MAX_RANK was `16`, and is now"),
    ("ebb.h", "#define EBB_NO_NODE SIZE_MAX", "", "macro EBB_NO_NODE is gone"),
]
GROWTH = [
    ("ebb.h", VERSION, f"{VERSION} int ebb_new(struct ebb_model *model);\n#define EBB_NEW 1"),
    ("ebb.h", "} ebb_run_options;", "int32_t priority; } ebb_run_options;"),
    ("types.h", "} ebb_pass_info;", "int optional; } ebb_pass_info;"),
    ("types.h", "EBB_ERROR_DEADLINE = 11", "EBB_ERROR_DEADLINE = 11, EBB_ERROR_NEW"),
    ("types.h", "EBB_VERSION_MINOR 0", "EBB_VERSION_MINOR 1"),
    ("ebb.h", "ebb_pass_at(size_t index", "ebb_pass_at(size_t position"),
]


@pytest.mark.parametrize(("header", "old", "new", "fault"), BREAKS, ids=[row[3] for row in BREAKS])
def test_a_break_in_a_header_is_named(faults_after, header, old, new, fault):
    assert fault in "\n".join(faults_after(header, old, new))


@pytest.mark.parametrize(("header", "old", "new"), GROWTH)
def test_a_header_may_grow(faults_after, header, old, new):
    assert faults_after(header, old, new) == []


@pytest.mark.parametrize(
    ("header", "old", "new", "words"),
    [
        ("eager.h", 'extern "C" {', 'extern "C++" {', "ebb_eager_call"),
        ("plugin.h", 'extern "C" {', 'extern "C++" {', "ebb_plugin_entry"),
        ("ebb.h", VERSION, f"{VERSION} int ebb_more(int new);", "new"),
        ("ebb.h", VERSION, f"{VERSION}\n#define error 1", "program.c"),
    ],
)
def test_a_break_that_only_a_compiler_sees_is_named(tmp_path, header, old, new, words):
    assert words in source_faults(FIRST, changed(tmp_path, header, old, new))


def test_a_lost_header_is_named(tmp_path):
    faults = declarations.header_faults(FIRST / "include", tmp_path, "eager.h")
    assert faults == ["header ebb/eager.h is gone"]


def test_a_library_that_lacks_a_symbol_or_the_soname_is_named(tmp_path):
    released = {name for name in listed(FIRST) if name.startswith(("symbol ", "soname "))}
    kept = {name.split()[1] for name in released if "symbol " in name} - {"ebb_model_run"}
    code = "".join(f"void {name}(void) {{}}\n" for name in [*kept, "ebb_new"])
    command = ["cc", "-xc", "-", "-shared", "-Wl,-soname,libebb.so.2", "-o", tmp_path / "lib.so"]
    subprocess.run(command, input=code, text=True, check=True)
    assert names.faults(released, set(names.exported_symbols(tmp_path / "lib.so"))) == [
        "soname libebb.so.1 is gone",
        "symbol ebb_model_run is gone",
    ]


def test_freezing_finds_names_of_every_kind(refrozen):
    assert listed(refrozen) >= {
        "setting memory.limit",
        "setting NAME.enabled",
        "setting cuda.library_dirs",
        "flag run -i VALUE",
        "flag run --no-passes",
        "json run .outputs[].dtype",
        "json conform .passed",
        "json conform --plugin .passed",
        "json conform --plugin .checks[].step",
        "pass tile",
    }


def test_an_edit_to_a_frozen_header_is_named(refrozen, tmp_path):
    copy = shutil.copytree(refrozen, tmp_path / "release")
    assert not altered_files(copy)
    (copy / "include/ebb/ebb.h").write_text("")
    assert "include/ebb/ebb.h: FAILED" in altered_files(copy)


@pytest.mark.parametrize(
    ("header", "old", "new", "words"),
    [
        ("ebb.h", "EBB_TEXT_JSON = 1", "EBB_TEXT_JSON = 2", "*text == '{'"),
        ("plugin.h", "int32_t rank; /* of the spatial", "int64_t rank; /*", "window->rank == 1"),
    ],
)
def test_a_program_or_plugin_that_disagrees_with_the_library_fails(
    tmp_path, header, old, new, words
):
    built = shutil.copytree(BUILD_DIR / "tests/abi/1.0", tmp_path / "built")
    compiler = ["cc", "-D_GNU_SOURCE", f"-I{changed(tmp_path / 'include', header, old, new)}"]
    if header == "plugin.h":
        program = BUILD_DIR / "tests/test_abi_1.0"
        compiler += [FIRST / "plugin.c", "-shared", "-fPIC", "-o", built / "plugin.so"]
    else:
        program, library = built / "program", BUILD_DIR / "lib"
        compiler += [FIRST / "program.c", f"-L{library}", f"-Wl,-rpath,{library}", "-lebb"]
        compiler += ["-o", program]
    subprocess.run(compiler, check=True)
    done = subprocess.run(program, cwd=built, capture_output=True, text=True)
    assert done.returncode == 1
    assert words in done.stderr

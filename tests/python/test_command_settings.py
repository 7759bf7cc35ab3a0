"""Settings from flags, the environment and ebb.ini, and the backends that they load."""

import json
import re
import shutil

import numpy as np
import pytest
from onnx.helper import make_node

import support
from support import ebb, ebb_json, make_model, model_file

LIBRARY = support.BUILD_DIR / "lib" / "libebb.so"
ONEDNN = support.BUILD_DIR / "lib" / "ebb" / "ebb_onednn.so"
DEFAULT = ["simd", "onednn", "ref"]
TEST_PLUGINS = support.BUILD_DIR / "tests" / "plugins"
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 8, 16, 16), np.float32)
WEIGHTS = RANDOM.standard_normal((8, 8, 3, 3), np.float32)


@pytest.fixture
def model(tmp_path):
    """A convolution for a fast backend, and a node for a pass to remove."""
    nodes = [
        make_node("Conv", ["x", "w"], ["features"]),
        make_node("Relu", ["features"], ["y"]),
        make_node("Sin", ["x"], ["unused"]),
    ]
    return model_file(make_model(nodes, {"x": X}, ["y"], {"w": WEIGHTS}), tmp_path)


def loaded(*flags, **options):
    done = ebb("plugins", "--json", *flags, **options)
    assert done.returncode == 0, done.stderr
    return [each["name"] for each in json.loads(done.stdout)["plugins"] if each["loaded"]]


def ini(folder, text, name="ebb.ini"):
    path = folder / name
    path.write_text(text)
    return path


def test_plugins_lists_the_loaded_in_order_then_the_others_with_reasons():
    assert loaded() == loaded("--backends", "simd,onednn") == DEFAULT
    simd, ref, *others = ebb_json("plugins", "--disable-backend", "onednn")["plugins"]
    assert (simd["name"], simd["loaded"]) == ("simd", True)
    (onednn,) = (each for each in others if each["name"] != "cuda")
    assert (ref["name"], ref["loaded"], ref["reason"]) == ("ref", True, None)
    assert ref["kernel_count"] > 0
    assert (onednn["name"], onednn["loaded"]) == ("onednn", False)
    assert ONEDNN.samefile(onednn["path"])

    shown = ebb("plugins", "--disable-backend", "onednn").stdout
    assert f"loaded, {ref['kernel_count']} kernels: {ref['description']}\n" in shown
    assert f"onednn  not loaded: {onednn['reason']}\n" in shown


def test_a_disabled_backend_is_never_mapped_and_results_are_the_same(model):
    def opened(*flags):
        done = ebb("run", model, *flags, env={"LD_DEBUG": "files"})
        assert done.returncode == 0
        return set(re.findall(r"file=\S*(libdnnl|ebb_onednn|ebb_simd|ebb_ref)", done.stderr))

    neither = ("--disable-backend", "simd", "--disable-backend", "onednn")
    assert opened() == {"ebb_ref", "ebb_simd", "ebb_onednn", "libdnnl"}
    assert opened("--disable-backend", "onednn") == {"ebb_ref", "ebb_simd"}
    assert opened(*neither) == {"ebb_ref"}

    enabled = support.run_ebb(model, {"x": X})
    disabled = support.run_ebb(model, {"x": X}, *neither)
    assert "simd" in enabled.report["nodes_by_backend"]
    assert list(disabled.report["nodes_by_backend"]) == ["ref"]
    support.assert_matches(disabled.outputs, enabled.outputs)


def test_flags_override_the_environment_which_overrides_the_file(tmp_path):
    config = ini(tmp_path, "[runtime]\nbackends = ref\n")
    both = {"EBB_CONFIG": str(config), "EBB_BACKENDS": "onednn"}
    assert loaded("--config", config) == ["ref"]
    assert loaded(env={"EBB_CONFIG": str(config)}) == ["ref"]
    assert loaded(env=both) == ["onednn", "ref"]
    assert loaded("--backends", "ref", env=both) == ["ref"]
    assert loaded("--backends", "onednn", "--config", config) == ["onednn", "ref"]


def test_the_config_flag_replaces_the_environments_file(tmp_path):
    ignored = ini(tmp_path, "[onednn]\nenabled = no\n", "ignored.ini")
    config = ini(tmp_path, "[runtime]\nthreads = 1\n")
    assert loaded(env={"EBB_CONFIG": str(ignored)}) == ["simd", "ref"]
    assert loaded("--config", config, env={"EBB_CONFIG": str(ignored)}) == DEFAULT


def test_the_last_flag_for_a_key_wins():
    assert loaded("--backends", "onednn", "--set", "runtime.backends=ref") == ["ref"]
    assert loaded("--disable-backend", "onednn", "--set=onednn.enabled=yes") == DEFAULT


def test_nothing_is_taken_from_the_working_directory(tmp_path):
    ini(tmp_path, "[runtime]\nbackends = ref\n")
    (tmp_path / ONEDNN.name).write_text("not a plugin")
    assert loaded(cwd=tmp_path) == DEFAULT


def test_going_over_the_memory_limit_has_its_own_exit_code(model, tmp_path):
    config = ini(tmp_path, "[memory]\nlimit = 4K\n")
    tight = {"EBB_MEMORY_LIMIT": "4K"}
    for done in [
        ebb("run", model, "--memory-limit", "4K"),
        ebb("run", model, "--config", config),
        ebb("run", model, env=tight),
    ]:
        assert (done.returncode, done.stdout) == (4, "")
        assert "limit" in done.stderr
    assert ebb("run", model, "--memory-limit", "64M", env=tight).returncode == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--set runtime.thraeds=2", "runtime.threads"),
        ("--set runtime.threads", "KEY=VALUE"),
        ("--threads many", "runtime.threads"),
        ("--precision fp33", "runtime.precision"),
        ("--memory-limit 12Q", "memory.limit"),
        ("--workspace-limit lots", "memory.workspace_limit"),
        ("--disable-backend ref", "ref"),
        ("--disable-backend onedn", "onednn"),
        ("--disable-pass no-such-pass", "no-such-pass"),
        ("--config absent.ini", "absent.ini"),
        ("--plugin ./a,b.so", "'./a,b.so' has a comma"),
        ("--plugin-dir a,b", "'a,b' has a comma"),
    ],
)
def test_a_wrong_setting_is_named(model, flags, cause):
    done = ebb("run", model, *flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_an_unknown_key_in_the_file_suggests_the_nearest(tmp_path):
    done = ebb("plugins", "--config", ini(tmp_path, "[memory]\nlimt = 1G\n"))
    assert done.returncode == 2
    assert "ebb.ini" in done.stderr and "did you mean 'memory.limit'" in done.stderr


def test_pass_flags_add_up(model):
    def ops(*flags):
        return [node["op"] for node in support.inspect(model, *flags)["nodes"]]

    singly = [f"--disable-pass={each['name']}" for each in ebb_json("passes")["passes"]]
    assert "Relu" not in ops()
    assert "Relu" in ops("--no-passes")
    assert ops(*singly) == ops("--no-passes") == ops("--no-passes", singly[0])


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (TEST_PLUGINS / "absent.so", "No such file"),
        (support.ROOT / "LICENSE", "no shared library"),
        (TEST_PLUGINS / "no_entry.so", "ebb_plugin"),
        (TEST_PLUGINS / "other_abi.so", "ABI"),
    ],
    ids=["missing", "text", "library", "other ABI"],
)
def test_a_file_that_is_no_usable_plugin_is_refused_with_the_cause(model, path, cause):
    done = ebb("run", model, "--plugin", path)
    assert (done.returncode, done.stdout) == (5, "")
    assert path.name in done.stderr and cause in done.stderr


def test_a_named_plugin_is_a_file_even_without_a_slash(tmp_path):
    shutil.copy(ONEDNN, tmp_path / "mine.so")
    done = ebb("plugins", "--json", "--plugin", "mine.so", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first = json.loads(done.stdout)["plugins"][0]
    assert first["loaded"] and first["path"].endswith("mine.so")


def test_every_plugin_folder_is_searched(tmp_path):
    flags = []
    for name in ["first", "second"]:
        (tmp_path / name).mkdir()
        (tmp_path / name / f"ebb_{name}.so").write_text("not a plugin")
        flags += ["--plugin-dir", tmp_path / name]
    listed = {each["name"]: each["loaded"] for each in ebb_json("plugins", *flags)["plugins"]}
    assert not listed.pop("cuda", False)
    assert listed == dict.fromkeys(DEFAULT, True) | {"first": False, "second": False}
    assert ebb("plugins", *flags, "--backends", "second").returncode == 5


def test_warnings_go_to_standard_error(tmp_path):
    model = make_model([make_node("Size", ["x"], ["y"])], {"x": (np.float32, ["n"])}, ["y"])
    done = ebb("inspect", model_file(model, tmp_path), "--plugin", ONEDNN, "--json")
    assert re.fullmatch("ebb: warning: .*onednn.*\n", done.stderr)
    assert "onednn" not in json.loads(done.stdout)["nodes_by_backend"]


def test_a_moved_command_finds_its_own_backends_and_says_more_when_asked(tmp_path):
    shutil.copytree(support.COMMAND.parent, tmp_path / "bin")
    shutil.copytree(LIBRARY.parent, tmp_path / "lib", ignore=shutil.ignore_patterns(ONEDNN.name))
    moved = {"executable": tmp_path / "bin" / "ebb"}
    assert loaded(**moved) == ["simd", "ref"]
    assert ebb("plugins", "--backends", "onednn", **moved).returncode == 5
    assert ebb("plugins", **moved).stderr == ""
    assert re.search("^ebb: info: .*onednn", ebb("plugins", "--verbose", **moved).stderr, re.M)


def test_bytes_left_at_exit_are_reported_and_fail_the_command(model):
    leaky = ["--plugin", TEST_PLUGINS / "sample.so", "--set", "sample.fault=leak"]
    done = ebb("run", model, *leaky, "--json")
    left = json.loads(done.stdout)["bytes_at_exit"]
    assert done.returncode == 1
    assert left >= 1000
    assert f"error: {left} bytes were left" in done.stderr

    done = ebb("run", model, *leaky, "-i", "absent.npy")
    assert done.returncode == 3
    assert "absent.npy" in done.stderr and "bytes were left" in done.stderr

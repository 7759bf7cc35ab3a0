"""The command line, exit codes, and what run, bench, inspect and passes report."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

import support
from support import ebb, ebb_json, make_model, model_file

COMMANDS = ["run", "bench", "plan", "soak", "doctor", "inspect", "conform", "plugins", "passes"]
X = np.array([[-1.5, 2, 0.25], [4, -5, 6]], np.float32)


@pytest.fixture
def model(tmp_path):
    """Two kernels and a view, with a batch that may vary."""
    nodes = [
        make_node("Neg", ["x"], ["negated"], name="negate"),
        make_node("Flatten", ["negated"], ["y"], name="flatten", axis=0),
        make_node("ArgMax", ["x"], ["best"], name="choose", axis=1, keepdims=0),
    ]
    proto = make_model(nodes, {"x": (np.float32, ["batch", 3])}, ["y", "best"])
    helper.set_model_props(proto, {"author": "Ada", "vocabulary": "潮" * 500 + "\n汐"})
    return model_file(proto, tmp_path)


def run_identity(array, folder, *flags):
    proto = make_model([make_node("Identity", ["x"], ["y"])], {"x": array}, ["y"])
    inputs = support.input_flags({"x": array}, folder)
    return ebb("run", model_file(proto, folder), *inputs, *flags)


def test_help_lists_every_command():
    done = ebb("--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^  (\w+)", done.stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag_in_a_commands_help(command):
    done = ebb(command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"Usage: ebb {command}")
    flags = set(re.findall(r"--[a-z-]+", done.stdout))
    manual = (support.ROOT / "docs/command.md").read_text()
    assert {"--json"} <= flags <= set(re.findall(r"--[a-z-]+", manual))


def test_version_is_the_librarys_and_the_headers():
    header = (support.ROOT / "api/include/ebb/types.h").read_text()
    major, minor = re.findall(r"#define EBB_VERSION_M\w+ (\d+)", header)
    assert re.fullmatch(rf"ebb {major}\.{minor}\.\d+\n", ebb("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "ebb --help"),
        ("bnech", "did you mean 'bench'?"),
        ("help", "did you mean '--help'?"),
        ("--json run", "flags follow the command"),
        ("run", "MODEL is missing"),
        ("run a.onnx b.onnx", "unexpected argument 'b.onnx'"),
        ("passes a.onnx", "unexpected argument 'a.onnx'"),
        ("run a.onnx --thraeds=2", "unknown flag '--thraeds'; did you mean '--threads'?"),
        ("run a.onnx --memory 1G", "did you mean '--memory-limit'?"),
        ("run a.onnx --runs 2", "unknown flag '--runs'"),
        ("run a.onnx --threads", "--threads needs a value"),
        ("run a.onnx --threads --json", "--threads needs a value"),
        ("run a.onnx -o=", "-o needs a value"),
        ("run a.onnx --json=yes", "--json takes no value"),
        ("run a.onnx --labels l.txt", "--labels needs --top"),
        ("run a.onnx --seed 99999999999999999999", "--seed takes a whole number"),
        ("bench a.onnx --runs 0", "--runs takes a whole number from 1"),
        ("bench a.onnx --runs 2x", "not '2x'"),
        ("bench a.onnx --warmup -1", "not '-1'"),
    ],
)
def test_wrong_usage_is_explained_before_any_work(words, message):
    done = ebb(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_flags_come_in_any_place_and_either_form(model):
    model = model.rename(model.with_name("-潮 汐.onnx"))
    after = ebb_json("run", model, "--shape", "x=4x3")
    before = ebb("run", "--shape=x=4x3", "--json", "--", model.name, cwd=model.parent)
    assert json.loads(before.stdout)["outputs"] == after["outputs"]


def test_run_reports_outputs_placement_and_memory(model):
    result = support.run_ebb(model, {"x": X}, "--backends", "ref")
    support.assert_matches(result.outputs, [-X.reshape(1, 6), np.array([1, 2])])
    report = result.report
    assert [(each["name"], each["dtype"], each["shape"]) for each in report["outputs"]] == [
        ("y", "float32", [1, 6]),
        ("best", "int64", [2]),
    ]
    assert report["nodes_by_backend"] == {"ref": 2}
    assert 0 < report["peak_bytes"] < report["rss_peak_bytes"]
    assert min(report["load_ms"], report["run_ms"]) > 0


def test_run_shows_people_the_same(model, tmp_path):
    done = ebb("run", model, *support.input_flags({"x": X}, tmp_path), "--backends", "ref")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("y: float32 [1, 6]\n  1.5 -2 -0.25 -4 5 -6\nbest: int64 [2]\n")
    for line in [
        "nodes +2 on ref",
        "time .* to run",
        "peak memory .* resident",
        "left at exit +0 ",
    ]:
        assert re.search(f"^{line}", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("array", "summary"),
    [
        (np.array([2**63 - 1, -(2**63)]), "9223372036854775807 -9223372036854775808"),
        (np.array([2**64 - 1], np.uint64), "18446744073709551615"),
        (np.array([2**32 - 1], np.uint32), "4294967295"),
        (np.array([-128, 127], np.int8), "-128 127"),
        (np.array([True, False]), "1 0"),
        (np.array([-65504, 2**-24, np.inf, np.nan], np.float16), "-65504 5.9605e-08 inf nan"),
        (np.r_[0:7, np.nan], "0 1 2 3 4 5 ...  min 0, max 6, mean 3  (1 NaN)"),
        (np.zeros((0, 2), np.float32), "empty"),
    ],
)
def test_the_summary_shows_values_of_any_type(array, summary, tmp_path):
    assert run_identity(array, tmp_path).stdout.splitlines()[1] == f"  {summary}"


def test_bfloat16_is_written_as_float32(tmp_path):
    cast = make_node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)
    values = np.array([1.5, -(2.0**100), 0, np.inf, np.nan], np.float32)
    result = support.run_ebb(make_model([cast], {"x": values}, ["y"]), {"x": values})
    assert result.report["outputs"][0]["dtype"] == "bfloat16"
    np.testing.assert_array_equal(result.outputs[0], values, strict=True)


def test_the_output_folder_is_created_with_its_parents(tmp_path):
    assert run_identity(X, tmp_path, "-o", f"{tmp_path}/a b/潮/").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "a b/潮/output_0.npy"), X)


def test_top_ranks_by_value_then_index_and_skips_nan(tmp_path):
    scores = np.array([[1, np.nan, 7], [np.inf, 7, -3]], np.float32)
    labels = tmp_path / "labels.txt"
    labels.write_bytes("cat\r\ndog\n潮 pool".encode())
    flags = ["--top", 9, "--labels", labels]
    top = json.loads(run_identity(scores, tmp_path, *flags, "--json").stdout)["top"]
    assert [(each["index"], each["value"], each["label"]) for each in top] == [
        (3, None, "cat"),
        (2, 7, "潮 pool"),
        (4, 7, "dog"),
        (0, 1, "cat"),
        (5, -3, "潮 pool"),
    ]
    shown = run_identity(scores, tmp_path, *flags, "--top", 2).stdout
    assert re.search(r"1 +3 +infinite  cat\n +2 +2 +7  潮 pool\n\n", shown)


def test_labels_that_do_not_fit_the_output_are_refused(tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("background\ncat\ndog\nfish\n")
    done = run_identity(X, tmp_path, "--top", 1, "--labels", labels)
    assert (done.returncode, done.stdout) == (3, "")
    assert "4 labels, but the first output has 6 entries" in done.stderr


def test_an_output_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "output_0.npy").symlink_to("/dev/full")
    done = run_identity(X, tmp_path, "-o", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "output_0.npy': No space left on device" in done.stderr

    done = run_identity(X, tmp_path, "-o", tmp_path / "model.onnx/results")
    assert done.returncode == 1
    assert "cannot create the folder" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_an_error(flags):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        command = [support.COMMAND, "passes", *flags]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "ebb: error: cannot write to standard output: Broken pipe\n"


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_a_missing_model_is_named(command, tmp_path):
    done = ebb(command, tmp_path / "absent.onnx", "--json")
    assert (done.returncode, done.stdout) == (3, "")
    assert "absent.onnx" in done.stderr and "No such file" in done.stderr


def test_bench_reports_times_and_memory(model):
    report = ebb_json("bench", model, "--shape", "2x3", "--runs", 7, "--warmup", 0)
    assert report["runs"] == 7
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert min(report[key] for key in ["load_ms", "first_ms", "peak_bytes", "rss_peak_bytes"]) > 0
    assert report["bytes_at_exit"] == 0
    assert "profile" not in report


def test_the_profile_times_each_node_and_sums_each_op(tmp_path):
    ops = ["Sin", "Exp", "Sin"]
    nodes = [make_node(op, [f"v{i}"], [f"v{i + 1}"], name=f"n{i}") for i, op in enumerate(ops)]
    path = model_file(make_model(nodes, {"v0": (np.float32, [999])}, ["v3"]), tmp_path)
    words = ["bench", path, "--runs", 1, "--profile", "--backends", "ref"]
    profile = ebb_json(*words)["profile"]
    times = {node["name"]: node["ms"] for node in profile["nodes"]}
    assert list(times.values()) == sorted(times.values(), reverse=True)
    assert min(times.values()) > 0
    assert {op["op"]: (op["count"], op["ms"]) for op in profile["ops"]} == {
        "Sin": (2, pytest.approx(times["n0"] + times["n2"])),
        "Exp": (1, times["n1"]),
    }
    shown = ebb(*words).stdout
    for line in ["median .* over 1 runs", "% +ref +Sin +2\n", "% +ref +Exp +n1\n"]:
        assert re.search(line, shown)


def test_inspect_reports_ports_metadata_and_nodes(model):
    report = support.inspect(model, "--backends", "ref")
    assert report["inputs"] == [
        {"name": "x", "dtype": "float32", "shape": [None, 3], "dim_names": ["batch", ""]}
    ]
    assert [(port["name"], port["dtype"]) for port in report["outputs"]] == [
        ("y", "float32"),
        ("best", "int64"),
    ]
    assert report["metadata"]["vocabulary"] == "潮" * 500 + "\n汐"
    assert sorted(report["nodes"], key=lambda node: node["name"]) == [
        {"name": "choose", "op": "ArgMax", "backend": "ref", "depth": 0},
        {"name": "flatten", "op": "Flatten", "backend": None, "depth": 0},
        {"name": "negate", "op": "Neg", "backend": "ref", "depth": 0},
    ]
    assert {"op": "Flatten", "backend": None, "count": 1} in report["ops"]
    assert report["nodes_by_backend"] == {"ref": 2}


def test_inspect_is_brief_for_people_unless_asked_for_nodes(model):
    brief = ebb("inspect", model, "--backends", "ref").stdout
    assert "x  float32 [batch, 3]\n" in brief
    assert "author: Ada\n" in brief
    assert f"vocabulary: {'潮' * 20}... (1504 bytes)\n" in brief
    assert re.search("1 +ref +Neg\n", brief)
    assert "negate" not in brief
    assert re.search("- +Flatten +flatten\n", ebb("inspect", model, "--nodes").stdout)


def test_every_listed_pass_can_be_disabled(model):
    passes = ebb_json("passes")["passes"]
    assert passes
    assert [line.split(maxsplit=1) for line in ebb("passes").stdout.splitlines()] == [
        [each["name"], each["description"]] for each in passes
    ]
    assert support.inspect(model, *(f"--disable-pass={each['name']}" for each in passes))["nodes"]


def test_hostile_names_stay_text(tmp_path):
    # An escape sequence, a line break, a C1 control, a surrogate, a number beyond Unicode, half a
    # character and a whole one.
    hostile = b'"\x1b[2J\n\xc2\x9b\xed\xa0\x80\xf4\x90\x80\x80\xe6\xbd%s' + "潮".encode()
    name = "@" * len(hostile)
    node = make_node("Neg", [f"x{name}"], [name], name=name)
    proto = make_model([node], {f"x{name}": (np.float32, [name])}, [name])
    helper.set_model_props(proto, {name: name})
    path = tmp_path / "hostile.onnx"
    path.write_bytes(proto.SerializeToString().replace(name.encode(), hostile))

    report = support.inspect(path)
    valid = '"\x1b[2J\n\x9b?????????%s潮'
    assert report["outputs"][0]["name"] == report["metadata"][valid] == valid
    for words in [
        ["inspect", "--nodes"],
        ["inspect", "--json"],
        ["run", "--shape", 2],
        ["run"],
        ["bench", "--shape", 2, "--profile"],
    ]:
        done = ebb(*words, path)
        shown = done.stdout + done.stderr
        assert "[2J" in shown and "[2J\n" not in shown
        assert shown.replace("\n", "").isprintable() and "\ufffd" not in shown

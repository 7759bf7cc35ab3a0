"""ebb conform must be able to fail, and say why."""

import json
import os

import numpy as np
import pytest
from onnx import TensorProto, helper

from conformance import conform, reasons, write_case
from support import ebb, make_model

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def floats(*values):
    return np.array(values, np.float32)


def echo(dtype=np.float32, op="Identity"):
    return make_model([helper.make_node(op, ["x"], ["y"])], {"x": (dtype, None)}, ["y"])


def write_pair(folder, actual, expected, **tolerances):
    return write_case(folder, echo(actual.dtype), ([actual], [expected]), **tolerances)


AGREEING = {
    "relative": (floats(1000.9), floats(1000)),
    "absolute": (floats(9e-7), floats(0)),
    "special": (floats(np.nan, np.inf, -np.inf, -0.0), floats(np.nan, np.inf, -np.inf, 0)),
    "empty": (np.zeros((0, 3), np.float32), np.zeros((0, 3), np.float32)),
    "scalar": (np.array(True), np.array(True)),
    "bfloat16_step": (np.array([1 + 2**-7], BFLOAT16), np.array([1], BFLOAT16)),
}
DIFFERING = {
    "value": (
        floats([1, 2], [3.5, 5]),
        floats([1, 2], [3, 4]),
        "2 of 4 values differ; that at [1, 0] is 3.5, but should be 3",
    ),
    "relative": (floats(1001.25), floats(1000), "is 1001.25, but should be 1000"),
    "absolute": (floats(2e-6), floats(0), "but should be 0"),
    "nan": (floats(np.nan), floats(1), "is nan"),
    "no_nan": (floats(1), floats(np.nan), "should be nan"),
    "no_infinity": (floats(3e38), floats(np.inf), "should be inf"),
    "other_infinity": (floats(-np.inf), floats(np.inf), "is -inf"),
    "int32": (np.int32([100001]), np.int32([100000]), "is 100001"),
    "int64": (np.int64([2**62 + 1]), np.int64([2**62]), f"is {2**62 + 1}"),
    "bool": (np.array([True]), np.array([False]), "is 1, but should be 0"),
    "float16": (np.float16([1.002]), np.float16([1]), "but should be 1"),
    "bfloat16": (np.array([1 + 2**-6], BFLOAT16), np.array([1], BFLOAT16), "but should be 1"),
    "shape": (floats([1, 2]), floats([1], [2]), "float32 [1, 2], but should be float32 [2, 1]"),
    "rank": (floats(1), np.float32(1), "float32 [1], but should be float32 []"),
    "empty_shape": (np.zeros((0, 3)), np.zeros((0, 2)), "should be float64 [0, 2]"),
    "type": (floats(1), np.float64([1]), "float32 [1], but should be float64 [1]"),
}


def test_outputs_within_the_tolerances_pass(tmp_path):
    for name, pair in AGREEING.items():
        write_pair(tmp_path / name, *pair)
    cases = conform(tmp_path)
    assert list(cases) == sorted(AGREEING)
    assert {(case["result"], case["reason"]) for case in cases.values()} == {("passed", None)}


def test_a_wrong_value_shape_or_type_fails_and_says_how(tmp_path):
    for name, (actual, expected, _) in DIFFERING.items():
        write_pair(tmp_path / name, actual, expected)
    why = reasons(conform(tmp_path), "failed")
    for name, (*_, words) in DIFFERING.items():
        assert why[name].startswith("test_data_set_0: output 'y': ")
        assert words in why[name]


def test_every_output_of_every_data_set_is_checked(tmp_path):
    nodes = [helper.make_node("Abs", ["x"], ["size"]), helper.make_node("Neg", ["x"], ["minus"])]
    model = make_model(nodes, {"x": floats(0)}, ["size", "minus"])
    right, wrong = ([floats(2)], [floats(2), floats(-2)]), ([floats(2)], [floats(2), floats(2)])
    case = write_case(tmp_path / "case", model, *[right] * 10, wrong, right)
    assert reasons(conform(case))["case"].startswith("test_data_set_10: output 'minus': ")


def test_flags_override_data_json_which_overrides_the_defaults(tmp_path):
    write_pair(tmp_path / "default", floats(1.05), floats(1))
    write_pair(tmp_path / "loose", floats(1.05), floats(1), rtol=0.1)
    write_pair(tmp_path / "near", floats(0.05), floats(0), atol=0.1)
    write_pair(tmp_path / "strict", floats(1.0001), floats(1), rtol=0)
    assert set(reasons(conform(tmp_path))) == {"default", "strict"}
    assert set(reasons(conform(tmp_path, "--rtol", "0.01"))) == {"default", "loose"}
    assert set(reasons(conform(tmp_path, "--atol", "0.06"))) == set()
    assert set(reasons(conform(tmp_path, "--atol", "0"))) == {"default", "near", "strict"}


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "1e-3x", "x"])
def test_a_tolerance_must_be_a_number_from_zero_up(value, tmp_path):
    done = ebb("conform", write_pair(tmp_path / "case", floats(1), floats(1)), f"--rtol={value}")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"--rtol takes a number from 0 up, not '{value}'" in done.stderr


def test_a_damaged_case_fails_and_the_rest_still_run(tmp_path):
    data = "test_data_set_0"
    damage = {
        "model": ("model.onnx", b"\x08", "model.onnx"),
        "input": (f"{data}/input_0.pb", b"\x08", "input_0.pb"),
        "no_input": (f"{data}/input_0.pb", None, "input_0.pb"),
        "no_output": (f"{data}/output_0.pb", None, "output_0.pb"),
        "extra_input": (f"{data}/input_1.pb", b"", "the model has only 1 input"),
        "extra_output": (f"{data}/output_1.pb", b"", "the model has only 1 output"),
        "json": ("data.json", b"{", "data.json: "),
        "json_list": ("data.json", b"[]", "data.json: it is no object"),
        "json_text": ("data.json", b'{"atol": "1"}', "'atol' must be a number"),
    }
    for name, (file, content, _) in damage.items():
        path = write_pair(tmp_path / name, floats(1), floats(1)) / file
        path.unlink() if content is None else path.write_bytes(content)
    write_case(tmp_path / "no_data", echo())
    write_case(tmp_path / "other_type", echo(), ([np.int32([1])], [floats(1)]))
    write_pair(tmp_path / "whole", floats(1), floats(1))

    cases = conform(tmp_path)
    why = reasons(cases, "failed")
    for name, (*_, words) in damage.items():
        assert words in why[name]
    assert "no folder test_data_set_N" in why["no_data"]
    assert "int32" in why["other_type"]
    assert cases["whole"]["result"] == "passed"


def test_only_a_failure_changes_the_exit_code(tmp_path):
    good = write_pair(tmp_path / "good", floats(1), floats(1))
    bad = write_pair(tmp_path / "bad", floats(1), floats(2))
    unknown = write_case(tmp_path / "unknown", echo(op="Frobnicate"), ([floats(1)], [floats(1)]))

    done = ebb("conform", good, unknown)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"unsupported  {unknown}\n")
    assert "Frobnicate" in done.stdout
    assert done.stdout.endswith("\n1 passed, 0 failed, 1 unsupported\n")

    done = ebb("conform", good, "--json", bad, unknown, good)
    assert (done.returncode, done.stderr) == (1, "ebb: error: 1 case failed\n")
    report = json.loads(done.stdout)
    assert (report["passed"], report["failed"], report["unsupported"]) == (2, 1, 1)


def test_a_folder_with_no_case_is_an_error(tmp_path):
    good = write_pair(tmp_path / "too" / "deep", floats(1), floats(1))
    for folder, words in [
        (tmp_path, "has no case"),
        (tmp_path / "missing", "No such file"),
        (good / "model.onnx", "Not a directory"),
    ]:
        done = ebb("conform", good, folder)
        assert (done.returncode, done.stdout) == (3, "")
        assert words in done.stderr
        assert str(folder) in done.stderr


def test_settings_apply_to_the_cases(tmp_path, backend):
    x = np.ones((512, 512), np.float32)
    model = make_model([helper.make_node("MatMul", ["x", "x"], ["y"])], {"x": x}, ["y"])
    case = write_case(tmp_path / "case", model, ([x], [x @ x]))
    assert conform(case, "--backends", backend)["case"]["nodes_by_backend"] == {backend: 1}
    cases = conform(case, "--backends", backend, "--memory-limit", "900K")
    assert "limit" in reasons(cases, "failed")["case"]


def test_a_case_may_have_any_name(tmp_path):
    write_pair(tmp_path / os.fsdecode(b"a [b]* \xff\x1b"), floats(1), floats(1))
    write_pair(tmp_path / "模型", floats(1), floats(1))
    cases = conform(tmp_path)
    assert set(cases) == {"a [b]* ?\x1b", "模型"}
    assert reasons(cases) == {}

"""The two plugins of examples/plugins, as the main build makes them."""

import sys
from pathlib import Path
from subprocess import run

import numpy as np
import onnx
import pytest
from onnx import helper

from package_support import script
from support import (
    BUILD_DIR,
    ROOT,
    assert_matches,
    ebb,
    ebb_json,
    make_model,
    model_file,
    run_ebb,
)

SPARSEMAX = "--plugin", BUILD_DIR / "examples/plugins/ebb_sparsemax.so"
CARD = "--plugin", BUILD_DIR / "examples/plugins/ebb_card.so"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def sparsemax(source="x", result="y"):
    return helper.make_node("Sparsemax", [source], [result], domain="org.example")


def by_bisection(scores):
    """Neither the plugin's method nor that of its cases."""
    scores = scores.astype(np.float64)
    threshold = scores.max(-1, keepdims=True) - 1
    for step in 0.5 ** np.arange(1, 32):
        is_low = np.maximum(scores - threshold - step, 0).sum(-1, keepdims=True) >= 1
        threshold += step * is_low
    return np.maximum(scores - threshold, 0).astype(np.float32)


@pytest.fixture(scope="module")
def cases(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("cases")
    run([sys.executable, ROOT / "examples/plugins/sparsemax/write_cases.py", folder], check=True)
    return folder


def conforming(*arguments) -> set[str]:
    """The names of the checks, all of which must pass."""
    checks = ebb_json("conform", *arguments)["checks"]
    assert {check["result"] for check in checks} == {"passed"}
    return {Path(check["name"]).name for check in checks}


def test_sparsemax_conforms_on_its_authors_cases(cases):
    assert conforming(*SPARSEMAX, cases) > {"org.example.Sparsemax", "ties", "no_columns"}


def test_the_card_conforms():
    assert conforming(*CARD) > {"Add", "MatMul", "Relu"}


def test_sparsemax_runs_on_several_threads_in_a_model_of_unknown_rank():
    nodes = [helper.make_node("Neg", ["x"], ["a"]), sparsemax("a", "b")]
    nodes.append(helper.make_node("Neg", ["b"], ["y"]))
    x = normal(3, 200, 33) / 8  # in some rows, every score is within 1 of the largest
    model = make_model(nodes, {"x": (np.float32, None)}, ["y"])
    result = run_ebb(model, {"x": x}, *SPARSEMAX, "--threads", 3)
    assert_matches(result.outputs, [-by_bisection(-x)])


@pytest.mark.parametrize("x", [np.float32(1), np.zeros(3, np.float64)])
def test_sparsemax_refuses_a_scalar_and_other_types(x, tmp_path):
    done = ebb("run", model_file(make_model([sparsemax()], {"x": x}, ["y"]), tmp_path), *SPARSEMAX)
    assert done.returncode == 3
    assert "needs float32 with at least one axis" in done.stderr


def test_an_empty_sparsemax_needs_no_workspace():
    x = np.zeros((0, 10**9), np.float32)
    model = make_model([sparsemax()], {"x": x}, ["y"])
    assert run_ebb(model, {"x": x}, *SPARSEMAX, "--memory-limit", "4M").outputs[0].shape == x.shape


@pytest.mark.parametrize(("rows", "columns"), [(1024, 256), (4, 65536)])
def test_sparsemax_is_tiled_across_its_rows_and_never_along_them(rows, columns, tmp_path):
    nodes = [helper.make_node("Mul", ["x", "w"], ["scores"]), sparsemax("scores", "shares")]
    nodes.append(helper.make_node("ReduceMax", ["shares", "axes"], ["y"]))
    x, w = normal(rows, 1), normal(columns)
    model = model_file(make_model(nodes, {"x": x}, ["y"], {"w": w, "axes": [1]}), tmp_path)
    flags = *SPARSEMAX, "--backends", "sparsemax", "--threads", 1
    flags += "--memory-limit", ebb_json("plan", model, *flags)["least_limit_bytes"]
    (region,) = ebb_json("plan", model, *flags)["tiled_regions"]
    assert (region["nodes"], region["axis"]) == (3, 0)
    expected = by_bisection(x * w).max(1, keepdims=True)
    assert_matches(run_ebb(model, {"x": x}, *flags).outputs, [expected])


@pytest.mark.release
def test_sparsemax_runs_from_python_in_a_model_and_alone(cases):
    code = """
        import sys, ebb
        runtime = ebb.Runtime({"runtime.plugins": sys.argv[1]})
        print(runtime.load(sys.argv[2]).run({"x": [0.5, 1, -1]})[0].tolist())
        scores = ebb.tensor([[0.5, 1, -1], [2, 0, 2]], runtime=runtime)
        print(ebb.call("org.example.Sparsemax", scores).tolist())
    """
    assert script(code, SPARSEMAX[1], cases / "vector/model.onnx").splitlines() == [
        "[0.25, 0.75, 0.0]",
        "[[0.25, 0.75, 0.0], [0.5, 0.0, 0.5]]",
    ]


SHAPES = {
    ("Add", np.add): [
        ((), ()),
        ((), (2, 3)),
        ((4, 1), (1, 5)),
        ((2, 1, 3, 1), (4, 1, 5)),
        ((2, 3, 4), (2, 1, 4)),
        ((0, 3), (1, 3)),
    ],
    ("MatMul", np.matmul): [
        ((5,), (5,)),
        ((5,), (2, 3, 5, 4)),
        ((2, 3, 4, 5), (5,)),
        ((2, 1, 3, 4), (5, 4, 6)),
        ((3, 4), (2, 4, 1)),
        ((2, 3, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 3, 4), (4, 2)),
    ],
}


@pytest.mark.parametrize(("op", "formula"), SHAPES)
def test_the_card_broadcasts_as_numpy_does(op, formula):
    nodes, inputs, expected = [], {}, {}
    for i, (left, right) in enumerate(SHAPES[op, formula]):
        a, b = inputs[f"a{i}"], inputs[f"b{i}"] = normal(*left), normal(*right) + np.float32(1)
        nodes.append(helper.make_node(op, [f"a{i}", f"b{i}"], [f"y{i}"]))
        expected[f"y{i}"] = formula(a, b)
    model = make_model(nodes, dict.fromkeys(inputs, (np.float32, None)), expected)
    result = run_ebb(model, inputs, *CARD)
    assert result.report["nodes_by_backend"] == {"card": len(nodes)}
    assert_matches(result.outputs, list(expected.values()))


def test_the_card_leaves_other_types_to_the_next_backend():
    x = np.array([-1, 2], np.float64)
    model = make_model([helper.make_node("Relu", ["x"], ["y"])], {"x": x}, ["y"])
    result = run_ebb(model, {"x": x}, *CARD)
    assert result.report["nodes_by_backend"] == {"ref": 1}
    assert result.outputs[0].tolist() == [0, 2]


def wide_layers() -> tuple[onnx.ModelProto, dict, np.ndarray]:
    """Its hidden tensor takes 2 MiB."""
    x, w, b, v = normal(2048, 2), normal(2, 256), normal(256), normal(256, 1)
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"]),
        helper.make_node("Add", ["product", "b"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "v"], ["y"]),
    ]
    model = make_model(nodes, {"x": x}, ["y"], {"w": w, "b": b, "v": v})
    return model, {"x": x}, np.maximum(x @ w + b, 0) @ v


def test_a_request_that_is_larger_than_the_card_runs_in_pieces():
    model, inputs, expected = wide_layers()
    result = run_ebb(model, inputs, *CARD, "--set", "card.mebibytes=1")
    assert result.report["nodes_by_backend"] == {"card": 4}
    assert_matches(result.outputs, [expected])


def test_without_a_limit_a_full_card_refuses(tmp_path):
    flags = *CARD, "--set", "card.mebibytes=1", "--memory-limit", "none"
    done = ebb("run", model_file(wide_layers()[0], tmp_path), *flags)
    assert done.returncode == 4
    assert "the card has no room for" in done.stderr


@pytest.mark.parametrize("value", ["0", "1G", "9" * 30])
def test_the_card_names_a_bad_setting(value):
    done = ebb("plugins", *CARD, "--set", f"card.mebibytes={value}")
    assert done.returncode == 2
    assert f"card.mebibytes is '{value}', but must be a whole number" in done.stderr

"""Scan, in the forms of opsets 8 and 9."""

import numpy as np
import onnx.parser
import pytest

import support
from models.requests import input_flags
from onnx_support import refusal

RANDOM = np.random.default_rng(0)
SUMS = "g (s, a, b) => (t, t2, n) { p = Mul (a, b)  t = Add (s, p)  t2 = Neg (t)  n = Add (a, k) }"


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def scan(
    feeds, attributes="", body=SUMS, opset=16, inputs="s0, x, y", outputs="f, u, v", dims=None
):
    """`dims` gives the shape to declare for an array."""
    text = f"{outputs} = Scan <{attributes or 'num_scan_inputs = 2'}, body = {body}> ({inputs})"
    nodes = [onnx.parser.parse_node(text)]
    declared = {name: (x.dtype, dims(x) if dims else x.shape) for name, x in feeds.items()}
    return support.make_model(nodes, declared, outputs.split(", "), opset=opset)


def sums_of(state, x, y, k):
    """What SUMS gives along axis 0."""
    totals = state + np.cumsum(x * y, axis=0)
    return totals[-1] if len(x) else state, -totals, x + k


DECLARED = {"fixed": None, "free": lambda x: [None] * x.ndim, "no rank": lambda x: None}


@pytest.mark.parametrize("dims", DECLARED.values(), ids=DECLARED)
def test_axes_and_directions(dims, backend):
    state, x, y, k = floats(2, 3), floats(5, 2, 3), floats(5, 2, 3), floats(3)
    feeds = {"s0": state, "x": np.moveaxis(x, 0, 1), "y": np.moveaxis(y[::-1], 0, 2), "k": k}
    attributes = """num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
                    scan_output_axes = [-1, 1], scan_output_directions = [1, 0]"""
    final, u, v = sums_of(state, x, y, k)
    outputs = support.run_ebb(
        scan(feeds, attributes, dims=dims), feeds, "--backends", backend
    ).outputs
    support.assert_matches(outputs, [final, np.moveaxis(u[::-1], 0, 2), np.moveaxis(v, 0, 1)])


@pytest.mark.parametrize("dims", [None, lambda x: ["length", "width"][-x.ndim :]])
@pytest.mark.parametrize(("length", "width"), [(0, 3), (4, 0)])
def test_empty_inputs_give_outputs_of_the_right_shape(length, width, dims):
    feeds = {"s0": floats(width), "x": floats(length, width), "y": floats(length, width)}
    model = scan(feeds, body="g (s, a, b) => (s, a, b) {}", dims=dims)
    support.assert_matches(support.run_ebb(model, feeds).outputs, list(feeds.values()))


def test_bodies_hold_old_ops_other_scans_and_unwanted_outputs():
    body = """g (s, plane) => (t, rows, plane) {
        soft = Softmax <axis = 0> (plane)
        t, rows = Scan <num_scan_inputs = 1, body = h (r, row) => (m, c) {
            m = Max (r, row)   c = Clip <max = 0.2> (m) }> (s, soft) }"""
    feeds = {"s0": floats(4), "x": floats(2, 3, 4)}
    model = scan(feeds, "num_scan_inputs = 1", body, 9, "s0, x", "f, u")
    soft = np.exp(feeds["x"]) / np.exp(feeds["x"]).sum((1, 2), keepdims=True)
    most = np.maximum(np.maximum.accumulate(soft.reshape(6, 4)), feeds["s0"])
    expected = [most[-1], np.minimum(most, 0.2).reshape(2, 3, 4)]
    support.assert_matches(support.run_ebb(model, feeds).outputs, expected)


@pytest.mark.parametrize("lengths", [None, [4, 0, 2], [0, 0, 0]])
def test_opset_8_scans_each_entry_of_a_batch_to_its_length(lengths):
    state, x, y, k = floats(3, 2), floats(3, 4, 2), floats(3, 4, 2), floats(2)
    feeds = {"s0": state, "x": x, "y": y, "k": k} | ({"n": np.int64(lengths)} if lengths else {})
    expected = [np.zeros_like(state), np.zeros_like(x), np.zeros_like(x)]
    for entry, n in enumerate(lengths or [4] * 3):
        results = sums_of(state[entry], x[entry, :n], y[entry, :n][::-1], k)
        expected[0][entry], expected[1][entry, :n], expected[2][entry, :n] = results
    inputs = ("n" if lengths else '""') + ", s0, x, y"
    model = scan(feeds, "num_scan_inputs = 2, directions = [0, 1]", opset=8, inputs=inputs)
    support.assert_matches(support.run_ebb(model, feeds).outputs, expected)


def test_memory_grows_with_the_outputs_alone():
    def peak_beyond_output(length):
        feeds = {"s0": floats(64), "x": floats(64, length), "y": floats(64, length), "k": floats(1)}
        attributes = """num_scan_inputs = 2, scan_input_axes = [1, 1], scan_output_axes = [1, 0],
                        scan_input_directions = [1, 0], scan_output_directions = [1, 0]"""
        model = scan(feeds, attributes, outputs="f, u", dims=lambda x: [None] * x.ndim)
        result = support.run_ebb(model, feeds, "--backends", "ref")
        return result.report["peak_bytes"] - result.outputs[1].nbytes

    assert peak_beyond_output(4000) <= peak_beyond_output(400) + 65536  # the rounding to pages


GOOD = {"s0": floats(2), "x": floats(2, 2), "y": floats(2, 2), "k": floats(1)}
BATCHED = {"opset": 8, "inputs": "n, s0, x, y"}
GROWING = "g (s, a, b) => (t, a, b) { t = Concat <axis = 0> (s, a) }"
FAILING = {
    "of unequal length: 'x' has 2, and 'y' 3": ({"y": floats(3, 2)}, {}),
    "'t' changes its shape from 2 to 4": ({}, {"body": GROWING}),
    "'w' changes its shape from 1x1 to 1x2": (
        {"x": np.float32([[0, 1], [1, 1]])},
        {"body": "g (s, a, b) => (s, w, b) { w = NonZero (a) }"},
    ),
    "scan input 1 has rank 0, and so no axis 0": ({"y": floats()}, {}),
    "unequal batch size: 'x' has 2, and 's0' 3": (
        {"s0": floats(3), "n": np.int64([1, 1])},
        BATCHED,
    ),
    "state 0 is a scalar": ({"s0": floats(), "n": np.int64([1, 1])}, BATCHED),
    "sequence_lens has shape 1, but the batch size is 2": ({"n": np.int64([1])}, BATCHED),
    "sequence_lens has 3, but must be from 0 to 2": ({"n": np.int64([1, 3])}, BATCHED),
    "sequence_lens has -1": ({"n": np.int64([-1, 1])}, BATCHED),
}


@pytest.mark.parametrize("cause", FAILING)
def test_bad_inputs_fail_with_their_cause(cause, tmp_path):
    changed, options = FAILING[cause]
    feeds = GOOD | changed
    path = support.model_file(scan(feeds, dims=lambda x: None, **options), tmp_path)
    done = support.ebb("run", path, *input_flags(feeds, tmp_path))
    assert done.returncode == 3
    assert cause in done.stderr


REFUSED = {
    "num_scan_inputs is 4, but must be from 1 to 3": scan(GOOD, "num_scan_inputs = 4"),
    "scan_input_axes has 1 entries": scan(GOOD, "num_scan_inputs = 2, scan_input_axes = [0]"),
    "must be 0 or 1": scan(GOOD, "num_scan_inputs = 2, scan_output_directions = [0, 2]"),
    "output 1 has rank 2, and so no axis -3": scan(
        GOOD, "num_scan_inputs = 2, scan_output_axes = [0, -3]"
    ),
    "does not suit a body that takes 3": scan(GOOD, inputs="x, y"),
    "a body with 3 inputs and 4 outputs": scan(GOOD, outputs="f, u, v, w"),
    "a state or scan input is missing": scan(GOOD, inputs='"", x, y'),
    "starts as float32, but becomes int64": scan(
        GOOD, body="g (s, a, b) => (t, a, b) { t = Shape (s) }"
    ),
    "sequence_lens must be a tensor of int64": scan(GOOD, opset=8, inputs="k, s0, x, y"),
    "no attribute 'scan_input_axes' before opset 9": scan(
        GOOD, "num_scan_inputs = 2, scan_input_axes = [0, 0]", opset=8, inputs='"", s0, x, y'
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_scan_is_refused_with_its_cause(cause):
    assert cause in refusal(REFUSED[cause])

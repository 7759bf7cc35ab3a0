"""The oneDNN backend's results, on seeded random geometries, against the reference backend's."""

from collections import namedtuple

import pytest

import geometries
from geometries import ACTIVATIONS, Cases, add_convolution

# `static`: the model states its inputs' sizes. `instructions`: the most that oneDNN may use.
Setup = namedtuple("Setup", "threads static passes instructions")
SETUPS = [
    Setup(1, True, True, "ALL"),
    Setup(2, False, True, "ALL"),
    Setup(5, False, False, "ALL"),
    Setup(64, True, True, "ALL"),
    Setup(2, True, False, "AVX2"),
    Setup(5, False, True, "AVX2"),
    Setup(2, True, True, "SSE41"),
]


def check(cases, folder, ops, setup=SETUPS[0], backend="onednn"):
    flags = ["--backends", "onednn", "--threads", setup.threads]
    flags += [] if setup.passes else ["--no-passes"]
    env = {"ONEDNN_MAX_CPU_ISA": setup.instructions}
    ran, log = cases.compare(folder, ops, backend, *flags, env=env)
    assert "slow" not in log
    return ran


@pytest.fixture(params=SETUPS, ids=lambda setup: "-".join(map(str, setup)))
def setup(request):
    return request.param


@pytest.fixture
def cases(setup):
    return Cases(SETUPS.index(setup), setup.static)


def test_convolutions_of_any_geometry(cases, setup, tmp_path):
    geometries.convolutions(cases)
    ran = check(cases, tmp_path, {"Conv"}, setup)
    assert ("ebb.FusedConv" in ran) == setup.passes


def test_convolutions_that_are_cut_into_many_jobs(cases, setup, tmp_path):
    add_convolution(cases, [7, 7], [3, 3], (1, 96, 200), pads=1)  # by channels
    add_convolution(cases, [9, 8], [1, 1], (1, 300, 330), pads=0, strides=2, batch=2)
    add_convolution(cases, [101, 90], [1, 1], (1, 20, 24), pads=0)  # by pixels
    add_convolution(cases, [83, 60], [7, 7], (1, 3, 20), pads=3, strides=2)  # by rows
    add_convolution(cases, [75, 61], [5, 5], (40, 1, 1), pads=2)
    add_convolution(cases, [40, 33], [3, 3], (1, 16, 16), pads=12, dilations=12)
    for length in range(20011, 20015):  # in bands of a fixed length, under various epilogues
        add_convolution(cases, [length], [7], (1, 8, 8), pads=9, dilations=3)
    add_convolution(cases, [3000], [400], (1, 1, 20), pads=200, strides=160)
    add_convolution(cases, [200], [128], (2, 16, 16), pads=64)
    check(cases, tmp_path, {"Conv"}, setup)


def test_transposed_convolutions_of_any_geometry(cases, setup, tmp_path):
    geometries.transposed_convolutions(cases)
    ran = check(cases, tmp_path, {"ConvTranspose"}, setup)
    assert ("ebb.FusedConvTranspose" in ran) == setup.passes


def test_products_with_a_constant(cases, setup, tmp_path):
    geometries.products_with_a_constant(cases)
    ran = check(cases, tmp_path, {"MatMul"}, setup)
    assert ("ebb.FusedMatMul" in ran) == setup.passes


def test_batched_products_broadcast(cases, setup, tmp_path):
    geometries.batched_products(cases)
    check(cases, tmp_path, {"MatMul"}, setup)


def test_gemm_in_every_form(cases, setup, tmp_path):
    geometries.gemms(cases)
    check(cases, tmp_path, {"Gemm", "MatMul"}, setup)


def test_pooling_windows_and_divisors(cases, setup, tmp_path):
    geometries.poolings(cases)
    check(cases, tmp_path, {"MaxPool", "AveragePool"}, setup)


def test_ops_along_rows(cases, setup, tmp_path):
    geometries.ops_along_rows(cases)
    check(cases, tmp_path, {"Softmax", "LogSoftmax", "LayerNormalization"}, setup)


def test_activations_on_their_own(cases, setup, tmp_path):
    ops = {"Gelu", "Sigmoid", "Swish", "Tanh"}
    for op, attributes in ACTIVATIONS:
        for shape, scale in [((), 1), ((7,), 1e-3), ((2, 3, 5, 7), 100), ((300, 401), 3)]:
            if op in ops:
                cases.add(op, cases.value(cases.normal(shape, scale)), **attributes)
    check(cases, tmp_path, ops, setup)


def test_every_activation_is_fused_with_its_onnx_meaning(tmp_path):
    cases = Cases()
    for activation in ACTIVATIONS:
        x, weights = cases.normal((1, 5, 6, 6), 2), cases.normal((9, 5, 1, 1))
        operands = cases.value(x), cases.value(weights, constant=True)
        cases.add("Conv", *operands, finish=lambda y, last=activation: cases.activate(y, last))
    assert check(cases, tmp_path, {"Conv"}).keys() == {"ebb.FusedConv", "ebb.Reorder"}


def test_a_residual_that_is_also_the_input_is_not_overwritten(tmp_path):
    cases = Cases()
    for op, shape, weights, window in [
        ("Conv", (1, 40, 20, 20), (40, 40, 3, 3), {"pads": [1] * 4}),
        ("MatMul", (50, 200), (200, 200), {}),
    ]:
        weights = cases.value(cases.normal(weights, 0.1), constant=True)
        x = cases.node(op, cases.value(cases.normal(shape)), weights, **window)
        y = cases.node("Add", cases.node(op, x, weights, **window), x)
        cases.outputs[cases.node("Neg", y)] = op
    ran = check(cases, tmp_path, {"Conv", "MatMul"})
    assert "Add" not in ran


def test_empty_inputs_still_fill_the_output(cases, setup, tmp_path):
    geometries.layers_with_empty_inputs(cases)
    ops = {"Conv", "ConvTranspose", "MatMul", "Gemm", "MaxPool", "AveragePool", "Softmax"}
    check(cases, tmp_path, ops, setup)


def test_what_it_cannot_promise_goes_to_the_next_backend(tmp_path):
    cases = Cases()
    x = cases.value(cases.normal((1, 4, 6, 6)))
    weights = cases.normal((4, 4, 3, 3))
    cases.add("Conv", x, cases.value(weights))
    cases.add("Conv", x, cases.value(weights, constant=True), cases.value(cases.normal(4)))
    cases.add("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2])
    cases.add("AveragePool", x, kernel_shape=[2, 2], pads=[2] * 4, count_include_pad=1)
    cases.add("Softmax", x, axis=1)
    cases.add("LayerNormalization", x, cases.value(cases.normal((6, 6))), axis=2)
    check(cases, tmp_path, {node.op_type for node in cases.nodes}, backend="ref")

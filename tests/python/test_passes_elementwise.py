"""fuse-elementwise, and the scale and shift that the epilogue passes join after an activation."""

import numpy as np
import pytest

import graphs
import support
from graphs import also, cases, conv

PASS = "fuse-elementwise"
CHAIN = "ebb.FusedElementwise"


def on_rows(formula):
    return lambda g: formula(g, g.input(3, 5, 6, dims=["batch", 5, 6]))


def every_operator(g, x):
    y = (g.weight(6) - x) * g.input(5, 1) + x
    return g.PRelu(y, g.weight(5, 1)) / 3


def every_activation(g, x):
    y = g.Gelu(g.LeakyRelu(x, alpha=0.3), approximate="tanh")
    y = g.HardSigmoid(g.HardSwish(g.Clip(y, -1, 4)), alpha=0.1, beta=0.3)
    return g.Sigmoid(g.Tanh(y))


def with_fed_operands(links):
    def formula(g, x):
        for _ in range(links):
            x = g.input(6) - x
        return x

    return formula


def interrupted(g, y):
    """Another node comes between `y` and the Relu that reads it."""
    between = g.Neg(g.input(4))
    return g.Relu(y), between


CHAINS = {
    "two links": (lambda g, x: g.Relu(x * g.weight(6)), CHAIN),
    "every operator": (every_operator, CHAIN),
    "every activation": (every_activation, CHAIN),
    "result on the right": (lambda g, x: 2 / (1 - g.Sigmoid(x) * 0.5), CHAIN),
    "one input read again": (lambda g, x: g.Tanh(x * x) - x, CHAIN),
    "broadcast in the first link": (lambda g, x: g.Tanh(g.input(5, 1) * x), CHAIN),
    "seven links": (with_fed_operands(7), CHAIN),
    "eight links": (with_fed_operands(8), f"{CHAIN} Sub"),
    "nine links": (with_fed_operands(9), f"{CHAIN} {CHAIN}"),
    "around another op": (lambda g, x: g.Abs(g.Tanh(x + 1)) * 2 - 1, f"{CHAIN} Abs {CHAIN}"),
    "up to a graph output": (lambda g, x: also(g.Tanh(x + 1), g.Relu), f"{CHAIN} Relu"),
    "up to a broadcast": (lambda g, x: g.Tanh(g.input(5, 1) + 1) * x, f"{CHAIN} Mul"),
    "one tensor waits": (lambda g, x: interrupted(g, x * g.weight(6)), f"Neg {CHAIN}"),
}

NOT_CHAINS = {
    "one link": lambda g, x: x * g.weight(6),
    "graph output": lambda g, x: also(x + 1, g.Relu),
    "second use": lambda g, x: (g.Relu(y := x + 1), g.Neg(y)),
    "both operands": lambda g, x: (y := x + 1) * y,
    "scalar of a higher rank": lambda g, x: g.Tanh(x) * g.weight(1, 1, 1, 1),
    "enlarged along an axis": lambda g, x: g.Tanh(g.input(3, 1, 6)) * x,
    "enlarged along a free axis": lambda g, x: g.Tanh(g.input(1, 5, 6)) * x,
    "enlarged in rank": lambda g, x: g.Tanh(g.input(6)) * x,
    "two tensors would wait": lambda g, x: interrupted(g, x * g.input(3, 5, 6)),
    "fed bound": lambda g, x: g.Clip(x + 1, 0, g.feed(np.array(2, np.float32))),
    "crossed bounds": lambda g, x: g.Clip(x + 1, 2, 1),
}


@cases(CHAINS)
def test_chains_fuse(case):
    graphs.assert_rewrites(PASS, on_rows(case[0]), case[1], "simd")


@cases(NOT_CHAINS)
def test_other_nodes_stay_apart(case):
    graphs.assert_leaves_alone(PASS, on_rows(case), "simd")


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_chains_in_other_types_do_not_fuse(dtype):
    graphs.assert_leaves_alone(PASS, on_rows(lambda g, x: x * 3 + 1), "simd", dtype)


@pytest.mark.parametrize("backends", ["ref", "onednn", "ref,simd", "onednn,simd"])
def test_a_chain_stays_with_earlier_backends_that_have_no_kernel_for_it(backends):
    graphs.assert_leaves_alone(PASS, on_rows(lambda g, x: g.Tanh(x * 3)), backends)


@pytest.mark.parametrize("inside", ["If", "Loop"])
def test_a_chain_in_a_body_fuses(inside):
    model, feeds = graphs.build(on_rows(every_operator), inside)
    assert set(graphs.ops(model, "--backends", "simd")) == {inside, CHAIN}
    graphs.assert_right(model, feeds, "--backends", "simd")


def test_a_chain_between_convolutions_stays_channels_last():
    model, feeds = graphs.build(lambda g: conv(g, g.Tanh(conv(g) * g.input(2, 4, 1, 1)) - 1))
    ops = [node["op"] for node in support.inspect(model, "--backends", "simd")["nodes"]]
    assert ops[ops.index(CHAIN) + 1] == "Conv"
    graphs.assert_right(model, feeds, "--backends", "simd")


def test_a_free_dim_may_turn_out_to_broadcast():
    model, feeds = graphs.build(lambda g: g.Tanh(g.input(1, 6, dims=["n", 6])) * g.input(5, 6))
    assert graphs.ops(model, "--backends", "simd") == [CHAIN]
    graphs.assert_right(model, feeds, "--backends", "simd")


# ---- A scale and a shift after a layer's activation ----

LAYERS = {
    "ebb.FusedConv": conv,
    "ebb.FusedConvTranspose": lambda g: g.ConvTranspose(
        g.input(2, 4, 5, 3), g.weight(4, 3, 2, 2), strides=[2, 2]
    ),
    "ebb.FusedMatMul": lambda g: g.MatMul(g.input(2, 4, 5, 6), g.weight(6, 6)),
}

# Each follows an activation, and has the ops that are left after the layer.
SCALINGS = {
    "scale": (lambda g, y: y * -1.5, ""),
    "shift": (lambda g, y: y + 0.25, ""),
    "both": (lambda g, y: y * -1.5 + 0.25, ""),
    "numbers first": (lambda g, y: 0.25 + -1.5 * y, ""),
    "numbers of the same rank": (lambda g, y: y * g.weight(1, 1, 1, 1) + g.weight(1), ""),
    "scale after the shift": (lambda g, y: (y + 0.25) * -1.5, "Mul"),
    "two scales": (lambda g, y: y * 3 * -1.5, "Mul"),
    "two shifts": (lambda g, y: y + 3 + 0.25, "Add"),
    "scale of a higher rank": (lambda g, y: y * g.weight(1, 1, 1, 1, 1), "Mul"),
    "shift of a higher rank": (lambda g, y: y * 3 + g.weight(1, 1, 1, 1, 1), "Add"),
    "list": (lambda g, y: y * g.weight(6), "Mul"),
    "fed number": (lambda g, y: y * g.feed(np.array(2, np.float32)), "Mul"),
    "infinite shift": (lambda g, y: y + np.inf, "Add"),
    "subtraction": (lambda g, y: 1 - y, "Sub"),
    "activation is an output": (lambda g, y: also(y, lambda y: y * 3), "Mul"),
    "scaled value is an output": (lambda g, y: also(y * 3, lambda y: y + 1), "Add"),
    "second use": (lambda g, y: (y * 3, g.Neg(y)), "Mul Neg"),
}


def assert_runs_as(case, expected, backend):
    model, feeds = graphs.build(case)
    ops = graphs.ops(model, "--backends", backend)
    assert [op for op in ops if op != "ebb.Transfer"] == expected.split()
    graphs.assert_right(model, feeds, "--backends", backend)


@cases(SCALINGS)
def test_one_scale_and_then_one_shift_join_an_activation(case):
    assert_runs_as(lambda g: case[0](g, g.Tanh(conv(g))), f"ebb.FusedConv {case[1]}", "simd")


@pytest.mark.parametrize("fused", LAYERS)
def test_each_layer_takes_them_unless_its_backend_declines(fused, any_backend):
    expected = fused if any_backend in ("ref", "simd") else f"{fused} Mul Add"
    assert_runs_as(lambda g: g.Relu(LAYERS[fused](g)) * -1.5 + 0.25, expected, any_backend)


def test_a_scale_without_an_activation_stays_outside():
    assert_runs_as(lambda g: LAYERS["ebb.FusedMatMul"](g) * 3, "MatMul Mul", "simd")


@pytest.mark.parametrize("backend", ["ref", "simd"])
def test_a_scale_alone_keeps_the_sign_of_zero(backend):
    model, feeds = graphs.build(lambda g: g.Clip(conv(g), 0, 6) * -2)
    assert graphs.ops(model, "--backends", backend) == ["ebb.FusedConv"]
    (y,) = support.run_ebb(model, feeds, "--backends", backend).outputs
    assert (y == 0).any() and np.signbit(y).all()

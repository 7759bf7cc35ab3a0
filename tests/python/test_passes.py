"""The passes together: in bodies, with any one switched off, on long graphs and on random ones."""

import numpy as np
import pytest

import graphs
import support
from graphs import batch_norm, conv, gelu, hard_swish, normalised

PASSES = [
    "fold-constants",
    "fold-reshape-targets",
    "merge-shape-arithmetic",
    "lower-einsum",
    "split-grid-sample",
    "remove-dead-code",
    "fold-batch-norm",
    "delay-constants",
    "fuse-quantized",
    "dequantize-weights",
    "fuse-layer-norm",
    "fuse-gelu",
    "fuse-swish",
    "fuse-attention",
    "fuse-conv-epilogue",
    "fuse-matmul-epilogue",
    "fuse-elementwise",
    "narrow-floats",
    "channels-last",
]


def every_pattern(g):
    x = g.input(2, 4, 5, 6, dims=["batch", 4, "height", 6])
    y = hard_swish(g, batch_norm(g, g.Identity(conv(g, x))) + x)
    y = g.Reshape(y, g.Concat(g.Shape(y, end=1), [4, -1, 6], axis=0))
    y = normalised(g, y) * g.weight(6) + g.weight(6)
    return gelu(g, g.MatMul(y, g.Transpose(g.weight(12, 6))) + g.weight(12))


FUSED = ["ebb.FusedConv", "Reshape", "LayerNormalization", "ebb.FusedMatMul"]


def test_the_command_lists_the_passes_in_order():
    listing = support.ebb("passes").stdout
    assert sorted(PASSES, key=listing.index) == PASSES


@pytest.mark.parametrize(
    ("inside", "expected"), [(None, FUSED), ("If", ["If", *FUSED * 2]), ("Loop", ["Loop", *FUSED])]
)
def test_patterns_fuse_at_the_top_and_in_bodies(inside, expected, backend):
    model, feeds = graphs.build(every_pattern, inside)
    assert graphs.ops(model, "--backends", backend) == expected
    graphs.assert_right(model, feeds, "--backends", backend)


@pytest.mark.parametrize("inside", ["If", "Loop"])
def test_a_bodys_output_is_not_fused_away(inside, backend):
    def case(g):
        y, gate = conv(g), g.Sigmoid(x := g.input(3))
        return y, batch_norm(g, y), gate, x * gate

    model, feeds = graphs.build(case, inside)
    assert {"BatchNormalization", "Sigmoid"} <= set(graphs.ops(model, "--backends", backend))
    graphs.assert_right(model, feeds, "--backends", backend)


@pytest.mark.parametrize("inside", ["If", "Loop"])
def test_a_captured_value_is_not_fused_away(inside, backend):
    g = graphs.Graph()
    y = conv(g)
    activated = g.Relu(y)
    outer, g.nodes = g.nodes, []
    inner = g.node("Sub", activated, y)
    g.nodes[0].output[0] = inner.name = "inner"
    g.nodes = [*outer, g.control_node(inside, [inner.name], ["result"])]
    model = g.model(graphs.Value(g, "result"))
    assert graphs.ops(model, "--backends", backend)[:2] == ["Conv", "Relu"]
    graphs.assert_right(model, g.feeds, "--backends", backend)


def test_a_node_that_cannot_run_is_not_folded_into_one_that_can():
    model, _ = graphs.build(lambda g: batch_norm(g, conv(g), channels=1), "If")
    assert graphs.ops(model, "--backends", "ref") == ["If", *["Conv", "BatchNormalization"] * 2]


def test_no_passes_keeps_every_node(backend):
    model, feeds = graphs.build(every_pattern)
    flags = ("--backends", backend, "--no-passes")
    assert graphs.ops(model, *flags) == [node.op_type for node in model.graph.node]
    graphs.assert_right(model, feeds, *flags)


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_works_alone_and_is_needed_by_none(name, backend):
    model, feeds = graphs.build(every_pattern)
    graphs.assert_right(model, feeds, "--backends", backend, "--disable-pass", name)
    others = [flag for other in PASSES if other != name for flag in ("--disable-pass", other)]
    graphs.assert_right(model, feeds, "--backends", backend, *others)


@pytest.mark.slow
@pytest.mark.parametrize("step", [lambda g, y: g.Identity(y), lambda g, y: y * -1])
def test_a_chain_of_50000_nodes_comes_to_one(step):
    g = graphs.Graph()
    y = conv(g)
    once = g.model(y)
    for _ in range(50000):
        y = step(g, y)
    model = g.model(y)
    assert graphs.ops(model, "--backends", "ref") == ["Conv"]
    outputs = support.run_ebb(model, g.feeds, "--backends", "ref").outputs
    support.assert_matches(outputs, graphs.run_as_written(once, g.feeds))


# Each keeps the shape N x 4 x 4 x 4, in which a constant fits along any axis.
SHAPES = [(), (1,), (4,), (4, 1), (4, 1, 1), (1, 4, 1, 1), (1, 4, 4, 4)]
STEPS = [
    lambda g, x, other: conv(g, x),
    lambda g, x, other: conv(g, x, bias=False),
    lambda g, x, other: g.ConvTranspose(x, g.weight(4, 2, 1, 1), group=2),
    lambda g, x, other: g.MatMul(x, g.weight(4, 4)),
    lambda g, x, other: batch_norm(g, x),
    lambda g, x, other: x * g.weight(*SHAPES[g.random.integers(len(SHAPES))]),
    lambda g, x, other: g.weight(*SHAPES[g.random.integers(len(SHAPES))]) + x,
    lambda g, x, other: g.Neg(g.weight(*SHAPES[g.random.integers(len(SHAPES))])) - x,
    lambda g, x, other: x + other,
    lambda g, x, other: other + x,
    lambda g, x, other: x + g.GlobalAveragePool(other),
    lambda g, x, other: x * g.Sigmoid(other),
    lambda g, x, other: x * g.Sigmoid(x),
    lambda g, x, other: g.Relu(x),
    lambda g, x, other: g.Clip(x, -1, 2),
    lambda g, x, other: g.Identity(x),
    lambda g, x, other: gelu(g, x),
    lambda g, x, other: hard_swish(g, x),
    lambda g, x, other: normalised(g, x, [int(g.random.choice([1, 3]))]) * g.weight(4),
    lambda g, x, other: g.Reshape(x, g.Shape(other)),
    lambda g, x, other: g.Transpose(x, perm=[0, 2, 3, 1]),
]


def random_model(seed):
    """Mostly a chain, with some branches, and sometimes an output from inside a pattern."""
    g = graphs.Graph(seed=seed)
    values = [g.feed(g.array(2, 4, 4, 4), ["batch", 4, 4, 4])]
    for _ in range(12):
        # Every third step is a convolution or a product, where most rewrites begin.
        step = STEPS[g.random.integers(4 if len(values) % 3 == 1 else len(STEPS))]
        x, other = g.random.choice(values, 2)
        values.append(step(g, x if g.random.random() < 0.1 else values[-1], other))
    inner = graphs.Value(g, g.nodes[g.random.integers(len(g.nodes) - 1)].output[0])
    results = (values[-1], inner) if seed % 2 else values[-1]
    return g.model(results, [None, None, None, "If", "Loop"][seed % 5]), g.feeds


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 300))]
)
def test_passes_do_not_change_a_random_graphs_results(seed, backend):
    model, feeds = random_model(seed)
    expected = support.run_ebb(model, feeds, "--backends", "ref", "--no-passes").outputs
    some = np.random.default_rng(seed).choice(PASSES, 3, replace=False)
    for flags in ([], [flag for name in some for flag in ("--disable-pass", name)]):
        outputs = support.run_ebb(model, feeds, "--backends", backend, *flags).outputs
        support.assert_matches(outputs, expected)

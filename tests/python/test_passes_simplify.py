"""The passes that run before placement."""

import numpy as np
import pytest
from onnx import TensorProto

import graphs
from graphs import also, batch_norm, cases, conv


def dim(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), np.array(axis)), [0])


def sequence(g):
    return g.input(2, 3, 8, dims=["batch", "length", 8])


def reshaped(entries, **attributes):
    """Reshapes a sequence to the Concat of `entries(g, x)`."""

    def case(g):
        x = sequence(g)
        return g.Relu(g.Reshape(x, g.Concat(*entries(g, x), axis=0), **attributes))

    return case


def cast(g, x, *types):
    for to in types:
        x = g.Cast(x, to=to)
    return x


def sliced_as_int32(g, x):
    leading = g.Slice(cast(g, g.Shape(x), TensorProto.INT32), [-3], [2], [0], [1])
    return cast(g, leading, TensorProto.INT64), [-1, 2]


FOLDED = {
    "small": (lambda g: g.input(3) * (g.weight(3) + 2), "Mul"),
    "large": (lambda g: g.input(9, 20) * g.Exp(g.Transpose(g.weight(20, 9))), "Mul"),
    "small from large": (lambda g: g.input(3) * g.ReduceSum(g.weight(3, 40), [1]), "Mul"),
    "view": (lambda g: g.input(9, 20) * g.Reshape(g.weight(180), [9, -1]), "Mul"),
    "several outputs": (
        lambda g: g.Sum(g.input(90), *g.Split(g.weight(180), outputs=2, num_outputs=2)),
        "Sum",
    ),
    "graph output": (lambda g: also(g.Neg(g.weight(100)), lambda w: g.input(100) * w), "Mul"),
    "known shape": (lambda g: g.Shape(x := g.input(2, 3)) * g.Size(x), ""),
    "shape known after a fold": (
        lambda g: g.Shape(g.Reshape(g.input(6), g.Concat([3], [-1], axis=0))),
        "",
    ),
    "float16 weights": (
        lambda g: g.input(100) * cast(g, g.array(100).astype(np.float16), TensorProto.FLOAT),
        "Mul",
    ),
}

NOT_FOLDED = {
    "Expand": lambda g: g.input(50, 4) * g.Expand(g.weight(4), [50, 4]),
    "Tile": lambda g: g.input(200) * g.Tile(g.weight(100), [2]),
    "ConstantOfShape": lambda g: g.input(200) + g.ConstantOfShape([200]),
    "Range": lambda g: g.input(200) * g.Range(0, 200, 1),
    "broadcast": lambda g: g.input(20, 20) * (g.weight(20, 1) + g.weight(20)),
    "doubling": lambda g: g.input(200) * g.Concat(w := g.weight(100), w, axis=0),
    "int8 weights": lambda g: g.input(100) * cast(g, np.arange(100, dtype=np.int8), 1),
    "sized by data": lambda g: g.NonZero(g.weight(3)) + g.feed(np.array(1)),
    "unknown shape": lambda g: g.Shape(sequence(g)),
}


@cases(FOLDED)
def test_constants_fold(case, backend):
    graphs.assert_rewrites("fold-constants", *case, backend)


@cases(NOT_FOLDED)
def test_what_would_grow_or_vary_is_not_folded(case):
    graphs.assert_leaves_alone("fold-constants", case, "ref")


CONSTANT_TARGETS = {
    "gathered": reshaped(lambda g, x: (dim(g, x, 0), dim(g, x, -2), [2], [4])),
    "sliced": reshaped(sliced_as_int32),
    "known dim": reshaped(lambda g, x: ([-1], dim(g, x, 2))),
    "Shape's own range": reshaped(lambda g, x: ([0], g.Shape(x, start=-2), [1])),
    "equal dim of another value": reshaped(lambda g, x: (dim(g, g.Neg(x), 0), [-1])),
    "allowzero": reshaped(lambda g, x: (dim(g, x, 0), dim(g, x, 1), [2, 4]), allowzero=1),
}

COMPUTED_TARGETS = {
    "swapped dims": reshaped(lambda g, x: (dim(g, x, 1), dim(g, x, 0), [8])),
    "reversed slice": reshaped(lambda g, x: (g.Slice(g.Shape(x), [1], [-9], [0], [-1]), [8])),
    "arithmetic": reshaped(lambda g, x: (dim(g, x, 0) * [2], [-1])),
    "fed": reshaped(lambda g, x: (dim(g, x, 0), g.feed(np.array([24])))),
    "dim of an unrelated input": reshaped(lambda g, x: (dim(g, g.input(6, dims=["n"]), 0), [8])),
    "lossy cast": reshaped(
        lambda g, x: (cast(g, dim(g, x, 0), TensorProto.BOOL, TensorProto.INT64), [-1])
    ),
}


@cases(CONSTANT_TARGETS)
def test_reshape_targets_become_constants(case):
    graphs.assert_rewrites("fold-reshape-targets", case, "Reshape Relu", "ref")


@cases(COMPUTED_TARGETS)
def test_other_reshape_targets_stay_computed(case):
    graphs.assert_leaves_alone("fold-reshape-targets", case, "ref")


def test_a_folded_target_leaves_no_shape_nodes_behind():
    model, _ = graphs.build(CONSTANT_TARGETS["gathered"])
    assert graphs.ops(model, "--disable-pass", "remove-dead-code") == ["Reshape", "Relu"]


def test_a_folded_target_lets_a_residual_fuse(backend):
    def case(g):
        x = sequence(g)
        heads = g.Reshape(x, g.Concat(dim(g, x, 0), dim(g, x, 1), [8], axis=0))
        return g.MatMul(heads, g.weight(8, 8)) + x

    graphs.assert_rewrites("fold-reshape-targets", case, "Reshape ebb.FusedMatMul", backend)


def shapes_of(first, second):
    """Joins the shapes of two functions of one sequence."""
    return lambda g: g.Concat(g.Shape(first(g, x := sequence(g))), g.Shape(second(g, x)), axis=0)


def same(g, x):
    return x


MERGED = {
    "a chain": (
        lambda g: g.Concat(dim(g, x := sequence(g), 1), dim(g, x, 1), axis=0),
        "Shape Gather Unsqueeze Concat",
    ),
    "tensors of one shape": (shapes_of(same, lambda g, x: g.Relu(x)), "Shape Concat"),
    "graph outputs": (lambda g: (g.Shape(x := sequence(g)), g.Shape(x)), "Shape"),
}

NOT_MERGED = {
    "other dims": shapes_of(same, lambda g, x: g.Transpose(x, perm=[1, 0, 2])),
    "dims that only share a name": shapes_of(
        same, lambda g, x: g.input(4, 5, 8, dims=["batch", "length", 8])
    ),
    "other attributes": lambda g: g.Shape(x := sequence(g), end=1) + g.Shape(x, start=-2, end=2),
    "other constants": lambda g: g.Gather(s := g.Shape(sequence(g)), [0]) + g.Gather(s, [1]),
    "constants of another shape": lambda g: (
        g.Gather(s := g.Shape(sequence(g)), [0]),
        g.Gather(s, np.array(0)),
    ),
    "swapped inputs": lambda g: (
        (a := g.Shape(sequence(g))) - (b := g.feed(np.array([7, 8, 9]))),
        b - a,
    ),
    "large results": lambda g: g.Neg(x := g.feed(np.arange(65))) + g.Neg(x),
    "a stage between": lambda g: (g.Shape(x := sequence(g)), g.NonZero(x), g.Shape(x)),
}


@cases(MERGED)
def test_sizes_are_worked_out_once(case):
    graphs.assert_rewrites("merge-shape-arithmetic", *case, "ref")


@cases(NOT_MERGED)
def test_sizes_that_may_differ_stay_apart(case):
    graphs.assert_leaves_alone("merge-shape-arithmetic", case, "ref")


def pasted(row=(2, 1, 7), column=(2, 6, 1), grid_is_output=False, **attributes):
    def case(g):
        halves = [g.Unsqueeze(g.Expand(g.input(*dims), [2, 6, 7]), [3]) for dims in (row, column)]
        grid = g.Concat(*halves, axis=-1)
        sampled = g.GridSample(g.input(2, 3, 4, 5), grid, **attributes)
        return (sampled, grid) if grid_is_output else sampled

    return case


GRID_SPLIT = {
    "usual": pasted(),
    "one row for the batch": pasted(row=(1, 1, 7)),
    "one coordinate for a column": pasted(column=(2, 1, 1)),
    "nearest": pasted(mode="nearest", padding_mode="border"),
    "cubic": pasted(mode="cubic", padding_mode="reflection", align_corners=1),
}
GRID_KEPT = {
    "x varies down a column": pasted(row=(2, 6, 7)),
    "turned": pasted(row=(2, 6, 1), column=(2, 1, 7)),
    "grid is read": pasted(grid_is_output=True),
}


@cases(GRID_SPLIT)
def test_a_grid_of_rows_and_columns_is_never_built(case):
    model, feeds = graphs.build(case)
    ops = graphs.ops(model, "--backends", "ref")
    assert ops.count("ebb.SampleAxis") == 2
    assert not {"Concat", "GridSample"} & set(ops)
    graphs.assert_right(model, feeds, "--backends", "ref")


@cases(GRID_KEPT)
def test_any_other_grid_stays(case):
    graphs.assert_leaves_alone("split-grid-sample", case, "ref")


DEAD = {
    "unused chain": (lambda g: [g.Exp(g.Neg(x := g.input(3))), g.Relu(x)][1], "Relu"),
    "Identity": (lambda g: g.Identity(g.Relu(g.Identity(g.Identity(g.input(3))))), "Relu"),
    "cast to the same type": (lambda g: g.Relu(cast(g, g.input(3), TensorProto.FLOAT)), "Relu"),
    "input as output": (lambda g: g.Identity(g.input(3)), ""),
    "one value as two outputs": (lambda g: also(g.Relu(g.input(3)), g.Identity), "Relu"),
}


@cases(DEAD)
def test_dead_code_is_removed(case, backend):
    graphs.assert_rewrites("remove-dead-code", *case, backend)


@pytest.mark.parametrize("narrow", [TensorProto.FLOAT16, TensorProto.INT32, TensorProto.BOOL])
def test_a_lossy_pair_of_casts_stays(narrow):
    def case(g):
        return cast(g, g.input(30), narrow, TensorProto.FLOAT)

    graphs.assert_leaves_alone("remove-dead-code", case, "ref")


@pytest.mark.parametrize("used", [0, 1])
def test_a_node_stays_for_any_one_of_its_outputs(used, backend):
    def case(g):
        return g.MaxPool(g.input(1, 2, 4, 4), kernel_shape=[2, 2], outputs=2)[used]

    graphs.assert_leaves_alone("remove-dead-code", case, backend)


def transposed(g, groups=1):
    weights = g.weight(4, 6 // groups, 3, 3)
    return g.ConvTranspose(g.input(2, 4, 3, 3), weights, group=groups, strides=[2, 2])


def shared_weights(g):
    x, weights, bias = g.input(2, 4, 5, 6), g.weight(4, 4, 3, 3), g.weight(4)
    first, second, third = (g.Conv(x, weights, bias) for _ in range(3))
    return batch_norm(g, first), second * 3, third


def long_chain(g):
    y = conv(g)
    for _ in range(20):
        y = y * 1.1 + g.weight(4, 1, 1)
    return y


ABSORBED = {
    "batch norm": (lambda g: batch_norm(g, conv(g)), "Conv"),
    "no bias": (lambda g: batch_norm(g, conv(g, bias=False)), "Conv"),
    "many channels": (lambda g: batch_norm(g, conv(g, channels=70), 70) * 2, "Conv"),
    "one axis, depthwise": (
        lambda g: batch_norm(g, g.Conv(g.input(2, 4, 9), g.weight(4, 1, 3), group=4)),
        "Conv",
    ),
    "transposed": (lambda g: batch_norm(g, transposed(g), 6), "ConvTranspose"),
    "transposed groups": (lambda g: batch_norm(g, transposed(g, 2), 6), "ConvTranspose"),
    "transposed by a scalar": (lambda g: transposed(g, 2) * 3 + 1, "ConvTranspose"),
    "scalar shift alone": (lambda g: conv(g, bias=False) + 2, "Conv"),
    "scale alone": (lambda g: g.weight(4, 1, 1) * conv(g, bias=False), "Conv"),
    "chain": (
        lambda g: g.weight(1) * (conv(g) + g.Reshape(g.weight(4), [1, 4, 1, 1])) + g.weight(1),
        "Conv",
    ),
    "Sub and Div": (lambda g: (conv(g) - g.weight(4, 1, 1)) / 3, "Conv"),
    "subtracted from a constant": (lambda g: g.weight(4, 1, 1) - conv(g), "Conv"),
    "long chain": (long_chain, "Conv"),
    "shared weights": (shared_weights, "Conv Conv Conv"),
    "up to a graph output": (lambda g: also(conv(g) * 2, lambda y: y + 1), "Conv Add"),
}

NOT_ABSORBED = {
    "graph output": lambda g: also(conv(g), lambda y: batch_norm(g, y)),
    "second use": lambda g: batch_norm(g, y := conv(g)) * y,
    "fed weights": lambda g: batch_norm(g, g.Conv(g.input(2, 4, 5, 6), g.input(4, 4, 1, 1))),
    "fed bias": lambda g: g.Conv(g.input(2, 4, 5, 6), g.weight(4, 4, 1, 1), g.input(4)) * 2,
    "fed scale": lambda g: batch_norm(g, conv(g), scale=g.input(4)),
    "along the width": lambda g: conv(g, channels=6) + g.weight(6),
    "along the height": lambda g: conv(g, channels=5) * g.weight(5, 1),
    "along the batch": lambda g: conv(g, channels=2) * g.weight(2, 1, 1, 1),
    "more channels": lambda g: conv(g, channels=1) + g.weight(4, 1, 1),
    "higher rank": lambda g: conv(g) * g.weight(1, 1, 1, 1, 1),
    "as a divisor": lambda g: 2 / (g.Conv(g.input(1, 1, 3, 3), g.weight(4, 1, 1, 1))),
    "by zero": lambda g: conv(g) / 0,
    "after an activation": lambda g: batch_norm(g, g.Relu(conv(g))),
}


@cases(ABSORBED)
def test_per_channel_arithmetic_moves_into_the_weights(case, backend):
    graphs.assert_rewrites("fold-batch-norm", *case, backend)


@cases(NOT_ABSORBED)
def test_other_arithmetic_stays_after_the_convolution(case, backend):
    graphs.assert_leaves_alone("fold-batch-norm", case, backend)


def test_float16_weights_are_not_scaled():
    model, _ = graphs.build(lambda g: conv(g) * 3, dtype=np.float16)
    assert graphs.ops(model, "--backends", "ref") == ["Conv", "Mul"]


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_padding_stays_apart_from_a_pool(op, backend):
    def case(g):
        padded = g.Pad(g.input(1, 2, 4, 4), [0, 0, 1, 1, 0, 0, 1, 1])
        return g.node(op, padded, kernel_shape=[2, 2])

    model, feeds = graphs.build(case)
    assert graphs.ops(model, "--backends", backend) == ["Pad", op]
    graphs.assert_right(model, feeds, "--backends", backend)

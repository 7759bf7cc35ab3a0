"""The passes that run on a placed graph."""

import numpy as np
import pytest

import graphs
import support
from graphs import also, cases, conv, gelu, hard_swish, normalised

CUBIC = 0.044715
SLOPE = (2 / np.pi) ** 0.5


def on_rows(formula, dims=("batch", 6, 6)):
    """A case whose input has equal last dims, so that a confusion of axes is no shape error."""
    return lambda g: formula(g, g.input(6, 6, 6, dims=dims))


def affine(g, y, *shape):
    return y * g.weight(*shape) + g.weight(*shape)


def subtracted_twice(g, x):
    mean = g.ReduceMean(x, [-1])
    return affine(g, (x - mean) / g.Sqrt(0.5 + g.ReduceMean((x - mean) ** 2, [-1])), 6)


def spelled_norm(g, x, mean, shown=None):
    """`shown` names an intermediate to make a graph output."""
    centred = x - mean
    deviation = g.Sqrt(g.ReduceMean(centred**2, [-1]) + 0.5)
    result = affine(g, centred / deviation, 6)
    return (result, {"mean": mean, "centred": centred}[shown]) if shown else result


NORM = "LayerNormalization"
LAYER_NORMS = {
    "Pow": (lambda g, x: affine(g, normalised(g, x), 6), NORM),
    "Mul": (lambda g, x: affine(g, normalised(g, x, square=lambda d: d * d), 6), NORM),
    "swapped": (lambda g, x: g.weight(6) + g.weight(6) * normalised(g, x, [2]), NORM),
    "two axes": (lambda g, x: affine(g, normalised(g, x, [-1, 1]), 6, 6), NORM),
    "subtracted twice": (subtracted_twice, NORM),
    "no bias": (lambda g, x: normalised(g, x) * g.weight(6), NORM),
    "no scale": (lambda g, x: normalised(g, x), NORM),
    "scale on another axis": (lambda g, x: normalised(g, x) * g.weight(6, 1), f"{NORM} Mul"),
    "bias of a higher rank": (
        lambda g, x: normalised(g, x) * g.weight(6) + g.weight(1, 1, 1, 6),
        f"{NORM} Add",
    ),
    "up to a graph output": (
        lambda g, x: also(normalised(g, x) * g.weight(6), lambda y: y + g.weight(6)),
        f"{NORM} Add",
    ),
}

NOT_LAYER_NORMS = {
    "another axis": lambda g, x: affine(g, normalised(g, x, [1]), 6),
    "axes with a gap": lambda g, x: affine(g, normalised(g, x, [0, 2]), 6),
    "variance on another axis": lambda g, x: affine(g, normalised(g, x, [-1], [1]), 6),
    "variance on more axes": lambda g, x: affine(g, normalised(g, x, [-1], [1, 2]), 6),
    "dropped dims": lambda g, x: affine(g, normalised(g, x, keepdims=0), 6),
    "fourth power": lambda g, x: affine(g, normalised(g, x, square=lambda d: d**4), 6),
    "no square": lambda g, x: affine(g, normalised(g, x, square=lambda d: d * x), 6),
    "exponent of a higher rank": lambda g, x: normalised(
        g, x, square=lambda d: d ** np.full((1, 1, 1, 1), 2, np.float32)
    ),
    "mean of another value": lambda g, x: spelled_norm(g, x, g.ReduceMean(g.Neg(x), [-1])),
    "mean is an output": lambda g, x: spelled_norm(g, x, g.ReduceMean(x, [-1]), "mean"),
    "difference is an output": lambda g, x: spelled_norm(g, x, g.ReduceMean(x, [-1]), "centred"),
}


@cases(LAYER_NORMS)
def test_layer_norms_fuse(case, backend):
    graphs.assert_rewrites("fuse-layer-norm", on_rows(case[0]), case[1], backend)


@cases(NOT_LAYER_NORMS)
def test_other_normalisations_do_not_fuse(case):
    graphs.assert_leaves_alone("fuse-layer-norm", on_rows(case), "ref")


def test_a_scale_that_may_broadcast_the_input_stays_outside_the_norm():
    model, feeds = graphs.build(
        lambda g: normalised(g, g.input(3, 1, dims=[3, "width"])) * g.weight(6)
    )
    assert graphs.ops(model, "--backends", "ref") == [NORM, "Mul"]
    graphs.assert_right(model, feeds, "--backends", "ref")


def tanh_gelu(g, x, argument):
    return 0.5 * x * (1 + g.Tanh(argument))


GELUS = {
    "half last": gelu,
    "half on the input": lambda g, x: (0.5 * x) * (1 + g.Erf(x * 0.5**0.5)),
    "half on the gate": lambda g, x: ((g.Erf(0.5**0.5 * x) + 1) * 0.5) * x,
    "divided by two": lambda g, x: x * (g.Erf(x / 2**0.5) + 1) / 2,
    "one-element lists": lambda g, x: gelu(g, x, half=np.array([0.5], np.float32)),
    "tanh with Pow": lambda g, x: tanh_gelu(g, x, SLOPE * (x + CUBIC * x**3)),
    "tanh with Mul": lambda g, x: tanh_gelu(g, x, (x * x * x * CUBIC + x) * SLOPE),
    "tanh factored": lambda g, x: tanh_gelu(g, x, x * SLOPE * (1 + CUBIC * x * x)),
}

NOT_GELUS = {
    "another root": lambda g, x: gelu(g, x, root=1.41),
    "another shift": lambda g, x: gelu(g, x, one=2),
    "another factor": lambda g, x: gelu(g, x, half=0.51),
    "higher rank": lambda g, x: gelu(g, x, one=np.ones((1, 1, 1, 1), np.float32)),
    "a list": lambda g, x: gelu(g, x, half=np.array([0.5, 1, 1, 1, 1, 1], np.float32)),
    "another input": lambda g, x: g.Neg(x) * (g.Erf(x / 2**0.5) + 1) * 0.5,
    "divided by the input": lambda g, x: x * (g.Erf(2**0.5 / x) + 1) * 0.5,
    "Erf is an output": lambda g, x: also(g.Erf(x / 2**0.5), lambda e: x * (e + 1) * 0.5),
    "product is an output": lambda g, x: also(x * (g.Erf(x / 2**0.5) + 1), lambda y: y * 0.5),
    "another cubic": lambda g, x: tanh_gelu(g, x, SLOPE * (x + 0.05 * x**3)),
    "a square": lambda g, x: tanh_gelu(g, x, SLOPE * (x + CUBIC * x**2)),
    "Erf's argument in Tanh": lambda g, x: tanh_gelu(g, x, x / 2**0.5),
}


@cases(GELUS)
def test_gelus_fuse(case, backend):
    graphs.assert_rewrites("fuse-gelu", on_rows(case), "Gelu", backend)


@cases(NOT_GELUS)
def test_formulas_near_gelu_do_not_fuse(case):
    graphs.assert_leaves_alone("fuse-gelu", on_rows(case), "ref")


SWISHES = {
    "plain": (lambda g, x: g.Sigmoid(x) * x, "Swish"),
    "scaled": (lambda g, x: x * g.Sigmoid(1.702 * x), "Swish"),
    "of a product": (lambda g, x: (y := x * 0.3) * g.Sigmoid(y), "Mul Swish"),
    "Clip": (hard_swish, "HardSwish"),
    "scaled Clip": (lambda g, x: (g.Clip(3 + x, 0, 6) * (1 / 6)) * x, "HardSwish"),
    "HardSigmoid": (lambda g, x: x * g.HardSigmoid(x, alpha=1 / 6), "HardSwish"),
}

NOT_SWISHES = {
    "another input": lambda g, x: g.Neg(x) * g.Sigmoid(x),
    "shifted": lambda g, x: x * g.Sigmoid(x + 1),
    "scaled by a list": lambda g, x: x * g.Sigmoid(x * g.weight(6)),
    "higher rank": lambda g, x: x * g.Sigmoid(x * g.weight(1, 1, 1, 1)),
    "gate is an output": lambda g, x: also(g.Sigmoid(x), lambda gate: x * gate),
    "gate has a second use": lambda g, x: x * (gate := g.Sigmoid(x)) - gate,
    "another shift": lambda g, x: hard_swish(g, x, shift=2),
    "another floor": lambda g, x: hard_swish(g, x, low=1),
    "another ceiling": lambda g, x: hard_swish(g, x, high=5),
    "no ceiling": lambda g, x: hard_swish(g, x, high=None),
    "fed ceiling": lambda g, x: hard_swish(g, x, high=g.feed(np.array(5, np.float32))),
    "another divisor": lambda g, x: hard_swish(g, x, divisor=5),
    "HardSigmoid's own slope": lambda g, x: x * g.HardSigmoid(x),
}


@cases(SWISHES)
def test_swishes_fuse(case, backend):
    unchained = ("--disable-pass", "fuse-elementwise")
    graphs.assert_rewrites("fuse-swish", on_rows(case[0]), case[1], backend, *unchained)


@cases(NOT_SWISHES)
def test_formulas_near_swish_do_not_fuse(case):
    graphs.assert_leaves_alone("fuse-swish", on_rows(case), "ref")


@pytest.mark.parametrize(
    ("name", "formula", "dtype"),
    [
        ("fuse-swish", hard_swish, np.int32),
        ("fuse-swish", lambda g, x: x * g.Sigmoid(x * 1.1), np.float64),
        ("fuse-layer-norm", lambda g, x: affine(g, normalised(g, x), 6), np.float64),
    ],
)
def test_formulas_in_other_types_do_not_fuse(name, formula, dtype):
    graphs.assert_leaves_alone(name, on_rows(formula), "ref", dtype)


@pytest.mark.parametrize(
    ("formula", "op"), [(gelu, "Gelu"), (hard_swish, "HardSwish"), LAYER_NORMS["Pow"]]
)
def test_formulas_with_constants_rounded_to_float16_fuse(formula, op):
    model, feeds = graphs.build(on_rows(formula), dtype=np.float16)
    assert graphs.ops(model, "--backends", "ref") == [op]
    outputs = support.run_ebb(model, feeds, "--backends", "ref").outputs
    np.testing.assert_allclose(outputs, graphs.run_as_written(model, feeds), rtol=4e-3, atol=4e-3)


ACTIVATIONS = {
    "Relu": lambda g, y: g.Relu(y),
    "Sigmoid": lambda g, y: g.Sigmoid(y),
    "Tanh": lambda g, y: g.Tanh(y),
    "LeakyRelu": lambda g, y: g.LeakyRelu(y, alpha=0.3),
    "HardSigmoid": lambda g, y: g.HardSigmoid(y, alpha=0.1, beta=0.3),
    "HardSwish": hard_swish,
    "Swish": lambda g, y: y * g.Sigmoid(y * 0.4),
    "Gelu": gelu,
    "GeluTanh": lambda g, y: g.Gelu(y, approximate="tanh"),
    "Clip": lambda g, y: g.Clip(y, 0, 6),
    "Clip below": lambda g, y: g.Clip(y, -1),
    "Clip above": lambda g, y: g.Clip(y, None, 1),
}


def image(g):
    return g.input(2, 4, 6, 6, dims=["batch", 4, "height", "width"])


def strided_shortcut(g):
    x = image(g)
    main = g.Conv(x, g.weight(8, 4, 3, 3), pads=[1, 1, 1, 1], strides=[2, 2])
    return g.Relu(main + g.Conv(x, g.weight(8, 4, 1, 1), strides=[2, 2]))


def transposed(g):
    y = g.ConvTranspose(g.input(2, 4, 5), g.weight(4, 3, 2), g.weight(3), strides=[2])
    return g.Tanh(y + g.input(2, 3, 10))


CONV = "ebb.FusedConv"
CONV_EPILOGUES = {
    "own input": (lambda g: conv(g, x := image(g)) + x, CONV),
    "residual first": (lambda g: g.Relu((x := image(g)) + conv(g, x, bias=False)), CONV),
    "residual made later": (lambda g: conv(g, x := image(g)) + g.Neg(x), f"Neg {CONV}"),
    "residual used later": (
        lambda g: (conv(g, y := conv(g, image(g))) + y) * y,
        f"Conv {CONV} Mul",
    ),
    "constant residual": (lambda g: conv(g) + g.weight(2, 4, 5, 6), CONV),
    "strided shortcut": (strided_shortcut, f"Conv {CONV}"),
    "transposed": (transposed, "ebb.FusedConvTranspose"),
    "Add after the activation": (lambda g: g.Relu(conv(g, x := image(g))) + x, f"{CONV} Add"),
    "two residuals": (lambda g: conv(g, x := image(g)) + x + x, f"{CONV} Add"),
    "two activations": (lambda g: g.Tanh(g.Relu(conv(g))), f"{CONV} Tanh"),
    "up to a graph output": (lambda g: also(conv(g, x := image(g)) + x, g.Relu), f"{CONV} Relu"),
}

NOT_CONV_EPILOGUES = {
    "graph output": lambda g: also(conv(g), g.Relu),
    "second use": lambda g: g.Relu(y := conv(g)) - y,
    "added to itself": lambda g: (y := conv(g)) + y,
    "broadcast residual": lambda g: conv(g) + g.input(2, 4, 1, 1),
    "broadcast result": lambda g: conv(g, g.input(1, 4, 5, 6)) + g.input(2, 4, 5, 6),
    "unproven shape": lambda g: conv(g, image(g)) + g.input(2, 4, 1, 6, dims=[2, 4, None, None]),
    "list along the width": lambda g: conv(g, channels=6) + g.input(6),
    "subtraction": lambda g: conv(g, x := image(g)) - x,
    "fed bound": lambda g: g.Clip(conv(g), 0, g.feed(np.array(2, np.float32))),
    "crossed bounds": lambda g: g.Clip(conv(g), 2, 1),
}


@cases(ACTIVATIONS)
def test_activations_join_a_convolution(case, backend):
    graphs.assert_rewrites("fuse-conv-epilogue", lambda g: case(g, conv(g)), CONV, backend)


@cases(CONV_EPILOGUES)
def test_residuals_join_a_convolution(case, backend):
    graphs.assert_rewrites("fuse-conv-epilogue", *case, backend)


@cases(NOT_CONV_EPILOGUES)
def test_other_nodes_stay_apart_from_a_convolution(case, backend):
    graphs.assert_leaves_alone("fuse-conv-epilogue", case, backend)


def rows(g):
    return g.input(2, 6, 6, dims=["batch", "length", 6])


def product(g, x=None):
    return g.MatMul(x or rows(g), g.weight(6, 6))


def gemm(g, addend=(6,), **attributes):
    return g.Relu(g.Gemm(g.input(6, 6), g.weight(6, 6), g.weight(*addend), **attributes))


MATMUL = "ebb.FusedMatMul"
MATMUL_EPILOGUES = {
    "bias": (lambda g: g.weight(6) + product(g), MATMUL),
    "residual": (lambda g: product(g, x := rows(g)) + x, MATMUL),
    "all three": (lambda g: gelu(g, product(g, x := rows(g)) + g.weight(6) + x), MATMUL),
    "bias after the residual": (lambda g: product(g, x := rows(g)) + x + g.weight(6), MATMUL),
    "two biases": (lambda g: product(g) + g.weight(6) + g.weight(6), f"{MATMUL} Add"),
    "Gemm": (gemm, MATMUL),
    "transposed Gemm": (lambda g: gemm(g, transB=1), MATMUL),
    "Gemm with a residual": (lambda g: gemm(g, (6, 6)), MATMUL),
}

NOT_MATMUL_EPILOGUES = {
    "graph output": lambda g: also(product(g), lambda y: y + g.weight(6)),
    "along the rows": lambda g: product(g) + g.weight(6, 1),
    "one number": lambda g: product(g) + g.weight(1),
    "higher rank": lambda g: product(g) + g.weight(1, 1, 1, 6),
    "broadcast residual": lambda g: product(g) + g.input(6, 6),
    "broadcast result": lambda g: g.MatMul(rows(g), g.weight(6, 1)) + g.weight(6),
    "batched": lambda g: g.Relu(g.MatMul(rows(g), g.weight(2, 6, 6))),
    "vector on the left": lambda g: g.Relu(product(g, g.input(6))),
    "vector on the right": lambda g: g.MatMul(rows(g), g.weight(6)) + g.weight(6),
    "alpha": lambda g: gemm(g, alpha=2.0),
    "beta": lambda g: gemm(g, beta=2.0),
    "transA": lambda g: gemm(g, transA=1),
    "Gemm with a column": lambda g: gemm(g, (6, 1)),
    "integers": lambda g: g.MatMul(g.feed(np.eye(2, dtype=np.int64)), [[1, 2], [3, 4]]) + [5, 6],
}


@cases(ACTIVATIONS)
def test_activations_join_a_product(case, backend):
    graphs.assert_rewrites("fuse-matmul-epilogue", lambda g: case(g, product(g)), MATMUL, backend)


@cases(MATMUL_EPILOGUES)
def test_biases_and_residuals_join_a_product(case, backend):
    graphs.assert_rewrites("fuse-matmul-epilogue", *case, backend)


@cases(NOT_MATMUL_EPILOGUES)
def test_other_nodes_stay_apart_from_a_product(case, backend):
    graphs.assert_leaves_alone("fuse-matmul-epilogue", case, backend)


@pytest.mark.parametrize(("backend", "expected"), [("ref", MATMUL), ("onednn", f"{MATMUL} Add")])
def test_a_backend_that_declines_a_fed_bias_is_offered_the_shorter_epilogue(backend, expected):
    def case(g):
        return product(g, x := rows(g)) + x + g.input(6)

    graphs.assert_rewrites("fuse-matmul-epilogue", case, expected, backend)


BETWEEN_CONVOLUTIONS = {
    "element-wise": lambda g, y: g.Abs(y) * g.Cos(y),
    "constant of a lower rank": lambda g, y: g.Abs(y) * g.weight(6),
    "gate": lambda g, y: y * g.Abs(g.GlobalAveragePool(y)),
    "Concat": lambda g, y: g.Concat(y, g.Abs(y), axis=2),
    "Resize": lambda g, y: g.Resize(y, None, np.array([1, 1, 2, 2], np.float32)),
    "Pad": lambda g, y: g.Pad(y, [0, 0, 1, 0, 0, 0, 0, 2]),
}


def reorder_count(model, *flags):
    nodes = support.inspect(model, "--backends", "onednn", *flags)["nodes"]
    return sum(node["op"] == "ebb.Reorder" for node in nodes)


@cases(BETWEEN_CONVOLUTIONS)
def test_layout_is_converted_only_at_the_ends(case):
    model, feeds = graphs.build(lambda g: conv(g, case(g, conv(g))))
    assert reorder_count(model) == 2 < reorder_count(model, "--disable-pass", "channels-last")
    graphs.assert_right(model, feeds, "--backends", "onednn")


MIXED_LAYOUTS = {
    "plain operand": lambda g, y: y * g.input(2, 4, 5, 6),
    "constant of the same rank": lambda g, y: g.Abs(y) * g.weight(1, 4, 5, 6),
    "operand of a lower rank": lambda g, y: y * g.input(4, 5, 6),
    "operand of a higher rank": lambda g, y: y * g.input(3, 2, 4, 5, 6),
    "channels-last operand of a lower rank": lambda g, y: (
        y * g.Conv(g.input(4, 2, 6), g.weight(5, 2, 1))
    ),
    "view": lambda g, y: g.Flatten(g.Abs(y)),
    "Softmax": lambda g, y: g.Softmax(g.Abs(y), axis=1),
    "graph output in the middle": lambda g, y: also(g.Abs(y), lambda z: conv(g, z)),
    "MaxPool's indices": lambda g, y: tuple(g.MaxPool(y, kernel_shape=[2, 2], outputs=2)),
}


@cases(MIXED_LAYOUTS)
def test_layouts_meet_correctly(case):
    graphs.assert_right(*graphs.build(lambda g: case(g, conv(g))), "--backends", "onednn")

"""Operators at the edges where runtimes go wrong, against ONNX Runtime or NumPy.

Each test packs its cases into one model, side by side, so that it costs one run of the command.
"""

from functools import partial
from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

import support
from op_cases import (
    FLOATS,
    INT64,
    INTEGERS,
    SIGNED,
    Case,
    build,
    check_cases,
    floats,
    ints,
    onnx_reference,
    random,
)


@pytest.fixture(params=[[], ["--no-passes"]], ids=["passes", "no_passes"])
def flags(request, backend):
    return ["--backends", backend, *request.param]


@pytest.fixture
def check(flags):
    return partial(check_cases, flags=flags)


# ---- Windows ----


def test_pooling_gets_its_last_window_and_divisor_right(check):
    paddings = [{"pads": p} for p in ([0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0])]
    paddings += [{"auto_pad": mode} for mode in ("SAME_UPPER", "SAME_LOWER")]
    cases = []
    for x, padding, ceil, strides in product(
        [random(2, 3, 7, 8), random(1, 20, 6, 5)], paddings, [0, 1], [[1, 2], [3, 2]]
    ):
        window = {"kernel_shape": [3, 2], "strides": strides, "ceil_mode": ceil, **padding}
        cases += [Case("AveragePool", x, count_include_pad=c, **window) for c in (0, 1)]
        cases += [Case("MaxPool", x, **window), Case("MaxPool", x, outputs=2, **window)]
    check(cases)


def test_pooling_takes_dilations_other_ranks_and_storage_order(check):
    cases = []
    for rank in (1, 2, 3):
        x = random(2, 3, *(9, 8, 7)[:rank])
        window = {"kernel_shape": [2] * rank, "dilations": [3] * rank, "pads": [1] * 2 * rank}
        cases += [Case("AveragePool", x, strides=[2] * rank, **window)]
        cases += [Case("MaxPool", x, outputs=2, storage_order=s, **window) for s in (0, 1)]
        cases += [Case("GlobalAveragePool", x), Case("GlobalMaxPool", x)]
    check(cases)


def test_a_pooling_window_may_be_larger_than_its_input(check):
    x = random(2, 5, 1, 8)
    pairs = x.reshape(2, 5, 1, 4, 2)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    cases = [Case("MaxPool", x, **window), Case("AveragePool", x, **window)]
    check(cases, [pairs.max(axis=-1), pairs.mean(axis=-1)])


def test_convolution_takes_groups_strides_dilations_and_uneven_pads(check):
    cases = []
    for rank, (channels, filters, group), (stride, dilation) in product(
        (1, 2, 3),
        [(3, 5, 1), (6, 4, 2), (18, 18, 18), (2, 2, 2), (3, 6, 3)],
        [(1, 2), (2, 1), (3, 2)],
    ):
        x = random(2, channels, *(9, 8, 7)[:rank])
        weights = random(filters, channels // group, *(3, 2, 3)[:rank])
        window = {"strides": [stride] * rank, "dilations": [dilation] * rank}
        pads = [4, 0, 1][:rank] + [1, 2, 0][:rank]
        cases.append(Case("Conv", x, weights, random(filters), group=group, pads=pads, **window))
    cases.append(Case("Conv", random(1, 37, 13, 21), random(133, 37, 3, 3), auto_pad="SAME_LOWER"))
    check(cases)


def test_transposed_convolution_takes_padding_of_every_kind_and_groups(check):
    paddings = [{}, {"pads": [1, 0, 0, 2]}, {"output_padding": [1, 0]}]
    cases = []
    for (filters, group), strides, dilations, padding in product(
        [(3, 1), (3, 2), (1, 4)], [[2, 1], [3, 4]], [[1, 1], [2, 2]], paddings
    ):
        operands = random(2, 4, 5, 4), random(4, filters, 3, 2), random(filters * group)
        window = {"strides": strides, "dilations": dilations, **padding}
        cases.append(Case("ConvTranspose", *operands, group=group, **window))
    x, weights = random(1, 2, 4, 5), random(2, 3, 3, 3)
    for padding in (
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"output_shape": [8, 9]},
    ):
        cases.append(Case("ConvTranspose", x, weights, strides=[2, 2], **padding))
    cases.append(Case("ConvTranspose", random(1, 2, 5), random(2, 3, 4), strides=[2]))
    cases.append(
        Case("ConvTranspose", random(1, 2, 3, 4, 2), random(2, 3, 2, 3, 2), strides=[2] * 3)
    )
    check(cases)


# ---- Resize, Slice and Pad ----

COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]


def test_nearest_resize_rounds_as_each_mode_says(check):
    x = random(1, 2, 10, 7)
    targets = [(floats(1, 1, *s),) for s in [(2, 3), (0.6, 1.5), (0.7, 2.3), (0.5, 0.2)]]
    targets += [(None, ints(1, 2, *s)) for s in [(4, 14), (15, 3), (19, 13)]]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    check(
        [
            Case("Resize", x, None, *target, coordinate_transformation_mode=c, nearest_mode=r)
            for target, c, r in product(targets, COORDINATES, roundings)
            # At fractional widths ONNX Runtime aligns corners otherwise than ONNX's own cases.
            if c != "align_corners" or target[0] is None
        ]
    )


def test_interpolating_resize_follows_the_specification(check):
    x = random(1, 2, 9, 7)
    targets = [(floats(1, 1, 2.3, 0.6),), (floats(1, 2, 0.3, 1),), (None, ints(1, 2, 4, 16))]
    filters = [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "exclude_outside": 1}]
    cases = [
        Case("Resize", x, None, *target, coordinate_transformation_mode=c, antialias=a, **f)
        for target, c, a, f in product(
            targets, [*COORDINATES, "half_pixel_symmetric"], (0, 1), filters
        )
    ]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    for mode in ("nearest", "linear", "cubic"):
        region = floats(0.9, -0.25, 0.15, 1.2)
        cases.append(Case("Resize", x, region, None, ints(5, 6), axes=[2, 3], mode=mode, **crop))
    cases.append(Case("Resize", random(2, 2500), None, floats(1, 0.875), mode="cubic"))
    cases.append(Case("Resize", random(3, 5, dtype=np.uint8), None, floats(2, 3), mode="cubic"))
    check(cases, onnx_reference)


def test_slice_takes_negative_steps_and_extreme_bounds(check):
    x = random(3, 7, 2)
    bounds = [INT64.min, -3, 0, 5, INT64.max - 1]
    steps = [INT64.min, -2, -1, 1, 3, INT64.max]
    # ONNX clamps a start before the axis to its first element; NumPy, going backwards, to none.
    triples = [t for t in product(bounds, bounds, steps) if t[0] > INT64.min or t[2] > 0]
    cases = [Case("Slice", x, ints(a), ints(b), ints(-2), ints(step)) for a, b, step in triples]
    check(cases, [x[:, a:b:step] for a, b, step in triples])


def test_pad_crops_for_negative_widths_and_then_pads(check):
    x = random(2, 5, 6)
    cases, expected = [], []
    for mode, (top, left, bottom, right) in product(
        ["constant", "edge", "reflect", "wrap"], [(2, 1, 0, 3), (-1, 2, 2, -2), (3, 0, -1, 0)]
    ):
        cases.append(Case("Pad", x, ints(0, top, left, 0, bottom, right), mode=mode))
        kept = x[:, max(-top, 0) : 5 + min(bottom, 0), max(-left, 0) : 6 + min(right, 0)]
        expected.append(np.pad(kept, np.maximum([(0, 0), (top, bottom), (left, right)], 0), mode))
    check(cases, expected)


def test_moving_elements_works_across_blocks_in_every_size_of_type(check):
    cases = []
    for dtype in (np.uint8, np.float16, np.float32, np.int64):
        x = random(3, 70, 131, dtype=dtype)
        cases += [Case("Transpose", x, perm=p) for p in ([2, 1, 0], [1, 2, 0], [1, 0, 2])]
        cases += [Case("Gather", x, ints(2, -1, 0, 0).reshape(2, 2), axis=a) for a in range(3)]
        cases += [Case("Concat", x, x[:, :, :5], axis=-1), Case("Tile", x[0], ints(2, 9))]
        cases += [Case("Split", x, outputs=3, num_outputs=3, axis=1)]
        cases += [Case("Expand", x[:, :1], ints(2, 1, 40, 1)), Case("NonZero", x[0] > 1)]
    check(cases, onnx_reference)


# ---- Arithmetic ----


def test_softmax_before_opset_13_spans_all_the_trailing_axes(check):
    cases = [Case(op, random(2, 3, 4), axis=1) for op in ("Softmax", "LogSoftmax")]
    check(cases, opset=11)
    check(cases, opset=13)


def test_softmax_survives_masked_rows(check):
    x = random(4, 1500)
    x[0, 3:], x[1], x[2, ::2], x[3] = -np.inf, np.finfo(np.float32).min, -1e9, x[3] + 1e4
    powers = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    expected = (powers / powers.sum(axis=1, keepdims=True)).astype(np.float32)
    check([Case("Softmax", x), Case("Softmax", x.T.copy(), axis=0)], [expected, expected.T])


def test_long_sums_do_not_drift(check):
    x = np.full((1, 1 << 20), 0.1, np.float32)
    cases = [Case("ReduceSum", x), Case("ReduceMean", x.reshape(-1, 2), ints(0))]
    check(cases, [x[:, :1] * x.size, x[:, :2]])


def test_reductions_take_any_set_of_axes(check):
    x = 1 + random(3, 40, 2, 37) / 50
    cases = [
        Case(f"Reduce{name}", x, ints(*axes), keepdims=len(axes) % 2)
        for name in ("Sum", "Mean", "Max", "Min", "Prod", "L2")
        for axes in ([0], [1], [-1], [0, 2], [1, 3], [0, 1, 2, 3])
    ]
    ties = np.round(random(3, 1100, 4))
    for op, axis, last in product(["ArgMax", "ArgMin"], range(3), (0, 1)):
        cases.append(Case(op, ties, axis=axis, select_last_index=last))
    check(cases)


def test_matrix_products_broadcast_and_span_tiles(check):
    shapes = [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2))]
    shapes += [((3, 5), (2, 5, 4)), ((2, 70, 150), (150, 125))]
    cases = [
        Case("MatMul", random(*a, dtype=dtype), random(*b, dtype=dtype))
        for (a, b), dtype in product(shapes, [np.float32, np.float64, np.int32])
    ]
    for bias, alpha in product([(), (7,), (6, 1), (6, 7)], [1.0, 0.5]):
        operands = random(5, 6), random(7, 5), random(*bias)
        cases.append(Case("Gemm", *operands, transA=1, transB=1, alpha=alpha, beta=alpha))
    check(cases)


def test_element_wise_ops_broadcast_in_every_type(check):
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}
    functions |= {"Min": np.minimum, "Less": np.less, "Equal": np.equal}
    cases, expected = [], []
    for dtype in INTEGERS + FLOATS:
        a, b = random(7, 1, 33, dtype=dtype), random(5, 1, dtype=dtype)
        cases += [Case(op, a, b) for op in functions] + [Case("Where", a > 1, a, b)]
        expected += [f(a, b) for f in functions.values()] + [np.where(a > 1, a, b)]
    check(cases, expected)


@pytest.mark.parametrize(
    ("name", "step"), [("FLOAT16", 2**-10), ("BFLOAT16", 2**-7), ("DOUBLE", 1e-6)]
)
def test_layers_run_in_every_float_type(name, step, flags):
    def sixteenths(*shape):
        return np.round(random(*shape) * 16) / 16  # exact in each of the types

    x, vector = sixteenths(1, 4, 6, 5), np.abs(sixteenths(4)) + 1
    cases = [Case(op, x, sixteenths(4, 4, 3, 3), vector) for op in ("Conv", "ConvTranspose")]
    cases += [Case("Conv", x, sixteenths(4, 1, 3, 3), group=4), Case("MatMul", x, sixteenths(5, 3))]
    cases += [Case(op, x, kernel_shape=[2, 2]) for op in ("MaxPool", "AveragePool")]
    cases += [Case(op, x) for op in ("Softmax", "LogSoftmax", "ReduceL2", "Gelu", "Sigmoid")]
    cases += [Case("BatchNormalization", x, *[vector] * 4), Case("Mean", x, x, -x)]
    cases += [Case("LayerNormalization", x, sixteenths(6, 5), axis=2), Case("PRelu", x, x[0])]
    model, inputs = build(cases)
    expected = support.run_ort(model, inputs)

    nodes = []
    for node in model.graph.node:
        to = getattr(TensorProto, name)
        nodes += [helper.make_node("Cast", [x], [f"{x}_in"], to=to) for x in node.input]
        result = node.output[0]
        node.input[:], node.output[:] = [f"{x}_in" for x in node.input], [f"{result}_out"]
        nodes += [node, helper.make_node("Cast", node.output, [result], to=TensorProto.FLOAT)]
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, name, graph.input, graph.output, graph.initializer))
    actual = support.run_ebb(model, inputs, *flags).outputs
    for case, one_actual, one_expected in zip(cases, actual, expected, strict=True):
        np.testing.assert_allclose(one_actual, one_expected, step, 1e-5, err_msg=repr(case))


def test_integers_wrap_and_stay_exact(check):
    cases, expected = [], []
    for dtype in SIGNED:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        x, minus_one = np.array([least, most, -7], dtype), np.array(-1, dtype)
        cases += [Case(op, x, minus_one) for op in ("Div", "Mod", "Add")]
        cases += [Case("Abs", x), Case("Neg", x), Case("Mul", x, x), Case("ArgMax", x, keepdims=0)]
        expected += [-x, 0 * x, x + minus_one, np.abs(x), -x, x * x, np.int64(1)]
    large = ints(2**62 + 1, 2**53 + 1)
    cases += [Case("ReduceSum", large), Case("MatMul", large, ints(1, 1))]
    expected += [large.sum(keepdims=True), large.sum()]
    cases += [Case("Pow", ints(3, -1, 2), ints(39, -3, -1)), Case("Greater", large, large - 1)]
    expected += [ints(3**39, -1, 0), np.array([True, True])]
    check(cases, expected)


def test_casts_from_floats_saturate(check):
    x = floats(np.nan, np.inf, -np.inf, 1e30, 2.9, -0.9)
    cases, expected = [], []
    for dtype in INTEGERS:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        cases.append(Case("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))))
        expected.append(np.array([0, most, least, most, 2, 0], dtype))
    check(cases, expected)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("Div", ints(1, 2), ints(1, 0)), "division by zero"),
        (Case("Mod", ints(1, 2).astype(np.uint8), np.zeros(1, np.uint8)), "division by zero"),
        (Case("Gather", random(3), ints(3)), "index 3 is out of range"),
        (Case("Gather", random(3), ints(-4)), "index -4 is out of range"),
    ],
    ids=["Div", "Mod", "Gather", "Gather_negative"],
)
def test_a_value_with_no_result_is_an_input_error(case, message, tmp_path):
    model, inputs = build([case])
    path = support.model_file(model, tmp_path)
    done = support.ebb("run", path, *support.input_flags(inputs, tmp_path))
    assert done.returncode == 3
    assert message in done.stderr


# ---- Empty tensors ----


def test_empty_tensors_pass_through(check):
    x, channels = random(0, 2, 4, 4), random(2)
    same = [Case(op, x) for op in ("Relu", "Sigmoid", "Softmax", "Clip")]
    same += [Case("Add", x, random(4)), Case("LayerNormalization", x, random(4))]
    same += [Case("BatchNormalization", x, *[channels**2] * 4), Case("MatMul", x, random(4, 4))]
    same += [Case(op, x, random(2, 2, 1, 1)) for op in ("Conv", "ConvTranspose")]
    same += [Case(op, x, kernel_shape=[1, 1]) for op in ("MaxPool", "AveragePool")]
    same += [
        Case("Resize", x, None, floats(1, 1, 1, 1), mode="linear"),
        Case("Tile", x, ints(3, 1, 1, 1)),
    ]
    same += [Case("Gather", random(3, 2, 4, 4), ints()), Case("Transpose", x, perm=[0, 1, 3, 2])]
    check(same, [x] * len(same))


def test_outputs_of_empty_inputs_are_filled(check):
    a, b, bias = random(3, 0), random(0, 4), random(4)
    zeros = np.zeros((3, 4), np.float32)
    pairs = [
        (Case("MatMul", a, b), zeros),
        (Case("Gemm", a, b, bias), zeros + bias),
        (Case("Conv", random(1, 0, 1), random(4, 0, 1), bias), bias.reshape(1, 4, 1)),
        (Case("Pad", a, ints(0, 1, 0, 3), np.array(2, np.float32)), zeros + 2),
        (Case("Concat", a, zeros, a, axis=1), zeros),
        (Case("ReduceSum", a, ints(1)), zeros[:, :1]),
        (Case("ReduceProd", a, ints(1)), zeros[:, :1] + 1),
        (Case("ReduceMax", a, ints(1)), zeros[:, :1] - np.inf),
        (Case("ReduceMin", ints()), ints(INT64.max)),
        (Case("NonZero", a), np.zeros((2, 0), np.int64)),
    ]
    check(*map(list, zip(*pairs, strict=True)))


# ---- Threads ----


def test_the_reference_gives_the_same_bits_on_any_number_of_threads():
    x = random(2, 24, 60, 50)
    cases = [Case("Conv", x, random(8, 24, 3, 3)), Case("Conv", x, random(24, 1, 3, 3), group=24)]
    cases += [Case("MatMul", x, random(50, 20)), Case("Mul", x, random(24, 1, 1))]
    cases += [Case("ReduceSum", x, ints(axis)) for axis in (1, 3)]
    cases += [
        Case("Resize", x, None, floats(1, 1, 1.5, 0.7), mode=m) for m in ("nearest", "linear")
    ]
    cases += [Case("Softmax", x, axis=1), Case("Transpose", x), Case("Tanh", x)]
    model, inputs = build(cases)
    one, three = (
        support.run_ebb(model, inputs, "--backends", "ref", "--threads", n).outputs for n in (1, 3)
    )
    support.assert_matches(one, support.run_ort(model, inputs))
    assert [y.tobytes() for y in one] == [y.tobytes() for y in three]

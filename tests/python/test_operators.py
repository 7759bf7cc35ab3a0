"""Operators at the edges where runtimes go wrong, against ONNX Runtime or NumPy."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

import graphs
import support
from single_ops import (
    INT64,
    INTEGERS,
    NUMPY_FLOATS,
    SIGNED,
    by_scale,
    check,
    check_exit_on_refusal,
    floats,
    ints,
    layer,
    normal,
)


@pytest.fixture(params=[[], ["--no-passes"]], ids=["passes", "no_passes"])
def flags(request, any_backend):
    return ["--backends", any_backend, *request.param]


# ---- Windows ----


def test_pooling_gets_its_last_window_and_divisor_right(tmp_path, flags):
    paddings = [{"pads": p} for p in ([0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0])]
    paddings += [{"auto_pad": mode} for mode in ("SAME_UPPER", "SAME_LOWER")]
    cases = []
    for x, padding, ceil, strides in product(
        [normal(2, 3, 7, 8), normal(1, 20, 6, 5)], paddings, [0, 1], [[1, 2], [3, 2]]
    ):
        window = {"kernel_shape": [3, 2], "strides": strides, "ceil_mode": ceil, **padding}
        cases += [layer("AveragePool", x, count_include_pad=c, **window) for c in (0, 1)]
        cases += [layer("MaxPool", x, **window), layer("MaxPool", x, outputs=2, **window)]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags)


def test_pooling_takes_dilations_other_ranks_and_storage_order(tmp_path, flags):
    cases = []
    for rank in (1, 2, 3):
        x = normal(2, 3, *(9, 8, 7)[:rank])
        window = {"kernel_shape": [2] * rank, "dilations": [3] * rank, "pads": [1] * 2 * rank}
        cases += [layer("AveragePool", x, strides=[2] * rank, **window)]
        cases += [layer("MaxPool", x, outputs=2, storage_order=s, **window) for s in (0, 1)]
        cases += [layer("GlobalAveragePool", x), layer("GlobalMaxPool", x)]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags)


def test_a_pooling_window_may_be_larger_than_its_input(tmp_path, flags):
    x = normal(2, 5, 1, 8)
    pairs = x.reshape(2, 5, 1, 4, 2)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    results = {"MaxPool": pairs.max(axis=-1), "AveragePool": pairs.mean(axis=-1)}
    check(tmp_path, [layer(op, x, **window).gives(y) for op, y in results.items()], *flags)


def test_convolution_takes_groups_strides_dilations_and_uneven_pads(tmp_path, flags):
    cases = []
    for rank, (channels, filters, group), (stride, dilation) in product(
        (1, 2, 3),
        [(3, 5, 1), (6, 4, 2), (18, 18, 18), (2, 2, 2), (3, 6, 3)],
        [(1, 2), (2, 1), (3, 2)],
    ):
        x = normal(2, channels, *(9, 8, 7)[:rank])
        weights = normal(filters, channels // group, *(3, 2, 3)[:rank])
        window = {"strides": [stride] * rank, "dilations": [dilation] * rank}
        pads = [4, 0, 1][:rank] + [1, 2, 0][:rank]
        cases.append(layer("Conv", x, weights, normal(filters), group=group, pads=pads, **window))
    cases.append(layer("Conv", normal(1, 37, 13, 21), normal(133, 37, 3, 3), auto_pad="SAME_LOWER"))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags, atol=by_scale)


def test_transposed_convolution_takes_padding_of_every_kind_and_groups(tmp_path, flags):
    paddings = [{}, {"pads": [1, 0, 0, 2]}, {"output_padding": [1, 0]}]
    cases = []
    for (filters, group), strides, dilations, padding in product(
        [(3, 1), (3, 2), (1, 4)], [[2, 1], [3, 4]], [[1, 1], [2, 2]], paddings
    ):
        operands = normal(2, 4, 5, 4), normal(4, filters, 3, 2), normal(filters * group)
        window = {"strides": strides, "dilations": dilations, **padding}
        cases.append(layer("ConvTranspose", *operands, group=group, **window))
    x, weights = normal(1, 2, 4, 5), normal(2, 3, 3, 3)
    for padding in (
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"output_shape": [8, 9]},
    ):
        cases.append(layer("ConvTranspose", x, weights, strides=[2, 2], **padding))
    cases.append(layer("ConvTranspose", normal(1, 2, 5), normal(2, 3, 4), strides=[2]))
    cases.append(
        layer("ConvTranspose", normal(1, 2, 3, 4, 2), normal(2, 3, 2, 3, 2), strides=[2] * 3)
    )
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags, atol=by_scale)


# ---- Resize, Slice and Pad ----

COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]


def test_nearest_resize_rounds_as_each_mode_says(tmp_path, flags):
    x = normal(1, 2, 10, 7)
    targets = [(floats(1, 1, *s),) for s in [(2, 3), (0.6, 1.5), (0.7, 2.3), (0.5, 0.2)]]
    targets += [(None, ints(1, 2, *s)) for s in [(4, 14), (15, 3), (19, 13)]]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    cases = [
        layer("Resize", x, None, *target, coordinate_transformation_mode=c, nearest_mode=r)
        for target, c, r in product(targets, COORDINATES, roundings)
        # At fractional widths ONNX Runtime aligns corners otherwise than ONNX's own cases.
        if c != "align_corners" or target[0] is None
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags)


def test_interpolating_resize_follows_the_specification(tmp_path, flags):
    x = normal(1, 2, 9, 7)
    targets = [(floats(1, 1, 2.3, 0.6),), (floats(1, 2, 0.3, 1),), (None, ints(1, 2, 4, 16))]
    filters = [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "exclude_outside": 1}]
    cases = [
        layer("Resize", x, None, *target, coordinate_transformation_mode=c, antialias=a, **f)
        for target, c, a, f in product(
            targets, [*COORDINATES, "half_pixel_symmetric"], (0, 1), filters
        )
    ]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    for mode in ("nearest", "linear", "cubic"):
        region = floats(0.9, -0.25, 0.15, 1.2)
        cases.append(layer("Resize", x, region, None, ints(5, 6), axes=[2, 3], mode=mode, **crop))
    cases.append(layer("Resize", normal(2, 2500), None, floats(1, 0.875), mode="cubic"))
    cases.append(layer("Resize", normal(3, 5, dtype=np.uint8), None, floats(2, 3), mode="cubic"))
    check(tmp_path, [one.as_in_reference() for one in cases], *flags, atol=by_scale)


def test_slice_takes_negative_steps_and_extreme_bounds(tmp_path, flags):
    x = normal(3, 7, 2)
    bounds = [INT64.min, -3, 0, 5, INT64.max - 1]
    steps = [INT64.min, -2, -1, 1, 3, INT64.max]
    # ONNX clamps a start before the axis to its first element; NumPy, going backwards, to none.
    triples = [t for t in product(bounds, bounds, steps) if t[0] > INT64.min or t[2] > 0]
    cases = [
        layer("Slice", x, ints(a), ints(b), ints(-2), ints(step)).gives(x[:, a:b:step])
        for a, b, step in triples
    ]
    check(tmp_path, cases, *flags)


def test_pad_crops_for_negative_widths_and_then_pads(tmp_path, flags):
    x = normal(2, 5, 6)
    cases = []
    for mode, (top, left, bottom, right) in product(
        ["constant", "edge", "reflect", "wrap"], [(2, 1, 0, 3), (-1, 2, 2, -2), (3, 0, -1, 0)]
    ):
        kept = x[:, max(-top, 0) : 5 + min(bottom, 0), max(-left, 0) : 6 + min(right, 0)]
        padded = np.pad(kept, np.maximum([(0, 0), (top, bottom), (left, right)], 0), mode)
        cases.append(layer("Pad", x, ints(0, top, left, 0, bottom, right), mode=mode).gives(padded))
    check(tmp_path, cases, *flags)


def test_moving_elements_works_across_blocks_in_every_size_of_type(tmp_path, flags):
    cases = []
    for dtype in (np.uint8, np.float16, np.float32, np.int64):
        x = normal(3, 70, 131, dtype=dtype)
        cases += [layer("Transpose", x, perm=p) for p in ([2, 1, 0], [1, 2, 0], [1, 0, 2])]
        cases += [layer("Gather", x, ints(2, -1, 0, 0).reshape(2, 2), axis=a) for a in range(3)]
        cases += [layer("Concat", x, x[:, :, :5], axis=-1), layer("Tile", x[0], ints(2, 9))]
        cases += [layer("Split", x, outputs=3, num_outputs=3, axis=1)]
        cases += [layer("Expand", x[:, :1], ints(2, 1, 40, 1)), layer("NonZero", x[0] > 1)]
    check(tmp_path, [one.as_in_reference() for one in cases], *flags)


# ---- Arithmetic ----


def test_softmax_before_opset_13_spans_all_the_trailing_axes(tmp_path, flags):
    cases = [
        layer(op, normal(2, 3, 4), axis=1, opset=opset)
        for op, opset in product(["Softmax", "LogSoftmax"], [11, 13])
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags)


def test_softmax_survives_masked_rows(tmp_path, flags):
    x = normal(4, 1500)
    x[0, 3:], x[1], x[2, ::2], x[3] = -np.inf, np.finfo(np.float32).min, -1e9, x[3] + 1e4
    powers = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    expected = (powers / powers.sum(axis=1, keepdims=True)).astype(np.float32)
    cases = [
        layer("Softmax", x).gives(expected),
        layer("Softmax", x.T.copy(), axis=0).gives(expected.T),
    ]
    check(tmp_path, cases, *flags, atol=by_scale)


def test_long_sums_do_not_drift(tmp_path, flags):
    x = np.full((1, 1 << 20), 0.1, np.float32)
    cases = [
        layer("ReduceSum", x).gives(x[:, :1] * x.size),
        layer("ReduceMean", x.reshape(-1, 2), ints(0)).gives(x[:, :2]),
    ]
    check(tmp_path, cases, *flags)


def test_reductions_take_any_set_of_axes(tmp_path, flags):
    x = 1 + normal(3, 40, 2, 37) / 50
    cases = [
        layer(f"Reduce{name}", x, ints(*axes), keepdims=len(axes) % 2)
        for name in ("Sum", "Mean", "Max", "Min", "Prod", "L2")
        for axes in ([0], [1], [-1], [0, 2], [1, 3], [0, 1, 2, 3])
    ]
    ties = np.round(normal(3, 1100, 4))
    for op, axis, last in product(["ArgMax", "ArgMin"], range(3), (0, 1)):
        cases.append(layer(op, ties, axis=axis, select_last_index=last))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags, atol=by_scale)


def test_arg_max_and_arg_min_find_nan_first_and_tell_extremes_apart(tmp_path, flags):
    arrays = [floats(np.inf, -np.inf, -np.nan, np.nan), floats(0.0, -0.0), floats(-0.0, 0.0)]
    arrays += [ints(0, INT64.max, INT64.min, -1), np.uint64([1 << 63, 2**64 - 1, 0])]
    cases = [
        layer(op, x, keepdims=0).gives(find(x))
        for x, (op, find) in product(arrays, [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
    ]
    check(tmp_path, cases, *flags)


def test_matrix_products_broadcast_and_span_tiles(tmp_path, flags):
    shapes = [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2))]
    shapes += [((3, 5), (2, 5, 4)), ((2, 70, 150), (150, 125))]
    cases = [
        layer("MatMul", normal(*a, dtype=dtype), normal(*b, dtype=dtype))
        for (a, b), dtype in product(shapes, [np.float32, np.float64, np.int32])
    ]
    for bias, alpha in product([(), (7,), (6, 1), (6, 7)], [1.0, 0.5]):
        operands = normal(5, 6), normal(7, 5), normal(*bias)
        cases.append(layer("Gemm", *operands, transA=1, transB=1, alpha=alpha, beta=alpha))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *flags, atol=by_scale)


def test_element_wise_ops_broadcast_in_every_type(tmp_path, flags):
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}
    functions |= {"Min": np.minimum, "Less": np.less, "Equal": np.equal}
    cases = []
    for dtype in INTEGERS + NUMPY_FLOATS:
        a, b = normal(7, 1, 33, dtype=dtype), normal(5, 1, dtype=dtype)
        cases += [layer(op, a, b).gives(f(a, b)) for op, f in functions.items()]
        cases.append(layer("Where", a > 1, a, b).gives(np.where(a > 1, a, b)))
    check(tmp_path, cases, *flags)


@pytest.mark.parametrize(
    ("name", "step"), [("FLOAT16", 2**-10), ("BFLOAT16", 2**-7), ("DOUBLE", 1e-6)]
)
def test_layers_run_in_every_float_type(name, step, flags):
    def sixteenths(*shape):
        return np.round(normal(*shape) * 16) / 16  # exact in each of the types

    x, vector = sixteenths(1, 4, 6, 5), np.abs(sixteenths(4)) + 1

    def layers(g, to):
        def add(op, first, *rest, **attributes):
            operands = [g.feed(first), *rest]
            if to is None:
                return g.node(op, *operands, **attributes)
            result = g.node(op, *(g.Cast(one, to=to) for one in operands), **attributes)
            return g.Cast(result, to=TensorProto.FLOAT)

        return (
            *(add(op, x, sixteenths(4, 4, 3, 3), vector) for op in ("Conv", "ConvTranspose")),
            add("Conv", x, sixteenths(4, 1, 3, 3), group=4),
            add("MatMul", x, sixteenths(5, 3)),
            *(add(op, x, kernel_shape=[2, 2]) for op in ("MaxPool", "AveragePool")),
            *(add(op, x) for op in ("Softmax", "LogSoftmax", "ReduceL2", "Gelu", "Sigmoid")),
            add("BatchNormalization", x, *[vector] * 4),
            add("Mean", x, x, -x),
            add("LayerNormalization", x, sixteenths(6, 5), axis=2),
            add("PRelu", x, x[0]),
        )

    plain, feeds = graphs.build(lambda g: layers(g, None))
    typed, _ = graphs.build(lambda g: layers(g, getattr(TensorProto, name)))
    actual, expected = support.run_ebb(typed, feeds, *flags).outputs, support.run_ort(plain, feeds)
    for node, one_actual, one_expected in zip(plain.graph.node, actual, expected, strict=True):
        np.testing.assert_allclose(one_actual, one_expected, step, 1e-5, err_msg=node.op_type)


def test_integers_wrap_and_stay_exact(tmp_path, flags):
    cases = []
    for dtype in SIGNED:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        x, minus_one = np.array([least, most, -7], dtype), np.array(-1, dtype)
        results = {"Div": -x, "Mod": 0 * x, "Add": x + minus_one}
        cases += [layer(op, x, minus_one).gives(y) for op, y in results.items()]
        cases += [layer("Abs", x).gives(np.abs(x)), layer("Neg", x).gives(-x)]
        cases += [
            layer("Mul", x, x).gives(x * x),
            layer("ArgMax", x, keepdims=0).gives(np.int64(1)),
        ]
    large = ints(2**62 + 1, 2**53 + 1)
    cases += [
        layer("ReduceSum", large).gives(large.sum(keepdims=True)),
        layer("MatMul", large, ints(1, 1)).gives(large.sum()),
        layer("Pow", ints(3, -1, 2), ints(39, -3, -1)).gives(ints(3**39, -1, 0)),
        layer("Greater", large, large - 1).gives([True, True]),
    ]
    check(tmp_path, cases, *flags)


def test_casts_from_floats_saturate(tmp_path, flags):
    x = floats(np.nan, np.inf, -np.inf, 1e30, 2.9, -0.9)
    cases = []
    for dtype in INTEGERS:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        cast = layer("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        cases.append(cast.gives(np.array([0, most, least, most, 2, 0], dtype)))
    check(tmp_path, cases, *flags)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (layer("Div", ints(1, 2), ints(1, 0)), "division by zero"),
        (layer("Mod", ints(1, 2).astype(np.uint8), np.zeros(1, np.uint8)), "division by zero"),
        (layer("Gather", normal(3), ints(3)), "index 3 is out of range"),
        (layer("Gather", normal(3), ints(-4)), "index -4 is out of range"),
    ],
    ids=["Div", "Mod", "Gather", "Gather_negative"],
)
def test_a_value_with_no_result_is_an_input_error(case, message, tmp_path):
    check_exit_on_refusal(tmp_path, case, message)


# ---- Empty tensors ----


def test_empty_tensors_pass_through(tmp_path, flags):
    x, channels = normal(0, 2, 4, 4), normal(2)
    same = [layer(op, x) for op in ("Relu", "Sigmoid", "Softmax", "Clip")]
    same += [layer("Add", x, normal(4)), layer("LayerNormalization", x, normal(4))]
    same += [layer("BatchNormalization", x, *[channels**2] * 4), layer("MatMul", x, normal(4, 4))]
    same += [layer(op, x, normal(2, 2, 1, 1)) for op in ("Conv", "ConvTranspose")]
    same += [layer(op, x, kernel_shape=[1, 1]) for op in ("MaxPool", "AveragePool")]
    same += [
        layer("Resize", x, None, floats(1, 1, 1, 1), mode="linear"),
        layer("Tile", x, ints(3, 1, 1, 1)),
    ]
    same += [layer("Gather", normal(3, 2, 4, 4), ints()), layer("Transpose", x, perm=[0, 1, 3, 2])]
    check(tmp_path, [one.gives(x) for one in same], *flags)


def test_outputs_of_empty_inputs_are_filled(tmp_path, flags):
    a, b, bias = normal(3, 0), normal(0, 4), normal(4)
    zeros = np.zeros((3, 4), np.float32)
    cases = [
        layer("MatMul", a, b).gives(zeros),
        layer("Gemm", a, b, bias).gives(zeros + bias),
        layer("Conv", normal(1, 0, 1), normal(4, 0, 1), bias).gives(bias.reshape(1, 4, 1)),
        layer("Pad", a, ints(0, 1, 0, 3), np.array(2, np.float32)).gives(zeros + 2),
        layer("Concat", a, zeros, a, axis=1).gives(zeros),
        layer("ReduceSum", a, ints(1)).gives(zeros[:, :1]),
        layer("ReduceProd", a, ints(1)).gives(zeros[:, :1] + 1),
        layer("ReduceMax", a, ints(1)).gives(zeros[:, :1] - np.inf),
        layer("ReduceMin", ints()).gives(ints(INT64.max)),
        layer("NonZero", a).gives(np.zeros((2, 0), np.int64)),
    ]
    check(tmp_path, cases, *flags)


# ---- Threads ----


def test_the_reference_gives_the_same_bits_on_any_number_of_threads():
    x = normal(2, 24, 60, 50)

    def layers(g):
        fed = g.feed(x)
        return (
            g.Conv(fed, normal(8, 24, 3, 3)),
            g.Conv(fed, normal(24, 1, 3, 3), group=24),
            g.MatMul(fed, normal(50, 20)),
            g.Mul(fed, normal(24, 1, 1)),
            *(g.ReduceSum(fed, [axis]) for axis in (1, 3)),
            *(g.Resize(fed, None, floats(1, 1, 1.5, 0.7), mode=m) for m in ("nearest", "linear")),
            g.Softmax(fed, axis=1),
            g.Transpose(fed),
            g.Tanh(fed),
        )

    model, inputs = graphs.build(layers)
    one, three = (
        support.run_ebb(model, inputs, "--backends", "ref", "--threads", n).outputs for n in (1, 3)
    )
    support.assert_matches(one, support.run_ort(model, inputs))
    assert [y.tobytes() for y in one] == [y.tobytes() for y in three]

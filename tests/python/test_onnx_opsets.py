"""Older opsets keep the meaning that they had."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import support
from onnx_support import refusal

F32 = np.float32


def data(*shape, dtype=F32):
    return (np.random.default_rng(sum(shape)).standard_normal(shape) * 3).astype(dtype)


def single(op, opset, x, *constants, outputs=1, **attributes):
    """A model of one node on the input x, and that input. A constant of None is left out."""
    names = [f"c{i}" if c is not None else "" for i, c in enumerate(constants)]
    results = [f"y{i}" for i in range(outputs)]
    node = make_node(op, ["x", *names], results, **attributes)
    stored = {name: c for name, c in zip(names, constants, strict=True) if name}
    return support.make_model([node], {"x": x}, results, stored, opset), {"x": x}


def run(model, inputs):
    return support.run_ebb(model, inputs, "--backends", "ref").outputs


def check(model, inputs):
    support.assert_matches(run(model, inputs), support.run_ort(model, inputs))


def ops_of(model):
    return [node["op"] for node in support.inspect(model, "--no-passes")["nodes"]]


IMAGE = data(2, 3, 6, 8)
EMPTY = np.zeros(0, F32)
CHANNEL = np.abs(data(3)) + 1
POSITION = np.abs(data(3, 6, 8)) + 1
TF_NEAREST = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}

AS_IN_ONNX_RUNTIME = {
    "clip": single("Clip", 10, IMAGE, min=-1.0, max=2.0),
    "clip_default_bound": single("Clip", 10, F32([-np.inf, -1, 2, np.inf]), min=0.0),
    "clip_half": single("Clip", 10, IMAGE.astype(np.float16), max=2.0),
    "pad": single("Pad", 10, IMAGE, pads=[0, 0, 1, 2, 0, 1, 0, -1], value=1.5),
    "pad_double": single("Pad", 10, data(2, 3, dtype=np.float64), pads=[1, 0, 0, 2], value=1.5),
    "pad_reflect": single("Pad", 10, IMAGE, pads=[0, 0, 2, 1, 0, 0, 1, 2], mode="reflect"),
    "slice": single("Slice", 9, IMAGE, starts=[1, -5], ends=[1000, -1], axes=[3, 2]),
    "slice_first_axes": single("Slice", 9, IMAGE, starts=[1, 0], ends=[2, 2]),
    "squeeze": single("Squeeze", 11, data(1, 3, 1), axes=[-1]),
    "squeeze_all": single("Squeeze", 11, data(1, 3, 1)),
    "unsqueeze": single("Unsqueeze", 11, data(2, 3), axes=[-1, 0]),
    "split_sizes": single("Split", 11, IMAGE, outputs=2, axis=3, split=[3, 5]),
    "split_evenly": single("Split", 11, IMAGE, outputs=3, axis=2),
    "split_evenly_13": single("Split", 13, IMAGE, outputs=4, axis=-1),
    "split_sizes_13": single("Split", 13, IMAGE, np.int64([1, 2]), outputs=2, axis=1),
    "reduce_sum_axes_input": single("ReduceSum", 13, IMAGE, np.int64([1])),
    "reduce_sum": single("ReduceSum", 12, IMAGE, axes=[-1, 1], keepdims=0),
    "reduce_all": single("ReduceMax", 17, IMAGE),
    **{
        f"reduce_{op.lower()}": single(f"Reduce{op}", 17, IMAGE, axes=[2])
        for op in ("L2", "Max", "Mean", "Min", "Prod")
    },
    "softmax_default_axis": single("Softmax", 12, IMAGE),
    "softmax_axis_0": single("Softmax", 9, IMAGE, axis=0),
    "softmax_before_ones": single("Softmax", 9, data(2, 5, 1, 1)),
    "softmax_empty": single("Softmax", 11, data(2, 0, 3), axis=0),
    "softmax_13": single("Softmax", 13, IMAGE, axis=1),
    "log_softmax": single("LogSoftmax", 11, IMAGE, axis=-2),
    "upsample_7": single("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    "upsample_9": single("Upsample", 9, IMAGE, F32([1, 1, 2.5, 3])),
    "upsample_linear": single("Upsample", 9, IMAGE, F32([1, 1, 2, 1.5]), mode="linear"),
    "resize_10_up": single("Resize", 10, IMAGE, F32([1, 1, 1.7, 2])),
    "resize_10_down": single("Resize", 10, IMAGE, F32([1, 1, 0.7, 0.45])),
    "resize_10_up_and_down": single("Resize", 10, IMAGE, F32([1, 1, 1.7, 0.7])),
    "resize_10_linear": single("Resize", 10, IMAGE, F32([1, 1, 0.7, 2]), mode="linear"),
    "resize_11_empty_inputs": single("Resize", 11, IMAGE, EMPTY, EMPTY, np.int64([2, 3, 9, 5])),
    "resize_11_tf": single("Resize", 11, IMAGE, EMPTY, F32([1, 1, 2, 0.7]), **TF_NEAREST),
    "resize_11_tf_floor": single(
        "Resize", 11, IMAGE, EMPTY, F32([1, 1, 0.5, 1.7]), nearest_mode="floor", **TF_NEAREST
    ),
    "batch_norm": single("BatchNormalization", 7, IMAGE, *[CHANNEL] * 4, spatial=1, momentum=0.5),
    "batch_norm_by_position": single("BatchNormalization", 7, IMAGE, *[POSITION] * 4, spatial=0),
    "batch_norm_15": single("BatchNormalization", 15, IMAGE, *[CHANNEL] * 4, training_mode=0),
    "dropout": single("Dropout", 7, IMAGE, ratio=0.3),
    "dropout_mask": single("Dropout", 13, IMAGE, F32(0.5), np.bool_(False), outputs=2, seed=1),
    "constant_of_shape_default": single("ConstantOfShape", 9, np.int64([2, 3])),
    "constant_of_shape": single(
        "ConstantOfShape", 9, np.int64([2, 3]), value=numpy_helper.from_array(np.int32([7]))
    ),
    "layer_norm_before_17": single("LayerNormalization", 12, IMAGE, data(8), data(8)),
}


@pytest.mark.parametrize("case", AS_IN_ONNX_RUNTIME)
def test_old_form_matches_onnx_runtime(case):
    check(*AS_IN_ONNX_RUNTIME[case])


def normalised(x, parameter):
    return (x - parameter) / np.sqrt(parameter + F32(1e-5)) * parameter + parameter


# ONNX Runtime has no kernels for these. A cube makes a wrong axis a wrong result, not an error.
CUBE, ROW, SQUARE = data(3, 3, 3), data(3), data(3, 3)
AS_SPECIFIED = {
    "add_at_axis": (single("Add", 6, CUBE, ROW, broadcast=1, axis=1), CUBE + ROW[:, None]),
    "sub_at_end": (single("Sub", 6, CUBE, ROW, broadcast=1), CUBE - ROW),
    "mul_at_0": (single("Mul", 6, CUBE, SQUARE, broadcast=1, axis=0), CUBE * SQUARE[..., None]),
    "div_by_one_element": (single("Div", 6, CUBE, F32([[2]]), broadcast=1, axis=2), CUBE / 2),
    "less": (single("Less", 1, CUBE, ROW, broadcast=1, axis=0), ROW[:, None, None] > CUBE),
    "prelu": (single("PRelu", 6, CUBE, ROW), np.where(CUBE < 0, CUBE * ROW[:, None], CUBE)),
    "gemm": (single("Gemm", 6, SQUARE, SQUARE, ROW, broadcast=1), SQUARE @ SQUARE + ROW),
    "consumed_inputs": (single("Relu", 1, CUBE, consumed_inputs=[0]), np.maximum(CUBE, 0)),
    "reshape": (single("Reshape", 1, CUBE, shape=[0, -1]), CUBE.reshape(3, 9)),
    "concat_default_axis": (single("Concat", 1, CUBE, CUBE), np.concatenate([CUBE, CUBE], 1)),
    "dropout_is_test": (single("Dropout", 6, CUBE, is_test=1), CUBE),
    "batch_norm_is_test": (
        single("BatchNormalization", 6, CUBE, *[CHANNEL] * 4, is_test=1),
        normalised(CUBE, CHANNEL[:, None]),
    ),
    "batch_norm_not_spatial_with_lists": (
        single("BatchNormalization", 8, CUBE, *[CHANNEL] * 4, spatial=0),
        normalised(CUBE, CHANNEL[:, None]),
    ),
    "upsample_1": (
        single("Upsample", 6, IMAGE, height_scale=2.0, width_scale=3.0),
        IMAGE.repeat(2, 2).repeat(3, 3),
    ),
    "newest_opset": (single("Neg", 27, CUBE), -CUBE),
}


@pytest.mark.parametrize("case", AS_SPECIFIED)
def test_old_form_matches_its_specification(case):
    (model, inputs), expected = AS_SPECIFIED[case]
    support.assert_matches(run(model, inputs), [expected])


def test_resize_10_with_scales_given_at_run_time():
    inputs = {"x": IMAGE, "scales": F32([1, 1, 0.7, 1.7])}
    check(
        support.make_model([make_node("Resize", list(inputs), ["y"])], inputs, ["y"], opset=10),
        inputs,
    )


@pytest.mark.parametrize("axis", [1, 3, -1])
def test_old_softmax_on_an_input_of_any_rank(axis):
    node = make_node("Softmax", ["x"], ["y"], axis=axis)
    check(support.make_model([node], {"x": (F32, None)}, ["y"], opset=11), {"x": IMAGE})


@pytest.mark.parametrize("axis", [2, -1])
def test_old_softmax_on_the_last_axis_stays_one_node(axis):
    nodes = [make_node("Relu", ["x"], ["r"]), make_node("Softmax", ["r"], ["y"], axis=axis)]
    model = support.make_model(nodes, {"x": (F32, ["n", "s", "t"])}, ["y"], opset=11)
    assert ops_of(model) == ["Relu", "Softmax"]


def test_an_unused_dropout_mask_costs_nothing():
    model = support.make_model(
        [make_node("Dropout", ["x"], ["y", "mask"])], {"x": ROW}, ["y"], opset=7
    )
    assert set(ops_of(model)) <= {"Identity"}


def test_empty_names_leave_operands_out():
    nodes = [
        make_node("Clip", ["x", "", "high"], ["clipped"]),
        make_node("Conv", ["clipped", "w", ""], ["mixed"]),
        make_node("MaxPool", ["mixed"], ["y", ""], kernel_shape=[2, 2]),
    ]
    constants = {"high": F32(1), "w": data(2, 3, 1, 1)}
    check(support.make_model(nodes, {"x": IMAGE}, ["y"], constants), {"x": IMAGE})


@pytest.mark.parametrize("outputs", [["", "y", "z"], ["y", "z", ""]])
def test_an_unnamed_part_of_a_split_still_counts(outputs):
    model = support.make_model([make_node("Split", ["x"], outputs)], {"x": ROW}, ["y"], opset=11)
    index = outputs.index("y")
    support.assert_matches(run(model, {"x": ROW}), [ROW[index : index + 1]])


def test_the_higher_of_two_default_opsets_counts():
    model, inputs = single("Softmax", 13, IMAGE, axis=1)
    expected = support.run_ort(model, inputs)
    model.opset_import.append(helper.make_opsetid("ai.onnx", 11))
    model.graph.node[0].domain = "ai.onnx"
    support.assert_matches(run(model, inputs), expected)


REFUSED = {
    "opset 28, and the newest supported is 27": single("Relu", 28, ROW),
    "Tile (in opset 5)": single("Tile", 5, ROW, F32(2), F32(0)),
    "Gelu (in opset 17)": single("Gelu", 17, ROW),
    "has 3 outputs, but gives at most 1": single(
        "BatchNormalization", 15, CUBE, *[CHANNEL] * 4, outputs=3
    ),
    "training mode is not": single("BatchNormalization", 9, CUBE, *[CHANNEL] * 4, outputs=5),
    "export the model for inference": single("BatchNormalization", 6, CUBE, *[CHANNEL] * 4),
    "its mask is used": single("Dropout", 7, ROW, outputs=2),
    "does not fit into 3x3x3 at axis 2": single("Add", 6, CUBE, SQUARE, broadcast=1, axis=2),
    "takes at most 1 in opset 11": single("Unsqueeze", 11, ROW, np.int64([0])),
    "'axes'": single("Unsqueeze", 13, ROW, np.int64([0]), axes=[1]),
    "'axes' has the wrong type: it is an integer": single("Squeeze", 11, ROW, axes=0),
    "element type float8e5m2": single("Cast", 19, ROW, to=TensorProto.FLOAT8E5M2),
    "must have one element": single(
        "ConstantOfShape", 9, np.int64([2]), value=numpy_helper.from_array(ROW)
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_translated_is_refused(cause):
    assert cause in refusal(REFUSED[cause][0])

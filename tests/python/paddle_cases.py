"""Small Paddle models, each with its inputs and Paddle Inference's outputs at two sizes.

    paddle_cases.py FOLDER

It runs under either Paddle. A case is a function, whose parameters name its inputs in INPUTS.
"""

import inspect
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle.vision import ops
from paddle_predict import predict, predictor_of

PIR = paddle.__version__ >= "3"
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def shares(*shape):
    return RANDOM.random(shape, np.float32)


def corners(*shape):
    low = 40 * shares(*shape, 2)
    return np.concatenate(
        [low, low + 2 + 300 * shares(*shape, 2) ** 4 + 20 * shares(*shape, 2)], -1
    )


def integers(low, high, *shape):
    return RANDOM.integers(low, high, shape)


# Each has two examples, and the dims in which they differ are declared to vary.
INPUTS = {
    "x": (floats(3, 5), floats(6, 5)),
    "y": (floats(3, 5), floats(6, 5)),
    "row": (floats(5), floats(5)),
    "positive": (shares(3, 5) + 0.1, shares(6, 5) + 0.1),
    "halves": (np.float32([-2.5, -1.5, -0.5, 0.4, 0.5, 1.5, 2.5]), np.float32([3.5, 0.6])),
    "i": (integers(-9, 9, 3, 5), integers(-9, 9, 6, 5)),
    "j": (integers(1, 4, 3, 5), integers(1, 4, 6, 5)),
    "places": (np.int64([2, 0]), np.int64([1, 4, 0, 5])),
    "n": (np.int64([2]), np.int64([4])),
    "cube": (floats(2, 4, 6), floats(3, 7, 6)),
    "image": (floats(2, 4, 9, 11), floats(1, 4, 12, 7)),
    "even": (floats(2, 4, 6, 4), floats(1, 4, 2, 8)),
    "pixels": (floats(2, 9, 11, 4), floats(1, 12, 7, 4)),
    "strip": (floats(1, 4, 1, 6), floats(2, 4, 3, 5)),
    "volume": (floats(1, 4, 3, 5, 4), floats(2, 4, 4, 3, 6)),
    "grid": (floats(2, 3, 5, 2), floats(1, 4, 2, 2)),
    "offsets": (floats(2, 27, 9, 11), floats(1, 27, 12, 7)),
    "lengths": (np.int64([4, 2]), np.int64([1, 7, 5])),
    "regions": (corners(7), corners(12)),
    "counts": (np.int32([4, 3]), np.int32([12])),
    "boxes": (corners(2, 40), corners(1, 60)),
    "scores": (shares(2, 3, 40), shares(1, 3, 60)),
    "region_boxes": (corners(7, 3), corners(12, 3)),
    "region_scores": (shares(7, 3), shares(12, 3)),
    "sizes": (np.float32([[60, 70], [50, 80]]), np.float32([[90, 40]])),
    "objectness": (shares(2, 3, 4, 5), shares(1, 3, 6, 2)),
    "deltas": (floats(2, 12, 4, 5) / 3, floats(1, 12, 6, 2) / 3),
    "anchors": (corners(4, 5, 3), corners(6, 2, 3)),
    "cells": (floats(2, 16, 3, 3), floats(1, 16, 4, 4)),
}


def weights(*shape):
    return paddle.assign(floats(*shape))


def spreads(*shape):
    return paddle.assign(shares(*shape) + 0.5)


def legacy_op(name, inputs, outputs=("Out",), **attributes):
    """An op that Paddle 2 still runs, but has no function for."""
    helper = paddle.base.layer_helper.LayerHelper(name)
    results = {
        slot: helper.create_variable_for_type_inference("int32" if "Index" in slot else "float32")
        for slot in outputs
    }
    helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attributes)
    return list(results.values())


def multiclass_nms(boxes, scores, counts=None, **changes):
    options = {
        "score_threshold": 0.2,
        "nms_top_k": -1,
        "keep_top_k": -1,
        "nms_threshold": 0.3,
        "normalized": True,
        "nms_eta": 1.0,
        "background_label": -1,
    } | changes
    if PIR:
        return list(paddle._C_ops.multiclass_nms3(boxes, scores, counts, *options.values()))
    inputs = {"BBoxes": boxes, "Scores": scores} | ({} if counts is None else {"RoisNum": counts})
    return legacy_op("multiclass_nms3", inputs, ("Out", "Index", "NmsRoisNum"), **options)


def proposals(objectness, deltas, sizes, anchors, **options):
    variances = paddle.full_like(anchors, 0.7)
    return ops.generate_proposals(
        objectness, deltas, sizes, anchors, variances, return_rois_num=True, **options
    )


def assigned(x, index, value):
    return paddle.static.setitem(x + 0.5, index, value)


def assigned_to_output(x, y):
    target = x + 1
    before = target * 2
    return before, paddle.assign(y, target) + 1, target * 2


def recurrent(layer, cube, lengths=None, **options):
    return paddle.utils.flatten(layer(6, 5, **options)(cube, sequence_length=lengths))


def size(x, axis):
    return paddle.shape(x)[axis]


def pasted_masks(image, grid):
    """As Mask R-CNN does it: the grid is one row and one column, expanded."""
    shape = paddle.shape(grid)[:3]
    row, column = grid[:, 0, :, 0].unsqueeze(1), grid[:, :, 0, 1].unsqueeze(2)
    return F.grid_sample(image, paddle.stack([row.expand(shape), column.expand(shape)], 3))


def activation(function):
    return lambda x: function(4 * x)


def pool(function, *arguments, **options):
    return lambda image: function(image, *arguments, **options)


def resize(**options):
    return lambda image: F.interpolate(image, **options)


FUNCTIONS = """abs sign reciprocal exp sin cos tan atan sinh cosh erf floor ceil square isfinite
    isnan isinf tanh tril triu numel shape nonzero argsort sort cumsum argmax argmin sum mean max
    min prod logsumexp amax amin flatten zeros_like t"""
POSITIVE_FUNCTIONS = "sqrt rsqrt log log1p log2 log10"
ACTIVATIONS = """relu relu6 sigmoid softsign mish leaky_relu elu celu selu swish silu hardsigmoid
    hardswish hardtanh gelu softplus log_sigmoid softmax log_softmax normalize"""
PAIRS = """add subtract multiply divide maximum minimum equal not_equal less_than less_equal
    greater_than greater_equal remainder"""


def with_inputs(function, *names):
    def case(*inputs):
        return function(*inputs)

    kind = inspect.Parameter.POSITIONAL_ONLY
    case.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return case


CASES = {
    **{name: with_inputs(getattr(paddle, name), "x") for name in FUNCTIONS.split()},
    **{name: with_inputs(getattr(paddle, name), "positive") for name in POSITIVE_FUNCTIONS.split()},
    **{name: activation(getattr(F, name)) for name in ACTIVATIONS.split()},
    **{name: with_inputs(getattr(paddle, name), "x", "row") for name in PAIRS.split()},
    # Arithmetic
    "arcs": lambda positive: [paddle.asin(positive / 2), paddle.acos(positive / 2)],
    "round": lambda halves: paddle.round(halves),
    "whole_numbers": lambda i, j: [i % j, i % -j, i.abs() // j, i * 3 + 1, paddle.clip(i, min=2)],
    "floor_divide": lambda i, j: [i // j, i // -j],
    "true_divide": lambda i, j: i / j,
    "powers": lambda positive, y: [positive**y, positive**2, paddle.pow(positive, -0.5)],
    "logic": lambda x, y: [
        *(f(x > 0, y > 0) for f in (paddle.logical_and, paddle.logical_or, paddle.logical_xor)),
        *(paddle.logical_not(x > 0), (x > 0) & (y > 0), ~(x > 0)),
    ],
    "bits": lambda i, j: [i & j, i | j, i ^ j, ~i],
    "equal_all": lambda j: [paddle.equal_all(j, j), paddle.equal_all(j, j * j)],
    "add_n": lambda x, y: paddle.add_n([x, y, x]),
    "where": lambda x, y: paddle.where(x > 0, x, y),
    "masked_fill": lambda x, y: paddle.masked_fill(x, y > 0, 2.5),
    "scale": lambda x, n: [paddle.scale(x, 2, 3, False), paddle.scale(x, n.astype("float32"), 1)],
    "cast": lambda x: [(3 * x).astype(kind) for kind in ("int32", "int64", "float64", "bool")],
    "clip": lambda x, n: [paddle.clip(x, -0.5, 0.2), paddle.clip(x, max=n.astype("float32") / 9)],
    "tuned_activations": lambda x: [
        *(F.gelu(x, True), F.leaky_relu(x, 0.3), F.elu(x, 2.0), F.softplus(x, 2, 1)),
        F.hardsigmoid(x, 0.2, 0.4),
    ],
    "prelu": lambda image, pixels: [
        *(F.prelu(image, weights(4)), F.prelu(image, weights(1))),
        F.prelu(pixels, weights(4), "NHWC"),
    ],
    "dropout": lambda x: [
        F.dropout(x, 0.3, training=False, mode=mode) + 1
        for mode in ("downscale_in_infer", "upscale_in_train")
    ],
    # Windows
    "conv": lambda image: F.conv2d(image, weights(6, 2, 3, 2), weights(6), 2, [1, 0], groups=2),
    "conv_four_pads": lambda image: F.conv2d(image, weights(3, 4, 3, 3), padding=[0, 1, 2, 3]),
    "conv_same": lambda image: F.conv2d(image, weights(3, 4, 4, 3), None, 2, "SAME", 2),
    "conv_valid": lambda image: F.conv2d(image, weights(3, 4, 3, 3), None, 1, "VALID", 2),
    "conv_depthwise": lambda image: F.conv2d(image, weights(4, 1, 3, 3), padding=1, groups=4),
    "conv_nhwc": lambda pixels: F.conv2d(
        pixels, weights(3, 4, 3, 2), weights(3), data_format="NHWC"
    ),
    "conv1d": lambda image: F.conv1d(image.flatten(2), weights(3, 4, 3), padding=1),
    "conv3d": lambda volume: F.conv3d(volume, weights(2, 4, 2, 3, 2), padding=[0, 1, 1]),
    "conv_transpose": lambda image: F.conv2d_transpose(
        image, weights(4, 3, 3, 3), weights(6), 2, [1, 0], [1, 0], groups=2
    ),
    "conv_transpose_to_size": lambda image: F.conv2d_transpose(
        image[:, :, :5, :4].reshape([-1, 4, 5, 4]),
        weights(4, 2, 3, 3),
        stride=3,
        output_size=[16, 14],
    ),
    "conv_transpose_depthwise": lambda image: F.conv2d_transpose(
        image, weights(4, 1, 2, 2), None, 2, groups=4
    ),
    "conv3d_transpose": lambda volume: F.conv3d_transpose(volume, weights(4, 2, 2, 3, 2), stride=2),
    "deformable_conv": lambda image, offsets: [
        ops.deform_conv2d(image, offsets[:, :18], weights(3, 4, 3, 3), padding=1, mask=mask)
        for mask in (offsets[:, 18:], None)
    ],
    "max_pool": pool(F.max_pool2d, 3, 2, 1),
    "max_pool_ceil": pool(F.max_pool2d, 3, 2, ceil_mode=True),
    "max_pool_same": pool(F.max_pool2d, 2, 1, "SAME"),
    "avg_pool": pool(F.avg_pool2d, 3, 2, [1, 0, 0, 1]),
    "avg_pool_with_pads": pool(F.avg_pool2d, 3, 2, 1, exclusive=False),
    "avg_pool_same_with_pads": pool(F.avg_pool2d, 3, 1, "SAME", exclusive=False),
    "avg_pool_ceil": pool(F.avg_pool2d, 2, 2, ceil_mode=True),
    "avg_pool_ceil_with_pads": pool(F.avg_pool2d, 3, 2, 1, ceil_mode=True, exclusive=False),
    "pool_larger_than_input": lambda strip: F.max_pool2d(strip, 2, 2),
    "pool_nhwc": lambda pixels: F.avg_pool2d(pixels, 2, data_format="NHWC"),
    "pool3d": lambda volume: F.avg_pool3d(volume, 2),
    "global_pool": lambda image: [F.adaptive_avg_pool2d(image, 1), F.adaptive_max_pool2d(image, 1)],
    "adaptive_avg_pool": pool(F.adaptive_avg_pool2d, [4, 13]),
    "adaptive_max_pool": pool(F.adaptive_max_pool2d, [5, 3]),
    "fold": lambda x: F.fold(x.tile([4, 3])[:8].reshape([1, 8, 15]), [4, 4], 2, 1, [0, 1]),
    "unfold": lambda image: F.unfold(image, [3, 2], [2, 1], [1, 0, 2, 1], [1, 2]),
    # Layers
    "matmul": lambda x, y, row: [
        *(paddle.matmul(x, y, True), paddle.matmul(x, y, False, True)),
        paddle.matmul(x, row, False, True),
    ],
    "linear": lambda cube: F.linear(cube, weights(6, 3), weights(3)),
    "bmm": lambda cube: paddle.bmm(cube, cube.transpose([0, 2, 1])),
    "vector_products": lambda x, y, row: [
        paddle.mv(x, row),
        paddle.dot(x, y),
        paddle.dot(row, row),
    ],
    "inverse": lambda cube: paddle.inverse(cube[:, :3, :3].reshape([-1, 3, 3])),
    "addmm": lambda x, y: paddle.addmm(x, y, weights(5, 5), 0.5, 2.0),
    "einsum": lambda cube: paddle.einsum("bij,bkj->bik", cube, cube),
    "batch_norm": lambda image, pixels, x: [
        F.batch_norm(data, weights(n), spreads(n), weights(n), weights(n), data_format=layout)
        for data, n, layout in ((image, 4, "NCHW"), (pixels, 4, "NHWC"), (x, 5, "NC"))
    ],
    "layer_norm": lambda cube: [
        *(F.layer_norm(cube, [6], weights(6), weights(6)), F.layer_norm(cube, [6])),
        F.layer_norm(cube.reshape([0, -1, 2, 3]), [2, 3], weights(6), weights(6)),
    ],
    "group_norm": lambda image: paddle.nn.GroupNorm(2, 4)(image),
    "instance_norm": lambda image: F.instance_norm(image, weight=weights(4), bias=weights(4)),
    "softmax_inner_axis": lambda cube: F.softmax(cube, 1),
    "embedding": lambda j: F.embedding(j, weights(4, 3), padding_idx=2),
    "one_hot": lambda j: F.one_hot(j, 5),
    "lstm": lambda cube: recurrent(paddle.nn.LSTM, cube, num_layers=2, direction="bidirect"),
    "lstm_with_lengths": lambda cube, lengths: recurrent(
        paddle.nn.LSTM, cube, lengths, direction="bidirect"
    ),
    "gru": lambda cube: recurrent(paddle.nn.GRU, cube, num_layers=2, direction="bidirect"),
    "rnn": lambda cube: recurrent(paddle.nn.SimpleRNN, cube, activation="relu"),
    # Sampling
    "nearest": resize(scale_factor=2),
    "nearest_by_fraction": resize(scale_factor=[2.5, 0.75]),
    "nearest_to_size": resize(size=[5, 17]),
    "nearest_to_computed_size": lambda image, strip: F.interpolate(image, paddle.shape(strip)[2:]),
    "bilinear": resize(size=[5, 17], mode="bilinear"),
    "bilinear_by_fraction": resize(scale_factor=1.7, mode="bilinear"),
    "bilinear_from_corner": resize(size=[5, 17], mode="bilinear", align_mode=1),
    "bilinear_between_corners": resize(scale_factor=1.7, mode="bilinear", align_corners=True),
    "bilinear_to_one_row": resize(size=[1, 4], mode="bilinear"),
    "bilinear_to_listed_size": lambda image: F.interpolate(
        image, [size(image, 3), 5], mode="bilinear"
    ),
    "bilinear_nhwc": lambda pixels: F.interpolate(pixels, None, 2, "bilinear", data_format="NHWC"),
    "linear_resize": lambda cube: F.interpolate(cube, [11], mode="linear", data_format="NCW"),
    "bicubic": resize(size=[5, 17], mode="bicubic"),
    "bicubic_between_corners": resize(size=[5, 17], mode="bicubic", align_corners=True),
    "trilinear": lambda volume: F.interpolate(
        volume, [4, 7, 3], mode="trilinear", data_format="NCDHW"
    ),
    "grid_sample": lambda image, grid: [
        F.grid_sample(image, grid, mode, padding, corners)
        for mode, padding, corners in (
            ("bilinear", "zeros", False),
            ("bilinear", "border", True),
            ("nearest", "reflection", False),
        )
    ],
    "pasted_masks": pasted_masks,
    "affine_grid": lambda cube: F.affine_grid(cube[:2, :2, :3].reshape([2, 2, 3]), [2, 1, 3, 4]),
    "shuffles": lambda even: [
        F.pixel_shuffle(even, 2),
        F.pixel_unshuffle(even.reshape([-1, 4, 2, 4]), 2),
        F.channel_shuffle(even, 2),
    ],
    # Shapes
    "reshape": lambda cube: [cube.reshape([0, -1]), cube.reshape([size(cube, 1), -1, 2])],
    "flatten_inner_axes": lambda image: [
        image.flatten(1, 2),
        image.flatten(0, 1),
        image.flatten(2),
    ],
    "squeeze": lambda x: [
        x.unsqueeze([0, -1, 2]),
        x[:, :1].squeeze(1),
        x.unsqueeze(0).squeeze([0, 2]),
    ],
    "squeeze_all": lambda strip: F.relu(strip.squeeze()),
    "join": lambda x, y: [
        paddle.concat([x, y], -1),
        paddle.stack([x, y], 1),
        paddle.stack([x.sum(), y.sum()]),
    ],
    "split": lambda cube: [*cube.split(3, 2), *cube.split([1, -1, 2], 1), *cube.unbind(2)[:2]],
    "unstack": lambda x: paddle.unstack(x, 1),
    "expand": lambda x, row: [x.expand([2, -1, -1]), row.expand([size(x, 0), 5]), row.expand_as(x)],
    "tile": lambda x: [x.tile([2]), x.tile([2, 1, 3]), x.tile([size(x, 0), 1])],
    "broadcast": lambda x, row, halves: [
        *paddle.broadcast_tensors([x, row]),
        *paddle.meshgrid(row, halves),
    ],
    "pad": lambda x: F.pad(x, [1, 0, 2, 3], value=1.5),
    "pad_image": lambda image: [
        F.pad(image, [1, 0, 2, 3], mode, 0.5)
        for mode in ("constant", "reflect", "replicate", "circular")
    ],
    "pad_nhwc": lambda pixels: F.pad(pixels, [1, 0, 2, 3], data_format="NHWC"),
    # Indexing
    "slices": lambda cube: [
        cube[1:, -3:, :99],
        cube[0],
        cube[:, -1],
        cube[-1, :, 2],
        cube[..., None, 1],
    ],
    "strided_slices": lambda cube: [
        cube[:, ::2, 1::3],
        cube[:, ::-1],
        cube[0, 3:0:-2],
        cube[..., 4::-1],
    ],
    "computed_slices": lambda x, n: [x[n[0]], x[1 - n[0]], x[n[0] - 3, 1], x[: n[0]]],
    "assign_number": lambda cube: [
        assigned(cube, (slice(1, None), 2), 7),
        assigned(cube, (..., slice(None, None, 2)), -1),
    ],
    "assign_tensor": lambda x, y, row: [
        assigned(x, 1, row),
        assigned(x, (slice(None), 2), y[:, 0]),
        assigned(x, slice(0, 2), row),
    ],
    "assign_backwards": lambda x, y: [
        assigned(x, (slice(None), slice(3, 0, -1)), y[:, :3]),
        assigned(x, slice(None, None, -1), y),
    ],
    "assign_computed": lambda x, y, n: assigned(x, slice(1, n[0]), y[1 : n[0]]),
    "assign_by_mask": lambda x, y: assigned(x, y > 0, 0.0),
    "index_put": lambda x, places: paddle.index_put(x, (places, places % 3), x[0, :1], True),
    "flip": lambda cube: cube.flip([0, -1]),
    "roll": lambda cube: [cube.roll([2, -7], [1, 2]), cube.roll(5)],
    "gather": lambda x, places: [
        x.gather(places),
        x.gather(places.unsqueeze(1)),
        x.gather(places % 5, 1),
        x.index_select(places),
        x[places],
    ],
    "gather_nd": lambda x, j: x.gather_nd(j[:, :2] - 1),
    "along_axis": lambda x, j: [
        paddle.index_sample(x, j),
        x.take_along_axis(j, 1),
        x.put_along_axis(j[:, :1], x[:, 2:3], 1, "add", broadcast=False),
    ],
    "scatter": lambda x, y, places: [
        *(paddle.scatter(x, places, y.gather(places), overwrite) for overwrite in (True, False)),
        paddle.scatter_nd_add(x, places.unsqueeze(1), y.gather(places)),
    ],
    "masked_select": lambda x, y: x.masked_select(y > 0),
    "repeat_interleave": lambda x: x.repeat_interleave(3, 1),
    # Creation
    "full": lambda x: [
        paddle.full([size(x, 0), 2], 1.5),
        paddle.full_like(x, 3, "int64"),
        x + paddle.full([5], -np.inf),
    ],
    "ranges": lambda n: [
        paddle.arange(n),
        paddle.arange(0.5, n.astype("float32"), 0.75),
        paddle.linspace(1, 2, n.astype("int32")),
    ],
    "empty": lambda x: paddle.shape(paddle.empty([size(x, 0), 2])),
    "assign_to_output": assigned_to_output,
    "sequence_mask": lambda lengths: [
        F.sequence_mask(lengths),
        F.sequence_mask(lengths, 9, "float32"),
    ],
    "eye": lambda x: x @ paddle.eye(5, 3),
    "large_integer": lambda n: n + paddle.full([1], 2**40 + 1, "int64"),
    # Reductions
    "reductions": lambda cube: [
        cube.sum([0, -1]),
        cube.mean(1, True),
        cube.max(-1),
        (cube > 0).sum(1),
        cube.logsumexp(1),
    ],
    "truths": lambda x: [(x > 0).any(1), (x > -1).all(0, True), (x > 0).any()],
    "norms": lambda x: [paddle.norm(x, order, 1) for order in (1, 2, 3, np.inf)],
    "frobenius_norm": lambda cube: paddle.linalg.norm(cube, "fro", [1, 2]),
    "arg_reductions": lambda cube: [cube.argmax(1), cube.argmin(-1, True, "int32"), cube.cumsum(1)],
    "topk": lambda x, n: [*x.topk(2), *x.topk(n.astype("int32"), 0, False), x.argsort(0, True)],
    # Detection
    "multiclass_nms": lambda boxes, scores: multiclass_nms(boxes, scores),
    "multiclass_nms_limited": lambda boxes, scores: multiclass_nms(
        boxes, scores, nms_top_k=12, keep_top_k=9, normalized=False, background_label=1
    ),
    "multiclass_nms_adaptive": lambda boxes, scores: multiclass_nms(
        boxes, scores, nms_threshold=0.8, nms_eta=0.8
    ),
    "multiclass_nms_of_regions": lambda region_boxes, region_scores, counts: multiclass_nms(
        region_boxes, region_scores, counts, keep_top_k=5
    ),
    "multiclass_nms_of_nothing": lambda boxes, scores: multiclass_nms(
        boxes, scores, score_threshold=2.0
    ),
    "matrix_nms": lambda boxes, scores: ops.matrix_nms(
        boxes, scores, 0.2, 0.3, 20, 25, return_index=True
    ),
    "matrix_nms_gaussian": lambda boxes, scores: ops.matrix_nms(
        boxes, scores, 0.2, 0.3, -1, -1, True, 1.5, -1, False, True
    ),
    "nms": lambda regions: ops.nms(regions, 0.2),
    "proposals": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, pre_nms_top_n=30, post_nms_top_n=8, min_size=6.0
    ),
    "proposals_in_pixels": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, nms_thresh=0.7, eta=0.9, pixel_offset=True
    ),
    "proposals_of_nothing": lambda objectness, deltas, sizes, anchors: proposals(
        objectness, deltas, sizes, anchors, min_size=999.0
    ),
    "roi_align": lambda image, regions, counts: [
        ops.roi_align(image, regions, counts, (2, 3), 0.125, ratio, aligned)
        for ratio, aligned in ((-1, True), (2, False))
    ],
    "roi_pool": lambda image, regions, counts: ops.roi_pool(image, regions, counts, 2, 0.125),
    "pyramid_levels": lambda regions, counts: [
        part
        for offset in (False, True)
        for part in paddle.utils.flatten(
            ops.distribute_fpn_proposals(regions, 2, 5, 4, 64, offset, counts)
        )
    ],
    "yolo_box": lambda cells, sizes: ops.yolo_box(
        cells, sizes.astype("int32"), [10, 13, 16, 30], 3, 0.4, 8
    ),
    "yolo_box_with_overlaps": lambda cells, sizes: ops.yolo_box(
        cells, sizes.astype("int32"), [10, 13, 16, 30], 2, 0.4, 8, False, None, 1.1, True, 0.3
    ),
    "prior_box": lambda strip, image: ops.prior_box(
        strip, image, [2.0, 3.0], [4.0, 5.0], [2.0, 3.0], flip=True, clip=True
    ),
    "prior_box_square_first": lambda strip, image: ops.prior_box(
        strip, image, [2.0], [4.0], [2.0], steps=[2.0, 3.0], min_max_aspect_ratios_order=True
    ),
    "box_coder": lambda regions, region_boxes: [
        ops.box_coder(regions, variances, region_boxes / 99, "decode_center_size", normalized, 1)
        for variances, normalized in (([0.1, 0.1, 0.2, 0.2], True), (regions / 300, False))
    ],
}

PIR_CASES = {
    "reshape_of_nothing": lambda x: x[x[:, 0] > 9].reshape([1, 1, (x[:, 0] > 9).sum(), 5]),
}

# What Paddle 1 wrote, and attributes that PIR no longer has.
LEGACY_CASES = {
    "elementwise_axis": lambda image: legacy_op(
        "elementwise_add", {"X": image, "Y": weights(4)}, axis=1
    ),
    "mul": lambda even: legacy_op(
        "mul",
        {"X": even[:, :, :2, :4].reshape([-1, 4, 2, 4]), "Y": weights(8, 3)},
        x_num_col_dims=2,
    ),
    "matmul_alpha": lambda x, y: legacy_op("matmul", {"X": x, "Y": y}, transpose_Y=True, alpha=0.5),
    "flatten2": lambda image: legacy_op("flatten2", {"X": image}, ("Out", "XShape"), axis=2)[0],
    "expand_v1": lambda x: legacy_op("expand", {"X": x}, expand_times=[2, 3]),
    "affine_channel": lambda image: legacy_op(
        "affine_channel", {"X": image, "Scale": weights(4), "Bias": weights(4)}, data_layout="NCHW"
    ),
    "reshape_v1": lambda cube: legacy_op("reshape", {"X": cube}, shape=[0, -1, 2]),
    "transpose_v1": lambda cube: legacy_op("transpose", {"X": cube}, axis=[2, 0, 1]),
    "mean_v1": lambda x: legacy_op("mean", {"X": x}),
    "top_k_v1": lambda x: legacy_op("top_k", {"X": x}, ("Out", "Indices"), k=2)[0],
    "zeros_like_v1": lambda x: legacy_op("fill_zeros_like", {"X": x}),
    "reverse": lambda x: legacy_op("reverse", {"X": x}, axis=[1]),
    "multiclass_nms_v1": lambda boxes, scores: legacy_op(
        "multiclass_nms",
        {"BBoxes": boxes, "Scores": scores},
        score_threshold=0.2,
        nms_top_k=20,
        keep_top_k=9,
    ),
    "pow_v1": lambda positive: legacy_op("pow", {"X": positive}, factor=1.5),
    "increment": lambda n: paddle.increment(n * 2, 3) + 1,
    "share_data": lambda x: legacy_op("share_data", {"X": x + 1}),
    "multiclass_nms2": lambda boxes, scores: legacy_op(
        "multiclass_nms2",
        {"BBoxes": boxes, "Scores": scores},
        ("Out", "Index"),
        score_threshold=0.2,
        nms_top_k=20,
        keep_top_k=9,
    ),
    "lookup_table": lambda j: legacy_op(
        "lookup_table", {"Ids": j.unsqueeze(-1), "W": weights(4, 3)}
    ),
    "norm": lambda x: legacy_op("norm", {"X": x}, ("Out", "Norm"), axis=1)[0],
    "shuffle_channel": lambda image: legacy_op("shuffle_channel", {"X": image}, group=2),
    "nearest_v1": lambda image: legacy_op(
        "nearest_interp", {"X": image}, scale=1.5, interp_method="nearest", align_corners=False
    ),
    "bilinear_v1": lambda image: legacy_op(
        "bilinear_interp", {"X": image}, out_h=5, out_w=17, align_corners=False, align_mode=0
    ),
    "batch_size_like": lambda x: legacy_op(
        "fill_constant_batch_size_like", {"Input": x}, shape=[2, 1], output_dim_idx=1, value=3.0
    ),
}


# ---- Control flow, which Paddle takes from the source of a Python function ----


def branch(x, n):
    if n[0] > 3:
        x, extra = x * 2, x.sum(0)
    else:
        extra = x.max(0)
    return x, extra


def loop_with_locals(x, n):
    total = paddle.zeros_like(x)
    for step in range(n[0]):
        scaled = x * step.astype("float32")
        total = total + scaled
    return total, scaled


def loop_that_swaps(x, y, n):
    while n[0] > 1:
        x, y, n = y, x, n - 1
    return x, y


def loop_of_no_trips(x, n):
    for _ in range(n[0] - 2):
        x = x.tanh()
    return x


def nested_loops(x, n):
    for row in range(n[0]):
        for column in range(row + 1):
            if x[row, column] > 0:
                x = x * 0.5
    return x


def loop_that_appends(x, n):
    rows = paddle.tensor.create_array("float32")
    for row in range(n[0]):
        paddle.tensor.array_write(x[row : row + 2], paddle.tensor.array_length(rows), rows)
    first = paddle.zeros([1], "int64")
    paddle.tensor.array_write(-paddle.tensor.array_read(rows, first + 1), first, rows)
    return paddle.concat(rows), paddle.tensor.array_length(rows)


def loop_that_fills(x, n):
    """Its table takes 16 MiB, and so would each copy of it, or each local that it kept."""
    table = paddle.zeros([1 << 22]) + x[0, 0]
    for row in range(n[0]):
        table[row] = x[row, 1]
        unused = table * 2  # noqa: F841
    return table[:8]


def total_that_starts_whole(x, n):
    total, other = 0, 0.0
    for row in range(n[0]):
        total += x[row].sum()
        other += x[row].max()
    return total, other


def values_that_gain_axes(x, n):
    total, last = paddle.zeros([]), paddle.zeros([1])
    for row in range(n[0]):
        total, last = total + x[row], x * row.astype("float32")
    return total, last


def branches_of_two_ranks(x, n):
    if n[0] > 3:  # noqa: SIM108
        found = paddle.full([1], -1.0)
    else:
        found = x * 2
    return found + 1


def loop_that_checks(x, n):
    for row in range(n[0]):
        assert row < 9
        x = x + 1
    return x


def decoder(cube, n):
    """As table recognisers do it: each step feeds the next, and fills one place of the result."""
    steps = paddle.zeros([paddle.shape(cube)[0], 5, 6])
    choice = paddle.zeros([paddle.shape(cube)[0]], "int64")
    for step in range(n[0] + 1):
        logits = cube[:, step] + F.one_hot(choice, 6) * -2
        choice = logits.argmax(1)
        steps[:, step] = logits
        if (choice == 99).all():
            break
    return steps, choice


FLOW_CASES = [
    branch,
    loop_that_swaps,
    loop_of_no_trips,
    nested_loops,
    loop_that_appends,
    loop_that_fills,
    total_that_starts_whole,
    values_that_gain_axes,
    loop_that_checks,
    decoder,
]
LEGACY_FLOW_CASES = [loop_with_locals, branches_of_two_ranks]  # which Paddle 3 cannot export


def declared_shape(name):
    return [
        one if one == other else -1
        for one, other in zip(*(x.shape for x in INPUTS[name]), strict=True)
    ]


def save_traced(function, names, prefix):
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        inputs = [
            paddle.static.data(name, declared_shape(name), INPUTS[name][0].dtype.name)
            for name in names
        ]
        outputs = paddle.utils.flatten(function(*inputs))
        executor = paddle.static.Executor()
        executor.run(startup)
        paddle.static.save_inference_model(prefix, inputs, outputs, executor, program=main)


def save_converted(function, names, prefix):
    inputs = [
        paddle.static.InputSpec(declared_shape(name), INPUTS[name][0].dtype.name, name)
        for name in names
    ]
    paddle.jit.save(paddle.jit.to_static(function, inputs, full_graph=True), prefix)


def write(folder, function, save):
    names = list(inspect.signature(function).parameters)
    save(function, names, str(folder / "model"))
    for size in range(2):
        predictor = predictor_of(folder)
        inputs = {name: INPUTS[name][size] for name in predictor.get_input_names()}
        np.savez(folder / f"inputs_{size}.npz", **inputs)
        np.savez(folder / f"outputs_{size}.npz", *predict(predictor, inputs))


if __name__ == "__main__":
    paddle.seed(0)
    for case in FLOW_CASES + ([] if PIR else LEGACY_FLOW_CASES):
        write(Path(sys.argv[1], case.__name__), case, save_converted)
    paddle.enable_static()
    for name, case in (CASES | (PIR_CASES if PIR else LEGACY_CASES)).items():
        write(Path(sys.argv[1], name), case, save_traced)

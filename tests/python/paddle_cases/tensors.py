"""Arithmetic, shapes, indexing, creation and reductions."""

import inspect

import numpy as np
import paddle
import paddle.nn.functional as F

from paddle_cases.common import size, weights


def assigned(x, index, value):
    return paddle.static.setitem(x + 0.5, index, value)


def assigned_to_output(x, y):
    target = x + 1
    before = target * 2
    return before, paddle.assign(y, target) + 1, target * 2


def activation(function):
    return lambda x: function(4 * x)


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
}

PIR_CASES = {
    "reshape_of_nothing": lambda x: x[x[:, 0] > 9].reshape([1, 1, (x[:, 0] > 9).sum(), 5]),
}

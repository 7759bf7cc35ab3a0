"""What random graphs are made of. A step takes a graph and a float value, and gives another.

Results stay of moderate size and depend smoothly on inexact values, so that one tolerance serves.
"""

import math

import numpy as np
from onnx import TensorProto, helper

import graphs
from graphs import Value
from random_graphs import REQUESTS, broadcast, dims, fixed, is_fixed, require, shaped

STEPS = {}


def step(share):
    def register(function):
        STEPS[function] = share
        return function

    return register


def with_dim(shape, axis, dim):
    changed = shape.copy()
    changed[axis] = dim
    return changed


def element_type(g):
    return helper.np_dtype_to_tensor_dtype(np.dtype(g.dtype))


# ---- Element-wise ops, the formulas that passes match, and near misses of them ----


def nearly(g, right, *wrong):
    return g.pick(wrong) if g.chance(0.1) else right


def tanh_gelu(g, x):
    cubic = x ** nearly(g, 3, 2) if g.chance(0.5) else x * x * x
    argument = (x + nearly(g, 0.044715, 0.1) * cubic) * (2 / math.pi) ** 0.5
    return nearly(g, 0.5, 0.6) * x * (1 + g.Tanh(argument))


def clip(g, x):
    low = g.pick([0, 0, -1, None, 2])
    return g.Clip(x, low, g.weight() if g.chance(0.1) else g.pick([6, 1, None]))


ACTIVATIONS = [
    *(
        lambda g, x, op=op: g.node(op, x)
        for op in ("Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "Elu", "Softplus")
    ),
    *(lambda g, x, op=op: g.node(op, x) for op in ("Neg", "Abs", "Sin", "Erf", "Identity")),
    lambda g, x: g.LeakyRelu(x, alpha=g.pick([0.1, -0.5])),
    lambda g, x: g.HardSigmoid(x, alpha=0.3, beta=0.4),
    lambda g, x: x * g.HardSigmoid(x, alpha=nearly(g, 1 / 6, 0.2), beta=nearly(g, 0.5, 0.4)),
    lambda g, x: x * g.Sigmoid(g.pick([x, x, x * 1.7, -0.5 * x, x + 1, g.Neg(x)])),
    lambda g, x: graphs.gelu(g, x, nearly(g, 2**0.5, 1.3), nearly(g, 1, 2), nearly(g, 0.5, 0.4)),
    lambda g, x: graphs.hard_swish(
        g, x, nearly(g, 3, 2), nearly(g, 0, 1, None), nearly(g, 6, 5), nearly(g, 6, 5)
    ),
    tanh_gelu,
    clip,
    clip,
]


@step(14)
def activation(g, x):
    return shaped(g.pick(ACTIVATIONS)(g, x), x.shape)


def constant_partner(g, shape):
    """One number, one along an axis, or a block; it may add axes, or stretch those of size 1."""
    rank = g.between(0, len(shape) + g.chance(0.1))
    aligned = dims(*[1] * (rank - len(shape)), *shape[max(len(shape) - rank, 0) :])
    spread = g.pick([[], [0], [0], [1], range(rank)])
    sizes = [int(d[0]) if i in spread and is_fixed(d) else 1 for i, d in enumerate(aligned)]
    sizes = [
        3 if (d == 1).all() and g.chance(0.1) else n for n, d in zip(sizes, aligned, strict=True)
    ]
    return g.weight(*sizes), dims(*sizes)


def partner(g, x):
    """Something that broadcasts with `x`, and its shape."""
    if g.chance(0.45):
        return constant_partner(g, x.shape)
    if g.chance(0.7):
        alike = [y for y in g.visible if np.array_equal(y.shape, x.shape) and y is not x]
        other = g.pick(alike if alike and g.chance(0.7) else g.visible)
    else:  # in some requests it broadcasts, and in others it does not
        shape = x.shape[g.pick([0, 0, 0, 1]) :]
        other = g.fed(np.where(g.random.random(shape.shape) < g.pick([0, 0.2]), 1, shape))
    return other, other.shape


@step(16)
def arithmetic(g, x):
    other, shape = partner(g, x)
    op = g.pick(["Add"] * 6 + ["Mul"] * 3 + ["Sub", "Sub", "Div", "Max", "Min", "Sum", "Mean"])
    if op == "Mul" and other.name not in g.constants:
        other = g.Sigmoid(other)
    if op == "Div":
        result = x / (g.Abs(other) + 1)
    else:
        result = g.node(op, *g.pick([(x, other), (other, x)]))
    return shaped(result, broadcast(x.shape, shape))


@step(1)
def choice(g, x):
    other, shape = partner(g, x)
    condition = g.Greater(g.fed(x.shape[g.between(0, 2) :]), 0)
    return shaped(g.Where(condition, x, other), broadcast(x.shape, shape))


@step(2)
def cast_there_and_back(g, x):
    lossy = [TensorProto.FLOAT16, TensorProto.INT32, TensorProto.BOOL] if x.exact else []
    there = g.Cast(x, to=g.pick([element_type(g), TensorProto.DOUBLE, *lossy]))
    return shaped(g.Cast(there, to=element_type(g)), x.shape, x.exact)


def follow(g, y):
    """Up to three steps of the kinds that are folded or fused into a layer."""
    for _ in range(g.between(0, 3)):
        y = g.pick([arithmetic, arithmetic, activation, batch_norm])(g, g.keep(y))
    return y


# ---- Normalisation and reduction ----


def some_axes(g, x):
    rank = len(x.shape)
    require(rank > 0)
    if g.chance(0.6):
        return list(range(-g.between(1, min(rank, 2)), 0))
    return g.random.permutation(rank)[: g.between(1, rank)].tolist()


@step(2)
def batch_norm(g, x):
    require(len(x.shape) >= 2)
    count = fixed(x.shape[1])
    require(count > 0)
    return shaped(graphs.batch_norm(g, x, count), x.shape)


@step(5)
def spelled_norm(g, x):
    axes = some_axes(g, x)
    variance_axes = some_axes(g, x) if g.chance(0.1) else axes
    require(x.shape[axes + variance_axes] > 0)
    square = g.pick([lambda d: d**2, lambda d: d * d, nearly(g, lambda d: d**2, g.Abs)])
    y = shaped(graphs.normalised(g, x, axes, variance_axes, square=square), x.shape)
    for op in ("Mul", "Add")[g.pick([0, 0, 0, 1]) : g.pick([2, 2, 2, 1, 0])]:
        last = y.shape[-len(axes) :]
        if all(map(is_fixed, last)) and g.chance(0.7):
            other, shape = g.weight(*last[:, 0].tolist()), last
        else:
            other, shape = constant_partner(g, y.shape)
        y = shaped(g.node(op, y, other), broadcast(y.shape, shape))
    return y


@step(2)
def layer_norm(g, x):
    axis = g.pick([-1, g.axis_of(x)])
    sizes = [fixed(dim) for dim in x.shape[axis:]]
    require(np.array(sizes) > 0)
    affine = [g.weight(*sizes) for _ in range(g.between(1, 2))]
    return shaped(g.LayerNormalization(x, *affine, axis=axis, epsilon=0.2), x.shape)


@step(2)
def channel_norm(g, x):
    require(len(x.shape) >= 3 and x.shape[1:] > 0)
    count = fixed(x.shape[1])
    operands = x, g.weight(count), g.weight(count)
    if g.chance(0.5):
        return shaped(g.InstanceNormalization(*operands, epsilon=0.2), x.shape)
    return shaped(g.GroupNormalization(*operands, num_groups=2 - count % 2, epsilon=0.2), x.shape)


@step(3)
def softmax(g, x):
    op = g.pick(["Softmax", "Softmax", "LogSoftmax"])
    return shaped(g.node(op, x, axis=g.pick([-1, g.axis_of(x)])), x.shape)


@step(2)
def reduction(g, x):
    axes, keep = some_axes(g, x), g.between(0, 1)
    op = g.pick(["ReduceSum", "ReduceL2", "ReduceMean", "ReduceMax", "ReduceMin"])
    require(op in ("ReduceSum", "ReduceL2") or x.shape[axes] > 0)
    y = g.node(op, x, axes, keepdims=keep)
    if op in ("ReduceSum", "ReduceL2"):
        y = y / int(x.shape[axes].prod(axis=0).max() + 1)
    return shaped(y, with_dim(x.shape, axes, 1) if keep else np.delete(x.shape, axes, axis=0))


# ---- Windows and products ----


def layer_operands(g, x, transposed):
    """The weights and bias, the attributes, the channels that result and each axis's reach."""
    require(len(x.shape) >= 3)
    channels, rank = fixed(x.shape[1]), len(x.shape) - 2
    require(channels > 0)
    group = g.pick([1, 1, 1, channels, 2 - channels % 2])
    filters = g.pick([channels, channels, group * g.between(1, 5)])
    kernel = g.pick([[1] * rank, [3] * rank, g.between(1, 3, rank)])
    dilations = g.between(1, g.pick([1, 1, 2]), rank)
    pair = (channels, filters // group) if transposed else (filters, channels // group)
    scale = (channels // group * math.prod(kernel)) ** -0.5
    operands = [g.weight(*pair, *kernel, scale=scale), *[g.weight(filters)][: g.chance(0.6)]]
    window = {"group": group, "dilations": dilations}
    window["strides"] = g.between(1, g.pick([1, 1, 3]), rank)
    return operands, window, filters, (np.array(kernel) - 1) * dilations + 1


def padded(sizes, pads):
    return sizes + np.reshape(pads, (2, -1)).sum(axis=0)[:, None]


@step(14)
def convolution(g, x):
    operands, window, filters, reach = layer_operands(g, x, transposed=False)
    same = [*(reach // 2).tolist(), *((reach - 1) // 2).tolist()]
    pads = g.pick([same, same, g.between(0, 2, len(same))])
    slack = padded(x.shape[2:], pads) - reach[:, None]
    require(slack >= 0)
    shape = dims(x.shape[0], filters, *(slack // np.array(window["strides"])[:, None] + 1))
    return follow(g, shaped(g.Conv(x, *operands, pads=pads, **window), shape))


@step(7)
def transposed_convolution(g, x):
    operands, window, filters, reach = layer_operands(g, x, transposed=True)
    pads = g.between(0, 1, 2 * len(reach))
    full = (x.shape[2:] - 1) * np.array(window["strides"])[:, None] + reach[:, None]
    sizes = padded(full, -np.array(pads))
    require((sizes > 0) & (x.shape[2:] > 0))
    y = g.ConvTranspose(x, *operands, pads=pads, **window)
    return follow(g, shaped(y, dims(x.shape[0], filters, *sizes)))


@step(4)
def pooling(g, x):
    rank = len(x.shape) - 2
    require(rank > 0 and x.shape[2:] > 0)
    op = g.pick(["MaxPool", "AveragePool"])
    if g.chance(0.25):
        return shaped(g.node(f"Global{op}", x), with_dim(x.shape, slice(2, None), 1))
    if g.chance(0.3):
        x = pad(g, x)
        require(x.shape[2:] > 0)
    kernel, strides = g.between(1, 3, rank), g.between(1, 2, rank)
    pads = [g.between(0, size - 1) for size in kernel * 2]
    slack = padded(x.shape[2:], pads) - np.array(kernel)[:, None]
    require(slack >= 0)
    counted = {"count_include_pad": g.between(0, 1)} if op == "AveragePool" else {}
    y = g.node(op, x, kernel_shape=kernel, strides=strides, pads=pads, **counted)
    return shaped(y, dims(*x.shape[:2], *(slack // np.array(strides)[:, None] + 1)))


@step(2)
def resize(g, x):
    require(len(x.shape) == 4)
    scales = np.float32([1, 1, g.pick([1, 2, 0.5]), g.pick([2, 4, 0.5])])
    sizes = x.shape * scales[:, None]
    require(sizes % 1 == 0)
    y = g.Resize(x, None, scales, mode=g.pick(["nearest", "linear"]))
    return shaped(y, sizes.astype(np.int64))


@step(9)
def dense(g, x):
    require(len(x.shape) > 0)
    depth = fixed(x.shape[-1])
    columns, scale = g.pick([depth, g.between(1, 9)]), (depth + 1) ** -0.5
    if len(x.shape) == 2 and g.chance(0.6):
        flip = g.between(0, 1)
        weights = g.weight(*(depth, columns)[:: -1 if flip else 1], scale=scale)
        addend = [g.weight(*g.pick([(columns,), (1, columns), ()]))][: g.chance(0.8)]
        factors = {"alpha": nearly(g, 1.0, 0.5), "beta": nearly(g, 1.0, -1.0)}
        y = g.Gemm(x, weights, *addend, transB=flip, **factors)
    else:
        y = g.MatMul(x, g.weight(depth, columns, scale=scale))
    y = shaped(y, with_dim(x.shape, -1, columns))
    return follow(g, shaped(y + g.weight(columns), y.shape) if g.chance(0.5) else y)


@step(2)
def attention(g, x):
    rank = len(x.shape)
    require(rank >= 2)
    keys = g.Transpose(g.Tanh(x), perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = g.MatMul(x, keys) / int(x.shape[-1].max() + 1)
    g.keep(shaped(scores, with_dim(x.shape, -1, x.shape[-2])))
    return shaped(g.MatMul(g.Softmax(scores), x), x.shape)


@step(1)
def recurrent(g, x):
    require(len(x.shape) == 3)
    size, hidden = fixed(x.shape[2]), g.between(1, 5)
    require(size > 0)
    op, gates = g.pick([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    weights = [g.weight(1, gates * hidden, n, scale=0.5) for n in (size, hidden)]
    y = g.node(op, x, *weights, hidden_size=hidden, direction=g.pick(["forward", "reverse"]))
    return shaped(y, dims(x.shape[0], 1, x.shape[1], hidden))


# ---- Movement, and shapes that are computed ----


def dim_of(g, x, axis):
    axis %= len(x.shape)
    if is_fixed(x.shape[axis]) and g.chance(0.5):
        return [int(x.shape[axis][0])]
    return g.pick(
        [
            lambda: g.Unsqueeze(g.Gather(g.Shape(x), np.array(axis)), [0]),
            lambda: g.Slice(g.Shape(x), [axis], [axis + 1]),
            lambda: g.Shape(x, start=axis, end=axis + 1),
        ]
    )()


@step(4)
def reshape(g, x):
    """Swaps two dims without moving data, merges them, or splits one."""
    require(len(x.shape) >= 2)
    at = g.between(0, len(x.shape) - 2)
    entries = [dim_of(g, x, axis) for axis in range(len(x.shape))]
    rows, kind = list(x.shape), g.pick(["swap", "merge", "split", "keep"])
    if kind == "swap":
        entries[at : at + 2], rows[at : at + 2] = (
            entries[at : at + 2][::-1],
            rows[at : at + 2][::-1],
        )
    elif kind == "merge":
        entries[at : at + 2], rows[at : at + 2] = (
            [g.Mul(*entries[at : at + 2])],
            [rows[at] * rows[at + 1]],
        )
    elif kind == "split":
        require(rows[-1] % 2 == 0)
        entries[-1:], rows[-1:] = [[2], g.Div(entries[-1], [2])], [2, rows[-1] // 2]
    is_full = (x.shape > 0).all()
    if is_full and g.chance(0.5):
        entries[g.between(0, len(entries) - 1)] = [-1]
    literal = int(not is_full and kind != "keep" or g.chance(0.2))
    y = g.Reshape(x, g.Concat(*entries, axis=0), allowzero=literal)
    return shaped(y, dims(*rows), x.exact)


@step(2)
def view(g, x):
    axis = g.axis_of(x)
    if (x.shape[axis] == 1).all():
        return shaped(g.Squeeze(x, [axis]), np.delete(x.shape, axis, axis=0), x.exact)
    if g.chance(0.5):
        shape = dims(x.shape[:axis].prod(axis=0), x.shape[axis:].prod(axis=0))
        return shaped(g.Flatten(x, axis=axis), shape, x.exact)
    axis %= len(x.shape)
    return shaped(g.Unsqueeze(x, [axis]), np.insert(x.shape, axis, 1, axis=0), x.exact)


@step(3)
def transpose(g, x):
    require(len(x.shape) >= 2)
    order = g.random.permutation(len(x.shape)).tolist()
    return shaped(g.Transpose(x, perm=order), x.shape[order], x.exact)


@step(2)
def cut(g, x):
    axis, stride = g.axis_of(x), g.pick([1, 1, 2, -1, -2])
    start, end = g.pick([(0, 99), (1, 99), (0, -1), (2, 5)] if stride > 0 else [(-1, -99), (2, 0)])
    sizes = [len(range(size)[start:end:stride]) for size in x.shape[axis]]
    y = g.Slice(x, [start], [end], [axis], [stride])
    return shaped(y, with_dim(x.shape, axis, sizes), x.exact)


@step(2)
def pad(g, x):
    require(len(x.shape) > 0)
    mode = g.pick(["constant", "constant", "edge", "reflect"])
    pads = g.between(0, 1, 2 * len(x.shape))
    if len(x.shape) > 2 and g.chance(0.8):
        pads[:2] = pads[len(x.shape) : len(x.shape) + 2] = [0, 0]
    require(mode == "constant" or x.shape > 1)
    return shaped(g.Pad(x, pads, g.pick([None, 0, 1.5]), mode=mode), padded(x.shape, pads), x.exact)


@step(3)
def concat(g, x):
    axis = g.axis_of(x)
    across = with_dim(x.shape, axis, 0)
    fits = [y for y in g.visible if len(y.shape) == len(across)]
    fits = [y for y in fits if np.array_equal(with_dim(y.shape, axis, 0), across)]
    parts = [x, *(g.pick([x, *fits]) for _ in range(g.between(0, 2)))]
    size = sum(part.shape[axis] for part in parts)
    return shaped(g.Concat(*parts, axis=axis), with_dim(x.shape, axis, size))


@step(1)
def split(g, x):
    axis = g.axis_of(x)
    size = fixed(x.shape[axis])
    sizes = [first := g.between(0, size), size - first]
    for part, length in zip(g.Split(x, sizes, axis=axis, outputs=2), sizes, strict=True):
        g.keep(shaped(part, with_dim(x.shape, axis, length), x.exact))
    return g.pick(g.visible[-2:])


@step(1)
def repeat(g, x):
    if g.chance(0.5):
        other = g.pick(g.visible)
        return shaped(g.Expand(x, g.Shape(other)), broadcast(x.shape, other.shape), x.exact)
    require(len(x.shape) > 0)
    counts = g.between(1, 2, len(x.shape))
    return shaped(g.Tile(x, counts), x.shape * np.array(counts)[:, None], x.exact)


@step(1)
def add_positions(g, x):
    require(len(x.shape) > 0)
    count = g.Gather(g.Shape(x), np.array(-1))
    positions = g.Cast(g.Range(np.array(0), count, np.array(1)), to=element_type(g))
    return shaped(x + g.Sin(positions), x.shape)


@step(2)
def select_by_data(g, x):
    axis = g.axis_of(x)
    masks = [g.random.random(size) < g.pick([0, 0.6, 0.6, 1]) for size in x.shape[axis]]
    mask = g.feed_each(masks)
    if g.chance(0.5):
        y = g.Compress(x, mask, axis=axis)
    else:
        y = g.Gather(x, g.Reshape(g.NonZero(mask), [-1]), axis=axis)
    return shaped(y, with_dim(x.shape, axis, [each.sum() for each in masks]), x.exact)


@step(1)
def largest_values(g, x):
    axis = g.axis_of(x)
    count = g.Min(dim_of(g, x, axis), [3])
    values, _ = g.TopK(x, count, axis=axis, largest=g.between(0, 1), outputs=2)
    return shaped(values, with_dim(x.shape, axis, np.minimum(x.shape[axis], 3)), x.exact)


@step(2)
def scatter(g, x):
    """Its result may take the place of `x`, which others may still need."""
    require(len(x.shape) > 0 and x.shape[0] > 0)
    first, last = g.Slice(x, [0], [1]), g.Shape(x, end=1) - [1]
    y = g.ScatterND(x, g.Unsqueeze(last, [0]), first, reduction=g.pick(["none", "add", "max"]))
    return shaped(y, x.shape)


@step(1)
def running_sum(g, x):
    axis = g.axis_of(x)
    y = g.CumSum(x, np.array(axis), exclusive=g.between(0, 1), reverse=g.between(0, 1))
    return shaped(y / int(x.shape[axis].max() + 1), x.shape)


@step(1)
def space_to_depth(g, x):
    require(len(x.shape) == 4 and x.shape[2:] % 2 == 0)
    return shaped(
        g.SpaceToDepth(x, blocksize=2), dims(x.shape[0], 4 * x.shape[1], *x.shape[2:] // 2)
    )


# ---- Control flow ----


TRIP = helper.make_tensor_type_proto(TensorProto.INT64, [])
GOING = helper.make_tensor_type_proto(TensorProto.BOOL, [])


def any_tensor(g):
    return helper.make_tensor_type_proto(element_type(g), None)


def body_graph(nodes, inputs, results):
    outputs = [helper.make_empty_tensor_value_info(value.name) for value in results]
    return helper.make_graph(nodes, "body", inputs, outputs)


@step(3)
def branch(g, x):
    """The branches may give different shapes of one rank."""
    taken = g.random.random(REQUESTS) < 0.5
    if len(x.shape) > 0 and g.chance(0.4):
        condition, taken = g.Greater(g.Shape(x, end=1), [1]), x.shape[0] > 1
    elif g.chance(0.2):
        condition, taken = np.array(taken[0]), taken[0]
    else:
        condition = g.feed_each([np.array(each) for each in taken])
    bodies, shapes = {}, []
    for name in ("then_branch", "else_branch"):
        with g.body() as nodes:
            y = x
            for _ in range(g.between(0, 3)):
                y = g.step(y, lambda y: len(y.shape) == len(x.shape))
            bodies[name] = body_graph(nodes, [], [g.Identity(y)])
            shapes.append(y.shape)
    return shaped(g.If(condition, **bodies), np.where(taken, *shapes))


def body_inputs(g, *kinds):
    declared = [helper.make_value_info(g.name(), kind) for kind in kinds]
    return declared, [Value(g, each.name) for each in declared]


@step(3)
def loop(g, x):
    """Carries one value, which may grow, and perhaps collects another on every trip."""
    trips = np.array(g.between(g.pick([0, 1]), 3, REQUESTS))
    last = g.pick([1, 9])
    made = np.minimum(trips, last + 1)
    collects = (made > 0).all() and g.chance(0.5)
    grows = len(x.shape) > 0 and g.chance(0.3)
    with g.body() as nodes:
        declared, (trip, _, carried) = body_inputs(g, TRIP, GOING, any_tensor(g))
        y = g.same_shape_steps(x if grows else g.keep(shaped(carried, x.shape)), 3)
        y = y + g.Cast(trip, to=element_type(g)) if g.chance(0.3) else y
        results = [g.Less(trip, np.array(last))]
        results += [g.Concat(carried, y, axis=-1) if grows else g.Tanh(y)]
        results += [g.Identity(y)] if collects else []
        body = body_graph(nodes, declared, results)
    count = g.feed_each([np.array(each) for each in trips])
    outputs = g.Loop(count, np.array(True), x, body=body, outputs=1 + collects)
    shape = with_dim(x.shape, -1, x.shape[-1] * (1 + made)) if grows else x.shape
    if not collects:
        return shaped(outputs, shape)
    g.keep(shaped(outputs[0], shape))
    g.keep(shaped(outputs[1], dims(made, *x.shape)))
    return g.pick(g.visible[-2:])


@step(2)
def scan(g, x):
    require(len(x.shape) >= 2 and x.shape[0] > 0)
    start = g.ReduceMax(x, [0], keepdims=0)
    with g.body() as nodes:
        declared, (state, row) = body_inputs(g, any_tensor(g), any_tensor(g))
        y = g.same_shape_steps(g.keep(shaped(g.Tanh(state) + row, x.shape[1:])), 2)
        body = body_graph(nodes, declared, [g.Identity(y), g.Neg(y)])
    directions = {f"scan_{end}_directions": [g.between(0, 1)] for end in ("input", "output")}
    last, rows = g.Scan(start, x, body=body, num_scan_inputs=1, outputs=2, **directions)
    g.keep(shaped(last, x.shape[1:]))
    return shaped(rows, x.shape)


@step(2)
def list_comprehension(g, x):
    """As PyTorch exports `torch.stack([f(row) for row in x])`."""
    require(len(x.shape) >= 2 and x.shape[0] > 0)
    rows = g.SplitToSequence(x, keepdims=0)
    with g.body() as nodes:
        sequence = helper.make_sequence_type_proto(any_tensor(g))
        declared, (trip, going, results) = body_inputs(g, TRIP, GOING, sequence)
        y = g.same_shape_steps(g.keep(shaped(g.SequenceAt(rows, trip), x.shape[1:])), 2)
        body = body_graph(nodes, declared, [g.Identity(going), g.SequenceInsert(results, y)])
    none = g.SequenceEmpty(dtype=element_type(g))
    results = g.Loop(g.SequenceLength(rows), np.array(True), none, body=body)
    return shaped(g.ConcatFromSequence(results, axis=0, new_axis=1), x.shape)

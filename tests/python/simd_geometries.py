"""More seeded cases, which reach each method, tail and cut of the simd backend."""

import numpy as np
from onnx import helper

from geometries import ACTIVATIONS, CHANNELS, add_convolution, add_layer


def typed_input(cases, array):
    name = f"x{len(cases.inputs)}"
    cases.inputs[name] = array
    return name


def channels_last(cases, shape):
    """A value that a pooling of single pixels leaves channels-last."""
    window = [1] * (len(shape) - 2)
    return cases.node("MaxPool", cases.value(cases.normal(shape)), kernel_shape=window)


def in_either_layout(cases, shape):
    pools = 3 <= len(shape) <= 5 and cases.chance(0.5)
    return channels_last(cases, shape) if pools else cases.value(cases.normal(shape))


def add_case(cases, op, *inputs, about, **attributes):
    cases.outputs[cases.node(op, *inputs, **attributes)] = f"{op} {about} {attributes}"


def large_convolutions(cases):
    add_convolution(cases, [7, 7], [3, 3], (1, 96, 200), pads=1)  # by panels
    add_convolution(cases, [9, 8], [1, 1], (1, 500, 330), pads=0, strides=2, batch=2)
    add_convolution(cases, [61, 50], [1, 1], (1, 20, 24), pads=0, batch=2)  # by pixels
    add_convolution(cases, [83, 60], [7, 7], (1, 3, 20), pads=3, strides=2)  # by lines
    add_convolution(cases, [3, 700], [3, 3], (1, 5, 9), pads=1, strides=[1, 2])  # by parts of one
    add_convolution(cases, [20, 23], [5, 5], (1, 37, 16), pads=24, dilations=12)
    add_convolution(cases, [900, 1], [7, 1], (1, 8, 1), pads=[9, 0, 9, 0], dilations=3)
    add_convolution(cases, [3000], [400], (1, 1, 20), pads=200, strides=160)
    add_convolution(cases, [200], [128], (2, 16, 16), pads=64)


def depthwise_convolutions(cases):
    for taps, stride in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (4, 3)]:
        for channels in (cases.pick(CHANNELS[3:8]), cases.pick(CHANNELS[8:])):
            sizes = [cases.between(taps, 9), cases.between(taps, 50)]
            add_convolution(cases, sizes, [taps, taps], (channels, 1, 1), taps // 2, stride)
    add_convolution(cases, [700], [3], (21, 1, 1), pads=9, dilations=9, batch=2)


def winograd_convolutions(cases):
    def channels():
        return 1, cases.pick([32, 40, 70, 96]), cases.pick([24, 48, 70, 130])

    for batch, dilations in [(1, 1), (2, 1), (1, [1, 2])]:
        sizes, pads = cases.between(14, 30, 2), cases.between(0, 2, 4)
        add_convolution(cases, sizes, [3, 3], channels(), pads, dilations=dilations, batch=batch)
    add_convolution(cases, [9, 301], [3, 3], (1, 32, 24), pads=1)
    for taps in (3, 4, 5, 6, 7, 9, 11, 16):
        dilation = cases.pick([1, 1, 3, 12])
        pads = cases.between(0, taps * dilation, 2)
        add_convolution(cases, [cases.between(200, 330)], [taps], channels(), pads, 1, dilation)
    add_convolution(cases, [2500], [7], (1, 32, 32), pads=3)
    add_convolution(cases, [6, 41], [1, 5], (1, 300, 64), pads=[1, 2, 0, 2])


def tiling_transposed_convolutions(cases):
    for sizes, kernel in [
        ([5, 301], [2, 2]),
        ([33], [3]),
        ([2, 3, 4], [1, 2, 3]),
        ([9, 1], [2, 1]),
    ]:
        outputs = np.multiply(sizes, kernel)
        channels = (1, cases.pick(CHANNELS), cases.pick(CHANNELS))
        add_layer(cases, "ConvTranspose", sizes, outputs, kernel, channels, 2, strides=kernel)


def deep_products(cases):
    for rows, depth, columns in [(1, 1100, 300), (330, 800, 290), (700, 40, 17)]:
        for constant in (False, True):
            a, b = cases.normal((rows, depth)), cases.normal((depth, columns), depth**-0.5)
            finish = cases.epilogue((rows, columns))
            cases.add("MatMul", cases.value(a), cases.value(b, constant), finish=finish)


def dilated_and_global_poolings(cases):
    x = cases.normal((2, 70, 9, 140))
    x[1, 3, 4, 5] = np.nan
    window = {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 2, 1, 2]}
    cases.add("MaxPool", cases.value(x), **window)
    cases.add("AveragePool", cases.value(x), count_include_pad=1, **window)
    for shape in [(2, 5, 1), (1, 600, 7, 7), (2, 19, 70, 67), (1, 3, 4, 5, 6)]:
        cases.add("GlobalAveragePool", cases.value(cases.normal(shape) + 1))
        add_case(cases, "GlobalAveragePool", channels_last(cases, shape), about=shape)


def normalisations(cases):
    for shape in [(2, 6, 1), (3, 4, 37), (1, 12, 45, 41)]:
        x = cases.value(cases.normal(shape, 2) + 5)
        vectors = [cases.value(np.abs(cases.normal(shape[1])) + 0.1) for _ in range(4)]
        cases.add("InstanceNormalization", x, *vectors[:2])
        cases.add("GroupNormalization", x, *vectors[:2], num_groups=2)
        cases.add("BatchNormalization", x, *vectors)
        add_case(cases, "BatchNormalization", channels_last(cases, shape), *vectors, about=shape)
        cases.add("RMSNormalization", x, cases.value([1.5], constant=True))
    x, scale = cases.value(cases.normal((3, 5, 7))), cases.value(cases.normal((5, 7)), True)
    cases.add("LayerNormalization", x, scale, cases.value(2.0, constant=True), axis=1)
    cases.add("RMSNormalization", x, scale, axis=1)


def attention_mask(cases, batch, heads, queries, keys):
    shape = cases.pick(
        [None, (batch, 1, 1, keys), (queries, keys), (batch, heads, queries, max(keys - 2, 1))]
    )
    if shape is None:
        return ""
    if cases.chance(0.5):
        return typed_input(cases, cases.random.random(shape) < 0.6)
    return cases.value(np.where(cases.random.random(shape) < 0.3, -np.inf, cases.normal(shape)))


def attentions(cases):
    for index in range(24):
        batch, shared = cases.between(1, 2, 2)
        heads = shared * cases.between(1, 2)
        queries, keys = (cases.between(1, cases.pick([3, 40, 210])) for _ in range(2))
        size, value_size = cases.pick(CHANNELS), cases.pick(CHANNELS)
        shapes = [(heads, queries, size), (shared, keys, size), (shared, keys, value_size)]
        attributes = {"is_causal": int(cases.chance(0.3))}
        if cases.chance(0.5):
            shapes = [(tokens, count * length) for count, tokens, length in shapes]
            attributes |= {"q_num_heads": heads, "kv_num_heads": shared, "scale": 0.4}
        inputs = [cases.value(cases.normal((batch, *shape))) for shape in shapes]
        inputs.append(attention_mask(cases, batch, heads, queries, keys))
        if index % 6 == 0:
            attributes["is_causal"] = 0
            inputs += ["", "", typed_input(cases, np.array(cases.between(0, keys, batch)))]
        add_case(cases, "Attention", *inputs, about=shapes, **attributes)


def add_recurrence(cases, op, steps, batch, **attributes):
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[op]
    depth, size, layout = cases.pick(CHANNELS), cases.pick(CHANNELS), cases.between(0, 1)
    direction = cases.pick(["forward", "reverse", "bidirectional"])
    directions = 1 + (direction == "bidirectional")
    inputs = [cases.value(cases.normal((batch, steps, depth) if layout else (steps, batch, depth)))]
    for columns in (depth, size):
        weights = cases.normal((directions, gates * size, columns), 0.5 * columns**-0.5)
        inputs.append(cases.value(weights, constant=True))
    state = (batch, directions, size) if layout else (directions, batch, size)
    optional = [cases.value(cases.normal((directions, 2 * gates * size)))]
    optional.append(typed_input(cases, np.array(cases.between(0, steps, batch), np.int32)))
    optional += [cases.value(cases.normal(state)) for _ in range(states)]
    inputs += [name if cases.chance(0.6) else "" for name in optional]
    outputs = [f"{op}{len(cases.nodes)}_{index}" for index in range(1 + states)]
    attributes |= {"hidden_size": size, "direction": direction, "layout": layout}
    cases.nodes.append(helper.make_node(op, inputs, outputs, **attributes))
    cases.outputs |= dict.fromkeys(outputs, f"{op} {steps} {batch} {attributes}")


def recurrences(cases):
    for steps, batch in [(1, 1), (60, 1), (9, 3), (14, 19), (0, 2)]:
        add_recurrence(cases, "RNN", steps, batch)
        add_recurrence(cases, "LSTM", steps, batch)
        for variant in (0, 1):
            add_recurrence(cases, "GRU", steps, batch, linear_before_reset=variant)


def resizes(cases):
    for _ in range(40):
        shape = (
            cases.between(1, 2),
            cases.pick(CHANNELS),
            *cases.between(2, 20, cases.pick([1, 2, 2, 3])),
        )
        shape = shape if len(shape) < 5 else (1, shape[1], 3, 4, shape[4])
        scales = [
            1,
            cases.pick([1, 1, 1, 2]),
            *(cases.pick([0.5, 1, 1.04, 2, 2.7]) for _ in shape[2:]),
        ]
        mode = cases.pick(["nearest", "linear", "cubic"])
        coordinates = cases.pick(
            ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        )
        add_case(
            cases,
            "Resize",
            in_either_layout(cases, shape),
            "",
            cases.value(scales, constant=cases.chance(0.7)),
            about=(shape, scales),
            mode=mode,
            coordinate_transformation_mode=coordinates,
            nearest_mode=cases.pick(["floor", "round_prefer_ceil"]),
            antialias=int(mode != "nearest" and cases.chance(0.3)),
        )


def transposes(cases):
    shapes = [cases.between(1, cases.pick([3, 9]), cases.between(1, 5)) for _ in range(30)]
    for shape in [*shapes, (131, 203), (3, 5000), (2, 70, 3, 41), (3, 2, 4100)]:
        order = cases.random.permutation(len(shape)).tolist()
        cases.add("Transpose", cases.value(cases.normal(shape)), perm=order)


def concatenations(cases):
    for batch, *sizes in [(1, 3, 2), (2, 70, 61), (1, 2, 3, 4)]:
        shapes = [(batch, channels, *sizes) for channels in (5, 0, 24, 1)]
        for layouts in (channels_last, in_either_layout):
            add_case(cases, "Concat", *(layouts(cases, x) for x in shapes), about=shapes, axis=1)
        dying = [cases.node("Neg", cases.value(cases.normal(shape))) for shape in shapes]
        cases.outputs[cases.node("Neg", cases.node("Concat", *dying, axis=1))] = (
            f"in place {shapes}"
        )


def random_shape(cases):
    return cases.pick(
        [(), (5,), (3, 1100), (2, 24, 31, 30), (2, 3, 40, 41), (1, 1030, 2, 3), (3, 17, 9)]
    )


def broadcast_operand(cases, shape):
    kept = [size if cases.chance(0.6) else 1 for size in shape]
    kept = cases.pick([kept, kept, kept[cases.between(0, len(kept)) :], shape])
    return in_either_layout(cases, kept)


def broadcasts(cases):
    for _ in range(50):
        shape, op = random_shape(cases), cases.pick(["Add", "Sub", "Mul", "Div", "PRelu"])
        whole = op == "PRelu" or cases.chance(0.5)
        left = in_either_layout(cases, shape) if whole else broadcast_operand(cases, shape)
        add_case(cases, op, left, broadcast_operand(cases, shape), about=shape)


def chains(cases):
    for _ in range(25):
        shape = random_shape(cases)
        # The first dies with the chain, so the result may take its place.
        first = cases.node("Neg", in_either_layout(cases, shape))
        others = [
            first,
            cases.value(1.5, True),
            *(broadcast_operand(cases, shape) for _ in range(3)),
        ]
        value = cases.node("Mul", first, others[1])
        for _ in range(cases.between(1, 9)):
            pair = [value, cases.pick(others)][:: cases.pick([1, -1])]
            binary = (
                cases.node(cases.pick(["Add", "Sub", "Mul"]), *pair) if cases.chance(0.6) else None
            )
            value = binary or cases.activate(value, cases.pick(ACTIVATIONS))
        cases.outputs[value] = f"a chain over {shape}"


def more_empty_inputs(cases):
    add_convolution(cases, [0, 5], [3, 3], (16, 1, 1), pads=2)
    add_convolution(cases, [5, 0], [3, 3], (16, 1, 1), pads=2)
    add_convolution(cases, [0, 40], [3, 3], (1, 64, 64), pads=8)
    queries, nothing = cases.value(np.ones((1, 2, 3, 4))), cases.value(np.ones((1, 2, 0, 4)))
    cases.add("Attention", queries, nothing, nothing)
    cases.add("Attention", nothing, queries, queries)
    cases.add("GlobalAveragePool", cases.value(np.ones((0, 2, 3, 4))))
    cases.add("Transpose", nothing)
    cases.add("Mul", nothing, cases.value(np.ones(4)))
    cases.add("LayerNormalization", nothing, cases.value(np.ones(4), constant=True))

"""Seeded convolutional graphs, whose tensors are large enough to be worth tiling."""

import math
import random
from dataclasses import dataclass

import numpy as np

from graphs import Graph, Value

LEAST_ELEMENTS, MOST_ELEMENTS = 60_000, 400_000
COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@dataclass
class Image:
    value: Value
    shape: list[int]

    @property
    def channels(self):
        return self.shape[1]

    @property
    def sizes(self):
        return self.shape[2:]

    def like(self, value, channels=None, sizes=None):
        return Image(value, [self.shape[0], channels or self.channels, *(sizes or self.sizes)])


class Builder:
    """Each step takes an image and gives another."""

    def __init__(self, seed):
        self.g = Graph(seed=seed)
        self.random = random.Random(seed)
        self.earlier = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def each(self, x, *choices):
        return [self.pick(*choices) for _ in x.sizes]

    def weights(self, *shape, fan):
        return self.g.constant(self.g.array(*shape) * np.float32(2 / math.sqrt(fan)))

    def window(self, x, strides):
        kernel = [
            min(k, size) for k, size in zip(self.each(x, 1, 2, 3, 3, 5), x.sizes, strict=True)
        ]
        dilations = [self.pick(1, 1, 2, 3) if size > 15 else 1 for size in x.sizes]
        reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
        pads = [self.random.randrange(k) for k in 2 * kernel]
        attributes = {"kernel_shape": kernel, "dilations": dilations, "strides": strides}
        return attributes | {"pads": pads}, reach

    def slid(self, x, window, reach):
        pads, rank = window["pads"], len(x.sizes)
        return [
            (size + pads[i] + pads[rank + i] - reach[i]) // window["strides"][i] + 1
            for i, size in enumerate(x.sizes)
        ]

    def conv(self, x, same=False, channels=None):
        window, reach = self.window(x, self.each(x, 1) if same else self.each(x, 1, 1, 2, 3))
        if same:
            before = [self.random.randrange(size) for size in reach]
            window["pads"] = before + [r - 1 - b for r, b in zip(reach, before, strict=True)]
        elif self.random.random() < 0.2:  # some windows meet nothing but padding
            window["pads"] = [pad + 6 for pad in window["pads"]]
        groups = self.pick(1, 1, x.channels) if channels in (None, x.channels) else 1
        channels = channels or (self.pick(4, 7, 12, 16) if groups == 1 else groups)
        shape = (channels, x.channels // groups, *window["kernel_shape"])
        weights = self.weights(*shape, fan=math.prod(shape[1:]))
        y = self.g.Conv(x.value, weights, self.g.weight(channels), group=groups, **window)
        return x.like(y, channels, self.slid(x, window, reach))

    def transposed(self, x):
        window, reach = self.window(x, self.each(x, 1, 2, 2, 3))
        extra = [self.random.randrange(stride) for stride in window["strides"]]
        channels, pads, rank = self.pick(3, 4, 8), window["pads"], len(x.sizes)
        weights = self.weights(x.channels, channels, *window["kernel_shape"], fan=3 * x.channels)
        y = self.g.ConvTranspose(
            x.value, weights, self.g.weight(channels), output_padding=extra, **window
        )
        sizes = [
            (size - 1) * window["strides"][i] + reach[i] + extra[i] - pads[i] - pads[rank + i]
            for i, size in enumerate(x.sizes)
        ]
        return x.like(y, channels, sizes)

    def pool(self, x):
        window, reach = self.window(x, self.each(x, 1, 1, 2))
        if self.pick(True, False):
            y = self.g.MaxPool(x.value, **window)
        else:
            y = self.g.AveragePool(x.value, count_include_pad=self.pick(0, 1), **window)
        return x.like(y, sizes=self.slid(x, window, reach))

    def resize(self, x, sizes=None):
        mode = self.pick("nearest", "nearest", "linear", "cubic")
        how = {
            "mode": mode,
            "coordinate_transformation_mode": self.pick(*COORDINATES),
            "nearest_mode": self.pick(*ROUNDINGS),
            "antialias": mode != "nearest" and self.pick(0, 0, 1),
        }
        if sizes:
            y = self.g.Resize(x.value, None, None, [*x.shape[:2], *sizes], **how)
            return x.like(y, sizes=sizes)
        scales = np.float32([1, 1, *self.each(x, 0.3, 0.5, 0.7, 1, 1.5, 2, 2)])
        sizes = [int(np.float32(size) * s) for size, s in zip(x.sizes, scales[2:], strict=True)]
        return x.like(self.g.Resize(x.value, None, scales, **how), sizes=sizes)

    def pad(self, x):
        before, after = self.each(x, -1, 0, 1, 4), self.each(x, -1, 0, 2, 5)
        mode = self.pick("constant", "reflect", "edge", "wrap")
        y = self.g.Pad(x.value, [0, 0, *before, 0, 0, *after], 0.5, mode=mode)
        return x.like(y, sizes=list(map(sum, zip(x.sizes, before, after, strict=True))))

    def crop(self, x):
        starts, steps = self.each(x, 0, 1, 3), self.each(x, 1, 1, 2)
        axes = list(range(2, len(x.shape)))
        y = self.g.Slice(x.value, starts, [-1] * len(axes), axes, steps)
        ranges = map(range, starts, [size - 1 for size in x.sizes], steps)
        return x.like(y, sizes=list(map(len, ranges)))

    def activation(self, x):
        return x.like(self.g.node(self.pick("Relu", "Tanh", "LeakyRelu", "HardSwish"), x.value))

    def normalisation(self, x):
        g, count = self.g, x.channels
        forms = [
            lambda: g.BatchNormalization(
                x.value, *(g.weight(count) for _ in range(3)), np.ones(count, "f")
            ),
            lambda: g.InstanceNormalization(x.value, g.weight(count), g.weight(count)),
            lambda: g.Softmax(x.value, axis=self.random.randrange(1, len(x.shape))) * 8,
            lambda: x.value - g.ReduceMean(x.value, [self.random.randrange(len(x.shape))]) / 2,
            lambda: x.value * g.weight(*(self.pick(1, size) for size in x.sizes)),
        ]
        return x.like(self.pick(*forms)())

    def residual(self, x):
        branch = self.conv(self.activation(self.conv(x, True)), True, x.channels)
        return x.like(branch.value + x.value)

    def skip(self, x):
        other = self.resize(self.random.choice(self.earlier), x.sizes)
        y = self.g.Concat(x.value, other.value, axis=1)
        return x.like(y, x.channels + other.channels)

    def join(self, x):
        axis = self.random.randrange(2, len(x.shape))
        y = self.g.Concat(x.value, self.activation(x).value, axis=axis)
        return Image(y, [size * (1 + (i == axis)) for i, size in enumerate(x.shape)])

    def split(self, x):
        half = x.channels // 2
        left, right = self.g.Split(x.value, [half, x.channels - half], axis=1, outputs=2)
        right = self.conv(x.like(right, x.channels - half), True, 5)
        return x.like(self.g.Concat(right.value, left, axis=1), half + 5)

    def excite(self, x):
        """A widening is what is worth computing twice."""
        x = self.conv(x, True, self.pick(x.channels, 3 * x.channels))
        summary = self.g.node(self.pick("GlobalAveragePool", "GlobalMaxPool"), x.value)
        return self.conv(x.like(x.value * self.g.Sigmoid(summary)), True, 4)

    def mix(self, x):
        """A layer over the channels, as in a transformer."""
        rank, g = len(x.shape), self.g
        rows = g.Transpose(x.value, perm=[0, *range(2, rank), 1])
        rows = g.MatMul(rows, self.weights(x.channels, 9, fan=x.channels)) + g.weight(9)
        rows = g.LayerNormalization(rows, g.weight(9), g.weight(9), epsilon=0.1)
        return x.like(g.Transpose(rows, perm=[0, rank - 1, *range(1, rank - 1)]), 9)

    STEPS = (conv, conv, conv, transposed, pool, resize, pad, crop, activation, normalisation,
             residual, skip, join, split, excite, mix)  # fmt: skip

    def first_image(self):
        rank, batch = self.pick(1, 2, 2, 2, 3), self.pick(1, 1, 1, 2, 5)
        side = (LEAST_ELEMENTS / (4 * batch)) ** (1 / rank)
        shape = [batch, 4, *(int(side * self.random.uniform(1, 1.5)) for _ in range(rank))]
        return Image(self.g.input(*shape, dims=self.pick(None, ["N", 4, *"DHW"[:rank]])), shape)

    def advance(self, x):
        """Takes a step back if its result is too small or too large."""
        while True:
            count = len(self.g.nodes)
            y = self.pick(*self.STEPS)(self, x)
            if LEAST_ELEMENTS <= math.prod(y.shape) <= MOST_ELEMENTS and min(y.sizes) > 7:
                return y
            del self.g.nodes[count:]


def draw(seed):
    """A model and its inputs. Its last result is small, so that its peak is a matter of tiles."""
    builder = Builder(seed)
    x = builder.first_image()
    for _ in range(builder.random.randint(3, 9)):
        builder.earlier.append(x)
        x = builder.advance(x)
    results = [builder.conv(x, channels=1).value]
    if builder.random.random() < 0.2:
        results.append(builder.random.choice([*builder.earlier[1:], x]).value)
    return builder.g.model(tuple(results)), builder.g.feeds


class OneOp(Builder):
    """One op on an image of a few heavy rows. Its tiles are a row or two, so many of them lie in
    padding, between strides or past the input's end."""

    def stout_image(self, elements):
        sizes = [self.random.randint(6, 13) for _ in range(self.pick(1, 2, 2))]
        shape = [1, 4 * (elements // 4 // math.prod(sizes)), *sizes]
        return Image(self.g.Tanh(self.g.input(*shape)), shape)

    def any_window(self, x):
        window, _ = self.window(x, self.each(x, 1, 2, 3, 4))
        window["dilations"] = [self.pick(1, 2) if k < 4 else 1 for k in window["kernel_shape"]]
        if self.random.random() < 0.25:
            del window["pads"]
            window["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        return window

    def conv(self, x):
        window = self.any_window(x)
        if "pads" in window:
            window["pads"] = [pad + self.pick(0, 0, 7) for pad in window["pads"]]
        channels, groups = self.pick((x.channels, x.channels), (2, 1))
        weights = self.weights(channels, x.channels // groups, *window["kernel_shape"], fan=9)
        return self.g.Conv(x.value, weights, self.g.weight(channels), group=groups, **window)

    def transposed(self, x):
        window = self.any_window(x)
        strides, groups = window["strides"], self.pick(1, x.channels)
        if self.pick(True, False):
            window["output_padding"] = [self.random.randrange(stride) for stride in strides]
        else:  # which crops the result, or extends it with negative pads
            window["output_shape"] = [
                size * stride + self.pick(-3, 0, 5)
                for size, stride in zip(x.sizes, strides, strict=True)
            ]
        weights = self.weights(x.channels, 1, *window["kernel_shape"], fan=9)
        return self.g.ConvTranspose(x.value, weights, self.g.weight(groups), group=groups, **window)

    def pool(self, x):
        window = self.any_window(x) | {"ceil_mode": self.pick(0, 1, 1)}
        op = self.pick("MaxPool", "AveragePool", "AveragePool", "LpPool")
        counting = {"count_include_pad": self.pick(0, 1)} if op == "AveragePool" else {}
        return self.g.node(op, x.value, **window, **counting)

    def resize(self, x):
        mode = self.pick("nearest", "linear", "cubic")
        how = {
            "mode": mode,
            "coordinate_transformation_mode": self.pick(*COORDINATES),
            "nearest_mode": self.pick(*ROUNDINGS),
            "antialias": mode != "nearest" and self.pick(0, 1),
            "exclude_outside": mode != "nearest" and self.pick(0, 1),
            "axes": list(range(-len(x.sizes), 0)),
        }
        if self.pick(True, False):
            scales = np.float32(self.each(x, 0.34, 0.6, 1, 1.05, 1.7, 3))
            return self.g.Resize(x.value, None, scales, **how)
        policy = self.pick("stretch", "not_larger", "not_smaller")
        sizes = [size + self.pick(-3, 0, 1, 9) for size in x.sizes]
        return self.g.Resize(x.value, None, None, sizes, keep_aspect_ratio_policy=policy, **how)

    def pad(self, x):
        """Some widths are more than the image has to reflect."""
        pads = self.each(x, -2, 0, 3, 15) + self.each(x, -3, 0, 2, 15)
        mode = self.pick("constant", "reflect", "reflect", "edge", "wrap")
        return self.g.Pad(x.value, pads, 0.5, list(range(-len(x.sizes), 0)), mode=mode)

    def crop(self, x):
        bounds = self.each(x, -99, -5, 0, 2), self.each(x, -1, 99)
        return self.g.Slice(x.value, *bounds, list(range(-len(x.sizes), 0)), self.each(x, 1, 2, 3))

    def join(self, x):
        axis = self.random.randrange(1, len(x.shape))
        parts = [self.g.Slice(x.value, [2], [self.pick(2, 3, 99)], [axis]) for _ in range(2)]
        return self.g.Concat(parts[0], self.g.Neg(x.value), parts[1], axis=axis)

    STEPS = (conv, transposed, transposed, pool, pool, resize, pad, crop, join)


def draw_one_op(seed, elements=80_000):
    builder = OneOp(seed)
    g = builder.g
    y = builder.pick(*builder.STEPS)(builder, builder.stout_image(elements))
    return g.model(g.ReduceL2(y + 1, [1])), g.feeds

"""A text encoder and a vocoder, of any batch and length."""

import math
from functools import reduce

import numpy as np
import onnx

from models.builder import Builder, Weights

VOCABULARY = 30522
WIDTH = 384
HEADS = 12
LAYERS = 6
MEL_BANDS = 80


class Encoder(Builder):
    """Spells attention and GELU in primitive ops, as exporters do."""

    def linear(self, name: str, x: str, before: int = WIDTH, after: int = WIDTH) -> str:
        matrix = self.weight(f"{name}.weight", (before, after), 1 / math.sqrt(before))
        bias = self.weight(f"{name}.bias", (after,), 0.02)
        return self.op("Add", self.op("MatMul", x, matrix), bias)

    def normalise(self, name: str, x: str) -> str:
        scale = self.weight(f"{name}.scale", (WIDTH,), 0.05, mean=1)
        shift = self.weight(f"{name}.shift", (WIDTH,), 0.05)
        return self.op("LayerNormalization", x, scale, shift, axis=-1)

    def reshape_features(self, x: str, *dims: int) -> str:
        return self.op("Reshape", x, self.constant([0, 0, *dims], np.int64))

    def attention(self, name: str, x: str) -> str:
        heads_first = [0, 2, 1, 3]

        def project(role: str, order: list[int]) -> str:
            y = self.reshape_features(self.linear(f"{name}.{role}", x), HEADS, WIDTH // HEADS)
            return self.op("Transpose", y, perm=order)

        scores = self.op("MatMul", project("query", heads_first), project("key", [0, 2, 3, 1]))
        scores = self.op("Div", scores, self.constant(math.sqrt(WIDTH // HEADS)))
        shares = self.op("Softmax", scores, axis=-1)
        mixed = self.op("MatMul", shares, project("value", heads_first))
        merged = self.reshape_features(self.op("Transpose", mixed, perm=heads_first), WIDTH)
        return self.linear(f"{name}.output", merged)

    def feed_forward(self, name: str, x: str) -> str:
        y = self.linear(f"{name}.up", x, after=4 * WIDTH)
        erf = self.op("Erf", self.op("Div", y, self.constant(math.sqrt(2))))
        doubled = self.op("Mul", y, self.op("Add", erf, self.constant(1)))
        gelu = self.op("Mul", doubled, self.constant(0.5))
        return self.linear(f"{name}.down", gelu, before=4 * WIDTH)


def encoder(weights: Weights) -> onnx.ModelProto:
    """A transformer the size of MiniLM-L6."""
    net = Encoder(weights, "ids", ["N", "S"], onnx.TensorProto.INT64)
    table = net.weight("embedding", (VOCABULARY, WIDTH), 1)
    x = net.normalise("embedding", net.op("Gather", table, net.input))
    for layer in range(LAYERS):
        for part in (net.attention, net.feed_forward):
            name = f"{layer}.{part.__name__}"
            x = net.normalise(name, net.op("Add", part(name, x), x))
    return net.finish(x, ["N", "S", WIDTH])


class Vocoder(Builder):
    def activate(self, x: str) -> str:
        return self.op("LeakyRelu", x, alpha=0.1)

    def conv(
        self,
        name: str,
        x: str,
        channels: tuple[int, int],
        taps: int,
        dilation: int = 1,
        gain: float = 1.0,
    ) -> str:
        before, after = channels
        deviation = gain / math.sqrt(before * taps)
        kernel = self.weight(f"{name}.weight", (after, before, taps), deviation)
        bias = self.weight(f"{name}.bias", (after,), 0.02)
        reach = dilation * (taps - 1) // 2
        return self.op("Conv", x, kernel, bias, dilations=[dilation], pads=[reach, reach])

    def upsample(self, name: str, x: str, channels: int, factor: int) -> str:
        """Makes `x` longer by `factor`, from twice as many channels."""
        shape = (2 * channels, channels, 2 * factor)
        kernel = self.weight(f"{name}.weight", shape, 1 / math.sqrt(4 * channels))
        bias = self.weight(f"{name}.bias", (channels,), 0.02)
        return self.op("ConvTranspose", x, kernel, bias, pads=2 * [factor // 2], strides=[factor])

    def residual_stack(self, name: str, x: str, channels: int, taps: int) -> str:
        same = (channels, channels)
        for dilation in (1, 3, 5):
            y = self.conv(f"{name}.{dilation}.dilated", self.activate(x), same, taps, dilation)
            y = self.conv(f"{name}.{dilation}.plain", self.activate(y), same, taps, gain=0.5)
            x = self.op("Add", y, x)
        return x


def vocoder(weights: Weights) -> onnx.ModelProto:
    """A generator the size of HiFi-GAN V2, which makes 256 samples from each frame."""
    net = Vocoder(weights, "mel", ["N", MEL_BANDS, "T"])
    x = net.conv("first", net.input, (MEL_BANDS, 128), 7)
    for channels, factor in {64: 8, 32: 8, 16: 2, 8: 2}.items():
        longer = net.upsample(f"{channels}.up", net.activate(x), channels, factor)
        stacks = (net.residual_stack(f"{channels}.{k}", longer, channels, k) for k in (3, 7, 11))
        x = net.op("Div", reduce(lambda a, b: net.op("Add", a, b), stacks), net.constant(3))
    sound = net.op("Tanh", net.conv("last", net.activate(x), (8, 1), 7))
    return net.finish(sound, ["N", 1, "samples"])

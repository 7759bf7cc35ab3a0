"""Image classifiers, of any batch and image size, with batch normalisation left unfused."""

import math

import onnx

from models.builder import Builder, Weights

CLASSES = 1000
STAGE_DEPTHS = (3, 4, 6, 3)  # of ResNet-50


class Classifier(Builder):
    """Names weights as the checkpoint of microsoft/resnet-50 does."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, "x", ["N", 3, "H", "W"])

    def normalised_conv(
        self,
        name: str,
        x: str,
        channels: tuple[int, int],
        side: int = 1,
        stride: int = 1,
        groups: int = 1,
        gain: float = 1.0,
    ) -> str:
        """`channels` is (in, out). A `gain` under 1 keeps seeded residual sums from growing."""
        shape = (channels[1], channels[0] // groups, side, side)
        deviation = math.sqrt(2 / math.prod(shape[1:]))
        kernel = self.weight(f"{name}.convolution.weight", shape, deviation)
        y = self.op("Conv", x, kernel, group=groups, pads=4 * [side // 2], strides=[stride, stride])
        parts = {
            "weight": (gain / 20, gain),
            "bias": (0.1, 0.0),
            "running_mean": (0.1, 0.0),
            "running_var": (0.1, 1.0),
        }
        statistics = [
            self.weight(f"{name}.normalization.{part}", shape[:1], *spread)
            for part, spread in parts.items()
        ]
        return self.op("BatchNormalization", y, *statistics)

    def finish_with_logits(self, features: str, channels: int) -> onnx.ModelProto:
        pooled = self.op("Flatten", self.op("GlobalAveragePool", features))
        matrix = self.weight("classifier.1.weight", (CLASSES, channels), 1 / math.sqrt(channels))
        bias = self.weight("classifier.1.bias", (CLASSES,), 0.02)
        return self.finish(self.op("Gemm", pooled, matrix, bias, transB=1), ["N", CLASSES])


def bottleneck(net: Classifier, name: str, x: str, channels: tuple[int, int], stride: int) -> str:
    before, after = channels
    narrow = after // 4
    y = net.normalised_conv(f"{name}.layer.0", x, (before, narrow))
    y = net.normalised_conv(f"{name}.layer.1", net.op("Relu", y), (narrow, narrow), 3, stride)
    y = net.normalised_conv(f"{name}.layer.2", net.op("Relu", y), (narrow, after), gain=0.3)
    if before != after:
        x = net.normalised_conv(f"{name}.shortcut", x, channels, stride=stride, gain=0.7)
    return net.op("Relu", net.op("Add", y, x))


def resnet50(weights: Weights) -> onnx.ModelProto:
    """Version 1.5, which strides in the 3x3 convolutions."""
    net = Classifier(weights)
    channels = 64
    x = net.normalised_conv("resnet.embedder.embedder", net.input, (3, channels), 7, stride=2)
    x = net.op("MaxPool", net.op("Relu", x), kernel_shape=[3, 3], pads=4 * [1], strides=[2, 2])
    for stage, depth in enumerate(STAGE_DEPTHS):
        for layer in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{layer}"
            width = 256 << stage
            x = bottleneck(net, name, x, (channels, width), 2 if stage > 0 and layer == 0 else 1)
            channels = width
    return net.finish_with_logits(x, channels)


def relu6(net: Builder, x: str) -> str:
    return net.op("Clip", x, net.constant(0), net.constant(6))


def inverted_residual(
    net: Classifier, name: str, x: str, channels: tuple[int, int], stride: int, expansion: int
) -> str:
    before, after = channels
    wide = before * expansion
    y = x
    if wide != before:
        y = relu6(net, net.normalised_conv(f"{name}.expand", y, (before, wide)))
    y = relu6(net, net.normalised_conv(f"{name}.depthwise", y, (wide, wide), 3, stride, wide))
    y = net.normalised_conv(f"{name}.project", y, (wide, after), gain=0.6)
    return net.op("Add", x, y) if before == after else y


def mobilenetv2(weights: Weights) -> onnx.ModelProto:
    depths = {16: 1, 24: 2, 32: 3, 64: 4, 96: 3, 160: 3, 320: 1}  # by the stage's width
    halving_widths = {24, 32, 64, 160}
    net = Classifier(weights)
    channels = 32
    x = relu6(net, net.normalised_conv("stem", net.input, (3, channels), 3, stride=2))
    for stage, (width, depth) in enumerate(depths.items()):
        for layer in range(depth):
            stride = 2 if layer == 0 and width in halving_widths else 1
            expansion = 6 if stage > 0 else 1
            x = inverted_residual(net, f"{stage}.{layer}", x, (channels, width), stride, expansion)
            channels = width
    x = relu6(net, net.normalised_conv("head", x, (channels, 1280)))
    return net.finish_with_logits(x, 1280)


def tiny(weights: Weights) -> onnx.ModelProto:
    """One block of a ResNet, for tests that load a model many times or run it under Valgrind."""
    net = Classifier(weights)
    x = net.op("Relu", net.normalised_conv("stem", net.input, (3, 16), 3))
    x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return net.finish_with_logits(bottleneck(net, "block", x, (16, 64), 1), 64)

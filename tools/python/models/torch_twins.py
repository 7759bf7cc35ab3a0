"""The seeded ResNet-50 and encoder as PyTorch's users would write them, with the same weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch.nn import functional

from models.sequence import HEADS, LAYERS, WIDTH
from models.vision import STAGE_DEPTHS

Tensor = Any  # PyTorch is not installed where types are checked
Weights = dict[str, Tensor]


def read_weights(model: Path, device: str, dtype: Any) -> Weights:
    return {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor)).to(device, dtype)
        for tensor in onnx.load(model).graph.initializer
    }


def resnet50(weights: Weights) -> Callable[[Tensor], Tensor]:
    """Channels last, with batch normalisation folded in, which is as fast as eager mode gets."""
    layers = {}
    for key, kernel in weights.items():
        if key.endswith(".convolution.weight"):
            name = key.removesuffix(".convolution.weight")
            scale, shift, mean, variance = (
                weights[f"{name}.normalization.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            factor = scale / (variance + 1e-5).sqrt()
            folded = kernel * factor.view(-1, 1, 1, 1)
            layers[name] = (
                folded.contiguous(memory_format=torch.channels_last),
                shift - mean * factor,
            )

    def conv(name: str, x: Tensor, stride: int = 1) -> Tensor:
        kernel, bias = layers[name]
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

    def forward(image: Tensor) -> Tensor:
        matrix, bias = weights["classifier.1.weight"], weights["classifier.1.bias"]
        x = image.to(matrix.dtype, memory_format=torch.channels_last)
        x = functional.max_pool2d(conv("resnet.embedder.embedder", x, 2).relu_(), 3, 2, 1)
        for stage, depth in enumerate(STAGE_DEPTHS):
            for layer in range(depth):
                name = f"resnet.encoder.stages.{stage}.layers.{layer}"
                stride = 2 if stage > 0 and layer == 0 else 1
                y = conv(f"{name}.layer.1", conv(f"{name}.layer.0", x).relu_(), stride).relu_()
                shortcut = conv(f"{name}.shortcut", x, stride) if layer == 0 else x
                x = conv(f"{name}.layer.2", y).add_(shortcut).relu_()
        return functional.linear(x.mean((2, 3)), matrix, bias).float()

    return forward


def encoder(weights: Weights) -> Callable[[Tensor], Tensor]:
    """With PyTorch's own fused attention."""

    def linear(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"].t(), weights[f"{name}.bias"])

    def normalise(name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"{name}.scale"], weights[f"{name}.shift"]
        return functional.layer_norm(x, (WIDTH,), scale, shift)

    def forward(ids: Tensor) -> Tensor:
        x = normalise("embedding", functional.embedding(ids, weights["embedding"]))
        for layer in range(LAYERS):
            name = f"{layer}.attention"
            heads = (
                linear(f"{name}.{role}", x).unflatten(2, (HEADS, -1)).transpose(1, 2)
                for role in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
            x = normalise(name, linear(f"{name}.output", mixed) + x)
            name = f"{layer}.feed_forward"
            x = normalise(
                name, linear(f"{name}.down", functional.gelu(linear(f"{name}.up", x))) + x
            )
        return x.float()

    return forward

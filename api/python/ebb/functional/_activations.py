"""Activations that have options, or no place among the methods of a tensor."""

from ebb._eager.arithmetic import clamp, where
from ebb._eager.operands import Tensor
from ebb._native import call


def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    return call("LeakyRelu", input, alpha=float(negative_slope))


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`weight` has one slope, or one for each channel."""
    shape = (-1, *(1,) * (input.ndim - 2)) if input.ndim else ()
    return call("PRelu", input, weight.reshape(shape))


def relu6(input: Tensor) -> Tensor:
    return clamp(input, 0, 6)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    return clamp(input, min_val, max_val)


def elu(input: Tensor, alpha: float = 1.0) -> Tensor:
    return call("Elu", input, alpha=float(alpha))


def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    return call("Celu", input, alpha=float(alpha))


def selu(input: Tensor) -> Tensor:
    return call("Selu", input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return call("Gelu", input, approximate=approximate)


def silu(input: Tensor) -> Tensor:
    return call("Swish", input)


def mish(input: Tensor) -> Tensor:
    return call("Mish", input)


def softplus(input: Tensor, beta: float = 1.0) -> Tensor:
    return call("Softplus", input) if beta == 1 else call("Softplus", input * beta) / beta


def softsign(input: Tensor) -> Tensor:
    return call("Softsign", input)


def logsigmoid(input: Tensor) -> Tensor:
    return -softplus(-input)


def hardsigmoid(input: Tensor) -> Tensor:
    return call("HardSigmoid", input, alpha=1 / 6, beta=0.5)


def hardswish(input: Tensor) -> Tensor:
    return call("HardSwish", input)


def threshold(input: Tensor, threshold: float, value: float) -> Tensor:
    return where(input <= threshold, value, input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    values, gates = input._runtime.call("Split", 2, input, (input.size(dim) // 2,) * 2, axis=dim)
    return values * gates.sigmoid()

"""Normalisations. The channels are dim 1."""

from collections.abc import Sequence

import numpy as np

from ebb._eager.grad_mode import no_grad
from ebb._eager.operands import FLOAT32, FLOAT64, Dims, Shape, Tensor, narrowed, widened
from ebb._errors import InputError
from ebb._native import call


def _or_filled(given: Tensor | None, input: Tensor, shape: Shape, value: int) -> Tensor:
    return input.new_full(shape, value) if given is None else given


def _stash_type(input: Tensor) -> int:
    return FLOAT64 if input._type == FLOAT64 else FLOAT32


def _last_dims(input: Tensor, normalized_shape: Dims) -> Shape:
    shape = (
        tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    )
    if not shape or input.shape[-len(shape) :] != shape:
        raise InputError(f"shape {input.shape} does not end with {shape}")
    return shape


def _channels(input: Tensor) -> Shape:
    if input.ndim < 2:
        raise InputError(f"shape {input.shape} has no channels")
    return input.shape[1:2]


def layer_norm(
    input: Tensor,
    normalized_shape: Dims,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    shape = _last_dims(input, normalized_shape)
    scale = _or_filled(weight, input, shape, 1)
    return call(
        "LayerNormalization",
        input,
        scale,
        bias,
        axis=-len(shape),
        epsilon=float(eps),
        stash_type=_stash_type(input),
    )


def rms_norm(
    input: Tensor, normalized_shape: Dims, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    shape = _last_dims(input, normalized_shape)
    if eps is None:
        eps = float(np.finfo(np.float64 if input._type == FLOAT64 else np.float32).eps)
    scale = _or_filled(weight, input, shape, 1)
    return call(
        "RMSNormalization",
        input,
        scale,
        axis=-len(shape),
        epsilon=float(eps),
        stash_type=_stash_type(input),
    )


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    shape = _channels(input)
    scale, shift = _or_filled(weight, input, shape, 1), _or_filled(bias, input, shape, 0)
    return call(
        "GroupNormalization",
        input,
        scale,
        shift,
        num_groups=num_groups,
        epsilon=float(eps),
        stash_type=_stash_type(input),
    )


def instance_norm(
    input: Tensor, *, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """By each sample's own statistics: it keeps no running ones."""
    shape = _channels(input)
    scale, shift = _or_filled(weight, input, shape, 1), _or_filled(bias, input, shape, 0)
    return call("InstanceNormalization", input, scale, shift, epsilon=float(eps))


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """In training it uses the batch's statistics, and moves the running ones towards them."""
    shape = _channels(input)
    if not training:
        if running_mean is None or running_var is None:
            raise InputError("outside training, batch_norm needs running_mean and running_var")
        scale, shift = _or_filled(weight, input, shape, 1), _or_filled(bias, input, shape, 0)
        # Copies, so that a training step before backward does not change what this one saved.
        statistics = running_mean.clone(), running_var.clone()
        return call("BatchNormalization", input, scale, shift, *statistics, epsilon=float(eps))

    count = input.numel() // max(shape[0], 1)
    if count < 2:
        raise InputError(
            f"training needs more than one value in a channel, not shape {input.shape}"
        )
    for given in (running_mean, running_var, weight, bias):
        if given is not None and given.shape != shape:
            raise InputError(f"there are {shape[0]} channels, but a tensor of shape {given.shape}")

    def along_channels(vector: Tensor) -> Tensor:
        return vector.reshape(*shape, *(1,) * (input.ndim - 2)) if input.ndim > 2 else vector

    axes = (0, *range(2, input.ndim))
    wide = widened(input)
    mean = call("ReduceMean", wide, axes, keepdims=0)
    centred = wide - along_channels(mean)
    variance = call("ReduceSumSquare", centred, axes, keepdims=0) / count
    with no_grad():
        if running_mean is not None:
            running_mean.copy_(running_mean + (mean - running_mean) * momentum)
        if running_var is not None:
            unbiased_share = momentum * count / (count - 1)
            running_var.copy_(running_var * (1 - momentum) + variance * unbiased_share)
    gain = (1 if weight is None else weight) / (variance + eps).sqrt()
    result = centred * along_channels(gain)
    return narrowed(result if bias is None else result + along_channels(bias), input)


def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    return input / input.norm(p, dim, True).clamp(eps)

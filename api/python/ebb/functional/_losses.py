"""Losses. `reduction` is "mean", "sum" or "none"."""

from ebb._eager.arithmetic import where
from ebb._eager.operands import FLOATS, Tensor, require_tensor
from ebb._errors import InputError
from ebb._native import call
from ebb.functional._activations import softplus


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    if reduction not in ("mean", "sum"):
        raise InputError(f"the reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return losses.mean() if reduction == "mean" else losses.sum()


def _require_same_shape(input: Tensor, target: Tensor) -> None:
    """Broadcasting (N, 1) against (N,) would train on N x N pairs without a word."""
    if require_tensor(input).shape != require_tensor(target).shape:
        raise InputError(f"the input has shape {input.shape}, but the target {target.shape}")


def _difference(input: Tensor, target: Tensor) -> Tensor:
    _require_same_shape(input, target)
    return input - target


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    if input.ndim == 1:
        batch = input.unsqueeze(0), target.reshape(1), weight
        return nll_loss(*batch, ignore_index=ignore_index, reduction=reduction).squeeze()
    return call(
        "NegativeLogLikelihoodLoss",
        input,
        require_tensor(target),
        weight,
        ignore_index=ignore_index,
        reduction=reduction,
    )


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`input` has scores along dim 1. `target` has classes, or probabilities of the same shape."""
    if not 0 <= label_smoothing <= 1:
        raise InputError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    axis = 1 if require_tensor(input).ndim > 1 else 0
    logs = input.log_softmax(axis)
    has_classes = require_tensor(target)._type not in FLOATS
    if has_classes and not label_smoothing:
        return nll_loss(logs, target, weight, ignore_index=ignore_index, reduction=reduction)

    weighted = logs if weight is None else logs * weight.reshape(-1, *(1,) * (input.ndim - 2))
    even_share = label_smoothing / max(input.shape[axis], 1)
    if not has_classes:
        _require_same_shape(input, target)
        return _reduced(
            -(weighted * (target * (1 - label_smoothing) + even_share)).sum(axis), reduction
        )
    sharp = nll_loss(logs, target, weight, ignore_index=ignore_index, reduction="none")
    even = weighted.sum(axis).masked_fill(target == ignore_index, 0)
    losses = sharp * (1 - label_smoothing) - even * even_share
    if reduction != "mean":
        return _reduced(losses, reduction)
    minus_ones = logs.new_full(logs.shape, -1)
    return losses.sum() / nll_loss(
        minus_ones, target, weight, ignore_index=ignore_index, reduction="sum"
    )


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    return _reduced(_difference(input, target).square(), reduction)


def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    return _reduced(_difference(input, target).abs(), reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    if not delta > 0:
        raise InputError(f"delta must be positive, not {delta}")
    distance = _difference(input, target).abs()
    near = distance.clamp(max=delta)
    return _reduced(near * (distance - near / 2), reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    if beta < 0:
        raise InputError(f"beta must not be negative, but is {beta}")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return huber_loss(input, target, reduction, beta) / beta


def _floored_log(values: Tensor) -> Tensor:
    """No less than -100, and with a finite gradient at 0."""
    is_zero = values == 0
    return values.masked_fill(is_zero, 1).log().masked_fill(is_zero, -100).clamp(min=-100)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    _require_same_shape(input, target)
    target = target.type_as(input)
    losses = (target - 1) * _floored_log(1 - input) - target * _floored_log(input)
    return _reduced(losses if weight is None else losses * weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    _require_same_shape(input, target)
    target = target.type_as(input)
    positive = target if pos_weight is None else target * pos_weight
    losses = positive * softplus(-input) + (1 - target) * softplus(input)
    return _reduced(losses if weight is None else losses * weight, reduction)


def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """`input` has logarithms. The reduction "batchmean" divides the sum by the size of dim 0."""
    _require_same_shape(input, target)
    if log_target:
        losses = target.exp() * (target - input)
    else:
        is_zero = target == 0
        losses = target * where(is_zero, 0, target.masked_fill(is_zero, 1).log() - input)
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.shape else 1)
    return _reduced(losses, reduction)

"""Sums, extremes and orders along dims. Without `dim` they cover every element."""

import math
from typing import NamedTuple, overload

from ebb._eager import arithmetic
from ebb._eager.arithmetic import counting
from ebb._eager.operands import (
    BOOL,
    UINT8,
    Dims,
    Tensor,
    axes_of,
    axis_of,
    cast,
    floating,
    narrowed,
    widened,
)
from ebb._eager.shapes import clone, reshaped, squeeze
from ebb._errors import InputError
from ebb._native import call


class Selected(NamedTuple):
    values: Tensor
    indices: Tensor


def _reduce(op: str, input: Tensor, dim: Dims | None, keepdim: bool) -> Tensor:
    rank = len(input.shape)
    axes = None if dim is None else axes_of(dim, rank)
    if axes and rank:
        return call(op, input, axes, keepdims=keepdim)
    return call(op, input, keepdims=keepdim)


def _count(input: Tensor, dim: Dims | None) -> int:
    axes = () if dim is None else axes_of(dim, len(input.shape))
    return math.prod(size for axis, size in enumerate(input.shape) if axis in axes or not axes)


def _with_elements(input: Tensor, dim: Dims | None) -> Tensor:
    if 0 in input.shape and not _count(input, dim):
        raise InputError(f"shape {input.shape} has no element to choose")
    return input


def sum(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceSum", counting(input), dim, keepdim)


def prod(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceProd", counting(input), dim, keepdim)


def mean(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceMean", floating(input), dim, keepdim)


def logsumexp(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceLogSumExp", floating(input), dim, keepdim)


def amax(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceMax", _with_elements(input, dim), dim, keepdim)


def amin(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceMin", _with_elements(input, dim), dim, keepdim)


def any(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceMax", cast(input, BOOL), dim, keepdim)


def all(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _reduce("ReduceMin", cast(input, BOOL), dim, keepdim)


def equal(input: Tensor, other: Tensor) -> bool:
    return input.shape == other.shape and bool(all(input == other))


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    first, second = widened(input.detach()), widened(other.detach())
    is_near = ((first - second).abs() <= atol + rtol * second.abs()) & second.isfinite()
    return bool(all(is_near | (first == second)))


def _deviations(
    input: Tensor, dim: Dims | None, correction: int, unbiased: bool | None
) -> tuple[Tensor, int]:
    """From the mean, and their degrees of freedom."""
    wide = widened(input)
    freedom = _count(input, dim) - (correction if unbiased is None else unbiased)
    return wide - mean(wide, dim, True), freedom if freedom > 0 else 0


def var(
    input: Tensor,
    dim: Dims | None = None,
    *,
    correction: int = 1,
    unbiased: bool | None = None,
    keepdim: bool = False,
) -> Tensor:
    deviations, freedom = _deviations(input, dim, correction, unbiased)
    return narrowed(_reduce("ReduceSumSquare", deviations, dim, keepdim) / freedom, input)


def std(
    input: Tensor,
    dim: Dims | None = None,
    *,
    correction: int = 1,
    unbiased: bool | None = None,
    keepdim: bool = False,
) -> Tensor:
    deviations, freedom = _deviations(input, dim, correction, unbiased)
    return narrowed(norm(deviations, 2, dim, keepdim) / math.sqrt(freedom), input)


def _power(sizes: Tensor, exponent: float) -> Tensor:
    """With a gradient of 0 at 0, where a root's is infinite."""
    is_zero = sizes == 0
    return (sizes.masked_fill(is_zero, 1) ** exponent).masked_fill(is_zero, 0)


def norm(input: Tensor, p: float = 2, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """The vector norm, for a positive `p` or infinity."""
    if not p > 0:
        raise InputError(f"p must be positive, not {p}")
    if p in (1, 2):
        return _reduce(f"ReduceL{p:.0f}", floating(input), dim, keepdim)
    if p == math.inf:
        return amax(floating(input).abs(), dim, keepdim)
    return narrowed(_power(sum(_power(widened(input).abs(), p), dim, keepdim), 1 / p), input)


def _position(op: str, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    _with_elements(input, dim)
    numbers = cast(input, UINT8) if input._type == BOOL else input
    if dim is not None and input.shape:
        return call(op, numbers, axis=dim, keepdims=keepdim)
    position = call(op, reshaped(numbers, (-1,)), keepdims=0)
    return reshaped(position, (1,) * len(input.shape)) if keepdim else position


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position("ArgMax", input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position("ArgMin", input, dim, keepdim)


def _extreme(op: str, input: Tensor, dim: int, keepdim: bool) -> Selected:
    axis = axis_of(dim, len(input.shape))
    indices = _position(op, input, axis, True)
    values = call("GatherElements", input, indices, axis=axis) if input.shape else clone(input)
    if keepdim:
        return Selected(values, indices)
    return Selected(squeeze(values, axis), squeeze(indices, axis))


@overload
def max(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Selected: ...
def max(input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False) -> Tensor | Selected:
    """The largest element; with a dim, values and indices; with a tensor, `maximum`."""
    if isinstance(dim, Tensor):
        return arithmetic.maximum(input, dim)
    return amax(input) if dim is None else _extreme("ArgMax", input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Selected: ...
def min(input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False) -> Tensor | Selected:
    """The least element; with a dim, values and indices; with a tensor, `minimum`."""
    if isinstance(dim, Tensor):
        return arithmetic.minimum(input, dim)
    return amin(input) if dim is None else _extreme("ArgMin", input, dim, keepdim)


def cumsum(input: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, len(input.shape))
    return call("CumSum", counting(input), (axis,)) if input.shape else clone(counting(input))


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selected:
    """Always sorted. Of equal elements the earlier comes first."""
    axis = axis_of(dim, len(input.shape))
    if not input.shape:
        return Selected(*map(squeeze, topk(reshaped(input, (1,)), k)))
    if input._type == BOOL:
        values, indices = topk(cast(input, UINT8), k, axis, largest)
        return Selected(cast(values, BOOL), indices)
    return Selected(*input._runtime.call("TopK", 2, input, (k,), axis=axis, largest=largest))


def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Selected:
    """Always stable."""
    return topk(input, _count(input, dim), dim, descending)


def argsort(input: Tensor, dim: int = -1, descending: bool = False) -> Tensor:
    return sort(input, dim, descending).indices

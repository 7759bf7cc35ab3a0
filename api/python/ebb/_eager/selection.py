"""Reading and writing elements by tensors of indices."""

from ebb._eager.operands import Operand, Shape, Tensor, axis_of, beside, require_tensor
from ebb._eager.shapes import reshaped
from ebb._errors import InputError
from ebb._native import call


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    axis = axis_of(dim, len(input.shape))
    return call("GatherElements", input, require_tensor(index), axis=axis)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    return call("Gather", input, reshaped(index, (-1,)), axis=axis_of(dim, len(input.shape)))


def _updates(input: Tensor, src: Operand, shape: Shape) -> Tensor:
    """A number for each index, or the corner of a larger tensor."""
    source = beside(input, src, input._type)
    if source.shape == shape:
        return source
    if not source.shape:
        return call("Expand", source, shape)
    if len(source.shape) != len(shape) or any(map(int.__lt__, source.shape, shape)):
        raise InputError(f"src of shape {source.shape} does not cover an index of shape {shape}")
    return call("Slice", source, (0,) * len(shape), shape)


def _scatter(input: Tensor, dim: int, index: Tensor, src: Operand, reduction: str) -> Tensor:
    updates = _updates(input, src, require_tensor(index).shape)
    axis = axis_of(dim, len(input.shape))
    return call("ScatterElements", input, index, updates, axis=axis, reduction=reduction)


def scatter(input: Tensor, dim: int, index: Tensor, src: Operand) -> Tensor:
    return _scatter(input, dim, index, src, "none")


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Operand) -> Tensor:
    return _scatter(input, dim, index, src, "add")


def nonzero(input: Tensor) -> Tensor:
    """A row of indices for each element that is not zero."""
    return call("Transpose", call("NonZero", input))

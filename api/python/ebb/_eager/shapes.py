"""Functions that rearrange elements.

Reshaping shares the values, as in PyTorch. Whatever else is a view there is a copy here, and is
marked as one so that a write to it, which would be lost, can be refused.
"""

import math
import operator
from collections.abc import Sequence

from ebb._eager.operands import (
    Dims,
    Shape,
    Tensor,
    axes_of,
    axis_of,
    beside,
    promote,
    require_tensor,
    sizes_of,
)
from ebb._errors import InputError
from ebb._native import call


def as_copy(result: Tensor) -> Tensor:
    result._is_copy = True
    return result


def clone(input: Tensor) -> Tensor:
    """A copy with the same history. It takes no memory until one of the two is changed."""
    return call("Identity", input)


def reshaped(input: Tensor, shape: Shape) -> Tensor:
    result = call("Reshape", input, shape, allowzero=1)
    result._is_copy = input._is_copy
    return result


def reshape(input: Tensor, *shape: Dims) -> Tensor:
    return reshaped(input, sizes_of(shape))


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    shape = input.shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise InputError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    return reshaped(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


def squeeze(input: Tensor, dim: Dims | None = None) -> Tensor:
    shape = input.shape
    axes = range(len(shape)) if dim is None else axes_of(dim, len(shape))
    kept = [size for axis, size in enumerate(shape) if size != 1 or axis not in axes]
    return reshaped(input, tuple(kept))


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, len(input.shape) + 1)
    return reshaped(input, (*input.shape[:axis], 1, *input.shape[axis:]))


def permute(input: Tensor, *dims: Dims) -> Tensor:
    order = axes_of(sizes_of(dims), len(input.shape))
    if len(order) != len(input.shape):
        raise InputError(f"{order} is no order for the dims of shape {input.shape}")
    return as_copy(call("Transpose", input, perm=order) if order else clone(input))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    rank = len(input.shape)
    first, second = axis_of(dim0, rank), axis_of(dim1, rank)
    return permute(input, [{first: second, second: first}.get(axis, axis) for axis in range(rank)])


def expand(input: Tensor, *sizes: Dims) -> Tensor:
    """-1 keeps a dim. Unlike PyTorch's, the result takes memory for each element."""
    wanted = sizes_of(sizes)
    added = len(wanted) - len(input.shape)
    if (
        added < 0
        or any(size < 0 for size in wanted[:added])
        or any(
            size not in (-1, own) and (own != 1 or size < 0)
            for size, own in zip(wanted[added:], input.shape, strict=True)
        )
    ):
        raise InputError(f"shape {input.shape} cannot be expanded to {wanted}")
    return as_copy(call("Expand", input, tuple([1 if size == -1 else size for size in wanted])))


def repeat(input: Tensor, *repeats: Dims) -> Tensor:
    counts = sizes_of(repeats)
    added = len(counts) - len(input.shape)
    if added < 0:
        raise InputError(f"shape {input.shape} needs a count for each dim, not {counts}")
    return call("Tile", reshaped(input, (1,) * added + input.shape), counts)


def flip(input: Tensor, dims: Dims) -> Tensor:
    axes = axes_of(dims, len(input.shape))
    if not axes or not input.shape:
        return clone(input)
    last, before_first = (-1,) * len(axes), (-(2**62),) * len(axes)
    return call("Slice", input, last, before_first, axes, last)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return call("Trilu", input, beside(input, operator.index(diagonal)), upper=0)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    return call("Trilu", input, beside(input, operator.index(diagonal)), upper=1)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = [require_tensor(part) for part in tensors]
    if not parts:
        raise InputError("there are no tensors to join")
    if any(part._type != parts[0]._type for part in parts):
        parts = promote(*parts)
    if any(len(part.shape) > 1 for part in parts):  # as in PyTorch, `tensor([])` joins any shape
        parts = [part for part in parts if part.shape != (0,)]
    return call("Concat", *parts, axis=axis_of(dim, len(parts[0].shape)))


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([unsqueeze(require_tensor(part), dim) for part in tensors], dim)


def _size_along(input: Tensor, dim: int) -> int:
    if not input.shape:
        raise InputError("a tensor with no dims cannot be split")
    return input.shape[axis_of(dim, len(input.shape))]


def split(input: Tensor, split_size: Dims, dim: int = 0) -> tuple[Tensor, ...]:
    """Into parts of one size, of which the last may be smaller, or of the sizes in a list."""
    total = _size_along(input, dim)
    if isinstance(split_size, Sequence):
        sizes = tuple(split_size)
    elif operator.index(split_size) > 0 or total == 0:
        starts = range(0, total, split_size or 1)
        sizes = tuple([min(split_size, total - start) for start in starts]) or (0,)
    else:
        raise InputError(f"the size of a part must be positive, not {split_size}")
    parts = input._runtime.call("Split", len(sizes), input, sizes, axis=dim)
    return tuple([as_copy(part) for part in parts])


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    if chunks < 1:
        raise InputError(f"the number of chunks must be positive, not {chunks}")
    total = _size_along(input, dim)
    return split(input, -(-total // chunks) if total else (0,) * chunks, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    parts = split(input, 1, dim) if _size_along(input, dim) else ()
    return tuple([squeeze(part, dim) for part in parts])

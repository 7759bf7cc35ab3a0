"""NumPy's indexing, as a slice of the tensor and then a choice of its rows.

Arrays of indices are checked and merged into one on the host.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ebb._eager.inplace import require_writable
from ebb._eager.operands import BOOL, Shape, Tensor, beside
from ebb._eager.shapes import as_copy, clone, reshaped
from ebb._errors import InputError
from ebb._native import call

_BEFORE_FIRST = -(2**62)  # an end for Slice, where -1 is the last


def _item(item: Any) -> Any:
    """None, an ellipsis, a slice, an int, or an array of integers or booleans."""
    if item is None or item is ... or type(item) in (slice, int):
        return item
    array = np.asarray(item)
    if array.size == 0 and isinstance(item, (list, tuple)):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        what = array.dtype if array.ndim else type(item).__name__
        raise IndexError(
            f"an index is an int, a slice, None, ..., or integers or booleans, not {what}"
        )
    return int(array) if array.ndim == 0 and array.dtype.kind != "b" else array


def _dims_taken(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return 0 if item is None or item is ... else 1


def _checked(positions: Any, axis: int, size: int) -> Any:
    """Counted from the front."""
    is_array = isinstance(positions, np.ndarray)
    if is_array and positions.size == 0:
        return positions.astype(np.int64)
    for extreme in (int(positions.min()), int(positions.max())) if is_array else (positions,):
        if not -size <= extreme < size:
            raise IndexError(f"index {extreme} is out of range for dim {axis}, of size {size}")
    return (positions.astype(np.int64) if is_array else positions) % size


class _Selection:
    def __init__(self, shape: Shape, index: Any) -> None:
        items = [_item(item) for item in (index if isinstance(index, tuple) else (index,))]
        spare = len(shape) - sum(map(_dims_taken, items))
        ellipses = sum(item is ... for item in items)
        if spare < 0:
            raise IndexError(f"too many indices for a tensor of {len(shape)} dims")
        if ellipses > 1:
            raise IndexError("an index can have only one ellipsis")
        has_arrays = any(isinstance(item, np.ndarray) for item in items)

        self._shape = shape
        self._cuts: list[tuple[int, int, int, int]] = []  # start, end, axis and step
        self.sliced = list(shape)
        self.dims: list[int] = []  # the slice's, with those that None adds and ints drop
        self.arrays: dict[int, NDArray[np.int64]] = {}  # by the position in `dims`
        array_places = []
        axis = 0
        for place, item in enumerate(items if ellipses else [*items, ...]):
            if item is None:
                self.dims.append(1)
            elif item is ...:
                self.dims += shape[axis : axis + spare]
                axis += spare
            elif isinstance(item, slice):
                self._cut(axis, range(*item.indices(shape[axis])))
                self.dims.append(self.sliced[axis])
            elif has_arrays:
                self._choose(axis, item)
                array_places.append(place)
            else:
                start = _checked(item, axis, shape[axis])
                self._cut(axis, range(start, start + 1))
            axis += _dims_taken(item)
        # NumPy leaves the arrays' dims in their place only if nothing stands between them.
        self.is_scattered = has_arrays and array_places[-1] - array_places[0] >= len(array_places)

    def _cut(self, axis: int, kept: range) -> None:
        if kept != range(self._shape[axis]):
            self.sliced[axis] = len(kept)
            if len(kept) > 1:
                end = kept.stop if kept.stop >= 0 else _BEFORE_FIRST
                self._cuts.append((kept.start, end, axis, kept.step))
            else:
                start = kept.start if kept else 0
                self._cuts.append((start, start + len(kept), axis, 1))

    def _choose(self, axis: int, item: Any) -> None:
        sizes = self._shape[axis : axis + _dims_taken(item)]
        if isinstance(item, np.ndarray) and item.dtype.kind == "b":
            if item.shape != sizes:
                raise IndexError(f"a mask of shape {item.shape} does not match the dims {sizes}")
            self.arrays[len(self.dims)] = np.flatnonzero(item)
        else:
            self.arrays[len(self.dims)] = np.asarray(_checked(item, axis, sizes[0]))
        self.dims.append(math.prod(sizes))

    def bounds(self) -> list[Shape]:
        """Slice's starts, ends, axes and steps, or nothing if it keeps every element."""
        return list(zip(*self._cuts, strict=True))

    def slice(self, input: Tensor) -> Tensor:
        part = call("Slice", input, *self.bounds()) if self._cuts else clone(input)
        return _with_shape(part, self.dims)

    def rows(self) -> NDArray[np.int64]:
        """The arrays as one, for their dims merged into one."""
        try:
            np.broadcast_shapes(*(array.shape for array in self.arrays.values()))
        except ValueError:
            shapes = ", ".join(str(array.shape) for array in self.arrays.values())
            raise IndexError(f"indices of the shapes {shapes} do not broadcast") from None
        merged = np.zeros((), np.int64)
        for axis, array in self.arrays.items():
            merged = merged * self.dims[axis] + array
        return np.asarray(merged)

    def arrays_first(self) -> list[int]:
        return [*self.arrays, *(axis for axis in range(len(self.dims)) if axis not in self.arrays)]


def _with_shape(input: Tensor, shape: Shape | list[int]) -> Tensor:
    return input if input.shape == tuple(shape) else reshaped(input, tuple(shape))


def _in_order(input: Tensor, order: list[int]) -> Tensor:
    return input if order == sorted(order) else call("Transpose", input, perm=tuple(order))


def _merged(input: Tensor, start: int, count: int) -> Tensor:
    shape, end = input.shape, start + count
    return _with_shape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


def _broadcast(value: Tensor, shape: Shape) -> Tensor:
    own = value.shape
    if own == shape:
        return value
    while len(own) > len(shape) and own[0] == 1:
        own = own[1:]
    if len(own) > len(shape) or any(
        size not in (1, wanted) for size, wanted in zip(own[::-1], shape[::-1], strict=False)
    ):
        raise InputError(f"a value of shape {value.shape} cannot be assigned to shape {shape}")
    return call("Expand", _with_shape(value, own), shape)


def read(input: Tensor, index: Any) -> Tensor:
    selection = _Selection(input.shape, index)
    part = selection.slice(input)
    if not selection.arrays:
        return as_copy(part)
    axis = min(selection.arrays)
    if selection.is_scattered:
        part, axis = _in_order(part, selection.arrays_first()), 0
    part = _merged(part, axis, len(selection.arrays))
    # PyTorch copies here too, so that `x[mask][0] = 1` is as idle there as it is here.
    return call("Gather", part, beside(input, selection.rows()), axis=axis)


def _with_rows(part: Tensor, selection: _Selection, value: Tensor) -> Tensor:
    """The slice, with `value` in the rows that the arrays choose."""
    rows, order, count = selection.rows(), selection.arrays_first(), len(selection.arrays)
    part = _in_order(part, order)
    others = part.shape[count:]
    before = 0 if selection.is_scattered else min(selection.arrays)
    value = _broadcast(value, (*others[:before], *rows.shape, *others[before:]))
    after = before + rows.ndim
    value = _in_order(
        value, [*range(before, after), *range(before), *range(after, len(value.shape))]
    )
    value = _merged(value, 0, rows.ndim)

    rows = rows.ravel()
    distinct, from_the_end = np.unique(rows[::-1], return_index=True)
    if len(distinct) < len(rows):  # the last value wins, and only it has a gradient
        value = call("Gather", value, beside(part, len(rows) - 1 - from_the_end))
        rows = distinct
    written = call("ScatterND", _merged(part, 0, count), beside(part, rows[:, None]), value)
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return _in_order(_with_shape(written, part.shape), inverse)


def write(target: Tensor, index: Any, given: Any) -> None:
    require_writable(target)
    value = beside(target, given, target._type)
    is_mask = isinstance(index, Tensor) and index._type == BOOL and index.shape == target.shape
    if is_mask and not value.shape:
        target._assign(index, value)
        return
    selection = _Selection(target.shape, index)
    # Copies, so that what these ops save is not what the assignment changes.
    old, value = clone(target), clone(value)
    if selection.arrays:
        new = _with_rows(selection.slice(old), selection, value)
    else:
        new = _broadcast(value, tuple(selection.dims))
    new = _with_shape(new, selection.sliced)
    bounds = selection.bounds()
    target._assign(None, call("ebb.SetSlice", old, *bounds, new) if bounds else new)

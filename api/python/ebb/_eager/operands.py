"""Types, their promotion, and what may stand in for a tensor."""

import operator
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ebb import _native
from ebb._arrays import dtype_of, number_of, wrap
from ebb._errors import InputError

if TYPE_CHECKING:
    from ebb._eager.tensor import Tensor as Tensor
else:
    Tensor = _native.Variable  # Tensor is made of the modules that import this one

Number: TypeAlias = float | np.number[Any] | np.bool_
Operand: TypeAlias = Tensor | Number | NDArray[Any]
Dims: TypeAlias = int | Sequence[int]
Shape: TypeAlias = tuple[int, ...]

FLOAT32, UINT8, INT64, BOOL, FLOAT64 = 1, 2, 7, 9, 11  # ebb_dtype's numbers
HALVES = frozenset((10, 16))
FLOATS = HALVES | {FLOAT32, FLOAT64}
OPERANDS = (Tensor, int, float, np.number, np.bool_, np.ndarray)


def type_number(dtype: DTypeLike) -> int:
    number = number_of(np.dtype(dtype))
    if number is None:
        raise InputError(f"Ebb has no type for {np.dtype(dtype)}")
    return number


def require_tensor(value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"expected an ebb.Tensor, not {type(value).__name__}")
    return value


def cast(input: Tensor, number: int) -> Tensor:
    return input if input._type == number else _native.call("Cast", input, to=number)


def floating(input: Tensor) -> Tensor:
    return input if require_tensor(input)._type in FLOATS else cast(input, FLOAT32)


def widened(input: Tensor) -> Tensor:
    """As float32 or float64, for work whose counts and squares half precision cannot hold."""
    return input if require_tensor(input)._type == FLOAT64 else cast(input, FLOAT32)


def narrowed(result: Tensor, input: Tensor) -> Tensor:
    """Back in the type of `input`, if that is of half precision."""
    return cast(result, input._type) if input._type in HALVES else result


def beside(other: Tensor, value: Any, number: int | None = None) -> Tensor:
    """`value` as a tensor in the runtime of `other`, and of that type if one is given."""
    if isinstance(value, Tensor):
        return cast(value, number) if number else value
    array = np.asarray(value)
    if number and number_of(array.dtype.newbyteorder("=")):
        array = np.asarray(value, dtype_of(number))
    return other._runtime.variable(wrap(array))


def _category(number: int) -> int:
    return 2 if number in FLOATS else 0 if number == BOOL else 1


@cache
def wider(first: int, second: int) -> int:
    if first == second or _category(first) != _category(second):
        return max(first, second, key=_category)
    if first in FLOATS:
        return FLOAT64 if FLOAT64 in (first, second) else FLOAT32
    return type_number(np.promote_types(dtype_of(first), dtype_of(second)))


def fits(value: int, number: int) -> bool:
    if _category(number) != 1:
        return True
    limits = np.iinfo(dtype_of(number))
    return int(limits.min) <= value <= int(limits.max)


def _claim(value: Tensor | float) -> tuple[int, int]:
    """Its say in the result's type, and the type that it asks for."""
    if isinstance(value, Tensor):
        return (2 if value.shape else 1), value._type
    return 0, BOOL if isinstance(value, bool) else INT64 if isinstance(value, int) else FLOAT32


def promote(*values: Operand, least: int = BOOL, anchor: Tensor | None = None) -> list[Any]:
    """Tensors of one type, by PyTorch's rules, and numbers. At least one is a tensor.

    Within booleans, integers or floats, tensors with dims decide; then those with none; then
    numbers. `least` is the type to take if the operands' category is below its own.
    """
    if anchor is None:
        tensors = [value for value in values if isinstance(value, Tensor)]
        anchor = require_tensor(tensors[0] if tensors else values[0])
    plain: list[Any] = []
    for value in values:
        if not isinstance(value, OPERANDS):
            raise TypeError(f"expected a tensor, an array or a number, not {type(value).__name__}")
        if isinstance(value, np.generic):
            plain.append(value.item())
        else:
            plain.append(beside(anchor, value) if isinstance(value, np.ndarray) else value)
    claims = [(-1, least), *map(_claim, plain)]
    best = max((_category(number), say) for say, number in claims)
    common = BOOL
    for say, number in claims:
        if (_category(number), say) == best:
            common = wider(common, number)
    for value in plain:
        if type(value) is int and not fits(value, common):
            raise OverflowError(f"{value} is out of range for {dtype_of(common)}")
    if not any(isinstance(value, Tensor) for value in plain):
        plain[0] = beside(anchor, plain[0], common)
    return [cast(value, common) if isinstance(value, Tensor) else value for value in plain]


def axis_of(dim: int, rank: int) -> int:
    """Counted from the front. As in PyTorch, a scalar has the dims 0 and -1."""
    dim, count = operator.index(dim), rank or 1
    if not -count <= dim < count:
        raise IndexError(f"dim {dim} is out of range for a tensor of {rank} dims")
    return dim % count


def axes_of(dims: Dims, rank: int) -> Shape:
    if not isinstance(dims, Sequence):
        return (axis_of(dims, rank),)
    axes = tuple([axis_of(dim, rank) for dim in dims])
    if len(set(axes)) != len(axes):
        raise InputError(f"a dim appears twice in {tuple(dims)}")
    return axes


def sizes_of(sizes: tuple[Any, ...]) -> Shape:
    """From `f(2, 3)` or `f((2, 3))`."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
        return tuple([operator.index(size) for size in sizes[0]])
    return tuple([operator.index(size) for size in sizes])

"""Changes in place: the function is computed from a copy, and its result assigned."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from ebb._arrays import dtype_of
from ebb._eager.creation import rand_like, randn_like
from ebb._eager.operands import BOOL, FLOATS, Operand, Tensor, beside, cast
from ebb._eager.shapes import clone
from ebb._errors import InputError

_Arguments = ParamSpec("_Arguments")


def require_writable(target: Tensor) -> None:
    if target._is_copy:
        raise InputError(
            "this tensor is a copy, made by indexing, a transpose, a split or an expansion, so the "
            "original would not change: index that once, as in x[0, 1] = 5 for x[0][1] = 5, or "
            "call clone() to change the copy alone"
        )


def update(
    target: Tensor, function: Callable[..., Tensor], *arguments: Any, **keywords: Any
) -> Tensor:
    def apart(value: Any) -> Any:
        """It may share the target's values, which must not count as changed where it is saved."""
        return clone(value) if isinstance(value, Tensor) else value

    result = function(
        clone(target), *map(apart, arguments), **{key: apart(keywords[key]) for key in keywords}
    )
    if result.shape != target.shape:
        raise InputError(f"a result of shape {result.shape} does not fit shape {target.shape}")
    if result._type != target._type and (
        target._type == BOOL or (result._type in FLOATS and target._type not in FLOATS)
    ):
        raise InputError(f"a result of {result.dtype} does not fit {dtype_of(target._type)}")
    target._assign(None, cast(result, target._type))
    return target


def method(
    function: Callable[Concatenate[Tensor, _Arguments], Tensor],
) -> Callable[Concatenate[Tensor, _Arguments], Tensor]:
    """`add_` from `add`."""

    def changing(
        target: Tensor, /, *arguments: _Arguments.args, **keywords: _Arguments.kwargs
    ) -> Tensor:
        require_writable(target)
        return update(target, function, *arguments, **keywords)

    return changing


def operator(function: Callable[[Operand, Operand], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    """`+=` from `add`. It accepts a copy, which is what `x[0] += 1` changes and then assigns."""
    return lambda target, other: update(target, function, other)


def copy(target: Tensor, src: Operand) -> Tensor:
    require_writable(target)
    target._assign(None, beside(target, src, target._type))
    return target


def zero(target: Tensor) -> Tensor:
    return copy(target, 0)


def uniform(target: Tensor, low: float = 0, high: float = 1) -> Tensor:
    return copy(target, rand_like(target) * (high - low) + low)


def normal(target: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    return copy(target, randn_like(target) * std + mean)


def masked_fill(target: Tensor, mask: Operand, value: Operand) -> Tensor:
    require_writable(target)
    target._assign(beside(target, mask), beside(target, value, target._type))
    return target

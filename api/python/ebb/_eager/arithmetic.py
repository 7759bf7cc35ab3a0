"""Functions of each element, with broadcasting and type promotion, and matrix products."""

from collections.abc import Callable
from typing import Any

from ebb._eager.operands import (
    BOOL,
    FLOAT32,
    FLOATS,
    HALVES,
    INT64,
    UINT8,
    Operand,
    Tensor,
    beside,
    cast,
    floating,
    promote,
    require_tensor,
    widened,
)
from ebb._errors import InputError
from ebb._native import call

Unary = Callable[[Tensor], Tensor]
Binary = Callable[[Operand, Operand], Tensor]
Product = Callable[[Tensor, Tensor], Tensor]


def _binary(
    op: str, *, of_booleans: str | None = None, least: int = BOOL, widens: bool = False
) -> Binary:
    """One that `widens` does not round a number to half precision before it is used."""
    plain = FLOATS - HALVES if widens else FLOATS

    def function(input: Any, other: Any) -> Tensor:
        if isinstance(input, Tensor):
            if input._type in plain and (
                other._type == input._type
                if isinstance(other, Tensor)
                else type(other) in (float, int)
            ):
                return call(op, input, other)
        elif type(input) in (float, int) and isinstance(other, Tensor) and other._type in plain:
            return call(op, input, other)
        pair = promote(input, other, least=least)
        common = _type_of(pair)
        if widens and common in HALVES and not all(isinstance(x, Tensor) for x in pair):
            return cast(
                call(op, *[widened(x) if isinstance(x, Tensor) else x for x in pair]), common
            )
        return call(of_booleans if of_booleans and common == BOOL else op, *pair)

    return function


def _comparison(op: str) -> Binary:
    compare = _binary(op, least=UINT8)

    def function(input: Operand, other: Operand) -> Tensor:
        try:
            return compare(input, other)
        except OverflowError:  # the answer to `bytes > -1` needs no such byte
            return compare(*[counting(x) if isinstance(x, Tensor) else x for x in (input, other)])

    return function


def _type_of(promoted: list[Tensor | float]) -> int:
    return next(value._type for value in promoted if isinstance(value, Tensor))


def _of_floats(op: str) -> Unary:
    return lambda input: call(op, floating(input))


def _rounding(op: str) -> Unary:
    return lambda input: call(op if require_tensor(input)._type in FLOATS else "Identity", input)


def _of_numbers(op: str) -> Unary:
    return lambda input: call(op, input)


def _logical(op: str) -> Binary:
    def function(input: Any, other: Operand) -> Tensor:
        return call(op, cast(require_tensor(input), BOOL), beside(input, other, BOOL))

    return function


plus: Binary = _binary("Add", of_booleans="Or", widens=True)
minus: Binary = _binary("Sub", widens=True)
mul: Binary = _binary("Mul", of_booleans="And", widens=True)
div: Binary = _binary("Div", least=FLOAT32, widens=True)
pow: Binary = _binary("Pow", widens=True)
maximum: Binary = _binary("Max", of_booleans="Or")
minimum: Binary = _binary("Min", of_booleans="And")
eq: Binary = _comparison("Equal")
lt: Binary = _comparison("Less")
le: Binary = _comparison("LessOrEqual")
gt: Binary = _comparison("Greater")
ge: Binary = _comparison("GreaterOrEqual")
bitwise_and: Binary = _binary("BitwiseAnd", of_booleans="And")
bitwise_or: Binary = _binary("BitwiseOr", of_booleans="Or")
bitwise_xor: Binary = _binary("BitwiseXor", of_booleans="Xor")
matmul: Binary = _binary("MatMul")
logical_and: Binary = _logical("And")
logical_or: Binary = _logical("Or")
logical_xor: Binary = _logical("Xor")

abs: Unary = _of_numbers("Abs")
neg: Unary = _of_numbers("Neg")
sign: Unary = _of_numbers("Sign")
relu: Unary = _of_numbers("Relu")
floor: Unary = _rounding("Floor")
ceil: Unary = _rounding("Ceil")
round: Unary = _rounding("Round")
reciprocal: Unary = _of_floats("Reciprocal")
sqrt: Unary = _of_floats("Sqrt")
exp: Unary = _of_floats("Exp")
log: Unary = _of_floats("Log")
sin: Unary = _of_floats("Sin")
cos: Unary = _of_floats("Cos")
tan: Unary = _of_floats("Tan")
sinh: Unary = _of_floats("Sinh")
cosh: Unary = _of_floats("Cosh")
tanh: Unary = _of_floats("Tanh")
asin: Unary = _of_floats("Asin")
acos: Unary = _of_floats("Acos")
atan: Unary = _of_floats("Atan")
asinh: Unary = _of_floats("Asinh")
acosh: Unary = _of_floats("Acosh")
atanh: Unary = _of_floats("Atanh")
erf: Unary = _of_floats("Erf")
sigmoid: Unary = _of_floats("Sigmoid")
isnan: Unary = _of_floats("IsNaN")
isinf: Unary = _of_floats("IsInf")


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    return plus(input, other if alpha == 1 else other * alpha)


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    return minus(input, other if alpha == 1 else other * alpha)


def ne(input: Operand, other: Operand) -> Tensor:
    return call("Not", eq(input, other))


def logical_not(input: Tensor) -> Tensor:
    return call("Not", cast(input, BOOL))


def bitwise_not(input: Tensor) -> Tensor:
    return call("Not" if input._type == BOOL else "BitwiseNot", input)


def isfinite(input: Tensor) -> Tensor:
    return ~(isnan(input) | isinf(input))


def square(input: Tensor) -> Tensor:
    return mul(input, input)


def rsqrt(input: Tensor) -> Tensor:
    return reciprocal(sqrt(input))


def fmod(input: Operand, other: Operand) -> Tensor:
    """The remainder with the sign of `input`, as in C."""
    return call("Mod", *promote(input, other), fmod=1)


def remainder(input: Operand, other: Operand) -> Tensor:
    """The remainder with the sign of `other`, as in Python."""
    pair = promote(input, other)
    if _type_of(pair) not in FLOATS:
        return call("Mod", *pair)
    rest = call("Mod", *pair, fmod=1)
    return where(sign(rest) * pair[1] < 0, rest + pair[1], rest)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    first, second = pair = promote(input, other)
    quotient = call("Div", first - remainder(first, second), second)
    if _type_of(pair) not in FLOATS:
        return quotient
    return floor(where(isnan(quotient), div(first, second), round(quotient)))  # x // 0 is infinite


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    return call("Where", require_tensor(condition), *promote(input, other, anchor=condition))


def masked_fill(input: Tensor, mask: Operand, value: Operand) -> Tensor:
    is_plain = type(value) in (float, int) and require_tensor(input)._type in FLOATS
    filling = value if is_plain else beside(input, value, input._type)
    return call("Where", beside(input, mask), filling, input)  # type: ignore[arg-type]


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    if min is None and max is None:
        raise InputError("clamp needs min, max or both")
    if require_tensor(input)._type in FLOATS and all(
        bound is None or type(bound) in (float, int) for bound in (min, max)
    ):
        return call("Clip", input, min, max)  # type: ignore[arg-type]
    result = input if min is None else where(lt(input, min), min, input)
    return result if max is None else where(gt(result, max), max, result)


def _product_of_rank(rank: int) -> Product:
    def function(input: Tensor, other: Tensor) -> Tensor:
        shapes = require_tensor(input).shape, require_tensor(other).shape
        if any(len(shape) != rank for shape in shapes) or shapes[0][:-2] != shapes[1][:-2]:
            raise InputError(
                f"both must have {rank} dims and the same batch, not the shapes {shapes[0]} and "
                f"{shapes[1]}: matmul broadcasts"
            )
        return matmul(input, other)

    return function


dot: Product = _product_of_rank(1)
mm: Product = _product_of_rank(2)
bmm: Product = _product_of_rank(3)


def softmax(input: Tensor, dim: int) -> Tensor:
    return call("Softmax", floating(input), axis=dim)


def log_softmax(input: Tensor, dim: int) -> Tensor:
    return call("LogSoftmax", floating(input), axis=dim)


def counting(input: Tensor) -> Tensor:
    """In the type in which it is added up."""
    return input if require_tensor(input)._type in FLOATS else cast(input, INT64)


# Errors and pickle would otherwise know those that were made above only as closures.
for _name, _function in list(globals().items()):
    if "<locals>" in getattr(_function, "__qualname__", ""):
        _function.__name__ = _function.__qualname__ = _name

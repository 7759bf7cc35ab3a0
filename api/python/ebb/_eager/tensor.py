"""The class Tensor: its own state and conversions, and the other modules' functions as methods."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ebb import _native
from ebb._arrays import dtype_of, to_numpy
from ebb._eager import arithmetic, creation, indexing, inplace, reductions, selection, shapes
from ebb._eager.operands import (
    FLOATS,
    OPERANDS,
    Operand,
    Shape,
    axis_of,
    beside,
    cast,
    require_tensor,
    type_number,
)
from ebb._errors import ClosedError, InputError

_NO_GRAD, _LEAF, _RESULT = range(3)


def _operator(function: arithmetic.Binary) -> Callable[[Tensor, Operand], Tensor]:
    return lambda self, other: (
        function(self, other) if isinstance(other, OPERANDS) else NotImplemented
    )


def _reflected(function: arithmetic.Binary) -> Callable[[Tensor, Operand], Tensor]:
    return lambda self, other: (
        function(other, self) if isinstance(other, OPERANDS) else NotImplemented
    )


class Tensor(_native.Variable):
    """An array in a runtime's ledger, with the history that its gradient needs.

    Its type and shape never change. It is freed, with the part of the tape that only it needs, as
    soon as it is dropped.
    """

    __slots__ = ("__weakref__",)
    __module__ = "ebb"

    def __new__(cls, *arguments: object, **keywords: object) -> Tensor:
        raise TypeError("make a tensor with ebb.tensor(data), ebb.zeros(shape) and the like")

    # ---- Type and shape ----

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self._type)

    @property
    def ndim(self) -> builtins.int:
        return len(self.shape)

    def dim(self) -> builtins.int:
        return len(self.shape)

    def numel(self) -> builtins.int:
        return math.prod(self.shape)

    @overload
    def size(self) -> Shape: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self, dim: builtins.int | None = None) -> Shape | builtins.int:
        return self.shape if dim is None else self.shape[axis_of(dim, len(self.shape))]

    def is_floating_point(self) -> builtins.bool:
        return self._type in FLOATS

    @property
    def device(self) -> creation.Device:
        """For `device=` and `to`: a new tensor with it belongs to this one's runtime."""
        return creation.Device(self._runtime)

    def to(
        self, device: creation.Device | DTypeLike | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Converts it. A type may stand in place of the device, which must be its own."""
        if isinstance(device, creation.Device):
            if device != self.device:
                raise InputError("that is another runtime: ebb.tensor(x, device=...) copies x over")
        elif isinstance(device, str) and device.startswith(("cpu", "cuda")):
            creation.require_device(device)
        elif dtype is None:
            dtype = device
        return self if dtype is None else cast(self, type_number(dtype))

    def type_as(self, other: Tensor) -> Tensor:
        return cast(self, other._type)

    def float(self) -> Tensor:
        return self.to(np.float32)

    def double(self) -> Tensor:
        return self.to(np.float64)

    def half(self) -> Tensor:
        return self.to(np.float16)

    def int(self) -> Tensor:
        return self.to(np.int32)

    def long(self) -> Tensor:
        return self.to(np.int64)

    def bool(self) -> Tensor:
        return self.to(np.bool_)

    @property
    def T(self) -> Tensor:
        return shapes.permute(self, tuple(reversed(range(len(self.shape)))))

    def t(self) -> Tensor:
        if len(self.shape) > 2:
            raise InputError(f"t() is for matrices, not shape {self.shape}: use transpose")
        return self.T

    def view_as(self, other: Tensor) -> Tensor:
        return shapes.reshaped(self, other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return shapes.expand(self, other.shape)

    def contiguous(self) -> Tensor:
        return shapes.clone(self) if self._is_copy else self

    # ---- Gradients ----

    @property
    def requires_grad(self) -> builtins.bool:
        return self._role != _NO_GRAD

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        if self.requires_grad != requires_grad:
            self._set_requires_grad(requires_grad)
            self._is_copy = False  # a parameter is changed for its own sake
        return self

    @property
    def is_leaf(self) -> builtins.bool:
        return self._role != _RESULT

    @property
    def grad(self) -> Tensor | None:
        """What backward has added up for a leaf. Other tensors have none."""
        return self._grad()

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        self._set_grad(grad)

    def backward(
        self, gradient: Operand | None = None, retain_graph: builtins.bool = False
    ) -> None:
        """Adds to each leaf's `grad`, and frees the tape as it goes unless `retain_graph`."""
        self._backward(
            None if gradient is None else beside(self, gradient, self._type), retain_graph
        )

    def detach(self) -> Tensor:
        """The same values with no history. A change to one shows in the other."""
        result = self._detach()
        result._is_copy = self._is_copy
        return result

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        if require_tensor(values).shape != self.shape:
            raise InputError(f"data of shape {values.shape} cannot replace shape {self.shape}")
        if values._type != self._type:
            raise InputError(
                f"data of {values.dtype} cannot replace {self.dtype}: copy_ converts it"
            )
        self.detach().copy_(values.detach())

    # ---- Leaving Ebb ----

    def cpu(self) -> Tensor:
        """Itself, for PyTorch's `x.cpu().numpy()`: values move to wherever they are needed."""
        return self

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, outside the ledger, that holds nothing else."""
        return to_numpy(self._read())

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> Any:
        if self.numel() != 1:
            raise InputError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def __array__(
        self, dtype: DTypeLike | None = None, copy: builtins.bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor's values can only be copied")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> builtins.bool:
        return bool(self.item())

    def __float__(self) -> builtins.float:
        return float(self.item())

    def __int__(self) -> builtins.int:
        return int(self.item())

    def __index__(self) -> builtins.int:
        if self.shape or self._type in FLOATS:
            raise TypeError("only a tensor of one integer, with no dims, can be an index")
        return int(self.item())

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("a tensor with no dims has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> builtins.bool:
        return bool(reductions.any(arithmetic.eq(self, value)))

    def __format__(self, specification: str) -> str:
        return format(repr(self) if self.shape else self.item(), specification)

    def __repr__(self) -> str:
        try:
            parts = [np.array2string(self.numpy(), separator=", ", prefix="tensor(")]
        except ClosedError:
            return f"<ebb.Tensor {self.dtype} {self.shape} of the parent process>"
        if self.dtype.name not in ("float32", "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self.requires_grad:
            parts.append("requires_grad=True")
        return f"tensor({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Its values, for the default runtime of whoever loads it."""
        return partial(creation.tensor, requires_grad=self._role == _LEAF), (self.numpy(),)

    def __deepcopy__(self, memo: object) -> Tensor:
        return shapes.clone(self._detach()).requires_grad_(self._role == _LEAF)

    # ---- The package's functions, as methods and operators ----

    abs = arithmetic.abs
    neg = arithmetic.neg
    sign = arithmetic.sign
    relu = arithmetic.relu
    floor = arithmetic.floor
    ceil = arithmetic.ceil
    round = arithmetic.round
    reciprocal = arithmetic.reciprocal
    sqrt = arithmetic.sqrt
    rsqrt = arithmetic.rsqrt
    square = arithmetic.square
    exp = arithmetic.exp
    log = arithmetic.log
    sin = arithmetic.sin
    cos = arithmetic.cos
    tan = arithmetic.tan
    asin = arithmetic.asin
    acos = arithmetic.acos
    atan = arithmetic.atan
    sinh = arithmetic.sinh
    cosh = arithmetic.cosh
    tanh = arithmetic.tanh
    asinh = arithmetic.asinh
    acosh = arithmetic.acosh
    atanh = arithmetic.atanh
    erf = arithmetic.erf
    sigmoid = arithmetic.sigmoid
    isnan = arithmetic.isnan
    isinf = arithmetic.isinf
    isfinite = arithmetic.isfinite
    logical_not = arithmetic.logical_not
    bitwise_not = arithmetic.bitwise_not
    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    floor_divide = arithmetic.floor_divide
    remainder = arithmetic.remainder
    fmod = arithmetic.fmod
    pow = arithmetic.pow
    matmul = arithmetic.matmul
    dot = arithmetic.dot
    mm = arithmetic.mm
    bmm = arithmetic.bmm
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    eq = arithmetic.eq
    ne = arithmetic.ne
    lt = arithmetic.lt
    le = arithmetic.le
    gt = arithmetic.gt
    ge = arithmetic.ge
    logical_and = arithmetic.logical_and
    logical_or = arithmetic.logical_or
    logical_xor = arithmetic.logical_xor
    bitwise_and = arithmetic.bitwise_and
    bitwise_or = arithmetic.bitwise_or
    bitwise_xor = arithmetic.bitwise_xor
    clamp = arithmetic.clamp
    masked_fill = arithmetic.masked_fill
    softmax = arithmetic.softmax
    log_softmax = arithmetic.log_softmax

    clone = shapes.clone
    reshape = shapes.reshape
    flatten = shapes.flatten
    squeeze = shapes.squeeze
    unsqueeze = shapes.unsqueeze
    permute = shapes.permute
    transpose = shapes.transpose
    flip = shapes.flip
    tril = shapes.tril
    triu = shapes.triu
    split = shapes.split
    chunk = shapes.chunk
    unbind = shapes.unbind
    view = shapes.reshape
    expand = shapes.expand
    repeat = shapes.repeat

    sum = reductions.sum
    prod = reductions.prod
    mean = reductions.mean
    var = reductions.var
    std = reductions.std
    norm = reductions.norm
    logsumexp = reductions.logsumexp
    any = reductions.any
    all = reductions.all
    equal = reductions.equal
    allclose = reductions.allclose
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    cumsum = reductions.cumsum
    topk = reductions.topk
    sort = reductions.sort
    argsort = reductions.argsort

    gather = selection.gather
    index_select = selection.index_select
    scatter = selection.scatter
    scatter_add = selection.scatter_add
    nonzero = selection.nonzero

    new_tensor = creation.new_tensor
    new_full = creation.new_full
    new_zeros = creation.new_zeros
    new_ones = creation.new_ones

    add_ = inplace.method(arithmetic.add)
    sub_ = inplace.method(arithmetic.sub)
    mul_ = inplace.method(arithmetic.mul)
    div_ = inplace.method(arithmetic.div)
    pow_ = inplace.method(arithmetic.pow)
    neg_ = inplace.method(arithmetic.neg)
    abs_ = inplace.method(arithmetic.abs)
    sqrt_ = inplace.method(arithmetic.sqrt)
    exp_ = inplace.method(arithmetic.exp)
    log_ = inplace.method(arithmetic.log)
    tanh_ = inplace.method(arithmetic.tanh)
    sigmoid_ = inplace.method(arithmetic.sigmoid)
    relu_ = inplace.method(arithmetic.relu)
    clamp_ = inplace.method(arithmetic.clamp)
    scatter_ = inplace.method(selection.scatter)
    scatter_add_ = inplace.method(selection.scatter_add)
    copy_ = inplace.copy
    fill_ = inplace.copy
    zero_ = inplace.zero
    uniform_ = inplace.uniform
    normal_ = inplace.normal
    masked_fill_ = inplace.masked_fill

    __add__ = _operator(arithmetic.plus)
    __radd__ = _reflected(arithmetic.plus)
    __iadd__ = inplace.operator(arithmetic.plus)
    __sub__ = _operator(arithmetic.minus)
    __rsub__ = _reflected(arithmetic.minus)
    __isub__ = inplace.operator(arithmetic.minus)
    __mul__ = _operator(arithmetic.mul)
    __rmul__ = _reflected(arithmetic.mul)
    __imul__ = inplace.operator(arithmetic.mul)
    __truediv__ = _operator(arithmetic.div)
    __rtruediv__ = _reflected(arithmetic.div)
    __itruediv__ = inplace.operator(arithmetic.div)
    __floordiv__ = _operator(arithmetic.floor_divide)
    __rfloordiv__ = _reflected(arithmetic.floor_divide)
    __ifloordiv__ = inplace.operator(arithmetic.floor_divide)
    __mod__ = _operator(arithmetic.remainder)
    __rmod__ = _reflected(arithmetic.remainder)
    __imod__ = inplace.operator(arithmetic.remainder)
    __pow__ = _operator(arithmetic.pow)
    __rpow__ = _reflected(arithmetic.pow)
    __ipow__ = inplace.operator(arithmetic.pow)
    __matmul__ = _operator(arithmetic.matmul)
    __rmatmul__ = _reflected(arithmetic.matmul)
    __and__ = _operator(arithmetic.bitwise_and)
    __rand__ = _reflected(arithmetic.bitwise_and)
    __iand__ = inplace.operator(arithmetic.bitwise_and)
    __or__ = _operator(arithmetic.bitwise_or)
    __ror__ = _reflected(arithmetic.bitwise_or)
    __ior__ = inplace.operator(arithmetic.bitwise_or)
    __xor__ = _operator(arithmetic.bitwise_xor)
    __rxor__ = _reflected(arithmetic.bitwise_xor)
    __ixor__ = inplace.operator(arithmetic.bitwise_xor)
    __eq__ = _operator(arithmetic.eq)  # type: ignore[assignment]
    __ne__ = _operator(arithmetic.ne)  # type: ignore[assignment]
    __lt__ = _operator(arithmetic.lt)
    __le__ = _operator(arithmetic.le)
    __gt__ = _operator(arithmetic.gt)
    __ge__ = _operator(arithmetic.ge)
    __neg__ = arithmetic.neg
    __pos__ = shapes.clone
    __abs__ = arithmetic.abs
    __invert__ = arithmetic.bitwise_not
    __getitem__ = indexing.read
    __setitem__ = indexing.write
    __hash__ = object.__hash__
    __array_priority__ = 100  # so that NumPy leaves `array * tensor` to the tensor


_native.set_tensor_type(Tensor)

"""New tensors. Without `runtime`, or another tensor's `device`, they belong to the default one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ebb import _native
from ebb._arrays import DeviceArray, number_of, wrap
from ebb._eager.operands import Dims, Number, Shape, Tensor, sizes_of
from ebb._errors import InputError
from ebb._runtime import Runtime, default_runtime


class _Random:
    """Made when it is first wanted, since numpy.random is slow to import."""

    def __init__(self) -> None:
        self._generator: np.random.Generator | None = None

    def seed(self, seed: int | None) -> np.random.Generator:
        self._generator = np.random.default_rng(seed)
        return self._generator

    def generator(self) -> np.random.Generator:
        return self._generator or self.seed(None)


random = _Random()


def manual_seed(seed: int) -> None:
    """Makes `rand`, `randn`, `randint`, `randperm` and dropout repeatable."""
    random.seed(seed)


@dataclass(frozen=True, repr=False)
class Device:
    """A tensor's `device`. It stands for the runtime, in which values go where they are needed."""

    handle: _native.Runtime

    def __repr__(self) -> str:
        return f"<the ebb runtime at {id(self.handle):#x}>"


def require_device(device: object) -> None:
    if not isinstance(device, Device) and device != "cpu":
        raise InputError(
            f"a device is a tensor's `device` or 'cpu', not {device!r}: each op goes to the first "
            "of its runtime's backends that takes it"
        )


def _handle(runtime: Runtime | None, device: Device | str | None) -> _native.Runtime:
    if runtime is not None and not isinstance(runtime, Runtime):
        raise TypeError(f"runtime must be an ebb.Runtime, not {type(runtime).__name__}")
    if device is not None:
        require_device(device)
    if runtime is None and isinstance(device, Device):
        return device.handle
    return (runtime or default_runtime())._handle


def _leaf(result: Tensor, requires_grad: bool) -> Tensor:
    if requires_grad:
        result._set_requires_grad(True)
    return result


def _array(data: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    if isinstance(data, (Tensor, DeviceArray)):
        data = data.numpy()
    elif not isinstance(data, np.ndarray) and hasattr(data, "__dlpack__"):
        data = np.from_dlpack(data)
    array = np.asarray(data)
    if not number_of(array.dtype.newbyteorder("=")):
        raise InputError(f"Ebb has no type for {array.dtype}")
    if dtype is None and array.dtype == np.float64 and not hasattr(data, "dtype"):
        dtype = np.float32
    return array if dtype is None else np.asarray(data, dtype)


def _sizes(size: tuple[Any, ...]) -> Shape:
    shape = sizes_of(size)
    if any(dim < 0 for dim in shape):
        raise InputError(f"the shape {shape} has a negative dim")
    return shape


def _filled(handle: _native.Runtime, shape: Shape, value: Any, dtype: DTypeLike | None) -> Tensor:
    scalar = _array(value, dtype)
    if scalar.ndim:
        raise InputError(f"the value to fill with must be a number, not of shape {scalar.shape}")
    return _native.call("Expand", handle.variable(wrap(scalar)), shape)


def _drawn(handle: _native.Runtime, shape: Shape, normal: bool, dtype: DTypeLike | None) -> Tensor:
    wanted = np.dtype(np.float32 if dtype is None else dtype)
    if wanted.kind in "biu":
        raise InputError(f"rand and randn make floats, not {wanted}")
    generator = random.generator()
    if normal:
        values = generator.standard_normal(shape)
    else:  # in steps that the type can hold, so that none rounds up to 1
        steps = 2 ** {"float64": 53, "float32": 24, "float16": 11}.get(wanted.name, 8)
        values = generator.integers(steps, size=shape) / steps
    return handle.variable(wrap(np.asarray(values, wanted)))


def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    """A copy of an array, a tensor, a list or a number. Python's floats become float32."""
    return _leaf(_handle(runtime, device).variable(wrap(_array(data, dtype))), requires_grad)


def full(
    size: Dims,
    fill_value: Number,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    return _leaf(
        _filled(_handle(runtime, device), _sizes((size,)), fill_value, dtype), requires_grad
    )


def zeros(
    *size: Dims,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    return _leaf(_filled(_handle(runtime, device), _sizes(size), 0.0, dtype), requires_grad)


def ones(
    *size: Dims,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    return _leaf(_filled(_handle(runtime, device), _sizes(size), 1.0, dtype), requires_grad)


def rand(
    *size: Dims,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    """Uniform, from 0 to below 1."""
    return _leaf(_drawn(_handle(runtime, device), _sizes(size), False, dtype), requires_grad)


def randn(
    *size: Dims,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    return _leaf(_drawn(_handle(runtime, device), _sizes(size), True, dtype), requires_grad)


def randint(
    low: int,
    high: Dims | None = None,
    size: Dims | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    """From `low` to below `high`. Given one bound and the size, it starts at 0."""
    if size is None:
        high, size = None, high
    if size is None:
        raise TypeError("randint needs a size")
    values = random.generator().integers(low, high, _sizes((size,)))
    return tensor(values, dtype, device=device, runtime=runtime)


def randperm(
    n: int, *, device: Device | str | None = None, runtime: Runtime | None = None
) -> Tensor:
    return tensor(random.generator().permutation(n), device=device, runtime=runtime)


def arange(
    start: float,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    if step == 0:
        raise InputError("the step must not be 0")
    values = np.arange(0, start, step) if end is None else np.arange(start, end, step)
    if dtype is None and values.dtype.kind == "f":
        dtype = np.float32
    return tensor(values, dtype, requires_grad=requires_grad, device=device, runtime=runtime)


def linspace(
    start: float,
    end: float,
    steps: int,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    values, wanted = np.linspace(start, end, steps), np.float32 if dtype is None else dtype
    return tensor(values, wanted, requires_grad=requires_grad, device=device, runtime=runtime)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | str | None = None,
    runtime: Runtime | None = None,
) -> Tensor:
    return tensor(
        np.eye(n, m, dtype=np.float32),
        dtype,
        requires_grad=requires_grad,
        device=device,
        runtime=runtime,
    )


# These take the runtime of `input`, and its type unless they are given one.


def _type_like(input: Tensor, dtype: DTypeLike | None) -> DTypeLike:
    return input.dtype if dtype is None else dtype


def new_tensor(
    input: Tensor, data: Any, *, dtype: DTypeLike | None = None, requires_grad: bool = False
) -> Tensor:
    return _leaf(
        input._runtime.variable(wrap(_array(data, _type_like(input, dtype)))), requires_grad
    )


def new_full(
    input: Tensor,
    size: Dims,
    fill_value: Number,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    filled = _filled(input._runtime, _sizes((size,)), fill_value, _type_like(input, dtype))
    return _leaf(filled, requires_grad)


def new_zeros(input: Tensor, *size: Dims, dtype: DTypeLike | None = None) -> Tensor:
    return new_full(input, sizes_of(size), 0, dtype=dtype)


def new_ones(input: Tensor, *size: Dims, dtype: DTypeLike | None = None) -> Tensor:
    return new_full(input, sizes_of(size), 1, dtype=dtype)


def full_like(
    input: Tensor,
    fill_value: Number,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return new_full(input, input.shape, fill_value, dtype=dtype, requires_grad=requires_grad)


def zeros_like(
    input: Tensor, *, dtype: DTypeLike | None = None, requires_grad: bool = False
) -> Tensor:
    return full_like(input, 0, dtype=dtype, requires_grad=requires_grad)


def ones_like(
    input: Tensor, *, dtype: DTypeLike | None = None, requires_grad: bool = False
) -> Tensor:
    return full_like(input, 1, dtype=dtype, requires_grad=requires_grad)


def rand_like(
    input: Tensor, *, dtype: DTypeLike | None = None, requires_grad: bool = False
) -> Tensor:
    return _leaf(
        _drawn(input._runtime, input.shape, False, _type_like(input, dtype)), requires_grad
    )


def randn_like(
    input: Tensor, *, dtype: DTypeLike | None = None, requires_grad: bool = False
) -> Tensor:
    return _leaf(_drawn(input._runtime, input.shape, True, _type_like(input, dtype)), requires_grad)

"""NumPy's and DLPack's arrays as the library's tensors, and back."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ebb import _native
from ebb._errors import InputError, UnsupportedError

HOST = "host"
_CUDA = "cuda"
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_PINNED = 1, 2, 3
_DLPACK_VERSION = (1, 0)

_BFLOAT16 = 16
_DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype("float32"),
    2: np.dtype("uint8"),
    3: np.dtype("int8"),
    4: np.dtype("uint16"),
    5: np.dtype("int16"),
    6: np.dtype("int32"),
    7: np.dtype("int64"),
    9: np.dtype("bool"),
    10: np.dtype("float16"),
    11: np.dtype("float64"),
    12: np.dtype("uint32"),
    13: np.dtype("uint64"),
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}


@cache
def dtype_of(number: int) -> np.dtype[Any]:
    if number != _BFLOAT16:
        return _DTYPES[number]
    try:
        import ml_dtypes
    except ImportError as error:
        raise UnsupportedError("NumPy has no bfloat16 without the package ml-dtypes") from error
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def number_of(dtype: np.dtype[Any]) -> int | None:
    """None if Ebb has no such type, in this byte order."""
    return _NUMBERS.get(dtype) or (_BFLOAT16 if dtype.name == "bfloat16" else None)


def to_numpy(array: _native.Array) -> NDArray[Any]:
    """A view of an array on the host, which it keeps alive."""
    buffer: Any = array  # to NumPy's stubs before Python 3.12, only a few classes are buffers
    return np.ndarray(array.shape, dtype_of(array.dtype), buffer)


class DeviceArray:
    """An array on a backend's device. Other libraries take it through DLPack, without a copy.

    It comes from `Runtime.to_device`, or from a model that has `model.device_outputs`.
    """

    def __init__(self, array: _native.Array, card: int) -> None:
        self._array = array
        self._card = card

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self._array.dtype)

    @property
    def device(self) -> str:
        return self._array.device

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return to_numpy(self._array.to_host())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise TypeError(f"the array is on '{self.device}': numpy() copies it to the host")

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device != _CUDA:
            raise BufferError(f"DLPack has no name for the device '{self.device}'")
        return _DLPACK_CUDA, self._card

    def __dlpack__(
        self,
        *,
        stream: Any = None,  # Ebb's work on the array is over, so no stream need wait
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        versioned = max_version is not None and max_version >= _DLPACK_VERSION
        if dl_device == (_DLPACK_CPU, 0) and copy is not False:
            return self._array.to_host().to_dlpack(dl_device, versioned)
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"an array on '{self.device}' can be copied only to the host")
        return self._array.to_dlpack(self.__dlpack_device__(), versioned)

    def __repr__(self) -> str:
        return f"<ebb.DeviceArray {self.dtype} {self.shape} on '{self.device}'>"


class Converter:
    """Makes one runtime's tensors. An InputError from it does not say which array is at fault."""

    def __init__(self, runtime: _native.Runtime, card: int) -> None:
        self._runtime = runtime
        self._card = card

    def for_reading(self, value: Any, dtype: np.dtype[Any] | None) -> _native.Array:
        """Copies only what is not dense. Python's own numbers and lists become `dtype`."""
        if isinstance(value, np.ndarray):
            return wrap(value)
        if isinstance(value, DeviceArray):
            return value._array
        if hasattr(value, "__dlpack__"):
            return self._borrow(value, for_writing=False) or wrap(np.from_dlpack(value))
        if dtype is not None and type(value) in (bool, int, float, list, tuple):
            return wrap(_from_python(value, dtype))
        return wrap(np.asarray(value))

    def for_writing(self, value: Any) -> _native.Array:
        if isinstance(value, DeviceArray):
            return value._array
        if isinstance(value, np.ndarray):
            if value.flags.carray and value.dtype.isnative:
                return wrap(value)
        elif hasattr(value, "__dlpack__") and (array := self._borrow(value, for_writing=True)):
            return array
        raise InputError("it must be a writable, aligned, C-contiguous array")

    def on_device(self, array: _native.Array) -> DeviceArray:
        return DeviceArray(array, self._card)

    def _borrow(self, value: Any, *, for_writing: bool) -> _native.Array | None:
        """None for a tensor on the host that is not dense."""
        kind, card = value.__dlpack_device__()
        device = None if kind in (_DLPACK_CPU, _DLPACK_PINNED) else _CUDA
        if device and kind != _DLPACK_CUDA:
            raise InputError(f"it is on DLPack's device type {int(kind)}, which Ebb cannot read")
        if device and card != self._card:
            raise InputError(f"it is on card {card}, but cuda.device is {self._card}")
        try:
            array = self._runtime.from_dlpack(_capsule(value), device, for_writing)
        except BufferError as error:
            raise InputError(str(error)) from error
        if device and array is None:
            raise InputError("an array on a device must be C-contiguous")
        return array


def _capsule(value: Any) -> Any:
    try:
        return value.__dlpack__(max_version=_DLPACK_VERSION)
    except TypeError:  # the protocol's way to find a library from before DLPack 1
        return value.__dlpack__()


def _from_python(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        natural = np.asarray(value)
        if natural.size and natural.dtype.kind not in "biuf":
            raise ValueError(f"it holds {natural.dtype}")
        converted = np.asarray(value, dtype)
        if dtype.kind in "biu" and natural.dtype.kind == "f" and (converted != natural).any():
            raise ValueError("a number is not whole, or is out of range")
        return converted
    except (ValueError, OverflowError) as error:
        raise InputError(f"it cannot be made an array of {dtype}: {error}") from None


def wrap(array: NDArray[Any]) -> _native.Array:
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    number = number_of(array.dtype)
    if number is None:
        raise InputError(f"Ebb has no type for {array.dtype}")
    return _native.wrap(array, number)

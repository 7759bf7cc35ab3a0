"""Ebb through its C API, so that it is called from Python and measured just as its peers are."""

import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.runtimes import Arrays, Run, Setup

DTYPES = {1: "float32", 6: "int32", 7: "int64"}
DTYPE_NUMBERS = {np.dtype(dtype): number for number, dtype in DTYPES.items()}
RESULT_TYPES: dict[str, Any] = {
    "ebb_model_output_count": c_size_t,
    "ebb_tensor_bytes": c_size_t,
    "ebb_tensor_data": c_void_p,
    "ebb_tensor_dims": POINTER(c_int64),
    "ebb_tensor_rank": c_size_t,
    "ebb_tensor_release": None,
}


class Error(ctypes.Structure):
    _fields_ = [("status", c_int32), ("figures", c_uint64 * 7), ("message", ctypes.c_char * 1024)]


def call(function: Any, *arguments: object) -> None:
    error = Error()
    if function(*arguments, byref(error)):
        raise RuntimeError(error.message.decode(errors="replace"))


def wrap(library: ctypes.CDLL, array: NDArray[Any]) -> c_void_p:
    tensor = c_void_p()
    shape = (c_int64 * array.ndim)(*array.shape), c_size_t(array.ndim)
    data = c_void_p(array.ctypes.data)
    call(library.ebb_tensor_wrap, DTYPE_NUMBERS[array.dtype], *shape, data, byref(tensor))
    return tensor


def adopt(library: ctypes.CDLL, tensor: c_void_p) -> NDArray[Any]:
    """An array over the tensor's memory, which releases it when it is dropped."""
    shape = library.ebb_tensor_dims(tensor)[: library.ebb_tensor_rank(tensor)]
    memory_type = ctypes.c_char * library.ebb_tensor_bytes(tensor)
    memory = memory_type.from_address(library.ebb_tensor_data(tensor))
    weakref.finalize(memory, library.ebb_tensor_release, tensor)
    return np.ndarray(shape, DTYPES[library.ebb_tensor_dtype(tensor)], memory)


def load(setup: Setup) -> Run:
    library = ctypes.CDLL(setup.library)
    for name, result_type in RESULT_TYPES.items():
        getattr(library, name).restype = result_type
    settings, runtime, model = c_void_p(), c_void_p(), c_void_p()
    call(library.ebb_settings_create, byref(settings))
    for key, value in {"runtime.threads": str(setup.threads), **setup.settings}.items():
        call(library.ebb_settings_set, settings, key.encode(), value.encode())
    call(library.ebb_runtime_create, settings, byref(runtime))
    call(library.ebb_model_load, runtime, setup.model.encode(), None, byref(model))
    output_count = library.ebb_model_output_count(model)

    def run(inputs: dict[str, NDArray[Any]]) -> Arrays:
        names = (c_char_p * len(inputs))(*(name.encode() for name in inputs))
        tensors = [wrap(library, array) for array in inputs.values()]
        given = (c_void_p * len(tensors))(*tensors), c_size_t(len(tensors))
        outputs = (c_void_p * output_count)()
        try:
            call(library.ebb_model_run, model, names, *given, outputs, c_size_t(output_count), None)
        finally:
            for tensor in tensors:
                library.ebb_tensor_release(tensor)
        return [adopt(library, c_void_p(output)) for output in outputs]

    return run

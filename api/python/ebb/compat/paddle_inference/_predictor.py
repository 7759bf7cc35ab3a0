"""Predictors, and the handles of their inputs and outputs."""

import enum
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ebb
from ebb.compat._shared import ignore
from ebb.compat.paddle_inference._config import Config


class DataType(enum.IntEnum):
    """Each name is NumPy's, in capitals."""

    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


class PlaceType(enum.IntEnum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return 2 if dtype == DataType.BFLOAT16 else np.dtype(dtype.name.lower()).itemsize


class Tensor:
    """A handle. It may be taken at any time, and always stands for its port's latest value."""

    def __init__(self, port: ebb.Port) -> None:
        self._port = port
        self._value: Any = None
        self._shape = [0]

    def _hold(self, value: Any) -> None:
        self._value = value
        self._shape = [0] if value is None else list(value.shape)

    def reshape(self, shape: Sequence[int]) -> None:
        """The array that is copied in has the last word."""
        self._shape = list(shape)

    def copy_from_cpu(self, data: NDArray[Any]) -> None:
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu takes a NumPy array, not {type(data).__name__}")
        self._value = None  # before its successor exists
        if data.dtype.kind == self._port.dtype.kind == "i":  # Paddle's lookups take either width
            indices = data.astype(self._port.dtype, order="C")
            self._hold(indices if np.array_equal(indices, data) else data.copy())
        else:
            self._hold(np.array(data, order="C"))

    def share_external_data(self, data: Any) -> None:
        """Runs read the array, or the DLPack tensor, where it is."""
        self._hold(data)

    def copy_to_cpu(self) -> NDArray[Any]:
        if self._value is None:
            raise RuntimeError(f"'{self._port.name}' has no value: feed the inputs, then call run")
        return np.array(self._value)

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        return DataType[self._port.dtype.name.upper()]

    def lod(self) -> list[list[int]]:
        return []

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        if lod:
            raise ebb.UnsupportedError("Ebb's tensors have no LoD")


class _Result(np.ndarray[Any, Any]):
    """In place of a tensor of the framework, of which programs call this."""

    def numpy(self) -> NDArray[Any]:
        return self.view(np.ndarray)


def _find(handles: dict[str, Tensor], name: str, role: str) -> Tensor:
    if name not in handles:
        raise ebb.InputError(f"the model has no {role} {name!r}, only {[*handles]}")
    return handles[name]


class Predictor:
    """For one thread at a time. Its clones share its weights."""

    def __init__(self, source: Config | ebb.Model) -> None:
        self._model = model = source._load() if isinstance(source, Config) else source
        self._inputs = {port.name: Tensor(port) for port in model.inputs}
        self._outputs = {port.name: Tensor(port) for port in model.outputs}

    def get_input_names(self) -> list[str]:
        return [port.name for port in self._model.inputs]

    def get_output_names(self) -> list[str]:
        return [port.name for port in self._model.outputs]

    def get_input_handle(self, name: str) -> Tensor:
        return _find(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _find(self._outputs, name, "output")

    def run(self, inputs: Sequence[Any] | None = None) -> list[Any] | None:
        """Runs on the input handles, or on a list of tensors, and then returns others like them."""
        if inputs is None:
            handles = self._inputs.items()
            self._run({name: one._value for name, one in handles if one._value is not None})
            return None
        paddle: Any = sys.modules.get("paddle")
        kind = getattr(paddle, "Tensor", ())
        results = self._run([one.detach() if isinstance(one, kind) else one for one in inputs])
        if any(isinstance(one, kind) for one in inputs):
            return [paddle.to_tensor(result) for result in results]
        return [result.view(_Result) for result in results]

    def _run(self, inputs: dict[str, Any] | list[Any]) -> list[NDArray[Any]]:
        for handle in self._outputs.values():
            handle._hold(None)
        results = self._model.run(inputs)
        for port, result in zip(self._model.outputs, results, strict=True):
            self._outputs[port.name]._hold(result)
        return results

    def clone(self, stream: object = None) -> "Predictor":
        return Predictor(self._model)

    def clear_intermediate_tensor(self) -> None:
        """Drops what the handles hold. All else died with its run."""
        for handle in (*self._inputs.values(), *self._outputs.values()):
            handle._hold(None)

    def try_shrink_memory(self) -> int:
        """Gives idle pages back, and returns their bytes. Plans and kernels' states stay."""
        return self._model.runtime.trim()

    def register_input_hook(self, hook: object) -> None:
        ignore("Predictor.register_input_hook")

    def register_output_hook(self, hook: object) -> None:
        ignore("Predictor.register_output_hook")


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)


class PredictorPool:
    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"a pool needs at least 1 predictor, not {size}")
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ValueError(f"the pool has no predictor {index}, of {len(self._predictors)}")
        return self._predictors[index]

    retrive = retrieve  # as Paddle 2 spelled it

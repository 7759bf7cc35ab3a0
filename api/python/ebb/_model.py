"""A loaded model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ebb import _native
from ebb._arrays import HOST, Converter, dtype_of, number_of, to_numpy
from ebb._errors import InputError
from ebb._records import Node, Plan, PlannedDevice, PlannedStep, PlannedTensor, Port

if TYPE_CHECKING:
    from ebb._runtime import Runtime

Arrays: TypeAlias = Mapping[str, Any] | Sequence[Any]

_LONGEST_TIMEOUT = 2**62


def _port(
    name: str, dtype: int, dims: tuple[int, ...] | None, dim_names: list[str], device: str
) -> Port:
    if dims is None:
        return Port(name, dtype_of(dtype), None, device)
    shape = (dim if dim >= 0 else word or None for dim, word in zip(dims, dim_names, strict=True))
    return Port(name, dtype_of(dtype), tuple(shape), device)


def _nanoseconds(timeout: float) -> int:
    if not timeout >= 0:
        raise ValueError(f"the timeout must be 0 or more seconds, not {timeout}")
    return max(1, int(min(timeout * 1e9, _LONGEST_TIMEOUT)))  # to the library, 0 is no timeout


class Model:
    """A model from `ebb.load` or `Runtime.load`. Any number of threads may run it at once."""

    def __init__(self, runtime: "Runtime", handle: _native.Model, converter: Converter) -> None:
        self._runtime = runtime
        self._handle = handle
        self._converter = converter
        self._inputs = tuple(_port(*port) for port in handle.inputs())
        self._outputs = tuple(_port(*port) for port in handle.outputs())
        self._metadata = MappingProxyType(dict(handle.metadata()))
        self._new_outputs = (None,) * len(self._outputs)
        self._dtypes: dict[str | int, np.dtype[Any]] = {}  # of inputs, by name and by position
        for position, port in enumerate(self._inputs):
            self._dtypes[port.name] = self._dtypes[position] = port.dtype

    @property
    def runtime(self) -> "Runtime":
        return self._runtime

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    @property
    def metadata(self) -> Mapping[str, str]:
        """The file's own keys, and its fixed fields under names such as "onnx.producer_name"."""
        return self._metadata

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes as they run, each with its backend. A body follows its If, Loop or Scan."""
        return tuple(Node(*node) for node in self._handle.nodes())

    def run(
        self,
        inputs: Arrays | np.ndarray[Any, Any],
        *,
        out: Arrays | None = None,
        timeout: float | None = None,
        cancel: _native.CancelToken | None = None,
    ) -> list[Any]:
        """Runs the model without the GIL, and returns its outputs in order.

        `inputs` has arrays by name, or in the model's order, or is the only input. An output is a
        NumPy array, or a `DeviceArray` if its port is on a device, and outlives the model. `out`
        gives arrays for some outputs to land in, by name or in order with None for the others.
        `timeout` is in seconds, and includes any wait for memory.
        """
        names, tensors = self._convert_inputs(inputs, self._converter.for_reading)
        given = None if out is None else self._in_output_order(out)
        results = self._handle.run(
            names,
            tensors,
            self._new_outputs if given is None else self._convert_outputs(given),
            0 if timeout is None else _nanoseconds(timeout),
            cancel,
            threading.get_ident() == threading.main_thread().ident,
        )
        if given is None:
            return [self._result(array) for array in results]
        pairs = zip(given, results, strict=True)
        return [self._result(array) if own is None else own for own, array in pairs]

    def plan(self, inputs: Arrays | np.ndarray[Any, Any]) -> Plan:
        """States a run's peak without running it.

        Inputs are as for `run`, except that a tuple is a shape. One needs to be an array only if
        its values decide a shape.
        """
        if isinstance(inputs, tuple) and inputs and isinstance(inputs[0], int | np.integer):
            inputs = [inputs]
        names, tensors = self._convert_inputs(inputs, self._shape_or_array)
        peak, purposes, least, least_run, peak_node, unknown_from, steps, live, devices = (
            self._handle.plan(names, tensors)
        )
        nodes = self.nodes
        return Plan(
            peak_bytes=peak,
            purpose_bytes=purposes,
            least_limit_bytes=least,
            least_run_limit_bytes=least_run,
            peak_node=nodes[peak_node] if peak_node >= 0 else None,
            unknown_from_node=nodes[unknown_from] if unknown_from >= 0 else None,
            steps=tuple(PlannedStep(nodes[node], *figures) for node, *figures in steps),
            peak_tensors=tuple(
                PlannedTensor(name, nodes[node], dtype_of(dtype), shape, size)
                for name, node, dtype, shape, size in live
            ),
            devices=tuple(PlannedDevice(*device) for device in devices),
        )

    def close(self) -> None:
        """Frees the weights now, or when the runs in progress have ended."""
        self._handle.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        return f"<ebb.Model from {inputs} to {outputs}>"

    def _convert_inputs(
        self, inputs: Any, convert: Callable[[Any, np.dtype[Any] | None], _native.Array]
    ) -> tuple[tuple[str, ...] | None, tuple[_native.Array, ...]]:
        names = tuple(inputs) if isinstance(inputs, (dict, Mapping)) else None
        if names is None and not isinstance(inputs, (list, tuple)):
            inputs = (inputs,)
        tensors = []
        for key in range(len(inputs)) if names is None else names:
            try:
                tensors.append(convert(inputs[key], self._dtypes.get(key)))
            except InputError as error:
                raise InputError(f"input {key!r}: {error}") from error.__cause__
        return names, tuple(tensors)

    def _shape_or_array(self, value: Any, dtype: np.dtype[Any] | None) -> _native.Array:
        if not isinstance(value, tuple):
            return self._converter.for_reading(value, dtype)
        # Without a type it is no input of the model's, which the library goes on to say.
        number = number_of(np.dtype("float32") if dtype is None else dtype)
        assert number is not None
        return _native.describe(value, number)

    def _in_output_order(self, out: Arrays) -> Sequence[Any]:
        names = [port.name for port in self._outputs]
        if isinstance(out, Mapping):
            if unknown := [name for name in out if name not in names]:
                raise InputError(f"the model has no output {unknown[0]!r}, only {names}")
            return [out.get(name) for name in names]
        if not isinstance(out, list | tuple) or len(out) != len(names):
            raise InputError(f"out must be a mapping, or a list with an entry for each of {names}")
        return out

    def _convert_outputs(self, given: Sequence[Any]) -> tuple[_native.Array | None, ...]:
        tensors = []
        for port, value in zip(self._outputs, given, strict=True):
            try:
                tensors.append(None if value is None else self._converter.for_writing(value))
            except InputError as error:
                raise InputError(f"output {port.name!r}: {error}") from error.__cause__
        return tuple(tensors)

    def _result(self, array: _native.Array) -> Any:
        return to_numpy(array) if array.device == HOST else self._converter.on_device(array)

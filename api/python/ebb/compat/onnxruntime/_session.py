"""InferenceSession."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ebb
from ebb.compat._shared import ignore
from ebb.compat.onnxruntime import _providers
from ebb.compat.onnxruntime._options import RunOptions, SessionOptions
from ebb.compat.onnxruntime._providers import Chosen, Providers
from ebb.compat.onnxruntime._values import IOBinding, OrtValue, type_name

# The keys under which Ebb lists a file's fixed fields among its own.
_FIXED_FIELDS = {
    f"onnx.{name}"
    for name in (
        *("doc_string", "domain", "graph_doc_string", "graph_name", "ir_version"),
        *("model_version", "opset", "producer_name", "producer_version"),
    )
}


@dataclass(frozen=True, eq=False)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def _node_arg(port: ebb.Port, sizes: Mapping[Any, int]) -> NodeArg:
    shape = [sizes.get(dim, dim) for dim in port.shape or ()]
    return NodeArg(port.name, type_name(port.dtype), shape)


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **others: object,
    ) -> None:
        for name, value in others.items():
            if value:
                ignore(f"InferenceSession's {name}")
        self._source = path_or_bytes
        # Libraries read these of the original, and _providers and _provider_options too.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if self._model_bytes else os.fspath(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self._load(_providers.read(providers, provider_options))

    def _load(self, wanted: Chosen) -> None:
        self._model, self._chosen = _providers.load(
            self._source, self._options._translate(), wanted
        )
        self._positions = {port.name: at for at, port in enumerate(self._model.outputs)}
        self._always_shrinks = not self._options.enable_cpu_mem_arena

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port, self._options._named_dims) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port, self._options._named_dims) for port in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """To Ebb every initializer is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        entries = self._model.metadata
        return ModelMetadata(
            custom_metadata_map={key: entries[key] for key in entries if key not in _FIXED_FIELDS},
            description=entries.get("onnx.doc_string", ""),
            domain=entries.get("onnx.domain", ""),
            graph_description=entries.get("onnx.graph_doc_string", ""),
            graph_name=entries.get("onnx.graph_name", ""),
            producer_name=entries.get("onnx.producer_name", ""),
            version=int(entries.get("onnx.model_version", 0)),
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self._chosen)

    def get_provider_options(self) -> Chosen:
        return {name: dict(options) for name, options in self._chosen.items()}

    _providers = property(get_providers)
    _provider_options = property(get_provider_options)

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again, if that changes anything."""
        wanted = _providers.read(providers, provider_options)
        if list(wanted.items()) != list(self._chosen.items()):
            self._load(wanted)

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on the CPU."""

    def enable_fallback(self) -> None:
        ignore("InferenceSession.enable_fallback")

    def end_profiling(self) -> str:
        """No profile is written."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        inputs = {
            name: value.numpy() if isinstance(value, OrtValue) else value
            for name, value in input_feed.items()
        }
        return self._run(output_names, inputs, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls back with the results, `user_data`, and "" or an error's text."""

        def work() -> None:
            try:
                results, failure = self.run(output_names, inputs, run_options), ""
            except Exception as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        inputs = dict(input_feed)
        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        bound = iobinding._outputs
        written = [array for array in bound.values() if array is not None]
        inputs = {  # a state may be bound as an input and as an output
            name: np.array(array) if any(np.may_share_memory(array, w) for w in written) else array
            for name, array in iobinding._inputs.items()
        }
        iobinding._results = self._run(list(bound), inputs, bound, run_options)

    def _run(
        self,
        names: Sequence[str] | None,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any] | None,
        options: RunOptions | None,
    ) -> list[NDArray[Any]]:
        for name in names or ():
            if name not in self._positions:
                raise ebb.InputError(f"the model has no output {name!r}, only {[*self._positions]}")
        results = self._model.run(inputs, out=out, cancel=options._token if options else None)
        if self._always_shrinks or (options and options._shrinks):
            self._model.runtime.trim()
        return [results[self._positions[name]] for name in names] if names else results

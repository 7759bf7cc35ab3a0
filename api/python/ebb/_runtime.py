"""Runtimes, and the default one."""

import json
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from ebb import _native, _settings
from ebb._arrays import Converter, DeviceArray
from ebb._errors import ClosedError, messages_held
from ebb._model import Model
from ebb._records import Account, Backend, Holder, MemoryUsage
from ebb._settings import Path, Settings

Source: TypeAlias = Path | bytes | bytearray | memoryview

_PATHS = (str, os.PathLike)
_TEXT_FORMATS = {"json": 1, "prometheus": 2}


class Runtime:
    """A ledger with its limit, worker threads and loaded backends. Runtimes share nothing.

    `settings` maps any of Ebb's keys to its value, and the first three keywords are short for
    `memory.limit`, `runtime.backends` and `runtime.threads`. They override the environment, which
    is read only if `environment` is true, and that overrides the INI file `config`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        memory_limit: int | str | None = None,
        backends: Sequence[str] | None = None,
        threads: int | None = None,
        config: Path | None = None,
        environment: bool = False,
    ) -> None:
        short: Settings = {
            "memory.limit": memory_limit,
            "runtime.backends": backends,
            "runtime.threads": threads,
        }
        self._settings = _native.Settings()
        self._settings.read(b"" if config is None else os.fsencode(config), environment)
        self._handle = _native.Runtime(_settings.apply(self._settings, settings, short))
        card = self._settings.get("cuda.device") or ""
        self._converter = Converter(self._handle, int(card) if card.isdecimal() else 0)
        self._models: weakref.WeakValueDictionary[int, Model] = weakref.WeakValueDictionary()
        self._is_closed = False

    def load(
        self,
        source: Source,
        settings: Settings | None = None,
        *,
        weights: Source | None = None,
        name: str | None = None,
        backends: Sequence[str] | None = None,
        memory_limit: int | str | None = None,
    ) -> Model:
        """Loads a model from a path or from its bytes, on neither of which it then depends.

        `weights` is a Paddle model's weights file: its bytes beside the graph's, or its path if it
        has an unusual name or place. `settings` holds the keys that one model may have. The other
        keywords are short for `model.name`, `runtime.backends` and `model.memory_limit`.
        """
        short: Settings = {
            "model.weights": weights if isinstance(weights, _PATHS) else None,
            "model.name": name,
            "runtime.backends": backends,
            "model.memory_limit": memory_limit,
        }
        own = _settings.apply(_native.Settings(), settings, short)
        if isinstance(source, _PATHS) and (weights is None or isinstance(weights, _PATHS)):
            handle = self._handle.load_file(own, os.fsencode(source))
        elif isinstance(source, _PATHS) or isinstance(weights, _PATHS):
            raise TypeError("a model and its weights must both be paths, or both be bytes")
        elif weights is None:
            handle = self._handle.load_bytes(own, source)
        else:
            handle = self._handle.load_bytes(own, source, weights)
        model = Model(self, handle, self._converter)
        self._models[id(model)] = model
        if self._is_closed:  # by another thread, which may have missed this one
            model.close()
            raise ClosedError("the runtime is closed")
        return model

    def memory(self) -> MemoryUsage:
        """The figures over all devices, with the host's limit. It takes no lock."""
        current, peak, untracked, limit, purposes = self._handle.memory()
        return MemoryUsage(current, peak, untracked, limit or None, purposes)

    def accounts(self) -> list[Account]:
        """The figures of each device, then each backend, then each model."""
        return [
            Account(**account | {"limit_bytes": account["limit_bytes"] or None})
            for account in json.loads(self.memory_text("json"))["accounts"]
        ]

    def holders(self) -> list[Holder]:
        """Who holds eager mode's memory, largest first."""
        return [Holder(*holder) for holder in self._handle.holders()]

    def memory_text(self, format: Literal["json", "prometheus"]) -> str:
        """All those figures as JSON, or in Prometheus's text format."""
        if format not in _TEXT_FORMATS:
            raise ValueError(f"the format must be 'json' or 'prometheus', not {format!r}")
        return self._handle.memory_text(_TEXT_FORMATS[format])

    def trim(self, *, caches: bool = False) -> int:
        """Gives back the pages that no run is using, and returns their bytes. Safe during runs.

        With `caches` it drops plans and kernels' states too, which the next runs rebuild.
        """
        return self._handle.trim(caches)

    def backends(self) -> list[Backend]:
        """The loaded backends in order of preference, then the other plugins."""
        return [Backend(*backend) for backend in self._handle.backends()]

    def load_backend(self, name_or_path: Path) -> None:
        """Models loaded from now on prefer it, unless `runtime.backends` gives it a place."""
        is_name = isinstance(name_or_path, str)
        self._handle.load_backend(
            os.fsencode(name_or_path if is_name else os.path.abspath(name_or_path))
        )

    def unload_backend(self, name: str) -> None:
        """Raises `InUseError` while models or arrays use it, or tensors live that may have."""
        self._handle.unload_backend(os.fsencode(name))

    def to_device(self, array: Any, device: str) -> DeviceArray:
        """A copy on a loaded backend's device, for a model that has `model.device_inputs`."""
        source = self._converter.for_reading(array, None)
        return self._converter.on_device(self._handle.upload(source, device))

    def close(self) -> int:
        """Closes its models and shuts down, now or when the calls in progress have ended.

        Returns the bytes left in the ledger, which is 0 unless such a call, a `Tensor` or a
        `DeviceArray` still holds the runtime, or a plugin leaked.
        """
        self._is_closed = True
        for reference in self._models.valuerefs():  # a copy, since other threads may be loading
            if model := reference():
                model.close()
        return self._handle.close()

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Default:
    """Makes the default runtime when it is first wanted, and again if it can no longer be used."""

    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def get(self, settings: Settings | None = None) -> Runtime:
        """`settings` count only if this call makes it."""
        with messages_held(), self._lock:
            if self._runtime is None or not self._runtime._handle.is_usable():
                self._runtime = Runtime(settings, environment=True)
            return self._runtime


default = _Default()


def default_runtime() -> Runtime:
    """The runtime of `ebb.load`, `ebb.tensor` and `ebb.compat`, made when it is first wanted.

    It reads EBB_CONFIG, EBB_BACKENDS and EBB_MEMORY_LIMIT. If it is closed, another is made.
    """
    return default.get()


def load(
    source: Source,
    settings: Settings | None = None,
    *,
    weights: Source | None = None,
    name: str | None = None,
    backends: Sequence[str] | None = None,
    memory_limit: int | str | None = None,
) -> Model:
    """Loads a model into the default runtime, as `Runtime.load` does."""
    return default_runtime().load(
        source, settings, weights=weights, name=name, backends=backends, memory_limit=memory_limit
    )


def holders() -> list[Holder]:
    """Who holds eager mode's memory in the default runtime, largest first."""
    return default_runtime().holders()


def passes() -> dict[str, str]:
    """What each pass that `passes.disable` can name does, in the order in which they run."""
    return dict(_native.passes())

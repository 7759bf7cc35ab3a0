"""What both interfaces do: turn one model's options into a load in the default runtime."""

import os
from dataclasses import dataclass, field
from functools import cache

import ebb
from ebb import _native
from ebb._errors import logger
from ebb._runtime import Source, default
from ebb._settings import Value

CUDA = "cuda"
_CARD = "cuda.device"
_THREADS = "runtime.threads"


@cache
def warn_once(message: str) -> None:
    logger.warning("%s", message)


def ignore(option: str) -> None:
    warn_once(f"{option} has no counterpart in Ebb, and is ignored")


def _environment() -> _native.Settings:
    settings = _native.Settings()
    settings.read(b"", True)
    return settings


def offers_gpu() -> bool:
    """Programs take a GPU if they are told of one, and Ebb uses one only when it is named."""
    backends = _environment().get("runtime.backends") or ""
    return CUDA in backends.replace(",", " ").split()


def fusion_passes() -> set[str]:
    return {name for name in ebb.passes() if name.startswith("fuse-")}


@dataclass
class Options:
    """What a session or a predictor asks for, in Ebb's terms."""

    gpu: bool | None = None
    """None leaves it to the environment."""
    card: int | None = None
    threads: int = 0
    onednn: bool = True
    disabled_passes: set[str] = field(default_factory=set)
    settings: dict[str, Value] = field(default_factory=dict)

    def load(self, source: Source, weights: Source | None = None) -> ebb.Model:
        runtime = self._runtime()
        if self.gpu:
            runtime.load_backend(CUDA)
        loaded = [backend.name for backend in runtime.backends() if backend.loaded]
        settings = dict(self.settings)
        if self.gpu:
            settings["runtime.backends"] = sorted(loaded, key=lambda name: name != CUDA)
        elif CUDA in loaded and (self.gpu is False or not offers_gpu()):
            settings["cuda.enabled"] = False
        if not self.onednn:
            settings["onednn.enabled"] = False
        if self.disabled_passes:
            inherited = (runtime._settings.get("passes.disable") or "").split(",")
            settings["passes.disable"] = [*inherited, *sorted(self.disabled_passes)]
        return runtime.load(source, settings, weights=weights)

    def _runtime(self) -> ebb.Runtime:
        """Threads and the card are the runtime's: the environment says, or else the first model."""
        # Libraries ask for 10 threads on any machine. With 0, Ebb keeps to the CPUs that it has.
        threads = self.threads if 0 < self.threads < len(os.sched_getaffinity(0)) else 0
        wishes = {_THREADS: threads, _CARD: self.card if self.gpu else None}
        environment = _environment()
        wishes = {key: wish for key, wish in wishes.items() if environment.get(key) is None}
        runtime = default.get(wishes)

        def is_denied(key: str) -> bool:
            return wishes.get(key) not in (None, int(runtime._settings.get(key) or 0))

        if is_denied(_CARD):
            raise ebb.SettingError(
                f"card {self.card} was asked for, but all models share one runtime, which was made "
                f"for another: set {_CARD} in the file that EBB_CONFIG names"
            )
        if is_denied(_THREADS):
            warn_once(
                "a model asks for another number of threads than the shared runtime was made with: "
                f"set {_THREADS} in the file that EBB_CONFIG names"
            )
        return runtime

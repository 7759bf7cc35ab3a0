"""SessionOptions and RunOptions, and what they mean to Ebb."""

import enum
from dataclasses import dataclass, field

import ebb
from ebb.compat._shared import Options, fusion_passes, ignore

_DATA_FOLDER_KEY = "session.model_external_initializers_file_folder_path"
_SHRINK_KEY = "memory.enable_memory_arena_shrinkage"
_seed: int | None = None


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def set_seed(seed: int) -> None:
    """Makes the random ops of sessions that are created from now on repeatable."""
    global _seed
    _seed = seed


def _disabled_passes(level: GraphOptimizationLevel) -> set[str]:
    if level == GraphOptimizationLevel.ORT_DISABLE_ALL:
        return {"all"}
    if level == GraphOptimizationLevel.ORT_ENABLE_BASIC:
        return fusion_passes() | {"channels-last"}
    return {"channels-last"} if level == GraphOptimizationLevel.ORT_ENABLE_EXTENDED else set()


@dataclass(slots=True, eq=False)
class SessionOptions:
    enable_cpu_mem_arena: bool = True
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    intra_op_num_threads: int = 0

    # Ebb always plans and reuses its memory, repeats its results, and logs to Python's logging.
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    # These have no counterpart.
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0  # it counts only in parallel mode
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _named_dims: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key != _DATA_FOLDER_KEY:
            ignore(f"the session entry '{key}'")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the session options have no entry '{key}'")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """It only shows in the session's ports, since Ebb plans for the shapes of each run."""
        self._named_dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Ebb plans for the shapes of each run."""

    def register_custom_ops_library(self, path: str) -> None:
        ignore("register_custom_ops_library")

    def _translate(self) -> Options:
        unmatched = "enable_profiling", "execution_mode", "execution_order"
        for name in (*unmatched, "optimized_model_filepath"):
            if getattr(self, name):
                ignore(f"SessionOptions.{name}")
        return Options(
            threads=self.intra_op_num_threads,
            disabled_passes=_disabled_passes(self.graph_optimization_level),
            settings={"model.data_dir": self._entries.get(_DATA_FOLDER_KEY), "runtime.seed": _seed},
        )


@dataclass(slots=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _token: ebb.CancelToken = field(default_factory=ebb.CancelToken, repr=False)

    @property
    def terminate(self) -> bool:
        """While it is true, runs that have these options end with an error."""
        return self._token.cancelled

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        if terminate:
            self._token.cancel()
        elif self._token.cancelled:
            self._token = ebb.CancelToken()

    def add_run_config_entry(self, key: str, value: str) -> None:
        if key != _SHRINK_KEY:
            ignore(f"the run entry '{key}'")
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the run options have no entry '{key}'")
        return self._entries[key]

    @property
    def _shrinks(self) -> bool:
        return bool(self._entries.get(_SHRINK_KEY))

"""Config, and what it means to Ebb."""

import copy
import enum
import os
from collections.abc import Callable, Collection

import ebb
from ebb._settings import Path
from ebb.compat._shared import Options, fusion_passes, ignore
from ebb.compat.paddle_inference._passes import counterparts

_FUSING_LEVEL = 2


class PrecisionType(enum.IntEnum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


_PRECISIONS = {PrecisionType.Half: "fp16", PrecisionType.Bfloat16: "bf16"}


def _always_met(self: "Config", *arguments: object, **options: object) -> None:
    """Ebb does this anyway, or has no use for it."""


def _never(self: "Config") -> bool:
    return False


class _Unmatched:
    """A method that has no counterpart, and says so once."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"{owner.__name__}.{name}"

    def __get__(self, instance: object, owner: type) -> Callable[..., None]:
        return lambda *arguments, **options: ignore(self._name)


class XpuConfig:
    """It takes any attribute, and `set_xpu_config` ignores it."""


class PassBuilder:
    def __init__(self, config: "Config") -> None:
        self.delete_pass = config.delete_pass

    def all_passes(self) -> list[str]:
        """Ebb runs none of Paddle's."""
        return []

    append_pass = _Unmatched()
    insert_pass = _Unmatched()
    set_passes = _Unmatched()
    turn_on_debug = _Unmatched()


class Config:
    """Made of a folder, a folder and a prefix, a graph file and a weights file, or a Config."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: "Path | Config" = "", params: Path = "") -> None:
        self._buffers: tuple[bytes, bytes] | None = None
        self._gpu: bool | None = None
        self._card = 0
        self._pool_megabytes = 0
        self._gpu_precision = PrecisionType.Float32
        self._onednn = True
        self._bfloat16 = False
        self._threads = 0
        self._optimises = True
        self._level = _FUSING_LEVEL
        self._deleted_passes: list[str] = []
        self._is_quiet = False
        if isinstance(model, Config):
            vars(self).update(copy.deepcopy(vars(model)))
        else:
            self.set_model(model, params)

    # ---- The model ----

    def set_model(self, model: Path, params: Path = "") -> None:
        model, params = os.fspath(model), os.fspath(params)
        self._folder = self._graph = self._weights = ""
        if not params:
            self._folder = model
        elif os.path.isdir(model):
            stem = os.path.join(model, params)
            self._graph = f"{stem}.json" if os.path.exists(f"{stem}.json") else f"{stem}.pdmodel"
            self._weights = f"{stem}.pdiparams"
        else:
            self._graph, self._weights = model, params

    def set_prog_file(self, path: Path) -> None:
        self._graph = os.fspath(path)

    def set_params_file(self, path: Path) -> None:
        self._weights = os.fspath(path)

    def set_model_buffer(
        self, graph: bytes | str, graph_size: int, weights: bytes, weights_size: int
    ) -> None:
        graph = graph.encode() if isinstance(graph, str) else graph
        self._buffers = graph[:graph_size], weights[:weights_size]

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._graph

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    # ---- Devices and backends ----

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """The size is where Paddle's pool starts, and no cap. Ebb's grows from nothing."""
        self._gpu, self._card = True, device_id
        self._pool_megabytes, self._gpu_precision = memory_pool_init_size_mb, precision_mode

    def disable_gpu(self) -> None:
        self._gpu = False

    def use_gpu(self) -> bool:
        return bool(self._gpu)

    def gpu_device_id(self) -> int:
        return self._card

    def memory_pool_init_size_mb(self) -> int:
        return self._pool_megabytes

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: PrecisionType = PrecisionType.Float32,
        *others: object,
        **options: object,
    ) -> None:
        """The cuda backend runs the model, in this precision."""
        ignore("TensorRT")
        self._gpu_precision = precision_mode

    def exp_disable_mixed_precision_ops(self, ops: Collection[str]) -> None:
        if set(ops) - {"feed", "fetch"}:  # inputs and outputs always keep their types
            ignore("Config.exp_disable_mixed_precision_ops")

    def enable_onednn(self) -> None:
        self._onednn = True

    def disable_onednn(self) -> None:
        self._onednn = False

    def onednn_enabled(self) -> bool:
        return self._onednn

    def enable_onednn_bfloat16(self) -> None:
        self._bfloat16 = True

    enable_mkldnn = enable_onednn
    disable_mkldnn = disable_onednn
    mkldnn_enabled = onednn_enabled
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        self._threads = count

    def cpu_math_library_num_threads(self) -> int:
        """0 until it is set: one for each CPU."""
        return self._threads

    # ---- Passes ----

    def switch_ir_optim(self, x: bool = True) -> None:
        self._optimises = bool(x)

    def ir_optim(self) -> bool:
        return self._optimises

    def set_optimization_level(self, opt_level: int = _FUSING_LEVEL) -> None:
        self._level = opt_level

    def delete_pass(self, name: str) -> None:
        self._deleted_passes.append(name)

    def pass_builder(self) -> PassBuilder:
        return PassBuilder(self)

    # ---- The rest ----

    def new_ir_enabled(self) -> bool:
        return True

    def disable_glog_info(self) -> None:
        """Ebb logs to Python's logging, which shows only warnings unless it is asked for more."""
        self._is_quiet = True

    def glog_info_disabled(self) -> bool:
        return self._is_quiet

    def summary(self) -> str:
        return "".join(
            f"{name.lstrip('_')}: {value}\n"
            for name, value in vars(self).items()
            if name != "_buffers"
        )

    enable_memory_optim = _always_met
    enable_mkldnn_int8 = enable_onednn_int8 = _always_met  # a quantised model runs as it is
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = _always_met  # memory.cache_limit
    enable_new_executor = enable_new_ir = _always_met
    switch_specify_input_names = switch_use_feed_fetch_ops = _always_met
    disable_onnxruntime = _always_met

    onnxruntime_enabled = openvino_engine_enabled = use_xpu = _never
    tensorrt_dynamic_shape_enabled = tensorrt_engine_enabled = _never
    shape_range_info_collected = tuned_tensorrt_dynamic_shape = _never
    use_feed_fetch_ops_enabled = _never

    collect_shape_range_info = _Unmatched()
    disable_mkldnn_fc_passes = _Unmatched()
    disable_onednn_fc_passes = _Unmatched()
    enable_cinn = _Unmatched()
    enable_custom_device = _Unmatched()
    enable_custom_passes = _Unmatched()
    enable_ipu = _Unmatched()
    enable_low_precision_io = _Unmatched()
    enable_onnxruntime = _Unmatched()
    enable_openvino_engine = _Unmatched()
    enable_ort_optimization = _Unmatched()
    enable_profile = _Unmatched()
    enable_save_optim_model = _Unmatched()
    enable_tensorrt_dla = _Unmatched()
    enable_tensorrt_memory_optim = _Unmatched()
    enable_tuned_tensorrt_dynamic_shape = _Unmatched()
    enable_xpu = _Unmatched()
    exp_disable_tensorrt_ops = _Unmatched()
    exp_enable_mixed_precision_ops = _Unmatched()
    exp_enable_use_cutlass = _Unmatched()
    set_bfloat16_op = _Unmatched()
    set_mkldnn_op = _Unmatched()
    set_onednn_op = _Unmatched()
    set_optim_cache_dir = _Unmatched()
    set_trt_dynamic_shape_info = _Unmatched()
    set_xpu_config = _Unmatched()
    set_xpu_device_id = _Unmatched()
    switch_ir_debug = _Unmatched()
    use_optimized_model = _Unmatched()

    def _precision(self) -> str | None:
        if not self._gpu:
            return "bf16" if self._bfloat16 and self._onednn else None
        if self._gpu_precision == PrecisionType.Int8:
            ignore("PrecisionType.Int8")
        return _PRECISIONS.get(self._gpu_precision)

    def _load(self) -> ebb.Model:
        disabled = counterparts(self._deleted_passes)
        if self._level < _FUSING_LEVEL:
            disabled |= fusion_passes()
        options = Options(
            gpu=self._gpu,
            card=self._card,
            threads=self._threads,
            onednn=self._onednn,
            disabled_passes=disabled if self._optimises else {"all"},
            settings={"runtime.precision": self._precision()},
        )
        if self._buffers:
            return options.load(*self._buffers)
        if not self._graph and not self._folder:
            raise ebb.ModelError("the Config names no model: call set_model")
        return options.load(self._graph or self._folder, self._weights or None)

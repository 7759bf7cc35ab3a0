"""Paddle Inference's Python interface, on Ebb."""

import ebb
from ebb.compat.paddle_inference._config import Config, PrecisionType, XpuConfig
from ebb.compat.paddle_inference._predictor import (
    DataType,
    PlaceType,
    Predictor,
    PredictorPool,
    Tensor,
    create_predictor,
    get_num_bytes_of_data_type,
)

_VERSION = "3.3.1"  # the release whose interface this follows, for programs that check
__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "XpuConfig",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
]


def get_version() -> str:
    return f"version: {_VERSION}\ncommit: ebb {ebb.__version__}\nbranch: ebb\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros say that there is no TensorRT."""
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version

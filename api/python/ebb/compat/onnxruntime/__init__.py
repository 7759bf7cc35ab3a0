"""ONNX Runtime's Python interface for inference, on Ebb."""

import logging

import ebb
from ebb._errors import logger
from ebb.compat._shared import offers_gpu
from ebb.compat.onnxruntime import capi as capi
from ebb.compat.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_seed,
)
from ebb.compat.onnxruntime._providers import get_all_providers, get_available_providers
from ebb.compat.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg
from ebb.compat.onnxruntime._values import IOBinding, OrtValue

__version__ = "1.26.0"  # the release whose interface this follows, for programs that check
__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

SessionIOBinding = IOBinding


def get_build_info() -> str:
    return f"Ebb {ebb.__version__}, with the interface of ONNX Runtime {__version__}"


def get_device() -> str:
    return "GPU" if offers_gpu() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """From 0, which logs everything, to 4, which logs only what is fatal."""
    logger.setLevel(logging.DEBUG + severity * (logging.INFO - logging.DEBUG))


def set_default_logger_verbosity(verbosity: int) -> None:
    """Ebb's messages have a severity alone."""


def disable_telemetry_events() -> None:
    """Ebb sends none."""


def preload_dlls(*arguments: object, **options: object) -> None:
    """The cuda backend opens its own libraries, from `cuda.library_dirs` first."""

"""`paddle.device`. A predictor's device is set by its Config, and not here."""

from ebb.compat._paddle.device import cuda
from ebb.compat._shared import ignore, offers_gpu

__all__ = [
    "cuda",
    "get_device",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
]


def is_compiled_with_cuda() -> bool:
    return offers_gpu()


def is_compiled_with_rocm() -> bool:
    return False


def is_compiled_with_xpu() -> bool:
    return False


def get_device() -> str:
    return "gpu:0" if offers_gpu() else "cpu"


def set_device(device: str) -> None:
    if device not in (get_device(), get_device().partition(":")[0]):
        ignore("paddle.set_device")

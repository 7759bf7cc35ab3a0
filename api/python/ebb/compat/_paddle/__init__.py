"""`paddle` where the framework is not installed: what programs call on their way to inference."""

from collections.abc import Mapping
from typing import NoReturn

from ebb.compat import paddle_inference as inference
from ebb.compat._paddle import device
from ebb.compat._paddle.device import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from ebb.compat._shared import ignore

__version__ = inference._VERSION
__all__ = [
    "device",
    "disable_signal_handler",
    "disable_static",
    "enable_static",
    "get_device",
    "inference",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
    "set_flags",
]


def enable_static() -> None:
    """A predictor is the same in either mode."""


def disable_static(place: object = None) -> None:
    """A predictor is the same in either mode."""


def disable_signal_handler() -> None:
    """Ebb installs none."""


def set_flags(flags: Mapping[str, object]) -> None:
    for name in flags:
        ignore(name)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"Ebb stands in for paddle.inference alone: paddle.{name} needs the paddlepaddle package"
    )

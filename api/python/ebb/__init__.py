"""Neural-network inference whose memory can be predicted, capped, seen and given back.

with ebb.Runtime(memory_limit="256M") as runtime:
    model = runtime.load("model.onnx")
    (scores,) = model.run({"x": image})
"""

from ebb._arrays import DeviceArray
from ebb._errors import (
    BackendError,
    CancelledError,
    ClosedError,
    DeadlineError,
    Error,
    InputError,
    InUseError,
    MemoryLimitError,
    ModelError,
    SettingError,
    UnavailableError,
    UnsupportedError,
)
from ebb._model import Model
from ebb._native import CancelToken
from ebb._native import version as _version
from ebb._records import Account, Backend, MemoryUsage, Node, Plan, Port
from ebb._runtime import Runtime, default_runtime, load, passes

__version__ = _version
__all__ = [
    "Account",
    "Backend",
    "BackendError",
    "CancelToken",
    "CancelledError",
    "ClosedError",
    "DeadlineError",
    "DeviceArray",
    "Error",
    "InUseError",
    "InputError",
    "MemoryLimitError",
    "MemoryUsage",
    "Model",
    "ModelError",
    "Node",
    "Plan",
    "Port",
    "Runtime",
    "SettingError",
    "UnavailableError",
    "UnsupportedError",
    "default_runtime",
    "load",
    "passes",
]

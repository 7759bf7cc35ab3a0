"""Any registered op, by its name."""

from typing import Any, Literal, overload

import numpy as np

from ebb._eager.creation import tensor
from ebb._eager.operands import FLOATS, Tensor, beside, type_number
from ebb._runtime import Runtime, default_runtime


def _attribute(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, (np.dtype, type)):
        return type_number(value)
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "biuf":
        raise TypeError(f"the attribute {name} must be numbers, a str or a dtype, not {value!r}")
    return tuple(array.tolist()) if array.ndim else array.item()


def _input(value: Any, first: Tensor | None, runtime: Runtime | None) -> Tensor | None:
    if value is None or isinstance(value, Tensor):
        return value
    if isinstance(value, (list, tuple)) and not value:
        value = np.zeros(0, np.int64)
    if first is None:
        return tensor(value, runtime=runtime)
    if hasattr(value, "dtype") or np.asarray(value).dtype.kind != "f":
        return beside(first, value)
    return beside(first, value, first._type if first._type in FLOATS else type_number(np.float32))


@overload
def call(
    op: str,
    /,
    *inputs: Any,
    outputs: Literal[1] = 1,
    runtime: Runtime | None = None,
    **attributes: Any,
) -> Tensor: ...
@overload
def call(
    op: str, /, *inputs: Any, outputs: int, runtime: Runtime | None = None, **attributes: Any
) -> Any: ...
def call(
    op: str, /, *inputs: Any, outputs: int = 1, runtime: Runtime | None = None, **attributes: Any
) -> Any:
    """Runs an ONNX op ("Softmax"), or Ebb's or a plugin's with its domain ("ebb.SetSlice").

    None is an absent input or attribute. Types are not promoted: Python's ints are int64, and its
    floats take the first tensor's type. With more than one output it returns a tuple.
    """
    first = next((value for value in inputs if isinstance(value, Tensor)), None)
    if runtime is None and first is not None:
        handle = first._runtime
    else:
        runtime = runtime or default_runtime()
        handle = runtime._handle
    results = handle.call(
        op,
        outputs,
        *[_input(value, first, runtime) for value in inputs],
        **{
            name: _attribute(name, value) for name, value in attributes.items() if value is not None
        },
    )
    return results[0] if outputs == 1 else results

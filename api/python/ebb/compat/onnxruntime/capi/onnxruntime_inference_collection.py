"""Where the original defines its classes, and some programs import them from."""

from ebb.compat.onnxruntime._session import InferenceSession
from ebb.compat.onnxruntime._values import IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]

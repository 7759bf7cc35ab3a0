"""Where programs find ONNX Runtime's exceptions, and its classes under their full names."""

from ebb.compat.onnxruntime.capi import onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["onnxruntime_inference_collection", "onnxruntime_pybind11_state"]

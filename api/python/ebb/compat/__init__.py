"""Ebb behind the interfaces of ONNX Runtime and Paddle Inference.

`python -m ebb.compat script.py`, or `ebb.compat.install()` before any other import, makes
`import onnxruntime` and `import paddle.inference` give `ebb.compat.onnxruntime` and
`ebb.compat.paddle_inference`. Every model then lives in `ebb.default_runtime()`.
"""

from ebb.compat._redirect import install

__all__ = ["install"]

"""Redirects imports through sys.path, which multiprocessing hands on to the processes it spawns.

Each file in _path is found under its original's name, and puts Ebb's modules in its own place.
"""

import importlib.machinery
import importlib.util
import os
import sys

import ebb

_FOLDER = os.path.join(os.path.dirname(__file__), "_path")


def install() -> None:
    """Redirects `onnxruntime` and `paddle.inference`, which must not have been imported yet."""
    for name in ("onnxruntime", "paddle.inference"):
        module = sys.modules.get(name)
        if module and not module.__name__.startswith("ebb."):
            raise ebb.Error(f"{name} is imported already: call ebb.compat.install() before that")
    if _FOLDER not in sys.path:
        sys.path.insert(min(1, len(sys.path)), _FOLDER)  # the script's own folder stays first


def become_onnxruntime() -> None:
    from ebb.compat import onnxruntime
    from ebb.compat.onnxruntime import capi

    sys.modules["onnxruntime"] = onnxruntime
    sys.modules["onnxruntime.capi"] = capi
    for name in capi.__all__:
        sys.modules[f"onnxruntime.capi.{name}"] = getattr(capi, name)


def become_paddle() -> None:
    """If the framework is installed, a program may want the rest of it, and so keeps that."""
    from ebb.compat import paddle_inference

    sys.modules["paddle.inference"] = paddle_inference
    elsewhere = [folder for folder in sys.path if folder != _FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("paddle", elsewhere)
    if spec and spec.loader:  # a folder that an uninstalled one left behind has no loader
        framework = sys.modules["paddle"] = importlib.util.module_from_spec(spec)
        vars(framework)["inference"] = paddle_inference
        spec.loader.exec_module(framework)
    else:
        from ebb.compat import _paddle

        sys.modules["paddle"] = _paddle
        sys.modules["paddle.device"] = _paddle.device
        sys.modules["paddle.device.cuda"] = _paddle.device.cuda

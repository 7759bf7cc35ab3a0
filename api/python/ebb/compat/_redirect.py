"""Puts Ebb's modules in sys.modules under their originals' names.

A process that multiprocessing spawns inherits only sys.path. So that gets the folder _path, whose
files are found under the originals' names, and do the same there.
"""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

import ebb

_FOLDER = os.path.join(os.path.dirname(__file__), "_path")


class _FrameworkLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["inference"] = sys.modules["paddle.inference"]
        super().exec_module(module)


class _FrameworkFinder:
    """If Paddle is installed, a program may want the rest of it, and so keeps that."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "paddle":
            return None
        spec = PathFinder.find_spec(name, [folder for folder in sys.path if folder != _FOLDER])
        if not spec or not spec.origin:  # a folder that an uninstalled one left behind has none
            return None
        spec.loader = _FrameworkLoader(name, spec.origin)
        return spec


def _alias(package: str, original: str) -> None:
    importlib.import_module(package)
    for name, module in list(sys.modules.items()):
        if name == package or name.startswith(f"{package}."):
            sys.modules[original + name.removeprefix(package)] = module


def install() -> None:
    """Redirects `onnxruntime` and `paddle.inference`, which must not have been imported yet."""
    for name in ("onnxruntime", "paddle.inference"):
        module = sys.modules.get(name)
        if module and not module.__name__.startswith("ebb."):
            raise ebb.Error(f"{name} is imported already: call ebb.compat.install() before that")
    _alias("ebb.compat.onnxruntime", "onnxruntime")
    _alias("ebb.compat.paddle_inference", "paddle.inference")
    if not _FrameworkFinder.find_spec("paddle"):
        _alias("ebb.compat._paddle", "paddle")
    elif _FrameworkFinder not in sys.meta_path:
        sys.meta_path.insert(0, _FrameworkFinder)
    if _FOLDER not in sys.path:
        # Programs take the first entry for their own folder, so it stays unless it has an original.
        hides = any(PathFinder.find_spec(name, sys.path[:1]) for name in ("onnxruntime", "paddle"))
        sys.path.insert(0 if hides else 1, _FOLDER)


def replace_stub(name: str) -> ModuleType:
    """For the files in _path."""
    del sys.modules[name]
    install()
    return importlib.import_module(name)

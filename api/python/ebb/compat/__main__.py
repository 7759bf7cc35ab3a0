"""Runs a Python program with its imports of ONNX Runtime and Paddle Inference redirected to Ebb.

usage: python -m ebb.compat SCRIPT [ARGUMENT]...
       python -m ebb.compat -m MODULE [ARGUMENT]...

EBB_MEMORY_LIMIT, EBB_BACKENDS and EBB_CONFIG set up the one runtime that all its models share.
"""

import importlib.util
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import ebb
import ebb.compat

_USAGE_ERROR = 2


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return _USAGE_ERROR


def _run(code: CodeType, **attributes: object) -> int:
    """runpy would take __main__ away after its last line, when threads may still pickle from it."""
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(attributes)
    exec(code, vars(program))
    return 0


def _run_found(spec: ModuleSpec) -> int:
    loader: Any = spec.loader
    attributes = {"__spec__": spec, "__loader__": loader, "__package__": spec.parent}
    return _run(loader.get_code(spec.name), __file__=spec.origin, **attributes)


def _run_module(name: str) -> int:
    ebb.compat.install()
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(name := f"{name}.__main__")
    if not spec:
        return _fail(f"ebb.compat: there is no module '{name}'")
    sys.argv[0] = spec.origin or name
    return _run_found(spec)


def _run_script(script: str) -> int:
    """As for `python`, it may be a folder or a zip file that holds a __main__.py."""
    path = os.path.abspath(script)
    archive = pkgutil.get_importer(path)
    spec = archive.find_spec("__main__") if archive else None
    if not (spec if archive else os.path.exists(path)):
        return _fail(f"ebb.compat: there is no script '{script}'")
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = path if archive else os.path.dirname(os.path.realpath(path))
    ebb.compat.install()
    if spec:
        return _run_found(spec)
    return _run(compile(Path(path).read_bytes(), path, "exec"), __file__=path)


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    is_module = arguments[:1] == ["-m"]
    arguments = arguments[is_module:]
    if not arguments or arguments[0].startswith("-"):
        return _fail(__doc__.rstrip())
    sys.argv = arguments
    return _run_module(arguments[0]) if is_module else _run_script(arguments[0])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

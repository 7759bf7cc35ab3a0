"""Runs a Python program with its imports of ONNX Runtime and Paddle Inference redirected to Ebb.

usage: python -m ebb.compat SCRIPT [ARGUMENT]...
       python -m ebb.compat -m MODULE [ARGUMENT]...

EBB_MEMORY_LIMIT, EBB_BACKENDS and EBB_CONFIG set up the one runtime that all its models share.
"""

import os
import runpy
import sys

import ebb
import ebb.compat

_USAGE_ERROR = 2


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return _USAGE_ERROR


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    is_module = arguments[:1] == ["-m"]
    arguments = arguments[is_module:]
    if not arguments or arguments[0].startswith("-"):
        return _fail(__doc__.rstrip())
    if not is_module and not os.path.exists(arguments[0]):
        return _fail(f"ebb.compat: there is no script '{arguments[0]}'")

    sys.argv = arguments
    if not is_module and not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))  # as `python SCRIPT` has it
    ebb.compat.install()
    if is_module:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

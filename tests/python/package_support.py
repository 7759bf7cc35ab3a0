"""For the tests of the Python package: its small models, and interpreters of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import support
from processes import plain_environment


def built_model(name: str) -> Path:
    """One of tests/support/models."""
    return support.BUILD_DIR / "tests" / "support" / f"{name}.onnx"


def built_plugin(name: str) -> Path:
    return support.BUILD_DIR / "tests" / "plugins" / f"{name}.so"


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def is_mapped(path: Path) -> bool:
    return str(path.resolve()) in Path("/proc/self/maps").read_text()


def python(*arguments, env=None, executable=sys.executable, **options):
    """Runs an interpreter that finds the built package, and none of the developer's settings."""
    done = subprocess.run(
        [executable, *map(str, arguments)],
        env=plain_environment() | {"PYTHONPATH": str(support.PACKAGE_DIR)} | (env or {}),
        capture_output=True,
        text=True,
        timeout=800,
        **options,
    )
    assert done.returncode >= 0, f"killed by signal {-done.returncode}\n{done.stderr}"
    return done


def script(code: str, *arguments, **options) -> str:
    """What the code prints. It must succeed, and be silent on standard error."""
    done = python("-c", textwrap.dedent(code), *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout

"""Runs other people's programs, unmodified, on their own runtimes or on Ebb."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmark.process import BenchmarkError
from models.cache import CACHE_DIR, ROOT, staging_folder
from models.exports import digest
from processes import plain_environment

REQUIREMENTS = ROOT / "requirements" / "callers.txt"
READER = Path(__file__).with_name("page_reader.py")


def installed() -> Path:
    """A folder that has those programs, and neither of the runtimes that they were written for."""
    pins = digest(sys.version, REQUIREMENTS.read_bytes())
    folder = CACHE_DIR / f"callers-{pins}"
    if not folder.exists():
        options = (
            "--quiet --disable-pip-version-check --root-user-action ignore --no-deps --no-compile "
            "--only-binary :all: --ignore-requires-python"  # RapidOCR 1 stops at 3.12, needlessly
        )
        with staging_folder(folder) as staging:
            pip = [sys.executable, "-m", "pip", "install", *options.split()]
            target = staging / "packages"
            subprocess.run([*pip, "-r", REQUIREMENTS, "-t", target], stdout=sys.stderr, check=True)
            with suppress(OSError):  # another process has done the same meanwhile
                target.rename(folder)
    return folder


def run(*arguments: str | Path, build: Path | None, limit: str = "") -> str:
    """What `python ARGUMENTS` prints. With a `build` it runs on that Ebb, and sees no .venv."""
    environment = plain_environment()
    folders = [installed(), *([build.resolve() / "python"] if build else [])]
    environment |= {"PYTHONPATH": os.pathsep.join(map(str, folders)), "EBB_MEMORY_LIMIT": limit}
    command = [sys.executable, *(["-S", "-m", "ebb.compat"] if build else []), *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"it ended with code {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def read_pages(package: str, count: int, *, build: Path | None, limit: str = "") -> Any:
    """The report of page_reader.py."""
    printed = run(READER, package, str(count), build=build, limit=limit)
    return json.loads(printed.splitlines()[-1])

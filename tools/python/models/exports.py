"""Models that PyTorch exports, for the second tier. The scripts in exporters/ run in a pinned
conda-forge environment, which micromamba makes in the cache when one is first needed."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from models.cache import CACHE_DIR, staging_folder

PACKAGES = (
    "python=3.12",
    "pytorch=2.10.0=cpu*",
    "torchvision=0.25.0=cpu*",
    "transformers=5.17.0",
    "onnx=1.21.0",
)
SCRIPTS = Path(__file__).parent / "exporters"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def can_export() -> bool:
    return shutil.which("micromamba") is not None


def environment_python() -> Path:
    """An environment cannot be renamed, so a file in it says that it is whole."""
    prefix = CACHE_DIR / f"torch-{digest(PACKAGES)}"
    whole = prefix / "READY"
    CACHE_DIR.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not whole.exists():
            create = "micromamba create --yes --quiet --override-channels --channel conda-forge"
            command = [*create.split(), "--prefix", str(prefix), *PACKAGES]
            subprocess.run(command, stdout=sys.stderr, check=True)
            whole.touch()
    return prefix / "bin" / "python"


def exported(script: str, *arguments: str | Path) -> Path:
    """The file that `exporters/SCRIPT.py OUTPUT ARGUMENT...` writes."""
    source = SCRIPTS / f"{script}.py"
    key = digest(PACKAGES, source.read_bytes(), *map(str, arguments))
    path = CACHE_DIR / f"exported-{key}" / f"{script}.onnx"
    if not path.exists():
        with staging_folder(path) as folder:
            command = [environment_python(), "-I", source, folder / path.name, *arguments]
            subprocess.run(command, stdout=sys.stderr, check=True)
            (folder / path.name).replace(path)
    return path

"""What the cuda backend runs on in a test: the double of NVIDIA's libraries, or a real GPU."""

from functools import cache

import pytest

import support

PLUGIN = support.BUILD_DIR / "lib" / "ebb" / "ebb_cuda.so"
DOUBLE_FOLDER = support.BUILD_DIR / "tests" / "cuda" / "double"
CUDA = ("--backends", "cuda")

DOUBLE = "double"
GPU = pytest.param("gpu", marks=pytest.mark.gpu)

needs_plugin = pytest.mark.skipif(not PLUGIN.exists(), reason="the cuda backend was not built")


@cache
def why_no_gpu() -> str:
    done = support.ebb("plugins", *CUDA)
    return done.stderr.strip() if done.returncode else ""


def use(card: str, monkeypatch) -> None:
    """Programs that the test starts will find that card. Skips the test if there is none."""
    if not PLUGIN.exists():
        pytest.skip("the cuda backend was not built")
    if card == DOUBLE:
        monkeypatch.setenv("LD_LIBRARY_PATH", str(DOUBLE_FOLDER))
    elif why_no_gpu():
        pytest.skip(why_no_gpu())

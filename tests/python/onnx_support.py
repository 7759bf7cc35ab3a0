"""What the tests of the ONNX importer share."""

import tempfile
from pathlib import Path

import onnx

import support


def refusal(model: Path | onnx.ModelProto, *flags) -> str:
    """The message about a model that must fail to load, with the exit code for a bad model."""
    with tempfile.TemporaryDirectory() as folder:
        done = support.ebb(
            "inspect", support.model_file(model, folder), "--backends", "ref", *flags
        )
    assert done.returncode == 3, done.stderr
    return done.stderr

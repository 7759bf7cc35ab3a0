"""Drives the ebb command, and compares its results with ONNX Runtime's."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from models.requests import input_flags
from processes import plain_environment

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = ROOT / os.environ.get("EBB_BUILD_DIR", "build")
COMMAND = BUILD_DIR / "bin" / "ebb"
PACKAGE_DIR = BUILD_DIR / "python"
WRAPPER = os.environ.get("EBB_WRAPPER", "").split()  # a checker, for each `ebb run` on cuda

RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")


@dataclass
class Result:
    outputs: list[np.ndarray]
    report: dict


def ebb(*args, env=None, **options) -> subprocess.CompletedProcess[str]:
    """Runs the command. Any exit code is returned; a signal or a sanitizer's report fails the test.

    `env` adds to an environment cleared of the developer's own Ebb settings. `options` go to
    subprocess.run.
    """
    done = subprocess.run(
        [*(WRAPPER if args[:1] == ("run",) and "cuda" in args else []), COMMAND, *map(str, args)],
        env=plain_environment() | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    assert done.returncode >= 0, f"killed by signal {-done.returncode}\n{done.stderr}"
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done


def ebb_json(*args) -> dict:
    """The --json output of a command that must succeed."""
    done = ebb(*args, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def model_file(model: Path | bytes | onnx.ModelProto, folder: Path | str) -> Path:
    """The model's path, after writing it to `folder` if it is not a file already."""
    if isinstance(model, Path | str):
        return model
    path = Path(folder, "model.onnx")
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def run_ebb(model: Path | onnx.ModelProto, inputs: dict[str, np.ndarray], *flags) -> Result:
    """Runs a model, which must succeed and leave nothing in the ledger."""
    with tempfile.TemporaryDirectory() as folder:
        path = model_file(model, folder)
        report = ebb_json("run", path, *input_flags(inputs, folder), "-o", folder, *flags)
        assert report["bytes_at_exit"] == 0
        outputs = [np.load(Path(folder, f"output_{i}.npy")) for i in range(len(report["outputs"]))]
    return Result(outputs, report)


def inspect(model: Path | onnx.ModelProto, *flags) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return ebb_json("inspect", model_file(model, folder), *flags)


def run_ort(model: Path | onnx.ModelProto, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors only
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return session.run(None, {name: np.asarray(array) for name, array in inputs.items()})


def assert_matches(
    actual, expected, relative=RELATIVE_TOLERANCE, absolute=ABSOLUTE_TOLERANCE
) -> None:
    """Compares two arrays, or two lists of them.

    Shapes and types must be equal, and so must integers, infinities and NaNs. Other numbers need a
    relative L2 error under 1e-4 or, for outputs that are nearly zero, absolute errors under 1e-6.
    """
    if isinstance(expected, list | tuple):
        for one_actual, one_expected in zip(actual, expected, strict=True):
            assert_matches(one_actual, one_expected, relative, absolute)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    wanted = expected[finite].astype(np.float64)
    difference = actual[finite] - wanted
    largest = np.abs(difference).max(initial=0)
    error, size = np.linalg.norm(difference), np.linalg.norm(wanted)
    assert error < relative * size or largest < absolute, (
        f"L2 error {error:.3g} against a norm of {size:.3g}; largest difference {largest:.3g}"
    )


def make_model(nodes, inputs, outputs, constants=None, opset=21) -> onnx.ModelProto:
    """A model whose outputs' types are left to the runtime to infer.

    `inputs` maps each name to an example array, or to (NumPy type, shape), where a dimension may be
    a name or None, and the shape may be None. `constants` maps names to arrays.
    """

    def declare(name, example):
        dtype, shape = example if isinstance(example, tuple) else (example.dtype, example.shape)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, example) for name, example in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)

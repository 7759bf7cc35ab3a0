"""Writes Sparsemax's cases in ONNX's test-data layout, for `ebb conform --plugin`."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

DOMAIN = "org.example"


def sparsemax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """By sorting, which the plugin does not do. The threshold is the greatest, over k, of what the
    k largest scores exceed 1 by, shared among those k."""
    shifted = scores.astype(np.float64) - scores.max(-1, keepdims=True, initial=-np.inf)
    sums = np.cumsum(-np.sort(-shifted, axis=-1), axis=-1)
    shares = (sums - 1) / np.arange(1, scores.shape[-1] + 1)
    threshold = shares.max(-1, keepdims=True, initial=-np.inf)
    result: NDArray[np.float32] = np.maximum(shifted - threshold, 0).astype(np.float32)
    return result


def model(rank: int) -> onnx.ModelProto:
    """The op alone, with every size left open."""
    shape = [f"size_{axis}" for axis in range(rank)]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    node = helper.make_node("Sparsemax", ["x"], ["y"], domain=DOMAIN)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(helper.make_graph([node], "sparsemax", [x], [y]), opset_imports=opsets)


def cases() -> dict[str, ArrayLike]:
    random = np.random.default_rng(0)
    return {
        "vector": [0.5, 1.0, -1.0],
        "matrix": random.normal(size=(64, 10)),
        "batches": random.normal(size=(2, 3, 5, 7)),
        "long_close_rows": random.normal(scale=0.01, size=(3, 1000)),
        "ties": [[2, 2, 2, 2], [3, 3, 0, 0], [1, 0, 0, 0], [1, 1, 0, 1]],
        "large_scores": [[3e38, 3e38, -3e38], [1e6, 1e6 + 0.5, 0]],
        "masked": [[-np.inf, 0.25, 0.5], [-np.inf, -np.inf, -7]],
        "undefined": [[0, np.nan, 1], [0, np.inf, 1], [-np.inf] * 3, [0.5, 2, 3]],
        "one_column": [[-5], [0], [5]],
        "no_rows": np.zeros((0, 4)),
        "no_columns": np.zeros((4, 0)),
    }


def write_case(folder: Path, scores: NDArray[np.float32]) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model(scores.ndim), folder / "model.onnx")
    with np.errstate(invalid="ignore"):  # infinity less infinity is meant to give NaN
        expected = sparsemax(scores)
    onnx.save_tensor(numpy_helper.from_array(scores, "x"), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(expected, "y"), data / "output_0.pb")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a folder for each case")
    root = parser.parse_args().folder
    for name, values in cases().items():
        write_case(root / name, np.asarray(values, np.float32))

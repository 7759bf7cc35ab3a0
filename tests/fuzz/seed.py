"""Writes the fuzzers' first inputs, from the onnx package's test cases and Ebb's test models."""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data"
MOST_BYTES = 8192


def with_stored_inputs(model: onnx.ModelProto, case: Path) -> onnx.ModelProto:
    """All inputs but the first become constants, so that axes and indices are mutated too."""
    stored = {tensor.name for tensor in model.graph.initializer}
    fed = [port for port in model.graph.input if port.name not in stored]
    for index, port in enumerate(fed):
        path = case / "test_data_set_0" / f"input_{index}.pb"
        if index > 0 and port.type.HasField("tensor_type") and path.exists():
            tensor = onnx.load_tensor(path)
            tensor.name = port.name
            model.graph.initializer.append(tensor)
            model.graph.input.remove(port)
    return model


def models(build: Path) -> Iterator[bytes]:
    for path in sorted(CASES.glob("*/*/model.onnx")):
        model = onnx.load(path)
        for output in model.graph.output:
            output.ClearField("type")  # which the importer hardly reads
        yield model.SerializeToString()
        if len(model.graph.input) > 1:
            yield with_stored_inputs(model, path.parent).SerializeToString()
    for path in sorted(build.glob("tests/support/*.onnx")):
        yield path.read_bytes()


def tensors() -> Iterator[bytes]:
    for code in ("?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"):
        for shape in ((), (0, 2), (2, 3, 2)):
            array = np.ones(shape, code)
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            yield numpy_helper.from_array(array, "raw").SerializeToString()
            yield helper.make_tensor("typed", element, shape, array).SerializeToString()
            swapped = array.astype(array.dtype.newbyteorder(), order="F")
            for form, version in ((array, (1, 0)), (swapped, (2, 0))):
                stream = io.BytesIO()
                np.lib.format.write_array(stream, form, version)
                yield stream.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the fuzz preset's folder; receives seeds/")
    build = parser.parse_args().build
    root = build / "seeds"
    for name, seeds in (("model", models(build)), ("tensor", tensors())):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            if len(seed) <= MOST_BYTES:
                (root / name / f"seed-{number}").write_bytes(seed)

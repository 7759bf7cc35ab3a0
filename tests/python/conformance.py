"""Writes cases in ONNX's test-data layout, and runs any number of them in one `ebb conform`."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

import support

# Later releases of the package come without the cases, so a copy of them may be named.
SUITE = Path(os.environ.get("ONNX_SUITE") or Path(onnx.__file__).parent / "backend/test/data")
PLAIN_TYPES = {
    *(TensorProto.BOOL, TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
}


def write_case(folder: Path, model: onnx.ModelProto, *data_sets, **tolerances) -> Path:
    """Each data set is (input arrays, expected arrays). `tolerances` are rtol and atol."""
    folder.mkdir(parents=True)
    support.model_file(model, folder)
    if tolerances:
        (folder / "data.json").write_text(json.dumps(tolerances))
    for number, (inputs, outputs) in enumerate(data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for role, arrays in (("input", inputs), ("output", outputs)):
            for i, array in enumerate(arrays):
                tensor = numpy_helper.from_array(np.asarray(array))
                (data / f"{role}_{i}.pb").write_bytes(tensor.SerializeToString())
    return folder


def conform(*args) -> dict[str, dict]:
    """Each case's record, by the name of its folder. Cases may fail, but must not leak."""
    done = support.ebb("conform", *args, "--json", "--verbose")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (1 if report["failed"] else 0), done.stderr
    assert report["bytes_at_exit"] == 0
    cases = {Path(case["path"]).name: case for case in report["cases"]}
    assert len(cases) == len(report["cases"])
    return cases


def reasons(cases: dict[str, dict], *results: str) -> dict[str, str]:
    """Why cases had one of `results`; by default, why they did not pass."""
    wanted = results or ("failed", "unsupported")
    return {name: case["reason"] for name, case in cases.items() if case["result"] in wanted}


def is_plain(model: onnx.ModelProto) -> bool:
    """It uses the default domain alone, and takes and gives only tensors of Ebb's types."""
    ports = (*model.graph.input, *model.graph.output)
    return all(node.domain == "" for node in model.graph.node) and all(
        port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports
    )

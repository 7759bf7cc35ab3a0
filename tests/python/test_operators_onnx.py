"""The onnx package's own node cases, for every op that Ebb has."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import support

OPS = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Min", "Max", "Sum", "Mean", "PRelu"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor", "Not"),
    *("Where", "Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Reciprocal", "Sqrt", "Exp", "Log"),
    *("Sin", "Cos", "Erf", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "Elu", "Softplus"),
    *("HardSigmoid", "HardSwish", "Swish", "Gelu", "Clip", "Cast", "Conv", "ConvTranspose"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MatMul", "Gemm"),
    *("BatchNormalization", "LayerNormalization", "Softmax", "LogSoftmax", "ReduceSum"),
    *("ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL2", "ArgMax", "ArgMin"),
    *("Resize", "Shape", "Size", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"),
    *("Transpose", "Concat", "Split", "Slice", "Gather", "Expand", "Tile", "Pad", "Constant"),
    *("ConstantOfShape", "Range", "NonZero", "If", "Loop"),
}
TYPES = {
    *(TensorProto.BOOL, TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
}
BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def is_supported(graph):
    def node_is_supported(node):
        trains = any(a.name == "training_mode" and a.i for a in node.attribute)
        bodies = [a.g for a in node.attribute if a.HasField("g")]
        return node.op_type in OPS and not trains and all(map(is_supported, bodies))

    typed = [value for value in (*graph.input, *graph.output) if value.type.WhichOneof("value")]
    plain = all(value.type.tensor_type.elem_type in TYPES for value in typed)
    return plain and all(map(node_is_supported, graph.node))


ALL_CASES = sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx"))
CASES = [path for path in ALL_CASES if is_supported(onnx.load(path).graph)]


def test_no_case_is_filtered_out_unnoticed():
    assert len(CASES) == 834
    assert {node.op_type for path in CASES for node in onnx.load(path).graph.node} == OPS


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name.removeprefix("test_"))
def test_node_case_gives_its_stored_outputs(path, backend, tmp_path):
    graph = onnx.load(path).graph
    data = path.parent / "test_data_set_0"
    flags = []
    for i, value in enumerate(graph.input):
        flags += ["-i", f"{value.name}={data / f'input_{i}.pb'}"]
    report = support.ebb_json("run", path, *flags, "-o", tmp_path, "--backends", backend)
    assert report["bytes_at_exit"] == 0

    for i in range(len(graph.output)):
        actual = np.load(tmp_path / f"output_{i}.npy")
        expected = numpy_helper.to_array(onnx.load_tensor(data / f"output_{i}.pb"))
        tolerance = 1e-3  # the suite's own, but never under one step of a 16-bit float
        if expected.dtype == BFLOAT16:
            expected, tolerance = expected.astype(np.float32), 2**-7
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=1e-7, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)

"""What a model should compute, and the arithmetic that takes, from ONNX Runtime unoptimised."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from benchmark.runtimes import Arrays
from models.requests import Inputs

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def multiply_adds(node: onnx.NodeProto, x: list[int], weights: list[int], y: list[int]) -> int:
    """By the direct algorithm, padding included."""
    if node.op_type == "Conv":
        return math.prod(y) * math.prod(weights[1:])
    if node.op_type == "ConvTranspose":
        return math.prod(x) * math.prod(weights[1:])
    transposed = any(each.name == "transA" and each.i for each in node.attribute)
    return math.prod(y) * x[0 if transposed else -1]


class Reference:
    """The shapes are read from a run, since Piper's depend on its data."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        self.output_count = len(model.graph.output)
        self.products = [node for node in model.graph.node if node.op_type in PRODUCTS]
        for index, node in enumerate(self.products):
            for role, tensor in enumerate([*node.input[:2], node.output[0]]):
                name = f"benchmark.shape.{index}.{role}"
                model.graph.node.append(onnx.helper.make_node("Shape", [tensor], [name]))
                model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3  # errors only
        options.intra_op_num_threads = 1
        source = model.SerializeToString()
        self.session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])

    def run(self, inputs: Inputs) -> tuple[Arrays, int]:
        """The outputs, and the FLOPs of the convolutions and matrix products."""
        results = self.session.run(None, inputs)
        shapes = [shape.tolist() for shape in results[self.output_count :]]
        counts = (multiply_adds(x, *shapes[3 * i : 3 * i + 3]) for i, x in enumerate(self.products))
        return results[: self.output_count], 2 * sum(counts)


def difference(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error of an output, up to 1, which stands for unrelated results."""
    if [x.shape for x in actual] != [x.shape for x in expected]:
        return 1
    errors = [
        np.linalg.norm(x - y.astype(np.float64)) / max(float(np.linalg.norm(y)), 1e-30)
        for x, y in zip(actual, expected, strict=True)
    ]
    return max(float(error) if error < 1 else 1 for error in errors)  # NaN is not below 1

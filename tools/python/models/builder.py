"""Writes ONNX graphs whose weights come from a checkpoint or from a seed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

Shape = tuple[int, ...]
# Gives the weight with this name and shape. The mean and deviation suit an untrained network.
Weights = Callable[[str, Shape, float, float], NDArray[Any]]


def seeded(seed: int) -> Weights:
    generator = np.random.default_rng(seed)
    return lambda _name, shape, mean, deviation: generator.normal(mean, deviation, shape)


def trained(checkpoint: Mapping[str, NDArray[Any]]) -> Weights:
    def look_up(name: str, shape: Shape, _mean: float, _deviation: float) -> NDArray[Any]:
        if checkpoint[name].shape != shape:
            raise ValueError(f"{name} has shape {checkpoint[name].shape}, not {shape}")
        return checkpoint[name]

    return look_up


class Builder:
    """A graph of one input and one float output, "y". Values are passed around by name."""

    def __init__(
        self,
        weights: Weights,
        input_name: str,
        input_shape: Sequence[int | str],
        input_type: int = onnx.TensorProto.FLOAT,
    ) -> None:
        self.input = input_name
        self._weights = weights
        self._model = helper.make_model(
            onnx.GraphProto(name="main"), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        )
        self._graph = self._model.graph
        self._graph.input.append(helper.make_tensor_value_info(input_name, input_type, input_shape))

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32, name: str = "") -> str:
        name = name or f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, name: str, shape: Shape, deviation: float, mean: float = 0.0) -> str:
        return self.constant(self._weights(name, shape, mean, deviation), name=name)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def finish(self, result: str, shape: Sequence[int | str]) -> onnx.ModelProto:
        self._graph.node.append(helper.make_node("Identity", [result], ["y"], "output"))
        self._graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, shape))
        onnx.checker.check_model(self._model)
        return self._model

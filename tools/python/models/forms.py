"""Graphs of about so many nodes, in the forms that could make a load or a plan quadratic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

SHAPE = (1, 4, 2, 2)


class Sketch:
    """`g.Add(a, b)` adds a node and gives its output's name. `g.x` is the input."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
        self.model = helper.make_model(onnx.GraphProto(name="form"), opset_imports=opsets)
        self.graph = self.model.graph
        self.x = self.input()

    def __getattr__(self, op: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)[0]

    def node(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> list[str]:
        names = [f"v{len(self.graph.node)}_{i}" for i in range(outputs)]
        node = self.graph.node.add(op_type=op, input=inputs, output=names)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        return names

    def input(self) -> str:
        name = f"x{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def floats(self, *shape: int, value: float = 0.25) -> str:
        return self.constant(np.full(shape, value, np.float32))

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def repeat(self, nodes: int, step: Callable[[str], str], start: str = "") -> list[str]:
        """Applies `step` to its own result until there are that many nodes."""
        value = start or self.x
        while len(self.graph.node) < nodes:
            value = step(value)
        return [value]


Form = Callable[[Sketch, int], list[str]]
FORMS: dict[str, Form] = {}


def form(function: Form) -> Form:
    FORMS[function.__name__] = function
    return function


def make(name: str, nodes: int) -> onnx.ModelProto:
    sketch = Sketch()
    outputs = FORMS[name](sketch, nodes)
    sketch.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    return sketch.model


@form
def chain(g: Sketch, n: int) -> list[str]:
    return g.repeat(n, lambda v: g.Neg(g.Identity(g.Flatten(g.Abs(v)))))


@form
def fan_out_and_in(g: Sketch, n: int) -> list[str]:
    return [g.Concat(*(g.Neg(g.x) for _ in range(n)), axis=0)]


@form
def wide_sum(g: Sketch, n: int) -> list[str]:
    return [g.Sum(*(g.Neg(g.x) for _ in range(n)))]


@form
def wide_split(g: Sketch, n: int) -> list[str]:
    parts = g.node("Split", g.Tile(g.x, g.ints(n, 1, 1, 1)), outputs=n, num_outputs=n)
    return [g.Max(*map(g.Neg, parts))]


@form
def initializers(g: Sketch, n: int) -> list[str]:
    return g.repeat(n, lambda v: g.Add(v, g.floats(5, *SHAPE)))


@form
def inputs_and_outputs(g: Sketch, n: int) -> list[str]:
    return [g.Neg(g.input()) for _ in range(n)]


@form
def many_alive(g: Sketch, n: int) -> list[str]:
    """Tensors of several sizes, all made before any is used."""
    repeats = [g.ints(1 + 3 * i, 1, 1, 1) for i in range(7)]
    waiting = [g.Tile(g.x, repeats[i % 7]) for i in range(n // 3)]
    return g.repeat(n - 3, lambda v: g.Add(v, g.ReduceMax(waiting.pop())))


@form
def hundreds_alive(g: Sketch, n: int) -> list[str]:
    """Each tensor is used again some hundred steps later, by an op that cannot overwrite it."""
    values = [g.x] * 100
    for _ in range(n):
        values.append(g.MatMul(values[-1], values[-100]))
    return values[-1:]


@form
def stages(g: Sketch, n: int) -> list[str]:
    return g.repeat(n, lambda v: g.Add(v, g.Cast(g.Size(g.NonZero(v)), to=TensorProto.FLOAT)))


@form
def stages_beside_a_wide_node(g: Sketch, n: int) -> list[str]:
    """Every stage's result stays alive to the end."""
    zero = g.ints(0)
    shape = g.Add(g.Mul(g.ArgMax(g.Reshape(g.x, g.ints(-1))), zero), g.ints(-1))
    parts = []
    while len(g.graph.node) < n:
        shape = g.Add(shape, zero)
        parts.append(g.Reshape(g.x, shape))
    return [g.Concat(*parts, axis=0)]


@form
def stages_with_outputs(g: Sketch, n: int) -> list[str]:
    return [g.Neg(g.NonZero(g.x)) for _ in range(n // 2)]


@form
def branches(g: Sketch, n: int) -> list[str]:
    def step(value: str) -> str:
        result = [helper.make_empty_tensor_value_info("r")]
        body = helper.make_graph([helper.make_node("Add", [value, g.x], ["r"])], "b", [], result)
        return g.If(flag, then_branch=body, else_branch=body)

    flag = g.Cast(g.ReduceMax(g.x), to=TensorProto.BOOL)
    return g.repeat(n // 3, step)


@form
def captures(g: Sketch, n: int) -> list[str]:
    total = helper.make_node("Sum", [g.Neg(g.x) for _ in range(n)], ["r"])
    body = helper.make_graph([total], "b", [], [helper.make_empty_tensor_value_info("r")])
    return [g.If(g.Cast(g.ReduceMax(g.x), to=TensorProto.BOOL), then_branch=body, else_branch=body)]


@form
def sequence(g: Sketch, n: int) -> list[str]:
    grown = g.repeat(n, lambda v: g.SequenceInsert(v, g.x), g.SequenceEmpty())
    return [g.ConcatFromSequence(*grown, axis=0)]


@form
def functions(g: Sketch, n: int) -> list[str]:
    def step(value: str) -> str:
        name = f"F{len(g.model.functions)}"
        nodes = [helper.make_node("Neg", ["p"], ["t"]), helper.make_node("Abs", ["t"], ["q"])]
        g.model.functions.append(helper.make_function("local", name, ["p"], ["q"], nodes, []))
        result = g.node(name, value)[0]
        g.graph.node[-1].domain = "local"
        return result

    return g.repeat(n // 2, step)


@form
def folded_constants(g: Sketch, n: int) -> list[str]:
    """A chain that is evaluated at once, and one that is evaluated late."""
    small = g.repeat(n // 2, g.Neg, g.floats(*SHAPE))
    return [g.Sum(g.x, *small, *g.repeat(n, g.Neg, g.floats(5, *SHAPE)))]


@form
def computed_reshapes(g: Sketch, n: int) -> list[str]:
    first, rest = g.ints(0), g.ints(-1, 2)
    data = g.Compress(g.x, g.constant(np.array([True])), axis=0)  # of a size unknown at load
    return g.repeat(
        n, lambda v: g.Reshape(g.Neg(v), g.Concat(g.Gather(g.Shape(v), first), rest, axis=0)), data
    )


@form
def convolutions(g: Sketch, n: int) -> list[str]:
    weights, statistics = g.floats(4, 4, 1, 1), [g.floats(4)] * 4
    return g.repeat(
        n, lambda v: g.Tanh(g.Add(g.BatchNormalization(g.Conv(v, weights), *statistics), v))
    )


@form
def scaled_convolution(g: Sketch, n: int) -> list[str]:
    """One chain that folds into one convolution."""
    scale = g.floats(4, 1, 1, value=-1)
    return g.repeat(n, lambda v: g.Add(g.Mul(v, scale), scale), g.Conv(g.x, g.floats(4, 4, 1, 1)))


@form
def transformer_formulas(g: Sketch, n: int) -> list[str]:
    def step(value: str) -> str:
        centred = g.Sub(value, g.ReduceMean(value, last))
        spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, two), last), half))
        value = g.Add(g.MatMul(g.Add(g.Mul(g.Div(centred, spread), row), row), matrix), row)
        value = g.Mul(g.Mul(value, g.Add(g.Erf(g.Div(value, root)), one)), half)
        return g.Mul(value, g.Sigmoid(value))

    last, row, matrix = g.ints(-1), g.floats(2), g.floats(2, 2)
    half, one, root, two = (g.floats(value=value) for value in (0.5, 1, 2**0.5, 2))
    return g.repeat(n, step)


@form
def formulas_of_one_value(g: Sketch, n: int) -> list[str]:
    def variants() -> list[str]:
        centred = g.Sub(g.x, mean)
        spread = g.Sqrt(g.Add(g.ReduceMean(g.Mul(centred, centred), last), half))
        gate = g.Mul(g.Mul(g.x, half), g.Add(g.Erf(g.Div(g.x, root)), one))
        return [g.Div(centred, spread), gate, g.Mul(g.x, g.Sigmoid(g.x))]

    last = g.ints(-1)
    half, one, root = (g.floats(value=value) for value in (0.5, 1, 2**0.5))
    mean = g.ReduceMean(g.x, last)
    return [g.Sum(*(value for _ in range(n // 13) for value in variants()))]

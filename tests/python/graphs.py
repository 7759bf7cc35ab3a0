"""Small graphs written as expressions, and the checks that every pass gets."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import support


class Value:
    """A tensor in a Graph. Arithmetic on it adds nodes."""

    __array_ufunc__ = None

    def __init__(self, graph, name):
        self.graph, self.name = graph, name


def define_operator(method, op):
    setattr(Value, f"__{method}__", lambda self, other: self.graph.node(op, self, other))
    setattr(Value, f"__r{method}__", lambda self, other: self.graph.node(op, other, self))


for pair in {"add": "Add", "sub": "Sub", "mul": "Mul", "truediv": "Div", "pow": "Pow"}.items():
    define_operator(*pair)


class Graph:
    """`graph.Relu(x)` adds a node. An operand may be a Value, None (absent), an array, a list
    (of int64) or a number (a scalar of the graph's type)."""

    def __init__(self, dtype=np.float32, seed=0):
        self.dtype = dtype
        self.random = np.random.default_rng(seed)
        self.nodes, self.feeds, self.declared, self.constants = [], {}, {}, {}

    def __getattr__(self, op):
        return lambda *operands, **attributes: self.node(op, *operands, **attributes)

    def array(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(self.dtype)

    def feed(self, array, dims=None):
        name = f"input{len(self.feeds)}"
        self.feeds[name] = array
        self.declared[name] = (array.dtype, array.shape if dims is None else dims)
        return Value(self, name)

    def input(self, *shape, dims=None):
        """Its values reach both ends of the clipped activations."""
        return self.feed(self.random.uniform(-8, 8, shape).astype(self.dtype), dims)

    def constant(self, array):
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return Value(self, name)

    def weight(self, *shape):
        return self.constant(self.array(*shape))

    def name_of(self, operand):
        if operand is None:
            return ""
        if isinstance(operand, list):
            operand = np.array(operand, np.int64)
        elif isinstance(operand, int | float):
            operand = np.array(operand, self.dtype)
        return (operand if isinstance(operand, Value) else self.constant(operand)).name

    def node(self, op, *operands, outputs=1, **attributes):
        names = [f"value{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, map(self.name_of, operands), names, **attributes))
        return Value(self, names[0]) if outputs == 1 else [Value(self, name) for name in names]

    def model(self, results, inside=None):
        """`inside` puts all the nodes in the bodies of an "If" or a "Loop"."""
        names = [value.name for value in (results if isinstance(results, tuple) else [results])]
        nodes = self.nodes
        if inside:
            outer = [f"result{i}" for i in range(len(names))]
            nodes, names = [self.control_node(inside, names, outer)], outer
        return support.make_model(nodes, self.declared, names, self.constants)

    def control_node(self, op, inner, outer):
        results = [helper.make_empty_tensor_value_info(name) for name in inner]
        if op == "If":
            body = helper.make_graph(self.nodes, "branch", [], results)
            condition = self.feed(np.array(True)).name
            return helper.make_node("If", [condition], outer, then_branch=body, else_branch=body)
        step = helper.make_tensor_value_info("step", TensorProto.INT64, [])
        going = helper.make_tensor_value_info("going", TensorProto.BOOL, [])
        body = helper.make_graph(self.nodes, "body", [step, going], [going, *results])
        limits = [self.feed(np.array(2)).name, self.name_of(np.array(True))]
        return helper.make_node("Loop", limits, outer, body=body)


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def build(case, inside=None, dtype=np.float32):
    """The model and inputs of a case, which is a function from a Graph to its results."""
    graph = Graph(dtype)
    return graph.model(case(graph), inside), graph.feeds


def ops(model, *flags):
    """The ops that run, but for changes of layout."""
    nodes = support.inspect(model, *flags)["nodes"]
    return [node["op"] for node in nodes if node["op"] != "ebb.Reorder"]


def run_as_written(model, feeds):
    """ONNX Runtime without its own fusions, which take some near misses here for layer norms."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_right(model, feeds, *flags):
    outputs = support.run_ebb(model, feeds, *flags).outputs
    support.assert_matches(outputs, run_as_written(model, feeds))


def assert_rewrites(name, case, expected, backend, *more_flags):
    """The pass leaves just the `expected` ops, and is the one that does so."""
    model, feeds = build(case)
    flags = ("--backends", backend, *more_flags)
    assert ops(model, *flags) == expected.split()
    assert ops(model, *flags, "--disable-pass", name) != expected.split()
    assert_right(model, feeds, *flags)


def assert_leaves_alone(name, case, backend, dtype=np.float32):
    model, feeds = build(case, dtype=dtype)
    flags = ("--backends", backend)
    assert ops(model, *flags) == ops(model, *flags, "--disable-pass", name)
    assert_right(model, feeds, *flags)


def conv(g, x=None, channels=4, bias=True):
    """A convolution that keeps the shape 2 x channels x 5 x 6."""
    x = x or g.input(2, channels, 5, 6)
    weights = g.weight(channels, channels, 3, 3)
    return g.Conv(x, weights, g.weight(channels) if bias else None, pads=[1, 1, 1, 1])


def batch_norm(g, x, channels=4, scale=None):
    variance = np.abs(g.array(channels)) + g.dtype(0.1)
    rest = (g.weight(channels), g.weight(channels), variance)
    return g.BatchNormalization(x, scale or g.weight(channels), *rest, epsilon=0.05)


def normalised(g, x, axes=(-1,), variance_axes=None, keepdims=1, square=lambda d: d**2):
    centred = x - g.ReduceMean(x, list(axes), keepdims=keepdims)
    variance = g.ReduceMean(square(centred), list(variance_axes or axes), keepdims=keepdims)
    return centred / g.Sqrt(variance + 0.5)


def gelu(g, x, root=2**0.5, one=1, half=0.5):
    return x * (g.Erf(x / root) + one) * half


def hard_swish(g, x, shift=3, low=0, high=6, divisor=6):
    return x * g.Clip(x + shift, low, high) / divisor


def also(value, use):
    """`use(value)`, with `value` as a second output of the graph."""
    return use(value), value

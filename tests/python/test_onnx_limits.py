"""The limits that docs/models.md states. test_onnx_functions.py has those of inlining."""

import json
import resource

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.helper import make_node

import support
from models.requests import input_flags
from onnx_support import field, refusal, with_more_graph

X = np.float32([[-1, 0, 2]])
MOST_NESTING = 64
MOST_OPERANDS = 65_536


def model_of(nodes, outputs=("y",), constants=None, x=X, opset=21):
    return support.make_model(nodes, {"x": x}, outputs, constants, opset)


def graph_bytes(node, inputs, outputs):
    ports = (map(helper.make_empty_tensor_value_info, names) for names in (inputs, outputs))
    return helper.make_graph([], "body", *map(list, ports)).SerializeToString() + field(1, node)


def holding(node, **bodies):
    parts = [node.SerializeToString()]
    for name, graph in bodies.items():
        attribute = onnx.AttributeProto(name=name, type="GRAPH").SerializeToString()
        parts.append(field(5, attribute + field(6, graph)))
    return b"".join(parts)


def nested(kinds, depth):
    """Softmax(x) that deep. It is written as bytes, since protobuf limits its own recursion.

    In opset 11 the importer needs the rank, so it verifies from the innermost level too.
    """
    constants = {"yes": np.array(True), "one": np.int64(1), "list": np.int64([0])}
    negate = make_node("Neg", ["x"], ["y"]).SerializeToString()
    node, functions = make_node("Softmax", ["x"], ["y"]).SerializeToString(), b""
    for level in range(depth):
        kind = kinds[level % len(kinds)]
        if kind == "If":
            then, otherwise = (graph_bytes(inner, [], ["y"]) for inner in (node, negate))
            node = holding(make_node("If", ["yes"], ["y"]), then_branch=then, else_branch=otherwise)
        elif kind == "Loop":
            body = graph_bytes(node, ["trip", "going", "x"], ["going", "y"])
            node = holding(make_node("Loop", ["one", "", "x"], ["y"]), body=body)
        elif kind == "Scan":
            scan = make_node("Scan", ["x", "list"], ["y"], num_scan_inputs=1)
            node = holding(scan, body=graph_bytes(node, ["x", "item"], ["y"]))
        else:
            name, inputs = f"F{level}", ["x", *constants]
            function = helper.make_function("local", name, inputs, ["y"], [], [])
            functions += field(25, function.SerializeToString() + field(7, node))
            node = make_node(name, inputs, ["y"], domain="local").SerializeToString()
    return with_more_graph(model_of([], constants=constants, opset=11), field(1, node)) + functions


NESTINGS = pytest.mark.parametrize("kinds", ["If", "Loop", "Scan", "call", "If call Scan Loop"])


def run_on_a_small_stack(model, tmp_path):
    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    path, flags = support.model_file(model, tmp_path), input_flags({"x": X}, tmp_path)
    arguments = ("run", path, *flags, "-o", tmp_path, "--json", "--backends", "ref")
    return support.ebb(*arguments, preexec_fn=limit_stack)


@NESTINGS
def test_the_deepest_nesting_runs(kinds):
    outputs = support.run_ebb(nested(kinds.split(), MOST_NESTING), {"x": X}).outputs
    support.assert_matches(outputs, [np.exp(X) / np.exp(X).sum()])


@pytest.mark.release
@NESTINGS
def test_no_nesting_overflows_a_small_stack(kinds, tmp_path):
    done = run_on_a_small_stack(nested(kinds.split(), MOST_NESTING), tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["outputs"][0]["shape"] == list(X.shape)
    for depth in (MOST_NESTING + 1, 2000):
        done = run_on_a_small_stack(nested(kinds.split(), depth), tmp_path)
        assert done.returncode == 3
        assert "nested more than 64 deep" in done.stderr


def test_calls_count_as_deep_as_they_are_used():
    """The functions are first met, and measured, from the innermost out."""
    calls = [
        make_node(f"F{i}", ["x", "yes", "one", "list"], [f"v{i}"], domain="local")
        for i in range(70)
    ]
    model = onnx.load_from_string(nested(["call"], 70))
    del model.graph.node[:]
    model.graph.node.extend([*calls, make_node("Neg", ["x"], ["y"])])
    assert "nested more than 64 deep" in refusal(model)


def test_the_highest_rank_runs():
    x = X.reshape((1,) * 15 + (3,))
    model = model_of([make_node("Transpose", ["x"], ["y"])], x=x)
    support.assert_matches(support.run_ebb(model, {"x": x}).outputs, [x.T])


def test_the_most_operands_run():
    model = model_of([make_node("Concat", ["x"] * MOST_OPERANDS, ["y"], axis=0)])
    support.assert_matches(support.run_ebb(model, {"x": X}).outputs, [X.repeat(MOST_OPERANDS, 0)])


def negating(**attributes):
    return model_of([make_node("Neg", ["x"], ["y"], **attributes)])


def with_input(shape):
    return model_of([make_node("Neg", ["x"], ["y"])], x=(np.float32, shape))


def computing(op, operand):
    return model_of([make_node(op, ["x", "c"], ["y"])], constants={"c": np.int64(operand)})


def with_ports(number, count):
    port = helper.make_empty_tensor_value_info("x").SerializeToString()
    return with_more_graph(negating(), field(number, port) * count)


TOO_MANY = f"{MOST_OPERANDS + 1} inputs or outputs in one list, and the most is {MOST_OPERANDS}"
PAST_A_LIMIT = {
    "an input's rank": (lambda: with_input([1] * 17), "its rank is 17, and the most is 16"),
    "a result's rank": (lambda: computing("Unsqueeze", range(15)), "the limit is 16"),
    "an input's size": (lambda: with_input([2**23, 2**23]), "limit of 128"),
    "a size that overflows": (lambda: with_input([2**62, 4]), "limit of 128"),
    "a result's size": (lambda: computing("Expand", [2**23, 2**23, 3]), "limit of 128"),
    "nodes": (
        lambda: with_more_graph(negating(), field(1, b"") * 4_000_000),
        "more than 4000000 nodes",
    ),
    "a node's inputs": (
        lambda: model_of([make_node("Sum", ["x"] * (MOST_OPERANDS + 1), ["y"])]),
        TOO_MANY,
    ),
    "a node's outputs": (
        lambda: model_of([make_node("Split", ["x"], ["y", *[""] * MOST_OPERANDS])]),
        TOO_MANY,
    ),
    "a graph's inputs": (lambda: with_ports(11, MOST_OPERANDS), TOO_MANY),
    "a graph's outputs": (lambda: with_ports(12, MOST_OPERANDS), TOO_MANY),
    "attributes": (
        lambda: negating(**{f"a{i}": i for i in range(257)}),
        "more than 256 attributes",
    ),
}


@pytest.mark.parametrize(("make", "cause"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused_in_little_more_memory_than_its_file(make, cause, tmp_path):
    path = support.model_file(make(), tmp_path)
    assert cause in refusal(path, "--memory-limit", path.stat().st_size + 2**20)

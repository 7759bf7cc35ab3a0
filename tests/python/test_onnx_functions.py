"""A model's own functions, which are inlined at import."""

import numpy as np
import onnx.parser
import pytest
from onnx import helper, numpy_helper

import support
from onnx_support import refusal

X = np.arange(-5, 7, dtype=np.float32).reshape(2, 3, 2) / 2


def function(text, opset=18, more=""):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]{more}>\n{text}\n'


def parse(nodes, *functions, outputs="y"):
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
        f"main (float[2, 3, 2] x) => ({outputs}) {{ {nodes} }}\n{''.join(functions)}"
    )


def check(model, expected, *flags):
    for passes in ((), ("--no-passes",)):
        outputs = support.run_ebb(model, {"x": X}, *passes, *flags).outputs
        support.assert_matches(outputs, expected)


def leaky(slope):
    return np.where(X < 0, X * np.float32(slope), X)


def test_attributes_come_from_the_call_then_the_default_then_the_op():
    model = parse(
        """a = local.Defaulted <slope = 0.5> (x)   b = local.Defaulted (x)   c = local.Plain (x)
           d = local.Outer <steep = 3.0> (x)       e = local.Outer (x)""",
        function(
            """Defaulted <slope: float = 0.25> (p) => (q) {
            q = LeakyRelu <alpha: float = @slope> (p) }"""
        ),
        function("Plain <slope> (p) => (q) { q = LeakyRelu <alpha: float = @slope> (p) }"),
        function("Outer <steep> (p) => (q) { q = local.Defaulted <slope: float = @steep> (p) }"),
        outputs="a, b, c, d, e",
    )
    check(model, [leaky(slope) for slope in (0.5, 0.25, 0.01, 3, 0.25)])


def test_tensors_lists_and_strings_pass_as_attributes():
    model = parse(
        """y = local.F <k = float[2] {1, 2}, order = [2, 0, 1], how = "edge"> (x)""",
        function("""F <k, order, how> (p) => (q) {
            c = Constant <value: tensor = @k> ()
            pads = Constant <value_ints = [1, 0, 0, 0, 0, 0]> ()
            s = Add (p, c)
            t = Transpose <perm: ints = @order> (s)
            q = Pad <mode: string = @how> (t, pads) }"""),
    )
    moved = (X + np.float32([1, 2])).transpose(2, 0, 1)
    check(model, [np.pad(moved, [(1, 0), (0, 0), (0, 0)], "edge")])


def test_overloads_are_told_apart():
    model = parse(
        "a = local.F (x)   b = local.F:up (x)   c = local.F:down (x)",
        function("F (p) => (q) { q = Neg (p) }"),
        function("F (p) => (q) { q = Ceil (p) }", more=', overload: "up"'),
        function("F (p) => (q) { t = local.F (p)   q = Floor (t) }", more=', overload: "down"'),
        outputs="a, b, c",
    )
    check(model, [-X, np.ceil(X), np.floor(-X)])


def test_each_function_has_its_own_opset():
    model = parse(
        "a = Softmax <axis = 1> (x)   b = local.Old (x)   c = Softmax <axis = 1> (x)",
        function("Old (p) => (q) { t = local.New (p)   q = Softmax <axis = 1> (t) }", opset=11),
        function("New (p) => (q) { q = LogSoftmax <axis = 1> (p) }", opset=13),
        outputs="a, b, c",
    )
    new = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    check(model, [new, new / new.sum((1, 2), keepdims=True), new])


def test_inputs_and_outputs_may_be_left_out():
    model = parse(
        """one = Constant <value_float = 1.0> ()   top = ReduceMean <keepdims = 0> (x)
           a = local.Outer (x)   b = local.Outer (x, one)   "", c = local.Outer (x, "", top)
           "", "", d = local.Outer (x)""",
        function("""Outer (p, low, high) => (q, r, same) {
            q = local.Inner (p, low, high)   r = Neg (q)   same = local.Through (p) }"""),
        function("Inner (p, low, high) => (q) { q = Clip (p, low, high) }"),
        function("Through (p) => (p) { }"),
        outputs="a, b, c, d",
    )
    check(model, [X, np.maximum(X, 1), -np.minimum(X, X.mean()), X])


def test_bodies_in_functions_and_calls_in_bodies(backend):
    model = parse(
        """three = Constant <value_int = 3> ()   yes = Constant <value = bool {1}> ()
           e = Exp (x)
           y = If (yes) <then_branch = t () => (r) { r = local.Repeat <slope = 0.5> (e, x, three) },
                         else_branch = f () => (r) { r = local.Repeat (x, e, three) }>""",
        function("""Repeat <slope> (start, step, count, high) => (total) {
            total = Loop (count, "", start) <body = b (i, going, sum) => (going, next) {
                bent = LeakyRelu <alpha: float = @slope> (step)
                same = Clip (bent, "", high)
                next = local.Plus (sum, same) }> }"""),
        function("Plus (x, e) => (y) { y = Add (x, e) }"),
    )
    check(model, [np.exp(X) + 3 * leaky(0.5)], "--backends", backend)


def test_nodes_are_named_after_their_calls():
    model = parse(
        "[first] a = local.Outer (x)   y = local.Outer (a)",
        function("Outer (p) => (q) { [block] t = local.Inner (p)   q = Abs (t) }"),
        function("Inner (p) => (q) { [flip] q = Neg (p) }"),
    )
    names = [node["name"] for node in support.inspect(model)["nodes"]]
    assert names == ["first/block/flip", "first/q", "y/block/flip", "y/q"]


def test_a_function_gives_way_to_an_op_of_its_name():
    model = parse("y = Neg (x)", function("Neg (p) => (q) { q = Abs (p) }"))
    model.functions[0].domain = ""
    check(model, [-X])


def test_a_tensor_in_a_function_is_held_once():
    def peak(calls):
        chain = "".join(f"v{i + 1} = local.F (v{i})\n" for i in range(calls))
        adder = function("F (p) => (q) { w = Constant <value = float {0}> ()   q = Add (p, w) }")
        model = parse(f"v0 = ReduceSum <keepdims = 0> (x) {chain}", adder, outputs=f"v{calls}")
        model.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(weight))
        result = support.run_ebb(model, {"x": X}, "--backends", "ref")
        support.assert_matches(result.outputs, [X.sum() + calls * weight])
        return result.report["peak_bytes"]

    weight = np.ones(2**18, np.float32)
    assert peak(20) < peak(2) + weight.nbytes


def doubling(levels, leaf="q = Neg (p)"):
    """2 ** levels copies of the leaf, from a few lines."""
    twice = "F{0} (p) => (q) {{ t = local.F{1} (p)   q = local.F{1} (t) }}"
    functions = [function(twice.format(i + 1, i)) for i in range(levels)]
    return parse(f"y = local.F{levels} (x)", function(f"F0 (p) => (q) {{ {leaf} }}"), *functions)


def test_many_calls_from_a_few_lines():
    check(doubling(10, "one = Constant <value_float = 1.0> ()   q = Add (p, one)"), [X + 1024])


def with_long_text(model):
    model.functions[0].node[0].attribute.append(helper.make_attribute("list", [1] * 10_000))
    return model


NEGATE = function("F (p) => (q) { q = Neg (p) }")
REFUSED = {
    "function 'local.F': it calls itself": parse(
        "y = local.F (x)", function("F (p) => (q) { q = local.F (p) }")
    ),
    "function 'local.G': function 'local.F': it calls itself": parse(
        "y = local.F (x)",
        function("F (p) => (q) { q = local.G (p) }"),
        function("""G (p) => (q) {
            q = If (p) <then_branch = t () => (r) { r = local.F (p) },
                        else_branch = f () => (p) {}> }"""),
    ),
    "'local.F20': with its calls inlined, the model has more than 4000000 nodes": doubling(60),
    "with its calls inlined, the model's graph takes more than 1": with_long_text(doubling(17)),
    "function 'local.F': it is defined twice": parse("y = local.F (x)", NEGATE, NEGATE),
    "function 'F' has no overload 'other'": parse("y = local.F:other (x)", NEGATE),
    "it has 2 inputs and 1 outputs, but its function only 1": parse("y = local.F (x, x)", NEGATE),
    "and 2 outputs, but its function only 1 and 1": parse("y, z = local.F (x)", NEGATE),
    "node 'y/q' (Neg): input 0 is missing": parse("y = local.F ()", NEGATE),
    "'x' is not defined": parse("y = local.F (x)", function("F (p) => (q) { q = Neg (x) }")),
    "the output 'p' is an input that the call leaves out": parse(
        "y = local.F ()", function("F (p) => (p) { }")
    ),
    "function 'local.F': the model uses opset 99": parse(
        "y = local.F (x)", function("F (p) => (q) { q = Neg (p) }", opset=99)
    ),
    "Erf (in opset 8)": parse("y = local.F (x)", function("F (p) => (q) { q = Erf (p) }", opset=8)),
    "a reference outside any function": parse("y = LeakyRelu <alpha: float = @slope> (x)"),
    "'g' passes a graph to a function": parse(
        "y = local.F <g = t () => (x) {}> (x)",
        function(
            "F <g> (p) => (q) { q = If <then_branch: graph = @g, else_branch: graph = @g> (p) }"
        ),
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_function_is_refused_by_name_in_little_memory(cause):
    assert cause in refusal(REFUSED[cause], "--memory-limit", "1M")

"""Names, node order, constants, ports and the captures of If and Loop."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import support
from onnx_support import refusal

F32 = np.float32
X = np.arange(-2, 4, dtype=F32).reshape(2, 3)


def model_of(nodes, outputs=("y",), constants=None, opset=21, **more_inputs):
    return support.make_model(nodes, {"x": X} | more_inputs, outputs, constants, opset)


def run(model, *flags, **more_inputs):
    return support.run_ebb(model, {"x": X} | more_inputs, "--backends", "ref", *flags).outputs


def check(model, **more_inputs):
    expected = support.run_ort(model, {"x": X} | more_inputs)
    support.assert_matches(run(model, **more_inputs), expected)
    support.assert_matches(run(model, "--no-passes", **more_inputs), expected)


def body(nodes, outputs, inputs=(), constants=None):
    stored = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, "body", inputs, results, stored)


def branch(condition, output, then_nodes, else_nodes):
    """An If whose result is that of the last node on either side."""
    then, otherwise = (body(nodes, nodes[-1].output) for nodes in (then_nodes, else_nodes))
    return make_node("If", [condition], [output], then_branch=then, else_branch=otherwise)


LOOP_INPUTS = [
    helper.make_tensor_value_info("i", TensorProto.INT64, []),
    helper.make_tensor_value_info("going", TensorProto.BOOL, []),
    helper.make_tensor_value_info("carried", TensorProto.FLOAT, None),
]


def test_nodes_out_of_order_are_sorted():
    nodes = [
        make_node("Mul", ["a", "b"], ["y"]),
        make_node("Add", ["a", "c"], ["b"]),
        make_node("Constant", [], ["c"], value_float=2.0),
        make_node("Relu", ["x"], ["a"]),
    ]
    check(model_of(nodes))


def test_a_long_chain_in_reverse_order():
    names = ["x", *(f"v{i}" for i in range(49_999)), "y"]
    nodes = [make_node("Neg", [a], [b]) for a, b in zip(names, names[1:], strict=False)]
    support.assert_matches(run(model_of(nodes[::-1])), [X])


def test_a_wide_graph():
    names = [f"v{i}" for i in range(20_000)]
    nodes = [make_node("Neg", ["x"], [name]) for name in names]
    model = model_of([make_node("Concat", names, ["y"], axis=0), *nodes])
    support.assert_matches(run(model), [np.tile(-X, (len(names), 1))])


def test_an_unnamed_node_goes_by_its_output():
    nodes = [make_node("Exp", ["x"], ["grown"]), make_node("Neg", ["grown"], ["y"], name="flip")]
    assert [node["name"] for node in support.inspect(model_of(nodes))["nodes"]] == ["grown", "flip"]


def test_outputs_may_be_inputs_constants_and_repeated():
    model = model_of([make_node("Neg", ["x"], ["y"])], ["y", "x", "c", "y"], {"c": X * 2})
    support.assert_matches(run(model), [-X, X, X * 2, -X])


def test_an_initializer_listed_as_an_input_is_a_constant():
    model = model_of([make_node("Add", ["w", "x"], ["y"])], constants={"w": X + 1}, w=X)
    assert [port["name"] for port in support.inspect(model)["inputs"]] == ["x"]
    check(model)


def test_stale_declared_shapes_are_ignored():
    model = model_of([make_node("Neg", ["x"], ["a"]), make_node("Abs", ["a"], ["y"])])
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.INT8, [9]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [7, 7]))
    support.assert_matches(run(model), [np.abs(X)])


def test_negative_and_named_dims_are_free():
    inputs = {"x": (F32, [-1, "width", None, 2])}
    model = support.make_model([make_node("Neg", ["x"], ["y"])], inputs, ["y"])
    assert support.inspect(model)["inputs"][0]["dim_names"] == ["", "width", "", ""]
    x = np.ones((3, 4, 5, 2), F32)
    support.assert_matches(run(model, x=x), [-x])


def test_every_form_of_constant():
    forms = {
        "value": numpy_helper.from_array(X),
        "value_float": 1.5,
        "value_floats": [i / 2 for i in range(100)],
        "value_int": -(2**40),
        "value_ints": [3, -4],
    }
    nodes = [make_node("Constant", [], [name], **{name: value}) for name, value in forms.items()]
    check(model_of(nodes, list(forms)))


@pytest.mark.parametrize("count", [0, 3, 100])
def test_every_element_type_in_its_typed_field(count):
    signed = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]
    unsigned = ["uint8", "uint16", "uint32", "uint64", "bool"]
    expected = [np.arange(-2, count - 2).astype(dtype) for dtype in signed + unsigned]
    model = model_of([], [values.dtype.name for values in expected])
    for values in expected:
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = helper.make_tensor(values.dtype.name, element, values.shape, values)
        assert not tensor.raw_data
        model.graph.initializer.append(tensor)
    support.assert_matches(run(model), expected)


def test_an_unused_constant_of_an_unsupported_type_does_no_harm():
    model = model_of([make_node("Neg", ["x"], ["y"])], constants={"labels": np.array(["cat"])})
    support.assert_matches(run(model), [-X])


@pytest.mark.parametrize("flag", [True, False])
def test_branches_capture_different_values_defined_after_them(flag):
    then = [make_node("Add", ["a", "w"], ["t"])]
    otherwise = [make_node("Sub", ["b", "x"], ["d"]), make_node("Mul", ["d", "b"], ["e"])]
    nodes = [
        branch("flag", "y", then, otherwise),
        make_node("Relu", ["x"], ["a"]),
        make_node("Exp", ["x"], ["b"]),
    ]
    flag = np.array(flag)
    check(model_of(nodes, constants={"w": X * 3}, flag=flag), flag=flag)


@pytest.mark.parametrize("flag", [True, False])
def test_a_branch_may_give_an_outer_value_or_its_own_constant(flag):
    then, otherwise = body([], ["x"]), body([], ["own"], constants={"own": X * 5})
    node = make_node("If", ["flag"], ["y"], then_branch=then, else_branch=otherwise)
    model = model_of([node], flag=np.array(flag))
    support.assert_matches(run(model, flag=np.array(flag)), [X if flag else X * 5])


def test_captures_pass_through_a_loop_into_branches_with_old_ops():
    then = [
        make_node("Softmax", ["outer"], ["s"], axis=1),
        make_node("Add", ["carried", "s"], ["t"]),
    ]
    otherwise = [
        make_node("Clip", ["carried"], ["c"], max=1.0),
        make_node("Softmax", ["c"], ["e"], axis=0),
    ]
    inside = [
        make_node("Cast", ["i"], ["later"], to=TensorProto.BOOL),
        branch("later", "next", then, otherwise),
        make_node("Neg", ["next"], ["row"]),
        make_node("Identity", ["going"], ["on"]),
    ]
    loop_body = body(inside, ["on", "next", "row"], LOOP_INPUTS)
    nodes = [
        make_node("Abs", ["x"], ["outer"]),
        make_node("Loop", ["count", "", "x"], ["y", "rows"], body=loop_body),
    ]
    check(model_of(nodes, ["y", "rows"], {"count": np.int64(3)}, opset=10))


def test_a_loop_with_only_a_trip_count_and_captures():
    inside = [make_node("Gather", ["x", "i"], ["row"])]
    loop = make_node("Loop", ["count"], ["y"], body=body(inside, ["going", "row"], LOOP_INPUTS[:2]))
    support.assert_matches(run(model_of([loop], constants={"count": np.int64(2)})), [X])


def test_a_name_in_a_body_hides_the_outer_one():
    inside = [make_node("Add", ["carried", "x"], ["next"])]
    nodes = [
        make_node("Exp", ["x"], ["carried"]),
        make_node(
            "Loop", ["count", "", "x"], ["y"], body=body(inside, ["going", "next"], LOOP_INPUTS)
        ),
    ]
    support.assert_matches(run(model_of(nodes, constants={"count": np.int64(2)})), [X * 3])


def test_all_unsupported_ops_are_listed_once_in_one_message():
    inside = [make_node("StringSplit", ["x"], ["t"])]
    nodes = [
        make_node("StringConcat", ["x"], ["a"]),
        make_node("StringConcat", ["a"], ["b"]),
        make_node("Relu", ["b"], ["c"], domain="com.example"),
        make_node("Reorder", ["c"], ["d"], domain="ebb"),
        make_node("FusedConv", ["d"], ["e"]),
        make_node("Twice", ["e"], ["f"], domain="local"),
        branch("f", "y", inside, inside),
    ]
    model = model_of(nodes)
    twice = [make_node("Double", ["a"], ["b"], domain="local")]
    model.functions.append(helper.make_function("local", "Twice", ["a"], ["b"], twice, []))
    assert (
        "6 unsupported ops: StringConcat, com.example.Relu, ebb.Reorder (its domain is reserved), "
        "FusedConv, local.Double, StringSplit"
    ) in refusal(model)


def with_tensor(**fields):
    model = model_of([make_node("Add", ["x", "w"], ["y"])])
    model.graph.initializer.add(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)
    return model


def with_input(declared_type):
    model = model_of([make_node("Identity", ["x"], ["y"])])
    model.graph.input[0].type.CopyFrom(declared_type)
    return model


def with_sparse_initializer():
    model = model_of([make_node("Add", ["x", "w"], ["y"])])
    model.graph.sparse_initializer.append(SPARSE)
    return model


FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(F32([1]), "w"), numpy_helper.from_array(np.int64([0])), [3]
)
NEGATE = make_node("Neg", ["x"], ["y"])
REFUSED = {
    "cycle: 'y' depends on itself": model_of(
        [make_node("Add", ["x", "a"], ["y"]), make_node("Neg", ["y"], ["a"])]
    ),
    "cycle: 'y'": model_of([branch("x", "y", *[[make_node("Neg", ["y"], ["t"])]] * 2)]),
    "'y' is defined twice": model_of([NEGATE, NEGATE]),
    "'x' is defined twice": model_of([make_node("Neg", ["x"], ["x"])], ["x"]),
    "(Neg): 'typo' is not defined": model_of([make_node("Neg", ["typo"], ["y"])]),
    "'z' is not defined": model_of([NEGATE], ["z"]),
    "'inner' is not defined": model_of(
        [
            branch(
                "x", "y", [make_node("Neg", ["x"], ["inner"])], [make_node("Neg", ["inner"], ["e"])]
            )
        ]
    ),
    "no outputs": model_of([NEGATE], []),
    "'else_branch' is missing": model_of(
        [make_node("If", ["x"], ["y"], then_branch=body([], ["x"]))]
    ),
    "does not suit a body that takes 3": model_of(
        [make_node("Loop", [], ["y"], body=body([], ["going", "carried"], LOOP_INPUTS))]
    ),
    "tensor 'w': it holds 8 bytes": with_tensor(dims=[3], raw_data=bytes(8)),
    "tensor 'w': it holds 16 bytes": with_tensor(dims=[3], float_data=[1, 2, 3, 4]),
    "tensor 'w': it holds 0 bytes": with_tensor(dims=[2**20, 2**20]),
    "negative dim": with_tensor(dims=[-3]),
    "tensor 'w': its rank is 17": with_tensor(dims=[1] * 17, float_data=[1]),
    "tensor 'w': element type int4": with_tensor(data_type=TensorProto.INT4),
    "input 'x': element type string": with_input(
        helper.make_tensor_type_proto(TensorProto.STRING, [])
    ),
    "input 'x': the element type is missing": with_input(onnx.TypeProto()),
    "input 'x': sequences": with_input(helper.make_sequence_type_proto(FLOATS)),
    "input 'x': maps": with_input(helper.make_map_type_proto(TensorProto.INT64, FLOATS)),
    "input 'x': optional values": with_input(helper.make_optional_type_proto(FLOATS)),
    "sparse tensors as initializers": with_sparse_initializer(),
    "'sparse_value' is a sparse tensor": model_of(
        [make_node("Constant", [], ["y"], sparse_value=SPARSE)]
    ),
    "'value_string' is a string": model_of([make_node("Constant", [], ["y"], value_string="a")]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_graph_is_refused_with_its_cause(cause):
    assert cause in refusal(REFUSED[cause])

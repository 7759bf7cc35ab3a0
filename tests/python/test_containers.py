"""Sequences and optionals inside a model, and the memory of the loops that use them."""

import numpy as np
import onnx.parser
import pytest

import support

PASSES = pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no-passes"])
X = np.random.default_rng(0).standard_normal((4, 6, 5)).astype(np.float32)


def model(outputs, nodes, inputs="float[A, B, C] x"):
    names = ", ".join(f"{'' if ' ' in name else 'float '}{name}" for name in outputs)
    parsed = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => ({names})'
        "<int64 zero = {0}, int64 one = {1}, int64 four = {4}, int32 last = {-1},"
        f" int64[3] sizes = {{2, 0, 4}}, bool yes = {{1}}> {{ {nodes} }}"
    )
    for output in parsed.graph.output:
        output.ClearField("type")
    return parsed


def assert_like_onnxruntime(parsed, inputs, *flags):
    outputs = support.run_ebb(parsed, inputs, *flags).outputs
    support.assert_matches(outputs, support.run_ort(parsed, inputs))


@PASSES
@pytest.mark.parametrize("x", [X, X[:, :, :0]], ids=["full", "empty"])
def test_a_tensor_is_cut_and_joined_along_any_axis(x, passes):
    nodes = """
        rows = SplitToSequence <axis = 1, keepdims = 0> (x)
        a = ConcatFromSequence <axis = -1, new_axis = 1> (rows)
        b = ConcatFromSequence <axis = 0> (rows)
        chunks = SplitToSequence <axis = -2> (x, four)
        c = SequenceAt (chunks, last)
        d = SequenceLength (chunks)
        listed = SplitToSequence <axis = 1> (x, sizes)
        e = SequenceAt (listed, one)
        f = ConcatFromSequence <axis = 1> (listed)
        kept = SplitToSequence (x)
        g = ConcatFromSequence <axis = 1, new_axis = 1> (kept)"""
    assert_like_onnxruntime(model("abcdefg", nodes), {"x": x}, *passes)


@PASSES
def test_an_edit_leaves_the_sequences_before_it_as_they_were(passes):
    nodes = """
        p = Neg (x)
        q = Exp (x)
        none = SequenceEmpty ()
        first = SequenceInsert (none, x)
        shared = SequenceInsert (first, p)
        left = SequenceInsert (shared, q)
        right = SequenceInsert (shared, x)
        front = SequenceInsert (left, q, zero)
        middle = SequenceInsert (shared, q, last)
        cut = SequenceErase (front, one)
        popped = SequenceErase (left)
        pushed = SequenceInsert (popped, p)
        """
    names = ["shared", "left", "right", "front", "middle", "cut", "pushed"]
    nodes += "".join(f"all_{name} = ConcatFromSequence <axis = 0> ({name})\n" for name in names)
    assert_like_onnxruntime(model([f"all_{name}" for name in names], nodes), {"x": X}, *passes)


@PASSES
def test_elements_of_one_sequence_are_not_taken_to_have_one_shape(passes):
    nodes = """
        y = Concat <axis = 0> (x, x)
        both = SequenceConstruct (x, y, x)
        small = SequenceAt (both, zero)
        large = SequenceAt (both, one)
        a = Shape (small)
        b = Shape (large)
        c = Reshape (large, b)"""
    assert_like_onnxruntime(model("abc", nodes), {"x": X}, *passes)


@PASSES
def test_a_loop_reads_one_sequence_and_builds_another(passes, backend):
    nodes = """
        parts = SplitToSequence (x)
        count = SequenceLength (parts)
        none = SequenceEmpty ()
        built, same = Loop (count, yes, none, parts) <body = b (int64 trip, bool going,
                seq(float) list, seq(float) given)
                => (bool again, seq(float) longer, seq(float) on) {
            again = Identity (going)
            on = Identity (given)
            part = SequenceAt (parts, trip)
            w = Constant <value = float[1, 6, 2] {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}> ()
            filtered = Conv (part, w)
            skip = Equal (trip, one)
            longer = If (skip) <then_branch = t () => (seq(float) s) { s = Identity (list) },
                else_branch = e () => (seq(float) s) { s = SequenceInsert (list, filtered) }>
        }>
        y = ConcatFromSequence <axis = 0> (built)
        z = SequenceAt (same, last)"""
    parsed = model("yz", nodes)
    assert_like_onnxruntime(parsed, {"x": X}, "--backends", backend, *passes)
    placed = support.inspect(parsed, "--backends", backend, *passes)["nodes"]
    assert [node["backend"] for node in placed if node["op"] == "Conv"] == [backend]


OPTIONAL = """
    maybe = If (wanted) <then_branch = t () => (optional(float[A, B, C]) s) { s = Optional (x) },
        else_branch = e () => (optional(float[A, B, C]) s) {
            s = Optional <type: type_proto = float[A, B, C]> () }>
    """


@PASSES
@pytest.mark.parametrize("wanted", [False, True])
def test_an_optional_is_there_or_not(wanted, passes):
    nodes = f"""{OPTIONAL}
        has = OptionalHasElement (maybe)
        y = If (has) <then_branch = t () => (float[A, B, C] s) {{ s = OptionalGetElement (maybe) }},
            else_branch = e () => (float[A, B, C] s) {{ s = Neg (x) }}>
        none = Optional <type: type_proto = seq(int64)> ()
        has_none = OptionalHasElement (none)
        list = SequenceConstruct (x, y)
        some = Optional (list)
        back = OptionalGetElement (some)
        z = SequenceAt (back, one)"""
    parsed = model(["has", "y", "has_none", "z"], nodes, "float[A, B, C] x, bool wanted")
    outputs = support.run_ebb(parsed, {"x": X, "wanted": np.array(wanted)}, *passes).outputs
    y = X if wanted else -X
    support.assert_matches(outputs, [np.array(wanted), y, np.array(False), y])


def loop_peak(nodes, trips):
    parsed = model("y", nodes, "float[A] x, int64 trips")
    result = support.run_ebb(parsed, {"x": np.ones(4096, np.float32), "trips": np.array(trips)})
    return result.report["peak_bytes"] - result.outputs[0].nbytes


def test_a_loop_that_keeps_a_window_of_its_results_does_not_grow():
    nodes = """
        start = SequenceConstruct (x, x, x)
        window = Loop (trips, yes, start) <body = b (int64 trip, bool going, seq(float) list)
                => (bool again, seq(float) moved) {
            again = Identity (going)
            newest = SequenceAt (list, last)
            next = Add (newest, x)
            shorter = SequenceErase (list, zero)
            moved = SequenceInsert (shorter, next)
        }>
        y = SequenceAt (window, last)"""
    assert loop_peak(nodes, 2000) == loop_peak(nodes, 20)


@pytest.mark.parametrize("again", ["Identity (going)", "Identity (yes)"])
def test_a_counted_loop_holds_nothing_for_its_trips_but_its_output(again):
    nodes = f"""
        total, y = Loop (trips, yes, x) <body = b (int64 trip, bool going, float[A] sum)
                => (bool again, float[A] more, float[A] row) {{
            again = {again}
            more = Add (sum, x)
            row = Neg (more)
        }}>"""
    assert loop_peak(nodes, 1500) == loop_peak(nodes, 100)


PAIR = "s = SequenceConstruct (x, x)\n"
REFUSALS = {
    "position 4 is outside a sequence of length 2": PAIR + "y = SequenceAt (s, four)",
    "position 4 is outside a sequence": PAIR + "t = SequenceInsert (s, x, four)\n"
    "y = SequenceLength (t)",
    "position -1 is outside a sequence of length 0": "s = SequenceEmpty ()\n"
    "t = SequenceErase (s)\ny = SequenceLength (t)",
    "the position has shape 3": PAIR + "y = SequenceAt (s, sizes)",
    "the sequence is empty": "s = SequenceEmpty ()\ny = ConcatFromSequence <axis = 0> (s)",
    "element 1 has shape 5x6x4": "t = Transpose (x)\ns = SequenceConstruct (x, t)\n"
    "y = ConcatFromSequence <axis = 0> (s)",
    "axis 3": PAIR + "y = ConcatFromSequence <axis = 3> (s)",
    "add up to 4": "s = SplitToSequence (x, sizes)\ny = SequenceLength (s)",
    "must be 1 or more": "s = SplitToSequence (x, zero)\ny = SequenceLength (s)",
    "'s' is a sequence, but must be a tensor": PAIR + "y = Relu (s)",
    "'x' is a tensor, but must be a sequence": "y = SequenceLength (x)",
    "'four') is int64, but must be float32": PAIR + "t = SequenceInsert (s, four)\n"
    "y = SequenceLength (t)",
    "supported only inside a model": "y = SequenceConstruct (x)",
    "the optional is empty": "s = Optional <type: type_proto = float> ()\n"
    "y = OptionalGetElement (s)",
    "the scan output 'row' is a sequence": "y = Loop (four, yes) <body = b (int64 i, bool go)"
    " => (bool on, seq(float) row) { on = Identity (go)\nrow = SequenceConstruct (x) }>",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_misuse_is_refused_with_its_cause(message, tmp_path):
    path = support.model_file(model("y", REFUSALS[message]), tmp_path)
    done = support.ebb("run", path, "--shape", "x=4x6x5")
    assert done.returncode == 3
    assert message in done.stderr

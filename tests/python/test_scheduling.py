"""Stages, control flow and storage: what the planner and the executor must get right."""

import numpy as np
import onnx.parser
import pytest
from onnx import helper

import support

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
PASSES = pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no-passes"])
X = np.random.default_rng(0).standard_normal((4, 6)).astype(np.float32)


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def assert_like_onnxruntime(text, inputs, *flags):
    model = parse(text)
    outputs = support.run_ebb(model, inputs, *flags).outputs
    support.assert_matches(outputs, support.run_ort(model, inputs))


@PASSES
def test_shapes_may_come_from_inputs_and_from_computed_values(passes):
    text = """g (float[A, B] x, int64[2] shape) => (float[?, ?] y, float[?] z, int64[2] dims)
            <int64 zero = {0}, float[1] start = {1}, float one = {1}> {
        dims = Shape (x)
        y = Reshape (x, shape)
        largest = ReduceMax <keepdims = 0> (y)
        count = Exp (largest)
        first = Squeeze (start)
        steps = Range (first, count, one)
        rows = Gather (dims, zero)
        scale = Cast <to = 1> (rows)
        z = Mul (steps, scale)
    }"""
    assert_like_onnxruntime(text, {"x": X, "shape": np.array([3, -1])}, *passes)


@PASSES
def test_a_value_is_not_overwritten_while_a_view_or_an_output_needs_it(passes):
    text = """g (float[A, B] x) => (float[?] y, float[A, B] kept, float[A, B] z)
            <int64[1] all = {-1}> {
        a = Neg (x)
        view = Reshape (a, all)
        b = Exp (a)
        kept = Mul (b, b)
        c = Tanh (kept)
        row = ReduceSum (c)
        z = Sub (row, c)
        flat = Reshape (z, all)
        y = Add (view, flat)
    }"""
    assert_like_onnxruntime(text, {"x": X}, *passes)


LOOP = """g (float[A, B] x, int64 trips, bool start) => (float[?, B] grown, float[A, B] p,
        float[A, B] q, int64[?] numbers, float[?, 1, B] rows)
        <int64[1] axes = {0}, int64 last = {4}> {
    other = Exp (x)
    grown, p, q, numbers, rows = Loop (trips, start, x, x, other) <body = b (
            int64 trip, bool going, float[?, B] list, float[A, B] left, float[A, B] right)
            => (bool again, float[?, B] longer, float[A, B] new_left, float[A, B] new_right,
                int64 number, float[1, B] row) {
        again = Less (trip, last)
        row = ReduceSum (left, axes)
        longer = Concat <axis = 0> (list, row)
        new_left = Add (right, x)
        new_right = Identity (left)
        number = Identity (trip)
    }>
}"""


@PASSES
@pytest.mark.parametrize("trips", [1, 3, 100])
def test_a_loop_swaps_grows_and_scans_its_values(passes, trips):
    inputs = {"x": X, "trips": np.array(trips), "start": np.array(True)}
    assert_like_onnxruntime(LOOP, inputs, *passes)


@pytest.mark.parametrize(("trips", "start"), [(0, True), (5, False)])
def test_a_loop_that_never_runs_passes_its_values_on(trips, start):
    inputs = {"x": X, "trips": np.array(trips), "start": np.array(start)}
    grown, _, q, numbers, rows = support.run_ebb(parse(LOOP), inputs).outputs
    support.assert_matches([grown, q], [X, np.exp(X)])
    assert (numbers.shape, rows.shape) == ((0,), (0, 1, 0))


@PASSES
def test_a_body_may_declare_the_trip_and_the_condition_as_lists_of_one(passes):
    text = """g (int64[1] trips, bool[1] start) => (int64[?, ?] pairs, bool[?, ?] conditions) {
        pairs, conditions = Loop (trips, start) <body = b (int64[1] trip, bool[1] going)
                => (bool[1] on, int64[2] pair, bool[1] condition) {
            on = Identity (going)
            pair = Concat <axis = 0> (trip, trips)
            condition = Not (going)
        }>
    }"""
    assert_like_onnxruntime(text, {"trips": np.array([3]), "start": np.array([True])}, *passes)


NO_TRIP = """g (float[{0}] x, int64 trips) => (float[?, ?, ?] y) {{
    last, rows = Loop (trips, , x) <body = b (int64 trip, bool going, float[{0}] v)
            => (bool on, float[{0}] w, float[{1}] row) {{
        on = Identity (going)
        w = Neg (v)
        row = Abs (v)
    }}>
    y = Transpose <perm = [1, 0, 2]> (rows)
}}"""


@PASSES
@pytest.mark.parametrize("dims", ["4, 6", "A, 6"])
def test_with_no_trip_a_scan_output_has_the_shape_that_the_body_declares(dims, passes):
    assert_like_onnxruntime(NO_TRIP.format(dims, dims), {"x": X, "trips": np.array(0)}, *passes)


def test_an_impossible_declared_shape_matters_only_with_no_trip(tmp_path):
    model = parse(NO_TRIP.format("4, 6", f"{2**40}, {2**40}"))
    assert support.run_ebb(model, {"x": X, "trips": np.array(1)}).outputs[0].shape == (4, 1, 6)
    flags = support.input_flags({"x": X, "trips": np.array(0)}, tmp_path)
    done = support.ebb("run", support.model_file(model, tmp_path), *flags)
    assert done.returncode == 3
    assert "has no size within the limit" in done.stderr


def test_a_loops_memory_does_not_grow_with_its_trips():
    model = parse("""g (float[N] x, int64 trips) => (float[N] y) {
        y = Loop (trips, , x) <body = b (int64 trip, bool going, float[N] v)
                => (bool on, float[N] w) {
            on = Identity (going)
            t = Tanh (v)
            w = Add (t, x)
        }>
    }""")
    x = np.ones(5000, np.float32)
    peaks = [support.run_ebb(model, {"x": x, "trips": np.array(n)}).report for n in (3, 300)]
    assert peaks[0]["peak_bytes"] == peaks[1]["peak_bytes"]


CARRYING = """g (float[A, B] x, int64 trips) => (float[?, ?] y, float[A, B] kept)
        <int64[1, 1] row = {{0}}, int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
    first = Neg (x)
    y = Loop (trips, , first) <body = b (int64 trip, bool going, float[?, ?] v)
            => (bool on, float[?, ?] w) {{
        on = Identity (going)
        {}
    }}>
    kept = Neg (first)
}}"""


@PASSES
@pytest.mark.parametrize(
    "body",
    [
        "w = Concat <axis = 0> (v, x)",
        "w = Concat <axis = 0> (x, v)",
        "w = Concat <axis = 0> (v, v)",
        "w = Concat <axis = 1> (v, x)",
        "longer = Concat <axis = -2> (v, x)  w = Neg (longer)",
        "a = Neg (v)  w = Add (a, v)",
        "a = Neg (x)  b = Mul (a, x)  c = Sub (b, a)  w = Add (v, c)",
        "a = Neg (v)  n = NonZero (a)  s = ReduceSum (n)  f = Cast <to = 1> (s)  w = Add (a, f)",
        "a = Neg (v)  u = Identity (v)  n = NonZero (a)  w = Sub (a, u)",
    ],
)
def test_a_carried_value_is_overwritten_or_extended_only_when_that_cannot_be_seen(body, passes):
    x = np.random.default_rng(0).standard_normal((3, 8000)).astype(np.float32)
    assert_like_onnxruntime(CARRYING.format(body), {"x": x, "trips": np.array(3)}, *passes)


def test_a_loop_updates_its_carried_value_in_place():
    model = parse(CARRYING.format("top = Slice (x, zero, one)  w = ScatterND (v, row, top)"))
    del model.graph.output[1], model.graph.node[2]
    x = np.ones((256, 1024), np.float32)
    peaks = [support.run_ebb(model, {"x": x, "trips": np.array(n)}).report for n in (1, 5)]
    assert peaks[0]["peak_bytes"] == peaks[1]["peak_bytes"] < 2.5 * x.nbytes


@pytest.mark.release
def test_a_loop_that_appends_needs_room_for_its_result_only_once():
    model = parse(CARRYING.format("w = Concat <axis = 0> (v, x)"))
    x = np.random.default_rng(0).standard_normal((1, 1 << 18)).astype(np.float32)
    result = support.run_ebb(model, {"x": x, "trips": np.array(63)}, "--memory-limit", "68M")
    np.testing.assert_array_equal(result.outputs[0], np.concatenate([-x, *63 * [x]]))
    assert result.report["rss_peak_bytes"] < 100 << 20


def test_a_scan_output_that_changes_shape_is_an_error(tmp_path):
    model = parse("""g (float[2] x) => (int64[?, ?] y)
            <int64 trips = {3}, int64 zero = {0}, int64 one = {1}> {
        y = Loop (trips, ) <body = b (int64 trip, bool going) => (bool on, int64[?] row) {
            on = Identity (going)
            row = Range (zero, trip, one)
        }>
    }""")
    model.graph.node[0].input[:] = ["trips", ""]
    done = support.ebb("run", support.model_file(model, tmp_path))
    assert done.returncode == 3
    assert "a scan output of shape 1 cannot be added to 1x0" in done.stderr


@PASSES
def test_a_branch_that_cannot_run_fails_only_when_taken(passes, tmp_path):
    model = parse("""g (float[4, 6] x, bool squeeze) => (float[] y) <int64[1] axes = {0}> {
        y = If (squeeze) <
            then_branch = a () => (float[] t) { s = Squeeze (x, axes) t = Neg (s) },
            else_branch = b () => (float[] e) { e = Neg (x) }>
    }""")
    result = support.run_ebb(model, {"x": X, "squeeze": np.array(False)}, *passes)
    support.assert_matches(result.outputs, [-X])
    np.save(tmp_path / "yes.npy", np.array(True))
    path = support.model_file(model, tmp_path)
    done = support.ebb("run", path, "-i", f"squeeze={tmp_path / 'yes.npy'}", *passes)
    assert done.returncode == 3
    assert "(Squeeze)" in done.stderr


def test_a_weight_is_held_once_however_many_nodes_and_bodies_use_it():
    def peak(users):
        branch = helper.make_graph(
            [helper.make_node("Mul", ["x", "w"], ["inner"])],
            "branch",
            [],
            [helper.make_empty_tensor_value_info("inner")],
        )
        nodes = [helper.make_node("If", ["c"], ["v0"], then_branch=branch, else_branch=branch)]
        nodes += [helper.make_node("Add", [f"v{i}", "w"], [f"v{i + 1}"]) for i in range(users)]
        inputs = {"x": np.ones(1, np.float32), "c": np.array(True)}
        model = support.make_model(
            nodes, inputs, [f"v{users}"], {"w": np.ones(1 << 18, np.float32)}
        )
        return support.run_ebb(model, inputs).report["peak_bytes"]

    assert peak(8) - peak(1) < 1 << 17


@pytest.mark.parametrize("source", ["x", "w"], ids=["computed", "folded"])
def test_a_chain_of_fifty_thousand_nodes_loads_and_runs(source):
    names = [source, *(f"v{i}" for i in range(50_000))]
    nodes = [helper.make_node("Neg", [a], [b]) for a, b in zip(names, names[1:], strict=False)]
    values = np.arange(100, dtype=np.float32)
    model = support.make_model(nodes, {"x": values}, [names[-1]], {"w": values})
    support.assert_matches(support.run_ebb(model, {"x": values}).outputs, [values])


def test_an_outputs_buffer_holds_tensors_that_die_before_it_is_written(tmp_path):
    model = parse(
        """g (float[512, 512] x) => (float[?, ?] y) <int64[1] one = {1}, int64[2] up = {1, 1024}> {
        a = Transpose (x)
        b = Concat <axis = 0> (a, x)
        c = ReduceSum (b, one)
        d = ReduceMax <keepdims = 1> (c, one)
        y = Tile (d, up)
    }"""
    )
    x = np.random.default_rng(0).standard_normal((512, 512), np.float32)
    support.assert_matches(
        support.run_ebb(model, {"x": x}).outputs, support.run_ort(model, {"x": x})
    )
    plan = support.ebb_json("plan", support.model_file(model, tmp_path))
    assert 4 << 20 < plan["activation_bytes"] < (4 << 20) + (64 << 10)  # y has room for a and b

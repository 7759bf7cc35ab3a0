"""Each op's tiling rule, the planner's choices, and what is reported of them."""

import re

import numpy as np
import pytest

from convolutional_graphs import draw_one_op
from graphs import Graph, cases
from models.files import fetch
from package_support import built_plugin
from support import assert_matches, ebb_json, model_file
from tiling_support import WHOLE, Request, limit, tiled_ops

MIB = 1 << 20
ROWS = 2000


def rows(g):
    return g.input(ROWS, 64)


def images(g, *shape):
    return g.input(*(shape or (1, 8, 150, 110)))


def as_bytes(g, x):
    return g.QuantizeLinear(x, 0.1, np.uint8(128))


def filters(g):
    return g.random.integers(-9, 9, (8, 8, 3, 3), np.int8)


def matrix(g):
    return g.random.integers(-9, 9, (64, 64), np.int8)


def attention(g, causal=0):
    query, mask = g.Tanh(g.input(1, 2, ROWS, 32)), g.input(ROWS, 20)
    return g.Attention(query, g.input(1, 2, 20, 32), g.input(1, 2, 20, 32), mask, is_causal=causal)


SCALES = (0.1, np.uint8(128))
RESULT_SCALES = (0.02, np.int8(0), 0.5, np.uint8(100))
RULES = {
    "Attention": attention,
    "ArgMax": lambda g: g.ArgMax(g.input(3, ROWS, 64), axis=0, keepdims=0),
    "Clip": lambda g: g.Clip(rows(g), -1.0, 2.0),
    "ConstantOfShape": lambda g: (
        g.ConstantOfShape(g.Shape(x := g.input(ROWS, 64, dims=["N", 64]))) + x
    ),
    "ConvInteger": lambda g: g.ConvInteger(as_bytes(g, images(g)), filters(g), pads=[1, 0, 2, 1]),
    "CumSum": lambda g: g.CumSum(rows(g), np.array(1)),
    "DeformConv": lambda g: g.DeformConv(
        images(g, 9, 8, 41, 41),
        g.weight(8, 8, 2, 2),
        g.input(9, 8, 40, 40),
        None,
        g.input(9, 4, 40, 40),
    ),
    "DepthToSpace": lambda g: g.DepthToSpace(images(g, 9, 8, 40, 40), blocksize=2),
    "DequantizeLinear": lambda g: g.DequantizeLinear(as_bytes(g, rows(g)), g.weight(64), axis=1),
    "Expand": lambda g: g.Expand(g.input(ROWS, 1), [ROWS, 64]),
    "Gather": lambda g: g.Gather(g.weight(50, 64), g.feed(g.random.integers(0, 50, ROWS))),
    "Gemm": lambda g: g.Gemm(g.input(64, ROWS), g.input(64, 64), g.input(ROWS, 1), transA=1),
    "GridSample": lambda g: g.GridSample(images(g, 9, 8, 40, 40), g.input(9, 40, 40, 2) / 8),
    "GroupNormalization": lambda g: g.GroupNormalization(
        images(g, 9, 8, 40, 40), g.weight(8), g.weight(8), num_groups=2
    ),
    "LRN": lambda g: g.LRN(images(g), size=3),
    "LpPool": lambda g: g.LpPool(images(g), kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    "MatMul": lambda g: g.MatMul(g.input(40, 50, 64), g.input(40, 64, 64)),
    "MatMulInteger": lambda g: g.MatMulInteger(as_bytes(g, rows(g)), matrix(g)),
    "MaxPool": lambda g: g.MaxPool(images(g), kernel_shape=[3, 3], strides=[2, 1], ceil_mode=1),
    "QLinearConv": lambda g: g.QLinearConv(
        as_bytes(g, images(g)), *SCALES, filters(g), *RESULT_SCALES, pads=[1] * 4
    ),
    "QLinearMatMul": lambda g: g.QLinearMatMul(
        as_bytes(g, rows(g)), *SCALES, matrix(g), *RESULT_SCALES
    ),
    "RMSNormalization": lambda g: g.RMSNormalization(rows(g), g.weight(64)),
    "ReduceSum": lambda g: g.ReduceSum(g.input(2, ROWS, 2, 64), [0, 2], keepdims=0),
    "TopK": lambda g: g.TopK(rows(g), [60], outputs=2)[0],
    "Where": lambda g: g.Where(g.Less(g.input(ROWS, 1), 0.0), rows(g), g.input(64)),
}


def narrowed(g, result, folder, *flags):
    """The result is large, and is the input of something small."""
    model = g.model(g.ReduceMax(g.Cast(result, to=1), [-1]))
    model.opset_import[0].version = 23
    return Request(model, g.feeds, folder, *flags)


def plan_under_least_limit(request):
    """Checks the results there."""
    expected, _ = request.run(*WHOLE)
    least = request.plan()["least_limit_bytes"]
    request.assert_fits(least, expected)
    return request.plan(*limit(least))


@pytest.mark.parametrize("op", RULES)
def test_an_op_runs_in_tiles(op, backend, tmp_path):
    g = Graph()
    plan = plan_under_least_limit(narrowed(g, RULES[op](g), tmp_path, "--backends", backend))
    assert op in tiled_ops(plan)


@cases(
    {
        "causal attention": lambda g: attention(g, causal=1),
        "a slice that goes backwards": lambda g: g.Slice(g.input(200_000), [-1], [0], [0], [-1]),
        "indices of a pooling": lambda g: g.MaxPool(images(g), kernel_shape=[2, 2], outputs=2)[1],
        "random numbers": lambda g: g.RandomUniformLike(rows(g), seed=1.0),
    }
)
def test_an_op_whose_results_depend_on_position_stays_whole(case, tmp_path):
    g = Graph()
    result = case(g)
    op = g.nodes[-1].op_type
    assert op not in tiled_ops(plan_under_least_limit(narrowed(g, result, tmp_path)))


def with_an_empty_part(g):
    nothing, everything = g.Split(g.Tanh(rows(g)), [0, 64], axis=1, outputs=2)
    return g.Concat(g.Neg(everything), nothing, axis=1)


def through_views(g):
    """The first keeps the rows, and the second does not."""
    heads = g.Softmax(g.Reshape(g.Tanh(rows(g)), [1, ROWS, 8, 8]))
    return g.Softmax(g.Reshape(heads, [ROWS // 5, 5 * 64]))


@cases(
    {
        "an empty part": with_an_empty_part,
        "a product over nothing": lambda g: g.MatMul(g.input(ROWS, 0), g.input(0, 64)) + rows(g),
        "padding that crops every row": lambda g: g.Pad(g.Tanh(rows(g)), [-ROWS, 0, ROWS, 0], 2.0),
        "one row of a long input": lambda g: g.Slice(g.Tanh(rows(g)), [-1], [ROWS]) * rows(g),
        "broadcast along each axis": lambda g: g.Tanh(g.input(ROWS, 1)) * g.Neg(g.input(1, 64)),
        "a tensor and its transpose": lambda g: (x := g.Tanh(g.input(400, 400))) - g.Transpose(x),
        "far rows of one tensor": lambda g: (
            g.Slice(x := g.Tanh(rows(g)), [0], [900]) + g.Slice(x, [-900], [ROWS])
        ),
        "a large constant": lambda g: g.Pow(g.Abs(rows(g)), g.weight(ROWS, 64) + 1),
        "views": through_views,
    }
)
def test_an_odd_graph_equals_its_whole_run(case, backend, tmp_path):
    g = Graph()
    model = g.model(g.ReduceL2(case(g), [-1]))
    request = Request(model, g.feeds, tmp_path, "--backends", backend)
    expected, _ = request.run(*WHOLE)
    request.assert_fits(request.plan()["least_limit_bytes"], expected)


def widened(g, channels=64, side=200):
    return g.Conv(images(g, 1, 2, side, side), g.weight(channels, 2, 3, 3), pads=[1] * 4)


@pytest.mark.parametrize("side", [200, 199], ids=["even", "prime"])
@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceSum"])
def test_a_reduction_over_the_axis_is_made_in_parts(op, side, backend, tmp_path):
    g = Graph()
    operands = [g.Relu(widened(g, side=side))] + [[2, 3]] * op.startswith("Reduce")
    request = Request(g.model(g.node(op, *operands)), g.feeds, tmp_path, "--backends", backend)
    plan = plan_under_least_limit(request)
    assert op in tiled_ops(plan)
    assert plan["peak_bytes"] < 4 * MIB


def test_a_sum_of_float16_is_not_made_of_parts_that_overflow(tmp_path):
    g = Graph(np.float16)
    column = g.feed(np.float16([[100], [-100]]).repeat(256, axis=0))
    request = Request(g.model(g.ReduceSum(g.Expand(column, [512, 1024]))), g.feeds, tmp_path)
    request.assert_fits(request.plan()["least_limit_bytes"], [np.float16([[0]])])


@pytest.mark.release
def test_a_size_that_single_precision_rounds_is_resized_in_tiles(tmp_path):
    g = Graph(np.uint8)
    long = g.Expand(g.feed(np.uint8([7])), [2**27 + 24])
    model = g.model(g.ReduceMin(g.Resize(long, None, np.float32([0.75]))))
    request = Request(model, g.feeds, tmp_path)
    assert "Resize" in tiled_ops(request.plan())
    assert request.run()[0][0] == 7


@pytest.mark.parametrize("length", [100_003, 2 * 100_003], ids=["prime", "twice a prime"])
def test_a_reduction_with_few_equal_parts_holds_its_input_once(length, tmp_path):
    g = Graph()
    wide = g.Tanh(g.Conv(g.input(1, 1, length), g.weight(64, 1, 1)))
    pooled = g.GlobalAveragePool(g.Conv(wide, g.weight(16, 64, 1)))
    plan = plan_under_least_limit(Request(g.model(pooled), g.feeds, tmp_path))
    assert plan["activation_bytes"] < 1.2 * 16 * 4 * length


def excited(folder):
    """Its one large tensor, of 10 MiB, is needed before and after a global pooling."""
    g = Graph()
    wide = widened(g)
    gate = g.Sigmoid(g.GlobalAveragePool(wide))
    return Request(
        g.model(g.Conv(wide * gate, g.weight(1, 64, 1, 1))), g.feeds, folder, "--backends", "simd"
    )


def convolutions(plan):
    return sum(step["op"] == "Conv" for step in plan["steps"])


def test_a_refusal_says_if_there_was_no_room_to_find_the_least_limit(tmp_path):
    request = excited(tmp_path)
    report = request.plan()
    assert "no room to plan" not in request.refusal(*limit(report["least_limit_bytes"] - 1))
    barely_loaded = limit(report["load_peak_bytes"] + 12_000)
    assert "no room to plan smaller pieces" in request.refusal(*barely_loaded)


def test_nothing_is_computed_twice_unless_the_limit_needs_it(tmp_path):
    request = excited(tmp_path)
    assert convolutions(request.plan(*limit("13M"))) == 2
    assert convolutions(request.plan(*limit("6M"))) == 3
    request.assert_fits("6M", request.run(*WHOLE)[0])


def test_the_least_limit_is_exact_and_the_refusal_gives_it(tmp_path):
    request = excited(tmp_path)
    expected, _ = request.run(*WHOLE)
    least = request.plan()["least_limit_bytes"]
    assert least < MIB
    assert request.assert_fits(least, expected)["peak_bytes"] <= least
    for size in (least - 1, least - 20_000):
        assert f"needs at least {least / 1024:.1f} KiB" in request.refusal(*limit(size))
    assert "needs at least 10." in request.refusal(*limit(least), *WHOLE)


@pytest.mark.release
def test_the_least_limit_is_exact_where_the_smallest_tiles_are_not_the_smallest_plan(tmp_path):
    """Each shape of tile has a state on this backend."""
    request = Request(*draw_one_op(82), tmp_path, "--backends", "onednn")
    least = request.plan()["least_limit_bytes"]
    request.run(*limit(least))
    for size in (least - 1, least - 100_000):
        assert f"needs at least {least / 1024:.1f} KiB" in request.refusal(*limit(size))


def test_a_models_own_limit_tiles_too(tmp_path):
    request = excited(tmp_path)
    outputs, report = request.run("--set", "model.memory_limit=4M")
    assert report["peak_bytes"] < 5 * MIB
    assert_matches(outputs, request.run(*WHOLE)[0], relative=1e-5)


def test_a_long_line_is_cut_along_its_length(tmp_path):
    g = Graph()
    line = g.Conv(images(g, 1, 2, 3, 20_000), g.weight(32, 2, 3, 3), pads=[1] * 4)
    model = g.model(g.Conv(g.Relu(line), g.weight(1, 32, 3, 3), pads=[1] * 4))
    (region,) = plan_under_least_limit(Request(model, g.feeds, tmp_path))["tiled_regions"]
    assert region["axis"] == 3


@pytest.mark.slow
def test_a_node_with_thousands_of_operands_gets_few_tiles(tmp_path):
    """Planning visits each operand of each tile."""
    g = Graph()
    column = g.Expand(g.input(1), [2**20, 1])
    model = g.model(g.ReduceMax(g.Concat(*[column] * 8000, axis=1)))
    (region,) = Request(model, g.feeds, tmp_path).plan(*limit("1G"))["tiled_regions"]
    assert region["tiles"] < 2000


def test_a_tensor_that_waits_long_is_not_carried_through_ever_more_rounds(tmp_path):
    g = Graph()
    wide = g.Tanh(g.Conv(g.input(1, 1, 8, dims=[1, 1, "T"]), g.weight(64, 1, 3)))
    joined = g.Concat(wide, g.Conv(wide, g.weight(64, 1, 3), group=64), axis=2)
    model = model_file(g.model(g.Conv(joined, g.weight(1, 64, 1))), tmp_path)
    plan = ebb_json("plan", model, "--shape", "1x1x40000000", *limit("100G"))
    (region,) = plan["tiled_regions"]
    assert region["tiles"] < 20


@pytest.mark.parametrize("control", ["If", "Loop"])
def test_a_body_runs_in_tiles(control, tmp_path):
    g = Graph()
    model = g.model(g.Conv(widened(g), g.weight(1, 64, 3, 3)), inside=control)
    request = Request(model, g.feeds, tmp_path)
    request.assert_fits("4M", request.run(*WHOLE)[0])


def test_a_large_request_is_tiled_with_no_limit_and_the_plan_is_exact():
    flags = (fetch("seeded-mobilenetv2"), "--shape", "x=1x3x640x640", "--backends", "simd")
    flags += ("--release-after", "100ms")
    plan, whole = ebb_json("plan", *flags), ebb_json("plan", *flags, *WHOLE)
    assert plan["tiled_regions"] and not whole["tiled_regions"]
    assert plan["activation_bytes"] < whole["activation_bytes"] / 2
    report = ebb_json("run", *flags, "--wait", "1")
    assert report["peak_bytes"] == plan["peak_bytes"]
    assert report["after_wait"]["ledger_bytes"] < plan["peak_bytes"] - plan["activation_bytes"]


def test_the_plan_prints_its_regions(tmp_path):
    request = excited(tmp_path)
    (first, second) = request.plan(*limit("6M"))["tiled_regions"]
    assert (first["last_node"]["op"], first["axis"]) == ("GlobalAveragePool", 2)
    table = rf".*\n.* {first['tiles']} +2 +{first['nodes']} .*\n.* {second['tiles']} "
    assert re.search("Regions that run in tiles:\n" + table, request.text("plan", *limit("6M")))


def on_sample(g, result, folder, *flags):
    model = g.model(g.ReduceMax(result, [0]))
    model.opset_import.add(domain="org.example", version=1)
    return Request(model, g.feeds, folder, "--plugin", built_plugin("sample"), *flags)


def differences(g):
    return g.node("Differences", g.Relu(g.input(400_000)), domain="org.example")


def test_a_strangers_kernel_and_op_run_in_tiles(tmp_path):
    g = Graph()
    plan = plan_under_least_limit(on_sample(g, differences(g), tmp_path))
    tiled = {(step["op"], step["backend"]) for step in plan["steps"] if "region" in step}
    assert tiled >= {("Relu", "sample"), ("org.example.Differences", "sample")}


def test_a_tiling_rule_that_reaches_outside_its_input_is_an_error(tmp_path):
    g = Graph()
    request = on_sample(g, differences(g), tmp_path, "--set", "sample.fault=overreach")
    message = request.refusal(*limit("2M"), code=1)
    assert "Differences on sample): its tiling rule gives a bad span of input 0" in message


@pytest.fixture
def ruled(tmp_path):
    """Makes a request with an op of tests/plugins/ruled.c."""

    def request(op, fault):
        g = Graph()
        result = g.node(op, g.Relu(g.input(400_000)), domain="org.example", fault=fault)
        return on_sample(g, g.Neg(result), tmp_path, "--plugin", built_plugin("ruled"))

    return request


@pytest.mark.parametrize(
    "fault",
    [
        "before the start",
        "inside out",
        "endless",
        "empty and far away",
        "goes back",
        "whole only at first",
        "whole only later",
        "declines later",
    ],
)
def test_a_tiling_rule_that_breaks_its_contract_is_an_error(fault, ruled):
    message = ruled("Ruled", fault).refusal(*limit("2M"), code=1)
    assert "Ruled on ruled): its tiling rule gives a bad span of input 0" in message


def test_a_shape_rule_that_gives_no_rank_is_named(ruled):
    message = ruled("Ruled", "no rank").refusal(code=3)
    assert "its shape rule leaves an output's rank unknown" in message


@pytest.mark.parametrize(
    ("op", "fault", "is_tiled"),
    [("Ruled", "none", True), ("Ruled", "no such axis", False), ("Noise", "none", False)],
)
def test_a_strangers_op_is_cut_only_if_that_is_sound(op, fault, is_tiled, ruled):
    """Each tile of a random op would have the same seed."""
    plan = plan_under_least_limit(ruled(op, fault))
    assert (f"org.example.{op}" in tiled_ops(plan)) == is_tiled


def test_a_device_runs_in_tiles_under_its_own_limit(tmp_path):
    g = Graph()
    wide = g.Relu(g.MatMul(g.input(20_001, 3), g.weight(3, 101)))
    model = g.model(g.MatMul(wide + wide, g.weight(101, 3)))
    request = Request(model, g.feeds, tmp_path, "--plugin", built_plugin("remote"))
    limited = ("--set", "remote.memory_limit=3M")
    assert tiled_ops(request.plan(*limited)) == {"MatMul", "Relu", "Add"}
    assert_matches(request.run(*limited)[0], request.run(*WHOLE)[0], relative=1e-5)

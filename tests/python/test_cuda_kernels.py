"""The cuda backend's results, on seeded random geometries, against the reference backend's."""

import math
from collections import namedtuple

import numpy as np
import pytest

import geometries
import graphs
import support
from cards import CUDA
from geometries import ACTIVATIONS, Cases
from single_ops import case, check, check_refusals, ints, normal

# `error`: the most relative L2 error. Both tf32 and fp16 keep 10 bits.
Setup = namedtuple("Setup", "flags static error")
SETUPS = {
    "fp32": Setup([], True, 1e-4),
    "no_passes": Setup(["--no-passes"], False, 1e-4),
    "no_workspace": Setup(["--workspace-limit", "1"], False, 1e-4),
    "tf32": Setup(["--set", "runtime.precision=tf32"], False, 5e-3),
    "fp16": Setup(["--set", "runtime.precision=fp16"], True, 5e-3),
}
LAYERS = {
    geometries.convolutions: {"Conv"},
    geometries.transposed_convolutions: {"ConvTranspose"},
    geometries.products_with_a_constant: {"MatMul"},
    geometries.batched_products: {"MatMul"},
    geometries.gemms: {"Gemm", "MatMul"},
    geometries.poolings: {"MaxPool", "AveragePool"},
    geometries.layers_with_empty_inputs: {"Conv", "ConvTranspose", "MatMul", "Gemm", "MaxPool"},
}


def within(error):
    """A result of a few elements may be the small difference of terms near 1."""

    def match(actual, expected):
        support.assert_matches(actual, expected, relative=error, absolute=error)

    return match if error > support.RELATIVE_TOLERANCE else support.assert_matches


@pytest.mark.parametrize("name", SETUPS)
@pytest.mark.parametrize("layers", LAYERS, ids=lambda layers: layers.__name__)
def test_layers_of_any_geometry(layers, name, card, tmp_path):
    flags, static, error = SETUPS[name]
    cases = Cases(list(SETUPS).index(name), static)
    layers(cases)
    cases.compare(tmp_path, LAYERS[layers], "cuda", *CUDA, *flags, match=within(error))


def test_without_an_engine_a_plain_kernel_serves_and_one_warning_says_so(double, tmp_path):
    cases = Cases()
    for channels in (3, 8):
        geometries.add_convolution(cases, [9, 9], [3, 3], (1, channels, 8), pads=1)
    _, log = cases.compare(tmp_path, {"Conv"}, "cuda", *CUDA)
    assert log == ""
    _, log = cases.compare(tmp_path, {"Conv"}, "cuda", *CUDA, "--workspace-limit", 1)
    assert log.count("much slower kernel") == 1


def test_a_product_takes_more_matrices_than_a_grid_has_rows(card, tmp_path):
    """A grid's second and third axes end at 65,535."""
    cases = Cases()
    a, b = cases.normal((70_000, 2, 3)), cases.normal((70_000, 3, 2))
    cases.add("MatMul", cases.value(a), cases.value(b))
    cases.compare(tmp_path, {"MatMul"}, "cuda", *CUDA)


def test_ops_along_rows(card, tmp_path):
    cases = Cases()
    geometries.ops_along_rows(cases)
    for shape in [(2, 3, 5), (3, 70, 2, 9), (1, 300, 7)]:
        x = cases.value(cases.normal(shape, 3))
        for axis in (0, 1):
            cases.add("Softmax", x, axis=axis)
        vectors = [cases.value(cases.normal(shape[1]), constant=True) for _ in range(2)]
        cases.add("InstanceNormalization", x, *vectors)
    ops = {"Softmax", "LogSoftmax", "LayerNormalization", "InstanceNormalization"}
    cases.compare(tmp_path, ops, "cuda", *CUDA)


def test_every_activation_joins_a_convolution_or_a_product(card, tmp_path):
    cases = Cases()
    for activation in ACTIVATIONS:
        for op, operands, attributes in [
            ("Conv", [(1, 5, 6, 6), (9, 5, 1, 1), (9,)], {}),
            ("Conv", [(1, 6, 5, 5), (6, 1, 3, 3)], {"group": 6}),
            ("Gemm", [(7, 5), (5, 8), (8,)], {}),
        ]:
            values = [cases.value(cases.normal(x), i > 0) for i, x in enumerate(operands)]
            cases.add(
                op, *values, finish=lambda y, last=activation: cases.activate(y, last), **attributes
            )
    ran, _ = cases.compare(tmp_path, {"Conv", "Gemm", "MatMul"}, "cuda", *CUDA)
    assert ran.keys() == {"ebb.FusedConv", "ebb.FusedMatMul", "ebb.Reorder", "ebb.Transfer"}


def random_shape(cases):
    """Some cross the sizes of a warp, a block and a tile."""
    shape = cases.between(1, 5, cases.between(1, 5))
    while math.prod(shape) < 500 and cases.chance(0.7):
        shape[cases.between(0, len(shape) - 1)] = cases.pick([31, 32, 33, 70, 257])
    return shape


@pytest.mark.parametrize("name", ["fp32", "no_workspace"])
def test_reductions_over_any_axes(name, card, tmp_path):
    cases = Cases()
    ops = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2"]
    shapes = [random_shape(cases) for _ in range(60)] + 3 * [[100003], [3, 40000], [40000, 3]]
    for shape in shapes:
        axes = [axis for axis, size in enumerate(shape) if size > 999 or cases.chance(0.4)]
        x = cases.value(cases.normal(shape) + 1)
        cases.add(cases.pick(ops), x, cases.integers(axes), keepdims=cases.between(0, 1))
    cases.compare(tmp_path, set(ops), "cuda", *CUDA, *SETUPS[name].flags)


def test_copies_and_broadcasts_of_any_shape(card, tmp_path):
    cases = Cases()
    for _ in range(25):
        shape = random_shape(cases)
        rank, x = len(shape), cases.value(cases.normal(shape))
        cases.add("Transpose", x, perm=cases.random.permutation(rank).tolist())
        smaller = [cases.pick([1, size]) for size in shape][cases.between(0, rank) :]
        cases.add("Sub", cases.value(cases.normal(smaller)), x)
        cases.add("Expand", cases.value(cases.normal(smaller)), cases.integers(shape))
        cases.add("Concat", x, x, x, axis=cases.between(0, rank - 1))
        starts, ends = ([cases.between(-size, size) for size in shape] for _ in range(2))
        steps = [cases.pick([1, 1, 2, -1, -3]) for _ in shape]
        cases.add("Slice", x, *map(cases.integers, (starts, ends, range(rank), steps)))
        pads = [cases.between(0, min(size - 1, 2)) for size in shape * 2]
        mode = cases.pick(["constant", "reflect", "edge", "wrap"])
        cases.add("Pad", x, cases.integers(pads), mode=mode)
        axis = cases.between(0, rank - 1)
        indices = cases.between(-shape[axis], shape[axis] - 1, (2, 3))
        cases.add("Gather", x, cases.integers(indices), axis=axis)
    cases.compare(tmp_path, {node.op_type for node in cases.nodes}, "cuda", *CUDA, "--no-passes")


@pytest.mark.parametrize("name", ["fp32", "fp16"])
def test_attention_across_the_edges_of_its_tiles(name, card, tmp_path):
    cases = Cases()
    for _ in range(24):
        queries, keys = (cases.pick([1, 5, 31, 33, 64, 70, 150]) for _ in range(2))
        size, value_size = (cases.pick([1, 8, 20, 32, 64, 80, 130]) for _ in range(2))
        batch, shared, heads = cases.between(1, 2, 3)
        shapes = [(shared * heads, queries, size), (heads, keys, size), (heads, keys, value_size)]
        operands = [cases.value(cases.normal((batch, *shape))) for shape in shapes]
        if cases.chance(0.5):
            rows = cases.pick([(queries,), (batch, 1, queries), (batch, shared * heads, queries)])
            operands.append(cases.value(cases.normal((*rows, keys))))
        options = {"is_causal": cases.between(0, 1), "softcap": cases.pick([0.0, 0.0, 2.0])}
        cases.add("Attention", *operands, **options)
    flags, _, error = SETUPS[name]
    cases.compare(tmp_path, {"Attention"}, "cuda", *CUDA, *flags, match=within(error))


def test_sampling_between_convolutions_keeps_their_layout(card):
    def sampled(g):
        y = graphs.conv(g)
        boxes = g.feed(np.float32([[0, 0, 5, 4], [-2, 1.5, 3, 9], [2, 2, 2, 2]]))
        regions = g.RoiAlign(y, boxes, g.feed(ints(1, 0, 1)), output_height=3, output_width=2)
        scales = np.float32([1, 1, 2, 1.5])
        resized = [g.Resize(y, None, scales, mode=mode) for mode in ("nearest", "linear")]
        return tuple(graphs.conv(g, each) for each in (regions, *resized))

    model, feeds = graphs.build(sampled)
    nodes = support.inspect(model, *CUDA)["nodes"]
    assert {node["backend"] for node in nodes if node["op"] != "ebb.Transfer"} == {"cuda"}
    assert [node["op"] for node in nodes].count("ebb.Reorder") == 4  # one input, three outputs
    graphs.assert_right(model, feeds, *CUDA)


def test_roi_align_rounds_each_edge_before_it_counts_points(card, tmp_path):
    """A fused multiply and add would give these extents of 1.5e-8 and 21.000002."""
    image, bins = normal(1, 2, 40, 40), {"output_height": 7, "output_width": 7}
    cases = [
        case("RoiAlign", image, np.float32([box]), ints(0), opset=16, spatial_scale=scale, **bins)
        for scale, box in [(0.1, [10, 10, 10, 90]), (0.3, [40, 40, 110, 110])]
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *CUDA, atol=1e-4)


def test_a_bad_index_is_an_error_that_names_it(card, tmp_path):
    x = normal(3, 4)
    image, box = normal(2, 1, 4, 4), np.float32([[0, 0, 2, 2]])
    refusals = {
        "index 3 ": case("Gather", x, ints(0, 3)),
        "index -5 ": case("GatherElements", x, ints(0, -5).reshape(2, 1), axis=1),
        "index 4 ": case("GatherND", x, ints(1, 4)),
        "index 7 ": case("ScatterND", x, ints(7).reshape(1, 1), x[:1]),
        f"index {2**40} ": case("ScatterElements", x, ints(2**40).reshape(1, 1), x[:1, :1]),
        "image 2,": case("RoiAlign", image, box, ints(2)),
    }
    check_refusals(tmp_path, refusals, *CUDA)


def test_what_it_declines_runs_on_the_cpu_between_copies(card):
    def mixed(g):
        y = g.CumSum(graphs.conv(g), np.array(1))
        return g.Relu(g.Conv(y, g.input(4, 4, 1, 1) / 8))

    model, feeds = graphs.build(mixed)
    nodes = support.inspect(model, *CUDA)["nodes"]
    placed = [(node["op"], node["backend"]) for node in nodes if node["op"][:4] != "ebb."]
    assert [pair for pair in placed if pair[0] == "Conv"] == [("Conv", "cuda"), ("Conv", "ref")]
    assert ("CumSum", "ref") in placed
    graphs.assert_right(model, feeds, *CUDA)

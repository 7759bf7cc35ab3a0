"""The quantised ops, and what becomes of a QDQ model's weights."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import graphs
import support
from single_ops import BFLOAT16, case, check, check_refusals, free_dims, free_rank, normal

BYTES = (np.uint8, np.int8)
EXACT = {"rtol": 0, "atol": 0}
F32 = np.float32


def integers(*shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.asarray(
        np.random.default_rng((7, *shape)).integers(limits.min, limits.max, shape, dtype, True)
    )


def scales(*shape, dtype=F32):
    return np.asarray(np.random.default_rng(shape).uniform(0.01, 0.04, shape), dtype)


# ---- Conversions ----

GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((2,), {"axis": 0}),
    ((5,), {}),
    ((700,), {"axis": -1}),
    ((1, 5, 700), {"axis": 0, "block_size": 2}),
    ((2, 3, 700), {"block_size": 2}),
    ((2, 5, 22), {"axis": 2, "block_size": 32}),
]


def test_conversions_take_each_type_and_granularity(tmp_path):
    cases = []
    for (shape, attributes), dtype in product(GRANULARITIES, [*BYTES, np.int16, np.uint16]):
        parameters = (scales(*shape), integers(*shape, dtype=dtype))
        options = {"opset": 21, "declare": free_dims, **attributes}
        cases += [
            case("QuantizeLinear", 3 * normal(2, 5, 700), *parameters, **options),
            case("DequantizeLinear", integers(2, 5, 700, dtype=dtype), *parameters, **options),
        ]
    cases += [
        case("QuantizeLinear", normal(9), F32(0.01), opset=10),
        case("QuantizeLinear", normal(9), F32(0.01), opset=21, output_dtype=TensorProto.INT16),
        case("DequantizeLinear", integers(9, dtype=np.int32), F32(0.5), opset=10),
        case("DequantizeLinear", integers(300, 300), scales(300), opset=13),
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], **EXACT)


def test_quantising_rounds_to_even_before_the_zero_point_and_saturates(tmp_path):
    x = F32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf, np.nan])
    bytes_ = case("QuantizeLinear", x, F32(1), np.int8(1))
    words = case("QuantizeLinear", x, F32(1), np.uint16(1))
    check(
        tmp_path,
        [
            bytes_.gives(np.int8([1, 3, 3, 1, -1, 127, -128, 127, -128, -128])),
            words.gives(np.uint16([1, 3, 3, 1, 0, 65535, 0, 65535, 0, 0])),
        ],
        **EXACT,
    )


def test_conversions_compute_in_the_type_that_the_model_names(tmp_path):
    def quantise(x, scale, dtype, **attributes):
        steps = np.rint(np.float64(x.astype(dtype) / scale.astype(dtype))).astype(np.int16)
        return case("QuantizeLinear", x, scale, np.int16(0), opset=23, **attributes).gives(steps)

    x, half = 50 * normal(2000), np.float16
    cases = [quantise(x.astype(dtype), scales(dtype=dtype), dtype) for dtype in (half, BFLOAT16)]
    cases += [
        quantise(x, scales(dtype=half), half),
        quantise(x, scales(), half, precision=TensorProto.FLOAT16),
        quantise(x, scales(), np.float64, precision=TensorProto.DOUBLE),
        quantise(x.astype(np.int32), np.int32(7), np.float64),
        case("DequantizeLinear", integers(99), scales(dtype=half), opset=21).as_in_onnx_runtime(),
    ]
    narrowed = case("DequantizeLinear", np.int8([3]), F32(0.5), opset=23, output_dtype=16)
    check(tmp_path, [*cases, narrowed.gives(np.array([1.5], BFLOAT16))], **EXACT)


def test_dynamic_quantisation_always_spans_zero(tmp_path):
    inputs = [
        normal(3, 40_000),
        abs(normal(65)) + 1,
        -abs(normal(63)) - 1,
        F32(2),
        np.zeros(4, F32),
    ]
    cases = [case("DynamicQuantizeLinear", x, outputs=3).as_in_onnx_runtime() for x in inputs]
    empty = case("DynamicQuantizeLinear", normal(0, 2), outputs=3)
    cases.append(empty.gives(integers(0, 2), F32(1), np.uint8(0)))
    check(tmp_path, cases, **EXACT)


# ---- Products. The expected sums are NumPy's, since ONNX Runtime's may saturate. ----


def centred(values, zero_point):
    return values.astype(np.int64) - (0 if zero_point is None else zero_point)


def by_row(parameter):
    return parameter[:, None] if np.ndim(parameter) == 1 else parameter


def matmul_integer(a, b, a_zero=None, b_zero=None, **options):
    sums = centred(a, by_row(a_zero)) @ centred(b, b_zero)
    return case("MatMulInteger", a, b, a_zero, b_zero, **options).gives(sums.astype(np.int32))


def requantised(sums, multiplier, zero_point):
    limits = np.iinfo(zero_point.dtype)
    steps = np.rint(sums.astype(F32) * multiplier) + zero_point
    return np.clip(steps, limits.min, limits.max).astype(zero_point.dtype)


# The shapes of A, B and their parameters.
PRODUCTS = [
    ((3, 5), (5, 7), (), ()),
    ((2, 150, 401), (401, 75), (1,), (75,)),
    ((1, 900), (900, 2100), (), (2100,)),
    ((2, 6, 20), (20, 9), (6,), (1, 9)),
    ((2, 1, 6, 20), (3, 20, 9), (2, 1, 6, 1), (3, 1, 9)),
    ((20,), (2, 20, 9), (), (9,)),
    ((2, 6, 20), (20,), (6, 1), ()),
    ((4, 0), (0, 3), (), ()),
]


def test_integer_products_take_each_type_shape_and_zero_point(tmp_path, backend):
    cases = []
    for shapes, left, right in product(PRODUCTS, BYTES, BYTES):
        types = (left, right, left, right)
        operands = [integers(*shape, dtype=t) for shape, t in zip(shapes, types, strict=True)]
        cases += [
            matmul_integer(*operands, constants=(1, 3)),
            matmul_integer(*operands[:2], constants=(1,), declare=free_rank),
        ]
        if left == right:
            cases.append(matmul_integer(*operands, declare=free_dims))
    check(tmp_path, cases, "--backends", backend, "--threads", 3, **EXACT)


@pytest.mark.parametrize(
    "processor",
    [{}, {"ONEDNN_MAX_CPU_ISA": "AVX2"}, {"ONEDNN_MAX_CPU_ISA": "SSE41"}],
    ids=["native", "avx2", "sse41"],
)
def test_integer_products_never_saturate(tmp_path, backend, processor):
    graph = graphs.Graph()
    results, expected = [], []
    # Pairs of products pass 16 bits, sums pass float32's 24, and the longest wrap at 32.
    for depth, weight in product([2, 3001, 65536, 70001], [-128, -65, 64, 127]):
        a, b = np.full((5, depth), 255, np.uint8), np.full((depth, 3), weight, np.int8)
        a[:, 0] = 254
        results.append(graph.MatMulInteger(graph.feed(a), b))
        expected.append((a.astype(np.int64) @ b).astype(np.int32))
    path = support.model_file(graph.model(tuple(results)), tmp_path)
    no_avx2 = "SSE41" in processor.values()
    done = support.ebb(
        *("run", path, *support.input_flags(graph.feeds, tmp_path), "-o", tmp_path),
        *("--backends", backend),
        env=processor | ({"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"} if no_avx2 else {}),
    )
    assert done.returncode == 0, done.stderr
    actual = [np.load(tmp_path / f"output_{i}.npy") for i in range(len(results))]
    support.assert_matches(actual, expected)


def test_a_linear_product_is_rescaled_by_row_and_column(tmp_path):
    cases = []
    for (a, b, a_own, b_own), dtype in product(PRODUCTS, BYTES):
        left = (integers(*a, dtype=dtype), scales(*a_own), integers(*a_own, dtype=dtype))
        right = (integers(*b), scales(*b_own), integers(*b_own))
        scale, zero = F32(0.01 * (a[-1] + 1)), dtype(51)
        sums = centred(left[0], by_row(left[2])) @ centred(right[0], right[2]) if b[1:] else None
        multiplier = by_row(left[1]) * right[1] / scale
        if sums is None:  # a vector on the right leaves the rows as the last axis
            sums = centred(left[0], left[2]) @ centred(right[0], right[2])
            multiplier = multiplier[:, 0]
        one = case("QLinearMatMul", *left, *right, scale, zero, constants=range(3, 8))
        cases.append(one.gives(requantised(sums, multiplier, zero)))
    check(tmp_path, cases, **EXACT)


# The shapes of the input and the weights, and the attributes.
CONVOLUTIONS = [
    ((2, 3, 9, 8), (4, 3, 3, 2), {"pads": [2, 0, 1, 3], "strides": [2, 1], "dilations": [1, 2]}),
    ((1, 50, 12, 11), (130, 50, 3, 3), {"auto_pad": "SAME_LOWER"}),
    ((2, 6, 30), (4, 3, 5), {"group": 2, "pads": [2, 2]}),
    ((1, 2, 4, 5, 6), (3, 2, 2, 2, 2), {"pads": [1] * 6}),
    ((2, 3, 7, 20), (3, 1, 3, 3), {"group": 3, "pads": [1] * 4}),
    ((1, 20, 5, 4), (20, 1, 3, 3), {"group": 20, "pads": [1] * 4}),
]


def test_quantised_convolutions_pad_with_the_zero_point(tmp_path):
    cases = []
    for (image, kernel, window), dtype, by_filter in product(CONVOLUTIONS, BYTES, [False, True]):
        own = kernel[:1] if by_filter else ()
        x, x_zero = integers(*image, dtype=dtype), integers(dtype=dtype)
        w, w_zero = integers(*kernel, dtype=np.int8), integers(*own, dtype=np.int8)
        bias = integers(kernel[0], dtype=np.int16).astype(np.int32)
        channels = (-1, *[1] * (len(image) - 2))
        factors = (centred(x, x_zero), centred(w, w_zero.reshape(*channels, 1)))
        exact = case("Conv", *(factor.astype(np.float64) for factor in factors), **window)
        (sums,) = exact.as_in_reference().expected
        cases.append(case("ConvInteger", x, w, x_zero, w_zero, **window).gives(np.int32(sums)))

        x_scale, w_scale, scale, zero = scales(), scales(*own), F32(0.3), dtype(51)
        operands = (x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias)
        multiplier = (x_scale * w_scale / scale).reshape(channels)
        expected = requantised(sums + bias.reshape(channels), multiplier, zero)
        cases.append(case("QLinearConv", *operands, **window).gives(expected))
    check(tmp_path, cases, **EXACT)


def test_bad_quantisation_is_refused_with_its_cause(tmp_path):
    x, q, one, zero = normal(2, 6), integers(2, 6), F32(1), np.uint8(0)
    b, image, kernel = integers(6, 3), integers(1, 2, 5), integers(3, 2, 1)
    check_refusals(
        tmp_path,
        {
            "the scale must have shape 6": case("QuantizeLinear", x, scales(2), declare=free_dims),
            "the scale must have shape 2x2": case("QuantizeLinear", x, scales(2, 3), block_size=4),
            "zero point must have shape 6": case("DequantizeLinear", q, scales(6), integers(5)),
            "zero point must be a single": case("DequantizeLinear", q, one, integers(6)),
            "axis 2 is out of range": case("DequantizeLinear", q, scales(6), axis=2),
            "block_size must be from 0": case("DequantizeLinear", q, one, block_size=-1),
            "or int32, not int64": case("DequantizeLinear", np.int64([1]), one),
            "x must be a float or int32": case("QuantizeLinear", q, one),
            "8 or 16 bits, not int32": case("QuantizeLinear", x, one, np.int32(0)),
            "the zero point's type": case("QuantizeLinear", x, one, zero, output_dtype=3),
            "int4": case("QuantizeLinear", x, one, output_dtype=TensorProto.INT4),
            "precision must be a float": case("QuantizeLinear", x, one, opset=23, precision=7),
            "must be int8 or uint8": case("MatMulInteger", x, b),
            "the inner sizes differ": case("MatMulInteger", q, q),
            "shape 6, which does not broadcast to 2": case("MatMulInteger", q, b, integers(6)),
            "does not broadcast to 1x3": case("MatMulInteger", q, b, None, integers(6, 1)),
            "a scale must be a single": case(
                "QLinearMatMul", q, one, zero, b, one, zero, scales(3), zero
            ),
            "a zero point must be a single": case("ConvInteger", image, kernel, integers(2)),
            "does not broadcast to 3": case("ConvInteger", image, kernel, zero, integers(2)),
            "bias must have shape 3": case(
                "QLinearConv", image, one, zero, kernel, one, zero, one, zero, np.int32([1])
            ),
        },
    )


# ---- Models ----


def qdq_network(g):
    """Two convolutions and a dense layer, with a scale for each filter. Scales are powers of two,
    so every sum is exact in float32, and no last bit can tip a rounding."""

    def rounded(x, scale):
        return g.DequantizeLinear(g.QuantizeLinear(x, scale, np.uint8(120)), scale, np.uint8(120))

    def parameters(*shape):
        scale = F32(2) ** -g.random.integers(7, 9, shape[0]).astype(F32)
        weights = g.random.integers(-40, 40, shape, np.int8)
        bias = g.random.integers(-99, 99, shape[0], np.int32)
        return (g.DequantizeLinear(x, scale, axis=0) for x in (weights, bias))

    x = rounded(g.input(2, 16, 5, 6), 1 / 8)
    x = rounded(g.Relu(g.Conv(x, *parameters(16, 16, 3, 3), pads=[1] * 4)), 1 / 4)
    x = rounded(g.Conv(x, *parameters(16, 16, 3, 3), pads=[1] * 4), 1 / 4)
    return rounded(g.Gemm(g.Flatten(x), *parameters(10, 480), transB=1), 1 / 2)


def linear_network(g):
    x = g.QuantizeLinear(g.input(2, 16, 5, 6), 1 / 8, zero := np.uint8(120))
    kernel, bias = integers(8, 16, 3, 3), integers(8).astype(np.int32)
    x = g.QLinearConv(x, 1 / 8, zero, kernel, scales(8), np.full(8, zero), 4, zero, bias)
    x = g.Flatten(g.MaxPool(x, kernel_shape=[2, 2]))
    x = g.QLinearMatMul(x, 4, zero, integers(48, 10), 0.01, zero, 20, zero)
    return g.DequantizeLinear(x, 20, zero)


@pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no_passes"])
@pytest.mark.parametrize("network", [qdq_network, linear_network])
def test_a_quantised_model_matches_onnx_runtime(network, backend, passes):
    model, feeds = graphs.build(network)
    (expected,) = graphs.run_as_written(model, feeds)
    assert len(np.unique(expected)) > 10, "a result that saturates would match anything"
    (actual,) = support.run_ebb(model, feeds, "--backends", backend, *passes).outputs
    np.testing.assert_array_equal(actual, expected)


def test_a_qdq_models_layers_reach_onednn_and_stay_channels_last():
    model, _ = graphs.build(qdq_network)
    nodes = support.inspect(model, "--backends", "onednn")["nodes"]
    layers = [node for node in nodes if any(op in node["op"] for op in ("Conv", "Gemm", "MatMul"))]
    assert [node["backend"] for node in layers] == ["onednn"] * 3
    names = [node["op"] for node in nodes]
    assert names.count("DequantizeLinear") == names.count("QuantizeLinear")
    assert names.count("ebb.Reorder") == 2


def test_by_default_integer_layers_go_to_onednn_and_float_ones_to_simd():
    model, feeds = graphs.build(qdq_network)
    nodes = support.inspect(model)["nodes"]
    layers = [(n["op"], n["backend"]) for n in nodes if "Conv" in n["op"] or n["op"] == "Gemm"]
    assert layers == [("ebb.FusedConv", "simd"), ("QLinearConv", "onednn"), ("Gemm", "simd")]
    assert "ref" not in {node["backend"] for node in nodes}
    assert [node["op"] for node in nodes].count("ebb.Reorder") == 2
    outputs = support.run_ebb(model, feeds).outputs
    np.testing.assert_array_equal(outputs, graphs.run_as_written(model, feeds))


@pytest.mark.parametrize("backend", ["simd", "onednn"])
def test_parameters_by_axis_follow_the_channels_last_layout(backend):
    def between_convolutions(g):
        x = g.Conv(g.feed(np.round(8 * g.array(2, 4, 5, 6))), np.round(2 * g.array(4, 4, 1, 1)))
        for axis, size in enumerate((2, 4, 5, 6)):
            parameters = (scales(size) * 20, integers(size, dtype=np.int16) // 2)
            x = g.QuantizeLinear(x, *parameters, axis=axis)
            x = g.DequantizeLinear(x, *parameters, axis=axis)
        blocked = g.QuantizeLinear(x, scales(2, 2, 5, 6) * 20, block_size=2)
        return graphs.conv(g, x), blocked

    graphs.assert_right(*graphs.build(between_convolutions), "--backends", backend)


LAYERS = 12
WEIGHT_BYTES = 512 * 512


def dense_layers(g):
    """As quantisers write it: all the weights are dequantised before the first layer."""
    stored = [g.random.integers(-9, 9, (512, 512), np.int8) for _ in range(LAYERS)]
    weights = [g.DequantizeLinear(values, 0.01) for values in stored]
    x = g.input(1, 512)
    for one in weights:
        x = g.MatMul(x, one)
    return x


@pytest.mark.parametrize(
    "flags",
    [
        ("--backends", "ref"),
        ("--backends", "simd", "--disable-pass", "dequantize-weights"),
        ("--backends", "onednn", "--disable-pass", "dequantize-weights"),
    ],
)
def test_weights_that_nobody_packs_stay_small(flags):
    model, feeds = graphs.build(dense_layers)
    result = support.run_ebb(model, feeds, *flags, "--threads", 1)
    support.assert_matches(result.outputs, graphs.run_as_written(model, feeds))
    assert result.report["peak_bytes"] < 2 * LAYERS * WEIGHT_BYTES


@pytest.mark.parametrize("backend", ["simd", "onednn"])
def test_weights_with_a_user_that_does_not_pack_them_stay_small(backend):
    def uses(second):
        def build(g):
            weights = g.DequantizeLinear(integers(30, 30), 0.01)
            return g.MatMul(g.input(2, 30), weights), second(g, weights)

        model, feeds = graphs.build(build)
        graphs.assert_right(model, feeds, "--backends", backend)
        return graphs.ops(model, "--backends", backend).count("DequantizeLinear")

    assert uses(lambda g, weights: g.MatMul(g.input(3, 30), weights)) == 0
    assert uses(lambda g, weights: g.MatMul(weights, g.input(30, 3))) == 1
    assert uses(lambda g, weights: g.Gather(weights, g.feed(np.int64([4])))) == 1
    assert uses(lambda g, weights: weights) == 1

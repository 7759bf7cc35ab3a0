"""fuse-quantized. Scales are powers of two, so the floats' sums are exact and the bytes equal."""

import numpy as np
import pytest

import graphs

PASS = "fuse-quantized"
F32 = np.float32
X_SCALE = 1 / 8


def activations(g, *shape, zero=100):
    return g.DequantizeLinear(
        g.feed(g.random.integers(0, 256, shape, np.uint8)), X_SCALE, np.uint8(zero)
    )


def powers(count):
    return F32(2) ** -(6 + np.arange(count, dtype=F32) % 3)


def weights(g, *shape, axis=0):
    stored = g.random.integers(-128, 128, shape, np.int8)
    return g.DequantizeLinear(stored, powers(shape[axis]), axis=axis)


def bias(g, count, unit=X_SCALE, zero=0):
    stored = g.random.integers(-9999, 9999, count, np.int32)
    return g.DequantizeLinear(
        stored, powers(count) * F32(unit), np.full(count, zero, np.int32), axis=0
    )


def conv(g, channels=8, x=None, w=None, b=None):
    x, w = x or activations(g, 2, 8, 5, 6), w or weights(g, channels, 8, 3, 3)
    return g.Conv(x, w, b, pads=[1, 0, 2, 1], strides=[1, 2])


def quantised(g, y, zero=120, dtype=np.uint8):
    return g.QuantizeLinear(y, 1 / 2, dtype(zero))


def product(g, axis=1):
    return g.MatMul(activations(g, 2, 5, 20), weights(g, 20, 20, axis=axis))


def shared_operands(g):
    x, w = activations(g, 2, 8, 5, 6), weights(g, 8, 8, 3, 3)
    return quantised(g, conv(g, x=x, w=w)), quantised(g, conv(g, x=x, w=w), 3), g.Neg(x)


def unsigned_weights(g):
    w = g.DequantizeLinear(g.random.integers(0, 256, (8, 8, 3, 3), np.uint8), 1 / 64, np.uint8(99))
    return g.QuantizeLinear(conv(g, w=w), 1 / 2)


FUSED = {
    "no_bias": (lambda g: quantised(g, conv(g)), "QLinearConv"),
    "short_bias": (lambda g: quantised(g, conv(g, b=bias(g, 8))), "QLinearConv"),
    "long_bias": (lambda g: quantised(g, conv(g, 70, b=bias(g, 70))), "QLinearConv"),
    "relu": (lambda g: quantised(g, g.Relu(conv(g)), -128, np.int8), "QLinearConv"),
    "unsigned_weights": (unsigned_weights, "QLinearConv"),
    "product": (lambda g: quantised(g, product(g, axis=-1)), "QLinearMatMul"),
    "shared_operands": (shared_operands, "DequantizeLinear QLinearConv QLinearConv Neg"),
}


@graphs.cases(FUSED)
@pytest.mark.parametrize("backends", ["onednn", "simd,onednn"])
def test_a_layer_between_conversions_is_fused(case, backends):
    graphs.assert_rewrites(PASS, case[0], case[1], backends)


def input_scaled_by_channel(g):
    x = g.feed(g.random.integers(0, 256, (2, 8, 5, 6), np.uint8))
    return quantised(g, conv(g, x=g.DequantizeLinear(x, powers(8))))


NEAR_MISSES = {
    "float_input": lambda g: quantised(g, conv(g, x=g.feed(np.round(g.array(2, 8, 5, 6) * 9)))),
    "input_scaled_by_channel": input_scaled_by_channel,
    "weights_scaled_by_input": lambda g: quantised(g, conv(g, w=weights(g, 8, 8, 3, 3, axis=1))),
    "matrix_scaled_by_row": lambda g: quantised(g, product(g, axis=0)),
    "short_bias_in_fractions": lambda g: quantised(g, conv(g, b=bias(g, 8, X_SCALE / 4))),
    "long_bias_in_other_units": lambda g: quantised(g, conv(g, 70, b=bias(g, 70, X_SCALE * 2))),
    "relu_that_matters": lambda g: quantised(g, g.Relu(conv(g))),
    "result_scaled_by_channel": lambda g: g.QuantizeLinear(conv(g), powers(8) * 32),
    "result_of_16_bits": lambda g: quantised(g, conv(g), dtype=np.int16),
    "result_also_read": lambda g: graphs.also(conv(g), lambda y: quantised(g, y)),
    "two_activations": lambda g: quantised(g, g.MatMul(activations(g, 5, 9), activations(g, 9, 9))),
}


@graphs.cases(NEAR_MISSES)
def test_what_the_fused_ops_cannot_express_stays(case):
    graphs.assert_leaves_alone(PASS, case, "onednn")


def test_a_bias_with_a_zero_point_stays():
    model, _ = graphs.build(lambda g: quantised(g, conv(g, 70, b=bias(g, 70, zero=5))))
    assert "Conv" in graphs.ops(model, "--backends", "onednn")


@pytest.mark.parametrize("backend", ["ref", "simd"])
def test_a_backend_without_fast_integers_keeps_to_floats(backend):
    graphs.assert_leaves_alone(PASS, FUSED["long_bias"][0], backend)


@pytest.mark.parametrize("inside", ["If", "Loop"])
def test_a_body_is_fused_too(inside):
    model, feeds = graphs.build(FUSED["long_bias"][0], inside)
    assert "QLinearConv" in graphs.ops(model, "--backends", "onednn")
    graphs.assert_right(model, feeds, "--backends", "onednn")

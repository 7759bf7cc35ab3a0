"""The oneDNN backend's integer layers, which must give the reference backend's very bytes."""

import numpy as np
import pytest

import geometries
import graphs
import support
from geometries import Cases

BYTES = (np.uint8, np.int8)
OPS = {"ConvInteger", "QLinearConv", "MatMulInteger", "QLinearMatMul"}


class IntegerCases(Cases):
    def stored(self, array, constant=True):
        name = self.value(0, constant)
        (self.constants if constant else self.inputs)[name] = np.asarray(array)
        return name

    def bytes(self, shape, dtype):
        limits = np.iinfo(dtype)
        return np.asarray(self.random.integers(limits.min, limits.max, shape, dtype, True))

    def activations(self, shape):
        """Spread evenly, or near their zero point but for a few. Returns that too."""
        zero_point = self.bytes((), dtype := self.pick(BYTES))
        limits = np.iinfo(dtype)
        near = np.clip(zero_point + self.normal(shape, 20), limits.min, limits.max).astype(dtype)
        stray = self.random.random(shape) < self.pick([0, 0.03, 0.03, 1])
        return np.where(stray, self.bytes(shape, dtype), near), zero_point

    def weights(self, shape, channels):
        """Symmetric in 7 or 8 bits, or with any zero points."""
        own = self.pick([(), (channels,)])
        if self.chance(0.5):
            return self.bytes(shape, np.int8) // self.pick([1, 1, 2]), np.zeros(own, np.int8)
        return self.bytes(shape, dtype := self.pick(BYTES)), self.bytes(own, dtype)

    def layer(self, op, x_shape, w_shape, **attributes):
        """Adds the op in both its forms."""
        channels = w_shape[0 if op == "Conv" else 1]
        (x, x_zero), (w, w_zero) = self.activations(x_shape), self.weights(w_shape, channels)
        left = (self.stored(x, False), self.stored(x_zero, self.chance(0.7)))
        right = (self.stored(w), self.stored(w_zero, self.chance(0.7)))
        zeros = (left[1], right[1])[: self.pick([0, 2, 2])]
        self.add(f"{op}Integer", left[0], right[0], *zeros, **attributes)

        w_scale = self.random.uniform(0.5, 1, self.pick([(), (channels,)]))
        scales = [self.value(s, True) for s in (0.02, w_scale, (w.size / channels) ** 0.5)]
        operands = [left[0], scales[0], left[1], right[0], scales[1], right[1], scales[2]]
        operands.append(self.stored(self.bytes((), self.pick(BYTES))))
        if op == "Conv" and self.chance(0.7):
            operands.append(self.stored(self.bytes(channels, np.int16).astype(np.int32) // 16))
        self.add(f"QLinear{op}", *operands, **attributes)


def convolutions(cases):
    while len(cases.outputs) < 80:
        rank = cases.pick([1, 2, 2, 3])
        groups, inputs, outputs = geometries.random_channels(cases)
        sizes = geometries.random_sizes(cases, rank)
        kernel = cases.between(1, cases.pick([1, 3, 4]), rank)
        window = {
            "pads": cases.between(0, cases.pick([0, 1, 5]), 2 * rank),
            "strides": cases.between(1, cases.pick([1, 3]), rank),
            "dilations": cases.between(1, cases.pick([1, 3]), rank),
        }
        padded = np.array(sizes) + window["pads"][:rank] + window["pads"][rank:]
        if (padded > (np.array(kernel) - 1) * window["dilations"]).all():
            x_shape = (cases.between(1, 2), groups * inputs, *sizes)
            w_shape = (groups * outputs, inputs, *kernel)
            cases.layer("Conv", x_shape, w_shape, group=groups, **window)
    same = {"auto_pad": "SAME_UPPER"}
    cases.layer("Conv", (1, 96, 7, 7), (200, 96, 3, 3), **same)  # shared out by columns
    cases.layer("Conv", (2, 20, 41, 30), (24, 20, 3, 3), **same)  # by rows
    cases.layer("Conv", (1, 1100, 5, 5), (1100, 1, 3, 3), group=1100, **same)  # in two panels
    cases.layer("Conv", (1, 4, 6), (2200, 2, 1), group=2)
    cases.layer("Conv", (1, 4, 0, 5), (6, 4, 3, 3), pads=[2] * 4)
    cases.layer("Conv", (0, 4, 5, 5), (6, 4, 3, 3))


def products(cases):
    for _ in range(15):
        rows, depth, columns = geometries.random_matrix_sizes(cases)
        cases.layer("MatMul", (*cases.pick([(), (rows,), (2, rows)]), depth), (depth, columns))
    cases.layer("MatMul", (3, 500), (500, 2100))
    cases.layer("MatMul", (0, 5), (5, 7))


@pytest.mark.parametrize(
    ("instructions", "threads", "static"),
    [("ALL", 1, True), ("AVX2", 5, False), ("SSE41", 2, True)],
)
def test_layers_of_any_geometry_type_and_zero_point(instructions, threads, static, tmp_path):
    cases = IntegerCases(threads, static)
    convolutions(cases)
    products(cases)
    flags = ("--backends", "onednn", "--threads", threads)
    cases.compare(tmp_path, OPS, "onednn", *flags, env={"ONEDNN_MAX_CPU_ISA": instructions})


@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_the_largest_pairs_of_products_do_not_saturate(instructions, tmp_path):
    """They are few among the inputs, or all of them."""
    cases = IntegerCases()
    for weight in (-128, 127):
        w = cases.stored(np.full((16, 1000, 1, 1), weight, np.int8))
        for zero_point in (0, 100, 255):
            for extremes in (8, 1000):
                x = np.full((1, 1000, 3, 3), zero_point, np.uint8)
                x[:, :extremes] = 255
                x[:, : extremes // 2, 0] = 0
                cases.add(
                    "ConvInteger", cases.stored(x, False), w, cases.stored(np.uint8(zero_point))
                )
    env = {"ONEDNN_MAX_CPU_ISA": instructions}
    cases.compare(tmp_path, OPS, "onednn", "--backends", "onednn", env=env)


def test_a_sum_and_its_bias_may_pass_32_bits():
    def case(g):
        x, w = g.feed(np.full((1, 100, 1), 255, np.uint8)), np.int8([[[127]] * 100, [[-128]] * 100])
        limits, zero = np.int32([2**31 - 1, -(2**31)]), np.int8(0)
        return g.QLinearConv(x, 1, np.uint8(0), w, 1, zero, 2**25, zero, limits)

    (actual,) = support.run_ebb(*graphs.build(case), "--backends", "onednn").outputs
    assert actual.ravel().tolist() == [64, -64]


def test_conversions_round_to_even_and_saturate(tmp_path):
    cases = IntegerCases()
    edges = [*np.arange(-300, 300, 0.25), 1e30, -1e30, np.inf, -np.inf, np.nan]
    for dtype in BYTES:
        zero_point = cases.stored(cases.bytes((), dtype))
        for x, scale in [(edges, 1), (cases.normal((3, 50_001)), 0.017), (3.0, [-0.3]), ([], 1)]:
            scale = cases.value(scale, cases.chance(0.5))
            for parameters in [(scale,), (scale, zero_point)]:
                cases.add("QuantizeLinear", cases.value(x), *parameters)
                steps = cases.stored(cases.bytes(np.shape(x), dtype), False)
                cases.add("DequantizeLinear", steps, *parameters)
    ops = {"QuantizeLinear", "DequantizeLinear"}
    flags = ("--backends", "onednn", "--threads", 3)
    cases.compare(tmp_path, ops, "onednn", *flags, match=np.testing.assert_array_equal)


def test_a_declined_convolution_follows_the_channels_last_layout():
    def case(g):
        def random(*shape):
            return g.random.integers(0, 256, shape, np.uint8)

        def layer(x, weights):
            zero = np.uint8(128)
            return g.QLinearConv(x, 1, zero, weights, 1 / 512, zero, 1, zero, pads=[1] * 4)

        x = layer(g.feed(random(2, 4, 5, 6)), random(6, 4, 3, 3))
        x = layer(x, g.feed(random(5, 6, 3, 3)))
        return g.ConvInteger(x, g.feed(random(5, 1, 2, 2)), group=5)

    model, feeds = graphs.build(case)
    nodes = support.inspect(model, "--backends", "onednn")["nodes"]
    assert [node["op"] for node in nodes][1:4] == ["QLinearConv", "QLinearConv", "ConvInteger"]
    graphs.assert_right(model, feeds, "--backends", "onednn")


def test_what_it_cannot_promise_goes_to_the_next_backend(tmp_path):
    cases = IntegerCases()
    zero, one, half = (cases.stored(x) for x in (np.uint8(0), np.float32(1), np.float16(1)))
    a, b = cases.stored(cases.bytes((9, 20), np.uint8), False), cases.bytes((20, 9), np.uint8)
    cases.add("MatMulInteger", a, cases.stored(b, False))
    cases.add("QLinearMatMul", a, half, zero, cases.stored(b), half, zero, half, zero)
    by_row = cases.value(np.ones(9), True)
    cases.add("QLinearMatMul", a, by_row, zero, cases.stored(b), one, zero, one, zero)
    cases.compare(tmp_path, OPS, "ref", "--backends", "onednn")

"""The oneDNN backend under `--precision bf16`, on processors that have it and on those that do not.

Factors that bfloat16 holds exactly must give float32's result either way, so that a misplaced
weight cannot hide in a loose tolerance.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import geometries
import graphs
import support
from models.files import fetch
from models.requests import REQUESTS
from single_ops import BFLOAT16

FLAGS = ("--backends", "onednn", "--precision", "bf16")
WARNING = "computing in fp32"
AVX512 = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
HAS_BFLOAT16 = AVX512.issubset(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))


def rounded(values):
    return values.astype(BFLOAT16).astype(np.float32)


class ExactCases(geometries.Cases):
    def normal(self, shape, scale=1.0):
        return rounded(super().normal(shape, scale))


def large_convolutions(cases):
    geometries.add_convolution(cases, [7, 7], [3, 3], (1, 96, 200), pads=1)
    geometries.add_convolution(cases, [83, 60], [7, 7], (1, 3, 20), pads=3, strides=2)
    geometries.add_convolution(cases, [70, 61], [3, 3], (1, 33, 40), pads=1)
    geometries.add_convolution(cases, [20011], [7], (1, 9, 8), pads=9, dilations=3)


@pytest.mark.parametrize(
    ("family", "ops", "threads"),
    [
        (geometries.convolutions, {"Conv"}, 2),
        (large_convolutions, {"Conv"}, 5),
        (geometries.transposed_convolutions, {"ConvTranspose"}, 1),
        (geometries.products_with_a_constant, {"MatMul"}, 5),
        (geometries.batched_products, {"MatMul"}, 5),
        (geometries.gemms, {"Gemm", "MatMul"}, 2),
        (geometries.layers_with_empty_inputs, {"Conv", "ConvTranspose", "Gemm", "MatMul"}, 2),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_exact_factors_give_float32s_result(family, ops, threads, tmp_path):
    cases = ExactCases(static=threads != 5)
    family(cases)
    flags = (*FLAGS, "--threads", threads)
    _, log = cases.compare(tmp_path, ops, "onednn", *flags, env={"ONEDNN_MAX_CPU_ISA": "ALL"})
    assert "slow" not in log


def products(prepare):
    """One of each kind, whose factors go through `prepare`. The bias and residual do not."""

    def case(g):
        def factor(*shape):
            return prepare(g.array(*shape))

        image, rows = g.feed(factor(1, 20, 9, 9)), g.feed(factor(2, 30, 41))
        convolved = g.Conv(image, factor(24, 20, 3, 3), g.weight(24)) + g.input(1, 24, 7, 7)
        return (
            convolved,
            g.Conv(image, factor(24, 20, 1, 1)),
            g.ConvTranspose(image, factor(20, 8, 2, 2), strides=[2, 2]),
            g.MatMul(rows, factor(41, 50)),
            g.MatMul(rows, g.feed(factor(2, 41, 50))),
        )

    return graphs.build(case)


def run(model, feeds, folder, *flags, instructions="ALL"):
    inputs = support.input_flags(feeds, folder)
    done = support.ebb(
        *("run", support.model_file(model, folder), *inputs, "-o", folder, *flags),
        env={"ONEDNN_MAX_CPU_ISA": instructions},
    )
    assert done.returncode == 0, done.stderr
    outputs = [np.load(folder / f"output_{i}.npy") for i in range(len(model.graph.output))]
    return outputs, done.stderr.count(WARNING)


@pytest.mark.parametrize(
    ("precision", "instructions"),
    [("bf16", "ALL"), ("bf16", "AVX2"), ("fp32", "ALL"), ("fp16", "ALL"), ("tf32", "AVX2")],
)
def test_factors_are_rounded_or_one_warning_says_why_not(precision, instructions, tmp_path):
    narrows = precision == "bf16" and instructions == "ALL" and HAS_BFLOAT16
    flags = ("--backends", "onednn", "--precision", precision)
    outputs, warnings = run(*products(np.asarray), tmp_path, *flags, instructions=instructions)
    expected = graphs.run_as_written(*products(rounded if narrows else np.asarray))
    support.assert_matches(outputs, expected, relative=1e-5)
    assert warnings == (precision == "bf16" and not narrows)


def test_rounding_ties_to_even_and_keeps_what_is_not_finite(tmp_path):
    bits = [0x3F808000, 0x3F818000, 0x3F808001, 0xBF818000, 0x7F800000, 0x7F800001, 0x7FFFFFFF]
    x = np.zeros((len(bits), 16), np.float32)
    x.view(np.uint32)[:, 0] = bits
    model, feeds = graphs.build(lambda g: g.MatMul(g.feed(x), np.ones((16, 16), np.float32)))
    (actual,), _ = run(model, feeds, tmp_path, *FLAGS)
    narrow = [1, 1 + 2**-6, 1 + 2**-7, -1 - 2**-6, np.inf, np.nan, np.nan]
    np.testing.assert_array_equal(actual[:, 0], narrow if HAS_BFLOAT16 else x[:, 0])


def test_packed_weights_take_half_the_room():
    weights = np.ones((512, 512), np.float32)

    def case(g):
        x = g.input(1, 512)
        for layer in range(8):
            x = g.MatMul(x, weights * layer)
        return x

    peak = support.run_ebb(*graphs.build(case), *FLAGS).report["peak_bytes"]
    assert (peak < 6 * weights.nbytes) == HAS_BFLOAT16


@pytest.mark.release
@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_a_trained_model_stays_near_to_float32(name):
    inputs = REQUESTS[name].inputs(REQUESTS[name].usual_shape)
    actual = support.run_ebb(fetch(name), inputs, *FLAGS).outputs
    support.assert_matches(actual, support.run_ort(fetch(name), inputs), relative=0.03)

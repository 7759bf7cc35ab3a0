"""Tensors of more than 2^31 elements, of which each graph makes one and keeps a few values."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import graphs
import support

pytestmark = pytest.mark.slow

WIDTH = 1024
ROWS = 2**31 // WIDTH + 6
PICKED = [0, 1, ROWS // 2, ROWS - 7, ROWS - 6, ROWS - 1]  # on both sides of 2^31 elements


def bytes_through_plain_ops(g, rows):
    """Each row depends on its number, so a wrapped offset is a wrong value."""
    g.dtype = np.uint8
    x = g.feed((rows % 251).astype(np.uint8)[:, None]) + np.arange(WIDTH).astype(np.uint8) % 3
    turned = g.Transpose(g.Concat(g.Pad(x, [0, 1, 0, 0]), g.Slice(x, [-1], [WIDTH], [1]), axis=1))
    columns = g.Transpose(g.Slice(turned, [WIDTH - 3], [WIDTH + 2]))
    return columns, g.ReduceMax(x, [1]), g.Cast(g.ArgMax(x, axis=1), to=TensorProto.UINT8)


def floats_along_rows(g, rows):
    x = g.feed(np.cos(rows, dtype=np.float32)[:, None]) * g.weight(WIDTH)
    x = g.Softmax(g.LayerNormalization(g.Tanh(x), g.weight(WIDTH), epsilon=0.1))
    return (g.Relu(g.MatMul(x, g.weight(WIDTH, 2)) + 1),)


def floats_through_windows(g, rows):
    """One image, so that no backend can take it a small image at a time."""
    x = g.feed(np.cos(rows[:, None] + np.arange(64), dtype=np.float32)[None, None])
    wide = g.Conv(x, g.weight(WIDTH // 64, 1, 1, 1), g.weight(WIDTH // 64))
    pooled = g.MaxPool(wide, kernel_shape=[1, 2], strides=[1, 62])
    mixed = g.Conv(wide, g.weight(2, WIDTH // 64, 1, 2), strides=[1, 62])
    return tuple(g.Transpose(y, perm=[2, 0, 1, 3]) for y in (pooled, mixed))


@pytest.mark.parametrize(
    ("case", "setup"),
    [
        (bytes_through_plain_ops, "ref"),
        *product(
            [floats_along_rows, floats_through_windows],
            ["ref", "simd", "simd --no-passes", "onednn", "onednn --no-passes"],
        ),
    ],
)
def test_elements_past_2_to_the_31_are_right(case, setup, tmp_path):
    small, huge = graphs.Graph(), graphs.Graph()
    expected = graphs.run_as_written(small.model(case(small, np.array(PICKED))), small.feeds)
    model = huge.model(tuple(huge.Gather(y, PICKED) for y in case(huge, np.arange(ROWS))))
    flags = ("--backends", *setup.split())

    path = support.model_file(model, tmp_path)
    plan = support.ebb_json("plan", path, *flags)
    assert max(np.prod(tensor["shape"]) for tensor in plan["peak_tensors"]) > 2**31
    if not plan["fits"]:
        pytest.skip(f"it needs {plan['peak_bytes'] / 2**30:.0f} GiB of memory")
    support.assert_matches(support.run_ebb(path, huge.feeds, *flags).outputs, expected)

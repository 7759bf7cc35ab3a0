"""Gathers, scatters, selections, patterns and rearrangements, against ONNX Runtime or NumPy."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import graphs
import support
from single_ops import (
    INT64,
    INTEGERS,
    NUMPY_FLOATS,
    check,
    check_exit_on_refusal,
    floats,
    ints,
    layer,
    normal,
)

ON_REF = ("--backends", "ref")
TYPES = [np.bool_, *INTEGERS, *NUMPY_FLOATS]
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
ROWS = normal(3, 4)


def indices(size, *shape, dtype=np.int64):
    """Both signs, with repeats."""
    return np.random.default_rng(shape).integers(-size, size, shape).astype(dtype)


def few_values(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(0, 3, shape).astype(dtype)


def tuples(dims, *shape):
    return np.stack([indices(size, size, *shape)[0] for size in dims], -1)


# ---- Gathers and scatters ----


def test_gathers_follow_indices_of_either_sign_along_any_axes(tmp_path):
    x = normal(4, 5, 6)
    cases = [
        layer("GatherElements", x, indices(x.shape[axis], *shape, dtype=dtype), axis=axis)
        for axis, shape in [(0, (9, 5, 6)), (1, (2, 7, 3)), (-1, (4, 1, 11)), (1, (4, 0, 6))]
        for dtype in (np.int32, np.int64)
    ]
    expanded = np.broadcast_to(indices(40, 70, 1), (70, 1500))
    cases.append(layer("GatherElements", normal(40, 1500), expanded))
    cases += [layer("GatherND", x, tuples(x.shape[:depth], 7, 2)) for depth in (1, 2, 3)]
    cases += [layer("GatherND", x, tuples(x.shape[1:end], 4, 3), batch_dims=1) for end in (2, 3)]
    cases.append(layer("GatherND", x, tuples([6], 4, 5), batch_dims=2))
    cases.append(layer("GatherND", x, ints(1, 2, 3)))
    cases.append(layer("GatherND", normal(300, 200), tuples([300], 500)))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF)


@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatters_apply_repeated_indices_in_order_in_each_type(reduction, tmp_path):
    cases = []

    def add(op, x, at, updates, places, **attributes):
        result = x.copy()
        if reduction == "none":
            result[places] = updates
        else:
            REDUCTIONS[reduction].at(result, places, updates)
        cases.append(layer(op, x, at, updates, reduction=reduction, **attributes).gives(result))

    for dtype in TYPES:
        x, at, rows = few_values(4, 5, dtype=dtype), indices(5, 3, 7), indices(4, 6, 1)
        updates = (normal(3, 7, dtype=np.int8) - 9).astype(dtype)
        add("ScatterElements", x, at, updates, (np.arange(3)[:, None], at), axis=1)
        add("ScatterND", x, rows, normal(6, 5, dtype=dtype), rows[:, 0])
    x, at = normal(3, 4, 1100), tuples([3, 4], 9)
    updates = normal(9, 1100)
    updates[::2, 5] = np.nan
    with np.errstate(invalid="ignore"):
        add("ScatterND", x, at, updates, tuple(at.T))
    add("ScatterND", x, at[:0], updates[:0], tuple(at[:0].T))
    check(tmp_path, cases, *ON_REF)


def test_a_scatter_takes_the_memory_of_an_input_that_dies():
    x = normal(512, 512)

    def scatter(g, y):
        y = g.ScatterND(y, [1], x[0])
        y = g.ScatterElements(y, ints(3)[None], x[:1, :1])
        return g.Trilu(g.TensorScatter(y, x[:, :1], axis=1))

    def peak(rest):
        model, inputs = graphs.build(lambda g: rest(g, g.Neg(g.feed(x))))
        model.opset_import[0].version = 24
        return support.run_ebb(model, inputs).report["peak_bytes"]

    assert peak(scatter) < peak(lambda g, y: y) + x.nbytes / 2


def test_a_cache_is_written_at_each_samples_own_position(tmp_path):
    cache, update = normal(2, 3, 5, 2), normal(2, 3, 3, 2)
    write = partial(layer, "TensorScatter", cache, opset=24)
    cases = [
        write(update),
        write(update, ints(2, 1)),
        write(update, ints(4, 13), mode="circular"),
        write(-cache, ints(-1, 5), mode="circular"),
        write(update[:, :, :0], ints(5, 0)),
        write(cache[:, :1] + 1, ints(2, 0), axis=1),
    ]
    check(tmp_path, [one.as_in_reference() for one in cases], *ON_REF)


# ---- Selections ----


def test_top_k_keeps_equal_values_in_order_in_each_type(tmp_path):
    cases = []
    arrays = [few_values(3, 9, 4, dtype=dtype) for dtype in TYPES[1:]]
    arrays += [normal(40, 2100, 1), np.int64([[[INT64.max, INT64.min, INT64.max - 1, -1]] * 4] * 3)]
    arrays.append(np.uint64([[[1 << 63], [1], [(1 << 63) + 1], [0]]]))
    for x, largest, k in product(arrays, [0, 1], [0, 1, 4]):
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
        top = layer("TopK", x, ints(k), outputs=2, axis=-2, largest=largest)
        cases.append(top.gives(np.take_along_axis(x, order, 1), order))
    check(tmp_path, cases, *ON_REF)


def test_nan_ranks_above_infinity_and_the_two_zeros_are_equal(tmp_path):
    x = floats(0.0, np.nan, -np.inf, -0.0, np.inf, -np.nan, -1)
    down, up = ints(1, 5, 4, 0, 3, 6, 2), ints(2, 6, 0, 3, 4, 1, 5)
    cases = [
        layer("TopK", x, ints(7), outputs=2, largest=1).gives(x[down], down),
        layer("TopK", x, ints(7), outputs=2, largest=0).gives(x[up], up),
        layer("Unique", x).gives(floats(-np.inf, -1, 0, np.inf, np.nan)),
    ]
    check(tmp_path, cases, *ON_REF)


def test_unique_gives_first_places_inverses_and_counts(tmp_path):
    cases = []
    arrays = [few_values(12, 2, dtype=dtype) for dtype in TYPES]
    arrays += [few_values(2, 30, 2), indices(900, 3000, 1), few_values(0, 3), few_values(1, 1)]
    for x, axis, by_value in product(arrays, [None, 0, 1], [0, 1]):
        y, first, inverse, counts = np.unique(x, True, True, True, axis)
        order = np.arange(len(first)) if by_value else np.argsort(first)
        results = y.take(order, axis), first[order], np.argsort(order)[inverse.ravel()]
        unique = layer("Unique", x, outputs=4, axis=axis, sorted=by_value)
        cases.append(unique.gives(*results, counts[order]))
    check(tmp_path, cases, *ON_REF)


def test_compress_takes_a_condition_of_any_length(tmp_path):
    def compress(x, condition, axis):
        kept = np.bool_(condition)
        return layer("Compress", x, kept, axis=axis).gives(np.compress(kept, x, axis))

    cases = [
        compress(normal(4, 5, 6, dtype=dtype), condition, axis)
        for dtype in (np.int8, np.float64)
        for axis in (None, 0, -2, 2)
        for condition in ([], [0, 0], [0, 1, 1], [1, 0, 1, 1, 0, 0, 0, 0])
    ]
    cases.append(compress(normal(0, 3), [1, 1], 1))
    check(tmp_path, cases, *ON_REF)


def test_suppression_keeps_the_boxes_that_onnx_runtime_keeps(tmp_path):
    boxes, scores = np.abs(normal(2, 300, 4)), normal(2, 3, 300)
    boxes[:, ::50, 2:] = boxes[:, ::50, :2]
    cases = [
        layer(
            "NonMaxSuppression", boxes, scores, ints(most), floats(iou), least, center_point_box=c
        )
        for most in (0, 7, INT64.max)
        for iou in (0, 0.3, 1)
        for least in (None, floats(0.5), floats(9))
        for c in (0, 1)
    ]
    cases += [
        layer("NonMaxSuppression", boxes, scores),
        layer("NonMaxSuppression", boxes, scores, ints(-1)),
        layer("NonMaxSuppression", boxes[:, :0], scores[:, :, :0], ints(5)),
        layer("NonMaxSuppression", boxes, scores.round(), ints(20), floats(0.5)),
        layer("NonMaxSuppression", boxes, normal(2, 120, 300), ints(3), floats(0.1)),
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF)


# ---- Patterns ----


def test_triangles_and_diagonals_may_miss_the_matrix(tmp_path):
    cases = []
    for dtype, k in zip(
        TYPES, [-9, -3, -2, -1, 0, 1, 2, 4, 5, 9, INT64.min, INT64.max], strict=True
    ):
        x, near = normal(2, 3, 5, dtype=dtype), int(np.clip(k, -9, 9))
        cases += [
            layer("Trilu", x, np.array(k), upper=1).gives(np.triu(x, near)),
            layer("Trilu", x, np.array(k), upper=0).gives(np.tril(x, near)),
            layer("EyeLike", x[0], k=k).gives(np.eye(3, 5, near, dtype)),
            layer("EyeLike", x[0].T, k=k, dtype=TensorProto.INT8).gives(
                np.eye(5, 3, near, np.int8)
            ),
        ]
    check(tmp_path, cases, *ON_REF)


def test_one_hot_marks_nothing_for_an_index_out_of_range(tmp_path):
    at = ints(-5, -4, -1, 0, 3, 4).reshape(2, 3)
    marks = (np.where(at < 0, at + 4, at)[..., None] == np.arange(4)).astype(int)
    cases = []
    for dtype, (axis, index_type) in product(
        TYPES, [(0, np.int8), (1, np.float32), (-1, np.int64)]
    ):
        values = np.array([0, 7], dtype)[::-1]
        one_hot = layer("OneHot", at.astype(index_type), floats(4.5), values, axis=axis)
        cases.append(one_hot.gives(values[np.moveaxis(marks, -1, axis)]))
    huge = np.uint64([2**64 - 1])
    check(
        tmp_path,
        [*cases, layer("OneHot", huge, ints(2), ints(0, 1)).gives(ints(0, 0)[None])],
        *ON_REF,
    )


# ---- Rearrangements ----


def test_blocks_crops_and_sequences_move_in_each_type(tmp_path):
    cases = []
    for dtype in TYPES:
        x = few_values(2, 36, 6, 12, dtype=dtype)
        cases += [layer("DepthToSpace", x, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
        cases.append(layer("SpaceToDepth", x, blocksize=2))
        cases.append(layer("CenterCropPad", x, ints(3, 33, 6, 15)))
        cases.append(layer("CenterCropPad", x, np.int32([8, 4]), axes=[-1, 0]))
    cases.append(layer("CenterCropPad", normal(2, 0), ints(1, 3)))
    cases = [one.as_in_reference() for one in cases]
    x = normal(4, 4, 3)
    for y, time in product([x, x[..., 0], x.astype(np.int8)], [0, 1]):
        reverse = layer("ReverseSequence", y, ints(4, 1, 3, 2), time_axis=time, batch_axis=1 - time)
        cases.append(reverse.as_in_onnx_runtime())
    check(tmp_path, cases, *ON_REF)


def test_col2im_adds_the_patches_that_overlap(tmp_path):
    cases = []
    for image, block, stride, dilation, pads in [
        ([9], [3], 2, 1, [0, 0]),
        ([2200], [2], 2, 1, [0, 1]),
        ([6, 7], [3, 2], 1, 1, [0, 0, 0, 0]),
        ([6, 7], [3, 2], 2, 2, [1, 4, 0, 2]),
        ([8, 8], [2, 2], 3, 1, [0, 0, 0, 0]),
        ([4, 5, 3], [2, 3, 2], 1, 1, [1, 0, 1, 0, 1, 1]),
    ]:
        rank = len(image)
        padded = np.add(image, np.reshape(pads, (2, rank)).sum(0))
        places = (padded - (np.array(block) - 1) * dilation - 1) // stride + 1
        x = normal(2, 3 * np.prod(block), np.prod(places)).round()
        window = {"strides": rank * [stride], "dilations": rank * [dilation], "pads": pads}
        sizes = ints(*image), ints(*block)
        (y,) = layer("Col2Im", x, *sizes, **window).as_in_reference().expected
        for dtype in (np.float32, np.float16, np.int16):
            cases.append(layer("Col2Im", x.astype(dtype), *sizes, **window).gives(y.astype(dtype)))
    check(tmp_path, cases, *ON_REF)


def test_older_opsets_keep_their_meaning(tmp_path):
    cases = [
        layer("Scatter", ROWS, ints(2, 0)[None], floats(7, 8)[None], axis=1, opset=9),
        layer("TopK", ROWS, outputs=2, k=2, opset=9),
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], *ON_REF)


BOXES = (normal(1, 2, 4), normal(1, 1, 2))
CACHE = (normal(1, 4, 2), normal(1, 2, 2))
newest = partial(layer, opset=24)
BAD_VALUES = {
    "index 4 is out of range for axis 1": newest("GatherElements", ROWS, ints(4)[None], axis=1),
    "index -4 is out of range for axis 0": newest(
        "ScatterElements", ROWS, ints(-4)[None], ROWS[:1, :1]
    ),
    "index -5 is out of range for axis 1": newest(
        "GatherND", ROWS, ints(0, 0, 2, -5).reshape(2, 2)
    ),
    f"index {INT64.max} is out of range": newest("ScatterND", ROWS, ints(INT64.max), ROWS[0]),
    "write index 3 do not fit a cache of 4": newest("TensorScatter", *CACHE, ints(3)),
    "write index -1 do not fit": newest("TensorScatter", *CACHE, ints(-1)),
    "the condition is true at 3": newest("Compress", ROWS, np.bool_([0, 0, 0, 1]), axis=0),
    "iou_threshold must be from 0 to 1": newest(
        "NonMaxSuppression", *BOXES, ints(1), floats(np.nan)
    ),
    "length must be from 0 to 3, not 4": newest("ReverseSequence", ROWS, ints(1, 1, 4, 1)),
    "length must be from 0 to 3, not -1": newest("ReverseSequence", ROWS, ints(1, 1, -1, 1)),
}


@pytest.mark.parametrize("cause", BAD_VALUES)
def test_a_value_that_leads_out_of_bounds_is_refused(cause, tmp_path):
    check_exit_on_refusal(tmp_path, BAD_VALUES[cause], cause)

"""Gathers, scatters, selections, patterns and rearrangements, against ONNX Runtime or NumPy."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import support
from op_cases import (
    FLOATS,
    INT64,
    INTEGERS,
    Case,
    build,
    check_cases,
    floats,
    ints,
    onnx_reference,
    random,
    run_refusal,
)

TYPES = [np.bool_, *INTEGERS, *FLOATS]
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
ROWS = random(3, 4)


def indices(size, *shape, dtype=np.int64):
    """Both signs, with repeats."""
    return np.random.default_rng(shape).integers(-size, size, shape).astype(dtype)


def few_values(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(0, 3, shape).astype(dtype)


def tuples(dims, *shape):
    return np.stack([indices(size, size, *shape)[0] for size in dims], -1)


# ---- Gathers and scatters ----


def test_gathers_follow_indices_of_either_sign_along_any_axes():
    x = random(4, 5, 6)
    cases = [
        Case("GatherElements", x, indices(x.shape[axis], *shape, dtype=dtype), axis=axis)
        for axis, shape in [(0, (9, 5, 6)), (1, (2, 7, 3)), (-1, (4, 1, 11)), (1, (4, 0, 6))]
        for dtype in (np.int32, np.int64)
    ]
    expanded = np.broadcast_to(indices(40, 70, 1), (70, 1500))
    cases.append(Case("GatherElements", random(40, 1500), expanded))
    cases += [Case("GatherND", x, tuples(x.shape[:depth], 7, 2)) for depth in (1, 2, 3)]
    cases += [Case("GatherND", x, tuples(x.shape[1:end], 4, 3), batch_dims=1) for end in (2, 3)]
    cases.append(Case("GatherND", x, tuples([6], 4, 5), batch_dims=2))
    cases.append(Case("GatherND", x, ints(1, 2, 3)))
    cases.append(Case("GatherND", random(300, 200), tuples([300], 500)))
    check_cases(cases)


@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatters_apply_repeated_indices_in_order_in_each_type(reduction):
    cases, expected = [], []

    def add(case, places):
        result, updates = case.operands[0].copy(), case.operands[2]
        if reduction == "none":
            result[places] = updates
        else:
            REDUCTIONS[reduction].at(result, places, updates)
        cases.append(case)
        expected.append(result)

    for dtype in TYPES:
        x, at, rows = few_values(4, 5, dtype=dtype), indices(5, 3, 7), indices(4, 6, 1)
        updates = (random(3, 7, dtype=np.int8) - 9).astype(dtype)
        add(
            Case("ScatterElements", x, at, updates, axis=1, reduction=reduction),
            (np.arange(3)[:, None], at),
        )
        add(Case("ScatterND", x, rows, random(6, 5, dtype=dtype), reduction=reduction), rows[:, 0])
    x, at = random(3, 4, 1100), tuples([3, 4], 9)
    updates = random(9, 1100)
    updates[::2, 5] = np.nan
    with np.errstate(invalid="ignore"):
        add(Case("ScatterND", x, at, updates, reduction=reduction), tuple(at.T))
    add(Case("ScatterND", x, at[:0], updates[:0], reduction=reduction), tuple(at[:0].T))
    check_cases(cases, expected)


def test_a_scatter_takes_the_memory_of_an_input_that_dies():
    x = random(512, 512)

    def peak(*scatters):
        model, inputs = build([Case("Neg", x), *scatters], opset=24)
        for earlier, node in zip(model.graph.node, model.graph.node[1:], strict=False):
            node.input[0] = earlier.output[0]
        del model.graph.output[:-1], model.graph.input[1:]
        return support.run_ebb(model, {"x0_0": inputs["x0_0"]}).report["peak_bytes"]

    scatters = [
        Case("ScatterND", x, ints(1), x[0]),
        Case("ScatterElements", x, ints(3)[None], x[:1, :1]),
        Case("TensorScatter", x, x[:, :1], axis=1),
        Case("Trilu", x),
    ]
    assert peak(*scatters) < peak() + x.nbytes / 2


def test_a_cache_is_written_at_each_samples_own_position():
    cache, update = random(2, 3, 5, 2), random(2, 3, 3, 2)
    cases = [
        Case("TensorScatter", cache, update),
        Case("TensorScatter", cache, update, ints(2, 1)),
        Case("TensorScatter", cache, update, ints(4, 13), mode="circular"),
        Case("TensorScatter", cache, -cache, ints(-1, 5), mode="circular"),
        Case("TensorScatter", cache, update[:, :, :0], ints(5, 0)),
        Case("TensorScatter", cache, cache[:, :1] + 1, ints(2, 0), axis=1),
    ]
    check_cases(cases, onnx_reference, opset=24)


# ---- Selections ----


def test_top_k_keeps_equal_values_in_order_in_each_type():
    cases, expected = [], []
    arrays = [few_values(3, 9, 4, dtype=dtype) for dtype in TYPES[1:]]
    arrays += [random(40, 2100, 1), np.int64([[[INT64.max, INT64.min, INT64.max - 1, -1]] * 4] * 3)]
    arrays.append(np.uint64([[[1 << 63], [1], [(1 << 63) + 1], [0]]]))
    for x, largest, k in product(arrays, [0, 1], [0, 1, 4]):
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
        cases.append(Case("TopK", x, ints(k), outputs=2, axis=-2, largest=largest))
        expected += [np.take_along_axis(x, order, 1), order]
    check_cases(cases, expected)


def test_nan_ranks_above_infinity_and_the_two_zeros_are_equal():
    x = floats(0.0, np.nan, -np.inf, -0.0, np.inf, -np.nan, -1)
    down, up = ints(1, 5, 4, 0, 3, 6, 2), ints(2, 6, 0, 3, 4, 1, 5)
    cases = [Case("TopK", x, ints(7), outputs=2, largest=largest) for largest in (1, 0)]
    cases.append(Case("Unique", x))
    check_cases(cases, [x[down], down, x[up], up, floats(-np.inf, -1, 0, np.inf, np.nan)])


def test_unique_gives_first_places_inverses_and_counts():
    cases, expected = [], []
    arrays = [few_values(12, 2, dtype=dtype) for dtype in TYPES]
    arrays += [few_values(2, 30, 2), indices(900, 3000, 1), few_values(0, 3), few_values(1, 1)]
    for x, axis, by_value in product(arrays, [None, 0, 1], [0, 1]):
        y, first, inverse, counts = np.unique(x, True, True, True, axis)
        order = np.arange(len(first)) if by_value else np.argsort(first)
        cases.append(Case("Unique", x, outputs=4, axis=axis, sorted=by_value))
        expected += [y.take(order, axis), first[order], np.argsort(order)[inverse.ravel()]]
        expected.append(counts[order])
    check_cases(cases, expected)


def test_compress_takes_a_condition_of_any_length():
    cases = [
        Case("Compress", random(4, 5, 6, dtype=dtype), np.bool_(condition), axis=axis)
        for dtype in (np.int8, np.float64)
        for axis in (None, 0, -2, 2)
        for condition in ([], [0, 0], [0, 1, 1], [1, 0, 1, 1, 0, 0, 0, 0])
    ]
    cases.append(Case("Compress", random(0, 3), np.bool_([1, 1]), axis=1))
    expected = [np.compress(c.operands[1], c.operands[0], c.attributes["axis"]) for c in cases]
    check_cases(cases, expected)


def test_suppression_keeps_the_boxes_that_onnx_runtime_keeps():
    boxes, scores = np.abs(random(2, 300, 4)), random(2, 3, 300)
    boxes[:, ::50, 2:] = boxes[:, ::50, :2]
    cases = [
        Case("NonMaxSuppression", boxes, scores, ints(most), floats(iou), least, center_point_box=c)
        for most in (0, 7, INT64.max)
        for iou in (0, 0.3, 1)
        for least in (None, floats(0.5), floats(9))
        for c in (0, 1)
    ]
    cases += [
        Case("NonMaxSuppression", boxes, scores),
        Case("NonMaxSuppression", boxes, scores, ints(-1)),
        Case("NonMaxSuppression", boxes[:, :0], scores[:, :, :0], ints(5)),
        Case("NonMaxSuppression", boxes, scores.round(), ints(20), floats(0.5)),
        Case("NonMaxSuppression", boxes, random(2, 120, 300), ints(3), floats(0.1)),
    ]
    check_cases(cases)


# ---- Patterns ----


def test_triangles_and_diagonals_may_miss_the_matrix():
    cases, expected = [], []
    for dtype, k in zip(
        TYPES, [-9, -3, -2, -1, 0, 1, 2, 4, 5, 9, INT64.min, INT64.max], strict=True
    ):
        x, near = random(2, 3, 5, dtype=dtype), int(np.clip(k, -9, 9))
        cases += [Case("Trilu", x, np.array(k), upper=upper) for upper in (1, 0)]
        cases += [Case("EyeLike", x[0], k=k), Case("EyeLike", x[0].T, k=k, dtype=TensorProto.INT8)]
        expected += [np.triu(x, near), np.tril(x, near)]
        expected += [np.eye(3, 5, near, dtype), np.eye(5, 3, near, np.int8)]
    check_cases(cases, expected)


def test_one_hot_marks_nothing_for_an_index_out_of_range():
    at = ints(-5, -4, -1, 0, 3, 4).reshape(2, 3)
    marks = (np.where(at < 0, at + 4, at)[..., None] == np.arange(4)).astype(int)
    cases, expected = [], []
    for dtype, (axis, index_type) in product(
        TYPES, [(0, np.int8), (1, np.float32), (-1, np.int64)]
    ):
        values = np.array([0, 7], dtype)[::-1]
        cases.append(Case("OneHot", at.astype(index_type), floats(4.5), values, axis=axis))
        expected.append(values[np.moveaxis(marks, -1, axis)])
    cases.append(Case("OneHot", np.uint64([2**64 - 1]), ints(2), ints(0, 1)))
    check_cases(cases, [*expected, ints(0, 0)[None]])


# ---- Rearrangements ----


def test_blocks_crops_and_sequences_move_in_each_type():
    cases = []
    for dtype in TYPES:
        x = few_values(2, 36, 6, 12, dtype=dtype)
        cases += [Case("DepthToSpace", x, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
        cases.append(Case("SpaceToDepth", x, blocksize=2))
        cases.append(Case("CenterCropPad", x, ints(3, 33, 6, 15)))
        cases.append(Case("CenterCropPad", x, np.int32([8, 4]), axes=[-1, 0]))
    cases.append(Case("CenterCropPad", random(2, 0), ints(1, 3)))
    check_cases(cases, onnx_reference)
    x = random(4, 4, 3)
    check_cases(
        [
            Case("ReverseSequence", y, ints(4, 1, 3, 2), time_axis=time, batch_axis=1 - time)
            for y in (x, x[..., 0], x.astype(np.int8))
            for time in (0, 1)
        ]
    )


def test_col2im_adds_the_patches_that_overlap():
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
        x = random(2, 3 * np.prod(block), np.prod(places)).round()
        window = {"strides": rank * [stride], "dilations": rank * [dilation], "pads": pads}
        cases.append(Case("Col2Im", x, ints(*image), ints(*block), **window))
    expected = onnx_reference(*build(cases))
    for dtype in (np.float32, np.float16, np.int16):
        for case in cases:
            case.operands = (case.operands[0].astype(dtype), *case.operands[1:])
        check_cases(cases, [one.astype(dtype) for one in expected])


def test_older_opsets_keep_their_meaning():
    scatter = Case("Scatter", ROWS, ints(2, 0)[None], floats(7, 8)[None], axis=1)
    check_cases([scatter, Case("TopK", ROWS, outputs=2, k=2)], opset=9)


BOXES = (random(1, 2, 4), random(1, 1, 2))
CACHE = (random(1, 4, 2), random(1, 2, 2))
BAD_VALUES = {
    "index 4 is out of range for axis 1": Case("GatherElements", ROWS, ints(4)[None], axis=1),
    "index -4 is out of range for axis 0": Case(
        "ScatterElements", ROWS, ints(-4)[None], ROWS[:1, :1]
    ),
    "index -5 is out of range for axis 1": Case("GatherND", ROWS, ints(0, 0, 2, -5).reshape(2, 2)),
    f"index {INT64.max} is out of range": Case("ScatterND", ROWS, ints(INT64.max), ROWS[0]),
    "write index 3 do not fit a cache of 4": Case("TensorScatter", *CACHE, ints(3)),
    "write index -1 do not fit": Case("TensorScatter", *CACHE, ints(-1)),
    "the condition is true at 3": Case("Compress", ROWS, np.bool_([0, 0, 0, 1]), axis=0),
    "iou_threshold must be from 0 to 1": Case("NonMaxSuppression", *BOXES, ints(1), floats(np.nan)),
    "length must be from 0 to 3, not 4": Case("ReverseSequence", ROWS, ints(1, 1, 4, 1)),
    "length must be from 0 to 3, not -1": Case("ReverseSequence", ROWS, ints(1, 1, -1, 1)),
}


@pytest.mark.parametrize("cause", BAD_VALUES)
def test_a_value_that_leads_out_of_bounds_is_refused(cause):
    assert cause in run_refusal(BAD_VALUES[cause], opset=24)

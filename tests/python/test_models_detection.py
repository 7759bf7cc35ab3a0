"""Mask R-CNN finds what ONNX Runtime finds, in memory that its weights and results explain."""

import numpy as np
import pytest

from models.exports import can_export
from models.files import fetch
from models.requests import IMAGENET_MEAN, input_flags, scene
from support import ebb_json, run_ebb, run_ort

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not can_export(), reason="needs micromamba")]

MODEL = "seeded-mask-rcnn"
SHAPE = (3, 720, 1280)
MIB = 1 << 20


@pytest.fixture(params=["simd", "onednn"])
def backend(request):
    return request.param


def test_the_detections_are_onnx_runtimes(backend):
    inputs = scene(SHAPE)
    boxes, labels, scores, masks = run_ebb(fetch(MODEL), inputs, "--backends", backend).outputs
    their_boxes, their_labels, their_scores, their_masks = run_ort(fetch(MODEL), inputs)
    assert masks.shape == their_masks.shape == (100, 1, *SHAPE[1:])
    assert their_masks.max((1, 2, 3)).min() > 0.1, "an empty mask would match anything"

    # Near ties swap places, so each detection is paired with the nearest of its class.
    distances = np.abs(boxes[:, None] - their_boxes).max(2)
    theirs = np.where(labels[:, None] == their_labels, distances, np.inf).argmin(1)
    assert sorted(theirs) == list(range(100))
    np.testing.assert_array_equal(labels, their_labels[theirs])
    np.testing.assert_allclose(boxes, their_boxes[theirs], rtol=0, atol=0.01)
    np.testing.assert_allclose(scores, their_scores[theirs], rtol=0, atol=1e-4)
    # A box is cut to whole pixels before its mask is pasted, so a few may move by one.
    errors = [np.abs(mask - their_masks[i]).max() for mask, i in zip(masks, theirs, strict=True)]
    assert sum(error < 1e-3 for error in errors) >= 95


def test_an_image_with_nothing_in_it_gives_empty_results(backend):
    blank = np.broadcast_to(np.float32(IMAGENET_MEAN)[:, None, None], SHAPE)
    outputs = run_ebb(fetch(MODEL), {"image": blank}, "--backends", backend).outputs
    assert [output.shape for output in outputs] == [(0, 4), (0,), (0,), (0, 1, *SHAPE[1:])]


def test_ten_requests_leave_memory_where_the_first_did(tmp_path, backend):
    # No page ebbs, so the figures are the worst, and do not depend on the machine's speed.
    flags = (
        *input_flags(scene(SHAPE), tmp_path),
        "--backends",
        backend,
        "--release-after",
        "never",
    )
    report = ebb_json("soak", fetch(MODEL), "--runs", 10, *flags)
    assert (report["runs"], report["failed"], report["bytes_at_exit"]) == (10, 0, 0)
    first, *later = (sample for sample in report["samples"] if sample["run"] > 0)
    assert len(later) == 9
    assert all(abs(sample["rss_bytes"] - first["rss_bytes"]) < 8 * MIB for sample in later)
    masks_bytes = 100 * SHAPE[1] * SHAPE[2] * 4
    assert report["rss_loaded_bytes"] + masks_bytes < report["rss_peak_bytes"] < 1100 * MIB

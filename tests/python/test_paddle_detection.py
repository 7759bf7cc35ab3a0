"""PaddleDetection's exports find what Paddle Inference finds."""

import numpy as np
import pytest

import support
from models.paddle_exports import detector, run_paddle
from models.requests import input_flags, photographs
from paddle_support import GENERATIONS
from support import inspect, run_ebb

pytestmark = pytest.mark.slow

MIB = 1 << 20
LIMIT = ("--memory-limit", "1536M")
# Some are exported for one size of image.
SHAPES = {
    "yolov3": [(1, 3, 320, 320), (2, 3, 224, 416), (1, 3, 608, 608)],
    "ppyolo": [(1, 3, 320, 320), (2, 3, 224, 416), (1, 3, 96, 64)],
    "ppyoloe": [(batch, 3, 320, 320) for batch in (1, 2, 3)],
    "picodet": [(batch, 3, 320, 320) for batch in (1, 2, 3)],
    "ssd": [(batch, 3, 300, 300) for batch in (1, 2, 3)],
}


def request(folder, image, stride=1):
    sizes = np.float32([image.shape[2:]] * len(image))
    # As PaddleDetection pads it, for a pyramid's levels to line up.
    image = np.pad(image, [(0, 0), (0, 0), *((0, -side % stride) for side in image.shape[2:])])
    known = {"image": image, "im_shape": sizes, "scale_factor": np.ones_like(sizes)}
    return {port["name"]: known[port["name"]] for port in inspect(folder)["inputs"]}


def pair_up(ours, theirs):
    """Near ties swap places, so each row is paired with the nearest of Paddle's."""
    assert ours.shape == theirs.shape
    places = np.abs(ours[:, None] - theirs).sum(2).argmin(1)
    assert sorted(places) == list(range(len(theirs)))
    np.testing.assert_allclose(ours[:, :2], theirs[places, :2], rtol=0, atol=1e-4)  # class, score
    np.testing.assert_allclose(ours[:, 2:], theirs[places, 2:], rtol=1e-4, atol=0.01)
    return places


@pytest.mark.parametrize("major", GENERATIONS)
@pytest.mark.parametrize("name", SHAPES)
def test_one_stage_detectors_match(name, major):
    folder = detector(name, major)
    requests = [request(folder, photographs(shape)["x"]) for shape in SHAPES[name]]
    for inputs, (their_rows, their_counts) in zip(
        requests, run_paddle(folder, requests), strict=True
    ):
        rows, counts = run_ebb(folder, inputs).outputs
        assert their_counts.min() > 0
        np.testing.assert_array_equal(counts, their_counts)
        pair_up(rows, their_rows)


@pytest.mark.parametrize("major", GENERATIONS)
@pytest.mark.parametrize("shape", [(1, 3, 720, 1280), (2, 3, 256, 320), (1, 3, 480, 352)], ids=str)
def test_mask_rcnn_matches_under_a_limit(major, shape):
    folder = detector("mask_rcnn", major)
    inputs = request(folder, photographs(shape)["x"], 32)
    [(their_rows, their_counts, their_masks)] = run_paddle(folder, [inputs])
    rows, counts, masks = run_ebb(folder, inputs, *LIMIT).outputs
    assert list(counts) == list(their_counts) == [100] * shape[0]
    assert masks.shape == their_masks.shape == (len(rows), *shape[2:])
    assert their_masks.sum() > 100 * len(rows), "empty masks would match anything"
    # A mask is cut at 0.5, so a pixel on its edge may fall either way.
    places = pair_up(rows, their_rows)
    differing = sum((mask != their_masks[i]).sum() for mask, i in zip(masks, places, strict=True))
    assert differing < 1e-3 * their_masks.sum()


@pytest.mark.parametrize("major", GENERATIONS)
def test_mask_rcnn_stays_within_the_limit_in_resident_memory(major, tmp_path):
    folder = detector("mask_rcnn", major)
    flags = input_flags(request(folder, photographs((1, 3, 720, 1280))["x"], 32), tmp_path)
    report = support.ebb_json("soak", folder, "--runs", 2, *flags, *LIMIT)
    assert report["failed"] == 0
    assert 100 * 720 * 1280 * 4 < report["rss_peak_bytes"] < 1536 * MIB


@pytest.mark.parametrize("major", GENERATIONS)
def test_mask_rcnn_with_no_detections_gives_paddles_placeholder(major):
    folder = detector("mask_rcnn", major)
    inputs = request(folder, np.zeros((1, 3, 720, 1280), np.float32), 32)
    [expected] = run_paddle(folder, [inputs])
    assert expected[0].tolist() == [[0, 0, 0, 0, 1, 1]]
    support.assert_matches(run_ebb(folder, inputs, *LIMIT).outputs, expected)

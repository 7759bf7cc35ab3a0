"""Whole Paddle models give what Paddle Inference gives, at three sizes."""

import numpy as np
import pytest

from models.exports import SCRIPTS
from models.paddle_exports import exported, ocr_model, run_paddle
from models.requests import photographs, printed_text
from paddle_support import needs_paddle_2
from support import assert_matches, run_ebb

pytestmark = pytest.mark.release

OCR_SHAPES = {
    "ch_PP-OCRv4_det": [(1, 3, 96, 160), (2, 3, 224, 128), (1, 3, 480, 640)],
    "ch_ppocr_mobile_v2_cls": [(1, 3, 48, 192), (6, 3, 32, 100), (2, 3, 48, 960)],
    "ch_PP-OCRv4_rec": [(1, 3, 48, 320), (6, 3, 48, 100), (2, 3, 48, 1111)],
}
PHOTO_SHAPES = [(1, 3, 224, 224), (2, 3, 96, 131), (3, 3, 64, 64)]
SEQUENCE_SHAPES = [(1, 1, 24), (3, 17, 24), (2, 100, 24)]


def assert_each_matches(folder, requests, major=3):
    for inputs, expected in zip(requests, run_paddle(folder, requests, major), strict=True):
        assert expected[0].std() > 1e-3, "a constant would match anything"
        result = run_ebb(folder, inputs)
        assert_matches(result.outputs, expected)
        assert result.report["nodes_by_backend"]["simd"] > 0


@pytest.mark.parametrize("name", OCR_SHAPES)
def test_rapidocrs_models_match(name):
    assert_each_matches(ocr_model(name).parent, [printed_text(shape) for shape in OCR_SHAPES[name]])


def saved_forms():
    for name in ("lstm", "mobilenetv3", "resnet50"):
        for major, form in ((3, "pir"), (3, "legacy"), (2, "legacy"), (2, "separate")):
            marks = [needs_paddle_2] * (major == 2)
            marks += [pytest.mark.slow] * (name != "lstm" or form == "legacy")
            if (name, major, form) != ("lstm", 3, "legacy"):  # Paddle 3 fails to write that
                yield pytest.param(name, major, form, marks=marks)


@pytest.mark.parametrize(("name", "major", "form"), list(saved_forms()))
def test_paddles_own_models_match_in_each_format_that_it_writes(name, major, form):
    folder = exported(SCRIPTS / "paddle_layers.py", major, name, form)
    graph = {"pir": "model.json", "legacy": "model.pdmodel", "separate": "__model__"}[form]
    assert (folder / graph).exists()
    if name == "lstm":
        random = np.random.default_rng(0)
        requests = [{"x": random.standard_normal(shape, np.float32)} for shape in SEQUENCE_SHAPES]
    else:
        requests = [photographs(shape) for shape in PHOTO_SHAPES]
    assert_each_matches(folder, requests, major)

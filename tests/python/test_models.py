"""Whole models match ONNX Runtime, on each backend, with the passes on and off."""

from functools import cache

import numpy as np
import pytest

from models.files import fetch
from models.requests import REQUESTS, spell
from support import assert_matches, inspect, run_ebb, run_ort

SMALL_IMAGES = [(1, 3, 32, 32), (2, 3, 33, 47), (1, 3, 64, 40)]
IMAGES = [(1, 3, 224, 224), (2, 3, 97, 131), (1, 3, 320, 480)]
SMALL_TEXTS = [(2, 8), (1, 5), (3, 17)]
TEXTS = [(1, 128), (4, 37), (2, 512)]

# For each model: three small shapes, which ref can afford, and three of the size of real requests.
SHAPES = {
    "resnet50": (SMALL_IMAGES, IMAGES),
    "ocr-detector": (
        [(1, 3, 32, 64), (2, 3, 64, 96), (1, 3, 96, 160)],
        [(1, 3, 320, 480), (2, 3, 224, 96), (1, 3, 960, 960)],
    ),
    "ocr-classifier": (
        [(2, 3, 48, 24), (1, 3, 48, 57), (1, 3, 32, 100)],
        [(1, 3, 48, 192), (6, 3, 48, 192), (3, 3, 48, 35)],
    ),
    "ocr-recogniser": (
        [(1, 3, 48, 48), (2, 3, 48, 37), (1, 3, 48, 96)],
        [(1, 3, 48, 320), (6, 3, 48, 173), (1, 3, 48, 960)],
    ),
    "minilm": (SMALL_TEXTS, TEXTS),
    "seeded-resnet50": (SMALL_IMAGES, IMAGES),
    "seeded-mobilenetv2": (SMALL_IMAGES, IMAGES),
    "seeded-encoder": (SMALL_TEXTS, TEXTS),
    "seeded-vocoder": (
        [(1, 80, 3), (2, 80, 1), (1, 80, 8)],
        [(1, 80, 200), (2, 80, 37), (1, 80, 500)],
    ),
}
PASSES = {"passes": [], "no_passes": ["--no-passes"]}
HEAVY_OPS = ("Conv", "ConvTranspose", "MatMul", "Gemm", "MaxPool", "AveragePool")


def cases():
    def case(model, shape, backend, *marks):
        name = f"{model}-{spell(shape)}-{backend}"
        return pytest.param(model, shape, backend, id=name, marks=marks)

    for model, (small, usual) in SHAPES.items():
        # Sanitizer builds run only these two.
        yield case(model, small[0], "ref")
        yield case(model, small[0], "simd")
        yield case(model, small[1], "ref", pytest.mark.release)
        yield case(model, small[2], "ref", pytest.mark.slow)
        yield from (case(model, shape, "simd", pytest.mark.release) for shape in usual)
        yield case(model, small[0], "onednn", pytest.mark.release)
        yield from (case(model, shape, "onednn", pytest.mark.slow) for shape in usual)


@cache
def inputs_and_expected(model, shape):
    inputs = REQUESTS[model].inputs(shape)
    return inputs, run_ort(fetch(model), inputs)


@pytest.mark.parametrize("passes", PASSES)
@pytest.mark.parametrize(("model", "shape", "backend"), list(cases()))
def test_a_model_matches_onnx_runtime(model, shape, backend, passes):
    inputs, expected = inputs_and_expected(model, shape)
    assert abs(expected[0]).max() > 0.1, "an output near zero would match anything"
    result = run_ebb(fetch(model), inputs, "--backends", backend, *PASSES[passes])
    assert_matches(result.outputs, expected)
    if model == "ocr-classifier":  # its probabilities, all but 1 and 0, would hide a large error
        assert_matches(np.log(result.outputs[0]), np.log(expected[0]))
    used = {name for name, nodes in result.report["nodes_by_backend"].items() if nodes}
    assert used in ({backend}, {backend, "ref"})


@pytest.mark.release
@pytest.mark.parametrize("model", SHAPES)
@pytest.mark.parametrize("backend", ["simd", "onednn"])
def test_a_fast_backend_takes_every_heavy_node(model, backend):
    nodes = inspect(fetch(model), "--backends", backend)["nodes"]
    heavy = [node for node in nodes if node["op"].removeprefix("ebb.Fused") in HEAVY_OPS]
    assert {node["backend"] for node in heavy} == {backend}


@pytest.mark.release
def test_resnet50_sees_an_espresso_in_the_demo_photograph():
    inputs = REQUESTS["resnet50"].inputs((1, 3, 224, 224))
    (scores,) = run_ebb(fetch("resnet50"), inputs).outputs
    assert fetch("imagenet-labels").read_text().splitlines()[scores.argmax()] == "espresso"

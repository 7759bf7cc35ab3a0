"""Whole models on the cuda backend: their results, and that they stay on the card."""

import pytest

import cards
import test_speech as speech
from cards import CUDA
from models.exports import can_export
from models.files import fetch
from models.requests import REQUESTS
from support import assert_matches, inspect, run_ebb
from test_models import SHAPES, inputs_and_expected

# Those of up to 20 MiB, or written from a seed, which tools/gpu-check.sh can take with it.
PORTABLE = [model for model in SHAPES if model.startswith(("ocr-", "seeded-"))]
# The most relative L2 error. tf32 and fp16 keep 10 bits.
PRECISIONS = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2}
SHAPE_ARITHMETIC = {"Shape", "Gather", "Slice", "Cast", "Concat"}


def requests():
    for model, (small, usual) in SHAPES.items():
        marks = [] if model.startswith("ocr-") else [pytest.mark.release]
        yield pytest.param(model, small[0], cards.DOUBLE, marks=marks, id=f"{model}-double")
        if model in PORTABLE:
            yield pytest.param(model, usual[1], "gpu", marks=pytest.mark.gpu, id=f"{model}-gpu")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("model", "shape", "card"), list(requests()), indirect=["card"])
def test_a_model_matches_onnx_runtime(model, shape, card, precision):
    inputs, expected = inputs_and_expected(model, shape)
    result = run_ebb(fetch(model), inputs, *CUDA, "--set", f"runtime.precision={precision}")
    assert_matches(result.outputs, expected, relative=PRECISIONS[precision])
    assert result.report["nodes_by_backend"]["cuda"] > 10


@pytest.mark.release
def test_pipers_voice_matches_onnx_runtime(double):
    inputs = speech.request(speech.PHONEMES[:2])
    assert_matches(run_ebb(fetch("piper"), inputs, *CUDA).outputs[0], speech.expected_sound(inputs))


def placement(model, *flags):
    return inspect(fetch(model), *CUDA, *flags)["nodes"]


@pytest.mark.release
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("model", SHAPES)
def test_only_inputs_and_outputs_cross_the_bus(model, precision, double):
    nodes = placement(model, "--set", f"runtime.precision={precision}")
    inputs = REQUESTS[model].inputs(SHAPES[model][0][0])
    assert [node["op"] for node in nodes].count("ebb.Transfer") == len(inputs) + 1
    assert {node["op"] for node in nodes if node["backend"] == "ref"} <= SHAPE_ARITHMETIC


@pytest.mark.release
@pytest.mark.parametrize("model", ["minilm", "seeded-encoder"])
def test_each_layers_attention_is_one_kernel(model, double):
    ops = [node["op"] for node in placement(model)]
    assert (ops.count("Attention"), ops.count("Softmax"), ops.count("Transpose")) == (6, 0, 0)


def assert_on_the_card(nodes, *prefixes):
    """A transfer has the name of its value, and so of the layer that made it."""
    for prefix in prefixes:
        part = [node for node in nodes if node["name"].startswith(prefix)]
        assert any(node["backend"] == "cuda" for node in part)
        assert [node["name"] for node in part if node["op"] == "ebb.Transfer"] == []
        assert {node["op"] for node in part if node["backend"] == "ref"} <= SHAPE_ARITHMETIC


@pytest.mark.release
def test_pipers_decoder_stays_on_the_card(double):
    assert_on_the_card(placement("piper"), "/dec/")


@pytest.mark.slow
@pytest.mark.skipif(not can_export(), reason="needs micromamba")
def test_mask_rcnns_backbone_and_heads_stay_on_the_card(double):
    nodes = placement("seeded-mask-rcnn")
    heads = ("box_head", "box_predictor", "mask_head", "mask_predictor")
    assert_on_the_card(nodes, "/backbone/", "/rpn/head/", *(f"/roi_heads/{x}/" for x in heads))
    assert {node["backend"] for node in nodes if node["op"] == "RoiAlign"} == {"cuda"}

"""PyTorch's own exports of a Vision Transformer and of a GPT-2 match ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import pytest

from models.exports import can_export
from models.files import fetch
from models.requests import photographs
from support import assert_matches, run_ebb, run_ort

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not can_export(), reason="needs micromamba")]
SETUPS = pytest.mark.parametrize(
    "flags",
    [
        ["--backends", *setup.split()]
        for setup in ("simd", "simd --no-passes", "onednn", "onednn --no-passes", "ref")
    ],
    ids=lambda flags: " ".join(flags[1:]),
)


@SETUPS
def test_vit_sees_an_espresso(flags):
    inputs = photographs((1 if "ref" in flags else 2, 3, 224, 224))
    (scores,) = run_ebb(fetch("vit"), inputs, *flags).outputs
    assert_matches([scores], run_ort(fetch("vit"), inputs))
    assert fetch("imagenet-labels").read_text().splitlines()[scores[0].argmax()] == "espresso"


def generate(run, ids, mask, cache_names, steps):
    """The outputs for the prompt, with an empty cache, and then for each likeliest next token."""
    cache = [np.zeros((len(ids), 12, 0, 64), np.float32)] * len(cache_names)
    for _ in range(steps):
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -ids.shape[1] :]
        tokens = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        logits, *cache = run(tokens | dict(zip(cache_names, cache, strict=True)))
        yield logits, *cache
        ids = logits[:, -1:].argmax(axis=-1)
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)


@SETUPS
def test_gpt2_goes_on_from_its_own_cache(flags):
    vocabulary = json.loads(fetch("distilgpt2-vocabulary").read_bytes())
    padding = "<|endoftext|>"
    prompts = [
        ["Monday", ",", "ĠTuesday", ",", "ĠWednesday", ",", "ĠThursday", ","],
        [padding, padding, "1", ",", "Ġ2", ",", "Ġ3", ","],
    ]
    ids = np.array([[vocabulary[token] for token in prompt] for prompt in prompts])
    mask = (ids != vocabulary[padding]).astype(np.int64)
    model = fetch("distilgpt2")
    session = onnxruntime.InferenceSession(model)
    request = ids, mask, [port.name for port in session.get_inputs()[3:]], 5

    actual = list(generate(lambda inputs: run_ebb(model, inputs, *flags).outputs, *request))
    assert_matches(actual, list(generate(lambda inputs: session.run(None, inputs), *request)))
    words = {number: token for token, number in vocabulary.items()}
    texts = ["".join(words[step[0][row, -1].argmax()] for step in actual) for row in range(2)]
    assert texts == ["ĠFriday,ĠSaturday,ĠSunday", "Ġ4,Ġ5,Ġ6"]

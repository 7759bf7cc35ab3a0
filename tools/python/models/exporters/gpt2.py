"""Writes a GPT-2 that takes and returns its key-value cache, given the files of its checkpoint.

One graph serves the prompt, where the cache is empty, and each later step.
"""

import sys
from pathlib import Path

import torch
from transformers import DynamicCache, GPT2LMHeadModel


class WithCache(torch.nn.Module):  # type: ignore[misc]
    """The cache as plain tensors: each layer's keys, then its values."""

    def __init__(self, model: GPT2LMHeadModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> list[torch.Tensor]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions)
        return [result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]


if __name__ == "__main__":
    model = GPT2LMHeadModel.from_pretrained(Path(sys.argv[2]).parent)
    heads, layers = model.config.n_head, model.config.n_layer
    parts = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    past = {
        f"past_key_values.{part}": torch.rand(2, heads, 5, model.config.n_embd // heads)
        for part in parts
    }
    tokens = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
        "position_ids": torch.arange(5, 8).repeat(2, 1),
    }
    axes = {name: {0: "batch", 1: "length"} for name in tokens}
    axes["attention_mask"][1] = "total_length"
    axes |= {name: {0: "batch", 2: "past_length"} for name in past}
    with torch.no_grad():
        torch.onnx.export(
            WithCache(model).eval(),
            (*tokens.values(), *past.values()),
            sys.argv[1],
            dynamo=False,
            opset_version=17,
            input_names=[*tokens, *past],
            output_names=["logits", *(f"present.{part}" for part in parts)],
            dynamic_axes=axes,
        )

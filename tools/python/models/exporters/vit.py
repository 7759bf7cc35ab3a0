"""Writes a Vision Transformer classifier, given the files of its checkpoint."""

import sys
from pathlib import Path

import torch
from transformers import ViTForImageClassification

if __name__ == "__main__":
    model = ViTForImageClassification.from_pretrained(Path(sys.argv[2]).parent).eval()
    size = model.config.image_size
    with torch.no_grad():
        torch.onnx.export(
            model,
            (torch.rand(2, 3, size, size),),
            sys.argv[1],
            dynamo=False,
            opset_version=17,
            input_names=["x"],
            output_names=["logits"],
            dynamic_axes={"x": {0: "batch"}},
        )

"""Turns a model in ONNX's text syntax into a file: make_model.py SOURCE DESTINATION

Inputs whose names start with "w_" become weights, with seeded values.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser


def main(source, destination):
    header = '<ir_version: 10, opset_import: ["": 21, "org.example": 1], producer_name: "tests">'
    model = onnx.parser.parse_model(header + Path(source).read_text())
    generator = np.random.default_rng(0)
    for port in [port for port in model.graph.input if port.name.startswith("w_")]:
        shape = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
        values = generator.uniform(0.1, 1, shape) * (1 if "positive" in port.name else 0.3)
        signs = 1 if "positive" in port.name else generator.choice([-1, 1], shape)
        weight = onnx.numpy_helper.from_array((values * signs).astype(np.float32), port.name)
        model.graph.initializer.append(weight)
        model.graph.input.remove(port)
    onnx.save(model, destination)


if __name__ == "__main__":
    main(*sys.argv[1:])

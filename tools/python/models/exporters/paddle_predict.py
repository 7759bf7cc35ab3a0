"""Runs a model on Paddle Inference, and replaces each file of inputs with the outputs.

paddle_predict.py FOLDER REQUEST.npz...
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from paddle import inference


def predictor_of(folder: Path) -> Any:
    """With its own plain kernels and no passes, since those are the definition of each op."""
    graph = next((path for path in folder.iterdir() if path.suffix in (".json", ".pdmodel")), None)
    files = (graph, next(folder.glob("*.pdiparams"), "")) if graph else (folder,)
    config = inference.Config(*map(str, files))
    config.disable_glog_info()
    config.switch_ir_optim(False)
    if hasattr(config, "disable_mkldnn"):
        config.disable_mkldnn()
    return inference.create_predictor(config)


def predict(predictor: Any, inputs: Any) -> list[Any]:
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])
    predictor.run()
    names = predictor.get_output_names()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in names]


if __name__ == "__main__":
    for request in sys.argv[2:]:
        # A predictor keeps the arrays that a loop has filled, so each request gets a new one.
        np.savez(request, *predict(predictor_of(Path(sys.argv[1])), dict(np.load(request))))

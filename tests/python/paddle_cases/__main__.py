"""Writes each case into the folder that it is given, with the inputs and Paddle Inference's outputs
at two sizes."""

import inspect
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle_predict import predict, predictor_of

from paddle_cases import detection, flow, layers, legacy, tensors
from paddle_cases.common import INPUTS, PIR


def declared_shape(name):
    return [
        one if one == other else -1
        for one, other in zip(*(x.shape for x in INPUTS[name]), strict=True)
    ]


def save_traced(function, names, prefix):
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        inputs = [
            paddle.static.data(name, declared_shape(name), INPUTS[name][0].dtype.name)
            for name in names
        ]
        outputs = paddle.utils.flatten(function(*inputs))
        executor = paddle.static.Executor()
        executor.run(startup)
        paddle.static.save_inference_model(prefix, inputs, outputs, executor, program=main)


def save_converted(function, names, prefix):
    inputs = [
        paddle.static.InputSpec(declared_shape(name), INPUTS[name][0].dtype.name, name)
        for name in names
    ]
    paddle.jit.save(paddle.jit.to_static(function, inputs, full_graph=True), prefix)


def write(folder, function, save):
    names = list(inspect.signature(function).parameters)
    save(function, names, str(folder / "model"))
    for size in range(2):
        predictor = predictor_of(folder)
        inputs = {name: INPUTS[name][size] for name in predictor.get_input_names()}
        np.savez(folder / f"inputs_{size}.npz", **inputs)
        np.savez(folder / f"outputs_{size}.npz", *predict(predictor, inputs))


if __name__ == "__main__":
    paddle.seed(0)
    for case in flow.CASES + ([] if PIR else flow.LEGACY_CASES):
        write(Path(sys.argv[1], case.__name__), case, save_converted)
    paddle.enable_static()
    traced = tensors.CASES | layers.CASES | detection.CASES
    for name, case in (traced | (tensors.PIR_CASES if PIR else legacy.CASES)).items():
        write(Path(sys.argv[1], name), case, save_traced)

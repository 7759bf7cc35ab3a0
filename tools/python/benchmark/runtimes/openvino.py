"""OpenVINO, set for latency and held to fp32. It is told the shapes when they are fixed."""

import sys
from typing import Any

from numpy.typing import NDArray

from benchmark.runtimes import Arrays, Run, Setup

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # importing it now fails
import openvino  # noqa: E402


def load(setup: Setup) -> Run:
    core = openvino.Core()
    model = core.read_model(setup.model)
    if setup.fixed_shapes:
        model.reshape(setup.fixed_shapes)
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": setup.threads,
    }
    request = core.compile_model(model, "CPU", options).create_infer_request()

    def run(inputs: dict[str, NDArray[Any]]) -> Arrays:
        return list(request.infer(inputs, share_inputs=True, share_outputs=True).values())

    return run

"""Paddle Inference, as PaddleOCR sets it up for a CPU: on oneDNN, with ten shapes cached."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from paddle import inference

from benchmark.runtimes import Arrays, Run, Setup

CACHED_SHAPES = 10


def load(setup: Setup) -> Run:
    config = inference.Config(setup.model, str(Path(setup.model).with_suffix(".pdiparams")))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_mkldnn_cache_capacity(CACHED_SHAPES)
    config.set_cpu_math_library_num_threads(setup.threads)
    config.enable_memory_optim()
    predictor = inference.create_predictor(config)
    outputs = predictor.get_output_names()

    def run(inputs: dict[str, NDArray[Any]]) -> Arrays:
        for name, array in inputs.items():
            predictor.get_input_handle(name).copy_from_cpu(array)
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in outputs]

    return run

"""ONNX Runtime with its defaults, which turn on every graph optimisation and the arena."""

import onnxruntime

from benchmark.runtimes import Run, Setup


def load(setup: Setup) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    options.log_severity_level = 3  # errors only
    session = onnxruntime.InferenceSession(setup.model, options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)

"""Times ONNX Runtime, with the arguments and the JSON keys of `ebb bench`."""

import argparse
import json
import resource
import statistics
import time

import numpy as np
import onnxruntime


def milliseconds_since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("-i", dest="inputs", action="append", default=[], metavar="NAME=FILE")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--runs", type=int, required=True)
    arguments = parser.parse_args()

    inputs = {name: np.load(path) for name, path in (x.split("=", 1) for x in arguments.inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3  # errors only
    idle_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    start = time.perf_counter()
    session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
    load_ms = milliseconds_since(start)
    times = []
    for _ in range(1 + arguments.runs):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(milliseconds_since(start))
    report = {
        "load_ms": load_ms,
        "first_ms": times[0],
        "median_ms": statistics.median(times[1:]),
        "idle_mib": idle_kib / 1024,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()

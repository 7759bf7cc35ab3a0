"""Times ONNX Runtime, with the arguments and the JSON keys of `ebb bench`."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime


def milliseconds_since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def peak_resident_bytes() -> int:
    """Not from getrusage, whose figure starts from the parent's."""
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return 1024 * int(kibibytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("-i", dest="inputs", action="append", default=[], metavar="NAME=FILE")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--runs", type=int, required=True)
    arguments = parser.parse_args()

    inputs = {name: np.load(path) for name, path in (x.split("=", 1) for x in arguments.inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3  # errors only
    idle_bytes = peak_resident_bytes()

    start = time.perf_counter()
    session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
    load_ms = milliseconds_since(start)
    times = []
    for _ in range(1 + arguments.warmup + arguments.runs):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(milliseconds_since(start))
    report = {
        "load_ms": load_ms,
        "first_ms": times[0],
        "median_ms": statistics.median(times[-arguments.runs :]),
        "rss_idle_bytes": idle_bytes,
        "rss_peak_bytes": peak_resident_bytes(),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()

"""The CPU time of one call from Python, on a model that adds two pairs of numbers.

The whole call is timed, the library's run included, so what Python adds is less.
Build first, and run it with PYTHONPATH=build/python.
"""

import statistics
import time
import timeit
from collections.abc import Callable

import numpy as np
import onnx.parser
import onnxruntime

import ebb
import ebb.compat.onnxruntime
from benchmark.machine import processor

CALLS, ROUNDS = 2000, 51
MODEL = """
    <ir_version: 10, opset_import: ["": 21]>
    add (float[N] a, float[N] b) => (float[N] sum) { sum = Add (a, b) }
"""


def main() -> None:
    source = onnx.parser.parse_model(MODEL).SerializeToString()
    feed = {"a": np.ones(2, np.float32), "b": np.ones(2, np.float32)}
    model = ebb.load(source)
    redirected = ebb.compat.onnxruntime.InferenceSession(source)
    original = onnxruntime.InferenceSession(source)
    calls: dict[str, Callable[[], object]] = {
        "`ebb.Model.run`": lambda: model.run(feed),
        "`ebb.compat.onnxruntime`": lambda: redirected.run(None, feed),
        "ONNX Runtime": lambda: original.run(None, feed),
    }
    timers = [timeit.Timer(call, timer=time.thread_time) for call in calls.values()]
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    print(f"{processor()}\n\n| Through | Microseconds a call |\n|---|---|")
    for title, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"| {title} | {1e6 * statistics.median(seconds) / CALLS:.1f} |")


if __name__ == "__main__":
    main()

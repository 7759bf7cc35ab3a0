"""A process that holds one runtime and one model, and times what it is asked to.

Each line of standard input is a JSON list: a method of Worker, and its arguments. Each line of
standard output is that method's result. Requests are .npz files.
"""

import ctypes
import importlib
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.runtimes import Run, Setup
from processes import status_mib

PR_SET_PDEATHSIG = 1


def ms_since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def read_request(path: str) -> dict[str, NDArray[Any]]:
    with np.load(path) as arrays:
        return dict(arrays)


class Worker:
    run: Run
    idle_mib: float  # resident before the load
    busy_mib: float  # and straight after the latest timed run

    def start(self, runtime: str, setup: dict[str, Any], path: str) -> list[float]:
        """The times of the load and the first run. No figure includes Python's imports."""
        module = importlib.import_module(f"benchmark.runtimes.{runtime}")
        self.idle_mib = status_mib("VmRSS")
        start = time.perf_counter()
        self.run = module.load(Setup(**setup))
        return [ms_since(start), *self.time_runs([path])]

    def time_runs(self, paths: list[str]) -> list[float]:
        requests = {path: read_request(path) for path in dict.fromkeys(paths)}
        times = []
        for path in paths:
            start = time.perf_counter()
            self.run(requests[path])
            times.append(ms_since(start))
        self.busy_mib = status_mib("VmRSS")
        return times

    def time_clients(self, path: str, clients: int, runs: int) -> float:
        """The time in which that many threads get through `runs` requests between them."""
        request = read_request(path)
        with ThreadPoolExecutor(clients) as pool:
            start = time.perf_counter()
            list(pool.map(lambda _: len(self.run(request)), range(runs)))
            return ms_since(start)

    def save_outputs(self, path: str, destination: str) -> None:
        np.savez(destination, *self.run(read_request(path)))

    def memory_mib(self) -> list[float]:
        """The peak, and what was resident while it was busy."""
        return [status_mib("VmHWM") - self.idle_mib, self.busy_mib - self.idle_mib]


def main() -> None:
    # A worker is stopped between its turns, and so would never notice that its parent had gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # for libraries that print
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()

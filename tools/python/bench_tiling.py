"""Measures large requests under their limits beside the same requests run whole, and prints a
Markdown table. Build first.

Times are from processes that take turns. Resident memory is the peak of a process of the command,
less its inputs.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.machine import processor
from benchmark.process import WorkerProcess
from benchmark.ratios import paired
from benchmark.reference import difference
from benchmark.runtimes import Setup
from models.files import fetch
from models.large_requests import LARGE_REQUESTS, MIB, LargeRequest
from models.requests import input_flags

COLUMNS = [
    "Request",
    "Whole, MiB",
    "Whole, ms",
    "No limit, MiB",
    "Its time",
    "Under the limit, MiB",
    "Resident, MiB",
    "Its time",
    "Error",
    "Least limit, MiB",
    "Its time",
]


def command(build: Path, *arguments: object) -> Any:
    return json.loads(subprocess.check_output([build / "bin/ebb", *map(str, arguments), "--json"]))


def measure(request: LargeRequest, arguments: argparse.Namespace, folder: Path) -> list[str]:
    inputs, model = request.inputs(), fetch(request.model)
    path = str(folder / "request.npz")
    np.savez(path, allow_pickle=False, **inputs)
    flags = [model, *input_flags(inputs, folder), "--backends", request.backend]
    flags += ["--threads", arguments.threads]
    whole = command(arguments.build, "plan", *flags, "--disable-pass", "tile")
    usual = command(arguments.build, "plan", *flags)
    limited = command(arguments.build, "run", *flags, "--memory-limit", f"{request.limit_mib}M")
    forms = [
        {"passes.disable": "tile"},
        {},
        {"memory.limit": f"{request.limit_mib}M"},
        {"memory.limit": str(usual["least_limit_bytes"] + 4096)},  # settings take room too
    ]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(WorkerProcess("Ebb", arguments.build))) for _ in forms
        ]
        for form, worker in zip(forms, workers, strict=True):
            settings = form | {"runtime.backends": request.backend, "memory.release_after": "never"}
            worker.ask(
                "start", "ebb", asdict(Setup(str(model), arguments.threads, None, settings)), path
            )
        rounds = [
            [worker.ask("time_runs", [path])[0] for worker in workers]
            for _ in range(arguments.rounds)
        ]
        error = difference(workers[2].outputs(path, folder), workers[0].outputs(path, folder))
    times = [list(one) for one in zip(*rounds, strict=True)]
    ratios = [f"{paired(one, times[0]).value:.2f}" for one in times]
    resident = limited["rss_peak_bytes"] - sum(array.nbytes for array in inputs.values())
    return [
        str(request),
        f"{whole['peak_bytes'] / MIB:,.0f}",
        f"{statistics.median(times[0]):,.0f}",
        f"{usual['peak_bytes'] / MIB:.0f}",
        ratios[1],
        f"{limited['peak_bytes'] / MIB:.0f}",
        f"{resident / MIB:.0f}",
        ratios[2],
        f"{error:.0e}" if error else "0",
        f"{usual['least_limit_bytes'] / MIB:.0f}",
        ratios[3],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the requests whose titles have all of these")
    parser.add_argument("--threads", type=int, default=2, help="threads to compute with")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each form takes")
    parser.add_argument("--build", type=Path, default="build", help="the build of Ebb to time")
    arguments = parser.parse_args()
    print(f"{processor()}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for request in LARGE_REQUESTS:
        if all(word in str(request) for word in arguments.words):
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {' | '.join(measure(request, arguments, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()

"""Times Ebb beside ONNX Runtime, and prints a Markdown table.

Every measurement is a fresh process on the same input. The two take turns to go first, so that a
machine whose speed drifts treats them alike.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from models.files import fetch
from models.requests import REQUESTS, input_flags, spell

PEER = [sys.executable, str(Path(__file__).with_name("bench_onnxruntime.py"))]
MIB = 1 << 20
RESNET50_RATIO_GOAL = 1.2
RESNET50_PEAK_GOAL_MIB = 150

Report = dict[str, float]


@dataclass
class Rounds:
    """One runtime's reports for one model and thread count."""

    command: list[str]
    reports: list[Report]

    def measure(self, flags: list[str]) -> None:
        self.reports.append(json.loads(subprocess.check_output([*self.command, *flags])))

    def median(self, key: str) -> float:
        return statistics.median(report[key] for report in self.reports)

    def peak_mib(self) -> float:
        return max(report["rss_peak_bytes"] for report in self.reports) / MIB

    def time_with_range(self) -> str:
        times = [report["median_ms"] for report in self.reports]
        return f"{statistics.median(times):.2f} ({min(times):.2f}–{max(times):.2f})"


@dataclass
class Comparison:
    model: str
    threads: int
    ebb: Rounds
    peer: Rounds

    def ratio(self) -> float:
        return self.ebb.median("median_ms") / self.peer.median("median_ms")

    def cells(self) -> dict[str, str]:
        return {
            "Model": self.model,
            "Input": spell(REQUESTS[self.model].usual_shape),
            "Threads": str(self.threads),
            "Ebb ms": self.ebb.time_with_range(),
            "ORT ms": self.peer.time_with_range(),
            "Ratio": f"{self.ratio():.2f}",
            "Ebb load ms": f"{self.ebb.median('load_ms'):.0f}",
            "ORT load ms": f"{self.peer.median('load_ms'):.0f}",
            "Ebb peak MiB": f"{self.ebb.peak_mib():.0f}",
            "ORT peak MiB": f"{self.peer.peak_mib():.0f}",
        }


def compare(model: str, threads: int, arguments: argparse.Namespace) -> Comparison:
    print(f"{model}, threads: {threads}", file=sys.stderr)
    ebb = Rounds([arguments.ebb, "bench", "--json", "--backends", arguments.backends], [])
    peer = Rounds(PEER, [])
    requests = REQUESTS[model]
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            str(fetch(model)),
            f"--threads={threads}",
            "--warmup=2",
            f"--runs={arguments.runs}",
        ]
        flags += input_flags(requests.inputs(requests.usual_shape), folder)
        for index in range(arguments.rounds):
            for runtime in (peer, ebb) if index % 2 else (ebb, peer):
                runtime.measure(flags)
    return Comparison(model, threads, ebb, peer)


def print_table(comparisons: list[Comparison]) -> None:
    rows = [comparison.cells() for comparison in comparisons]
    print("|", " | ".join(rows[0]), "|")
    print("|---" * len(rows[0]) + "|")
    for row in rows:
        print("|", " | ".join(row.values()), "|")


def print_notes(comparisons: list[Comparison], arguments: argparse.Namespace) -> None:
    python_mib = min(comparison.peer.median("rss_idle_bytes") for comparison in comparisons) / MIB
    print(
        f"\nORT is ONNX Runtime {version('onnxruntime')} with default options. Times are the median"
        f" and range over {arguments.rounds} processes of each one's median of {arguments.runs}"
        " runs. Peaks are the whole process's resident memory, load included; ORT's includes"
        f" {python_mib:.0f} MiB that Python holds before the load."
    )
    resnet50 = [comparison for comparison in comparisons if comparison.model == "resnet50"]
    if resnet50:
        ratio = max(comparison.ratio() for comparison in resnet50)
        peak = max(comparison.ebb.peak_mib() for comparison in resnet50)
        verdict = {True: "met", False: "missed"}
        print(
            f"\nResNet-50's goals: at most {RESNET50_RATIO_GOAL} times ORT's time,"
            f" {verdict[ratio <= RESNET50_RATIO_GOAL]} ({ratio:.2f}); a peak under"
            f" {RESNET50_PEAK_GOAL_MIB} MiB, {verdict[peak < RESNET50_PEAK_GOAL_MIB]} ({peak:.0f})."
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "models", nargs="*", default=list(REQUESTS), metavar="MODEL", help="the models to time"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="thread counts")
    parser.add_argument("--rounds", type=int, default=5, help="processes for each figure")
    parser.add_argument("--runs", type=int, default=20, help="timed runs in each process")
    parser.add_argument("--backends", default="onednn", help="Ebb's backends")
    parser.add_argument("--ebb", default="build/bin/ebb", help="the command to time")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(REQUESTS):
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(REQUESTS)}")

    comparisons = [
        compare(model, threads, arguments)
        for model in arguments.models
        for threads in arguments.threads
    ]
    print_table(comparisons)
    print_notes(comparisons, arguments)


if __name__ == "__main__":
    main()

"""Resident memory as unmodified RapidOCR reads pages of differing size, on each runtime.

Run tools/test.sh first, to set up and build. It prints a table in Markdown.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmark import callers
from benchmark.machine import processor
from benchmark.process import BenchmarkError
from models.cache import ROOT

RUNTIMES = {"onnxruntime": "ONNX Runtime", "paddle": "Paddle"}
PARTS = 5


def row(title: str, report: dict[str, Any], original: dict[str, Any]) -> str:
    pages = report["pages"]
    size = max(len(pages) // PARTS, 1)
    first, last = pages[:size], pages[-size:]
    same = [a["read"] == b["read"] for a, b in zip(pages, original["pages"], strict=False)]
    cells = [
        title,
        str(len(pages)),
        f"{report['loaded_mib']:.0f}",
        *(f"{statistics.median(page['after_mib'] for page in part):.0f}" for part in (first, last)),
        *(f"{max(page['peak_mib'] for page in part):.0f}" for part in (first, last, pages)),
        f"{statistics.mean(page['cpu'] for page in pages):.2f}",
        "–" if report is original else f"{sum(same)} of {len(same)}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interface", choices=RUNTIMES, action="append", help="default: both")
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument("--limit", default="256M", help="Ebb's memory limit")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    if arguments.pages < PARTS:
        parser.error(f"--pages must be at least {PARTS}")

    print(f"{processor()}. Resident MiB of the whole process.\n")
    print(
        "| Runtime | Pages | Loaded | Between pages, first fifth | Last fifth | Peak, first fifth "
        "| Last fifth | All | CPU seconds a page | Pages with the original's text |"
    )
    print("|---" * 10 + "|")
    for interface in arguments.interface or RUNTIMES:
        package, title = f"rapidocr_{interface}", RUNTIMES[interface]
        original = callers.read_pages(package, arguments.pages, build=None)
        print(row(title, original, original), flush=True)
        own = callers.read_pages(
            package, arguments.pages, build=arguments.build, limit=arguments.limit
        )
        print(row(f"Ebb as {title}", own, original), flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))

"""Times Ebb beside its peers, and prints Markdown tables and a verdict on each goal.

The exit code says whether the outputs agree; the goals are only reported.
"""

import argparse
import math
import os
import sys
from pathlib import Path

from benchmark import chart, tables
from benchmark.contestants import PEERS, ebb_on
from benchmark.process import BenchmarkError
from benchmark.results import Results, read_results
from benchmark.schedule import Plan, measure
from benchmark.workloads import WORKLOADS

BUILT_FILES = ("bin/ebb", "bin/fma_peak", "lib/libebb.so")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default all)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default all; may be none")
    add("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default 1 2")
    add("--minutes", type=float, default=8.5, help="to fill with rounds (default %(default)s)")
    add("--heats", type=int, default=1, metavar="N", help="processes for each figure (default 1)")
    add("--rounds", type=int, metavar="N", help="in each heat, in place of --minutes")
    add(
        "--backends",
        action="append",
        default=[],
        metavar="A,B",
        help="add a column for Ebb with these backends; repeatable",
    )
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="default build")
    add("--save", type=Path, metavar="FILE.json", help="default bench.json in the build folder")
    add("--load", type=Path, metavar="FILE.json", help="show saved results, and measure nothing")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speeds")
    return parser


def check_usage(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if unknown := sorted(set(arguments.workloads) - set(WORKLOADS)):
        parser.error(f"no workload named {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    for name in ("threads", "minutes", "heats", "rounds"):
        value = min(arguments.threads) if name == "threads" else getattr(arguments, name)
        if value is not None and not 0 < value < math.inf:
            parser.error(f"--{name} must be a positive number, not {value}")
    for path in filter(None, (arguments.save, arguments.chart)):
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"cannot write {path}: it must be a file in a writable folder")


def run(arguments: argparse.Namespace) -> Results:
    for name in BUILT_FILES:
        if not (arguments.build / name).exists():
            raise BenchmarkError(f"there is no {arguments.build / name}; tools/bench.sh builds it")
    cores = len(os.sched_getaffinity(0))
    if max(arguments.threads) > cores:
        print(f"warning: {max(arguments.threads)} threads share {cores} core(s)", file=sys.stderr)
    ebbs = [ebb_on(backends) for backends in dict.fromkeys(["", *arguments.backends])]
    plan = Plan(
        workloads=[WORKLOADS[name] for name in dict.fromkeys(arguments.workloads or WORKLOADS)],
        contestants=ebbs + [peer for name, peer in PEERS.items() if name in arguments.peers],
        threads=sorted(set(arguments.threads)),
        minutes=arguments.minutes,
        heats=arguments.heats,
        rounds=arguments.rounds,
        build=arguments.build.resolve(),
    )
    return measure(plan, arguments.save or arguments.build / "bench.json")


def main(words: list[str]) -> None:
    parser = make_parser()
    arguments = parser.parse_args(words)
    check_usage(parser, arguments)
    try:
        results = read_results(arguments.load) if arguments.load else run(arguments)
        print(tables.report(results))
        if arguments.chart:
            arguments.chart.write_text(chart.draw(results), encoding="utf-8")
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    if wrong := dict.fromkeys(f"{x.runtime} on {x.workload}" for x in results.disagreements()):
        sys.exit(f"error: wrong outputs from {', '.join(wrong)}")


if __name__ == "__main__":
    main(sys.argv[1:])

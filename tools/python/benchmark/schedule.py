"""A whole run: its heats, and how its minutes are shared among them."""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmark import machine
from benchmark.contestants import Contestant, ebb_on
from benchmark.goals import MANY_CLIENTS, SCALING_WORKLOAD
from benchmark.heat import Entry, Requests, run_heat, started
from benchmark.results import EBB, FIXED, MODES, STREAM, Results, Series
from benchmark.workloads import Workload

TIME_SHARES = {FIXED: 0.46, STREAM: 0.54}  # of a workload's time; a stream's turns take longer
ENCODER_WORKLOAD = "MiniLM"  # the encoder has its architecture, and is measured when it is
CLIENT_ROUNDS = 6
CLIENT_RUNS = 2 * MANY_CLIENTS


@dataclass(frozen=True)
class Plan:
    workloads: list[Workload]
    contestants: list[Contestant]  # Ebb first
    threads: list[int]
    minutes: float
    heats: int  # for each workload and mode
    rounds: int | None  # in each heat, whatever time that takes
    build: Path


def measure_clients(plan: Plan, requests: Requests, results: Results) -> None:
    entry = Entry(ebb_on(), Series(requests.workload.title, FIXED, max(plan.threads), EBB))
    results.client_ms = {1: [], MANY_CLIENTS: []}
    with started(entry, requests, plan.build) as worker:
        worker.ask("time_clients", requests.fixed, MANY_CLIENTS, MANY_CLIENTS)
        for number in range(plan.rounds or CLIENT_ROUNDS):
            for clients in sorted(results.client_ms, reverse=number % 2 == 1):
                ms = worker.ask("time_clients", requests.fixed, clients, CLIENT_RUNS)
                results.client_ms[clients].append(ms)


def measure_workload(plan: Plan, requests: Requests, deadline: float, results: Results) -> None:
    workload = requests.workload
    results.flops[workload.title] = requests.flops
    entries = [
        Entry(contestant, Series(workload.title, mode, threads, contestant.title))
        for mode in MODES
        for threads in plan.threads
        for contestant in plan.contestants
        if contestant.model(workload)
    ]
    modes = plan.heats * MODES
    for index, mode in enumerate(modes):
        for threads in plan.threads:
            machine.sample_peak(plan.build, threads, results)
        heat_ends = part_ends(deadline, [TIME_SHARES[later] for later in modes[index:]])
        taking_part = [entry for entry in entries if entry.series.mode == mode]
        run_heat(taking_part, requests, plan.build, plan.rounds, heat_ends)
    results.series += [entry.series for entry in entries]


def part_ends(deadline: float, shares_left: list[float]) -> float:
    """The next part gets its share of what is left, so the later ones make up for an overrun."""
    now = time.monotonic()
    return now + (deadline - now) * shares_left[0] / sum(shares_left)


def measure(plan: Plan, destination: Path) -> Results:
    """Saves the results after each workload, so that a failure loses no others."""
    versions = {x.title: x.version() for x in plan.contestants if x.package}
    for workload in plan.workloads:
        for contestant in plan.contestants:
            contestant.model(workload)  # downloads are not part of the minutes
    results = Results(machine.processor(), versions)
    start = time.monotonic()
    deadline = start + 60 * plan.minutes
    for index, workload in enumerate(plan.workloads):
        print(f"{workload.title}, at {time.monotonic() - start:.0f} s", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            requests = Requests(workload, Path(folder))
            if workload.title == SCALING_WORKLOAD:
                measure_clients(plan, requests, results)
            if workload.title == ENCODER_WORKLOAD:
                results.encoder_peak_mib = machine.encoder_peak_mib(plan.build, max(plan.threads))
            ends = part_ends(deadline, [later.time_share for later in plan.workloads[index:]])
            measure_workload(plan, requests, ends, results)
        results.seconds = time.monotonic() - start
        results.save(destination)
    return results

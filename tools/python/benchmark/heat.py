"""A heat: fresh processes for one workload and mode, which take short turns, round after round."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from itertools import count, groupby
from pathlib import Path
from statistics import mean, median
from time import monotonic

import numpy as np

from benchmark.contestants import Contestant
from benchmark.process import WorkerProcess
from benchmark.reference import Reference, difference
from benchmark.results import FIXED, Series
from benchmark.runtimes import Setup
from benchmark.workloads import Workload
from models.builder import Shape
from models.requests import spell

TURN_MS = 60  # short enough that the machine changes little in a round
MOST_REQUESTS_IN_A_TURN = 9
LEAST_ROUNDS = 3


class Requests:
    """A workload's inputs as files, and the outputs that two of them should give."""

    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.folder = workload, folder
        self.stream = workload.stream()
        self.fixed = self.file(workload.fixed_shape)
        reference = Reference(workload.model())
        inputs = workload.inputs(workload.fixed_shape)
        self.fixed_shapes = {name: list(array.shape) for name, array in inputs.items()}
        self.fixed_outputs, self.flops = reference.run(inputs)
        self.first_stream_outputs, _ = reference.run(workload.inputs(self.stream[0]))

    def file(self, shape: Shape) -> str:
        path = self.folder / f"{spell(shape)}.npz"
        if not path.exists():
            np.savez(path, allow_pickle=False, **self.workload.inputs(shape))
        return str(path)

    def error_of(self, worker: WorkerProcess, mode: str) -> float:
        path = self.fixed if mode == FIXED else self.file(self.stream[0])
        expected = self.fixed_outputs if mode == FIXED else self.first_stream_outputs
        return difference(worker.outputs(path, self.folder), expected)


@dataclass
class Entry:
    contestant: Contestant
    series: Series


@contextmanager
def started(entry: Entry, requests: Requests, build: Path) -> Iterator[WorkerProcess]:
    """A worker that has loaded the model and run it once, with those times added to the series."""
    contestant, series = entry.contestant, entry.series
    setup = Setup(
        model=str(contestant.model(requests.workload)),
        threads=series.threads,
        fixed_shapes=requests.fixed_shapes if series.mode == FIXED else None,
        settings={"runtime.backends": contestant.backends} if contestant.backends else {},
    )
    name = f"{series.runtime}, running {series.workload},"
    with closing(WorkerProcess(name, build)) as worker:
        load_ms, first_ms = worker.ask("start", contestant.module, asdict(setup), requests.fixed)
        series.load_ms.append(load_ms)
        series.first_ms.append(first_ms)
        yield worker


def turn_order(threads: list[int], chance: random.Random) -> list[int]:
    """Indices, shuffled. Those with the same threads, which are compared most, stay together."""
    blocks = [list(block) for _, block in groupby(range(len(threads)), threads.__getitem__)]
    return [
        index
        for block in chance.sample(blocks, len(blocks))
        for index in chance.sample(block, len(block))
    ]


def round_numbers(rounds: int | None, deadline: float) -> Iterator[int]:
    """`rounds` of them, or else as many as end by the deadline, judging by those so far."""
    start = monotonic()
    for number in count():
        now = monotonic()
        late = number >= LEAST_ROUNDS and now + (now - start) / number > deadline
        if number == rounds or (rounds is None and late):
            return
        yield number


def take_turn(worker: WorkerProcess, series: Series, waking: str, paths: list[str]) -> None:
    """The untimed run wakes the threads, and brings back the caches and pages lost in the wait."""
    if series.mode == FIXED:
        series.ms.append(median(worker.ask("time_runs", [waking, *paths])[1:]))
    else:
        times = worker.ask("time_runs", [waking, *(path for path in paths for _ in range(2))])
        series.ms.append(mean(times[1::2]))
        series.repeated_ms.append(mean(times[2::2]))


def run_heat(
    entries: list[Entry], requests: Requests, build: Path, rounds: int | None, deadline: float
) -> None:
    mode, threads = entries[0].series.mode, [entry.series.threads for entry in entries]
    chance = random.Random(len(entries[0].series.ms))
    with ExitStack() as stack:
        workers = {
            index: stack.enter_context(started(entries[index], requests, build))
            for index in turn_order(threads, chance)
        }
        warm_ms = min(workers[0].ask("time_runs", 2 * [requests.fixed]))
        size = min(int(TURN_MS / warm_ms) + 1, MOST_REQUESTS_IN_A_TURN)
        for number in round_numbers(rounds, deadline):
            shapes = requests.stream[number * size : (number + 1) * size]
            paths = [requests.fixed] * size if mode == FIXED else list(map(requests.file, shapes))
            if not paths:
                break
            for index in turn_order(threads, chance):
                take_turn(workers[index], entries[index].series, requests.fixed, paths)
        for index, worker in workers.items():
            series = entries[index].series
            peak_mib, resident_mib = worker.ask("memory_mib")
            series.peak_mib.append(peak_mib)
            series.resident_mib.append(resident_mib)
            series.difference.append(requests.error_of(worker, mode))

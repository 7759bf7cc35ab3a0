"""The project's goals for speed and memory, and a verdict on each."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmark.ratios import Ratio, mean_ratio, paired, start_ms
from benchmark.results import EBB, FIXED, MODE_TITLES, MODES, ONNX_RUNTIME, STREAM, Results, Series

SCALING_WORKLOAD = "ResNet-50"
MANY_CLIENTS = 8

Case = tuple[Ratio, str]  # a figure, and where it was measured


@dataclass(frozen=True)
class Goal:
    title: str
    bound: str  # "at least", "at most" or "under"
    target: float
    cases: list[Case]

    def allows(self, figure: float) -> bool:
        if self.bound == "at least":
            return figure >= self.target
        return figure < self.target or (figure == self.target and self.bound == "at most")

    def worst(self) -> Case:
        return min(self.cases) if self.bound == "at least" else max(self.cases)

    def verdict(self) -> str:
        """It is "within noise" if moving the figures inside their intervals would change it."""
        if not self.cases:
            return "not measured"
        ratios = [ratio for ratio, _ in self.cases]
        misses = sum(not self.allows(x.value) for x in ratios)
        words = "missed" if misses else "met"
        if misses and len(ratios) > 1:
            words += f" in {misses} of {len(ratios)}"
        ends = [(self.allows(x.low), self.allows(x.high)) for x in ratios]
        certain = all(map(all, ends)) or not all(map(any, ends))
        return words if certain else f"{words}, within noise"


def exact(figure: float) -> Ratio:
    return Ratio(figure, figure, figure)


def threads_phrase(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def place(one: Series) -> str:
    return f"{one.workload}, {threads_phrase(one.threads)}"


def against_fastest(results: Results, mode: str) -> Iterator[Case]:
    for ebb in results.select(runtime=EBB, mode=mode):
        speeds = [(paired(peer.ms, ebb.ms), peer.runtime) for peer in results.peers_of(ebb)]
        if speeds:
            speed, name = min(speeds)
            yield speed, f"{place(ebb)}, {name}"


def against_onnx_runtime(results: Results, mode: str) -> Iterator[Case]:
    for threads in results.thread_counts():
        speeds = [
            paired(peer.ms, ebb.ms)
            for ebb in results.select(runtime=EBB, mode=mode, threads=threads)
            if (peer := results.beside(ebb, runtime=ONNX_RUNTIME))
        ]
        if speeds:
            yield mean_ratio(speeds), threads_phrase(threads)


def new_shapes(results: Results) -> Iterator[Case]:
    for ebb in results.select(runtime=EBB, mode=STREAM):
        yield paired(ebb.ms, ebb.repeated_ms), place(ebb)


def starts(results: Results) -> Iterator[Case]:
    """A process starts only once, so those of every mode and thread count are pooled."""
    for workload in results.workloads():
        ours, theirs = (
            [ms for x in results.select(workload=workload, runtime=runtime) for ms in start_ms(x)]
            for runtime in (EBB, ONNX_RUNTIME)
        )
        if theirs:
            yield paired(ours, theirs), workload


def peaks(results: Results) -> Iterator[Case]:
    for ebb in results.select(runtime=EBB):
        if peers := [(max(peer.peak_mib), peer.runtime) for peer in results.peers_of(ebb)]:
            least, name = min(peers)
            yield exact(max(ebb.peak_mib) / least), f"{place(ebb)}, {MODE_TITLES[ebb.mode]}, {name}"


def encoder_peak(results: Results) -> Iterator[Case]:
    if results.encoder_peak_mib is not None:
        yield exact(results.encoder_peak_mib), ""


def two_threads(results: Results) -> Iterator[Case]:
    for one in results.select(runtime=EBB, workload=SCALING_WORKLOAD, mode=FIXED, threads=1):
        if two := results.beside(one, threads=2):
            yield paired(one.ms, two.ms), ""


def many_clients(results: Results) -> Iterator[Case]:
    if results.client_ms:
        speed = paired(results.client_ms[1], results.client_ms[MANY_CLIENTS])
        yield speed, f"{SCALING_WORKLOAD}, {threads_phrase(max(results.thread_counts()))}"


def goals(results: Results) -> list[Goal]:
    rows: list[tuple[str, str, float, Iterator[Case]]] = []
    for mode in MODES:
        fastest, mean = against_fastest(results, mode), against_onnx_runtime(results, mode)
        rows += [
            (f"Speed ÷ the fastest peer's, {MODE_TITLES[mode]}", "at least", 1, fastest),
            (f"Mean speed ÷ ONNX Runtime's, {MODE_TITLES[mode]}", "at least", 1.3, mean),
        ]
    rows += [
        ("Time of a new shape ÷ a repeated one", "at most", 1.05, new_shapes(results)),
        ("Load and first run ÷ ONNX Runtime's", "at most", 0.5, starts(results)),
        ("Peak memory ÷ the leanest peer's", "under", 1, peaks(results)),
        ("The encoder's peak at 1x2048, MiB", "under", 136, encoder_peak(results)),
        (f"Speed of two threads ÷ one, {SCALING_WORKLOAD}", "at least", 1.7, two_threads(results)),
        (f"Throughput of {MANY_CLIENTS} clients ÷ one", "at least", 1, many_clients(results)),
    ]
    return [Goal(title, bound, target, list(cases)) for title, bound, target, cases in rows]

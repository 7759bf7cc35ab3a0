"""A run's measurements, as they are saved. Every table, verdict and chart is made from these."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmark.process import BenchmarkError

EBB = "Ebb"
ONNX_RUNTIME = "ONNX Runtime"
FIXED, STREAM = MODES = ("fixed", "stream")
MODE_TITLES = {FIXED: "fixed shape", STREAM: "changing shapes"}
MOST_DIFFERENCE = 1e-4  # relative L2, as in the tests


@dataclass
class Series:
    """One runtime on one workload. Its rounds line up with those of the others in its mode."""

    workload: str
    mode: str
    threads: int
    runtime: str
    # For each round, the time of a request; in a stream, also that of the same request again.
    ms: list[float] = field(default_factory=list)
    repeated_ms: list[float] = field(default_factory=list)
    # For each process.
    load_ms: list[float] = field(default_factory=list)
    first_ms: list[float] = field(default_factory=list)
    peak_mib: list[float] = field(default_factory=list)
    resident_mib: list[float] = field(default_factory=list)
    difference: list[float] = field(default_factory=list)


@dataclass
class Results:
    processor: str
    versions: dict[str, str]  # of the peers
    instructions: str = ""
    peak_gflops: dict[int, float] = field(default_factory=dict)  # by threads
    flops: dict[str, int] = field(default_factory=dict)  # by workload, at its fixed shape
    series: list[Series] = field(default_factory=list)
    client_ms: dict[int, list[float]] = field(default_factory=dict)  # by clients, for each round
    encoder_peak_mib: float | None = None
    seconds: float = 0

    def select(self, **wanted: object) -> list[Series]:
        return [x for x in self.series if all(getattr(x, k) == v for k, v in wanted.items())]

    def beside(self, one: Series, **changes: object) -> Series | None:
        """The series that differs from `one` only in `changes`."""
        place = {key: getattr(one, key) for key in ("workload", "mode", "threads", "runtime")}
        return next(iter(self.select(**place | changes)), None)

    def peers_of(self, one: Series) -> list[Series]:
        return [peer for name in self.versions if (peer := self.beside(one, runtime=name))]

    def runtimes(self) -> list[str]:
        """Ebb, Ebb with other backends, and then the peers."""
        names = dict.fromkeys(x.runtime for x in self.series)
        return sorted(names, key=lambda name: name in self.versions)

    def workloads(self) -> list[str]:
        return list(dict.fromkeys(x.workload for x in self.series))

    def thread_counts(self) -> list[int]:
        return sorted({x.threads for x in self.series})

    def disagreements(self) -> list[Series]:
        return [x for x in self.series if max(x.difference) >= MOST_DIFFERENCE]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")


def check_complete(results: Results) -> None:
    if not results.select(runtime=EBB):
        raise ValueError("it has no measurement of Ebb")
    for one in results.series:
        if one.workload not in results.flops or one.threads not in results.peak_gflops:
            raise ValueError(f"{one.workload} lacks its FLOPs, or the processor's peak")
        rounds = {len(x.ms) for x in results.select(workload=one.workload, mode=one.mode)}
        if len(rounds) > 1 or not one.ms:
            raise ValueError(f"{one.workload} lacks some of its rounds")


def read_results(path: Path) -> Results:
    try:
        results = Results(**json.loads(path.read_bytes()))
        results.series = [Series(**x) for x in results.series]  # type: ignore[arg-type]
        results.peak_gflops = {int(key): value for key, value in results.peak_gflops.items()}
        results.client_ms = {int(key): value for key, value in results.client_ms.items()}
        check_complete(results)
    except (AttributeError, TypeError, ValueError) as error:
        raise BenchmarkError(f"{path} does not hold a benchmark's results: {error}") from error
    return results

"""The results as Markdown."""

from collections.abc import Callable
from statistics import median

from benchmark.goals import Goal, goals, threads_phrase
from benchmark.ratios import Ratio, latency_ms, paired
from benchmark.results import EBB, FIXED, MODES, STREAM, Results, Series

ABSENT = "–"


def table(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def figure(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:.{(value < 99.95) + (value < 9.995)}f}"


def with_interval(ratio: Ratio) -> str:
    interval = f" ({ratio.low:.2f}–{ratio.high:.2f})" if ratio.low < ratio.high else ""
    return figure(ratio.value) + interval


def cells(results: Results, ebb: Series, show: Callable[[Series], str]) -> list[str]:
    row = (results.beside(ebb, runtime=runtime) for runtime in results.runtimes())
    return [show(one) if one else ABSENT for one in row]


def latency_table(results: Results, mode: str, show: Callable[[Series], str]) -> str:
    rows = [["Workload", "Threads", *results.runtimes(), "Speed ÷ the fastest peer's"]]
    for ebb in results.select(runtime=EBB, mode=mode):
        speeds = [paired(peer.ms, ebb.ms) for peer in results.peers_of(ebb)]
        speed = with_interval(min(speeds)) if speeds else ABSENT
        rows.append([ebb.workload, str(ebb.threads), *cells(results, ebb, show), speed])
    return table(rows)


def workload_table(results: Results, show: Callable[[Series], str]) -> str:
    """At the most threads, since what it shows depends little on them."""
    threads = max(results.thread_counts())
    ours = results.select(runtime=EBB, mode=FIXED, threads=threads)
    rows = [[ebb.workload, *cells(results, ebb, show)] for ebb in ours]
    return table([["Workload", *results.runtimes()], *rows])


def goal_row(goal: Goal) -> list[str]:
    measured = ABSENT
    if goal.cases:
        ratio, where = goal.worst()
        measured = with_interval(ratio) + (f": {where}" if where else "")
    return [goal.title, f"{goal.bound} {goal.target}", measured, goal.verdict()]


def summary(results: Results) -> str:
    peaks = (f"{x:.0f} GFLOP/s on {threads_phrase(n)}" for n, x in results.peak_gflops.items())
    versions = "".join(f", {name} {version}" for name, version in results.versions.items())
    counts = [len(x.ms) for x in results.series]
    rounds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    differences = (
        f"{name} {max(max(x.difference) for x in results.select(runtime=name)):.0e}"
        for name in results.runtimes()
    )
    return (
        f"{results.processor}, whose {results.instructions} peak is {' and '.join(peaks)}.\n"
        f"Ebb{versions}, in float32. Rounds for each time: {rounds}, in"
        f" {results.seconds:.0f} s.\nLargest relative error of an output: {', '.join(differences)}."
    )


def report(results: Results) -> str:
    def fixed(one: Series) -> str:
        ms = latency_ms(results, one)
        gflops = results.flops[one.workload] / ms / 1e6
        return f"{figure(ms)} ({gflops / results.peak_gflops[one.threads]:.0%})"

    def stream(one: Series) -> str:
        extra = round(100 * (paired(one.ms, one.repeated_ms).value - 1))
        return f"{figure(latency_ms(results, one))} ({extra:+}%)"

    def start(one: Series) -> str:
        both = results.select(workload=one.workload, threads=one.threads, runtime=one.runtime)
        load = median(ms for x in both for ms in x.load_ms)
        return f"{load:.0f} + {median(ms for x in both for ms in x.first_ms):.0f}"

    def memory(one: Series) -> str:
        both = (results.beside(one, mode=mode) for mode in MODES)
        return "; ".join(f"{max(x.peak_mib):.0f} ({max(x.resident_mib):.0f})" for x in both if x)

    most = threads_phrase(max(results.thread_counts()))
    verdicts = [["Goal", "Target", "Worst case", "Verdict"], *map(goal_row, goals(results))]
    parts = [
        summary(results),
        "Fixed shape: ms, and the share of the processor's peak.",
        latency_table(results, FIXED, fixed),
        "Changing shapes: ms, and the cost over the same request repeated.",
        latency_table(results, STREAM, stream),
        f"Load + first run on {most}, in ms.",
        workload_table(results, start),
        f"Peak (and resident) MiB on {most}: at the fixed shape; over changing shapes.",
        workload_table(results, memory),
        table(verdicts),
    ]
    return "\n\n".join(parts)

"""Times the cuda backend beside PyTorch, eager and with a CUDA graph, and prints a Markdown table.

Each run starts and ends in ordinary host memory. The exit code says whether the results agree;
the goals are only reported.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from models import torch_twins
from models.files import fetch
from models.requests import REQUESTS, Inputs, input_flags
from models.torch_twins import Tensor

TWINS = {"seeded-resnet50": torch_twins.resnet50, "seeded-encoder": torch_twins.encoder}
BATCHES = (1, 32)
MOST_ERROR = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2}  # relative L2, by precision
WARMUP = 10
SPEEDUP_GOAL_AT_BATCH_1 = 2

Forward = Callable[[Tensor], Tensor]


@dataclass
class Row:
    model: str
    precision: str
    batch: int
    ebb_ms: float
    eager_ms: float
    graph_ms: float
    error: float

    def meets_goals(self) -> bool:
        speedup = SPEEDUP_GOAL_AT_BATCH_1 if self.batch == 1 else 1
        return self.ebb_ms <= min(self.eager_ms / speedup, self.graph_ms)

    def cells(self) -> dict[str, str]:
        return {
            "Model": self.model,
            "Precision": self.precision,
            "Batch": str(self.batch),
            "Ebb ms": f"{self.ebb_ms:.3f}",
            "Eager ms": f"{self.eager_ms:.3f}",
            "Graph ms": f"{self.graph_ms:.3f}",
            "Ratio to eager": f"{self.ebb_ms / self.eager_ms:.2f}",
            "Ratio to graph": f"{self.ebb_ms / self.graph_ms:.2f}",
            "Goals": "met" if self.meets_goals() else "missed",
            "Difference": f"{self.error:.1e}",
        }


def median_ms(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(WARMUP + runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[WARMUP:])


def host_to_host(forward: Forward, source: Tensor, as_graph: bool) -> Callable[[], Tensor]:
    """The last copy waits for the card."""
    on_card = source.cuda()
    result = forward(on_card).cpu()
    if not as_graph:
        return lambda: result.copy_(forward(on_card.copy_(source)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = forward(on_card)

    def replay() -> Tensor:
        on_card.copy_(source)
        graph.replay()
        return result.copy_(captured)

    return replay


def run_ebb(
    model: str, inputs: Inputs, precision: str, arguments: argparse.Namespace
) -> tuple[float, NDArray[Any]]:
    """The median time, and the output."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [str(fetch(model)), *input_flags(inputs, folder), "--backends=cuda", "--json"]
        flags.append(f"--precision={precision}")
        subprocess.check_output([arguments.ebb, "run", *flags, "-o", folder])
        timing = [f"--warmup={WARMUP}", f"--runs={arguments.runs}"]
        report = json.loads(subprocess.check_output([arguments.ebb, "bench", *flags, *timing]))
        return report["median_ms"], np.load(Path(folder, "output_0.npy"))


def compare(model: str, precision: str, arguments: argparse.Namespace) -> Iterator[Row]:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    dtype = torch.float16 if precision == "fp16" else torch.float32
    forward = TWINS[model](torch_twins.read_weights(fetch(model), "cuda", dtype))
    for batch in BATCHES:
        inputs = REQUESTS[model].inputs((batch, *REQUESTS[model].usual_shape[1:]))
        (source,) = map(torch.from_numpy, inputs.values())
        eager, graph = (host_to_host(forward, source, as_graph) for as_graph in (False, True))
        eager_ms, graph_ms = (median_ms(call, arguments.runs) for call in (eager, graph))
        ebb_ms, ours = run_ebb(model, inputs, precision, arguments)
        theirs = graph().numpy()
        error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        yield Row(model, precision, batch, ebb_ms, eager_ms, graph_ms, error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="timed runs for each figure")
    parser.add_argument("--ebb", default="build/bin/ebb", help="the command to time")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    rows: list[Row] = []
    for model in TWINS:
        for row in (row for each in MOST_ERROR for row in compare(model, each, arguments)):
            if not rows:
                print("|", " | ".join(row.cells()), "|\n" + "|---" * len(row.cells()) + "|")
            print("|", " | ".join(row.cells().values()), "|", flush=True)
            rows.append(row)
    if not all(row.error < MOST_ERROR[row.precision] for row in rows):
        sys.exit("Ebb's results differ from PyTorch's.")


if __name__ == "__main__":
    main()

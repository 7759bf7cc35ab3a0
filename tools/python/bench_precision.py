"""Measures the error and time of bf16 and of 8-bit models, and prints a Markdown table.

ONNX Runtime's quantiser makes the QDQ models, from the even rows of one batch. Errors are against
Ebb's own fp32 on the odd rows. It needs `tools/setup.sh peers`.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from benchmark.process import WorkerProcess
from benchmark.reference import difference
from benchmark.runtimes import Setup
from models.files import fetch
from models.requests import REQUESTS, Inputs

BATCH = 32
RUNS_IN_A_TURN = 3
PER_CHANNEL_OPSET = 13
QUANTISED_OPS = {"resnet50": None, "minilm": ["MatMul"]}  # None: all that the quantiser knows


@dataclass
class Variant:
    name: str
    path: Path
    settings: dict[str, str] = field(default_factory=dict)
    runtime: str = "ebb"


def quantise(model: str, samples: Inputs, path: Path, seven_bits: bool) -> Path:
    """Unsigned activations, and signed weights with a scale for each channel."""
    rows = ({name: x[i : i + 1] for name, x in samples.items()} for i in range(BATCH // 2))
    source = onnx.load(fetch(model))
    if source.opset_import[0].version < PER_CHANNEL_OPSET:
        source = onnx.version_converter.convert_version(source, PER_CHANNEL_OPSET)
    options = onnxruntime.SessionOptions()  # its basic level folds the batch norms into the weights
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path.with_suffix(".folded.onnx"))
    onnxruntime.InferenceSession(source.SerializeToString(), options)
    quantization.quantize_static(
        options.optimized_model_filepath,
        path,
        SimpleNamespace(get_next=lambda: next(rows, None)),
        op_types_to_quantize=QUANTISED_OPS[model],
        per_channel=True,
        reduce_range=seven_bits,
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"MatMulConstBOnly": True},
    )
    return path


def variants(model: str, samples: Inputs, folder: Path) -> Iterator[Variant]:
    yield Variant("fp32", fetch(model))
    yield Variant("bf16", fetch(model), {"runtime.precision": "bf16"})
    for bits in (8, 7):
        name = f"QDQ, {bits}-bit weights"
        path = quantise(model, samples, folder / f"{model}-{bits}.onnx", bits == 7)
        yield Variant(name, path)
        if bits == 8:
            yield Variant(f"{name}, not fused", path, {"passes.disable": "fuse-quantized"})
        yield Variant(f"{name}, on ORT", path, runtime="onnxruntime")
    if model == "minilm":
        yield Variant("dynamic, as published", fetch("minilm-quantised"))


def save(inputs: Inputs, path: Path) -> str:
    np.savez(path, allow_pickle=False, **inputs)
    return str(path)


def measure(model: str, arguments: argparse.Namespace, folder: Path) -> None:
    requests = REQUESTS[model]
    batch = requests.inputs((BATCH, *requests.usual_shape[1:]))
    samples, held_out = ({name: x[first::2] for name, x in batch.items()} for first in (0, 1))
    forms = list(variants(model, samples, folder))
    usual = save(requests.inputs(requests.usual_shape), folder / "usual.npz")

    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(WorkerProcess(form.name, arguments.build)))
            for form in forms
        ]
        for form, worker in zip(forms, workers, strict=True):
            setup = Setup(str(form.path), arguments.threads, None, form.settings)
            worker.ask("start", form.runtime, asdict(setup), usual)
        rounds = [
            [min(worker.ask("time_runs", [usual] * RUNS_IN_A_TURN)) for worker in workers]
            for _ in range(arguments.rounds)
        ]
        peaks = [worker.ask("memory_mib")[0] for worker in workers]
        request = save(held_out, folder / "held_out.npz")
        outputs = [worker.outputs(request, folder)[:1] for worker in workers]

    for index, form in enumerate(forms):
        error = difference(outputs[index], outputs[0])
        ms = statistics.median(times[index] for times in rounds)
        print(f"| {model} | {form.name} | {error:.2g} | {ms:.1f} | {peaks[index]:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=1, help="threads to compute with")
    parser.add_argument("--rounds", type=int, default=15, help="turns that each form takes")
    parser.add_argument("--build", type=Path, default="build", help="the build of Ebb to time")
    arguments = parser.parse_args()
    print("| Model | Form | Relative L2 error | ms | Peak MiB |\n|---|---|---|---|---|")
    for model in QUANTISED_OPS:
        with tempfile.TemporaryDirectory() as folder:
            measure(model, arguments, Path(folder))


if __name__ == "__main__":
    main()

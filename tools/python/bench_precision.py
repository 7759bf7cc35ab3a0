"""Measures the error and time of bf16 and of 8-bit models on onednn, and prints a Markdown table.

ONNX Runtime's quantiser makes the QDQ models, from the even rows of one batch. Errors are against
Ebb's own fp32 on the odd rows. The quantiser needs SymPy.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

from bench import MIB, PEER, Rounds
from models.files import fetch
from models.requests import REQUESTS, Inputs, input_flags

BATCH = 32
PER_CHANNEL_OPSET = 13
QUANTISED_OPS = {"resnet50": None, "minilm": ["MatMul"]}  # None: all that the quantiser knows


@dataclass
class Variant:
    name: str
    path: Path
    flags: list[str] = field(default_factory=list)
    on_peer: bool = False


def one_thread() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return options


def quantise(model: str, samples: Inputs, path: Path, seven_bits: bool) -> Path:
    """Unsigned activations, and signed weights with a scale for each channel."""
    rows = ({name: x[i : i + 1] for name, x in samples.items()} for i in range(BATCH // 2))
    source = onnx.load(fetch(model))
    if source.opset_import[0].version < PER_CHANNEL_OPSET:
        source = onnx.version_converter.convert_version(source, PER_CHANNEL_OPSET)
    options = one_thread()  # its basic level folds the batch norms into the weights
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
    yield Variant("bf16", fetch(model), ["--precision=bf16"])
    for bits in (8, 7):
        name = f"QDQ, {bits}-bit weights"
        path = quantise(model, samples, folder / f"{model}-{bits}.onnx", bits == 7)
        yield Variant(name, path)
        if bits == 8:
            yield Variant(f"{name}, not fused", path, ["--disable-pass=fuse-quantized"])
        yield Variant(f"{name}, on ORT", path, on_peer=True)
    if model == "minilm":
        yield Variant("dynamic, as published", fetch("minilm-quantised"))


def first_output(variant: Variant, inputs: Inputs, ebb: str, folder: Path) -> NDArray[Any]:
    if variant.on_peer:
        return np.asarray(
            onnxruntime.InferenceSession(variant.path, one_thread()).run(None, inputs)[0]
        )
    command = [ebb, "run", str(variant.path), "--backends=onednn", "-o", str(folder)]
    subprocess.check_output([*command, *variant.flags, *input_flags(inputs, folder)])
    return np.asarray(np.load(folder / "output_0.npy"))


def measure(model: str, arguments: argparse.Namespace, folder: Path) -> None:
    requests = REQUESTS[model]
    batch = requests.inputs((BATCH, *requests.usual_shape[1:]))
    samples, held_out = ({name: x[first::2] for name, x in batch.items()} for first in (0, 1))
    forms = list(variants(model, samples, folder))
    outputs = [first_output(form, held_out, arguments.ebb, folder) for form in forms]

    flags = [f"--threads={arguments.threads}", "--warmup=2", f"--runs={arguments.runs}"]
    flags += input_flags(requests.inputs(requests.usual_shape), folder)
    ebb = [arguments.ebb, "bench", "--json", "--backends=onednn"]
    timings = [Rounds(PEER if form.on_peer else ebb, []) for form in forms]
    for _ in range(arguments.rounds):
        for form, timing in zip(forms, timings, strict=True):
            timing.measure([str(form.path), *form.flags, *flags])

    for form, output, timing in zip(forms, outputs, timings, strict=True):
        error = np.linalg.norm(output - outputs[0]) / np.linalg.norm(outputs[0])
        peak = statistics.median(report["rss_peak_bytes"] for report in timing.reports) / MIB
        print(f"| {model} | {form.name} | {error:.2g} | {timing.time_with_range()} | {peak:.0f} |")
        sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=1, help="threads to compute with")
    parser.add_argument("--rounds", type=int, default=5, help="processes for each figure")
    parser.add_argument("--runs", type=int, default=10, help="timed runs in each process")
    parser.add_argument("--ebb", default="build/bin/ebb", help="the command to time")
    arguments = parser.parse_args()
    print("| Model | Form | Relative L2 error | ms | Peak MiB |\n|---|---|---|---|---|")
    for model in QUANTISED_OPS:
        with tempfile.TemporaryDirectory() as folder:
            measure(model, arguments, Path(folder))


if __name__ == "__main__":
    main()

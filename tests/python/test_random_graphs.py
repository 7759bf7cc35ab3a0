"""Random graphs give the same results on every backend, with any passes, and as ONNX Runtime."""

import os
import re
from collections import Counter

import numpy as np
import onnx
import pytest

import graphs
import support
from conformance import conform, reasons, write_case
from random_graphs import REQUESTS, RandomGraph
from random_steps import STEPS

FIRST_SEED = int(os.environ.get("RANDOM_GRAPH_SEED", "0"))
BATCH, FIRST_TIER, SECOND_TIER = 50, 300, 3000
# It lacks some kernels, wants the ranks in a Scan, and loses some values that bodies capture.
BEYOND_ONNX_RUNTIME = re.compile(
    r"NOT_IMPLEMENTED|support double|must have the shape set|Missing Input|\(null\)"
)


def expected_outputs(graph, model, index):
    """ONNX Runtime's, if it runs the graph and no tensor is empty: it is unreliable on those."""
    if not graph.has_empty[index]:
        try:
            return graphs.run_as_written(model, graph.request(index))
        except Exception as error:  # its errors have no common class
            if not BEYOND_ONNX_RUNTIME.search(str(error)):
                raise
    return support.run_ebb(model, graph.request(index), "--backends", "ref", "--no-passes").outputs


def write_random_case(folder, seed):
    graph = RandomGraph(seed, STEPS)
    model, shapes = graph.grow()
    data_sets, largest = [], 1.0
    for index in range(REQUESTS):
        try:
            outputs = expected_outputs(graph, model, index)
            for port, output in zip(model.graph.output, outputs, strict=True):
                assert port.name not in shapes or output.shape == tuple(shapes[port.name][:, index])
                assert np.isfinite(output).all()
                if output.dtype.kind == "f":
                    largest = max(largest, float(np.abs(output).max(initial=0)))
        except Exception as error:
            raise AssertionError(
                f"seed {seed}, request {index}:\n{onnx.printer.to_text(model.graph)}"
            ) from error
        data_sets.append((graph.request(index).values(), outputs))
    # The first comes again, to meet the plans and the memory that the others left.
    write_case(
        folder / f"seed_{seed}", model, *data_sets, data_sets[0], rtol=1e-4, atol=2e-5 * largest
    )


def batches():
    """Sanitizer builds run only the first."""
    for start in range(0, SECOND_TIER, BATCH):
        mark = pytest.mark.release if start < FIRST_TIER else pytest.mark.slow
        yield pytest.param(FIRST_SEED + start, marks=[mark] if start else [])


@pytest.fixture(scope="module", params=list(batches()))
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    for seed in range(request.param, request.param + BATCH):
        write_random_case(folder, seed)
    return request.param, folder


def test_random_graphs_give_the_same_results_everywhere(written, any_backend):
    first, folder = written
    passes = [each["name"] for each in support.ebb_json("passes")["passes"]]
    some = np.random.default_rng(first).choice(passes, len(passes) // 2, replace=False)
    faults = {}
    for flags in (
        ["--threads", "3"],
        ["--no-passes"],
        [flag for name in some for flag in ("--disable-pass", str(name))],
    ):
        cases = conform(folder, "--backends", any_backend, *flags)
        assert len(cases) == BATCH
        for name, why in reasons(cases).items():
            faults.setdefault(name, f"{' '.join(flags)}: {why}")
    assert not faults, "\n".join(f"{folder / name}: {why}" for name, why in faults.items())


@pytest.mark.release
@pytest.mark.parametrize("backend", ["simd", pytest.param("onednn", marks=pytest.mark.slow)])
def test_random_graphs_reach_every_fusion_and_control_flow(backend):
    ran, empty = Counter(), 0
    for seed in range(FIRST_TIER):
        graph = RandomGraph(seed, STEPS)
        model, _ = graph.grow()
        written = onnx.printer.to_text(model.graph)
        nodes = support.inspect(model, "--backends", backend)["nodes"]
        ran.update({node["op"] for node in nodes if f"= {node['op']}" not in written})
        ran.update({f"depth {node['depth']}" for node in nodes})
        empty += graph.has_empty.any()
    made = ["ebb.FusedConv", "ebb.FusedConvTranspose", "ebb.FusedMatMul", "ebb.Reorder"]
    made += ["LayerNormalization", "Gelu", "Swish", "HardSwish", "depth 1", "depth 2"]
    made += ["ebb.FusedElementwise"] if backend == "simd" else []
    assert [op for op in made if ran[op] < 3] == []
    assert 0.3 < empty / FIRST_TIER < 0.8

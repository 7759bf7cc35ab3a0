"""Memory is flat over shapes, known beforehand and capped, by the process's own figures too.

Each test prints what it measured, which `pytest -rP` shows.
"""

import json
import math
import re

import numpy as np
import pytest
from onnx.helper import make_node

from models.files import fetch
from models.requests import REQUESTS, spell
from support import ebb, ebb_json, make_model, model_file

pytestmark = pytest.mark.release

MIB = 1 << 20
OUTSIDE_THE_LIMIT = {"ref": 16 * MIB, "simd": 16 * MIB, "onednn": 48 * MIB}
SLOW = pytest.mark.slow

# Requests that ref can afford.
SMALL_SHAPES = {
    "resnet50": (1, 3, 64, 64),
    "ocr-detector": (1, 3, 160, 160),
    "ocr-classifier": (1, 3, 48, 192),
    "ocr-recogniser": (1, 3, 48, 96),
    "minilm": (1, 32),
    "seeded-resnet50": (1, 3, 64, 64),
    "seeded-mobilenetv2": (1, 3, 128, 128),
    "seeded-encoder": (1, 32),
    "seeded-vocoder": (1, 80, 8),
}


def shape_flags(model, sizes):
    names = REQUESTS[model].inputs(SMALL_SHAPES[model])
    return [f"--shape={name}={sizes}" for name in names]


def input_bytes(plan):
    return sum(math.prod(i["shape"]) * np.dtype(i["dtype"]).itemsize for i in plan["inputs"])


def beside_the_arena(sample):
    """An arena follows the last second's largest request, so it rises and falls with traffic."""
    return sample["rss_bytes"] - sample["purpose_bytes"]["activations"]


def soaks():
    tiny = ("seeded-tiny", "1x3x16..95x16..95", 5000)
    small = ("ocr-detector", "1..2x3x32..320/32x32..320/32", 200)
    large = ("ocr-detector", "1x3x32..1024/32x32..1024/32", 1000)
    yield from [(*tiny, "1s", "simd"), (*tiny, "1s", "onednn"), (*small, "0", "simd")]
    yield pytest.param(*small, "0", "onednn", marks=SLOW)
    for soak in [(*tiny, "0"), (*large, "0"), (*large, "1s")]:
        yield from (pytest.param(*soak, backend, marks=SLOW) for backend in ("simd", "onednn"))


@pytest.mark.parametrize(("model", "sizes", "runs", "release_after", "backend"), list(soaks()))
def test_memory_and_mappings_level_off_over_distinct_shapes(
    model, sizes, runs, release_after, backend
):
    flags = ["--shape", sizes, "--runs", runs, "--release-after", release_after]
    report = ebb_json("soak", fetch(model), "--backends", backend, *flags)
    assert (report["shapes"], report["failed"]) == (runs, 0)
    assert report["nodes_by_backend"][backend] > 0
    first = [sample for sample in report["samples"] if sample["run"] <= runs // 2]
    second = report["samples"][len(first) :]

    def growth(figure):
        return max(map(figure, second)) - max(map(figure, first))

    resident, mappings = growth(beside_the_arena), growth(lambda sample: sample["mappings"])
    print(f"second half: {resident / MIB:+.2f} MiB resident, {mappings:+} mappings")
    assert resident < 4 * MIB
    assert mappings < 100  # they vary by some tens with what the cache holds; a leak adds more
    arena = max(sample["purpose_bytes"]["activations"] for sample in report["samples"])
    largest = ebb_json("plan", fetch(model), "--backends", backend, "--shape", sizes)
    assert arena <= (0 if release_after == "0" else largest["run_peak_bytes"])


def requests():
    for model, small in SMALL_SHAPES.items():
        usual = REQUESTS[model].usual_shape
        yield pytest.param(model, spell(usual), "simd")
        yield pytest.param(model, spell(usual), "onednn", marks=[] if "ocr" in model else SLOW)
        yield pytest.param(model, spell(small), "ref")
        if usual != small:
            yield pytest.param(model, spell(usual), "ref", marks=SLOW)


@pytest.mark.parametrize(("model", "sizes", "backend"), list(requests()))
def test_a_run_keeps_to_its_plan_and_the_process_to_the_least_limit(model, sizes, backend):
    flags = [fetch(model), *shape_flags(model, sizes), "--backends", backend]
    plan, free = ebb_json("plan", *flags), ebb_json("run", *flags)
    limit = plan["least_limit_bytes"]
    capped = ebb_json("run", *flags, "--memory-limit", limit)
    outside = capped["rss_peak_bytes"] - limit - input_bytes(plan)
    print(f"planned {plan['peak_bytes']}, ledger {free['peak_bytes']}")
    print(f"process: limit + inputs + {outside / MIB:.1f} MiB")
    assert plan["exact"]
    assert free["peak_bytes"] <= plan["peak_bytes"] <= 1.02 * free["peak_bytes"]
    assert capped["peak_bytes"] <= limit
    assert outside < OUTSIDE_THE_LIMIT[backend]


@pytest.mark.parametrize("model", ["resnet50", "ocr-recogniser", "minilm", "seeded-encoder"])
@pytest.mark.parametrize("backend", ["simd", pytest.param("onednn", marks=SLOW)])
def test_the_plan_holds_for_a_run_that_needs_more_than_the_load(model, backend):
    """At their usual sizes these peak while they load, which the plan measures."""
    batch = (4, *REQUESTS[model].usual_shape[1:])
    flags = [fetch(model), *shape_flags(model, spell(batch)), "--backends", backend]
    plan, peak = ebb_json("plan", *flags), ebb_json("run", *flags)["peak_bytes"]
    print(f"planned {plan['run_peak_bytes']}, ledger {peak}")
    assert plan["load_peak_bytes"] < peak <= plan["run_peak_bytes"] <= 1.02 * peak


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        *((model, spell(each.usual_shape)) for model, each in REQUESTS.items()),
        *(("minilm", sizes) for sizes in ("4x37", "2x8")),
        *(("seeded-vocoder", sizes) for sizes in ("1x80x3", "1x80x20")),
    ],
)
@pytest.mark.parametrize("backend", ["ref", "simd", pytest.param("onednn", marks=SLOW)])
def test_planned_activations_are_within_a_tenth_of_the_largest_live_sum(model, sizes, backend):
    flags = [*shape_flags(model, sizes), "--threads", 2]  # workspaces share the arena, and vary
    plan = ebb_json("plan", fetch(model), *flags, "--backends", backend)
    live = plan["largest_live_bytes"]
    both = max(step["activation_bytes"] + step["workspace_bytes"] for step in plan["steps"])
    planned_both = plan["activation_bytes"] + plan["workspace_bytes"]
    print(f"{plan['activation_bytes'] / live:.3f}; with workspace, {planned_both / both:.3f}")
    assert plan["activation_bytes"] <= 1.1 * live
    assert planned_both >= both


@pytest.mark.parametrize(
    ("backend", "side", "runs"),
    [
        ("ref", 192, 24),
        ("simd", 512, 100),
        pytest.param("simd", 1024, 300, marks=SLOW),
        pytest.param("onednn", 512, 100, marks=SLOW),
        pytest.param("onednn", 1024, 300, marks=SLOW),
    ],
)
def test_clients_share_a_limit_that_fits_one_large_request(backend, side, runs):
    sizes = f"1x3x64..{side}/32x64..{side}/32"
    flags = [fetch("ocr-detector"), "--shape", sizes, "--backends", backend]
    plan, clients = ebb_json("plan", *flags), 4
    limit = plan["least_limit_bytes"] + MIB
    report = ebb_json("soak", *flags, "--runs", runs, "--clients", clients, "--memory-limit", limit)
    outside = report["rss_peak_bytes"] - limit - clients * input_bytes(plan)
    print(f"process: limit + inputs + {outside / MIB:.1f} MiB")
    assert (report["runs"], report["failed"]) == (runs, 0)
    assert report["peak_bytes"] <= limit
    assert outside < OUTSIDE_THE_LIMIT[backend]


def test_a_request_that_cannot_fit_is_refused_before_it_allocates(tmp_path, backend):
    """Small requests take turns with one whose output alone has 256 MiB."""
    nodes = [
        make_node("Transpose", ["x"], ["turned"]),
        make_node("MatMul", ["x", "turned"], ["y"], name="square"),
    ]
    model = model_file(make_model(nodes, {"x": (np.float32, ["n", 4])}, ["y"]), tmp_path)
    flags = ["--shape", "8..8192/8184x4", "--runs", 20, "--backends", backend, "--json"]
    done = ebb("soak", model, *flags, "--memory-limit", "200M")
    report = json.loads(done.stdout)
    assert (done.returncode, report["runs"], report["failed"]) == (4, 20, 10)
    (refusal,) = report["failures"]
    assert refusal["inputs"] == "x=8192x4"
    assert re.search(r"'square'.* 256\.\d MiB.* limit of 200\.0 MiB", refusal["message"])
    assert report["peak_bytes"] < MIB
    assert report["rss_peak_bytes"] < OUTSIDE_THE_LIMIT[backend]

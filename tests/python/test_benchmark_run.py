"""What the benchmark runs, in which order, and what it checks. No test looks at a time."""

import json
import random
import subprocess
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from onnx.helper import make_node

import support
from benchmark import heat, schedule
from benchmark.contestants import PEERS, ebb_on
from benchmark.process import BenchmarkError
from benchmark.reference import difference
from benchmark.results import EBB, FIXED, STREAM, Series, read_results
from benchmark.workloads import WORKLOADS, Workload

pytestmark = pytest.mark.release  # Python cannot open a sanitizer's build of the library


@pytest.fixture
def workload(tmp_path):
    nodes = [
        make_node("Conv", ["x", "grouped"], ["a"], group=2, pads=[1, 1]),
        make_node("ConvTranspose", ["a", "widening"], ["b"], strides=[2]),
        make_node("MatMul", ["mixing", "b"], ["y"]),
    ]
    shapes = {"grouped": (6, 2, 3), "widening": (6, 5, 2), "mixing": (7, 5)}
    numbers = np.random.default_rng(0)
    constants = {name: numbers.random(shape, np.float32) for name, shape in shapes.items()}
    model = support.make_model(nodes, {"x": (np.float32, [1, 4, "T"])}, ["y"], constants)
    path = support.model_file(model, tmp_path)

    def inputs(shape):
        return {"x": np.random.default_rng(0).random(shape, np.float32)}

    return Workload("Small", lambda: path, inputs, (1, 4, 30), {2: range(10, 31)}, 1)


def plan(workload, *contestants):
    return schedule.Plan([workload], contestants, [1], 1, 1, 2, support.BUILD_DIR)


class CountingWorker:
    """Notes its requests. The first run of a shape takes 30 ms, and a later one 20."""

    def __init__(self):
        self.paths = []

    def ask(self, method, paths):
        assert method == "time_runs"
        self.paths += paths
        start = len(self.paths) - len(paths)
        return [20 if x in self.paths[: start + i] else 30 for i, x in enumerate(paths)]


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_stream_never_repeats_a_shape(name):
    shapes = [WORKLOADS[name].fixed_shape, *WORKLOADS[name].stream()]
    assert len(set(shapes)) == len(shapes) > 50
    assert WORKLOADS[name].stream() == shapes[1:]


def test_a_turn_times_new_and_repeated_shapes_apart_and_leaves_out_the_waking_run():
    fixed, stream = (Series("Small", mode, 1, EBB) for mode in (FIXED, STREAM))
    heat.take_turn(CountingWorker(), fixed, "usual", ["usual"])
    heat.take_turn(CountingWorker(), stream, "usual", ["a", "b"])
    assert (fixed.ms, stream.ms, stream.repeated_ms) == ([20], [30], [20])


def test_every_runtime_gets_to_go_first_and_thread_counts_stay_together():
    chance = random.Random(0)
    orders = [heat.turn_order([1, 1, 1, 2, 2, 2], chance) for _ in range(60)]
    assert {order[0] for order in orders} == set(range(6))
    for order in orders:
        assert sorted([sorted(order[:3]), sorted(order[3:])]) == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("rounds", "deadline", "taken"), [(None, 75, 7), (None, 0, 3), (5, 0, 5)])
def test_rounds_fill_the_time_without_passing_it(monkeypatch, rounds, deadline, taken):
    clock = [0]
    monkeypatch.setattr(heat, "monotonic", lambda: clock[0])
    for _ in islice(heat.round_numbers(rounds, deadline), 100):
        clock[0] += 10
    assert clock[0] == 10 * taken


def test_outputs_that_differ_in_value_shape_or_number_do_not_agree():
    x = np.ones(4, np.float32)
    assert difference([x, 1.5 * x], [x, x]) == pytest.approx(0.5)
    for wrong in ([x * np.nan], [x[None]], [x, x]):
        assert difference(wrong, [x]) == 1


def test_a_run_measures_and_checks_every_runtime_that_has_the_model(workload, tmp_path):
    without_a_model = replace(PEERS["paddle"], package="pytest")  # which is sure to be installed
    contestants = ebb_on(), PEERS["onnxruntime"], without_a_model
    results = schedule.measure(plan(workload, *contestants), tmp_path / "saved.json")
    assert read_results(tmp_path / "saved.json") == results
    assert results.runtimes() == [EBB, "ONNX Runtime"]
    assert results.flops == {"Small": 2 * (30 * 6 * 2 * 3 + 30 * 6 * 5 * 2 + 60 * 7 * 5)}
    assert len(results.series) == 4
    for one in results.series:
        assert (len(one.ms), len(one.repeated_ms)) == (2, 2 if one.mode == STREAM else 0)
        assert one.peak_mib[0] >= one.resident_mib[0] > 0
        assert one.difference[0] < 1e-6


def test_a_runtime_that_fails_is_named_with_its_own_message(workload, tmp_path):
    with pytest.raises(BenchmarkError, match=r"(?s)^Ebb on absent, running Small, ended.*'absent'"):
        schedule.measure(plan(workload, ebb_on("absent")), tmp_path / "saved.json")


def test_a_peer_that_is_not_installed_says_what_to_do():
    with pytest.raises(BenchmarkError, match="OpenVINO is not installed: run tools/setup.sh peers"):
        replace(PEERS["openvino"], package="no-such-package").version()


def test_the_peak_program_names_its_instructions_and_refuses_bad_counts():
    program = support.BUILD_DIR / "bin/fma_peak"
    report = json.loads(subprocess.check_output([program, "2"]))
    assert report["instructions"] in ("AVX-512", "AVX2", "128-bit")
    for count in ("0", "2x", "1025"):
        done = subprocess.run([program, count], capture_output=True, text=True)
        assert (done.returncode, done.stderr[:23]) == (2, "usage: fma_peak THREADS")

"""What `ebb plan` states, and when it refuses."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

from support import BUILD_DIR, ebb, ebb_json, make_model, model_file
from tiling_support import WHOLE

MIB = 1 << 20


@pytest.fixture
def model(tmp_path):
    """At 1024 rows, x and `turned` have 1 MiB each, and `wide` has 3."""
    nodes = [
        make_node("Transpose", ["x"], ["turned"], name="turn"),
        make_node("Concat", ["turned"] * 3, ["wide"], name="widen", axis=0),
        make_node("ReduceMax", ["wide"], ["y"], name="reduce"),
    ]
    return model_file(make_model(nodes, {"x": (np.float32, ["rows", 256])}, ["y"]), tmp_path)


def test_the_plan_has_each_step_and_the_tensors_at_the_peak(model):
    plan = ebb_json("plan", model, "--shape", "1024x256", "--backends", "ref")
    assert (plan["exact"], plan["unknown_from_node"], plan["fits"]) == (True, None, True)
    assert [(step["name"], step["activation_bytes"]) for step in plan["steps"]] == [
        ("turn", MIB),
        ("widen", 4 * MIB),
        ("reduce", 3 * MIB + 4),
    ]
    assert (plan["peak_node"]["name"], plan["largest_live_bytes"]) == ("widen", 4 * MIB)
    assert [
        (t["name"], t["shape"], t["bytes"], t["node"]["name"]) for t in plan["peak_tensors"]
    ] == [
        ("wide", [768, 1024], 3 * MIB, "widen"),
        ("turned", [256, 1024], MIB, "turn"),
    ]
    assert sum(plan["purpose_bytes"].values()) == plan["run_peak_bytes"] == plan["peak_bytes"]


def test_people_are_shown_the_peak_and_what_makes_it(model):
    done = ebb("plan", model, "--shape", "1024x256", "--memory-limit", "8M")
    assert (done.returncode, done.stderr) == (0, "")
    assert "8.0 MiB: the request fits" in done.stdout
    assert "Tensors alive at Concat 'widen':" in done.stdout
    assert "3.0 MiB  wide: float32 [768, 1024]" in done.stdout


@pytest.mark.parametrize("command", ["plan", "run"])
def test_the_least_limit_is_enough_and_a_byte_less_is_not(model, backend, command):
    flags = [model, "--shape", "1024x256", "--backends", backend]
    least = ebb_json("plan", *flags)["least_limit_bytes"]
    assert ebb_json(command, *flags, "--memory-limit", least)["peak_bytes"] <= least
    assert ebb(command, *flags, "--memory-limit", least - 1).returncode == 4


def test_under_a_limit_kernels_get_their_least_workspace_before_a_request_is_refused(tmp_path):
    nodes = [make_node("Neg", ["x"], ["y"])]
    model = model_file(make_model(nodes, {"x": (np.float32, [256])}, ["y"]), tmp_path)
    flags = [model, "--shape", "256", "--plugin", BUILD_DIR / "tests/plugins/faulty.so"]
    flags += ["--set", "faulty.fault=wants_workspace"]
    free = ebb_json("plan", *flags)
    assert free["least_limit_bytes"] < 8 * MIB < 32 * MIB < free["workspace_bytes"]
    flags += ["--memory-limit", "8M"]
    limited = ebb_json("plan", *flags)
    assert 0 < limited["workspace_bytes"] < ebb_json("run", *flags)["peak_bytes"] < 8 * MIB


@pytest.mark.parametrize("limit", ["memory.limit=2M", "model.memory_limit=2M", "memory.limit=1K"])
def test_over_a_limit_the_figures_are_printed_and_the_exit_code_is_4(model, limit):
    done = ebb("plan", model, "--shape", "1024x256", "--set", limit, *WHOLE, "--json")
    plan = json.loads(done.stdout)
    assert (done.returncode, plan["fits"]) == (4, False)
    assert plan["limit_bytes"] < 4 * MIB < plan["least_limit_bytes"]
    assert "over the limit" in done.stderr


def test_a_request_larger_than_the_machine_is_planned_without_memory(model):
    plan = ebb_json("plan", model, "--shape", f"{1 << 34}x256", *WHOLE)
    assert (plan["largest_live_bytes"], plan["fits"]) == (64 << 40, False)
    assert ebb_json("plan", model, "--shape", f"{1 << 34}x256")["largest_live_bytes"] < 8 << 30


def test_of_ranges_the_largest_request_is_planned(model):
    assert ebb_json("plan", model, "--shape", "10..100/32x256")["inputs"][0]["shape"] == [74, 256]


def test_the_plan_names_the_node_where_shapes_begin_to_depend_on_data(tmp_path):
    nodes = [make_node("Neg", ["x"], ["a"]), make_node("NonZero", ["a"], ["y"], name="find")]
    path = model_file(make_model(nodes, {"x": (np.float32, [100])}, ["y"]), tmp_path)
    plan = ebb_json("plan", path)
    assert (plan["exact"], plan["unknown_from_node"]["name"]) == (False, "find")
    assert plan["peak_bytes"] <= ebb_json("run", path)["peak_bytes"]
    assert "known up to    NonZero 'find'" in ebb("plan", path).stdout


def test_values_that_decide_a_shape_are_read_from_a_file(tmp_path):
    nodes = [make_node("ConstantOfShape", ["size"], ["y"])]
    path = model_file(make_model(nodes, {"size": (np.int64, [2])}, ["y"]), tmp_path)
    np.save(tmp_path / "size.npy", np.array([512, 512]))
    assert not ebb_json("plan", path)["exact"]
    plan = ebb_json("plan", path, "-i", tmp_path / "size.npy")
    assert (plan["exact"], plan["largest_live_bytes"]) == (True, MIB)


def test_a_shape_that_the_model_cannot_take_is_a_bad_input(model):
    done = ebb("plan", model, "--shape", "4x255")
    assert (done.returncode, done.stdout) == (3, "")
    assert "'x'" in done.stderr

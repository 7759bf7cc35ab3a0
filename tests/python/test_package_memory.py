"""The Python package: limits, plans, figures and trim."""

import gc
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import ebb
from package_support import built_model, resident_bytes

MIB = 1 << 20
LARGE = (1, 80, 20_000)  # for the upsampler, over 60 MiB of activations


def upsampler(**options):
    runtime = ebb.Runtime({"memory.release_after": "never"}, backends=["simd"], **options)
    return runtime.load(built_model("upsampler"), {"passes.disable": "tile"}, name="vocoder")


def test_a_plan_states_the_peak_that_the_run_then_has():
    model = upsampler()
    plan = model.plan({"mel": LARGE})
    assert model.runtime.memory().peak_bytes < 2 * MIB
    model.run(np.ones(LARGE, np.float32))
    assert plan.exact
    assert plan.peak_bytes == pytest.approx(model.runtime.memory().peak_bytes, rel=0.01)
    assert sum(plan.purpose_bytes.values()) == plan.peak_bytes == plan.devices[0].peak_bytes
    largest = max(plan.peak_tensors, key=lambda tensor: tensor.bytes)
    assert (largest.node.op, largest.dtype) == ("Resize", np.float32)
    assert largest.bytes == 4 * np.prod(largest.shape) == 4 * 8 * 96 * LARGE[2]
    (step,) = (step for step in plan.steps if step.node == plan.peak_node)
    assert step.activation_bytes >= largest.bytes


def test_a_plan_says_which_steps_run_in_tiles():
    model = ebb.Runtime(backends=["simd"], memory_limit="16M").load(built_model("upsampler"))
    (resize,) = (step for step in model.plan(LARGE).steps if step.node.op == "Resize")
    assert resize.region > 0 and resize.axis == 2 and resize.tile_count > 4
    assert model.run(np.ones(LARGE, np.float32))[0].shape == (1, 1, 96 * LARGE[2])


def test_a_plan_names_the_node_where_knowledge_ends():
    with ebb.Runtime(backends=["ref"]) as runtime:
        plan = runtime.load(built_model("selective")).plan((100,))
    assert (plan.exact, plan.unknown_from_node.op) == (False, "NonZero")


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"mel": (1, 80, -1)}, "input 'mel': dim 2 is negative"),
        ({"mel": (1,) * 40}, "rank 40"),
        ({"mel": (1, 81, 5)}, "'mel' has shape"),
        ({"mell": (1, 80, 5)}, "did you mean 'mel'"),
    ],
)
def test_an_unfit_shape_is_refused(inputs, complaint):
    with pytest.raises(ebb.InputError, match=complaint):
        upsampler().plan(inputs)


def test_a_refusal_carries_the_figures_and_leaves_the_model_usable():
    model = upsampler(memory_limit="16M")
    with pytest.raises(MemoryError, match="Resize|ReduceMax") as caught:
        model.run(np.ones(LARGE, np.float32))
    assert isinstance(caught.value, ebb.MemoryLimitError)
    assert caught.value.limit_bytes == 16 * MIB
    assert caught.value.needed_bytes == model.plan(LARGE).least_run_limit_bytes
    assert model.run(np.ones((1, 80, 10), np.float32))[0].shape == (1, 1, 960)


def test_the_least_limit_of_a_plan_is_enough():
    model = upsampler(memory_limit=upsampler().plan(LARGE).least_limit_bytes)
    assert model.run(np.ones(LARGE, np.float32))[0].shape == (1, 1, 96 * LARGE[2])


def test_a_model_has_a_limit_of_its_own():
    runtime = ebb.Runtime(backends=["simd"])
    with pytest.raises(ebb.MemoryLimitError) as caught:
        runtime.load(built_model("upsampler"), memory_limit="4M").run(np.ones(LARGE, np.float32))
    assert caught.value.limit_bytes == 4 * MIB


def test_threads_take_turns_under_the_limit_while_another_trims():
    model = upsampler(memory_limit="32M")
    request = np.ones((1, 80, 5_000), np.float32)
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(model.run, request) for _ in range(12)]
        for run in runs:
            model.runtime.trim(caches=True)
            assert run.result()[0].shape == (1, 1, 480_000)
    assert 16 * MIB < model.runtime.memory().peak_bytes <= 32 * MIB


@pytest.mark.release
def test_trim_gives_pages_back_to_the_system():
    model = upsampler()
    request = np.ones(LARGE, np.float32)
    idle = resident_bytes()
    model.run(request)
    held = model.runtime.memory().current_bytes
    assert resident_bytes() > idle + 50 * MIB
    assert model.runtime.trim() == held - model.runtime.memory().current_bytes > 50 * MIB
    assert resident_bytes() < idle + 4 * MIB


@pytest.mark.release
def test_a_result_holds_its_pages_until_its_last_view_goes():
    model = ebb.Runtime({"memory.release_after": 0}).load(built_model("doubled"))
    request = np.ones(8 * MIB, np.float32)
    model.run(request[:8])
    idle = resident_bytes()
    view = model.run(request)[0][-2:]
    assert model.runtime.close() == 0
    assert resident_bytes() > idle + 24 * MIB
    assert view.tolist() == [2, 2]
    del view
    assert resident_bytes() < idle + 4 * MIB


@pytest.mark.release
def test_calls_and_their_failures_leak_nothing():
    runtime = ebb.Runtime(backends=["simd"])
    model = runtime.load(built_model("pair"))
    source = built_model("pair").read_bytes()
    left = np.ones((2, 2), np.float32)

    def work(rounds):
        for _ in range(rounds):
            model.run({"left": left, "right": left}, out={"total": left.copy()})
            model.plan([(2, 2), left])
            runtime.load(source).close()
            runtime.accounts()
            runtime.backends()
            with pytest.raises(ebb.InputError):
                model.run({"left": left})

    def held_after(rounds):
        work(rounds)
        gc.collect()
        return resident_bytes(), sys.getallocatedblocks(), sys.getrefcount(left)

    # A leak grows in every stretch. The interpreter takes a new arena of 1 MiB only now and then.
    resident, blocks, references = np.diff([held_after(1000) for _ in range(5)], axis=0).min(axis=0)
    assert resident < 32 * 1024
    assert blocks < 100
    assert references == 0


def test_the_figures_agree_in_every_form():
    model = upsampler(memory_limit="64M")
    runtime = model.runtime
    others = [runtime.load(built_model("pair"), name=f"{n:0200}") for n in range(50)]  # a long text
    usage, accounts = runtime.memory(), runtime.accounts()
    assert usage.limit_bytes == 64 * MIB
    assert sum(usage.purpose_bytes.values()) == usage.current_bytes <= usage.peak_bytes

    models = {account.name: account for account in accounts if account.kind == "model"}
    assert len(models) == 1 + len(others)
    assert models["vocoder"].purpose_bytes["weights"] > 0
    assert models["vocoder"].limit_bytes is None
    assert json.loads(runtime.memory_text("json"))["current_bytes"] == usage.current_bytes
    families = text_string_to_metric_families(runtime.memory_text("prometheus"))
    (current,) = (family for family in families if family.name == "ebb_memory_current_bytes")
    assert [sample.value for sample in current.samples] == [
        account.current_bytes for account in [usage, *accounts]
    ]
    with pytest.raises(ValueError, match="'json' or 'prometheus'"):
        runtime.memory_text("xml")

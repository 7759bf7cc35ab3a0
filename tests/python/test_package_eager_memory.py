"""Eager mode: what holds memory and what gives it back, with the garbage collector off."""

import json
import os
import weakref

import numpy as np
import pytest

import ebb
import ebb.functional as F
import support
import tabnet
from eager_support import held_bytes, no_collector
from package_support import resident_bytes, script
from tabnet import sparsemax

MIB = 1 << 20


@pytest.fixture
def runtime():
    with no_collector():
        runtime = ebb.Runtime(backends=["simd", "ref"], threads=1, memory_limit="32M")
        yield runtime
        runtime.close()


STEPS = """
    import gc, json, sys
    gc.disable()
    import ebb, tabnet
    from processes import status_mib

    runtime = ebb.Runtime(threads=1)
    ebb.manual_seed(0)
    model = tabnet.TabNet(runtime)
    optimizer = ebb.optim.Adam(model.parameters())
    x, labels = ebb.rand(4, 64, runtime=runtime), ebb.randint(0, 10, 4, runtime=runtime)
    step = {
        "predict": lambda: model(x),
        "no_grad": ebb.no_grad(lambda: model(x)),
        "train": lambda: tabnet.train_step(model, optimizer, x, labels),
    }[sys.argv[1]]

    def after(steps):
        for _ in range(steps):
            step()
        return {
            "tensors": sum(holder.bytes for holder in runtime.holders()),
            "ledger": runtime.memory().current_bytes,
            "peak": runtime.memory().peak_bytes,
            "resident": int(status_mib("RssAnon") * 2**20),  # files' pages come and go
            "objects": sys.getallocatedblocks(),
        }

    after(50)
    print(json.dumps([after(50), after(int(sys.argv[2]))]))
"""


@pytest.mark.release
@pytest.mark.parametrize("steps", [500, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("work", ["predict", "no_grad", "train"])
def test_memory_is_flat_over_the_examples_steps(work, steps):
    folders = support.PACKAGE_DIR, support.ROOT / "examples", support.ROOT / "tools" / "python"
    path = {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    before, after = json.loads(script(STEPS, work, steps, env=path))
    print(work, steps, before, after)
    assert after["tensors"] == before["tensors"]
    assert after["ledger"] <= before["peak"]  # the pool may have ebbed just before
    assert after["resident"] - before["resident"] < 256 * 1024
    assert after["objects"] - before["objects"] < 300  # the interpreter's own free lists


@pytest.mark.parametrize("keep", [ebb.Tensor.numpy, ebb.Tensor.detach])
def test_kept_values_keep_only_their_own_bytes(runtime, keep):
    model, x = tabnet.TabNet(runtime), ebb.rand(64, 64, runtime=runtime)
    before = held_bytes(runtime)
    whole = model(x)
    assert held_bytes(runtime) - before > MIB / 2
    del whole
    kept = [keep(model(x)) for _ in range(40)]
    own = np.asarray(kept[0]).nbytes
    each = (held_bytes(runtime) - before) / len(kept)
    assert each == 0 if keep is ebb.Tensor.numpy else own <= each < own * 1.125 + 256


@pytest.mark.release
@pytest.mark.parametrize("keep", [ebb.Tensor.numpy, ebb.Tensor.detach])
def test_kept_values_take_little_more_resident_memory_than_their_own(runtime, keep):
    model, x = tabnet.TabNet(runtime), ebb.rand(64, 64, runtime=runtime)
    own = np.asarray(keep(model(x))).nbytes
    before = resident_bytes()
    kept = [keep(model(x)) for _ in range(300)]
    assert resident_bytes() - before < len(kept) * (own + 2048) + MIB


def test_kept_tensors_meet_the_limit_with_an_error_that_says_who_holds_it(runtime):
    model, x = tabnet.TabNet(runtime), ebb.rand(64, 64, runtime=runtime)
    kept = []
    with pytest.raises(ebb.MemoryLimitError, match="sparsemax.*saved.*no_grad") as caught:
        for _ in range(100):
            kept.append(model(x))
    assert caught.value.limit_bytes == 32 * MIB >= runtime.memory().peak_bytes
    del caught
    kept.clear()
    with ebb.no_grad():
        kept += [model(x) for _ in range(50)]


def test_the_report_groups_tensors_by_what_keeps_them(runtime):
    assert runtime.holders() == []
    x = ebb.rand(256, 256, runtime=runtime, requires_grad=True)
    results = [sparsemax.apply(x).sum() for _ in range(3)]
    doubled = x.detach().repeat(2, 1)
    found = [(h.name, h.saved, h.tensor_count, h.bytes // (MIB // 4)) for h in runtime.holders()]
    assert found[:3] == [
        ("sparsemax", True, 3, 3),
        ("Tile", False, 1, 2),
        ("(created)", False, 1, 1),
    ]
    del results, doubled
    assert [holder.name for holder in runtime.holders() if holder.tensor_count] == ["(created)"]


def test_the_default_runtime_has_a_report_too(fresh_default_runtime):
    x = ebb.zeros(1000)
    assert ebb.holders()[0].bytes >= 4 * len(x)


def test_a_function_that_keeps_its_input_and_output_everywhere_is_freed_at_once(runtime):
    class Note:
        pass

    class Hoarder(ebb.Function):
        @staticmethod
        def forward(ctx, x, note):
            ctx.x, ctx.output, ctx.note = x, x.exp(), note
            ctx.save_for_backward(x, ctx.output)
            return ctx.output

        @staticmethod
        def backward(ctx, grad):
            ctx.saved, ctx.grad = ctx.saved_tensors, grad
            return grad * ctx.output, None

    x = ebb.zeros(1000, runtime=runtime, requires_grad=True)
    before = held_bytes(runtime)
    for passes in (None, "keep", "free"):
        note = Note()
        gone = weakref.ref(note)
        y = Hoarder.apply(x + 1, note).sum()
        del note
        if passes:
            y.backward(retain_graph=passes == "keep")
        assert (gone() is None) == (passes == "free")
        del y
        x.grad = None
        assert gone() is None and held_bytes(runtime) == before


def test_backward_frees_as_it_goes(runtime):
    seen = []

    class Probe(ebb.Function):
        forward = staticmethod(lambda ctx, x: x)
        backward = staticmethod(lambda ctx, grad: seen.append(held_bytes(runtime)) or grad)

    y = ebb.rand(MIB // 4, runtime=runtime, requires_grad=True)
    for _ in range(8):
        y = Probe.apply(y).tanh()
    y.sum().backward()
    assert np.round(np.diff(seen) / MIB).tolist()[1:] == [-1] * 6


def test_a_failed_backward_leaves_nothing_behind(runtime):
    class Broken(ebb.Function):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * 2)
        backward = staticmethod(lambda ctx, grad: ctx.saved_tensors[1])

    x = ebb.rand(1000, runtime=runtime, requires_grad=True)
    before = held_bytes(runtime)
    try:
        Broken.apply(x.exp()).exp().sum().backward()
    except IndexError:
        assert held_bytes(runtime) > before  # the traceback has its frames
    assert held_bytes(runtime) == before


def test_trim_gives_back_the_pool(runtime):
    F.relu(ebb.zeros(MIB, runtime=runtime))
    assert runtime.trim() >= 8 * MIB
    assert runtime.memory().purpose_bytes["eager"] < 64 * 1024


LONG_TAPE = """
    import gc, sys, threading, ebb
    gc.disable()
    runtime = ebb.Runtime(backends=["ref"], threads=1)

    class Same(ebb.Function):
        forward = staticmethod(lambda ctx, x, *kept: setattr(ctx, "kept", kept) or x)

    start = ebb.zeros(1, runtime=runtime, requires_grad=True)
    link = {
        "ops": ebb.neg,
        "functions": Same.apply,
        "attributes": lambda y: Same.apply(start, [y]),  # each tape is held by the next one's ctx
    }[sys.argv[1]]

    def work():
        before, y = runtime.holders(), start
        for _ in range(int(sys.argv[2])):
            y = link(y)
        grown = runtime.holders()[0].bytes
        del y
        print(grown > 50 * int(sys.argv[2]), runtime.holders() == before)

    threading.stack_size(512 * 1024)
    threading.Thread(target=work).start()
"""


@pytest.mark.release
@pytest.mark.parametrize(
    ("links", "count"),
    [
        ("ops", 100_000),
        ("functions", 30_000),
        ("attributes", 30_000),
        pytest.param("ops", 1_000_000, marks=pytest.mark.slow),
        pytest.param("functions", 1_000_000, marks=pytest.mark.slow),
    ],
)
def test_dropping_a_long_tape_does_not_overflow_a_small_stack(links, count):
    assert script(LONG_TAPE, links, count) == "True True\n"

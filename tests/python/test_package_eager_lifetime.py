"""Eager mode: threads, closing, backends that come and go, fork and the interpreter's exit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ebb
from eager_support import leaf, no_collector
from package_support import built_model, built_plugin, is_mapped, script
from tabnet import sparsemax


def remote_runtime() -> ebb.Runtime:
    return ebb.Runtime({"runtime.plugins": [built_plugin("remote")]}, backends=["remote", "ref"])


def test_a_closed_runtimes_tensors_can_be_read_but_not_used():
    with ebb.Runtime(backends=["ref"]) as runtime:
        x = ebb.ones(2, runtime=runtime, requires_grad=True)
        optimizer = ebb.optim.SGD([x])
        y = (x * 3).sum()
        y.backward(retain_graph=True)
    assert (x.shape, y.item(), x.grad.tolist()) == ((2,), 6, [3, 3])
    assert repr(x) == "tensor([1., 1.], requires_grad=True)"
    calls = x.exp, x.detach, y.backward, optimizer.step, runtime.holders
    for call in (*calls, lambda: ebb.ones(1, runtime=runtime), lambda: sparsemax.apply(x)):
        with pytest.raises(ebb.ClosedError, match="the runtime is closed"):
            call()


def test_a_runtime_whose_tensors_are_gone_closes_with_an_empty_ledger():
    runtime = ebb.Runtime(backends=["simd", "ref"])
    sparsemax.apply(ebb.rand(3, 4, runtime=runtime, requires_grad=True))[0, 0].backward()
    assert runtime.close() == 0


def test_a_function_may_close_the_runtime_during_backward():
    class Closing(ebb.Function):
        forward = staticmethod(lambda ctx, x: x)
        backward = staticmethod(lambda ctx, grad: (runtime.close(), grad)[1])

    runtime = ebb.Runtime(backends=["ref"])
    x = ebb.ones(1, runtime=runtime, requires_grad=True)
    Closing.apply(x * 2).backward()
    assert x.grad.item() == 2


def test_unloading_a_backend_waits_only_for_tensors():
    with remote_runtime() as runtime:
        y = ebb.tensor([-1.0, 2.0], runtime=runtime).relu()
        with pytest.raises(ebb.InUseError):
            runtime.unload_backend("remote")
        assert y.tolist() == [0, 2]
        del y
        runtime.unload_backend("remote")
        assert ebb.tensor([-3.0], runtime=runtime).relu().item() == 0


def test_the_last_tensor_takes_its_runtime_with_it():
    plugin = built_plugin("sample")
    with no_collector():
        runtime = ebb.Runtime({"runtime.plugins": [plugin]}, backends=["sample", "ref"])
        y = ebb.call("org.example.Twice", [1.0], scale=2.0, runtime=runtime)
        del runtime
        assert ebb.call("org.example.Twice", y, scale=3.0).tolist() == [1, 2, 3, 6] and is_mapped(
            plugin
        )
        del y
        assert not is_mapped(plugin)


def test_tensors_of_two_runtimes_do_not_mix():
    with ebb.Runtime(backends=["ref"]) as other:
        x, y = leaf([1.0]), ebb.ones(1, dtype=np.float64, runtime=other)
        for call in (lambda: x + y, lambda: x.backward(y), lambda: y.copy_(x)):
            with pytest.raises(ebb.InputError, match="different runtimes"):
                call()
        assert (ebb.tensor(x, runtime=other) + y).item() == 2


def test_no_grad_belongs_to_its_thread():
    x, shared, both_ready = leaf([1.0]), ebb.no_grad(), threading.Barrier(2)

    def work(mode):
        with mode:
            both_ready.wait()
            result = (x * 2).requires_grad
            both_ready.wait()
        return result, (x * 2).requires_grad

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [shared, ebb.enable_grad()])) == [(False, True), (True, True)]
        assert list(pool.map(work, [shared, shared])) == [(False, True)] * 2


def test_threads_add_to_one_leafs_gradient_and_drop_each_others_tapes():
    x = leaf([[0.5, 0.25, -3]])

    def work(_):
        y = sparsemax.apply(x)[0, 0]
        y.backward(retain_graph=True)
        return y

    with ThreadPoolExecutor(4) as pool:
        assert all(y.item() == 0.625 for y in pool.map(work, range(200)))
    assert x.grad.tolist() == [[100, -100, 0]]


def test_closing_races_with_training():
    def keep_training(x):
        with pytest.raises(ebb.ClosedError):
            while True:
                sparsemax.apply(x).sum().backward()

    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            runtime = ebb.Runtime(backends=["ref"])
            x = ebb.rand(2, 3, runtime=runtime, requires_grad=True)
            workers = [pool.submit(keep_training, x) for _ in range(3)]
            while x.grad is None:
                assert not any(worker.done() for worker in workers)
            runtime.close()
            for worker in workers:
                worker.result()


WAITING = """
    import os, sys, threading, warnings, ebb
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
    x = ebb.ones(300, 300, requires_grad=True)
    inside = threading.Event()

    class Waiting(ebb.Function):
        forward = staticmethod(lambda ctx, x: x)
        backward = staticmethod(lambda ctx, grad: inside.set() or threading.Event().wait())

    class Same(ebb.Function):
        forward = backward = staticmethod(lambda ctx, x: x)

    def start(work):
        threading.Thread(target=work, daemon=True).start()

    def train():
        while True:
            Same.apply(x @ x).sum().backward()

    def in_child(work):
        if os.fork() == 0:
            work()
            sys.exit()
        print(os.wait()[1], flush=True)

    start(lambda: Waiting.apply(x).sum().backward())
    inside.wait()
"""
SIMD = {"EBB_BACKENDS": "simd,ref"}


def test_the_interpreter_exits_under_daemon_threads_in_backward():
    code = """
    start(train), start(train)
    while x.grad is None:
        pass
    kept = Same.apply(x)
    print("done")
    """
    assert script(WAITING + code, env=SIMD) == "done\n"


def test_a_child_goes_on_if_other_threads_were_only_in_a_functions_python():
    code = """
    y = Same.apply(x @ x).sum()
    in_child(lambda: y.backward() or print(x.grad[0, 0].item()))
    print(x.grad)
    """
    assert script(WAITING + code, env=SIMD).split() == ["600.0", "0", "None"]


def test_a_childs_first_small_op_on_a_device_may_have_to_make_way():
    code = """
        import os, sys, warnings, ebb
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        settings = {"runtime.plugins": [sys.argv[1]], "memory.release_after": "never"}
        runtime = ebb.Runtime(settings, backends=["remote", "ref"], memory_limit="256K")
        kept = [ebb.ones(1000, runtime=runtime).relu()]
        if os.fork() == 0:
            try:
                while True:
                    kept.append(kept[0].relu())
            except ebb.MemoryLimitError:
                os._exit(0)
        print(os.wait()[1])
    """
    assert script(code, built_plugin("remote")) == "0\n"


@pytest.mark.release  # the sanitizer's allocator may be locked at the fork, and then stays so
def test_a_child_forked_during_a_call_is_told_so_and_can_make_new_tensors():
    code = """
    endless = ebb.load(sys.argv[1])
    kept = [Same.apply(x), ebb.optim.SGD([x])]
    start(lambda: endless.run([[1.0] * 9999]))
    while not endless.runtime.memory().purpose_bytes["activations"]:
        pass

    def work():
        for call in (x.exp, x.numpy):
            try:
                call()
            except ebb.ClosedError as error:
                print("forked while another thread" in str(error))
        kept.clear()
        print(ebb.ones(2).sum().item())

    in_child(work)
    """
    printed = script(WAITING + code, built_model("endless"), env=SIMD)
    assert printed.split() == ["True", "True", "2.0", "0"]

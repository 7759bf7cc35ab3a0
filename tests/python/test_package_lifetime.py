"""The Python package: closing, garbage collection, fork and the interpreter's exit."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import ebb
from package_support import built_model, built_plugin, is_mapped, script

ONES = np.ones(1 << 18, np.float32)


def test_what_is_closed_says_so_and_results_stay():
    with ebb.Runtime(backends=["ref"]) as runtime:
        model = runtime.load(built_model("doubled"))
        (result,) = model.run(ONES)
    assert (result == 2).all()
    assert model.inputs[0].name == "x"
    for call in (model.run, model.plan):
        with pytest.raises(ebb.ClosedError, match="the model is closed"):
            call(ONES)
    for call in (runtime.memory, runtime.trim, runtime.backends, lambda: runtime.load(b"")):
        with pytest.raises(ebb.ClosedError, match="the runtime is closed"):
            call()
    model.close()
    assert runtime.close() == 0


def test_a_load_that_a_close_overtakes_leaves_no_model(monkeypatch):
    def close_first(*arguments):
        runtime.close()
        return ebb.Model(*arguments)

    plugin = built_plugin("remote")
    runtime = ebb.Runtime({"runtime.plugins": [plugin]})
    monkeypatch.setattr("ebb._runtime.Model", close_first)
    with pytest.raises(ebb.ClosedError, match="the runtime is closed"):
        runtime.load(built_model("doubled"))
    assert not is_mapped(plugin)


def test_logging_may_ask_for_the_default_runtime_while_it_is_made():
    code = """
        import faulthandler, logging, ebb
        faulthandler.dump_traceback_later(120, exit=True)
        seen = set()
        logging.getLogger("ebb").setLevel(logging.INFO)
        logging.getLogger("ebb").addFilter(lambda record: seen.add(ebb.default_runtime()))
        runtime = ebb.default_runtime()
        print(seen == {runtime})
    """
    assert script(code) == "True\n"


def test_dropping_a_model_frees_it_without_the_collector():
    runtime = ebb.Runtime(backends=["ref"])
    empty = runtime.memory().current_bytes
    gc.disable()
    try:
        runtime.load(built_model("doubled")).run(ONES)
        assert runtime.memory().current_bytes == empty
    finally:
        gc.enable()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("in_cycles", [False, True])
def test_objects_may_go_in_any_order(order, in_cycles):
    plugin = built_plugin("remote")
    runtime = ebb.Runtime({"runtime.plugins": [plugin]}, backends=["remote"], threads=2)
    model = runtime.load(built_model("doubled"), {"model.device_outputs": "all"})
    held = [[runtime], [model], model.run(ONES)]
    gone = weakref.ref(runtime)
    del runtime, model
    for position in order:
        assert is_mapped(plugin)
        if held[1]:
            held[1][0].run(ONES[:4])
        if held[2]:
            assert (held[2][0].numpy() == 2).all()
        if in_cycles:
            held[position].append(held[position])
        held[position] = []
        gc.collect()
    assert gone() is None
    assert not is_mapped(plugin)


def test_closing_during_another_threads_run_takes_effect_after_it():
    plugin = built_plugin("sample")
    runtime = ebb.Runtime({"runtime.plugins": [plugin]}, backends=["ref"])
    model = runtime.load(built_model("endless"))
    token = ebb.CancelToken()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(model.run, ONES, cancel=token, timeout=60)
        while not runtime.memory().purpose_bytes["activations"]:
            assert not run.done()
        assert runtime.close() > 0
        assert is_mapped(plugin) and not run.done()
        token.cancel()
        assert isinstance(run.exception(), ebb.CancelledError)
    assert not is_mapped(plugin)


def test_closing_races_with_every_other_call():
    def keep_calling(call):
        with pytest.raises(ebb.ClosedError):
            while True:
                call()

    source = built_model("doubled").read_bytes()
    with ThreadPoolExecutor(5) as pool:
        for _ in range(20):
            runtime = ebb.Runtime(backends=["simd"], threads=2)
            model = runtime.load(source)
            calls = [partial(model.run, ONES), partial(model.plan, ONES), runtime.accounts]
            calls += [runtime.trim, partial(runtime.load, source)]
            callers = [pool.submit(keep_calling, call) for call in calls]
            model.run(ONES)
            runtime.close()
            for caller in callers:
                caller.result()


def test_the_interpreter_exits_under_daemon_threads_that_are_running(backend):
    code = """
        import atexit, sys, threading, numpy as np, ebb
        runtime = ebb.Runtime(backends=[sys.argv[1]], threads=2)
        endless, convnet = map(runtime.load, sys.argv[2:])
        ready = threading.Barrier(4)

        def forever(call):
            ready.wait()
            for size in range(8, 10**9):
                call(np.ones((1, 3, 8 + size % 90, 40), np.float32))

        calls = convnet.run, lambda x: endless.run(x.ravel()), lambda _: runtime.load(sys.argv[3])
        for call in calls:
            threading.Thread(target=forever, args=(call,), daemon=True).start()
        ready.wait()
        kept = convnet.run(np.ones((1, 3, 64, 64), np.float32))
        atexit.register(lambda: print(convnet.run(np.ones((1, 3, 8, 8), np.float32))[0].shape))
    """
    assert script(code, backend, built_model("endless"), built_model("convnet")) == "(1, 10)\n"


def test_a_destructor_may_run_a_model_as_the_interpreter_exits():
    code = """
        import os, sys, numpy as np, ebb

        class Late:
            def __init__(self):
                self.model, self.request = ebb.load(sys.argv[1]), np.ones(1, np.float32)
                self.write, self.cycle = os.write, self

            def __del__(self):
                self.write(1, b"%d" % self.model.run(self.request)[0][0])

        late = Late()
    """
    assert script(code, built_model("doubled"), env={"EBB_BACKENDS": "ref"}) == "2"


FORK = """
    import os, sys, threading, warnings, numpy as np, ebb
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
    request = np.ones((1, 3, 64, 64), np.float32)
    model = ebb.load(sys.argv[1])
    (expected,) = model.run(request)

    def in_child(work):
        if os.fork() == 0:
            work()
            sys.exit()
        print(os.wait()[1], flush=True)
"""


def test_a_child_forked_between_calls_goes_on_with_the_same_model():
    code = """
    in_child(lambda: print((model.run(request)[0] == expected).all(), model.runtime.close()))
    in_child(lambda: None)
    print((model.run(request)[0] == expected).all())
    """
    printed = script(FORK + code, built_model("convnet"), env={"EBB_BACKENDS": "simd"})
    assert printed.split() == ["True", "0", "0", "0", "True"]


@pytest.mark.release  # the sanitizer's allocator may be locked at the fork, and then stays so
def test_a_child_forked_during_a_run_is_told_so_and_can_load_again():
    code = """
    endless = ebb.load(sys.argv[2])
    model.runtime.trim()
    threading.Thread(target=endless.run, args=([[1.0] * 9999],), daemon=True).start()
    while not model.runtime.memory().purpose_bytes["activations"]:
        pass

    def work():
        try:
            model.run(request)
        except ebb.ClosedError as error:
            print("forked while another thread" in str(error))
        model.runtime.close()
        print((ebb.load(sys.argv[1]).run(request)[0] == expected).all())

    in_child(work)
    in_child(lambda: None)
    """
    models = built_model("convnet"), built_model("endless")
    printed = script(FORK + code, *models, env={"EBB_BACKENDS": "simd"})
    assert printed.split() == ["True", "True", "0", "0"]

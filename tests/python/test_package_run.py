"""The Python package: loading, describing and running models."""

import ast
import logging
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import ebb
import support
from ebb import _native
from package_support import built_model, built_plugin, python, script
from support import assert_matches, make_model, run_ort

LEFT = np.float32([[1, -2], [3, 4]])
RIGHT = np.float32([[1, 1], [-5, 1]])
PAIR = [np.float32([[2, -1], [-2, 5]]), np.float32([[2, 0], [0, 5]])]


@pytest.fixture
def runtime():
    runtime = ebb.Runtime(backends=["simd"])
    yield runtime
    assert runtime.close() == 0


@pytest.fixture
def pair(runtime):
    return runtime.load(built_model("pair"))


def identity(runtime, dtype, shape=None):
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    return runtime.load(make_model(nodes, {"x": (dtype, shape)}, ["y"]).SerializeToString())


def test_a_model_matches_onnx_runtime(backend):
    inputs = {"x": np.random.default_rng(0).normal(size=(2, 3, 9, 12)).astype(np.float32)}
    with ebb.Runtime(backends=[backend]) as runtime:
        model = runtime.load(built_model("convnet"))
        assert backend in {node.backend for node in model.nodes}
        assert_matches(model.run(inputs), run_ort(built_model("convnet"), inputs))


def test_inputs_come_by_name_in_order_or_alone(runtime, pair):
    assert_matches(pair.run({"right": RIGHT, "left": LEFT}), PAIR)
    assert_matches(pair.run([LEFT, RIGHT]), PAIR)
    assert_matches(identity(runtime, np.float32).run(LEFT), [LEFT])


@pytest.mark.parametrize("kind", [str, bytes, bytearray, memoryview])
def test_a_model_loads_from_a_path_or_its_bytes(runtime, kind, tmp_path):
    path = tmp_path / "模型 1.onnx"
    path.write_bytes(built_model("pair").read_bytes())
    model = runtime.load(kind(path if kind is str else path.read_bytes()))
    path.unlink()
    assert_matches(model.run([LEFT, RIGHT]), PAIR)


def test_a_model_describes_itself(runtime):
    nodes = [helper.make_node("Neg", ["x"], ["y"], name="flip")]
    proto = make_model(nodes, {"x": (np.int64, ["batch", None, 3])}, ["y"])
    helper.set_model_props(proto, {"character": "字\n"})
    model = runtime.load(proto.SerializeToString())
    assert model.inputs == (ebb.Port("x", np.dtype(np.int64), ("batch", None, 3), "host"),)
    assert [(port.name, port.dtype) for port in model.outputs] == [("y", np.int64)]
    assert model.metadata["character"] == "字\n"
    assert [(node.name, node.op) for node in model.nodes] == [("flip", "Neg")]
    assert identity(runtime, np.float32).inputs[0].shape is None


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefd", np.longlong, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_and_shape_goes_through(runtime, dtype, shape):
    given = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    (result,) = identity(runtime, dtype).run(given)
    assert (result.dtype, result.shape) == (given.dtype, shape)
    assert result.tobytes() == given.tobytes()


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        misaligned,
        np.ndarray.tolist,
        memoryview,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),  # read-only
    ],
)
def test_an_input_may_have_any_layout(pair, form):
    assert_matches(pair.run([form(LEFT), RIGHT]), PAIR)


def test_neither_inputs_nor_outputs_are_copied(runtime):
    model = runtime.load(built_model("doubled"))
    given = np.ones(1 << 20, np.float32)
    tracemalloc.start()  # NumPy reports its allocations
    try:
        (result,) = model.run(given)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < given.nbytes / 100
    assert not result.flags.owndata
    assert (result == 2).all()


def test_results_share_memory_with_nothing(runtime):
    model = runtime.load(built_model("passed_through"))
    given = np.float32([1, 2, 3])
    expected = [given.copy(), given[None].copy(), np.float32([5, 6]), -given, -given]
    results = model.run(given)
    for position, result in enumerate(results):
        assert_matches(result, expected[position])
        result[...] = 0
    assert_matches(model.run(given), expected)


def test_outputs_land_in_the_callers_arrays(pair):
    own = np.empty((2, 2), np.float32)
    for out in ({"positive": own}, [None, own]):
        own[...] = np.nan
        results = pair.run([LEFT, RIGHT], out=out)
        assert results[1] is own
        assert_matches(results, PAIR)


@pytest.mark.parametrize(
    ("out", "complaint"),
    [
        ({"sum": LEFT}, "no output 'sum', only"),
        ([None], "an entry for each"),
        ({"total": np.empty((2, 4), np.float32)[:, ::2]}, "output 'total': it must be a writable"),
        ({"total": np.frombuffer(bytes(16), np.float32).reshape(2, 2)}, "must be a writable"),
        ({"total": [[0, 0], [0, 0]]}, "must be a writable"),
        ({"total": np.empty((2, 2))}, "is float64"),
        ({"total": np.empty((3, 2), np.float32)}, "total"),
        ({"total": LEFT}, "overlaps"),
    ],
)
def test_an_unfit_output_is_refused(pair, out, complaint):
    with pytest.raises(ebb.InputError, match=complaint):
        pair.run([LEFT, RIGHT], out=out)


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"left": LEFT}, "'right' is missing"),
        ({"left": LEFT, "rigth": RIGHT}, "did you mean 'right'"),
        ([LEFT, RIGHT, RIGHT], "3 inputs were given"),
        ([LEFT.astype(np.float64), RIGHT], "'left' is float64, but the model needs float32"),
        ([LEFT[0], RIGHT], "'left' has shape"),
        ({"left": LEFT.astype(np.complex64), "right": RIGHT}, "'left': Ebb has no type for comp"),
        ({"left": None, "right": RIGHT}, "'left': Ebb has no type for object"),
        ([[[1, 2], [3]], RIGHT], "input 0: it cannot be made an array of float32"),
        ([np.zeros((1,) * 17, np.float32), RIGHT], "rank 17"),
    ],
)
def test_an_unfit_input_is_refused_by_name(pair, inputs, complaint):
    with pytest.raises(ebb.InputError, match=complaint):
        pair.run(inputs)
    assert_matches(pair.run([LEFT, RIGHT]), PAIR)


def test_python_numbers_take_the_inputs_type_unless_they_would_change(runtime):
    model = identity(runtime, np.uint8)
    assert_matches(model.run({"x": 200}), [np.uint8(200)])
    assert_matches(model.run({"x": 2.0}), [np.uint8(2)])
    for unfit in ([1.5], [300], [300.0], [float("nan")], ["1"]):
        with pytest.raises(ebb.InputError, match="array of uint8"):
            model.run({"x": unfit})


def test_arguments_of_the_wrong_kind_are_refused(runtime, pair):
    with pytest.raises(TypeError, match="name must be a str"):
        pair.run({0: LEFT, 1: RIGHT})
    with pytest.raises(ValueError, match="null character"):
        pair.run({"left\0": LEFT, "right": RIGHT})
    with pytest.raises(TypeError, match="CancelToken"):
        pair.run([LEFT, RIGHT], cancel=threading.Event())
    with pytest.raises(ValueError, match="timeout"):
        pair.run([LEFT, RIGHT], timeout=-1)
    with pytest.raises(TypeError, match="bytes-like"):
        runtime.load(None)


def test_each_failure_has_its_exception(runtime):
    with pytest.raises(ebb.ModelError, match="absent.onnx"):
        runtime.load("absent.onnx")
    with pytest.raises(ebb.UnsupportedError, match="Twice"):
        runtime.load(built_model("custom_op"))
    with pytest.raises(ebb.SettingError, match="did you mean 'runtime.threads'"):
        ebb.Runtime({"runtime.thread": 1})
    with pytest.raises(ebb.SettingError, match="cannot be set for one model"):
        runtime.load(built_model("pair"), {"runtime.threads": 1})
    with pytest.raises(ebb.SettingError, match="comma"):
        ebb.Runtime({"runtime.plugin_dirs": ["a,b"]})
    with pytest.raises(ebb.UnavailableError, match="did you mean 'simd'"):
        runtime.load_backend("simb")


def test_an_exception_crosses_processes_with_its_figures():
    error = pickle.loads(pickle.dumps(ebb.MemoryLimitError("too large", 5, 3)))
    assert (type(error), str(error)) == (ebb.MemoryLimitError, "too large")
    assert (error.needed_bytes, error.limit_bytes) == (5, 3)


def test_a_timeout_ends_a_run(runtime, pair):
    with pytest.raises(ebb.DeadlineError) as caught:
        runtime.load(built_model("endless")).run(LEFT[0], timeout=0.01)
    assert isinstance(caught.value, TimeoutError)
    assert_matches(pair.run([LEFT, RIGHT], timeout=float("inf")), PAIR)


def test_python_goes_on_during_a_run_and_can_cancel_it(runtime):
    model = runtime.load(built_model("endless"))
    token = ebb.CancelToken()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(model.run, np.ones(1 << 18, np.float32), cancel=token, timeout=60)
        while not runtime.memory().purpose_bytes["activations"]:
            assert not run.done()
        assert not token.cancelled
        token.cancel()
        assert isinstance(run.exception(), ebb.CancelledError)


def test_ctrl_c_ends_a_run_on_the_main_thread():
    code = """
        import os, signal, sys, threading, ebb
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = ebb.Runtime(backends=["ref"]).load(sys.argv[1])
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.run([[1.0]])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(code, built_model("endless")) == "interrupted\n"


def test_threads_share_a_model(pair):
    def check(number):
        (total, _) = pair.run([np.full((number, 2), number, np.float32)] * 2)
        return total.shape == (number, 2) and (total == 2 * number).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(check, range(400)))


def test_backends_are_listed_loaded_and_unloaded():
    def loaded():
        return [backend.name for backend in runtime.backends() if backend.loaded]

    with ebb.Runtime(backends=["ref"]) as runtime:
        assert {one.name: one.reason for one in runtime.backends()}["simd"] == "not asked for"
        runtime.load_backend(built_plugin("sample"))
        assert loaded() == ["sample", "ref"]
        with runtime.load(built_model("custom_op"), name="holder") as model:
            assert model.run([[1.0]])[0].shape == (2,)
            with pytest.raises(ebb.InUseError, match="holder"):
                runtime.unload_backend("sample")
        runtime.unload_backend("sample")
        assert loaded() == ["ref"]


def test_a_model_has_settings_of_its_own(runtime):
    def ops(**options):
        return {(node.op, node.backend) for node in runtime.load(path, **options).nodes}

    path = built_model("convnet")
    assert ("ebb.FusedConv", "simd") in ops()
    assert "fuse-conv-epilogue" in ebb.passes()
    assert ("Conv", "simd") in ops(settings={"passes.disable": ["fuse-conv-epilogue"]})
    assert "simd" not in {backend for _, backend in ops(backends=["ref"])}


def test_the_librarys_messages_are_logged(caplog):
    caplog.set_level(logging.INFO, "ebb")
    with ebb.Runtime({"runtime.plugins": [built_plugin("sample")]}, backends=["simd"]) as runtime:
        runtime.load(built_model("convnet"), name="net")
    first, last = caplog.record_tuples[0], caplog.record_tuples[-1]
    assert first[:2] == ("ebb", logging.INFO) and first[2].startswith("simd: using")
    assert last == ("ebb", logging.WARNING, "plugin 'sample' takes no node of 'net'")


def test_arguments_override_the_environment_and_that_the_file(monkeypatch, tmp_path):
    def limit(**options):
        with ebb.Runtime(backends=["ref"], config=tmp_path / "ebb.ini", **options) as runtime:
            return runtime.memory().limit_bytes

    (tmp_path / "ebb.ini").write_text("[memory]\nlimit = 1M\n")
    monkeypatch.setenv("EBB_MEMORY_LIMIT", "2M")
    assert limit() == 1 << 20
    assert limit(environment=True) == 2 << 20
    assert limit(environment=True, memory_limit=3 << 20) == 3 << 20
    assert limit(memory_limit="none") is None


def test_the_default_runtime_reads_the_environment_and_is_made_again_once_closed(monkeypatch):
    ebb.default_runtime().close()
    monkeypatch.setenv("EBB_MEMORY_LIMIT", "5M")
    monkeypatch.setenv("EBB_BACKENDS", "ref")
    with ebb.load(built_model("pair")).runtime as runtime:
        assert runtime is ebb.default_runtime()
        assert runtime.memory().limit_bytes == 5 << 20
        assert [backend.name for backend in runtime.backends() if backend.loaded] == ["ref"]


def test_the_package_carries_the_command():
    done = python("-m", "ebb", "--version")
    assert (done.returncode, done.stdout) == (0, support.ebb("--version").stdout)
    assert ebb.__version__ in done.stdout


def test_the_stub_says_what_the_extension_has():
    def declared(body):
        names = (getattr(item, "name", None) or getattr(item, "target", None) for item in body)
        return public(getattr(name, "id", name) for name in names if name)

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse(Path(ebb.__file__).with_name("_native.pyi").read_text())
    assert declared(stub.body) == public(dir(_native))
    for item in stub.body:
        if isinstance(item, ast.ClassDef):
            assert declared(item.body) == public(dir(getattr(_native, item.name)))

"""ebb.compat.onnxruntime, beside the original where that has an answer."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as original
import pytest
from onnx import helper

import cards
import ebb
from ebb.compat import onnxruntime as ort
from ebb.compat.onnxruntime.capi import onnxruntime_pybind11_state as errors
from package_support import built_model, script
from support import assert_matches, make_model

pytestmark = pytest.mark.usefixtures("fresh_default_runtime")

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
FEED = {"left": np.float32([[1, -2]]), "right": np.float32([[3, 1]])}
TOTAL, POSITIVE = np.float32([[4, -1]]), np.float32([[4, 0]])
LARGE = {"mel": np.ones((1, 80, 2000), np.float32)}


def session_of(name="pair", providers=None, **fields):
    options = ort.SessionOptions()
    for field, value in fields.items():
        setattr(options, field, value)
    return ort.InferenceSession(built_model(name), options, providers)


def test_a_session_describes_its_model_as_the_original_does():
    inputs = {"x": (np.float32, ["batch", None, 3]), "n": (np.int64, []), "d": (np.float64, [2])}
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], inputs, ["y"])
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, ["batch", None, 3]))
    model.producer_name, model.doc_string, model.domain = "maker", "about", "org.example"
    model.model_version, model.graph.doc_string = 7, "about the graph"
    helper.set_model_props(model, {"character": "a\n字", "onnx.own": "kept"})

    def describe(module, **sizes):
        options = module.SessionOptions()
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        session = module.InferenceSession(model.SerializeToString(), options, [CPU])
        meta = session.get_modelmeta()
        ports = (*session.get_inputs(), *session.get_outputs())
        return (
            [(port.name, port.type, port.shape) for port in ports],
            {name: getattr(meta, name) for name in dir(original.ModelMetadata) if name[0] != "_"},
            session.get_providers(),
            session.get_provider_options(),
        )

    assert describe(ort) == describe(original)
    assert describe(ort, batch=2) == describe(original, batch=2)


def test_options_and_their_defaults_are_the_originals():
    def fields(thing):
        values = {name: getattr(thing, name) for name in dir(thing) if name[0] != "_"}
        return {name: getattr(x, "value", x) for name, x in values.items() if not callable(x)}

    for name in ("SessionOptions", "RunOptions"):
        assert fields(getattr(ort, name)()) == fields(getattr(original, name)())
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        for member in getattr(original, name).__members__.values():
            assert getattr(ort, name)[member.name] == member.value
    assert all(hasattr(original, name) for name in ort.__all__)
    with pytest.raises(AttributeError):
        ort.SessionOptions().intra_op_threads = 1


def test_outputs_come_in_the_order_asked_for():
    session = session_of()
    assert_matches(session.run(None, FEED), [TOTAL, POSITIVE])
    assert_matches(session.run([], FEED), [TOTAL, POSITIVE])
    assert_matches(session.run(["positive", "total"], FEED), [POSITIVE, TOTAL])
    assert_matches(session.run(["total"], {"left": [[1, -2]], "right": [[3, 1]]}), [TOTAL])


def test_failures_are_caught_by_the_originals_names(monkeypatch):
    monkeypatch.setenv("EBB_MEMORY_LIMIT", "2M")
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"no model")
    with pytest.raises(errors.InvalidArgument, match="no output 'sum'"):
        session_of().run(["sum"], FEED)
    with pytest.raises(ValueError, match="'right' is missing"):
        session_of().run(None, {"left": TOTAL})
    with pytest.raises(errors.Fail) as caught:
        session_of("upsampler").run(None, {"mel": np.ones((1, 80, 8000), np.float32)})
    assert caught.value.needed_bytes > caught.value.limit_bytes == 2 << 20


def test_providers_come_as_names_or_pairs_and_the_unknown_warn_once(caplog):
    arena = {"arena_extend_strategy": "kSameAsRequested"}
    assert session_of(providers=[(CPU, arena)]).get_provider_options() == {CPU: arena}
    session = ort.InferenceSession(built_model("pair"), providers=[CPU], provider_options=[arena])
    assert session.get_provider_options() == {CPU: arena}
    assert (ort.get_available_providers(), ort.get_device(), caplog.messages) == ([CPU], "CPU", [])
    for _ in range(2):
        assert session_of(providers=["DmlExecutionProvider"]).get_providers() == [CPU]
    assert caplog.messages == ["DmlExecutionProvider has no counterpart in Ebb, and is ignored"]


@pytest.mark.parametrize("module", [ort, original], ids=["ebb", "original"])
@pytest.mark.filterwarnings("ignore:.*provider")
def test_loosely_given_providers_still_get_the_cpu(module):
    for providers, options in [(CPU, None), ([CPU], {"a": 1}), ([CPU], [{}, {}]), (None, [{}, {}])]:
        session = module.InferenceSession(str(built_model("pair")), None, providers, options)
        assert session.get_providers() == session._providers == [CPU]
        assert session._model_path == str(built_model("pair"))


def test_without_cuda_the_next_provider_serves(caplog, configure):
    configure("[cuda]\nenabled = no\n" if cards.PLUGIN.exists() else "")
    session = session_of(providers=[(CUDA, {"device_id": 0}), CPU])
    assert session.get_providers() == [CPU]
    assert f"{CUDA} is unavailable, so the CPU runs the model" in caplog.text
    assert_matches(session.run(None, FEED), [TOTAL, POSITIVE])


def test_the_cuda_provider_is_the_cuda_backend_for_that_session_alone(double):
    code = """
        import sys, numpy as np, ebb
        from ebb.compat import onnxruntime as ort

        def show(*providers):
            session = ort.InferenceSession(sys.argv[1], providers=providers)
            backends = {node.backend for node in session._model.nodes}
            (result,) = session.run(None, {"x": np.float32([3])})
            limit = ebb.default_runtime().accounts()[-1].limit_bytes
            print(session.get_providers()[0][:-17], "cuda" in backends, *result, limit)

        show(("CUDAExecutionProvider", {"gpu_mem_limit": 1 << 28, "device_id": "0"}))
        show("CPUExecutionProvider")
        show()
        try:
            show(("CUDAExecutionProvider", {"device_id": 1}))
        except ebb.SettingError as error:
            print(str(error)[:20], ort.get_device())
    """
    common = ["CUDA True 6.0 268435456", "CPU False 6.0 None"]
    printed = script(code, built_model("doubled")).splitlines()
    assert printed == [*common, "CPU False 6.0 None", "card 1 was asked for CPU"]
    printed = script(code, built_model("doubled"), env={"EBB_BACKENDS": "cuda,simd"}).splitlines()
    assert printed == [*common, "CUDA True 6.0 None", "card 1 was asked for GPU"]


def test_the_optimisation_level_chooses_passes():
    def ops(level):
        return {n.op for n in session_of("convnet", graph_optimization_level=level)._model.nodes}

    levels = ort.GraphOptimizationLevel
    assert "BatchNormalization" in ops(levels.ORT_DISABLE_ALL)
    assert {"BatchNormalization", "ebb.FusedConv"}.isdisjoint(ops(levels.ORT_ENABLE_BASIC))
    assert "ebb.FusedConv" in ops(levels.ORT_ENABLE_EXTENDED) & ops(levels.ORT_ENABLE_ALL)


def test_the_first_session_sets_the_threads_unless_the_environment_does(
    caplog, monkeypatch, configure
):
    def threads_after(*counts):
        ebb.default_runtime().close()
        for count in counts:
            session_of(intra_op_num_threads=count)
        return ebb.default_runtime()._settings.get("runtime.threads")

    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4))
    assert (threads_after(3, 3), threads_after(10, 0), caplog.messages) == ("3", "0", [])
    assert threads_after(2, 3, 1) == "2"
    assert ["another number of threads" in message for message in caplog.messages] == [True]
    configure("[runtime]\nthreads = 1\n")
    assert threads_after(3) == "1"


def test_arena_options_give_the_pages_back_after_a_run(configure):
    def held_after(session, options=None):
        session.run(None, LARGE, options)
        return ebb.default_runtime().memory().purpose_bytes["activations"]

    configure("[memory]\nrelease_after = never\n")
    shrinking = ort.RunOptions()
    shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert held_after(session_of("upsampler")) > 1 << 20
    assert held_after(session_of("upsampler"), shrinking) == 0
    assert held_after(session_of("upsampler", enable_cpu_mem_arena=False)) == 0


def test_only_options_with_no_counterpart_warn(caplog):
    session_of(enable_mem_pattern=False, log_severity_level=4, inter_op_num_threads=1)
    assert not caplog.messages
    for _ in range(2):
        session_of(enable_profiling=True, execution_mode=ort.ExecutionMode.ORT_PARALLEL)
    assert [message.split()[0] for message in caplog.messages] == [
        "SessionOptions.enable_profiling",
        "SessionOptions.execution_mode",
    ]


def test_a_model_from_bytes_finds_its_external_data(tmp_path):
    weights = {"w": np.arange(500, dtype=np.float32)}
    model = make_model(
        [helper.make_node("Add", ["x", "w"], ["y"])], {"x": TOTAL[0, :1]}, "y", weights
    )
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    session = ort.InferenceSession((tmp_path / "model.onnx").read_bytes(), options)
    assert_matches(session.run(None, {"x": [1]}), [weights["w"] + 1])


def test_a_seed_makes_random_ops_repeat(monkeypatch):
    monkeypatch.setattr("ebb.compat.onnxruntime._options._seed", None)
    nodes = [helper.make_node("RandomNormalLike", ["x"], ["y"])]
    model = make_model(nodes, {"x": TOTAL}, ["y"]).SerializeToString()

    def draw():
        return ort.InferenceSession(model).run(None, {"x": TOTAL})[0].tolist()

    assert draw() != draw()
    ort.set_seed(3)
    assert draw() == draw()


def test_terminate_ends_a_run_until_it_is_cleared():
    options = ort.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session_of("endless").run, None, {"x": [1]}, options)
        options.terminate = True
        assert isinstance(run.exception(), errors.Fail)
    options.terminate = False
    assert_matches(session_of().run(["total"], FEED, options), [TOTAL])


@pytest.mark.parametrize("module", [ort, original], ids=["ebb", "original"])
def test_values_bindings_and_callbacks(module):
    options = module.SessionOptions()
    options.intra_op_num_threads = 2  # the original calls back from its pool
    session = module.InferenceSession(str(built_model("pair")), options, [CPU])
    values = {name: module.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in FEED.items()}
    (total,) = session.run_with_ort_values(["total"], values)
    assert (total.shape(), total.data_type()) == ([1, 2], "tensor(float)")
    assert_matches(session.run(["total"], values), [total.numpy()])
    assert_matches([np.asarray(total), np.from_dlpack(total)], [TOTAL, TOTAL])

    own = np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("left", "cpu", 0, np.float32, [1, 2], values["left"].data_ptr())
    binding.bind_ortvalue_input("right", values["right"])
    binding.bind_output("positive")
    binding.bind_output("total", "cpu", 0, np.float32, [1, 2], own.ctypes.data)
    session.run_with_iobinding(binding)
    assert_matches([own, *binding.copy_outputs_to_cpu()], [TOTAL, POSITIVE, TOTAL])
    values["right"].update_inplace(FEED["left"])
    session.run_with_iobinding(binding)
    assert_matches(binding.get_outputs()[1].numpy(), 2 * FEED["left"])
    binding.bind_ortvalue_output("total", values["right"])  # a state that is updated in place
    session.run_with_iobinding(binding)
    assert_matches(values["right"].numpy(), 2 * FEED["left"])

    replies = queue.Queue()
    session.run_async(["total"], FEED, lambda *reply: replies.put(reply), "mine")
    results, *rest = replies.get(timeout=60)
    assert_matches(results, [TOTAL])
    assert rest == ["mine", ""]


def test_a_run_in_the_background_reports_any_failure():
    replies = queue.Queue()
    session_of().run_async(None, {0: TOTAL}, lambda *reply: replies.put(reply), "mine")
    assert "name must be a str" in replies.get(timeout=60)[2]


def test_a_binding_to_a_card_is_refused_with_the_way_to_do_it():
    with pytest.raises(ebb.UnsupportedError, match="model.device_outputs"):
        session_of().io_binding().bind_output("total", "cuda")

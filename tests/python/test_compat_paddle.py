"""ebb.compat.paddle_inference, beside the original where that has an answer."""

import json
import re
import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import cards
import ebb
import support
from ebb.compat import paddle_inference as inference
from ebb.compat.paddle_inference._passes import counterparts
from models.paddle_exports import ocr_model
from package_support import python, script
from support import assert_matches

pytestmark = pytest.mark.usefixtures("fresh_default_runtime")

LINE = np.random.default_rng(0).normal(size=(2, 3, 48, 96)).astype(np.float32)


@pytest.fixture(scope="module")
def files():
    """The graph and the weights of PP-OCR's classifier."""
    graph = ocr_model("ch_ppocr_mobile_v2_cls")
    return [str(graph), str(graph.with_suffix(".pdiparams"))]


@pytest.fixture
def create(files):
    """A predictor of a Config on which those methods were called, each with its argument."""

    def create(*plain, **calls):
        config = inference.Config(*files)
        for name in plain:
            getattr(config, name)()
        for name, argument in calls.items():
            getattr(config, name)(argument)
        return inference.create_predictor(config)

    return create


def predict(predictor, image=LINE):
    predictor.get_input_handle("x").copy_from_cpu(image)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def ops(predictor):
    return {node.op for node in predictor._model.nodes}


STORY = """
    import json, sys, numpy as np
    from paddle import inference

    def note(call):
        try:
            value = call()
        except (RuntimeError, TypeError):
            value = "error"
        value = value.tolist() if isinstance(value, np.ndarray) else value
        notes.append(getattr(value, "name", value))

    notes = []
    for kind in (inference.DataType, inference.PrecisionType, inference.PlaceType):
        note(lambda: {name: member.value for name, member in kind.__members__.items()})
    config = inference.Config(*sys.argv[1:])
    config.disable_glog_info()
    for getter in "prog_file params_file model_dir use_gpu ir_optim model_from_memory".split():
        note(getattr(config, getter))
    predictor = inference.create_predictor(config)
    note(predictor.get_input_names)
    note(predictor.get_output_names)
    given = predictor.get_input_handle("x")
    result = predictor.get_output_handle(predictor.get_output_names()[0])
    for call in (given.shape, given.type, given.lod, result.shape, result.copy_to_cpu):
        note(call)
    note(lambda: predictor.get_input_handle("absent"))
    note(lambda: given.copy_from_cpu([1.0]))
    for batch in (1, 3):
        image = np.random.default_rng(batch).normal(size=(batch, 3, 48, 96)).astype(np.float32)
        given.reshape(image.shape)
        given.copy_from_cpu(image)
        image[...] = 0
        note(predictor.run)
        result.copy_to_cpu()[...] = 0
        predictor.try_shrink_memory()
        for call in (given.shape, result.shape, result.type, result.copy_to_cpu):
            note(call)
    predictor.clear_intermediate_tensor()
    note(result.copy_to_cpu)
    print(json.dumps(notes))
"""


@pytest.mark.release
def test_handles_behave_as_the_originals_do(files, tmp_path):
    (tmp_path / "story.py").write_text(textwrap.dedent(STORY))
    original = python(tmp_path / "story.py", *files)
    assert original.returncode == 0, original.stderr
    redirect = "import sys; from ebb.compat import _paddle; sys.modules['paddle'] = _paddle\n"
    own = script(redirect + textwrap.dedent(STORY), *files)
    for got, expected in zip(json.loads(own), json.loads(original.stdout), strict=True):
        if np.ndim(expected) == 2:
            assert_matches(got, expected)
        else:
            assert got == expected


def test_a_config_names_its_model_in_any_of_the_ways(files, create, tmp_path):
    def result(config):
        return predict(inference.create_predictor(config))

    expected = predict(create())
    graph, weights = (shutil.copy(file, tmp_path) for file in files)
    assert_matches(result(inference.Config(str(tmp_path))), expected)
    assert_matches(result(inference.Config(str(tmp_path), "inference")), expected)
    assert_matches(result(inference.Config(inference.Config(graph, weights))), expected)

    config = inference.Config()
    with pytest.raises(ebb.ModelError, match="names no model"):
        result(config)
    config.set_prog_file(graph)
    config.set_params_file(shutil.move(weights, tmp_path / "unusual"))
    assert_matches(result(config), expected)

    config = inference.Config()
    graph, weights = (Path(file).read_bytes() for file in files)
    config.set_model_buffer(graph, len(graph), weights + b"beyond", len(weights))
    assert_matches(result(config), expected)
    with pytest.raises(TypeError, match="both be paths"):
        ebb.load(graph, weights=files[1])


def test_a_run_takes_a_list_or_shared_memory_and_names_what_is_missing(create):
    predictor = create()
    with pytest.raises(ebb.InputError, match="'x' is missing"):
        predictor.run()
    expected = predict(predictor)
    assert_matches(predictor.run([LINE[:1]])[0].numpy(), expected[:1])
    assert predictor.get_output_handle(predictor.get_output_names()[0]).shape() == [1, 2]
    shared = np.zeros_like(LINE)
    predictor.get_input_handle("x").share_external_data(shared)
    shared[...] = LINE
    predictor.run()
    handle = predictor.get_output_handle(predictor.get_output_names()[0])
    assert_matches(handle.copy_to_cpu(), expected)


def test_indices_of_another_width_are_taken_if_they_keep_their_values(tmp_path):
    nodes = [helper.make_node("Neg", ["x"], ["y"])]
    model = support.make_model(nodes, {"x": np.int32([0])}, ["y"])
    (tmp_path / "model").write_bytes(model.SerializeToString())
    predictor = inference.Predictor(inference.Config(tmp_path / "model"))
    assert_matches(predict(predictor, np.int64([7])), np.int32([-7]))
    with pytest.raises(ebb.InputError, match="int64"):
        predict(predictor, np.int64([1 << 40]))


def test_clones_share_the_weights_and_run_at_once(files):
    pool = inference.PredictorPool(inference.Config(*files), 3)
    weights = ebb.default_runtime().memory().purpose_bytes["weights"]
    predictors = [*map(pool.retrieve, range(3)), pool.retrieve(0).clone()]
    images = [LINE * scale for scale in range(4)]
    expected = [predict(predictors[0], image) for image in images]
    with ThreadPoolExecutor(4) as threads:
        assert_matches(list(threads.map(predict, predictors, images)), expected)
    assert [account.kind for account in ebb.default_runtime().accounts()].count("model") == 1
    assert ebb.default_runtime().memory().purpose_bytes["weights"] == weights
    with pytest.raises(ValueError, match="no predictor 3"):
        pool.retrieve(3)


def test_shrinking_gives_pages_back_and_keeps_the_plans(create, configure):
    configure("[memory]\nrelease_after = never\n")
    predictor = create()
    predict(predictor)
    before = ebb.default_runtime().memory().purpose_bytes
    assert predictor.try_shrink_memory() == before["activations"] > 0
    assert ebb.default_runtime().memory().purpose_bytes == {**before, "activations": 0}
    assert before["cache"] > 0


@pytest.mark.release
def test_disable_mkldnn_affects_that_predictor_alone_and_keeps_simd(create, monkeypatch):
    def convolvers(predictor):
        return {node.backend for node in predictor._model.nodes if "Conv" in node.op}

    monkeypatch.setenv("EBB_BACKENDS", "onednn,simd")
    assert convolvers(create("enable_mkldnn")) == {"onednn"}
    assert convolvers(create("disable_mkldnn")) == {"simd"}
    assert convolvers(create()) == {"onednn"}


def test_passes_are_switched_off_by_paddles_names(create):
    assert {"ebb.FusedConv", "BatchNormalization"} & ops(create()) == {"ebb.FusedConv"}
    assert "BatchNormalization" in ops(create(delete_pass="conv_bn_fuse_pass"))
    for call in (
        {"delete_pass": "conv_elementwise_add_act_fuse_pass"},
        {"switch_ir_optim": False},
        {"set_optimization_level": 1},
    ):
        predictor = create(**call)
        assert "ebb.FusedConv" not in ops(predictor)
        assert_matches(predict(predictor), predict(create()))


def test_deleting_a_pass_keeps_those_that_the_environment_disables(create, configure):
    configure("[passes]\ndisable = fold-batch-norm\n")
    assert "BatchNormalization" in ops(create(delete_pass="conv2d_add_act_fuse_pass"))


def test_the_manuals_table_of_passes_is_true():
    text = (support.ROOT / "docs/migrating.md").read_text()
    rows = re.findall(r"^\| (`\w+_pass.*) \| `([a-z-]+)` \|$", text, re.MULTILINE)
    assert len(rows) > 5
    for names, own in rows:
        assert own in ebb.passes()
        for name in re.findall(r"\w+", names):
            assert counterparts([name]) == {own}


def test_only_options_with_no_counterpart_warn_and_only_once(create, caplog):
    needless = "enable_memory_optim", "disable_glog_info", "enable_new_ir", "disable_gpu"
    create(*needless, set_mkldnn_cache_capacity=10, switch_use_feed_fetch_ops=False)
    assert not caplog.messages
    for _ in range(2):
        create("enable_profile", delete_pass="matmul_transpose_reshape_fuse_pass")
    assert [message.partition(" has no counterpart")[0] for message in caplog.messages] == [
        "Config.enable_profile",
        "Paddle's pass 'matmul_transpose_reshape_fuse_pass'",
    ]


def test_the_gpus_pool_size_is_no_cap(files, double):
    code = """
        import sys, numpy as np, ebb
        from ebb.compat import paddle_inference as inference

        def run(config):
            predictor = inference.create_predictor(config)
            (result,) = predictor.run([np.ones((1, 3, 48, 96), np.float32)])
            print("cuda" in {node.backend for node in predictor._model.nodes})
            return result

        config = inference.Config(*sys.argv[1:])
        config.enable_use_gpu(1, 0)
        print(np.allclose(run(config), run(inference.Config(*sys.argv[1:])), atol=1e-4))
        (card,) = (one for one in ebb.default_runtime().accounts()[:2] if one.name == "cuda")
        print(card.peak_bytes > 1 << 20)
    """
    assert script(code, *files).split() == ["True", "False", "True", "True"]


def test_a_gpu_that_cannot_be_had_is_an_error(files, configure):
    configure("[cuda]\nenabled = no\n" if cards.PLUGIN.exists() else "")
    config = inference.Config(*files)
    config.enable_use_gpu(500, 0)
    with pytest.raises(ebb.UnavailableError, match="cuda"):
        inference.create_predictor(config)


@pytest.mark.slow
def test_an_installed_framework_keeps_all_but_its_inference(files, tmp_path):
    (tmp_path / "user.py").write_text(
        "import sys, paddle, paddle.inference as inference\n"
        "predictor = paddle.inference.create_predictor(inference.Config(*sys.argv[1:]))\n"
        "image = paddle.to_tensor(paddle.ones([2, 3, 48, 96]), stop_gradient=False)\n"
        "(result,) = predictor.run([image])\n"
        "print(inference.__name__, paddle.nn.functional.softmax(result).shape[0])\n"
    )
    done = python("-m", "ebb.compat", tmp_path / "user.py", *files)
    assert done.stdout == "ebb.compat.paddle_inference 2\n", done.stderr

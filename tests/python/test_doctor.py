"""ebb doctor names what is at fault, prints a flag that avoids it, and is otherwise quiet."""

import json

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_graph, make_node, make_tensor_value_info

import support
from support import ebb

FAULTY = ["--plugin", support.BUILD_DIR / "tests" / "plugins" / "faulty.so"]
RANGES = ["--shape", "x=1x4x8..40x8..40", "--threads", 1]
IMAGE = (np.float32, [1, 4, "height", "width"])
MIB = 1 << 20


def node(op, inputs, name, **attributes):
    return make_node(op, inputs, [name], name=name, **attributes)


@pytest.fixture
def model(tmp_path):
    """The plugin runs 'minus', and the HardSwish that a pass makes of 'gate' and 'gated'."""
    nodes = [
        node("Conv", ["x", "w"], "conv", pads=[1] * 4),
        node("Neg", ["conv"], "minus"),
        node("MaxPool", ["minus"], "pool", kernel_shape=[2, 2]),
        node("HardSigmoid", ["pool"], "gate", alpha=1 / 6),
        node("Mul", ["pool", "gate"], "gated"),
        node("Conv", ["gated", "w"], "y"),
    ]
    weights = np.random.default_rng(0).standard_normal((4, 4, 3, 3), np.float32)
    made = support.make_model(nodes, {"x": IMAGE}, ["y"], {"w": weights})
    return support.model_file(made, tmp_path)


def fault(name, where="plain"):
    return [*FAULTY, "--set", f"faulty.fault={name}", "--set", f"faulty.where={where}"]


def doctor(*args):
    done = ebb("doctor", *args, "--json")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["findings"]), done.stderr
    return report


def assert_quiet(*args):
    report = doctor(*args)
    assert report["findings"] == []
    assert list(report["checked"]) == ["spike", "difference", "growth"]


def cured_finding(*args):
    """The one finding, whose flag must leave none."""
    [finding] = doctor(*args)["findings"]
    assert_quiet(*args, *finding["flag"].split())
    return finding


def culprit(finding):
    return tuple(finding[key] for key in ("kind", "backend", "pass", "node", "op", "flag"))


def in_neg(kind, flag="--disable-backend faulty"):
    return (kind, "faulty", None, "minus", "Neg", flag)


def test_a_healthy_backend_has_no_findings(model, backend):
    assert_quiet(model, *RANGES, "--backends", backend, "--threads", 2)


def test_what_each_of_many_threads_sets_up_is_not_growth(model):
    assert_quiet(model, *RANGES, "--threads", 32)


def test_a_healthy_plugin_has_no_findings(model):
    assert_quiet(model, *RANGES, *FAULTY)


def test_a_large_cache_that_is_still_filling_is_not_growth(model):
    assert_quiet(model, *RANGES, "--set", "memory.cache_limit=1G", "--runs", 300)


@pytest.mark.parametrize(
    ("name", "figure", "each_run"),
    [
        ("leak_allocator", "ledger_growth_bytes", 100),
        pytest.param("leak_malloc", "outside_growth_bytes", MIB // 5, marks=pytest.mark.release),
        pytest.param("leak_mmap", "mapping_growth", 0.9, marks=pytest.mark.release),
    ],
)
def test_a_leak_is_traced_to_its_node(model, name, figure, each_run):
    finding = cured_finding(model, *RANGES, *fault(name))
    assert culprit(finding) == in_neg("growth")
    assert finding["figures"][figure] >= each_run * finding["figures"]["runs"]


@pytest.mark.release
def test_onednn_with_its_own_cache_grows_and_the_setting_is_the_cure(model):
    cache = ["--backends", "onednn", "--set", "onednn.primitive_cache=1024"]
    finding = cured_finding(model, *RANGES, *cache)
    cure = "--set onednn.primitive_cache=0"
    assert culprit(finding) == ("growth", "onednn", None, None, None, cure)


@pytest.mark.parametrize(
    ("name", "flag"),
    [("wants_workspace", "--workspace-limit 16M"), ("needs_workspace", "--disable-backend faulty")],
)
def test_a_huge_workspace_is_limited_where_that_suffices(model, name, flag):
    finding = cured_finding(model, *RANGES, *fault(name))
    assert culprit(finding) == in_neg("spike", flag)
    assert finding["figures"]["workspace_bytes"] == 96 * MIB
    assert finding["request"] == "x=1x4x40x40"


@pytest.mark.release
def test_a_block_that_is_gone_when_the_step_ends_is_still_a_spike(model):
    finding = cured_finding(model, *RANGES, *fault("hidden_block"), "--runs", 8)
    assert culprit(finding) == in_neg("spike")
    assert finding["figures"]["outside_bytes"] > 90 * MIB


def test_a_wrong_result_is_traced_to_the_first_node_that_differs(model):
    finding = cured_finding(model, *RANGES, *fault("wrong"))
    assert culprit(finding) == in_neg("difference")
    assert finding["figures"]["node_relative_error"] == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("wrong", "difference"),
        ("needs_workspace", "spike"),
        ("crash", "crash"),
        ("leak_allocator", "growth"),
    ],
)
def test_a_fault_in_a_fused_op_is_avoided_by_its_pass(model, name, kind):
    finding = cured_finding(model, *RANGES, *fault(name, "fused"))
    flag = "--disable-pass fuse-swish"
    assert culprit(finding) == (kind, "faulty", "fuse-swish", "gated", "HardSwish", flag)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("crash", "crash", "signal 6"),
        ("exit", "crash", "exits with code 0"),
        ("fail", "failure", "out of order"),
    ],
)
def test_a_child_that_ends_badly_is_a_finding(model, name, kind, words):
    finding = cured_finding(model, *RANGES, *fault(name))
    assert culprit(finding) == in_neg(kind)
    assert words in finding["sentence"]


def test_a_child_that_hangs_is_a_finding(model):
    flags = [*fault("hang"), "--backends", "faulty", "--patience", 3]
    report = doctor(model, *RANGES, *flags)
    assert [culprit(finding) for finding in report["findings"]] == [in_neg("hang")]
    assert report["checked"] == {}


def test_a_loop_that_never_ends_is_a_hang_that_no_flag_avoids(tmp_path):
    flag = make_tensor_value_info("go", TensorProto.BOOL, [])
    turn = make_tensor_value_info("turn", TensorProto.INT64, [])
    before, after = (make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "ab")
    body = make_graph([node("Neg", ["a"], "b")], "body", [turn, flag, before], [flag, after])
    nodes = [node("Loop", ["", "yes", "x"], "y", body=body)]
    made = support.make_model(nodes, {"x": (np.float32, [2])}, ["y"], {"yes": np.array(True)})
    path = support.model_file(made, tmp_path)
    [finding] = doctor(path, "--backends", "ref", "--patience", 1)["findings"]
    assert (finding["kind"], finding["flag"]) == ("hang", None)


def test_a_leak_that_many_nodes_share_is_traced_to_their_op(tmp_path):
    nodes = [node("Neg", [f"n{index}"], f"n{index + 1}") for index in range(20)]
    made = support.make_model(nodes, {"n0": (np.float32, [2])}, ["n20"])
    finding = cured_finding(support.model_file(made, tmp_path), *fault("leak_allocator"))
    assert (finding["kind"], finding["backend"], finding["op"]) == ("growth", "faulty", "Neg")


def test_what_is_left_at_exit_is_growth(model):
    finding = cured_finding(model, *RANGES, *fault("leak_once"))
    assert culprit(finding) == ("growth", "faulty", None, None, None, "--disable-backend faulty")
    assert finding["figures"]["bytes_at_exit"] >= 100


def test_the_largest_request_is_compared_too(model):
    finding = cured_finding(model, *RANGES, *fault("wrong_when_large"))
    assert culprit(finding) == in_neg("difference")
    assert finding["request"] == "x=1x4x40x40"


@pytest.mark.release
def test_a_node_within_a_tiled_region_is_named(tmp_path):
    nodes = [
        node("Expand", ["x", "shape"], "wide"),
        node("Neg", ["wide"], "minus"),
        node("ReduceMax", ["minus", "axes"], "y"),
    ]
    constants = {"shape": np.array([3000, 3000]), "axes": np.array([1])}
    made = support.make_model(nodes, {"x": (np.float32, [3000, 1])}, ["y"], constants)
    flags = [support.model_file(made, tmp_path), *fault("wrong"), "--threads", 1]
    assert support.ebb_json("plan", *flags)["tiled_regions"]
    [finding] = doctor(*flags, "--runs", 8)["findings"]
    assert culprit(finding) == in_neg("difference")


def test_a_workspace_that_breaks_the_limit_is_a_finding_and_no_error(model):
    report = doctor(model, *RANGES, *fault("needs_workspace"), "--memory-limit", "64M")
    assert list(map(culprit, report["findings"])) == [in_neg("spike"), in_neg("failure")]


def test_people_get_the_sentence_and_the_flag(model):
    done = ebb("doctor", model, *RANGES, *fault("wrong"))
    assert done.returncode == 1
    assert "at the node 'minus' (Neg), on the backend faulty." in done.stdout
    assert "avoid it by  --disable-backend faulty\n" in done.stdout
    assert "growth         none in 100 runs\n" in done.stdout
    assert "--disable-backend faulty avoids it" in done.stderr


def test_a_folder_has_a_request_in_each_file(model, tmp_path):
    folder = tmp_path / "requests"
    folder.mkdir()
    for name, side in [("a", 20), ("b=large", 60), ("small", 8), ("d", 12)]:
        np.save(folder / f"{name}.npy", np.ones((1, 4, side, side), np.float32))
    flags = [model, "--inputs", folder, "--threads", 1]
    assert cured_finding(*flags, *fault("wants_workspace"))["request"] == "b=large.npy"
    assert cured_finding(*flags, *fault("wrong"))["request"] == "small.npy"


def test_several_inputs_come_from_a_folder_for_each_request(tmp_path):
    vector = (np.float32, ["length"])
    nodes = [node("Add", ["a", "b"], "sum"), node("Neg", ["sum"], "minus")]
    made = support.make_model(nodes, {"a": vector, "b": vector}, ["minus"])
    for length in (3, 5):
        request = tmp_path / "requests" / str(length)
        request.mkdir(parents=True)
        for name in "ab":
            np.save(request / f"{name}.npy", np.ones(length, np.float32))
    flags = [support.model_file(made, tmp_path), "--inputs", tmp_path / "requests"]
    assert culprit(cured_finding(*flags, *fault("wrong"))) == in_neg("difference")


def test_a_result_that_is_an_integer_must_be_equal(tmp_path):
    nodes = [node("Neg", ["x"], "minus"), node("Cast", ["minus"], "y", to=7)]
    values = np.array([1, 2, 500], np.float32)
    np.save(tmp_path / "x.npy", values)
    path = support.model_file(support.make_model(nodes, {"x": values}, ["y"]), tmp_path)
    finding = cured_finding(path, "-i", tmp_path / "x.npy", *fault("wrong"))
    assert culprit(finding) == in_neg("difference")
    assert finding["figures"]["relative_error"] is None


def test_equal_nans_and_infinities_are_no_difference(tmp_path):
    values = np.array([np.nan, np.inf, 0, 1], np.float32)
    np.save(tmp_path / "x.npy", values)
    made = support.make_model([node("Neg", ["x"], "y")], {"x": values}, ["y"])
    assert_quiet(support.model_file(made, tmp_path), "-i", tmp_path / "x.npy", *FAULTY)


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--shape", "x=1x5x8x8"], 3, "'x'"),
        ([], 3, "not given"),
        (["--inputs", "absent"], 3, "cannot list 'absent'"),
        (["--inputs", "empty"], 3, "is empty"),
        ([*RANGES, "--disable-pass", "fuse-swash"], 2, "fuse-swish"),
        ([*RANGES, "--memory-limit", "1K"], 4, "limit"),
        (["--shape", "x=1x4x0..8x8"], 3, "with x=1x4x0x8: "),
    ],
)
def test_the_users_own_mistake_is_an_error_and_no_finding(model, tmp_path, flags, code, words):
    (tmp_path / "empty").mkdir()
    done = ebb("doctor", model, *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


def test_a_bad_model_is_an_error_and_no_finding(model):
    model.write_bytes(b"not a model")
    done = ebb("doctor", model)
    assert (done.returncode, done.stdout) == (3, "")

"""Finding a Paddle model's files, and refusing those that are wrong or do not belong together."""

import json
import pickle

import numpy as np
import pytest

import support
from onnx_support import refusal
from paddle_support import Pir, legacy_op, legacy_ports, legacy_program, legacy_variable, record

X = np.float32([[1, -2, 3]])
# In the order of their names, which is not the graph's.
WEIGHTS = {"w10": np.float32([1, 2, 3]), "w2": np.arange(9, dtype=np.float32).reshape(3, 3)}
RECORDS = b"".join(map(record, WEIGHTS.values()))
Y = X @ WEIGHTS["w2"] + WEIGHTS["w10"]


def pir_graph(**options):
    g = Pir()
    product = g.op("1.matmul", [g.op("1.data", name="x"), g.weight("w2", (3, 3))])
    return g.text(g.op("1.add", [product, g.weight("w10", (3,))]), **options)


def legacy_graph(matrix="w2"):
    start, end = legacy_ports()
    weights = legacy_variable(matrix, (3, 3), True) + legacy_variable("w10", (3,), True)
    product = legacy_op("mul", {"X": "x", "Y": matrix}, {"Out": "y"})
    total = legacy_op("elementwise_add", {"X": "y", "Y": "w10"}, {"Out": "y"})
    return legacy_program(weights + start + product + total + end)


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def assert_runs(path, *flags):
    support.assert_matches(
        support.run_ebb(path, {"x": X}, "--backends", "ref", *flags).outputs, [Y]
    )


LAYOUTS = {
    "pir": {"inference.json": pir_graph(), "inference.pdiparams": RECORDS},
    "legacy": {"a.b.pdmodel": legacy_graph(), "a.b.pdiparams": RECORDS},
    "both": {"m.json": pir_graph(), "m.pdmodel": legacy_graph(), "m.pdiparams": RECORDS},
    "paddle 1": {"__model__": legacy_graph(), "__params__": RECORDS},
    "paddle 1, short names": {"model": legacy_graph(), "params": RECORDS},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_folder_or_any_of_its_files_names_the_model(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout] | {"config.json": b'{"labels": []}', "inference.yml": b"a: 1"})
    for path in (tmp_path, *(tmp_path / name for name in LAYOUTS[layout])):
        assert_runs(path)


def test_the_prefix_that_paddle_saved_it_under_names_the_model(tmp_path):
    assert_runs(write(tmp_path, LAYOUTS["legacy"]) / "a.b")


def test_a_backup_or_other_json_beside_the_model_is_passed_over(tmp_path):
    write(tmp_path, LAYOUTS["legacy"] | {"a.b.bak": legacy_graph()[:-9], "a.b.json": b"{}"})
    assert_runs(tmp_path)
    assert_runs(tmp_path / "a.b.pdiparams")


@pytest.mark.parametrize(("op", "meaning"), [("tril_", np.tril), ("log2_", np.log2)])
def test_an_op_in_place_changes_its_operand_for_later_readers(op, meaning):
    g = Pir()
    changed = g.op("1.exp", [g.op("1.data", name="x")])
    g.op(f"1.{op}", [changed])
    support.assert_matches(support.run_ebb(g.text(changed), {"x": X}).outputs, [meaning(np.exp(X))])


def test_a_path_may_have_no_folder_in_it(tmp_path):
    write(tmp_path, {"__model__": legacy_graph()} | {k: record(w) for k, w in WEIGHTS.items()})
    assert support.ebb("inspect", "__model__", cwd=tmp_path).returncode == 0


def test_each_weight_may_have_a_file_of_its_own_and_a_lod(tmp_path):
    files = {name: record(weight, bytes(16)) for name, weight in WEIGHTS.items()}
    assert_runs(write(tmp_path, files | {"__model__": legacy_graph()}))


@pytest.mark.parametrize("graph", [pir_graph(), legacy_graph()], ids=["pir", "legacy"])
def test_the_format_goes_by_content_and_the_weights_can_be_named(tmp_path, graph):
    write(tmp_path, {"model.onnx": graph, "elsewhere.bin": RECORDS})
    assert_runs(tmp_path / "model.onnx", "--set", f"model.weights={tmp_path}/elsewhere.bin")


def test_json_as_an_editor_saves_it_gives_the_same(tmp_path):
    text = b"\xef\xbb\xbf\r\n" + pir_graph(indent=4, sort_keys=True).replace(b"\n", b"\r\n")
    escaped = text.replace(b'"w2"', b'"\\u00772"')
    assert_runs(write(tmp_path, {"m.json": escaped, "m.pdiparams": RECORDS}))


def test_ports_keep_paddles_names_and_take_any_size(tmp_path):
    report = support.inspect(write(tmp_path, LAYOUTS["legacy"]))
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == ["x", "y"]
    assert "legacy" in json.dumps(report["metadata"])
    [y] = support.run_ebb(tmp_path, {"x": np.repeat(X, 4, 0)}).outputs
    support.assert_matches(y, np.repeat(Y, 4, 0))


def retyped(records):
    return records.replace(b"\x08\x05", b"\x08\x02", 1)


WRONG_WEIGHTS = {
    "end too soon": RECORDS[:-1],
    "the weights end too soon, after 0 bytes": b"",
    "weight 'w2': the weights end": record(WEIGHTS["w10"]),
    "bytes are left": RECORDS + record(WEIGHTS["w10"]),
    "has float32 3 and the weights have float32 3x3": b"".join(
        map(record, [*WEIGHTS.values()][::-1])
    ),
    "the weights have int32 3": retyped(RECORDS),
    "damaged": record(WEIGHTS["w10"]) + b"\xff" * 60,
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "Paddle checkpoint": pickle.dumps(WEIGHTS, 4),
}


@pytest.mark.parametrize("graph", [pir_graph(), legacy_graph()], ids=["pir", "legacy"])
@pytest.mark.parametrize("cause", WRONG_WEIGHTS)
def test_weights_that_are_not_the_graphs_are_refused(tmp_path, graph, cause):
    message = refusal(write(tmp_path, {"m.pdmodel": graph, "m.pdiparams": WRONG_WEIGHTS[cause]}))
    assert cause in message
    assert "m.pdiparams" in message


def with_ops(*tags):
    g = Pir()
    value = g.op("1.data", name="x")
    for tag in tags:
        value = g.op(tag, [value])
    return g.text(value)


def legacy_with(ops, *blocks):
    start, end = legacy_ports()
    return legacy_program(start + ops + end, *blocks)


WRONG_FOLDERS = {
    "no Paddle inference model": {"notes.json": b"{}"},
    "a Git LFS pointer": {"m.json": WRONG_WEIGHTS["Git LFS pointer"]},
    "more than one model": {"a.json": pir_graph(), "b.json": pir_graph()},
    "the weights are missing": {"m.json": pir_graph(), "other.pdiparams": RECORDS},
    "no file for 'w2'": {"__model__": legacy_graph(), "w10": record(WEIGHTS["w10"])},
    "outside the model's folder": {"__model__": legacy_graph("../w")},
    "JSON is truncated": {"m.json": pir_graph()[:-9]},
    "JSON is damaged at byte": {"m.json": pir_graph().replace(b'"I"', b"I", 1)},
    "graph is truncated": {"m.pdmodel": legacy_graph()[:-9]},
    "no outputs": {"m.pdmodel": legacy_program(legacy_variable("x"))},
    "not supported: 3.mine, fft_c2c": {"m.json": with_ops("1.fft_c2c", "3.mine", "1.fft_c2c")},
    "op relu: value 7 is not defined": {
        "m.json": with_ops("1.relu").replace(b'[{"%": 1}]', b'[{"%": 7}]')
    },
    "value 1 is defined twice": {"m.json": with_ops("1.relu").replace(b'"%": 2, ', b'"%": 1, ')},
    "op add: operand 1 is missing": {"m.json": with_ops("1.add")},
    "input 'x' is not a tensor of a supported type": {
        "m.json": with_ops().replace(b"t_f32", b"t_c64")
    },
    "op relu: 'z' is not declared": {
        "m.pdmodel": legacy_with(legacy_op("relu", {"X": "z"}, {"Out": "y"}))
    },
    "'y' is read, but no op has given it": {"m.pdmodel": legacy_with(b"")},
    "block 0 is missing, or is used twice": {
        "m.pdmodel": legacy_with(legacy_op("while", {"Condition": "x"}, {}, 0))
    },
    "block 5 is missing": {"m.pdmodel": legacy_with(legacy_op("while", {"Condition": "x"}, {}, 5))},
}


@pytest.mark.parametrize("cause", WRONG_FOLDERS)
def test_a_model_that_cannot_load_is_refused_with_the_cause(tmp_path, cause):
    folder = tmp_path / "model"
    folder.mkdir()
    write(tmp_path, {"w": record(WEIGHTS["w2"])})
    assert cause in refusal(write(folder, WRONG_FOLDERS[cause]))


def test_weights_alone_are_refused(tmp_path):
    assert "there is no graph" in refusal(write(tmp_path, {"m.pdiparams": RECORDS}) / "m.pdiparams")


def test_an_onnx_model_takes_no_weights(tmp_path):
    model = support.make_model([], {"x": X}, ["x"])
    assert "has its own" in refusal(model, "--set", f"model.weights={tmp_path}")


@pytest.mark.parametrize("layout", ["pir", "legacy"])
def test_each_allocation_of_a_load_may_fail(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout])
    for failing in range(1, 1000):
        flags = ("--backends", "ref", "--set", f"debug.fail_allocation={failing}")
        done = support.ebb("inspect", tmp_path, *flags)
        if done.returncode == 0:
            break
        assert done.returncode == 4, done.stderr
    assert 10 < failing < 999

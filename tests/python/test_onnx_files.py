"""Model files: metadata, external data, and what people give by mistake."""

import gzip
import io
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import helper
from PIL import Image

import support
from onnx_support import field, header, refusal, with_more_graph

X = np.ones(100, np.float32)
W = np.arange(100, dtype=np.float32)


def adder():
    return support.make_model(
        [helper.make_node("Add", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": W}
    )


def save_adder(path, **external):
    """Writes a model whose weights are external data with these keys."""
    model = adder()
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in external.items():
        weights.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def assert_adds(path):
    support.assert_matches(support.run_ebb(path, {"x": X}, "--backends", "ref").outputs, [X + W])


def test_metadata_has_the_files_keys_and_fixed_fields():
    model = adder()
    assert support.inspect(model)["metadata"] == {
        "onnx.ir_version": "10",
        "onnx.opset": "21",
        "onnx.graph_name": "test",
    }
    model.producer_name, model.producer_version = "maker", "1.2"
    model.domain, model.model_version, model.doc_string = "org.example", 2**40, "Adds."
    model.graph.doc_string = "One node."
    characters = "\n".join(chr(0x4E00 + i) for i in range(6000))
    helper.set_model_props(model, {"character": characters, "blank": ""})
    assert support.inspect(model)["metadata"] == {
        "onnx.ir_version": "10",
        "onnx.producer_name": "maker",
        "onnx.producer_version": "1.2",
        "onnx.domain": "org.example",
        "onnx.model_version": str(2**40),
        "onnx.doc_string": "Adds.",
        "onnx.opset": "21",
        "onnx.graph_name": "test",
        "onnx.graph_doc_string": "One node.",
        "character": characters,
        "blank": "",
    }


def test_fields_may_come_in_any_order_among_unknown_ones(tmp_path):
    fields = reversed(adder().ListFields())
    parts = [onnx.ModelProto(**{field.name: value}).SerializeToString() for field, value in fields]
    unknown = b"\xf8\x07\x01"  # field 127, the integer 1
    (tmp_path / "model.onnx").write_bytes(unknown.join(parts))
    assert_adds(tmp_path / "model.onnx")


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_writes_it(tmp_path, one_file):
    nodes = [
        helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(W - 1, "c")),
        helper.make_node("Sum", ["x", "one", "c", "zeros"], ["y"]),
    ]
    model = support.make_model(nodes, {"x": X}, ["y"], {"one": X[:1], "zeros": X * 0})
    onnx.save(
        model,
        tmp_path / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    assert (tmp_path / "model.onnx").stat().st_size < W.nbytes * 2
    assert_adds(tmp_path / "model.onnx")


def test_external_data_behind_the_links_of_a_model_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "0a1b"
    save_adder(blobs / "3f9c", location="model.onnx_data")
    (blobs / "77e2").write_bytes(W.tobytes())
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/3f9c")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/77e2")
    assert_adds(snapshot / "model.onnx")


def test_paths_with_spaces_dots_and_chinese_characters(tmp_path):
    path = save_adder(
        tmp_path / "我的 模型" / "文字 识别.onnx", location="./..权重 1/w..bin", offset=3
    )
    (path.parent / "..权重 1").mkdir()
    (path.parent / "..权重 1" / "w..bin").write_bytes(b"odd" + W.tobytes() + b"rest")
    assert_adds(path)


def test_a_model_named_without_a_folder(tmp_path, monkeypatch):
    save_adder(tmp_path / "model.onnx", location="w.bin")
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    monkeypatch.chdir(tmp_path)
    assert_adds(Path("model.onnx"))


def test_external_data_past_four_gigabytes(tmp_path):
    offset = 5 * 2**30 + 1
    with open(tmp_path / "w.bin", "wb") as sparse:
        sparse.seek(offset)
        sparse.write(W.tobytes())
    assert_adds(save_adder(tmp_path / "m.onnx", location="w.bin", offset=offset, length=W.nbytes))


def test_large_weights_in_every_place_and_encoding():
    big = np.arange(5000, dtype=np.float32)
    constant = helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(big))
    branch = helper.make_graph([constant], "b", [], [helper.make_empty_tensor_value_info("c")])
    nodes = [
        helper.make_node("If", ["yes"], ["in_body"], then_branch=branch, else_branch=branch),
        helper.make_node("F", [], ["in_function"], domain="local", doc_string="long " * 5000),
    ]
    stored = {"yes": np.array(True), "raw": big}
    typed = {"floats": big, "doubles": np.float64(big), "varints": np.int64(big)}
    model = support.make_model(
        nodes, {}, ["in_body", "in_function", "raw", "parts", *typed], stored
    )
    model.functions.append(helper.make_function("local", "F", [], ["c"], [constant], []))
    for name, values in typed.items():
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        model.graph.initializer.append(helper.make_tensor(name, element, values.shape, values))
    parts = onnx.TensorProto(
        name="parts", data_type=onnx.TensorProto.FLOAT, dims=big.shape
    ).SerializeToString()
    parts += field(4, big[:4000].tobytes()) + field(4, big[4000:].tobytes())
    outputs = support.run_ebb(with_more_graph(model, field(5, parts)), {}).outputs
    support.assert_matches(outputs, [big] * 4 + list(typed.values()))


def write_with_hole(path, model, size, tail, external):
    """Adds the uint8 weights "w", which are zeros but for their tail and take no room on disk."""
    weights = onnx.TensorProto(name="w", data_type=onnx.TensorProto.UINT8, dims=[size])
    if external:
        weights.data_location = weights.EXTERNAL
        weights.external_data.add(key="location", value="w.bin")
        path.write_bytes(with_more_graph(model, field(5, weights.SerializeToString())))
        path, start = path.with_name("w.bin"), b""
    else:
        start = weights.SerializeToString() + header(9, size)
        start = model.graph.SerializeToString() + header(5, len(start) + size) + start
        rest = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
        start = rest.SerializeToString() + header(7, len(start) + size) + start
    with open(path, "wb") as sparse:
        sparse.write(start)
        sparse.seek(size - len(tail), os.SEEK_CUR)
        sparse.write(tail)


def test_unused_weights_of_five_gigabytes_in_the_file_are_never_read(tmp_path):
    model = support.make_model([helper.make_node("Neg", ["x"], ["y"])], {"x": X}, ["y"])
    write_with_hole(tmp_path / "m.onnx", model, 5 * 2**30, b"end", external=False)
    outputs = support.run_ebb(tmp_path / "m.onnx", {"x": X}, "--memory-limit", "1M").outputs
    support.assert_matches(outputs, [-X])


@pytest.mark.slow
@pytest.mark.parametrize("external", [True, False])
def test_one_tensor_of_more_than_two_gigabytes(tmp_path, external):
    size = 2**31 + 4096
    feeds = {"at": np.int64([0, size - 2, -1])}
    model = support.make_model([helper.make_node("Gather", ["w", "at"], ["y"])], feeds, ["y"])
    write_with_hole(tmp_path / "m.onnx", model, size, bytes([7, 9]), external)
    result = support.run_ebb(tmp_path / "m.onnx", feeds)
    support.assert_matches(result.outputs, [np.uint8([0, 7, 9])])
    assert result.report["peak_bytes"] < size + 2**20


@pytest.mark.parametrize("location", ["../w.bin", "inner/../../w.bin", "{folder}/w.bin"])
def test_external_data_outside_the_models_folder_is_refused(tmp_path, location):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    (tmp_path / "model" / "inner").mkdir(parents=True)
    path = save_adder(tmp_path / "model" / "m.onnx", location=location.format(folder=tmp_path))
    assert "must stay inside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("external", "cause"),
    [
        ({"location": "gone.bin"}, "'gone.bin': cannot open the file: No such file"),
        ({"location": "w.bin", "offset": 1}, "'w.bin': the file is too short"),
        ({"location": "w.bin", "offset": 2**63 - 1}, "'w.bin': the file is too short"),
        ({"location": "w.bin", "length": 396}, "length is 396 bytes, but the tensor takes 400"),
        ({"location": "w.bin", "offset": -4}, "'-4', is not a number of bytes"),
        ({"location": "w.bin", "length": 2**64}, "is not a number of bytes"),
        ({"location": "pipe"}, "'pipe': it is a pipe"),
        ({"location": "."}, "it is a folder"),
        ({"location": "w.bin\0"}, "no valid location"),
        ({}, "no valid location"),
    ],
)
def test_bad_external_data_is_refused_with_its_cause(tmp_path, external, cause):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    os.mkfifo(tmp_path / "pipe")
    assert cause in refusal(save_adder(tmp_path / "m.onnx", **external))


def written_by(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_checkpoint(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, 2))


WHOLE = adder().SerializeToString()
PICTURE = Image.new("RGB", (8, 8))
NOT_MODELS = {
    "empty": b"",
    "truncated": WHOLE[: len(WHOLE) // 2],
    "damaged": WHOLE[:100] + bytes(len(WHOLE) - 100),  # a download into a preallocated file
    "starts with zeros": bytes(1000),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "HTML page": b"\n\n<!doctype html>\n<title>Not found</title>",
    "text file": b"Entry not found\n",
    "JSON file": b'{"error": "Entry not found"}\n',
    "PyTorch checkpoint": written_by(write_checkpoint),
    "pickle": pickle.dumps({"w": [1.0]}, 2),
    "safetensors": safetensors.numpy.save({"w": W}),
    "PNG image": written_by(lambda stream: PICTURE.save(stream, "PNG")),
    "JPEG image": written_by(lambda stream: PICTURE.save(stream, "JPEG")),
    "NumPy array": written_by(lambda stream: np.save(stream, W)),
    "gzip archive": gzip.compress(WHOLE),
    "not an ONNX model": onnx.numpy_helper.from_array(W).SerializeToString(),
}


@pytest.mark.parametrize("cause", NOT_MODELS)
def test_a_file_that_is_no_model_is_named_for_what_it_is(tmp_path, cause):
    path = tmp_path / "model.onnx"
    path.write_bytes(NOT_MODELS[cause])
    assert cause in refusal(path).replace(str(path), "")


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda path: None, "No such file"), (os.mkdir, "a folder"), (os.mkfifo, "a pipe")],
)
def test_a_path_that_is_no_file_is_named_once_with_its_cause(tmp_path, make, cause):
    path = tmp_path / "model.onnx"
    make(path)
    message = refusal(path)
    assert cause in message
    assert message.count(str(path)) == 1

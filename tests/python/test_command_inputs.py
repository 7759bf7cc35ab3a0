"""Inputs from tensor files and from random numbers."""

import io
import os

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node, tensor_dtype_to_np_dtype

import support
from support import ebb, make_model, model_file

X = np.arange(6, dtype=np.float32).reshape(2, 3)
BFLOAT16 = tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def mirror(inputs):
    """A model that returns its inputs."""
    nodes = [make_node("Identity", [name], [f"y{i}"]) for i, name in enumerate(inputs)]
    return make_model(nodes, inputs, [node.output[0] for node in nodes])


def received(inputs, *flags):
    """The tensors that a model with these inputs gets."""
    return support.run_ebb(mirror(inputs), {}, "--backends", "ref", *flags).outputs


def refusal(inputs, folder, *flags):
    done = ebb("run", model_file(mirror(inputs), folder), "--backends", "ref", *flags)
    assert done.stdout == ""
    return done.returncode, done.stderr


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + X.tobytes()


def npy_with_shape(shape):
    return npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}")


def saved(content, folder, name="input"):
    """The file has no extension, since only its content counts."""
    path = folder / name
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("axis_order", "CF")
def test_npy_of_every_type_and_order_arrives_unchanged(byte_order, axis_order, tmp_path):
    numbers = np.random.default_rng(0).integers(0, 2000, (2, 3, 4)) * (np.arange(4) != 1)
    arrays = {f"x{i}": numbers.astype(code) for i, code in enumerate(TYPES)}
    flags = []
    for name, array in arrays.items():
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=axis_order)
        flags += ["-i", f"{name}={saved(npy(stored), tmp_path, name)}"]
    for actual, expected in zip(received(arrays, *flags), arrays.values(), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    "content",
    [
        npy(X, (2, 0)),
        npy(X, (3, 0)),
        npy_with_header('{"shape":(2L,3L),"fortran_order":False,"descr":"=f4"}'),
        numpy_helper.from_array(X, "another name").SerializeToString(),
    ],
    ids=["npy 2", "npy 3", "npy from another writer", "pb"],
)
def test_each_format_is_told_by_its_content(content, tmp_path):
    support.assert_matches(received({"x": X}, "-i", saved(content, tmp_path)), [X])


@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3), (1,) * 16])
def test_unusual_shapes_survive_reading_and_writing(shape, tmp_path):
    array = np.full(shape, 3, np.int32)
    support.assert_matches(received({"x": array}, "-i", saved(npy(array), tmp_path)), [array])


BAD_FILES = {
    "is empty": b"",
    "within its .npy header": npy(X)[:40],
    "truncated within": npy(X)[:7],
    "needs 24 bytes of data, and it has 23": npy(X)[:-1],
    "needs 4000000000000 bytes": npy_with_shape("(1000000, 1000000)}"),
    "152 bytes after its array": npy(X) * 2,
    "as NumPy saves bfloat16": npy(X.astype(BFLOAT16)),
    "version 4": npy(X).replace(b"NUMPY\1", b"NUMPY\4"),
    "Python objects": npy(np.array([{}])),
    "complex numbers": npy(X.astype(np.complex64)),
    "strings": npy(np.array(["tide"])),
    "structured": npy(np.zeros(2, [("a", "f4"), ("b", "i4")])),
    "more than 16 dimensions": npy(np.zeros((1,) * 17, np.float32)),
    "no valid 'descr'": npy_with_header("{}"),
    "no valid 'fortran_order'": npy_with_header("{'descr': '<f4'}"),
    "zip archive": b"PK\3\4" + bytes(30),
    "no .npy, PNG or JPEG file": b"1.0, 2.0, 3.0\n",
    "cannot be read as an ONNX tensor": numpy_helper.from_array(X).SerializeToString()[:-3],
    "holds float64, but the model takes float32": npy(X.astype(np.float64)),
    "holds int64, but": numpy_helper.from_array(X.astype(np.int64)).SerializeToString(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(cause, tmp_path):
    path = saved(BAD_FILES[cause], tmp_path)
    code, message = refusal({"x": X}, tmp_path, "-i", path)
    assert code == 3
    assert "input 'x'" in message and str(path) in message and cause in message


@pytest.mark.parametrize("code", [code for code in TYPES if code != "f4"])
def test_another_number_type_is_named_and_never_cast(code, tmp_path):
    path = saved(npy(X.astype(f">{code}", order="F")), tmp_path)
    exit_code, message = refusal({"x": X}, tmp_path, "-i", path)
    assert exit_code == 3
    assert f"holds {np.dtype(code).name}, but the model takes float32; save it as" in message


@pytest.mark.parametrize(
    "shape", ["(2, 3", "(-2, 3)}", "6}", f"({2**40}, {2**40})}}", f"({2**64})"]
)
def test_a_bad_shape_in_a_header_is_refused(shape, tmp_path):
    code, message = refusal({"x": X}, tmp_path, "-i", saved(npy_with_shape(shape), tmp_path))
    assert code == 3
    assert "no valid 'shape'" in message


@pytest.mark.parametrize(
    ("make", "cause"),
    [(str, "No such file"), (os.mkdir, "not a regular file"), (os.mkfifo, "not a regular file")],
)
def test_a_path_that_is_no_file_is_refused(make, cause, tmp_path):
    make(tmp_path / "input")
    code, message = refusal({"x": X}, tmp_path, "-i", tmp_path / "input")
    assert code == 3
    assert cause in message


def test_names_and_paths_may_hold_any_punctuation(tmp_path):
    arrays = {name: X + i for i, name in enumerate(["a=b", "a", "/net/in.1:0", "潮 汐"])}
    flags = [
        f"--input={name}={saved(npy(array), tmp_path, f'n={i},x')}"
        for i, (name, array) in enumerate(arrays.items())
    ]
    support.assert_matches(received(arrays, *reversed(flags)), list(arrays.values()))
    support.assert_matches(received({"x": X}, "-i", tmp_path / "n=0,x"), [X])


@pytest.mark.parametrize(
    ("flags", "expected_code", "cause"),
    [
        ("-i maks=m.npy", 3, "no input 'maks', only 'ids', 'mask'; did you mean 'mask'?"),
        ("--shape id=1x4", 3, "did you mean 'ids'?"),
        ("-i m.npy", 2, "needs NAME=m.npy, since the model's inputs are 'ids', 'mask'"),
        ("--shape ids=1x4 --shape ids=1x5", 2, "given twice for the input 'ids'"),
        ("--shape mask=1x4", 3, "use -i ids=FILE, or for random values --shape ids=1xN"),
        ("--shape ids=1x", 2, "'1x' is not a shape"),
        ("--shape ids=1,4", 2, "'1,4' is not a shape"),
        ("--shape ids=1x-4", 2, "'1x-4' is not a shape"),
        (f"--shape ids={'1x' * 16}1", 2, "up to 16 sizes"),
    ],
)
def test_flags_that_do_not_fit_the_model_are_explained(flags, expected_code, cause, tmp_path):
    inputs = dict.fromkeys(["ids", "mask"], (np.int64, [1, "length"]))
    code, message = refusal(inputs, tmp_path, *flags.split())
    assert code == expected_code
    assert cause in message


@pytest.mark.parametrize("shape", [(2, 4), (6,), (1, 2, 3)])
def test_a_wrong_shape_is_refused_with_both_shapes(shape, tmp_path):
    path = saved(npy(np.zeros(shape, np.float32)), tmp_path)
    code, message = refusal({"x": X}, tmp_path, "-i", path)
    assert code == 3
    assert "'x'" in message and "2x3" in message and "x".join(map(str, shape)) in message


def test_a_tensor_file_is_not_resized(tmp_path):
    code, message = refusal({"x": X}, tmp_path, "-i", saved(npy(X), tmp_path), "--shape", "3x2")
    assert code == 2
    assert "resizes only images" in message


def test_a_shape_beyond_any_memory_is_an_error(tmp_path):
    code, message = refusal({"x": (np.float32, None)}, tmp_path, "--shape", f"{2**40}x{2**40}")
    assert code == 3
    assert "input 'x'" in message and "limit" in message


def test_random_inputs_suit_their_types():
    inputs = {f"x{i}": (dtype, ["n"]) for i, dtype in enumerate([*TYPES, BFLOAT16])}
    for values in received(inputs, *(f"--shape={name}=20000" for name in inputs)):
        expected = (0, 1) if values.dtype.kind == "f" else (0.5, 0.5)
        assert (values.mean(dtype="f8"), values.std(dtype="f8")) == pytest.approx(
            expected, abs=0.03
        )
        assert values.dtype.kind == "f" or set(values.tolist()) == {0, 1}


def test_random_half_floats_are_the_rounded_doubles():
    exact, half = (received({"x": (code, ["n"])}, "--shape", 200000)[0] for code in ["f8", "f2"])
    assert (np.abs(half) < np.finfo(np.float16).smallest_normal).any()
    np.testing.assert_array_equal(half, exact.astype(np.float16))


def test_the_seed_decides_random_inputs_and_each_input_differs():
    inputs = {"a": X, "b": X}
    first, second = received(inputs)
    support.assert_matches(received(inputs, "--seed", 0, "--shape", "b=2x3"), [first, second])
    assert len(np.unique([first, second, *received(inputs, "--seed", 1)])) == 4 * X.size


def test_a_fixed_input_that_is_not_given_is_noted(tmp_path):
    path = model_file(mirror({"given": (np.int32, []), "other": X}), tmp_path)
    done = ebb("run", path, "--shape", "given=scalar")
    assert done.returncode == 0
    assert done.stderr == "ebb: note: input 'other' is not given, so it gets random values\n"

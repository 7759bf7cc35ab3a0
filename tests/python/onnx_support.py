"""What the tests of the ONNX importer share."""

import tempfile
from pathlib import Path

import onnx

import support


def refusal(model: Path | bytes | onnx.ModelProto, *flags) -> str:
    """The message about a model that must fail to load, with the exit code for a bad model."""
    with tempfile.TemporaryDirectory() as folder:
        done = support.ebb(
            "inspect", support.model_file(model, folder), "--backends", "ref", *flags
        )
    assert done.returncode == 3, done.stderr
    return done.stderr


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def header(number: int, size: int) -> bytes:
    """What precedes `size` bytes in a protobuf's field, for files that its library cannot write."""
    return varint(number << 3 | 2) + varint(size)


def field(number: int, content: bytes) -> bytes:
    return header(number, len(content)) + content


def with_more_graph(model: onnx.ModelProto, more: bytes) -> bytes:
    """The model, with these fields added to its graph."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    bare.ClearField("graph")
    return bare.SerializeToString() + field(7, model.graph.SerializeToString() + more)

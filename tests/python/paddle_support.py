"""What the tests of Paddle's models share."""

import json
import struct
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from models.paddle_exports import exported, has_paddle_2
from onnx_support import field, varint

needs_paddle_2 = pytest.mark.skipif(
    not has_paddle_2(), reason="Paddle 2 needs Python 3.12 or older"
)
GENERATIONS = [pytest.param(2, marks=needs_paddle_2, id="legacy"), pytest.param(3, id="pir")]


def case_folders(major: int) -> list[Path]:
    """One for each case in paddle_cases."""
    return sorted(exported(Path(__file__).with_name("paddle_cases"), major).iterdir())


def graph_in(folder: Path) -> Path:
    return next(path for path in folder.iterdir() if path.suffix in (".json", ".pdmodel"))


# ---- Models spelled out here, for what Paddle would never write ----


def record(array: np.ndarray, lod: bytes = b"") -> bytes:
    """One float32 weight, as a .pdiparams file has it."""
    desc = b"\x08\x05" + b"".join(bytes([0x10, dim]) for dim in array.shape)
    levels = struct.pack("<QQ", 1, len(lod)) + lod if lod else bytes(8)
    return bytes(4) + levels + struct.pack("<II", 0, len(desc)) + desc + array.tobytes()


class Pir:
    """A PIR graph. Values are their ids."""

    def __init__(self):
        self.ops, self.ids = [], count(1)

    def result(self, dims, element="f32"):
        data = [{"#": f"0.t_{element}"}, list(dims), "NCHW", [], 0]
        return {"%": next(self.ids), "TT": {"#": "0.t_dtensor", "D": data}}

    def op(self, tag, inputs=(), dims=(-1, 3), element="f32", regions=(), **attributes):
        """Each region is a list of ops."""
        result = self.result(dims, element)
        op = {"#": tag, "I": [{"%": value} for value in inputs], "O": [result]}
        op["A"] = [{"N": name, "AT": {"#": "0.a", "D": data}} for name, data in attributes.items()]
        if regions:
            op["regions"] = [{"blocks": [{"args": [], "ops": ops}]} for ops in regions]
        self.ops.append(op)
        return result["%"]

    def weight(self, name, dims):
        self.ops.append({"#": "p", "A": [0, 1, 1, name], "O": self.result(dims), "OA": [1, 0, 1]})
        return self.ops[-1]["O"]["%"]

    def text(self, output, **options) -> bytes:
        self.op("1.fetch", [output], name="y", col=0)
        program = {"regions": [{"blocks": [{"ops": self.ops}]}]}
        whole = {"base_code": {"magic": "pir", "version": 1}, "program": program}
        return json.dumps(whole, **options).encode()


def legacy_variable(name: str, dims=(), persists=False, element=5) -> bytes:
    desc = bytes([0x08, element]) + b"".join(bytes([0x10, dim]) for dim in dims)
    kind = b"\x08\x07" + field(3, field(1, desc))
    return field(3, field(1, name.encode()) + field(2, kind) + bytes([0x18, persists]))


def legacy_op(kind: str, inputs: dict, outputs: dict, body: int | None = None) -> bytes:
    """Each slot has one variable."""
    slots = [
        field(number, field(1, slot.encode()) + field(2, name.encode()))
        for number, names in ((1, inputs), (2, outputs))
        for slot, name in names.items()
    ]
    block = field(4, field(1, b"sub_block") + b"\x60" + varint(body)) if body is not None else b""
    return field(4, b"".join(slots) + field(3, kind.encode()) + block)


def legacy_program(*blocks: bytes) -> bytes:
    return b"".join(field(1, b"\x08" + varint(i) + b"\x10\x00" + x) for i, x in enumerate(blocks))


def legacy_ports() -> tuple[bytes, bytes]:
    """What comes before and after the ops that make y from x."""
    variables = legacy_variable("x", (1, 3)) + legacy_variable("y", (1, 3))
    return variables + legacy_op("feed", {}, {"Out": "x"}), legacy_op("fetch", {"X": "y"}, {})

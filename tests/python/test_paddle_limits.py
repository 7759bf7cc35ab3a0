"""The limits that docs/paddle.md states."""

import resource

import numpy as np
import pytest

import support
from models.requests import input_flags
from onnx_support import refusal
from paddle_support import Pir, legacy_op, legacy_ports, legacy_program, legacy_variable

X = np.float32([[-1, 0, 2]])
MOST_NESTING = 64


def nested_pir(depth):
    g = Pir()
    x, yes = (
        g.op("1.data", name="x"),
        g.op("1.full", [], [], "bool", shape=[], value=1, dtype="bool"),
    )
    outer, g.ops = g.ops, []
    value = g.op("1.relu", [x])
    for _ in range(depth):
        yields = [[{"#": "2.yield", "I": [{"%": given}]}] for given in (value, x)]
        inner, g.ops = g.ops, []
        value = g.op("1.if", [yes], regions=[inner + yields[0], yields[1]])
    g.ops = outer + g.ops
    return g.text(value)


def nested_legacy(depth):
    start, end = legacy_ports()
    condition = legacy_variable("most") + legacy_op("reduce_max", {"X": "x"}, {"Out": "most"})
    blocks = [legacy_op("conditional_block", {"Cond": "most"}, {}, i + 1) for i in range(depth)]
    innermost = legacy_op("relu", {"X": "x"}, {"Out": "y"})
    return legacy_program(start + condition + blocks[0] + end, *blocks[1:], innermost)


FORMS = pytest.mark.parametrize("nested", [nested_pir, nested_legacy])


@FORMS
def test_the_deepest_nesting_runs_and_one_more_is_refused(nested):
    support.assert_matches(support.run_ebb(nested(MOST_NESTING), {"x": X}).outputs, [X.clip(0)])
    assert "more blocks within each other than the limit of 64" in refusal(nested(MOST_NESTING + 1))


@pytest.mark.release
@FORMS
def test_no_nesting_overflows_a_small_stack(nested, tmp_path):
    def run(depth):
        path, flags = support.model_file(nested(depth), tmp_path), input_flags({"x": X}, tmp_path)
        return support.ebb("run", path, *flags, "--backends", "ref", preexec_fn=limit_stack)

    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    assert run(MOST_NESTING).returncode == 0
    assert "limit" in run(120).stderr


def test_json_of_any_depth_is_refused_at_once():
    assert "nests deeper than the limit of 512" in refusal(b'{"a":' + b"[" * 1_000_000)


def test_a_rank_past_the_limit_is_refused():
    g = Pir()
    assert "rank is 17, and the most is 16" in refusal(
        g.text(g.op("1.data", dims=[1] * 17, name="x"))
    )


def test_too_many_attributes_are_refused():
    g = Pir()
    y = g.op("1.relu", [g.op("1.data", name="x")], **{f"a{i}": 0 for i in range(257)})
    assert "more attributes of one op than the limit of 256" in refusal(g.text(y))


@pytest.mark.parametrize(
    ("members", "uses", "cause"),
    [(65_537, 1, "tensors in one list"), (65_536, 250, "operands in all")],
)
def test_long_lists_are_refused_before_they_are_walked(members, uses, cause):
    g = Pir()
    many = g.op("0.combine", [g.op("1.data", name="x")] * members)
    sums = [g.op("1.add_n", [many]) for _ in range(uses)]
    assert f"more {cause} than the limit" in refusal(g.text(sums[-1]))


def test_a_huge_graph_is_refused_before_it_is_read(tmp_path):
    path = tmp_path / "model.json"
    with path.open("wb") as file:
        file.write(b"{" + b" " * 999)
        file.truncate((1 << 30) + 1)
    assert "more bytes in the graph than the limit" in refusal(path, "--memory-limit", "8M")

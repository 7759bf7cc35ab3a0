"""The onnx package's own cases, all of them, on each backend, with the passes on and off."""

import re
from functools import cache

import onnx
import pytest
from onnx import TensorProto

from conformance import PLAIN_TYPES, SUITE, conform, is_plain, reasons

# Their stored outputs come from NumPy's random generator, so only types and shapes can agree.
RANDOM = {
    *("test_bernoulli", "test_bernoulli_double", "test_bernoulli_seed"),
    *("test_bernoulli_expanded", "test_bernoulli_double_expanded", "test_bernoulli_seed_expanded"),
    *("test_training_dropout", "test_training_dropout_mask"),
    *("test_training_dropout_default", "test_training_dropout_default_mask"),
}
REFUSED_OPS = {"ImageDecoder"}  # of those that plain cases use


@pytest.fixture(params=[[], ["--no-passes"]], ids=["passes", "no_passes"])
def flags(request, any_backend):
    return ["--backends", any_backend, *request.param]


@cache
def models(kind):
    return {path.parent.name: onnx.load(path) for path in SUITE.glob(f"{kind}/*/model.onnx")}


def obstacles(model):
    """Each way for a message to name something in the model that Ebb is not meant to have."""
    for node in model.graph.node:
        yield rf"unsupported ops?: .*\b{node.op_type}\b"
    for port in (*model.graph.input, *model.graph.output):
        element = port.type.tensor_type.elem_type
        if port.type.HasField("sequence_type"):
            yield "sequences are not supported"
        elif port.type.HasField("optional_type"):
            yield "optional values are not supported"
        elif element not in PLAIN_TYPES:
            yield f"element type {TensorProto.DataType.Name(element).lower()} is not supported"


def assert_refused_by_name(cases, kind):
    """Exactly the cases that are not plain, or that use one of REFUSED_OPS."""
    refused = reasons(cases, "unsupported")
    assert set(refused) == {
        name
        for name, model in models(kind).items()
        if not is_plain(model) or REFUSED_OPS & {node.op_type for node in model.graph.node}
    }
    for name, why in refused.items():
        assert any(re.search(words, why) for words in obstacles(models(kind)[name])), why


def test_node_cases_pass_or_are_refused_by_name(flags):
    cases = conform(SUITE / "node", *flags)
    plain = [name for name, model in models("node").items() if is_plain(model)]
    assert (len(cases), len(plain)) == (1765, 1524)
    assert sum(cases[name]["result"] == "passed" for name in plain) >= 1500
    assert_refused_by_name(cases, "node")

    failed = reasons(cases, "failed")
    assert {name: why for name, why in failed.items() if name not in RANDOM} == {}
    assert all("values differ" in why for why in failed.values()), failed

    backend = flags[1]
    assert sum(backend in case.get("nodes_by_backend", {}) for case in cases.values()) > 100


@pytest.mark.parametrize(
    ("kind", "passed", "refused"),
    [("pytorch-converted", 82, 0), ("pytorch-operator", 35, 0), ("simple", 15, 8)],
)
def test_model_cases_pass_or_are_refused_by_name(kind, passed, refused, flags):
    cases = conform(SUITE / kind, *flags)
    assert reasons(cases, "failed") == {}
    assert (len(cases), len(reasons(cases))) == (passed + refused, refused)
    assert_refused_by_name(cases, kind)

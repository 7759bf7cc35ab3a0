"""MiniLM with 8-bit weights, whose activations are quantised as it runs.

A quantiser turns a difference in the last bit of a float into a whole step, and later layers spread
that. So no two ways of summing floats agree on this model's output, ONNX Runtime's own included,
and it is compared from each quantiser to the next.
"""

from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper

import graphs
from models.files import fetch
from models.requests import padded_sentences
from support import assert_matches, inspect, run_ebb, run_ort

pytestmark = pytest.mark.release


@pytest.fixture(params=["ref", "simd,onednn", pytest.param("onednn", marks=pytest.mark.slow)])
def backend(request):
    """simd has no integer kernels, so it is tried as it is by default, before onednn."""
    return request.param


@cache
def cut_at_quantisers():
    """The model with each quantiser reading what ONNX Runtime computed for it, as a new input. Its
    outputs add what it computes for the quantisers, their results, and all integer products."""
    model, inputs = onnx.load(fetch("minilm-quantised")), padded_sentences((3, 40))
    graph = model.graph
    quantisers = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    products = [node for node in graph.node if node.op_type == "MatMulInteger"]
    assert (len(quantisers), len(products)) == (24, 36)
    names = [node.input[0] for node in quantisers]
    names += [name for node in quantisers + products for name in node.output]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    expected = graphs.run_as_written(model, inputs)
    for node, values in zip(quantisers, expected[1:], strict=False):
        node.input[0] += "/given"
        inputs[node.input[0]] = values
        dims = ["batch_size", "sequence_length", values.shape[-1]]
        graph.input.append(
            helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, dims)
        )
    return model, inputs, expected


@pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no_passes"])
def test_each_stretch_between_quantisers_matches_onnx_runtime(backend, passes):
    model, inputs, expected = cut_at_quantisers()
    assert_matches(run_ebb(model, inputs, "--backends", backend, *passes).outputs, expected)


def test_the_whole_is_as_near_to_the_float_model_as_on_onnx_runtime(backend):
    path, inputs = fetch("minilm-quantised"), padded_sentences((4, 64))
    (exact,) = run_ort(fetch("minilm"), inputs)
    (theirs,) = run_ort(path, inputs)
    (ours,) = run_ebb(path, inputs, "--backends", backend).outputs
    assert np.linalg.norm(ours - exact) < 1.1 * np.linalg.norm(theirs - exact)


@pytest.mark.parametrize("flags", [[], ["--backends", "onednn"]], ids=["default", "alone"])
def test_onednn_takes_every_product(flags):
    nodes = inspect(fetch("minilm-quantised"), *flags)["nodes"]
    assert {node["backend"] for node in nodes if "MatMul" in node["op"]} == {"onednn"}

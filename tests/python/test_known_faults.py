"""Faults that runtimes are known for, on every backend, with the passes on and off.

test_operators.py has those of pooling, Resize, Slice and Pad, and test_empty_tensors.py its own.
"""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

import graphs
import test_onnx_opsets as opsets
import test_passes_fuse as fuse
import test_passes_simplify as simplify
from conformance import conform, reasons, write_case
from graphs import batch_norm, conv


@pytest.fixture
def check(tmp_path, any_backend):
    """Takes {name: (model, inputs)} or {name: (model, inputs, expected outputs)}."""

    def run(cases):
        for name, (model, inputs, *given) in cases.items():
            expected = given[0] if given else graphs.run_as_written(model, inputs)
            write_case(tmp_path / name, model, (inputs.values(), expected))
        for passes in [[], ["--no-passes"]]:
            results = conform(
                tmp_path, "--backends", any_backend, *passes, "--rtol=1e-4", "--atol=1e-4"
            )
            assert len(results) == len(cases)
            why = reasons(results)
            assert not why, f"{passes}\n" + "\n".join(map(": ".join, why.items()))

    return run


def built(table):
    return {name: graphs.build(case) for name, case in table.items()}


# ---- Operators ----


def test_transposed_convolution_combines_auto_pad_output_padding_and_groups(check):
    def case(mode, extra, group):
        window = {"strides": [3, 2], "auto_pad": mode, "output_padding": extra, "group": group}
        return lambda g: g.ConvTranspose(
            g.input(2, 4, 3, 5), g.weight(4, 2, 4, 3), g.weight(2 * group), **window
        )

    forms = product(["SAME_UPPER", "SAME_LOWER", "VALID"], [[0, 0], [1, 0], [2, 1]], [1, 2, 4])
    check(built({str(form): case(*form) for form in forms}))


def test_older_opsets_keep_their_meanings(check):
    specified = {name: (*case, [result]) for name, (case, result) in opsets.AS_SPECIFIED.items()}
    check(opsets.AS_IN_ONNX_RUNTIME | specified)


def hard_rows():
    """Two constant rows, two with a large mean, and one that starts with an outlier."""
    rows = np.random.default_rng(0).standard_normal((1, 5, 1500), np.float32)
    rows[0, 0], rows[0, 1], rows[0, 4, 0] = 1234.567, 0.7, 1e4
    rows[0, 2:4] += np.float32([[1e5], [-300]])
    return rows


def test_normalisations_survive_constant_rows_and_large_means(check):
    x, tiny = hard_rows(), {"epsilon": 1e-12}
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-12)
    row, each = np.ones(1500, np.float32), np.ones(5, np.float32)
    forms = {
        "layer": lambda g: g.LayerNormalization(g.feed(x), row, 0 * row, **tiny),
        "layer in place": lambda g: g.LayerNormalization(g.Neg(g.feed(-x)), row, **tiny),
        "instance": lambda g: g.InstanceNormalization(g.feed(x), each, 0 * each, **tiny),
        "group": lambda g: g.GroupNormalization(g.feed(x), each, 0 * each, num_groups=5, **tiny),
    }
    check({name: (*case, [normal.astype(np.float32)]) for name, case in built(forms).items()})


def test_normalisations_made_of_several_nodes_survive_them_too(check):
    x = hard_rows()[:, [0, 1, 3, 4]]  # these round their means to float32, which 1e5 would show
    centred = x - x.mean(-1, np.float64, keepdims=True)
    variance, row = (centred**2).mean(-1, keepdims=True), np.ones(1500, np.float32)
    spelled = graphs.build(lambda g: graphs.normalised(g, g.feed(x)) * row + 0 * row)
    expanded = graphs.build(lambda g: g.MeanVarianceNormalization(g.feed(x), axes=[2]))
    check(
        {
            "spelled": (*spelled, [np.float32(centred / np.sqrt(variance + 0.5))]),
            "expanded": (*expanded, [np.float32(centred / (np.sqrt(variance) + 1e-9))]),
        }
    )


def test_softmax_and_its_log_survive_a_mask_of_huge_negative_values(check):
    scores = np.random.default_rng(0).standard_normal((4, 100), np.float32)
    hidden = np.arange(100) >= np.array([[1], [50], [99], [0]])  # the last row, wholly
    cases = {}
    for op, low, axis in product(["Softmax", "LogSoftmax"], [-1e4, -1e9, -3.4e38, -np.inf], [0, 1]):
        rows = slice(3 if low == -np.inf else 4)  # which has no result for a row without a score
        mask = np.where(hidden, low, 0).astype(np.float32)[rows]
        masked = (scores[rows] + mask).astype(np.float64)
        masked -= masked.max(axis=1, keepdims=True)
        logs = masked - np.log(np.exp(masked).sum(axis=1, keepdims=True))
        result = (logs if op == "LogSoftmax" else np.exp(logs)).astype(np.float32)
        x, mask, result = (a if axis else a.T.copy() for a in (scores[rows], mask, result))
        g = graphs.Graph()
        y = g.node(op, g.feed(x) + g.feed(mask), axis=axis)
        cases[f"{op} {low} {axis}"] = g.model(y), g.feeds, [result]
    check(cases)


def test_a_product_over_nothing_still_gets_its_epilogue(check):
    bias, residual = np.float32([-1, 0, 2, 3]), np.ones((3, 4), np.float32)
    products = {
        "MatMul": lambda g: g.MatMul(g.input(3, 0), g.weight(0, 4)) + bias,
        "fed": lambda g: g.MatMul(g.input(3, 0, dims=[None, None]), g.input(0, 4)) + bias,
        "Gemm": lambda g: g.Gemm(g.input(3, 0), g.weight(4, 0), bias, transB=1),
        "Einsum": lambda g: g.Einsum(g.input(3, 0), g.weight(0, 4), equation="ik,kj->ij") + bias,
    }
    table = {name: lambda g, f=f: g.Relu(f(g) + g.feed(-residual)) for name, f in products.items()}
    check({name: (*case, [np.maximum(bias - residual, 0)]) for name, case in built(table).items()})


def test_where_reads_its_condition_only_as_bytes(check):
    """For the sanitizers: an odd row puts a block of the condition at an odd address."""
    x, mask = np.ones((4, 1501), np.float32), np.arange(1501) % 3 == 0
    check(built({"where": lambda g: g.Where(g.feed(mask), g.feed(x), 2)}))


def test_stale_shapes_in_the_file_convince_no_pass(check):
    def case(g):
        x = g.input(2, 4, 5, 6, dims=["batch", 4, "height", "width"])
        gate = g.Neg(g.input(2, 4, 1, 1, dims=[None] * 4))
        y = conv(g, x) + gate
        return g.Reshape(y, g.Concat(g.Shape(gate, end=2), [-1], axis=0)), g.Shape(y), g.Size(gate)

    cases = {}
    for name, shape in {
        "old size": [1, 4, 9, 9],
        "one name": ["n", 4, "n", "n"],
        "rank": [4],
    }.items():
        model, inputs = graphs.build(case)
        expected = graphs.run_as_written(model, inputs)
        for node in model.graph.node:
            stale = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, shape)
            model.graph.value_info.append(stale)
        model.graph.output[0].CopyFrom(
            helper.make_tensor_value_info(model.graph.output[0].name, TensorProto.FLOAT, shape)
        )
        cases[name] = model, inputs, expected
    check(cases)


# ---- Passes ----


def test_a_shared_weight_serves_each_of_its_users(check):
    def two_norms(g):
        x, weights, bias = g.input(2, 4, 5, 6), g.weight(4, 4, 3, 3), g.weight(4)
        scale = g.weight(4)
        return tuple(batch_norm(g, g.Conv(x, weights, bias), scale=scale) for _ in range(2))

    def two_directions(g):
        weights = g.weight(4, 4, 3, 3)
        return (
            g.ConvTranspose(g.Conv(g.input(2, 4, 5, 6), weights) * g.weight(4, 1, 1), weights) * 3
        )

    def tied_embedding(g):
        table = g.weight(90, 6)
        rows = g.Gather(table, g.feed(np.array([3, 89])))
        return g.MatMul(rows, g.Transpose(table)), g.Relu(g.Gemm(rows, table, transB=1))

    def also_an_output(g):
        weights, bias = g.weight(4, 4, 3, 3), g.weight(4)
        return batch_norm(g, g.Conv(g.input(2, 4, 5, 6), weights, bias)), weights, bias

    cases = [simplify.shared_weights, two_norms, two_directions, tied_embedding, also_an_output]
    check(built({case.__name__: case for case in cases}))


def test_near_misses_of_every_pattern_keep_their_meaning(check):
    """Among them: an intermediate that is an output, an Add that broadcasts, a Clip that is no
    Relu, and a normalisation on another axis."""
    formulas = {"norm": fuse.NOT_LAYER_NORMS, "gelu": fuse.NOT_GELUS, "swish": fuse.NOT_SWISHES}
    whole = {"conv": fuse.NOT_CONV_EPILOGUES, "matmul": fuse.NOT_MATMUL_EPILOGUES}
    whole |= {"absorbed": simplify.NOT_ABSORBED, "target": simplify.COMPUTED_TARGETS}
    table = {f"{k} {name}": case for k, each in whole.items() for name, case in each.items()}
    for kind, each in formulas.items():
        table |= {f"{kind} {name}": fuse.on_rows(case) for name, case in each.items()}
    for layer, low, high in product([conv, fuse.product], [0, -1, 0.5, None], [6, 1, None]):
        table[f"{layer.__name__} clipped {low} {high}"] = lambda g, f=layer, ends=(low, high): (
            g.Clip(f(g), *ends)
        )
    check(built(table))


def test_a_lossy_pair_of_casts_loses_what_it_should(check):
    x = np.float32([1.0004, -2.7, 0.3, 0, 101.03])
    cases = {}
    for narrow, source in product(["FLOAT16", "BFLOAT16", "INT8", "BOOL"], ["feed", "constant"]):
        g, to = graphs.Graph(), getattr(TensorProto, narrow)
        y = simplify.cast(g, getattr(g, source)(x), to, TensorProto.FLOAT)
        expected = x.astype(helper.tensor_dtype_to_np_dtype(to)).astype(np.float32)
        cases[f"{narrow} {source}"] = g.model(y), g.feeds, [expected]
    check(cases)


def test_a_pad_is_not_taken_for_a_windows_own_padding(check):
    windows = {
        "MaxPool": lambda g, x: g.MaxPool(x, kernel_shape=[2, 2]),
        "AveragePool": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
        "Conv": conv,
    }
    cases = {}
    for name, (mode, value) in product(windows, [("constant", 0), ("constant", 2), ("reflect", 0)]):
        g = graphs.Graph()
        x = g.feed(g.array(2, 4, 5, 6) - 2)  # negative, so that a zero would win a maximum
        y = windows[name](g, g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], value, mode=mode))
        cases[f"{name} {mode} {value}"] = g.model(y), g.feeds
    check(cases)

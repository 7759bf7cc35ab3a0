"""Functions, activations, bit ops, reductions, running totals, determinants and n-grams."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

import support
from single_ops import BFLOAT16, INTEGERS, UNSIGNED, case, check, check_refusals, free_rank, normal

FLOATS = [np.float16, BFLOAT16, np.float32, np.float64]
F32, I64 = np.float32, np.int64
INF, NAN = np.inf, np.nan

FUNCTIONS = {
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_functions_are_right_in_each_type_and_outside_their_domains(tmp_path):
    cases = []
    for (op, function), dtype in product(FUNCTIONS.items(), FLOATS):
        x = np.array([-200, -3, -1, -0.5, -1e-4, 0, 1e-4, 0.75, 1, 2.5, 200, NAN]).astype(dtype)
        cases.append(case(op, x).gives(function(x.astype(float)).astype(dtype)))
    check(tmp_path, cases, atol=1e-30)


def test_activations_read_their_attributes(tmp_path, any_backend):
    x = normal(3, 50) * 2
    cases = [
        case("Celu", x, alpha=0.3),
        case("Selu", x),
        case("Selu", x, alpha=0.4, gamma=3.0),
        case("ThresholdedRelu", x),
        case("ThresholdedRelu", x, alpha=-0.5),
        case("Shrink", x),
        case("Shrink", x, lambd=1.5, bias=0.7),
        case("Shrink", np.arange(-5, 6, dtype=np.int32), lambd=1.5, bias=1.0),
    ]
    old_selu = case("Selu", F32([-INF, 1]), opset=5).gives(F32([-1.0507 * 1.6732, 1.0507]))
    check(tmp_path, [*(c.as_in_onnx_runtime() for c in cases), old_selu], "--backends", any_backend)


def test_infinities_and_nans_are_told_apart_in_each_type(tmp_path):
    cases = []
    for dtype in FLOATS:
        x = np.array([-INF, -1, 0, 60000, INF, NAN]).astype(dtype)
        cases.append(case("IsNaN", x).gives(np.arange(6) == 5))
        for below, above in product([0, 1], repeat=2):
            wanted = np.bool_([below, 0, 0, 0, above, 0])
            cases.append(
                case("IsInf", x, detect_negative=below, detect_positive=above).gives(wanted)
            )
    check(tmp_path, cases)


def test_bit_ops_keep_every_bit_of_each_width(tmp_path):
    cases = []
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 3, 9), dtype)
        cases += [
            case("BitwiseAnd", a, b[0]).gives(a & b[0]),
            case("BitwiseOr", a, b[:, :1]).gives(a | b[:, :1]),
            case("BitwiseXor", a, b).gives(a ^ b),
            case("BitwiseNot", a).gives(~a),
        ]
    for dtype in UNSIGNED:
        bits, full = np.iinfo(dtype).bits, np.iinfo(dtype).max
        by = [0, 1, bits - 1, bits, 64, 255]
        left, right = [full << n & full for n in by], [full >> n for n in by]
        for direction, wanted in (("LEFT", left), ("RIGHT", right)):
            shift = case("BitShift", dtype(full), np.array(by, dtype), direction=direction)
            cases.append(shift.gives(np.array(wanted, dtype)))
    check(tmp_path, cases, rtol=0, atol=0)


def test_bit_cast_keeps_the_bits_and_cast_like_the_value(tmp_path):
    signalling_nan = np.uint32([0x7F800001, 1, 0x80000000])
    cases = [
        case("BitCast", signalling_nan.view(F32), to=TensorProto.UINT32, opset=26).gives(
            signalling_nan
        ),
        case("BitCast", np.float16([1, -2]), to=TensorProto.BFLOAT16, opset=26).gives(
            np.float16([1, -2]).view(BFLOAT16)
        ),
    ]
    x = F32([0, 1.75, 100])
    for dtype in [*INTEGERS, *FLOATS, bool]:
        cases.append(
            case("CastLike", x, np.zeros(0, dtype), declare=free_rank).gives(x.astype(dtype))
        )
    check(tmp_path, cases, rtol=0, atol=0)


def test_cast_like_does_not_compute_its_example():
    nodes = [helper.make_node("Exp", ["a"], ["e"]), helper.make_node("CastLike", ["b", "e"], ["y"])]
    model = support.make_model(nodes, {"a": F32([1]), "b": I64([1])}, ["y"])
    assert [node["op"] for node in support.inspect(model)["nodes"]] == ["Cast"]


REDUCTIONS = {
    "ReduceL1": lambda x, **how: abs(x).sum(**how),
    "ReduceSumSquare": lambda x, **how: (x * x).sum(**how),
    "ReduceLogSum": lambda x, **how: np.log(x.sum(**how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.exp(x).sum(**how)),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions_take_any_axes_type_and_opset(tmp_path):
    cases = []
    for op, function in REDUCTIONS.items():
        x = normal(3, 20, 1100) + F32(2)
        for axes, keep in [((0,), 1), ((-1,), 0), ((0, 2), 0), ((0, 1, 2), 1)]:
            wanted = function(x.astype(float), axis=axes, keepdims=bool(keep)).astype(F32)
            cases.append(case(op, x, I64(axes), keepdims=keep).gives(wanted))
        x = np.arange(-2.0, 10).reshape(2, 6)
        for dtype in [np.int32, I64, *FLOATS]:
            wanted = function(x, axis=1, keepdims=True).astype(dtype)
            cases.append(case(op, x.astype(dtype), axes=[1], opset=13).gives(wanted))
        cases.append(case(op, x, noop_with_empty_axes=1).gives(function(x, axis=())))
        empty = np.zeros((2, 0))
        cases.append(case(op, empty, I64([1]), keepdims=0).gives(function(empty, axis=1)))
    check(tmp_path, cases)


def test_log_sum_exp_neither_overflows_nor_loses_infinities(tmp_path):
    rows = [
        [1e4, 1e4],
        [-1e4, -1e4],
        [-INF, -INF],
        [-INF, 3],
        [INF, INF],
        [INF, -INF],
        [NAN, 1],
        [1, NAN],
    ]
    wanted = [1e4 + np.log(2), np.log(2) - 1e4, -INF, 3, INF, INF, NAN, NAN]
    check(tmp_path, [case("ReduceLogSumExp", F32(rows), I64([1]), keepdims=0).gives(F32(wanted))])


def running(function, x, axis, exclusive, reverse):
    lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    totals = function.accumulate(np.insert(lines, 0, function.identity, 0), 0, x.dtype)
    totals = totals[:-1] if exclusive else totals[1:]
    return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis)


def test_running_totals_go_either_way_along_any_axis(tmp_path):
    arrays = [1 + normal(2, 2100, 3, dtype=float) / 9, I64([[3**39, -7, 11]]), normal(2, 0, 3)]
    cases = []
    for (op, function), x, axis, exclusive, reverse in product(
        [("CumSum", np.add), ("CumProd", np.multiply)], arrays, [1, -1], [0, 1], [0, 1]
    ):
        one = case(op, x, np.int32(axis), exclusive=exclusive, reverse=reverse, opset=26)
        cases.append(one.gives(running(function, x, axis, exclusive, reverse)))
    check(tmp_path, cases, rtol=1e-12, atol=0)


def test_a_running_sum_does_not_stall_in_a_narrow_type(tmp_path):
    wanted = np.arange(1, 5001).astype(np.float16)
    check(tmp_path, [case("CumSum", np.ones(5000, np.float16), I64(0)).gives(wanted)])


def test_hardmax_marks_the_first_largest_with_each_opsets_axes(tmp_path):
    x = np.round(normal(3, 4, 5))
    cases = [
        case("Hardmax", x, opset=opset, **axis).as_in_onnx_runtime()
        for opset, axis in product([11, 13], [{}, {"axis": 0}, {"axis": -2}, {"axis": 2}])
    ]
    cases.append(case("Hardmax", np.float16([[-INF, -INF]])).gives(np.float16([[1, 0]])))
    cases.append(case("Hardmax", normal(2, 0)).gives(normal(2, 0)))
    check(tmp_path, cases)


def test_determinants_pivot_and_survive_extreme_factors(tmp_path):
    arrays = [normal(2, 3, n, n, dtype=float) for n in (0, 1, 2, 7, 40)]
    arrays += [np.zeros((0, 3, 3)), np.eye(3)[[1, 0, 2]], np.ones((3, 3))]
    arrays += [np.diag([1e200, 1e200, 1e-200, 1e-200])]
    cases = [case("Det", x).gives(np.linalg.det(x)) for x in arrays]
    cases.append(case("Det", np.float16([[1, 2], [3, 4]])).gives(np.float16(-2)))
    cases.append(case("Det", F32([[0, 1], [NAN, 1]])).gives(F32(NAN)))
    check(tmp_path, cases, rtol=1e-10, atol=0)


def vectorizer(tokens, **changes):
    grams = [(3,), (0,), (1, 2), (0, 0), (2, 1), (3, 1), (1, 2, 3), (0, 1, 0)]
    attributes = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 0,
        "pool_int64s": [token for gram in grams for token in gram],
        "ngram_counts": [0, 2, 10],
        "ngram_indexes": [7, 0, 3, 2, 6, 1, 5, 4],
    }
    return case("TfIdfVectorizer", tokens, **(attributes | changes))


def test_n_grams_are_counted_and_weighted_as_in_onnx_runtime(tmp_path):
    tokens = np.random.default_rng(0).integers(0, 4, (3, 30))
    weights = {"weights": [0.5 + i for i in range(8)]}
    cases = [
        vectorizer(
            tokens,
            mode=mode,
            min_gram_length=least,
            max_gram_length=most,
            max_skip_count=skips,
            **more,
        )
        for mode, (least, most), skips, more in product(
            ["TF", "IDF", "TFIDF"], [(1, 3), (2, 2)], [0, 3], [{}, weights]
        )
    ]
    cases += [vectorizer(np.int32(tokens[0])), vectorizer(tokens[:, :0]), vectorizer(tokens[:, :2])]
    cases = [one.as_in_onnx_runtime() for one in cases]
    endless = vectorizer(tokens, max_skip_count=2**63 - 1, max_gram_length=2**63 - 1)
    cases.append(
        endless.gives(*vectorizer(tokens, max_skip_count=30).as_in_onnx_runtime().expected)
    )
    check(tmp_path, cases)


def test_bad_types_shapes_and_attributes_are_refused(tmp_path):
    x, tokens, byte = normal(2, 3), I64([1, 2]), np.uint8([1])
    check_refusals(
        tmp_path,
        {
            "must be an integer": case("BitwiseNot", x),
            "must be an unsigned integer": case("BitShift", tokens, tokens, direction="LEFT"),
            "'direction' is missing": case("BitShift", byte, byte),
            "direction 'UP'": case("BitShift", byte, byte, direction="UP"),
            "their widths differ": case("BitCast", x, to=TensorProto.INT64, opset=26),
            "input 1 is missing": case("CastLike", x),
            "detect_negative must be 0 or 1": case("IsInf", x, detect_negative=2),
            "alpha must not be 0": case("Celu", x, alpha=0.0),
            "axis 2 is out of range": case("CumSum", x, I64(2)),
            "axis must be a single element": case("CumSum", x, I64([0, 1])),
            "axis -3 is out of range": case("Hardmax", x, axis=-3),
            "are not square": case("Det", x, declare=free_rank),
            "whole 2-grams": vectorizer(tokens, ngram_counts=[0, 2, 9]),
            "whole 1-grams": vectorizer(tokens, ngram_counts=[0, 99]),
            "8 n-grams, but ngram_indexes has 1": vectorizer(
                tokens, ngram_indexes=[0], declare=free_rank
            ),
            "-1, which is no column": vectorizer(tokens, ngram_indexes=[-1] * 8),
            "1 weights for 8 columns": vectorizer(tokens, mode="IDF", weights=[1.0]),
            "an n-gram twice": vectorizer(tokens, pool_int64s=[0] * 16),
            "a length from 0 to 3": vectorizer(tokens, min_gram_length=0),
            "'pool_strings'": vectorizer(tokens, pool_strings=["a"]),
        },
    )

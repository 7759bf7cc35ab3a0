"""The normalisations beyond batch and layer norm, Lp pooling, unpooling and the losses."""

from itertools import product

import numpy as np

import graphs
from single_ops import BFLOAT16, case, check, check_refusals, free_dims, free_rank, normal

CLOSE = {"rtol": 1e-4, "atol": 1e-5}
IMAGE = normal(2, 6, 5, 7)
SCALE, BIAS = normal(6), normal(6)[::-1].copy()


def standardised(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def test_normalisations_take_each_rank_axis_and_opset(tmp_path):
    cases = []
    for x in (IMAGE, normal(3, 6, 2500), normal(1, 6, 2, 3, 4)):
        cases += [
            case("InstanceNormalization", x, SCALE, BIAS, epsilon=0.1, declare=free_rank),
            case("GroupNormalization", x, SCALE, BIAS, num_groups=2, opset=21),
            case("GroupNormalization", x, SCALE[:3], BIAS[:3], num_groups=3, opset=18),
            case("RMSNormalization", x, normal(x.shape[-1]), epsilon=0.1, opset=23),
            case("RMSNormalization", x, normal(*x.shape[1:]), axis=1, opset=23),
            case("MeanVarianceNormalization", x, axes=[1, 2], declare=free_rank),
        ]
        cases += [case("LpNormalization", x, p=p, axis=a) for p, a in product([1, 2], [0, 1, -1])]
    cases += [case("MeanVarianceNormalization", IMAGE, opset=9)]
    cases += [case("LpNormalization", np.float32([[0, 0], [3, -4]]))]
    cases += [case("LRN", IMAGE, size=size, alpha=0.5, beta=0.6, bias=2.0) for size in (1, 3, 5)]
    cases += [case("LRN", normal(2, 7, 33, 40), size=5)]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], "--threads", 3, **CLOSE)


def test_an_even_response_window_reaches_further_up(tmp_path):
    x = np.float32([[1, 2, 3]])
    options = {"beta": 1.0, "bias": 0.0}
    cases = [
        case("LRN", x, size=2, alpha=2.0, **options).gives(x / np.float32([5, 13, 9])),
        case("LRN", x, size=2**62, alpha=2.0**62, **options).gives(x / 14),
    ]
    check(tmp_path, cases)


def test_a_large_mean_or_a_constant_costs_no_accuracy(tmp_path):
    for dtype, mean, spread, tolerance in (
        (np.float32, 1e4, 1, 2e-3),
        (np.float64, 1e9, 1, 1e-5),
        (np.float16, 2e4, 2e3, 2e-3),
        (BFLOAT16, 50, 1, 2e-2),
    ):
        x = (mean + spread * normal(2, 2, 3000, dtype=np.float64)).astype(dtype)
        x[1, 1] = mean
        ones, zeros = np.ones(2, dtype), np.zeros(2, dtype)
        expected = standardised(x, 2).astype(dtype)
        cases = [
            case("InstanceNormalization", x, ones, zeros).gives(expected),
            case("GroupNormalization", x, ones, zeros, num_groups=2).gives(expected),
            case("MeanVarianceNormalization", x, axes=[2]).gives(expected),
        ]
        check(tmp_path / np.dtype(dtype).name, cases, rtol=tolerance, atol=tolerance)


def test_batch_norm_in_training_uses_and_reports_the_batchs_statistics(tmp_path):
    def training(x, *parameters, outputs=3, **options):
        options |= {"training_mode": 1, "momentum": 0.7, "opset": 15}
        return case("BatchNormalization", x, *parameters, outputs=outputs, **options)

    parameters = (SCALE, BIAS, normal(6) + 1, abs(normal(6)))
    cases = [
        training(x + 3, *parameters, declare=declare).as_in_onnx_runtime()
        for x, declare in ((IMAGE, free_rank), (normal(9, 6), free_dims))
    ]
    y, mean, variance = cases[0].expected
    wide = (*parameters[:2], *(x.astype(np.float64) for x in parameters[2:]))
    cases += [
        training(IMAGE + 3, *parameters, outputs=1).gives(y),
        training(IMAGE + 3, *wide).gives(y, np.float64(mean), np.float64(variance)),
        training(SCALE, *np.float32([[1], [0], [0], [0]]), outputs=1).gives(
            np.float32(standardised(SCALE, 0))
        ),
    ]
    check(tmp_path, cases, **CLOSE)


def test_lp_pooling_counts_no_padding(tmp_path):
    windows = [{}, {"pads": [1, 0, 2, 1], "strides": [2, 3]}, {"auto_pad": "SAME_LOWER"}]
    windows += [{"dilations": [1, 3], "strides": [3, 2], "ceil_mode": 1}]
    cases = []
    for p in (1, 2, 3):
        cases += [case("LpPool", IMAGE, p=p, kernel_shape=[3, 2], **window) for window in windows]
        cases += [case("LpPool", normal(1, 20, 9), p=p, kernel_shape=[4], opset=11)]
        cases += [case("GlobalLpPool", x, p=p, opset=21) for x in (IMAGE, normal(1, 3, 2, 3, 4))]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], **CLOSE)


def test_poolings_follow_a_convolution_and_unpooling_undoes_one(backend):
    def after_convolution(g):
        x = graphs.conv(g)
        window = {"kernel_shape": [2, 2], "strides": [2, 2]}
        pooled = g.MaxPool(x, outputs=2, **window)
        odd = g.MaxPool(g.Transpose(x, perm=[0, 1, 3, 2]), outputs=2, **window)
        return (
            g.LpPool(x, **window),
            g.GlobalLpPool(x),
            g.MaxUnpool(*pooled, g.Shape(x), **window),
            g.MaxUnpool(*odd, [2, 4, 6, 5], **window),
        )

    graphs.assert_right(*graphs.build(after_convolution), "--backends", backend)


def test_unpooling_by_other_indices_pads_to_the_stated_shape(tmp_path):
    x, indices = normal(1, 2, 3), np.int64([[[0, 2, 2], [5, 9, 7]]])
    window = {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}
    cases = [case("MaxUnpool", x, indices, size, **window) for size in (None, np.int64([1, 2, 7]))]
    check(tmp_path, [one.as_in_reference() for one in cases])


def test_losses_weigh_ignore_and_reduce(tmp_path):
    cases = []
    for shape, reduction, weights, ignored in product(
        [(9, 6), (2, 6, 3, 4)], ["none", "sum", "mean"], [None, abs(SCALE)], [None, 2, -100]
    ):
        targets = np.random.default_rng(0).integers(0, 6, shape[:1] + shape[2:])
        targets.flat[3] = ignored or 0
        operands = (normal(*shape), targets.astype(np.int32 if ignored else np.int64), weights)
        options = {"reduction": reduction, "ignore_index": ignored, "declare": free_dims}
        cases += [
            case("NegativeLogLikelihoodLoss", *operands, **options),
            case("SoftmaxCrossEntropyLoss", *operands, outputs=2, **options),
        ]
    check(tmp_path, [one.as_in_reference() for one in cases], **CLOSE)


def test_bad_values_and_operands_are_refused_with_their_cause(tmp_path):
    def unpool(index):
        return case("MaxUnpool", normal(1, 1, 1), np.int64([[[index]]]), kernel_shape=[2])

    scores, statistics = normal(1, 6), [SCALE] * 4
    check_refusals(
        tmp_path,
        {
            "index 2 is outside an output of 2": unpool(2),
            "index -1 is outside": unpool(-1),
            "target 6 is not one of the 6": case("SoftmaxCrossEntropyLoss", scores, np.int64([6])),
            "target -1 is not": case("NegativeLogLikelihoodLoss", scores, np.int64([-1])),
            "gives at most 2": case("SoftmaxCrossEntropyLoss", scores, np.int64([0]), outputs=3),
            "gives at most 3": case(
                "BatchNormalization", IMAGE, *statistics, training_mode=1, outputs=4
            ),
            "must be a float": case("MeanVarianceNormalization", np.int32(IMAGE)),
            "too many for rank 2": case("MeanVarianceNormalization", scores),
            "does not divide into 4 groups": case(
                "GroupNormalization", normal(1, 6, 2), SCALE[:4], BIAS[:4], num_groups=4, opset=18
            ),
            "num_groups must be given": case("GroupNormalization", IMAGE, SCALE, BIAS, opset=18),
        },
    )

"""Random ops: their distributions, and when their numbers must repeat and must not.

Tests of distributions are seeded, so they give the same verdict every time.
"""

import math

import numpy as np
import pytest
from onnx import TensorProto

import conformance
import graphs
import support
from single_ops import case, check, check_refusals, normal

F32 = np.float32
COUNT = 200_000
SEEDED = ("--set", "runtime.seed=7")


def run(build, *flags, inside=None):
    return support.run_ebb(*graphs.build(build, inside), *flags).outputs


def assert_uniform(values):
    """Kolmogorov and Smirnov's test, and no trend between neighbours; each at about 1 in 10,000."""
    values = values.ravel()
    assert abs(np.sort(values) - np.linspace(0, 1, values.size)).max() < 2.2 / values.size**0.5
    assert_unrelated(values[1:], values[:-1])


def assert_unrelated(one, other):
    assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 4 / one.size**0.5


def assert_shares(hits, chances):
    """`hits` has the trials on its last axis. A chance of 0 or 1 allows no exception."""
    chances = np.asarray(chances)
    deviation = np.sqrt(chances * (1 - chances) / hits.shape[-1])
    assert (abs(hits.mean(-1) - chances) <= 4 * deviation).all()


def test_normal_and_uniform_numbers_have_their_distributions():
    def build(g):
        example = g.feed(np.zeros((2, COUNT // 2), np.int32))
        return (
            g.RandomNormal(shape=[COUNT]),
            g.RandomNormalLike(example, mean=3.0, scale=0.5, dtype=TensorProto.DOUBLE),
            g.RandomUniform(shape=[COUNT]),
            g.RandomUniformLike(g.Cast(example, to=TensorProto.DOUBLE), low=-2.0, high=6.0),
        )

    outputs = standard, shifted, unit, wide = run(build, *SEEDED)
    assert [(x.dtype, x.shape) for x in outputs] == [(F32, (COUNT,)), (float, (2, COUNT // 2))] * 2
    for scores in (standard, (shifted - 3) * 2):
        assert_uniform((1 + np.vectorize(math.erf)(scores / 2**0.5)) / 2)
        assert abs(scores).max() > 4
    assert_uniform(unit)
    assert_uniform((wide + 2) / 8)
    assert_unrelated(standard, shifted)
    assert_unrelated(unit, wide)


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_narrow_type_does_not_round_a_uniform_number_up_to_high(dtype):
    (values,) = run(lambda g: g.RandomUniform(shape=[COUNT], dtype=dtype), *SEEDED)
    assert values.min() >= 0 and 0.99 < values.max() < 1


def test_bernoulli_and_multinomial_follow_their_probabilities():
    chances = F32([0, 0.02, 0.5, 0.9, 1])
    shares = np.array([[0, 0.1, 0, 0.6, 0.3, 0], [0.5, 0, 0, 0, 0, 0.5], [0, 0, 1, 0, 0, 0]])
    with np.errstate(divide="ignore"):
        logs = np.log(shares) + [[1000], [-1000], [0]]
    logs[2, :3] = [5, 5, np.inf]

    def build(g):
        table, weights = g.feed(chances[:, None].repeat(COUNT // 5, 1)), g.feed(logs)
        return (
            g.Bernoulli(table),
            g.Bernoulli(table, dtype=TensorProto.BOOL),
            g.Multinomial(weights, sample_size=COUNT // 4),
            g.Multinomial(weights, dtype=TensorProto.INT64),
        )

    ones, flags, classes, single = run(build, *SEEDED)
    assert [x.dtype for x in (ones, flags, classes, single)] == [F32, bool, np.int32, np.int64]
    assert set(np.unique(ones)) == {0, 1} and single.shape == (3, 1)
    assert_shares(ones, chances)
    assert_shares(flags, chances)
    assert_shares(classes[:, None] == np.arange(6)[:, None], shares)


def test_dropout_in_training_drops_its_ratio_and_scales_the_rest():
    x = normal(COUNT)
    for ratio, stated in ((0.5, None), (0.2, np.float64(0.2))):
        one = case("Dropout", x, stated, True, outputs=2, seed=1)
        y, mask = support.run_ebb(one.model, one.inputs).outputs
        assert_shares(mask, 1 - ratio)
        support.assert_matches(y, x * mask / F32(1 - ratio))
    old = case("Dropout", x, opset=6, ratio=0.75)
    (y,) = support.run_ebb(old.model, old.inputs, *SEEDED).outputs
    assert_shares(y == 4 * x, 0.25)


def test_dropout_changes_nothing_outside_training_and_empty_draws_are_empty(tmp_path):
    x, kept = normal(3, 4), np.ones((3, 4), bool)
    cases = [
        case("Dropout", x, F32(7), False, outputs=2).gives(x, kept),
        case("Dropout", x, F32(0), True, outputs=2).gives(x, kept),
        case("Dropout", x[:0], None, True, outputs=2).gives(x[:0], kept[:0]),
        case("RandomNormal", shape=[2, 0]).gives(normal(2, 0)),
        case("Multinomial", normal(0, 0)).gives(np.zeros((0, 1), np.int32)),
    ]
    check(tmp_path, cases, rtol=0, atol=0)


def test_dropout_whose_mode_is_constantly_false_runs_nothing():
    model, _ = graphs.build(lambda g: g.Relu(g.Dropout(g.input(3), 0.5, np.array(False))))
    assert graphs.ops(model) == ["Relu"]


def every_op(g, size=COUNT, **seed):
    """Every operand is a constant or comes from a shape, which invites folding."""
    halves = g.Expand(0.5, g.Shape(g.input(size, dims=["size"])))
    return (
        g.RandomNormal(shape=[size], **seed),
        g.RandomUniform(shape=[size], **seed),
        g.RandomNormalLike(np.zeros(size, F32), **seed),
        g.RandomUniformLike(halves, **seed),
        g.Bernoulli(np.full(size, 0.5, F32), **seed),
        g.Multinomial(np.zeros((8, 8), F32), sample_size=size // 8, **seed),
        g.Dropout(np.ones(size, F32), None, np.array(True), **{k: int(v) for k, v in seed.items()}),
    )


def alike(one, other):
    return {np.array_equal(a, b) for a, b in zip(one, other, strict=True)}


def test_a_seed_fixes_the_numbers_whatever_the_threads_passes_and_backend():
    first = run(every_op, *SEEDED, "--threads", 1, "--backends", "ref")
    assert alike(first, run(every_op, *SEEDED, "--threads", 3, "--no-passes")) == {True}
    assert alike(first, run(every_op, "--set", "runtime.seed=8")) == {False}


def test_without_a_seed_each_process_has_its_own_numbers():
    assert alike(*(run(lambda g: every_op(g, 64)) for _ in range(2))) == {False}


def test_an_ops_own_seed_goes_before_the_setting():
    first = run(lambda g: every_op(g, 64, seed=1.0))
    assert alike(first, run(lambda g: every_op(g, 64, seed=1.0), *SEEDED)) == {True}
    assert alike(first, run(lambda g: every_op(g, 64, seed=2.0))) == {False}


@pytest.mark.parametrize("seed", [{}, {"seed": 1.0}], ids=["setting", "attribute"])
def test_each_trip_of_a_loop_draws_afresh(seed):
    trips = run(lambda g: every_op(g, 64, **seed), *SEEDED, inside="Loop")
    assert alike(*zip(*trips, strict=True)) == {False}


@pytest.mark.parametrize("seed", [{}, {"seed": 1.0}], ids=["setting", "attribute"])
def test_a_second_run_draws_afresh_though_its_plan_is_cached(tmp_path, seed):
    """The results are small enough to be folded, or to be taken for shape arithmetic."""
    for index in range(7):
        g = graphs.Graph()
        model = g.model(every_op(g, 64, **seed)[index])
        first = (list(g.feeds.values()), support.run_ebb(model, g.feeds, *SEEDED).outputs)
        conformance.write_case(tmp_path / str(index), model, first, first)
    reasons = conformance.reasons(conformance.conform(tmp_path, *SEEDED))
    assert len(reasons) == 7
    assert all(why.startswith("test_data_set_1: output") for why in reasons.values()), reasons


def test_a_random_number_can_decide_a_shape():
    def build(g):
        length = g.Cast(g.RandomUniform(shape=[1], low=1.0, high=1000.0), to=TensorProto.INT64)
        return length, g.Shape(g.Expand(1.0, length))

    lengths, shapes = run(build, *SEEDED, inside="Loop")
    assert (lengths == shapes).all() and lengths[0] != lengths[1]


def test_bad_types_and_values_are_refused(tmp_path):
    x = normal(2, 3)
    check_refusals(
        tmp_path,
        {
            "would be int64, but must be a float": case("RandomNormalLike", np.int64([1])),
            "must be int32 or int64": case("Multinomial", x, dtype=TensorProto.FLOAT),
            "element type 8, which 'dtype' names": case("Bernoulli", x, dtype=TensorProto.STRING),
            "shape is [-1]": case("RandomUniform", shape=[-1]),
            "'shape' is missing": case("RandomNormal"),
            "sample_size must not be negative": case("Multinomial", x, sample_size=-1),
            "no class to choose": case("Multinomial", x[:, :0]),
            "has a NaN": case("Multinomial", F32([[0, np.nan]])),
            "nothing above -infinity": case("Multinomial", F32([[0], [-np.inf]])),
            "below 1, but is 1": case("Dropout", x, F32(1), True),
            "ratio must be a single element": case("Dropout", x, x, True),
        },
    )

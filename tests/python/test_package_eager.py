"""Eager mode: making tensors, and the values and types that its functions give."""

import copy
import operator
import pickle

import ml_dtypes
import numpy as np
import pytest

import ebb
import ebb.functional as F
from eager_support import leaf, runtime_of, tensor

VALUES = np.random.default_rng(0).normal(size=(2, 3, 4))
BINARY = "add sub mul truediv floordiv mod pow eq ne lt le gt ge".split()  # noqa: SIM905


def same(found, expected, dtype=None):
    expected = np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, dtype or expected.dtype)
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-6, atol=1e-12)


def test_a_tensor_is_a_copy_both_ways():
    source = np.arange(6, dtype=">i2").reshape(2, 3).T
    x = tensor(source)
    source[0], x.numpy()[1] = 9, 9
    assert (x.dtype, x.tolist()) == (np.int16, [[0, 3], [1, 4], [2, 5]])
    assert (x.shape, x.size(-1), x.ndim, x.numel(), len(x)) == ((3, 2), 2, 2, 6, 3)
    assert [row.tolist() for row in x] == np.asarray(x).tolist() and 5 in x and 6 not in x


def test_factories(fresh_default_runtime):
    same(ebb.tensor([1, 2.5]), np.float32([1, 2.5]))
    same(ebb.tensor([0.1], ebb.float64), [0.1])
    same(ebb.tensor(np.float64(0.1)), 0.1)
    same(ebb.tensor([[True]]), [[True]])
    same(ebb.zeros(2, 0), np.zeros((2, 0), np.float32))
    same(ebb.ones((2, 3), dtype=ebb.int8), np.ones((2, 3), np.int8))
    same(ebb.full((), 7), 7)
    same(ebb.arange(3), [0, 1, 2])
    same(ebb.arange(1, 0, -0.5), np.float32([1, 0.5]))
    same(ebb.linspace(0, 1, 3, dtype=ebb.float), np.float32([0, 0.5, 1]))
    same(ebb.cat([ebb.tensor([]), ebb.eye(1)]), np.float32([[1]]))
    same(ebb.eye(2, 3), np.eye(2, 3, dtype=np.float32))
    same(ebb.full_like(ebb.arange(2), 3), [3, 3])
    assert ebb.ones_like(ebb.zeros(1), requires_grad=True).requires_grad


def test_random_tensors_have_their_distributions_and_follow_the_seed(fresh_default_runtime):
    def draw():
        ebb.manual_seed(5)
        drawn = ebb.rand(9999, dtype=ebb.half), ebb.randn(9999), F.dropout(ebb.ones(9999), 0.75)
        return [x.numpy().astype(float) for x in (*drawn, ebb.randperm(9), ebb.randint(2, 4, 99))]

    uniform, normal, dropped, order, integers = first = draw()
    assert all(map(np.array_equal, first, draw()))
    assert uniform.min() >= 0 and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.02
    assert abs(normal.mean()) < 0.05 and abs(normal.std() - 1) < 0.05
    assert set(dropped) == {0, 4} and abs(dropped.mean() - 1) < 0.1
    assert sorted(order) == list(range(9)) and set(integers) == {2, 3}


def test_random_fills_and_randints_short_forms(fresh_default_runtime):
    ebb.manual_seed(5)
    uniform, normal = ebb.zeros(999).uniform_(-3, -1), ebb.zeros(999).normal_(5, 0.1)
    assert -3 <= uniform.min() < -2.9 and -1.1 < uniform.max() <= -1
    assert abs(normal.mean() - 5) < 0.02 and abs(normal.std() - 0.1) < 0.02
    assert set(ebb.randint(2, (99,)).tolist()) == set(ebb.randint(2, size=[99]).tolist()) == {0, 1}


def test_whole_tensors_compare():
    x = tensor([1, np.inf])
    assert x.equal(x) and not x.equal(x[None]) and not x.equal(x + 1e-6)
    assert x.allclose(x + 1e-6) and not x.allclose(x + 1e-4) and not x.clamp(max=9).allclose(x)


def test_conversions_to_python(fresh_default_runtime):
    x = leaf([2.5])
    assert (float(x), int(x), bool(x), f"{x[0]:.2f}", "abc"[tensor(1)]) == (
        2.5,
        2,
        True,
        "2.50",
        "b",
    )
    assert repr(x) == "tensor([2.5], dtype=float64, requires_grad=True)"
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert (twin.tolist(), twin.is_leaf, twin.requires_grad) == ([2.5], True, True)
        twin.data.zero_()
    assert pickle.loads(pickle.dumps(F.relu)) is F.relu
    assert x.item() == 2.5 and x in {x} and (x == "text") is False


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_operators_give_numpys_values_with_any_operand_on_either_side(name, dtype):
    apply = getattr(operator, name)
    left, right = (
        np.array([[7], [-7], [2]], dtype),
        np.array([2, 3 if name == "pow" else -3], dtype),
    )
    divided = np.float32 if name == "truediv" and dtype == np.int64 else None
    same(apply(tensor(left), tensor(right)), apply(left, right), divided)
    for other in (right, 2, np.int16(2)):
        same(apply(tensor(left), other), apply(left, other), divided)
        same(apply(other, tensor(abs(left))), apply(other, abs(left)), divided)
    if hasattr(operator, f"i{name}") and not divided:
        x = tensor(left)
        assert getattr(operator, f"i{name}")(x, 2) is x
        same(x, apply(left, 2))


def test_floor_division_of_floats_is_exact_and_by_zero_is_infinite():
    assert (tensor(np.array([1.0, -1.0])) // np.array([0.1, 0])).tolist() == [1 // 0.1, -np.inf]


def test_add_and_sub_scale_by_alpha():
    x = tensor([1.0, 2.0])
    assert x.add_(x, alpha=2).sub(1, alpha=0.5).cpu().tolist() == [2.5, 5.5]


def test_a_number_that_the_type_cannot_hold_compares_rightly_and_is_otherwise_refused():
    x = tensor([44], np.uint8)
    assert (x > -1) and (x < 256) and (x != 300)
    with pytest.raises(OverflowError, match="300 is out of range for uint8"):
        x + 300
    with pytest.raises(OverflowError, match="300"):
        x.masked_fill(x > 0, 300)


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_bitwise_operators(dtype):
    left, right = np.array([0, 0, 5, 3], dtype), np.array([0, 1, 0, 6], dtype)
    for apply in (operator.and_, operator.or_, operator.xor, operator.add, operator.lt):
        same(apply(tensor(left), tensor(right)), apply(left, right))
    same(~tensor(left), ~left)
    same(tensor(left).logical_xor(right), np.logical_xor(left, right))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (np.float16([1]), 2.5, np.float16),
        (np.float32([1]), np.float64(2), np.float32),
        (np.float32([1]), np.array(2.0), np.float32),
        (np.float32([1]), np.array([2.0]), np.float64),
        (np.float32(1), np.array(2.0), np.float64),
        (np.float16([1]), np.int64([2]), np.float16),
        (np.int64([1]), 2.5, np.float32),
        (np.int64([1]), np.array(2.5), np.float64),
        (np.uint8([1]), np.int8([2]), np.int16),
        (np.int8([1]), np.array(2), np.int8),
        (np.array([True]), 2, np.int64),
        (np.float32([1]), True, np.float32),
        (np.ones(1, ml_dtypes.bfloat16), np.float16([2]), np.float32),
        (np.ones(1, ml_dtypes.bfloat16), 2.5, ml_dtypes.bfloat16),
    ],
)
def test_types_are_promoted_as_in_pytorch(left, right, expected):
    for result in (tensor(left) + right, right + tensor(left)):
        assert (result.dtype, result.item()) == (expected, 1 + np.asarray(right).item())


@pytest.mark.parametrize("dim", [None, 1, -1, (0, 2)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_reductions(dim, keepdim):
    x, where = tensor(VALUES), {"axis": dim, "keepdims": keepdim}
    for name in ("sum", "prod", "mean", "amax", "amin"):
        same(getattr(x, name)(dim, keepdim), getattr(np, name)(VALUES, **where))
    for name in ("any", "all", "sum"):
        same(getattr(x > -0.5, name)(dim, keepdim), getattr(np, name)(VALUES > -0.5, **where))
    same(x.var(dim, keepdim=keepdim), VALUES.var(ddof=1, **where))
    same(x.std(dim, unbiased=False, keepdim=keepdim), VALUES.std(**where))
    same(x.logsumexp(dim, keepdim), np.log(np.exp(VALUES).sum(**where)))
    for p in (1, 2, 3):
        same(x.norm(p, dim, keepdim), (abs(VALUES) ** p).sum(**where) ** (1 / p))
    if not isinstance(dim, tuple):
        same(x.argmax(dim, keepdim), VALUES.argmax(**where))
        same(x.argmin(dim, keepdim), VALUES.argmin(**where))
    if isinstance(dim, int):
        same(x.max(dim, keepdim).values, VALUES.max(**where))
        same(x.min(dim, keepdim).indices, VALUES.argmin(**where))


def test_rearrangements_and_selections():
    x, order = tensor(VALUES), VALUES.argsort(1)
    same(x.sort(1).values, np.sort(VALUES, 1))
    same(x.argsort(1), order)
    same(x.topk(2, 1).indices, order[:, :0:-1])
    same(tensor([1, 0, 1, 0]).argsort(descending=True), [0, 2, 1, 3])
    same(x.gather(1, tensor(order)), np.sort(VALUES, 1))
    same(x.scatter(1, tensor(order), x.sort(1).values * 2), VALUES * 2)
    same(x.scatter_add(1, tensor(order), 1), VALUES + 1)
    same(x.index_select(-1, tensor([3, 0])), VALUES[..., [3, 0]])
    same((x > 1).nonzero(), np.argwhere(VALUES > 1))
    same(x.cumsum(-2), VALUES.cumsum(-2))
    same(x.permute(2, 0, 1), VALUES.transpose(2, 0, 1))
    same(x.transpose(-1, 0), VALUES.swapaxes(-1, 0))
    same(x[0].t(), VALUES[0].T)
    same(x.flatten(1).unsqueeze(-2), VALUES.reshape(2, 1, 12))
    same(x[:, :1].expand(2, -1, 5, -1), np.broadcast_to(VALUES[:, :1], (2, 2, 5, 4)))
    same(x.repeat(2, 1, 1, 2), np.tile(VALUES, (2, 1, 1, 2)))
    same(x.flip((0, -1)), VALUES[::-1, :, ::-1])
    same(x.tril(1) - x.triu(), np.tril(VALUES, 1) - np.triu(VALUES))
    same(ebb.cat([*x.chunk(3, 2), (x > 0)], 2), np.concatenate([VALUES, VALUES > 0], 2))
    same(ebb.stack(x.unbind(1), -1), VALUES.swapaxes(1, 2))
    same(x.clamp(-0.5, tensor(0.25)), VALUES.clip(-0.5, 0.25))
    same(x.long().clamp(max=0.5), VALUES.astype(int).clip(max=0.5), np.float32)
    same(ebb.where(x > 0, 1, 0.5), np.where(VALUES > 0, 1, 0.5), np.float32)
    same(F.one_hot(tensor([2, 0])), [[0, 0, 1], [1, 0, 0]])
    assert [part.shape[2] for part in x.split(3, 2)] == [3, 1]


def test_a_tensor_with_no_dims_or_no_elements_reduces():
    one, none = tensor(3.0), tensor(np.zeros((0, 2)))
    results = one.sum(0), one.max(-1).values, one.sort().values, one.cumsum(0), one.T, one.flip(0)
    assert [(result.shape, result.item()) for result in results] == [((), 3)] * 6
    assert (none.sum().item(), bool(none.all()), bool(none.any())) == (0, True, False)
    assert none.reshape(2, 0, 5).shape == (2, 0, 5) and none.amax(1).shape == (0,)


def test_batch_norm_moves_its_running_statistics_only_in_training():
    mean, variance = tensor(np.ones(3)), tensor(np.ones(3))
    F.batch_norm(leaf(VALUES), mean, variance, training=True, momentum=0.25)
    result = F.batch_norm(tensor(VALUES), mean, variance, eps=0.5)
    same(mean, 0.75 + VALUES.mean((0, 2)) / 4)
    same(variance, 0.75 + VALUES.var((0, 2), ddof=1) / 4)
    same(result, (VALUES - mean.numpy()[:, None]) / np.sqrt(variance.numpy()[:, None] + 0.5))
    assert not mean.requires_grad


def test_half_precision_does_not_round_numbers_or_overflow_in_statistics():
    x = tensor([50_000], np.float16)
    for result in (x / 100_000, 1e-5 * x, (75_000 - x) / x):
        assert (result.dtype, result.item()) == (np.float16, pytest.approx(0.5, rel=2e-3))
    x = tensor([[-200], [200]], np.float16)
    for result, expected in [
        (x.var(correction=0), 40_000),
        (x.std(correction=0), 200),
        (x.norm(3), 200 * 2 ** (1 / 3)),
        (F.batch_norm(x, None, None, training=True)[1], 1),
    ]:
        assert (result.dtype, result.item()) == (np.float16, pytest.approx(expected, rel=1e-3))


def test_call_runs_any_op_with_every_kind_of_attribute():
    x = tensor(VALUES)
    same(ebb.call("Einsum", x, x, equation="abc,abd->cd"), np.einsum("abc,abd->cd", VALUES, VALUES))
    same(ebb.call("Transpose", x, perm=np.array([1, 0, 2])), VALUES.swapaxes(0, 1))
    same(ebb.call("LeakyRelu", x, alpha=np.float32(0)), VALUES.clip(0))
    same(
        ebb.call("Cast", ebb.call("Clip", x, None, 0.1), to=ebb.int8),
        VALUES.clip(max=0.1).astype("i1"),
    )
    assert len(ebb.call("Split", x, axis=2, num_outputs=4, outputs=4)) == 4
    assert ebb.call("RandomUniform", shape=[2, 1], runtime=runtime_of()).shape == (2, 1)
    same(ebb.call("Concat", *[x] * 300, axis=0), np.concatenate([VALUES] * 300))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: ebb.Tensor([1]), TypeError, "ebb.tensor"),
        (lambda x: tensor(["a"]), ebb.InputError, "no type"),
        (lambda x: tensor(1, complex), ebb.InputError, "no type for complex"),
        (lambda x: ebb.zeros(2, runtime="cuda"), TypeError, "ebb.Runtime"),
        (lambda x: x.to("cuda"), ebb.InputError, "not 'cuda'.*backends"),
        (lambda x: x.to(tensor(1, backend="ref").device), ebb.InputError, "another runtime"),
        (lambda x: x.new_zeros(-1), ebb.InputError, "negative"),
        (lambda x: x.new_zeros(2**40, 2**40), ebb.Error, "limit"),
        (lambda x: x.reshape(2**70), OverflowError, "too"),
        (lambda x: x + x.T, ebb.InputError, "Add.*2x3 and 3x2"),
        (lambda x: x @ x, ebb.InputError, "MatMul"),
        (lambda x: x.mm(x[0]), ebb.InputError, "must have 2 dims"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: F.relu(x, inplace=True), TypeError, r"^relu\(\) got an unexpected"),
        (lambda x: ebb.exp(1.0), TypeError, "ebb.Tensor, not float"),
        (lambda x: ebb.cat([x, None]), TypeError, "ebb.Tensor, not NoneType"),
        (lambda x: x.sum(2), IndexError, "dim 2 is out of range"),
        (lambda x: x.sum((0, -2)), ebb.InputError, "twice"),
        (lambda x: x[:0].max(), ebb.InputError, "no element"),
        (lambda x: x.reshape(4), ebb.InputError, "Reshape"),
        (lambda x: x.expand(1, 3), ebb.InputError, "cannot be expanded"),
        (lambda x: x.gather(0, tensor([[2]])), ebb.InputError, "GatherElements"),
        (lambda x: x.item(), ebb.InputError, "not one number"),
        (lambda x: bool(x), ebb.InputError, "not one number"),
        (lambda x: x.long().add_(0.5), ebb.InputError, "float32 does not fit int64"),
        (lambda x: x.sum().add_(x), ebb.InputError, "does not fit shape"),
        (lambda x: F.mse_loss(x, x[0]), ebb.InputError, "but the target"),
        (lambda x: F.l1_loss(x, x, reduction="all"), ebb.InputError, "reduction"),
        (lambda x: F.cross_entropy(x, tensor([0, 3])), ebb.InputError, "3"),
        (lambda x: F.cross_entropy(x, tensor([0, -1])), ebb.InputError, "-1"),
        (lambda x: F.embedding(tensor([-1]), x), IndexError, "-1 is not from 0"),
        (lambda x: F.conv2d(x, x), ebb.InputError, "3 or 4 dims"),
        (lambda x: ebb.call("Sofmax", x), ebb.UnsupportedError, "Softmax"),
        (lambda x: ebb.call("Softmax", x, axes=1), ebb.Error, "axes"),
        (lambda x: ebb.call("Softmax", x, axis={}), TypeError, "attribute axis"),
        (lambda x: ebb.call("Relu\0", x), ValueError, "null"),
        (lambda x: ebb.call(None, x), TypeError, "must be a str"),
        (lambda x: ebb.call("Relu", x, outputs=0), ValueError, "outputs"),
        (lambda x: ebb.call("Relu", x, outputs=2), ebb.InputError, "output"),
        (lambda x: ebb.call("Add", x, None), ebb.InputError, "Add"),
    ],
)
def test_a_bad_argument_says_what_is_wrong(call, kind, message):
    with pytest.raises(kind, match=message):
        call(tensor(np.ones((2, 3))))

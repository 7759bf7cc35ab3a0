"""Eager mode: indexing, for reading and for assignment, against NumPy's."""

import numpy as np
import pytest

import ebb
from eager_support import leaf, tensor


def random_index(random, shape):
    """NumPy refuses a few of these."""
    items, axis = [], 0
    has_ellipsis = False
    common = tuple(random.integers(0, 4, random.integers(1, 3)))
    while axis < len(shape) and random.random() < 0.9:
        size = shape[axis]
        kind = random.choice(
            ["int", "slice", "slice", "new", "...", "array", "array", "mask", "flag"]
        )
        if kind == "int":
            items.append(int(random.integers(-size, size + (random.random() < 0.1 or not size))))
        elif kind == "slice":
            ends = [None if random.random() < 0.4 else int(random.integers(-6, 7)) for _ in "ab"]
            items.append(slice(*ends, random.choice([None, 1, 2, 3, -1, -2, 2**70])))
        elif kind == "array" and size:
            own = [1 if random.random() < 0.2 else dim for dim in common[random.integers(3) :]]
            array = random.integers(-size, size, own).astype(random.choice(["int64", "int8"]))
            items.append(array.tolist() if array.size and random.random() < 0.3 else array)
        elif kind == "mask":
            items.append(random.random(shape[axis : axis + random.integers(1, 4)]) < 0.5)
            axis += items[-1].ndim - 1
        elif kind == "..." and not has_ellipsis:
            items.append(...)
            has_ellipsis, axis = True, axis + random.integers(len(shape) - axis + 1) - 1
            rest = shape[axis + 1 :]
            items += [np.arange(dim)[:1] if random.random() < 0.5 else slice(None) for dim in rest]
            break
        else:
            items.append(bool(random.random() < 0.8) if kind == "flag" else None)
            axis -= 1
        axis += 1
    return items[0] if len(items) == 1 and random.random() < 0.5 else tuple(items)


def with_tensors(random, index):
    if isinstance(index, tuple):
        return tuple(with_tensors(random, item) for item in index)
    return tensor(index) if isinstance(index, np.ndarray) and random.random() < 0.5 else index


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.release) for n in range(1, 5))]
)
def test_random_indices_read_and_assign_as_numpys_with_the_right_gradients(seed):
    random = np.random.default_rng(seed)
    accepted = 0
    for _ in range(400):
        shape = tuple(random.choice([0, 1, 2, 3, 4, 5, 3, 2, 4], random.integers(5)).tolist())
        values, index = random.normal(size=shape), random_index(random, shape)
        x, ours, case = leaf(values), with_tensors(random, index), f"{shape}[{index}]"
        places = np.arange(values.size).reshape(shape)
        try:
            chosen = np.asarray(places[index])
        except IndexError:
            with pytest.raises(IndexError):
                x[ours]
            continue
        accepted += 1

        part = x[ours]
        np.testing.assert_array_equal(part.numpy(), np.asarray(values[index]), case, strict=True)
        grad = random.normal(size=part.shape)
        part.backward(grad)
        expected = np.bincount(chosen.ravel(), grad.ravel(), values.size).reshape(shape)
        np.testing.assert_allclose(x.grad.numpy(), expected, atol=1e-12, err_msg=case)

        # Each element of the result is one of the target's or of the value's, by its number.
        own = [dim if random.random() < 0.7 else 1 for dim in chosen.shape[random.integers(3) :]]
        new = random.normal(size=own)
        places[index] = np.arange(new.size).reshape(own) + values.size
        x, value = leaf(values), leaf(new)
        y = x.clone()
        y[ours] = value
        sources = np.concatenate([values.ravel(), new.ravel()])
        np.testing.assert_array_equal(y.numpy(), sources[places], case)
        grad = random.normal(size=shape)
        y.backward(grad)
        found = [
            np.zeros(t.numel()) if t.grad is None else t.grad.numpy().ravel() for t in (x, value)
        ]
        expected = np.bincount(places.ravel(), grad.ravel(), sources.size)
        np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-12, err_msg=case)
    assert 300 < accepted < 400


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (2, "index 2 is out of range for dim 0, of size 2"),
        ((0, [0, -4]), "index -4 is out of range for dim 1, of size 3"),
        (np.uint64([2**63]), "out of range"),
        (10**30, "out of range"),
        ((0, 0, 0), "too many indices"),
        ((..., ...), "only one ellipsis"),
        (1.0, "not float"),
        ("a", "not str"),
        ([0.5], "not float64"),
        ([True] * 3, r"mask of shape \(3,\) does not match"),
        (([0, 1], [0, 1, 2]), "do not broadcast"),
    ],
)
def test_a_bad_index_says_what_is_wrong(index, message):
    x = tensor(np.zeros((2, 3)))
    with pytest.raises(IndexError, match=message):
        x[index]
    with pytest.raises(IndexError, match=message):
        x[index] = 1


def test_a_value_is_converted_and_must_fit():
    x = tensor(np.zeros((2, 3), np.int32))
    x[0], x[1, :2], x[x == 0] = [[1, 2, 3]], tensor(4.5), True
    assert (x.dtype, x.tolist()) == (np.int32, [[1, 2, 3], [4, 4, 1]])
    for index in (0, [0], x > 3):
        with pytest.raises(ebb.InputError, match=r"shape \(4,\) cannot be assigned"):
            x[index] = np.ones(4)
    with pytest.raises(ebb.InputError, match="no type"):
        x[0] = "1"


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: x[0],
        lambda x: x[:],
        lambda x: x.T,
        lambda x: x[0].detach().reshape(-1),
        lambda x: x.chunk(2)[0],
        lambda x: x.expand(2, 2, 2),
        lambda x: next(iter(x)),
    ],
)
def test_a_write_that_would_be_lost_on_a_copy_is_refused(copy):
    x = tensor(np.ones((2, 2)))
    part = copy(x)
    for write in (lambda: part.__setitem__(1, 5), part.zero_, part.exp_, lambda: part.add_(1)):
        with pytest.raises(ebb.InputError, match=r"is a copy.*x\[0, 1\] = 5"):
            write()
    assert part.clone().zero_().sum() == 0 and x.sum() == 4


def test_an_operator_in_place_reaches_the_original_through_one_index():
    x = tensor(np.zeros((2, 2)))
    x[0] += 1
    x[:, 1] *= 3
    x[x > 2] -= 1
    x.view(-1)[2] = 7
    assert x.tolist() == [[1, 2], [7, 0]]

"""Every gradient against finite differences in float64, and each backend's against ref's."""

import os
import re
import sys

import numpy as np
import pytest

import ebb
import ebb.functional as F
import support
from eager_support import by_backward, check_gradients, leaf, tensor
from gradient_cases import FUNCTIONS, OPS
from package_support import script

CASES = [*OPS, *FUNCTIONS]
NAMES = list(dict.fromkeys(case.name for case in CASES))


def each_case(name, check):
    for number, case in enumerate(case for case in CASES if case.name == name):
        try:
            check(case)
        except (AssertionError, ebb.Error) as error:
            raise AssertionError(f"case {number}, of {case.inputs}: {error}") from error


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_agrees_with_finite_differences(name):
    each_case(name, lambda case: check_gradients(case.function, case.arrays()))


@pytest.mark.parametrize(
    "other",
    ["remote", *(pytest.param(n, marks=pytest.mark.release) for n in ("ref", "simd", "onednn"))],
)
def test_float32_gradients_agree_with_refs_in_float64(other):
    def check(case):
        expected = by_backward(case.function, case.arrays())
        found = by_backward(case.function, case.arrays(), np.float32, other)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)

    for name in NAMES:
        try:
            each_case(name, check)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from error


@pytest.mark.release
def test_float32_gradients_over_the_cuda_double_agree_too(double):
    code = """
        import test_package_gradients as tests
        tests.test_float32_gradients_agree_with_refs_in_float64("cuda")
    """
    script(code, env={"PYTHONPATH": os.pathsep.join(sys.path)})


def test_each_op_that_has_a_gradient_has_a_case():
    sources = [path.read_text() for path in (support.ROOT / "eager" / "gradients").glob("*.c")]
    tables = re.findall(r"^const ebb_gradient \w+\[\] = (.*?)^};", "".join(sources), re.M | re.S)
    # An entry that starts with `.op` has no rule: its results do not depend on its input's values.
    ops = set(re.findall(r'\{"([\w.]+)",', "".join(tables)))
    assert ops == {case.name for case in OPS}


def test_each_function_that_has_a_gradient_has_a_case():
    no_gradient = """all any arange argmax argmin argsort call default_runtime enable_grad eq eye
        full full_like ge gt holders is_grad_enabled isfinite isinf isnan le load lt manual_seed ne
        no_grad nonzero one_hot ones ones_like passes rand rand_like randint randn randn_like
        randperm tensor zeros zeros_like allclose equal linspace"""
    functions = {
        name
        for module in (ebb, F)
        for name in module.__all__
        if callable(getattr(module, name)) and not re.match("[A-Z]|logical_|bitwise_", name)
    }
    assert functions - {case.name for case in FUNCTIONS} == set(no_gradient.split())


def test_the_check_notices_a_gradient_that_is_a_little_wrong():
    with pytest.raises(AssertionError):
        check_gradients(lambda x: x.sin() + 1e-5 * x.detach(), [np.ones(3)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_gradient_has_its_leafs_type_through_casts_and_promotion(dtype):
    x, y = leaf([1, 2], dtype), leaf([3, 5])
    (x * y + y.to(dtype)).sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (dtype, [3, 5])
    assert (y.grad.dtype, y.grad.tolist()) == (np.float64, [2, 3])


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (lambda x: x.amax(), [1, 3, 3], [0, 0.5, 0.5]),
        (lambda x: x.max(0).values, [1, 3, 3], [0, 1, 0]),
        (lambda x: x.relu() + x.abs(), [0], [0]),
        (lambda x: x.clamp(0, 1), [0, 1], [1, 1]),
        (lambda x: x.norm() + x.norm(3), [0, 0], [0, 0]),
        (lambda x: x.norm(0.5), [0, 4], [0, 1]),
        (lambda x: x.std(), [2, 2], [0, 0]),
        (lambda x: F.binary_cross_entropy(x, x.detach()), [0, 1], [0.5, -0.5]),
        (lambda x: F.kl_div(x, x.new_tensor([0, 1])), [-np.inf, 0], [0, -0.5]),
        (lambda x: F.embedding(x.new_tensor([0, 1, 1], dtype=int), x, -2), [[1], [2]], [[0], [2]]),
    ],
)
def test_where_differences_cannot_tell(function, values, expected):
    x = leaf(values)
    function(x).sum().backward()
    assert x.grad.tolist() == expected


@pytest.mark.parametrize(
    ("function", "shape", "value", "expected"),
    [
        (lambda x: x.mean(), (300_000,), 1, 1024 / 300_000),
        (lambda x: F.nll_loss(x, x.new_zeros(len(x), dtype=int)), (80_000, 1), 0, -1024 / 80_000),
        (lambda x: F.gelu(x, "tanh"), (), 300, 1024),
        (lambda x: x.amax(), (80_000,), 0, 1024 / 80_000),
        (lambda x: x[np.zeros(4096, int)].mean(), (1,), 0, 1024),
    ],
)
def test_a_half_precision_gradient_is_right_where_its_factors_would_not_fit(
    function, shape, value, expected
):
    x = leaf(np.full(shape, value), np.float16)
    function(x).backward(1024)
    assert x.grad.dtype == np.float16
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-3)


def test_dropouts_gradient_has_the_mask_that_forward_drew():
    """Differences cannot tell, since each call draws another."""
    x = leaf(np.ones(200))
    y = ebb.call("Dropout", x, 0.5, True)
    y.sum().backward()
    assert set(y.tolist()) == {0, 2}
    assert x.grad.tolist() == y.tolist()


def test_an_op_with_no_gradient_runs_and_fails_at_backward():
    result = ebb.call("Det", leaf(np.eye(2)))
    assert result.item() == 1
    with pytest.raises(ebb.UnsupportedError, match="Det.*no gradient"):
        result.backward()
    assert not ebb.call("Det", tensor(np.eye(2))).requires_grad

"""Eager mode's values, gradients and optimizers against Paddle's, in float64."""

from types import SimpleNamespace

import numpy as np
import pytest

import ebb
import paddle_gradients
from eager_support import leaf, tensor
from package_support import python
from paddle_gradients import FUNCTIONS, OPTIMIZERS, trajectory, value_and_gradients

pytestmark = pytest.mark.release


def optimizer(choices, weight):
    name, options = choices[0]
    made = getattr(ebb.optim, name)([weight], **options)
    return lambda rate: (setattr(made, "lr", rate), made.step(), made.zero_grad())


EBB = SimpleNamespace(
    F=ebb.functional,
    tensor=tensor,
    parameter=leaf,
    optimizer=optimizer,
    conv_transpose2d=ebb.functional.conv_transpose2d,
)


@pytest.fixture(scope="module")
def paddles(tmp_path_factory):
    path = tmp_path_factory.mktemp("paddle") / "results.npz"
    done = python(paddle_gradients.__file__, path)
    assert done.returncode == 0, done.stderr
    with np.load(path) as results:
        return dict(results)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_value_and_gradients_are_paddles(name, paddles):
    """Both libraries keep some constants and options in float32."""
    np.testing.assert_allclose(value_and_gradients(EBB, name), paddles[name], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_takes_paddles_path(name, paddles):
    np.testing.assert_allclose(trajectory(EBB, name), paddles[name], rtol=1e-7)

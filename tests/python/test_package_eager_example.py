"""examples/tabnet.py, and the benchmark of its training step."""

import re

import numpy as np
import pytest

import support
from eager_support import tensor
from package_support import python
from tabnet import sparsemax

pytestmark = pytest.mark.release


def test_sparsemax_is_the_nearest_point_among_the_probabilities():
    """That is: they sum to 1, and one threshold explains both those kept and those dropped."""
    scores = np.random.default_rng(0).normal(size=(50, 8)).round(1)  # with ties
    output = sparsemax.apply(tensor(scores)).numpy()
    threshold = (scores - output).max(1, keepdims=True)
    np.testing.assert_allclose(output.sum(1), 1)
    np.testing.assert_allclose(output, (scores - threshold).clip(0), atol=1e-12)
    assert (output == 0).mean() > 0.5


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_it_learns_the_digits(seed):
    done = python(support.ROOT / "examples" / "tabnet.py", "--seed", seed)
    assert done.returncode == 0, done.stderr
    assert float(re.fullmatch(r"held-out accuracy: (.*)% of 360 digits\n", done.stdout)[1]) > 95


@pytest.mark.slow
def test_the_benchmark_times_the_same_model_in_both():
    done = python(support.ROOT / "tools" / "python" / "bench_eager.py", "--rounds", 1)
    assert done.returncode == 0, done.stderr
    assert "Ebb's time over Paddle's" in done.stdout

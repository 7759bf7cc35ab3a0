"""Random convolutional graphs under random limits equal their untiled results."""

import os
import random

import pytest

import convolutional_graphs
from tiling_support import WHOLE, Request, limit

FIRST_SEED = int(os.environ.get("RANDOM_GRAPH_SEED", "0"))


def check(draw, seed, backend, folder):
    """Returns whether the graph was tiled."""
    request = Request(*draw(seed), folder, "--backends", backend)
    expected, _ = request.run(*WHOLE)
    plan = request.plan()
    least = plan["least_limit_bytes"]
    for size in {least, random.Random(seed).randint(least, plan["peak_bytes"] + 4096)}:
        request.assert_fits(size, expected)
    return bool(request.plan(*limit(least))["tiled_regions"])


@pytest.mark.parametrize(
    "draw", [convolutional_graphs.draw, convolutional_graphs.draw_one_op], ids=["graph", "one op"]
)
@pytest.mark.parametrize(
    "seeds",
    [
        range(4),
        pytest.param(range(4, 16), marks=pytest.mark.release),
        pytest.param(range(16, 400), marks=pytest.mark.slow),
    ],
    ids=lambda seeds: f"{seeds.start}-{seeds.stop}",
)
def test_tiles_change_no_result(draw, seeds, any_backend, tmp_path):
    tiled = 0
    for seed in seeds:
        try:
            tiled += check(draw, FIRST_SEED + seed, any_backend, tmp_path)
        except AssertionError as error:
            raise AssertionError(f"seed {FIRST_SEED + seed}: {error}") from error
    # A card's pages are large enough to hide what most of these would save.
    assert tiled >= len(seeds) * (1 / 8 if any_backend == "cuda" else 3 / 4)

"""Random convolutional graphs under random limits equal their untiled results."""

import os
import random
from functools import partial

import pytest

from convolutional_graphs import draw, draw_one_op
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


def share_tiled(draw, seeds, backend, folder):
    tiled = 0
    for seed in seeds:
        try:
            tiled += check(draw, FIRST_SEED + seed, backend, folder)
        except AssertionError as error:
            raise AssertionError(f"seed {FIRST_SEED + seed}: {error}") from error
    return tiled / len(seeds)


tiers = pytest.mark.parametrize(
    "seeds",
    [
        range(4),
        pytest.param(range(4, 16), marks=pytest.mark.release),
        pytest.param(range(16, 400), marks=pytest.mark.slow),
    ],
    ids=lambda seeds: f"{seeds.start}-{seeds.stop}",
)


@tiers
def test_tiles_change_no_result(seeds, any_backend, tmp_path):
    # A card's pages are large enough to hide what most of these would save.
    least = 1 / 8 if any_backend == "cuda" else 3 / 4
    assert share_tiled(draw, seeds, any_backend, tmp_path) >= least


@tiers
def test_tiles_of_a_row_change_no_result(seeds, backend, tmp_path):
    assert share_tiled(draw_one_op, seeds, backend, tmp_path) >= 3 / 4


@pytest.mark.slow
def test_tiles_of_a_row_change_no_result_on_a_card(card, tmp_path):
    larger_than_pages = partial(draw_one_op, elements=1_500_000)
    assert share_tiled(larger_than_pages, range(60), "cuda", tmp_path) >= 1 / 2

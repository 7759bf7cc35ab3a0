"""Ten times the nodes take about ten times the memory and instructions, to load and to run once."""

import pytest

import support
from bench_scaling import instructions
from models.forms import FORMS, make

pytestmark = pytest.mark.release
MOST_GROWTH = 12  # sorting and searching add a logarithm
QUICK = ("fan_out_and_in", "stages_with_outputs")


def growth(measure, form, nodes, tmp_path):
    small, large = (
        measure(support.model_file(make(form, n), tmp_path)) for n in (nodes // 10, nodes)
    )
    return large / small


def count(path):
    return instructions(support.COMMAND, path, "--backends", "ref")


@pytest.mark.parametrize("form", FORMS)
def test_memory_grows_in_line_with_the_graph(form, tmp_path):
    def peak(path):
        return support.ebb_json("run", path, "--backends", "ref")["peak_bytes"]

    assert growth(peak, form, 5000, tmp_path) < MOST_GROWTH


@pytest.mark.parametrize("form", QUICK)
def test_work_grows_in_line_with_the_graph(form, tmp_path):
    assert growth(count, form, 8000, tmp_path) < MOST_GROWTH


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_work_grows_in_line_up_to_50_000_nodes(form, tmp_path):
    assert growth(count, form, 50_000, tmp_path) < MOST_GROWTH

"""The benchmark's ratios, verdicts, tables and chart, from made-up measurements."""

import json
from xml.etree import ElementTree

import pytest

import bench
from benchmark import chart, goals, tables
from benchmark.ratios import Ratio, latency_ms, mean_ratio, paired
from benchmark.results import EBB, FIXED, MODES, ONNX_RUNTIME, STREAM, Results, Series

DRIFT = [1, 3, 1.5, 2, 1, 4, 2]  # of the machine, in each round; the median is 2
SLOWNESS = {EBB: 1, "Ebb on ref": 0.1, ONNX_RUNTIME: 2, "OpenVINO": 1.25}


def series(workload, mode, threads, runtime):
    slowness = SLOWNESS[runtime]
    ms = [10 * slowness * drift / threads for drift in DRIFT]
    repeated = [x / 1.02 for x in ms] if mode == STREAM else []
    per_process = [[30 * slowness**2], [10.0], [100 * slowness], [90 * slowness], [1e-6]]
    return Series(workload, mode, threads, runtime, ms, repeated, *per_process)


@pytest.fixture
def results():
    """Every goal is met, and only Ebb's other backend order is faster or leaner than Ebb."""
    workloads = ("ResNet-50", "MiniLM")
    return Results(
        processor="A & B <CPU>",
        versions={ONNX_RUNTIME: "1.0", "OpenVINO": "2.0"},
        instructions="AVX2",
        peak_gflops={1: 100, 2: 200},
        flops=dict.fromkeys(workloads, 10**9),
        series=[
            series(workload, mode, threads, runtime)
            for workload in workloads
            for mode in MODES
            for threads in (1, 2)
            for runtime in SLOWNESS
        ],
        client_ms={1: [100, 200], 8: [90, 180]},
        encoder_peak_mib=135,
    )


def unmet(results):
    verdicts = {goal.title: goal.verdict() for goal in goals.goals(results)}
    return {title: verdict for title, verdict in verdicts.items() if verdict != "met"}


def scale(results, factor, *fields, **where):
    for one in results.select(**where):
        for field in fields:
            setattr(one, field, [factor * x for x in getattr(one, field)])


def test_a_ratio_ignores_drift_and_one_disturbed_round():
    ours, theirs = [*2 * DRIFT, 50], [*(3 * x for x in 2 * DRIFT), 3]
    assert paired(theirs, ours) == Ratio(3, 3, 3)


@pytest.mark.parametrize(("rounds", "low", "high"), [(1, 1, 1), (7, 1, 7), (8, 2, 7), (20, 6, 15)])
def test_the_interval_is_the_sign_tests(rounds, low, high):
    assert paired(range(1, rounds + 1), rounds * [1]) == Ratio((rounds + 1) / 2, low, high)


def test_the_mean_is_geometric_and_surer_than_its_parts():
    mean = mean_ratio([Ratio(1, 0.5, 2), Ratio(4, 2, 8)])
    assert mean.value == pytest.approx(2)
    assert 1 < mean.low < 2 < mean.high < 4


def test_a_peers_latency_agrees_with_its_ratio(results):
    (peer,) = results.select(workload="MiniLM", mode=FIXED, threads=1, runtime=ONNX_RUNTIME)
    peer.ms[0] = peer.ms[4] = 1000  # enough to move its own median
    assert latency_ms(results, peer) == 40


def test_goals_are_judged_on_default_settings_against_peers_alone(results):
    assert unmet(results) == {}


@pytest.mark.parametrize(
    ("factor", "fields", "where", "title", "verdict"),
    [
        (
            0.7,
            "ms",
            {"runtime": "OpenVINO", "workload": "MiniLM", "mode": FIXED, "threads": 1},
            "Speed ÷ the fastest peer's, fixed shape",
            "missed in 1 of 4",
        ),
        (
            0.6,
            "ms",
            {"runtime": ONNX_RUNTIME, "mode": STREAM, "threads": 2},
            "Mean speed ÷ ONNX Runtime's, changing shapes",
            "missed in 1 of 2",
        ),
        (
            0.95,
            "repeated_ms",
            {"runtime": EBB, "workload": "MiniLM"},
            "Time of a new shape ÷ a repeated one",
            "missed in 2 of 4",
        ),
        (
            4,
            "first_ms",
            {"runtime": EBB, "workload": "MiniLM"},
            "Load and first run ÷ ONNX Runtime's",
            "missed in 1 of 2",
        ),
        (
            1.25,  # a tie is not below
            "peak_mib",
            {"runtime": EBB, "mode": STREAM, "threads": 1},
            "Peak memory ÷ the leanest peer's",
            "missed in 2 of 8",
        ),
        (
            1.2,
            "ms",
            {"mode": FIXED, "threads": 2},
            "Speed of two threads ÷ one, ResNet-50",
            "missed",
        ),
    ],
)
def test_a_shortfall_misses_its_goal_and_no_other(results, factor, fields, where, title, verdict):
    scale(results, factor, fields, **where)
    assert unmet(results) == {title: verdict}


def test_the_encoder_and_the_clients_have_their_own_verdicts(results):
    results.encoder_peak_mib, results.client_ms[8] = 136, [99, 220]
    assert unmet(results) == {
        "The encoder's peak at 1x2048, MiB": "missed",
        "Throughput of 8 clients ÷ one": "missed, within noise",
    }


def test_what_was_left_out_is_not_called_met(results):
    alone = Results("CPU", {}, "AVX2", {1: 100}, results.flops)
    alone.series = results.select(runtime=EBB, threads=1)
    assert list(unmet(alone).values()) == 9 * ["not measured"]
    assert "| ResNet-50 | 1 | 20.0 (50%) | – |" in tables.report(alone)
    assert "a multiple of Ebb's" in chart.draw(alone)


def test_the_tables_show_each_kind_of_figure(results):
    results.series.remove(results.select(workload="MiniLM", threads=2, runtime="OpenVINO")[0])
    lines = tables.report(results).splitlines()
    for line in (
        "| ResNet-50 | 2 | 10.0 (50%) | 1.00 (500%) | 20.0 (25%) | 12.5 (40%) | 1.25 |",
        "| MiniLM | 2 | 10.0 (50%) | 1.00 (500%) | 20.0 (25%) | – | 2.00 |",
        "| MiniLM | 1 | 20.0 (+2%) | 2.00 (+2%) | 40.0 (+2%) | 25.0 (+2%) | 1.25 |",
        "| ResNet-50 | 30 + 10 | 0 + 10 | 120 + 10 | 47 + 10 |",
        "| MiniLM | 100 (90); 100 (90) | 10 (9); 10 (9) | 200 (180); 200 (180) | – |",
    ):
        assert line in lines


def test_the_charts_bars_are_as_long_as_the_speeds(results):
    svg = ElementTree.fromstring(chart.draw(results))
    lengths = {
        runtime: [float(x.get("width")) for x in svg if x.get("fill") == colour][1:]  # the legend's
        for runtime, colour in chart.COLOURS.items()
    }
    unit = lengths[ONNX_RUNTIME][0]
    assert lengths[EBB] == pytest.approx(4 * [2 * unit], abs=0.2)
    assert lengths["OpenVINO"] == pytest.approx(4 * [1.6 * unit], abs=0.2)
    assert "float32, 2 threads, A & B <CPU>" in [x.text for x in svg]


def test_saved_results_give_the_same_tables_and_chart(results, tmp_path, capsys):
    results.save(tmp_path / "saved.json")
    bench.main(["--load", f"{tmp_path}/saved.json", "--chart", f"{tmp_path}/speed.svg"])
    assert capsys.readouterr().out == tables.report(results) + "\n"
    assert (tmp_path / "speed.svg").read_text() == chart.draw(results)


def test_a_wrong_output_fails_the_run_and_is_named(results, tmp_path):
    scale(results, 1000, "difference", runtime="OpenVINO", workload="MiniLM")
    results.save(tmp_path / "saved.json")
    with pytest.raises(SystemExit, match="^error: wrong outputs from OpenVINO on MiniLM$"):
        bench.main(["--load", f"{tmp_path}/saved.json"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.clear(),
        lambda saved: saved.update(series=[]),
        lambda saved: saved.update(flops={}),
        lambda saved: saved["series"][0].update(ms=[1]),
        lambda saved: saved["series"][0].update(colour="red"),
    ],
)
def test_a_damaged_file_is_refused_by_name(results, tmp_path, damage):
    path = tmp_path / "saved.json"
    results.save(path)
    saved = json.loads(path.read_text())
    damage(saved)
    path.write_text(json.dumps(saved))
    with pytest.raises(SystemExit, match=f"^error: {path} does not hold a benchmark's results"):
        bench.main(["--load", str(path)])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("resnet", "no workload named resnet; choose from resnet50,"),
        ("--threads 1 0", "--threads must be a positive number, not 0"),
        ("--minutes nan", "--minutes must be a positive number, not nan"),
        ("--chart nowhere/speed.svg", "cannot write nowhere/speed.svg"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_measured(words, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        bench.main(words.split())
    assert message in capsys.readouterr().err

"""The traffic that `ebb soak` sends, what it reports, and how it ends."""

import json
import os
import pty
import re
import signal
import subprocess
from itertools import product

import numpy as np
import pytest
from onnx.helper import make_node

import support
from support import ebb, ebb_json, make_model, model_file

MIB = 1 << 20


@pytest.fixture
def model(tmp_path):
    """Both inputs must have as many rows."""
    inputs = {"a": (np.float32, ["rows", "columns"]), "b": (np.float32, ["rows", 1])}
    nodes = [make_node("Concat", ["a", "b"], ["c"], axis=1), make_node("ReduceMax", ["c"], ["y"])]
    return model_file(make_model(nodes, inputs, ["y"]), tmp_path)


def shapes(rows, columns):
    return ["--shape", f"a={rows}x{columns}", "--shape", f"b={rows}x1"]


def requests_sent(model, *flags):
    path = model.with_name("trace.json")
    ebb_json("soak", model, *flags, "--trace", path)
    events = json.loads(path.read_text())["traceEvents"]
    return [event["args"]["inputs"] for event in events if event.get("cat") == "run"]


@pytest.mark.parametrize("clients", [1, 4])
def test_the_report_counts_the_runs_and_the_memory(model, clients):
    done = ebb("soak", model, *shapes("1..5", "2..9"), "--runs", 50, "--clients", clients, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout)
    counts = {"runs": 50, "failed": 0, "shapes": 40, "clients": clients, "bytes_at_exit": 0}
    assert {key: report[key] for key in counts} == counts
    assert 0 < report["mean_ms"] <= report["max_ms"]
    assert 0 < report["peak_bytes"] < report["rss_peak_bytes"]
    first, *_, last = samples = report["samples"]
    assert [sample["run"] for sample in samples] == list(range(51))
    assert report["rss_loaded_bytes"] == first["rss_bytes"] > MIB
    assert report["rss_end_bytes"] == last["rss_bytes"] > MIB


@pytest.mark.parametrize("clients", [1, 3])
def test_no_combination_repeats_until_all_have_been_sent(model, clients):
    sent = requests_sent(model, *shapes("2..4", "8..30/10"), "--runs", 9, "--clients", clients)
    expected = [f"a={r}x{c} b={r}x1" for r, c in product([2, 3, 4], [8, 18, 28])]
    assert sorted(sent) == sorted(expected)


def test_the_seed_decides_the_order(model):
    first, again, other = (
        requests_sent(model, *shapes("1..20", 2), "--runs", 20, "--seed", seed)
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (shapes("5..2", 1), "A range rises"),
        (shapes("2..5/0", 1), "A range rises"),
        (shapes("2..", 1), "A range rises"),
        (shapes(f"1..{1 << 40}", f"1..{1 << 40}"), "2^63 combinations"),
        (["--runs", 0], "--runs"),
        (["--clients", 257], "--clients"),
        (["--release-after", "soon"], "soon"),
    ],
)
def test_bad_traffic_is_a_usage_error(model, flags, message):
    done = ebb("soak", model, *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_run_sends_ranges_to_soak(model):
    done = ebb("run", model, *shapes("1..2", 1))
    assert done.returncode == 2 and "'ebb soak' takes ranges" in done.stderr


def test_failed_runs_are_counted_by_kind_and_decide_the_exit_code(model):
    flags = ["--shape", "a=2..5x3", "--shape", "b=2x1", "--runs", 8]
    done = ebb("soak", model, *flags, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["runs"], report["failed"]) == (3, 8, 6)
    assert "6 of 8 runs failed" in done.stderr
    (kind,) = report["failures"]
    assert kind["count"] == 6 and re.fullmatch("a=[345]x3 b=2x1", kind["inputs"])
    assert kind["message"] in ebb("soak", model, *flags).stdout


def test_without_a_success_there_is_no_mean(model):
    done = ebb("soak", model, "--shape", "a=3x3", "--shape", "b=2x1", "--json")
    assert json.loads(done.stdout)["mean_ms"] is None


@pytest.mark.release
def test_release_after_decides_whether_an_arena_stays(model):
    def kept_bytes(time):
        flags = ("--runs", 2, "--release-after", time, "--disable-pass", "tile")
        report = ebb_json("soak", model, *shapes(4096, 2048), *flags)
        return report["rss_end_bytes"] - report["rss_loaded_bytes"]

    assert kept_bytes("0") < 4 * MIB and kept_bytes("never") > 30 * MIB


@pytest.mark.release
def test_one_large_request_among_thousands_shows_in_the_samples(tmp_path):
    """It takes 128 MiB for many times the 10 ms between readings, and nothing stays after it."""
    nodes = [
        make_node("Shape", ["x"], ["length"]),
        make_node("Equal", ["length", "unlucky"], ["is_large"]),
        make_node("Where", ["is_large", "many", "length"], ["count"]),
        make_node("ReduceMax", ["x"], ["one"]),
        make_node("Expand", ["one", "count"], ["wide"]),
        make_node("Erf", ["wide"], ["worked"]),
        make_node("ReduceMax", ["worked"], ["y"]),
    ]
    constants = {"unlucky": [13], "many": [32 * MIB]}
    path = model_file(make_model(nodes, {"x": (np.float32, ["n"])}, ["y"], constants), tmp_path)
    flags = ["--shape", "1..3000", "--runs", 3000, "--release-after", 0, "--backends", "ref"]
    samples = ebb_json("soak", path, *flags, "--disable-pass", "tile")["samples"]
    assert [sample["run"] for sample in samples] == list(range(0, 3001, 8))
    assert max(sample["rss_bytes"] for sample in samples) < 32 * MIB
    (spike,) = (s["highest"] for s in samples if s["highest"]["ledger_bytes"] > 32 * MIB)
    assert spike["purpose_bytes"]["activations"] >= 128 * MIB and spike["rss_bytes"] > 64 * MIB


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interrupt_ends_with_the_results(model, stop):
    page, trace = model.with_name("page.html"), model.with_name("trace.json")
    flags = [*shapes("1..9", 4), "--runs", 1 << 60, "--clients", 2, "--report", page]
    command = [support.COMMAND, "soak", model, *map(str, flags), "--trace", trace, "--json"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        try:
            shown = b""
            while not re.search(rb"\r[1-9]\d*/\d+ runs, 0 failed.*resident", shown):
                shown += os.read(screen, 4096)
            process.send_signal(stop)
            report = json.loads(process.communicate()[0])
        finally:
            process.kill()
            os.close(screen)
    assert (process.returncode, report["interrupted"]) == (130, True)
    assert (report["failed"], report["bytes_at_exit"]) == (0, 0) and report["runs"] > 0
    assert "The soak was interrupted." in page.read_text()
    assert json.loads(trace.read_text())["traceEvents"]

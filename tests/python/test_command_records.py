"""The pages that --report writes, and the traces of --trace."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from onnx.helper import make_node

from support import ebb, ebb_json, make_model, model_file

MIB = 1 << 20
MARKUP = "<script>alert(1)</script></svg></title>\"'&amp;<!--%s%n潮"
WITH_PAGES = pytest.mark.parametrize("command", ["run", "plan", "soak"])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def find(self, wanted, kind=None):
        return [attrs for tag, attrs in self.tags if (tag, attrs.get("class")) == (wanted, kind)]


def write_model(folder, prefix=""):
    """Its peak is 4 MiB: `turned` and `wide`. A '~' in a name becomes a byte that is not UTF-8."""
    x, turned, wide = (prefix + name for name in ("x", "turned", "wide"))
    nodes = [
        make_node("Transpose", [x], [turned], name=prefix + "turn"),
        make_node("Concat", [turned] * 3, [wide], name=prefix + "widen", axis=0),
        make_node("ReduceMax", [wide], ["y"], name=prefix + "reduce"),
    ]
    content = make_model(nodes, {x: (np.float32, [1024, 256])}, ["y"]).SerializeToString()
    path = folder / f"{prefix.replace('/', '')}model.onnx"
    path.write_bytes(content.replace(prefix.encode(), prefix.encode().replace(b"~", b"\xff")))
    return path


def record(command, model, flag, *flags):
    path = model.with_name("record")
    runs = ["--runs", 3] if command in ("soak", "bench") else []
    return path, ebb_json(command, model, flag, path, "--backends", "ref", *runs, *flags)


@WITH_PAGES
def test_a_page_has_the_limit_the_peak_and_its_tensors(tmp_path, command):
    path, _ = record(command, write_model(tmp_path), "--report", "--memory-limit", "8M")
    page = Page(path)
    assert {"wide", "3.0 MiB", "float32 [768, 1024]", "Concat 'widen'"} <= set(page.texts)
    assert any(re.match(r"Concat 'widen': .*activations 4.0 MiB", text) for text in page.texts)
    measured = command != "plan"
    assert len(page.find("path", "resident")) == measured
    assert len(page.find("path", "activations")) == 1 + measured


def test_a_chart_is_drawn_to_scale(tmp_path):
    path, plan = record("plan", write_model(tmp_path), "--report", "--memory-limit", "8M")
    page = Page(path)
    (limit,), (layer,) = page.find("line", "limit"), page.find("path", "activations")
    byte_height = (1000 - 10 * float(limit["y1"].rstrip("%"))) / (8 * MIB)
    drawn = [(1000 - float(y)) / byte_height for y in re.findall(r"V([\d.]+)H", layer["d"])]
    resting = plan["run_peak_bytes"] - plan["activation_bytes"] - plan["workspace_bytes"]
    assert drawn == pytest.approx([resting + MIB * size for size in (1, 4, 3)], rel=0.01)


@WITH_PAGES
def test_a_page_has_no_script_and_nothing_to_fetch(tmp_path, command):
    path, _ = record(command, write_model(tmp_path), "--report")
    assert not re.search(r"<script|<link|href|src=|url\(|@import|://", path.read_text())


@WITH_PAGES
def test_names_stay_text_in_a_page(tmp_path, command):
    def page_with(prefix):
        return Page(record(command, write_model(tmp_path, prefix), "--report")[0])

    plain, odd = page_with(""), page_with(MARKUP + "~\x1b")
    assert {tag for tag, _ in odd.tags} == {tag for tag, _ in plain.tags}
    assert len(odd.find("section")) == len(plain.find("section"))
    assert MARKUP + "??wide" in odd.texts
    assert f"Concat '{MARKUP}??widen'" in odd.texts
    assert MARKUP.replace("/", "") + "~?model.onnx" in odd.texts


@pytest.mark.parametrize("command", ["plan", "soak"])
def test_a_page_says_when_requests_are_over_the_limit(tmp_path, command):
    path = tmp_path / "page.html"
    flags = ("--memory-limit", "2M", "--disable-pass", "tile", "--report", path)
    done = ebb(command, write_model(tmp_path, MARKUP), *flags)
    page = Page(path)
    assert done.returncode == 4
    assert page.find("p", "alarm") and not page.find("script")
    assert any(re.search("over the (memory )?limit", text) for text in page.texts)


@WITH_PAGES
def test_a_model_with_no_steps_has_a_page(tmp_path, command):
    model = make_model([make_node("Identity", ["c"], ["y"])], {}, ["y"], {"c": [1]})
    path, _ = record(command, model_file(model, tmp_path), "--report")
    assert "model.onnx" in Page(path).texts
    assert not re.search(r"\b(nan|inf)\b", path.read_text())


def test_a_long_models_chart_is_bounded_and_keeps_its_peak(tmp_path):
    nodes = [make_node("Transpose", [f"t{i}"], [f"t{i + 1}"]) for i in range(2000)]
    nodes[1234:1235] = [
        make_node("Concat", ["t1234"] * 9, ["wide"], name="widen", axis=0),
        make_node("Slice", ["wide", "start", "end"], ["t1235"]),
    ]
    model = make_model(nodes, {"t0": (np.float32, [8, 8])}, ["t2000"], {"start": [0], "end": [8]})
    path, report = record("run", model_file(model, tmp_path), "--report", "--no-passes")
    assert len(report["plan"]["steps"]) == report["samples"][-1]["step"] == 2001
    page = Page(path)
    assert len(page.find("rect")) <= 3 * 600
    assert any(text.startswith("Concat 'widen': ") for text in page.texts)


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_a_file_that_cannot_be_written_is_an_error_before_any_run(tmp_path, flag):
    path = tmp_path / "missing" / "record"
    done = ebb("soak", write_model(tmp_path), "--runs", 1 << 60, flag, path)
    assert (done.returncode, done.stdout) == (1, "")
    assert str(path) in done.stderr


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_a_full_disk_is_an_error(tmp_path, flag):
    done = ebb("run", write_model(tmp_path), flag, "/dev/full")
    assert done.returncode == 1 and "No space left" in done.stderr


def test_a_failed_command_leaves_an_earlier_page_alone(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("earlier")
    assert ebb("plan", tmp_path / "missing.onnx", "--report", path).returncode == 3
    assert path.read_text() == "earlier"


def events_in(path, phase):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == phase]


@pytest.mark.parametrize(("command", "runs"), [("run", 1), ("bench", 3), ("soak", 3)])
def test_a_trace_has_each_step_inside_its_run_and_memory_counters(tmp_path, command, runs):
    path, _ = record(command, write_model(tmp_path), "--trace")
    slices = events_in(path, "X")
    assert [event["name"] for event in slices] == runs * ["Transpose", "Concat", "ReduceMax", "run"]
    for at in range(0, len(slices), 4):
        *steps, run = slices[at : at + 4]
        assert [step["args"]["node"] for step in steps] == ["turn", "widen", "reduce"]
        edges = [time for step in steps for time in (step["ts"], step["ts"] + step["dur"])]
        edges = [run["ts"], *edges, run["ts"] + run["dur"]]
        assert edges == sorted(edges)
    counters = events_in(path, "C")
    ledger = [event["args"] for event in counters if event["name"] == "ledger"]
    assert max(purposes["activations"] for purposes in ledger) >= 4 * MIB
    assert min(event["args"]["bytes"] for event in counters if event["name"] == "resident") > MIB


def test_names_stay_text_in_a_trace(tmp_path):
    path, _ = record("run", write_model(tmp_path, MARKUP + "~\x1b"), "--trace")
    assert events_in(path, "X")[0]["args"]["node"] == MARKUP + "?\x1bturn"


@pytest.mark.release
def test_a_long_trace_stops_its_slices_and_says_so(tmp_path):
    model = make_model([make_node("Neg", ["x"], ["y"])], {"x": (np.float32, [1])}, ["y"])
    path = tmp_path / "trace.json"
    done = ebb("soak", model_file(model, tmp_path), "--runs", 60_000, "--trace", path)
    assert done.returncode == 0 and "the first 100000" in done.stderr
    slices = events_in(path, "X")
    assert len(slices) == 100_000 and events_in(path, "C")[-1]["ts"] > slices[-1]["ts"]

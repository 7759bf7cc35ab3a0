"""A long-lived program's memory ebbs, is shared with forked workers, and can be watched.

The programs are in tests/lifetime.
"""

import json
import subprocess

import numpy as np
import pytest
from onnx import helper
from prometheus_client.parser import text_string_to_metric_families

from models.files import fetch
from support import BUILD_DIR, make_model, model_file

pytestmark = pytest.mark.release

MIB = 1024  # in KiB
AWKWARD_NAME = '模型 "a\\b"\n}'.encode() + b"\xff\xed\xa0\x80\xe2"
AS_TEXT = '模型 "a\\b"?}?????'


def run(program, *arguments):
    command = [BUILD_DIR / "tests" / "lifetime" / program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    "backend", ["simd", *(pytest.param(name, marks=pytest.mark.slow) for name in ("onednn", "ref"))]
)
@pytest.mark.parametrize("then", ["busy", "idle", "trim"])
def test_resident_memory_comes_back_after_a_large_request(then, backend):
    figures = json.loads(run("service", fetch("seeded-vocoder"), backend, then))
    assert figures["large_kib"] > figures["before_kib"] + 100 * MIB
    assert figures["after_kib"] < figures["before_kib"] + 8 * MIB
    if then == "trim":
        assert abs(figures["large_kib"] - figures["after_kib"] - figures["trimmed_kib"]) < 8 * MIB


def test_a_released_models_small_weights_go_back_while_another_model_stays(tmp_path):
    count, x = 1000, np.ones(12000, np.float32)
    nodes = [helper.make_node("Add", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(count)]
    other = make_model(nodes, {"x0": x}, [f"x{count}"], {f"w{i}": x for i in range(count)})
    arguments = (fetch("seeded-vocoder"), "simd", "swap", model_file(other, tmp_path))
    figures = json.loads(run("service", *arguments))
    assert figures["loaded_kib"] > figures["before_kib"] + 40 * MIB
    assert figures["after_kib"] < figures["before_kib"] + 4 * MIB


def test_a_forked_worker_has_threads_and_shares_the_weights(backend):
    figures = json.loads(run("service", fetch("seeded-vocoder"), backend, "fork"))
    assert figures["threads"] == 3  # its own, one worker and the one that releases pages
    assert figures["shared_kib"] > figures["weights_kib"] > 3 * MIB
    assert figures["private_kib"] < figures["weights_kib"]


def test_a_steady_run_into_the_callers_outputs_asks_for_no_memory():
    calls = json.loads(run("steady", fetch("seeded-tiny")))
    assert calls["first"] > 0
    assert calls["steady"] == 0


def test_the_figures_as_json_add_up_and_keep_names_as_text():
    figures = json.loads(run("figures", fetch("seeded-tiny"), AWKWARD_NAME, "json"))
    host, ref, *models = figures["accounts"]
    assert [(each["kind"], each["name"]) for each in figures["accounts"]] == [
        ("device", "host"),
        ("backend", "ref"),
        *2 * [("model", AS_TEXT)],
    ]
    assert models[0]["id"] != models[1]["id"]
    for each in (figures, *figures["accounts"]):
        assert (
            0 < sum(each["purpose_bytes"].values()) == each["current_bytes"] <= each["peak_bytes"]
        )
    assert figures["purpose_bytes"]["weights"] == 2 * models[0]["purpose_bytes"]["weights"] > 0
    assert host["limit_bytes"] == figures["limit_bytes"] > ref["limit_bytes"] == 0


def test_prometheus_reads_the_same_figures():
    figures = json.loads(run("figures", fetch("seeded-tiny"), AWKWARD_NAME, "json"))
    text = run("figures", fetch("seeded-tiny"), AWKWARD_NAME, "prometheus")
    families = {each.name: each.samples for each in text_string_to_metric_families(text)}
    accounts = [figures | {"kind": "runtime", "name": ""}, *figures["accounts"]]
    for name in ("current_bytes", "peak_bytes", "untracked_bytes", "limit_bytes"):
        samples = families.pop(f"ebb_memory_{name}")
        assert [(s.labels["kind"], s.labels["name"], s.value) for s in samples] == [
            (each["kind"], each["name"], each[name]) for each in accounts
        ]
    assert [(s.labels["purpose"], s.value) for s in families.pop("ebb_memory_purpose_bytes")] == [
        item for each in accounts for item in each["purpose_bytes"].items()
    ]
    assert not families

"""Whole models, on requests that are far larger than their limits."""

import json

import pytest

from benchmark.workloads import sentence
from models.files import fetch
from models.large_requests import ALLOWANCE_MIB, LARGE_REQUESTS, MIB
from models.requests import input_flags
from package_support import script
from support import assert_matches
from tiling_support import WHOLE, Request

pytestmark = pytest.mark.release

FIRST_TIER = {("seeded-vocoder", 32), ("seeded-mobilenetv2", 48)}


@pytest.mark.parametrize(
    "large",
    [
        one
        if (one.model, one.limit_mib) in FIRST_TIER and one.backend == "simd"
        else pytest.param(one, marks=pytest.mark.slow)
        for one in LARGE_REQUESTS
    ],
    ids=str,
)
def test_a_large_request_runs_under_its_limit_and_under_the_least(large, tmp_path):
    inputs = large.inputs()
    request = Request(fetch(large.model), inputs, tmp_path, "--backends", large.backend)
    expected, _ = request.run(*WHOLE)
    allowed = sum(array.nbytes for array in inputs.values()) + ALLOWANCE_MIB[large.backend] * MIB
    for size in (large.limit_mib * MIB, request.plan()["least_limit_bytes"]):
        assert request.assert_fits(size, expected)["rss_peak_bytes"] < size + allowed


ONNX_RUNTIME_PEAK = """
    import json, sys, numpy, onnxruntime
    from pathlib import Path

    def status(field):
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024

    inputs = {name: numpy.load(path) for name, path in json.loads(sys.argv[2]).items()}
    before = status("VmRSS:")
    onnxruntime.InferenceSession(sys.argv[1]).run(None, inputs)
    print(status("VmHWM:") - before)
"""


@pytest.mark.slow
def test_piper_speaks_for_a_minute_in_a_quarter_of_onnx_runtimes_peak(tmp_path):
    inputs = sentence((1, 2360))
    request = Request(fetch("piper"), inputs, tmp_path, "--backends", "simd")
    (sound,), report = request.run()
    assert sound.size >= 60 * 22050
    assert_matches([sound], request.run(*WHOLE)[0], relative=1e-5)
    files = dict(flag.split("=") for flag in input_flags(inputs, tmp_path)[1::2])
    theirs = int(script(ONNX_RUNTIME_PEAK, fetch("piper"), json.dumps(files)))
    seconds, ours = sound.size / 22050, report["rss_peak_bytes"]
    print(f"{seconds:.1f} s in {ours / MIB:.0f} MiB against {theirs / MIB:.0f}")
    assert ours < theirs / 4

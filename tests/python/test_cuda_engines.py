"""The real cuDNN chooses engines for cards that a profile describes, which needs no GPU.

The plugin in tests/cuda/survey.c chooses with the backend's code, and reports each choice.
"""

import json

import numpy as np
import pytest

import cards
import graphs
import support
import test_speech as speech
from models.exports import can_export
from models.files import fetch
from models.requests import input_flags, scene

pytestmark = [pytest.mark.release, cards.needs_plugin]

MIB = 1 << 20
ALLOWANCE = 32 * MIB
H100 = {
    "deviceName": "H100",
    "deviceVer": 900,
    "multiProcessorCount": 132,
    "totalGlobalMem": 85029158912,
    "l2CacheSize": 50 * MIB,
    "maxSharedMemoryPerBlockOptin": 227 << 10,
    "reservedSharedMemoryPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxCtasPerSM": 32,
    "smClockRateKHz": 1980000,
    "memClockRateKHz": 2619000,
}
T4 = {
    "deviceName": "T4",
    "deviceVer": 750,
    "multiProcessorCount": 40,
    "totalGlobalMem": 15 << 30,
    "l2CacheSize": 4 * MIB,
    "maxSharedMemoryPerBlockOptin": 64 << 10,
    "reservedSharedMemoryPerBlock": 0,
    "maxThreadsPerSM": 1024,
    "maxCtasPerSM": 16,
    "smClockRateKHz": 1590000,
    "memClockRateKHz": 5001000,
}
EVERY_CARD = {
    "driverVer": 13000,
    "warpSize": 32,
    "maxThreadsPerBlock": 1024,
    "maxBlockSize": [1024, 1024, 64],
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxSharedMemoryPerBlock": 48 << 10,
    "regsPerBlock": 65536,
    "maxRegistersPerSM": 65536,
    "supportCoopLaunch": 1,
    "cudaDeviceId": 0,
    "pciDeviceId": 0,
    "isTccDriver": 0,
}


def survey(folder, profile, command, model, *flags):
    """The command's report, and the choices that it made."""
    (folder / "card.json").write_text(json.dumps(profile | EVERY_CARD))
    done = support.ebb(
        *(command, support.model_file(model, folder), "--json", "--backends", "survey,onednn"),
        *("--config", support.BUILD_DIR / "tests/cuda/survey.ini", "--memory-limit", "none"),
        *("--set", f"survey.profile={folder / 'card.json'}", *flags),
    )
    assert done.returncode == 0, done.stderr
    choices = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
    return json.loads(done.stdout), choices


@pytest.fixture(
    params=[
        (H100, "fp32"),
        pytest.param((H100, "tf32"), marks=pytest.mark.slow),
        pytest.param((H100, "fp16"), marks=pytest.mark.slow),
        pytest.param((T4, "fp32"), marks=pytest.mark.slow),
        pytest.param((T4, "fp16"), marks=pytest.mark.slow),
    ],
    ids=lambda pair: f"{pair[0]['deviceName']}-{pair[1]}",
)
def assert_engines_fit(request, tmp_path):
    profile, precision = request.param

    def run(*arguments):
        _, choices = survey(tmp_path, profile, *arguments, f"--set=runtime.precision={precision}")
        assert [one for one in choices if not one["found"]] == []
        assert [one for one in choices if one["workspace"] > one["allowance"]] == []
        assert max(one["allowance"] for one in choices) <= ALLOWANCE
        assert {one["half"] for one in choices} == {precision == "fp16"}
        return choices

    return run


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        ("resnet50", "1x3x224x224"),
        ("resnet50", "32x3x224x224"),
        ("resnet50", "1x3x768x1344"),  # as Mask R-CNN's backbone, for an image of 720x1280
        ("ocr-detector", "1x3x960x960"),
        ("ocr-classifier", "6x3x48x192"),
        ("ocr-recogniser", "6x3x48x320"),
        ("seeded-vocoder", "1x80x200"),
        ("seeded-vocoder", "1x80x6000"),
    ],
)
def test_each_convolution_of_a_model_has_an_engine_within_32_mib(model, shape, assert_engines_fit):
    assert len(assert_engines_fit("plan", fetch(model), "--shape", shape)) > 20


def test_so_has_each_of_pipers(assert_engines_fit, tmp_path):
    flags = input_flags(speech.request(speech.PHONEMES), tmp_path)
    choices = assert_engines_fit("run", fetch("piper"), *flags)
    assert any(one["transposed"] for one in choices), "the decoder was not reached"


def mask_rcnn_heads(g):
    """The convolutions after the backbone, for an image of 720x1280 with 100 detections."""

    def layer(x, before, after, side):
        weights = g.weight(after, before, side, side)
        return g.Conv(x, weights, g.weight(after), pads=4 * [side // 2])

    def declared(*shape):
        return g.feed(np.float32(0), shape)

    results = []
    for level, channels in enumerate([256, 512, 1024, 2048, 2048]):
        size = (192 >> level, 336 >> level)
        lateral = layer(declared(1, channels, *size), channels, 256, 1) + declared(1, 256, *size)
        hidden = g.Relu(layer(layer(lateral, 256, 256, 3), 256, 256, 3))
        results += [layer(hidden, 256, 3, 1), layer(hidden, 256, 12, 1)]
    regions = g.Relu(layer(declared(100, 256, 14, 14), 256, 256, 3))
    masks = g.ConvTranspose(regions, g.weight(256, 256, 2, 2), g.weight(256), strides=[2, 2])
    return *results, layer(g.Relu(masks), 256, 91, 1)


def test_so_has_each_of_mask_rcnns_heads(assert_engines_fit):
    assert len(assert_engines_fit("plan", graphs.build(mask_rcnn_heads)[0])) >= 28


@pytest.mark.slow
@pytest.mark.skipif(not can_export(), reason="needs micromamba")
def test_so_has_each_in_torchvisions_export(assert_engines_fit, tmp_path):
    flags = input_flags(scene((3, 720, 1280)), tmp_path)
    choices = assert_engines_fit("run", fetch("seeded-mask-rcnn"), *flags)
    assert [256, 91] in [one["channels"] for one in choices], "the mask head was not reached"


def residual_block(*shape):
    g = graphs.Graph()
    x, residual = (g.feed(np.float32(0), shape) for _ in range(2))
    return g.model(g.Relu(graphs.conv(g, x, shape[1]) + residual))


def test_so_has_the_layer_whose_first_choice_takes_4_gib_with_channels_first(assert_engines_fit):
    choices = assert_engines_fit("plan", residual_block(8, 64, 1024, 1024))
    assert {one["wanted"] for one in choices} == {7}  # a bias, a residual and a ReLU


def test_it_is_the_allowance_that_keeps_cudnn_from_taking_more(tmp_path):
    def workspace(*flags):
        _, choices = survey(tmp_path, T4, "plan", residual_block(1, 256, 512, 512), *flags)
        assert all(one["found"] for one in choices)
        return max(one["workspace"] for one in choices)

    assert workspace("--workspace-limit", "8G") > 4 * ALLOWANCE
    assert workspace() <= ALLOWANCE
    assert workspace("--workspace-limit", "1M") <= MIB


def test_most_of_resnet50_is_fused_on_tensor_cores(tmp_path):
    flags = ("--shape", "1x3x224x224", "--set", "runtime.precision=fp16")
    _, choices = survey(tmp_path, H100, "plan", fetch("resnet50"), *flags)
    assert sum(one["fused"] == one["wanted"] > 0 for one in choices) > 0.9 * len(choices)


def test_host_memory_is_flat_over_2000_shapes(tmp_path):
    def growth(runs, *flags):
        g = graphs.Graph()
        x = g.feed(np.float32(0), [1, 16, "height", "width"])
        model = g.model(g.Relu(graphs.conv(g, x, 16)))
        shapes = ("--shape", "1x16x1..150x1..150", "--runs", runs, "--release-after", "never")
        report, choices = survey(tmp_path, H100, "soak", model, *shapes, *flags)
        assert len(choices) > 2 * runs / 1.1  # one as each shape is planned, and one that is kept
        assert (report["failed"], report["bytes_at_exit"]) == (0, 0)
        settled = [sample["rss_bytes"] for sample in report["samples"] if sample["run"] >= 300]
        return max(settled) - settled[0]

    assert growth(2200) < 4 * MIB
    assert growth(600, "--set", "memory.cache_limit=1G") > 16 * MIB

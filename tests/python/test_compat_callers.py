"""RapidOCR and Piper, unmodified, where neither runtime that they were written for is installed."""

import statistics
import wave

import numpy as np
import pytest

import support
from benchmark import callers
from benchmark.process import BenchmarkError
from models.files import fetch

pytestmark = pytest.mark.release

OWN_MIB = 128  # Python's, OpenCV's, the page's and the tensors that RapidOCR holds


def texts(report):
    return [page["read"] for page in report["pages"]]


def test_neither_original_is_there_to_be_found(tmp_path):
    (tmp_path / "user.py").write_text(
        "import importlib.metadata as m; print(*(one.name for one in m.distributions()))"
    )
    names = set(callers.run(tmp_path / "user.py", build=support.BUILD_DIR).split())
    assert "rapidocr" in names
    assert names.isdisjoint({"onnxruntime", "paddlepaddle"})


@pytest.mark.parametrize(
    ("package", "count"),
    [
        ("rapidocr_onnxruntime", 2),
        ("rapidocr_paddle", 2),
        *(
            pytest.param(package, 12, marks=pytest.mark.slow)
            for package in ("rapidocr", "rapidocr_onnxruntime", "rapidocr_paddle")
        ),
    ],
)
def test_rapidocr_reads_what_it_reads_on_its_own_runtime_under_one_limit(package, count):
    report = callers.read_pages(package, count, build=support.BUILD_DIR, limit="160M")
    assert texts(report) == texts(callers.read_pages(package, count, build=None))
    printed = [line for page in report["pages"] for line in page["printed"]]
    read = "".join(map("".join, texts(report))).replace(" ", "")
    assert sum(line.replace(" ", "") in read for line in printed) > 0.7 * len(printed)
    assert report["models"] == 3
    assert report["ledger_peak_mib"] <= 160
    assert max(page["peak_mib"] for page in report["pages"]) < 160 + OWN_MIB + 48


@pytest.mark.parametrize("package", ["rapidocr_onnxruntime", "rapidocr_paddle"])
def test_rapidocr_is_refused_a_page_that_does_not_fit(package):
    with pytest.raises(BenchmarkError, match=r"MemoryLimitError.*over the memory limit of 30\.0 M"):
        callers.read_pages(package, 1, build=support.BUILD_DIR, limit="30M")


@pytest.mark.slow
@pytest.mark.parametrize("package", ["rapidocr_onnxruntime", "rapidocr_paddle"])
def test_rapidocr_holds_flat_memory_over_500_pages(package):
    pages = callers.read_pages(package, 500, build=support.BUILD_DIR, limit="256M")["pages"]
    early, late = (
        statistics.median(page["after_mib"] for page in part)
        for part in (pages[200:300], pages[400:])
    )
    assert late < early + 8


def test_piper_speaks(tmp_path):
    sound = tmp_path / "hello.wav"
    words = "The tide is going out, and taking the memory with it."
    piper = "-m", "piper", "--model", fetch("piper"), "--output-file", sound, "--", words
    callers.run(*piper, build=support.BUILD_DIR, limit="256M")
    with wave.open(str(sound)) as file:
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    assert 2 < len(samples) / rate < 5
    power = np.abs(np.fft.rfft(samples)) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    assert samples.std() > 0.03
    assert power[(hertz > 100) & (hertz < 2000)].sum() > 0.6 * power.sum()  # a voice, not a hiss


@pytest.mark.slow
def test_piper_without_noise_says_what_it_says_on_onnx_runtime(tmp_path):
    def speak(build):
        quiet = "--noise-scale", "0", "--noise-w-scale", "0"
        sound = tmp_path / "hello.wav"
        callers.run("-m", "piper", "-m", fetch("piper"), "-f", sound, *quiet, "Hello.", build=build)
        with wave.open(str(sound)) as file:
            return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32)

    support.assert_matches(speak(support.BUILD_DIR), speak(None), relative=1e-3)

"""Text to speech with Piper's voice: the model, and the example that writes a WAV file."""

import json
import subprocess
import wave
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from models.files import fetch
from support import BUILD_DIR, assert_matches, run_ebb

pytestmark = pytest.mark.release

PHONEMES = "\u00f0\u0259 t\u02c8a\u026ad w\u025bnt \u02c8a\u028at."  # The tide went out.


@cache
def description():
    return json.loads(Path(f"{fetch('piper')}.json").read_bytes())


def request(*sentences, length_scale=1.0):
    ids = description()["phoneme_id_map"]
    rows = [[ids[symbol][0] for symbol in "_".join(f"^{one}$")] for one in sentences]
    longest = max(map(len, rows))
    return {
        "input": np.int64([row + [0] * (longest - len(row)) for row in rows]),
        "input_lengths": np.int64([len(row) for row in rows]),
        "scales": np.float32([0, length_scale, 0]),
    }


@cache
def session():
    return onnxruntime.InferenceSession(fetch("piper"), providers=["CPUExecutionProvider"])


def expected_sound(inputs):
    (sound,) = session().run(None, inputs)
    assert abs(sound).max() > 0.1, "silence would match anything"
    return sound


@pytest.mark.parametrize("passes", [[], ["--no-passes"]], ids=["passes", "no_passes"])
def test_the_voice_without_noise_matches_onnx_runtime(backend, passes):
    inputs = request(PHONEMES)
    (sound,) = run_ebb(fetch("piper"), inputs, "--backends", backend, *passes).outputs
    assert_matches(sound, expected_sound(inputs))


def test_a_slow_batch_of_unequal_sentences_matches_onnx_runtime():
    inputs = request(PHONEMES[:8], " ".join([PHONEMES] * 3), length_scale=1.2)
    assert_matches(run_ebb(fetch("piper"), inputs).outputs[0], expected_sound(inputs))


def speak(*args):
    program = BUILD_DIR / "examples/speak"
    if not program.exists():
        pytest.skip("the example was built without eSpeak NG or libsndfile")
    return subprocess.run([program, *args], capture_output=True, encoding="utf-8")


def voice_with(folder, **changes):
    voice = folder / "voice.onnx"
    voice.symlink_to(fetch("piper"))
    Path(f"{voice}.json").write_text(json.dumps(description() | changes))
    return voice


def samples(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth(), file.getframerate()) == (1, 2, 22050)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def test_the_example_writes_each_sentence_as_onnx_runtime_says_it(tmp_path):
    voice = voice_with(tmp_path, inference={"noise_scale": 0, "length_scale": 1, "noise_w": 0})
    done = speak(voice, tmp_path / "out.wav", 'Yes, it is 6.5 feet. "\u00c9bb" now?')
    assert (done.returncode, done.stderr) == (0, "")
    first, second = sentences = done.stdout.splitlines()
    assert first.startswith("j\u02c8\u025bs, ") and first.endswith("t.") and first.count(".") == 1
    assert second.endswith("?")
    wanted = np.concatenate([expected_sound(request(one)).ravel() for one in sentences])
    np.testing.assert_allclose(samples(tmp_path / "out.wav"), wanted, rtol=0, atol=5e-4)


def test_with_its_own_noise_the_voice_never_says_it_the_same_way_twice(tmp_path):
    takes = [tmp_path / "first.wav", tmp_path / "second.wav"]
    assert [speak(fetch("piper"), take, "The tide went out.").returncode for take in takes] == [
        0,
        0,
    ]
    first, second = map(samples, takes)
    assert 0.5 < first.size / 22050 < 3 and 0.01 < first.std() < 0.5
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("changes", "output", "cause"),
    [
        ({"audio": {}}, "out.wav", "sample_rate"),
        ({"espeak": {"voice": "no-such"}}, "out.wav", "eSpeak NG"),
        ({"phoneme_id_map": {"^": [1], "_": [0], "$": [2], "h": [999]}}, "out.wav", "999"),
        ({}, "absent/out.wav", "absent/out.wav"),
    ],
    ids=["description", "language", "ids", "output"],
)
def test_the_example_says_why_it_failed(tmp_path, changes, output, cause):
    done = speak(voice_with(tmp_path, **changes), tmp_path / output, "Hello")
    assert done.returncode == 1
    assert cause in done.stderr

"""Silero VAD hears a voice in a stream of chunks as it does on ONNX Runtime."""

import numpy as np
import pytest

from models.files import fetch
from support import assert_matches, run_ebb, run_ort

CHUNKS = 16
CHUNK_SECONDS, CONTEXT_SECONDS = 0.032, 0.004


def vowel_between_silences(rate, pitch):
    """The harmonics of a falling pitch, through two formants that glide from "ah" to "ee"."""
    time = np.arange(round(CHUNKS * CHUNK_SECONDS * rate)) / rate
    progress = time / time[-1]
    fundamental = pitch * (1.2 - 0.4 * progress)
    phase = 2 * np.pi * np.cumsum(fundamental) / rate
    sound = np.zeros_like(time)
    for harmonic in range(1, 14):
        for formant in (800 - 500 * progress, 1100 + 1100 * progress):
            gain = 1 / (1 + ((harmonic * fundamental - formant) / 90) ** 2)
            sound += gain * np.sin(harmonic * phase)
    loudness = np.interp(progress, [0.15, 0.25, 0.7, 0.8], [0, 0.2, 0.2, 0])
    return loudness * sound + np.random.default_rng(0).normal(0, 1e-3, time.shape)


def chunks_of(rate):
    """Chunks x voices x samples. Each starts with the end of the one before."""
    size, context = round(CHUNK_SECONDS * rate), round(CONTEXT_SECONDS * rate)
    voices = np.pad([vowel_between_silences(rate, hz) for hz in (120, 210)], ((0, 0), (context, 0)))
    return np.float32([voices[:, i * size : (i + 1) * size + context] for i in range(CHUNKS)])


def listen(run, chunks, rate):
    """Each chunk's probabilities of speech, and the last state. A runtime carries its own state."""
    state, probabilities = np.zeros((2, chunks.shape[1], 128), np.float32), []
    for chunk in chunks:
        probability, state = run({"input": chunk, "state": state, "sr": np.int64(rate)})
        probabilities.append(probability)
    return [np.array(probabilities), state]


@pytest.mark.release
@pytest.mark.parametrize("rate", [16000, 8000])
def test_a_stream_matches_onnx_runtime(rate, backend):
    path, chunks = fetch("silero-vad"), chunks_of(rate)
    expected = listen(lambda inputs: run_ort(path, inputs), chunks, rate)
    assert expected[0][1].max() < 0.1 and expected[0].max() > 0.5, "silence, and then a voice"
    actual = listen(
        lambda inputs: run_ebb(path, inputs, "--backends", backend).outputs, chunks, rate
    )
    assert_matches(actual, expected)


def test_the_export_with_an_lstm_takes_all_chunks_at_once(backend):
    path, state = fetch("silero-vad-sequence"), np.zeros((1, 1, 128), np.float32)
    inputs = {"input": chunks_of(16000)[:, 0], "h": state, "c": state}
    assert_matches(run_ebb(path, inputs, "--backends", backend).outputs, run_ort(path, inputs))

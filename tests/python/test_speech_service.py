"""The example speech service, as its clients and its operator see it."""

import json
import signal
import subprocess
import sys
import time
import wave
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

import soak_service
from models.files import fetch
from soak_service import MIB, SAMPLE_RATE, ask, sentence, serving
from support import BUILD_DIR

pytestmark = pytest.mark.release

SECONDS = 8  # of the sentence that the shared server's limit is planned for
LONG_TEXT = " ".join([sentence(14)] * 20)


def command(module, *arguments):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=soak_service.environment(BUILD_DIR),
        capture_output=True,
        text=True,
        timeout=300,
    )


def planned_limit(voice, seconds):
    done = command("speech_service.peak", voice, seconds)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def voice_with(folder, **changes):
    voice = folder / "voice.onnx"
    voice.symlink_to(fetch("piper"))
    description = json.loads(Path(f"{fetch('piper')}.json").read_bytes())
    Path(f"{voice}.json").write_text(json.dumps(description | changes))
    return voice


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    """Without noise, so that a text always gives the same sound."""
    inference = {"noise_scale": 0, "length_scale": 1, "noise_w": 0}
    return voice_with(tmp_path_factory.mktemp("voice"), inference=inference)


@pytest.fixture(scope="module")
def server(voice):
    with serving(BUILD_DIR, voice, planned_limit(voice, SECONDS)) as server:
        yield server
        assert "Traceback" not in server.log.read_text()


@contextmanager
def client(server):
    with server.connect() as socket:
        assert json.loads(socket.recv()) == {"type": "ready", "sample_rate": SAMPLE_RATE}
        yield socket


@pytest.fixture
def socket(server):
    with client(server) as socket:
        yield socket


def metrics_when_alone(server):
    """Once the server has seen every client leave."""
    for _ in range(1200):
        if (metrics := server.metrics())["speech_connections"] == 0:
            return metrics
        time.sleep(0.05)
    pytest.fail("the server holds a connection that was closed")


def count(metrics, outcome):
    return metrics[f"speech_request_seconds_count {outcome}"]


def assert_still_speaks(socket):
    sound, reply = ask(socket, "Hi.")
    assert sound and reply == {"type": "done", "sentences": 1}


def samples(path):
    with wave.open(str(path)) as file:
        assert file.getparams()[:3] == (1, 2, SAMPLE_RATE)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def test_the_client_writes_what_the_c_example_says(server, voice, tmp_path):
    """test_speech.py holds that one to ONNX Runtime."""
    speak = BUILD_DIR / "examples/speak"
    if not speak.exists():
        pytest.skip("the C example was built without eSpeak NG or libsndfile")
    text = 'Yes, it is 6.5 feet. "\u00c9bb" now?'
    subprocess.run([speak, voice, tmp_path / "c.wav", text], capture_output=True, check=True)
    url = f"ws://127.0.0.1:{server.port}/speak"
    done = command("speech_service.client", tmp_path / "served.wav", text, "--url", url)
    assert (done.returncode, done.stderr) == (0, "")
    expected = samples(tmp_path / "c.wav")
    assert expected.max() > 3000, "silence would match anything"
    np.testing.assert_allclose(samples(tmp_path / "served.wav"), expected, rtol=0, atol=3)


def test_nothing_of_one_text_is_said_with_the_next(socket):
    alone = ask(socket, "Next.")
    ask(socket, "Hello..")
    assert ask(socket, "Next.") == alone


def test_texts_that_are_sent_together_are_answered_in_order(socket):
    texts = ["One.", "", "Two. Three."]
    for text in texts:
        socket.send(text)
    replies = (json.loads(message) for message in socket if isinstance(message, str))
    assert [next(replies)["sentences"] for _ in texts] == [1, 0, 2]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"Hello", "binary"),
        ("", "nothing to say"),
        (" ... \n", "nothing to say"),
        ("\u00e9" * 2001, "2001 characters, over 2000"),
        ("Cut\0short", "U+0000"),
        ("\x01450S fast", "U+0001"),
    ],
    ids=["binary", "empty", "silent", "long", "null", "command"],
)
def test_a_bad_message_gets_its_reason_and_the_connection_stays(socket, message, cause):
    sound, reply = ask(socket, message)
    assert (sound, reply["type"], reply["code"]) == (b"", "error", "bad_request")
    assert cause in reply["message"]
    assert_still_speaks(socket)


def test_an_oversized_message_closes_its_own_connection(server, socket):
    with client(server) as other, pytest.raises(ConnectionClosed) as closed:
        ask(other, "a" * (64 * 1024 + 1))
    assert closed.value.rcvd.code == 1009
    assert_still_speaks(socket)


def test_a_sentence_that_cannot_fit_is_refused_with_the_figures(server, socket):
    sound, reply = ask(socket, f"Hi. {sentence(300)} Never said.")
    assert sound == ask(socket, "Hi.")[0]
    assert (reply["code"], reply["sentences"]) == ("too_large", 1)
    assert reply["message"].startswith("sentence 2 ") and "node '" in reply["message"]
    metrics = server.metrics()
    assert reply["needed_bytes"] > reply["limit_bytes"] == metrics["ebb_memory_limit_bytes"]
    assert metrics["ebb_memory_peak_bytes"] <= reply["limit_bytes"]


def test_a_sentence_longer_than_was_planned_for_is_spoken_in_smaller_pieces(socket):
    sound, reply = ask(socket, sentence(38))
    assert reply == {"type": "done", "sentences": 1}
    assert len(sound) / 2 / SAMPLE_RATE > 1.2 * SECONDS


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "pace"), [(2, 1), (20, 1), (20, 0.5), (60, 2)])
def test_a_sentence_is_spoken_under_its_planned_limit_which_is_near_its_free_peak(
    tmp_path, seconds, pace
):
    inference = {"noise_scale": 0, "length_scale": pace, "noise_w": 0}
    voice = voice_with(tmp_path, inference=inference)
    words = sentence(int(2.8 * seconds / pace))
    with serving(BUILD_DIR, voice, "none") as server, client(server) as socket:
        sound, reply = ask(socket, words)
        peak = server.metrics()["ebb_memory_peak_bytes"]
    assert reply == {"type": "done", "sentences": 1}
    spoken = len(sound) / 2 / SAMPLE_RATE
    limit = planned_limit(voice, spoken)
    print(f"{spoken:.1f} s: planned {limit}, peak {peak / MIB:.1f}M")
    assert 0.9 * peak < int(limit.removesuffix("M")) * MIB < 1.4 * peak
    with serving(BUILD_DIR, voice, limit) as server, client(server) as socket:
        limited_sound, reply = ask(socket, words)
    assert (reply, len(limited_sound)) == ({"type": "done", "sentences": 1}, len(sound))


@pytest.mark.parametrize("politely", [True, False], ids=["closes", "drops"])
def test_a_client_that_leaves_ends_its_request(server, politely):
    before = metrics_when_alone(server)
    with client(server) as socket:
        socket.send(LONG_TEXT)
        socket.recv()
        if not politely:
            socket.socket.shutdown(2)
    after = metrics_when_alone(server)
    assert count(after, "cancelled") == count(before, "cancelled") + 1
    assert count(after, "done") == count(before, "done")


def test_a_client_that_leaves_ends_its_run_too(voice, tmp_path):
    (tmp_path / "whole.ini").write_text("[passes]\ndisable = tile")
    with serving(BUILD_DIR, voice, "none", EBB_CONFIG=str(tmp_path / "whole.ini")) as server:
        with client(server) as socket:
            socket.send(sentence(200))  # its last stage would take about 1 GiB
        metrics = metrics_when_alone(server)
    assert count(metrics, "cancelled") == 1
    assert metrics["ebb_memory_peak_bytes"] < 512 * MIB


def test_connections_over_the_limit_are_told_to_try_later(server):
    before = metrics_when_alone(server)
    with ExitStack() as stack:
        sockets = [stack.enter_context(client(server)) for _ in range(32)]
        with pytest.raises(ConnectionClosed) as closed, client(server):
            pass
        assert closed.value.rcvd.code == 1013
        assert_still_speaks(sockets[-1])
    refused = "speech_connections_refused_total"
    assert metrics_when_alone(server)[refused] == before[refused] + 1


def test_the_metrics_count_what_was_served(server):
    before = metrics_when_alone(server)
    with client(server) as socket:
        sound, _ = ask(socket, "Hi.")
        ask(socket, "")
        assert server.metrics()["speech_connections"] == 1
    after = metrics_when_alone(server)
    for outcome, more in {"done": 1, "bad_request": 1, "too_large": 0, "cancelled": 0}.items():
        assert count(after, outcome) == count(before, outcome) + more
    spoken = after["speech_audio_seconds_total"] - before["speech_audio_seconds_total"]
    assert spoken == pytest.approx(len(sound) / 2 / SAMPLE_RATE)
    assert 60 * MIB < after["ebb_memory_current_bytes"] <= after["ebb_memory_peak_bytes"]
    assert after["process_resident_memory_bytes"] > 60 * MIB


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_a_signal_ends_the_runs_and_leaves_nothing_in_the_ledger(voice, stop):
    with serving(BUILD_DIR, voice, "256M") as server, client(server) as socket:
        socket.send(LONG_TEXT)
        socket.recv()
        server.process.send_signal(stop)
        with pytest.raises(ConnectionClosed) as closed:
            while isinstance(socket.recv(), bytes):
                pass
        assert closed.value.rcvd.code == 1012
        assert server.process.wait(60) in (0, -stop)
        log = server.log.read_text()
    assert "with 0 bytes in its ledger" in log and "ERROR" not in log


def test_a_fault_of_the_voice_is_logged_and_the_connection_stays(tmp_path):
    ids = {"^": [1], "_": [0], "$": [2], "a": [14], "z": [999]}
    with serving(BUILD_DIR, voice_with(tmp_path, phoneme_id_map=ids), "256M") as server:
        with client(server) as socket:
            assert ask(socket, "Zoo.")[1]["code"] == "internal"
            assert_still_speaks(socket)
        assert "999" in server.log.read_text()


@pytest.mark.parametrize(
    ("changes", "limit", "cause"),
    [
        ({"audio": {}}, "256M", "sample_rate"),
        ({"espeak": {"voice": "no-such"}}, "256M", "no-such"),
        ({}, "16M", "over the memory limit"),
        ({}, "plenty", "plenty"),
    ],
    ids=["description", "language", "small_limit", "bad_limit"],
)
def test_it_says_why_it_cannot_start(tmp_path, changes, limit, cause):
    voice = voice_with(tmp_path, **changes)
    done = command("speech_service", voice, "--memory-limit", limit, "--port", 0)
    assert done.returncode == 1
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "seconds", [0, pytest.param(60, marks=pytest.mark.slow)], ids=["one_round", "a_minute"]
)
def test_eight_clients_stay_in_the_limit_and_memory_falls_back(seconds):
    with serving(BUILD_DIR, fetch("piper"), "384M") as server:
        figures = soak_service.soak(server, 8, seconds)
    assert soak_service.faults(figures) == []
    assert figures["requests"] >= 8
    assert figures["resident_peak"] > figures["resident_after"] + 100

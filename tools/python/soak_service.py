"""Starts the example speech service, keeps clients busy on it, and judges its memory.

It prints its figures as JSON, in MiB, and exits with 1 if it found a fault.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from models.cache import ROOT
from models.files import fetch
from processes import plain_environment, status_mib

MIB = 2**20
SAMPLE_RATE = 22050
WORDS = (
    "the tide went out before dawn and left eleven boats leaning on the sand while gulls "
    "walked between them looking for anything that the fishermen had dropped overnight"
)
WORD_COUNTS = [(1, 8), (9, 25), (26, 50)]  # of short, middling and long sentences
SHARES = [6, 3, 1]
REQUESTS_PER_CONNECTION = 5

PLANS_MIB = 6  # the bound on the plans that Ebb keeps, for a model of this many nodes
IDLE_HEAP_MIB = 6  # the threads' stacks, and gaps in the heap
BUSY_HEAP_MIB = 32  # those, and sound on its way to the clients
EBB_SECONDS = 3  # twice what pages take to go back, by default


@dataclass
class Endpoint:
    port: int

    def connect(self) -> ClientConnection:
        return connect(f"ws://127.0.0.1:{self.port}/speak", proxy=None, open_timeout=60)

    def metrics(self) -> dict[str, float]:
        """Ebb's figures for the whole runtime, and the others. An outcome follows its name."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        finally:
            connection.close()
        return {
            " ".join(filter(None, [sample.name, sample.labels.get("outcome")])): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels.get("kind", "runtime") == "runtime"
        }


@dataclass
class Server(Endpoint):
    process: subprocess.Popen[bytes]
    log: Path


def environment(build: Path) -> dict[str, str]:
    """Finds the built package and the example, and has none of the developer's Ebb settings."""
    return plain_environment() | {"PYTHONPATH": f"{build / 'python'}:{ROOT / 'examples'}"}


@contextmanager
def serving(build: Path, voice: Path, limit: str, **variables: str) -> Iterator[Server]:
    """The service, on a port that the system chose."""
    command = [sys.executable, "-m", "speech_service", str(voice), "--port", "0"]
    with (
        tempfile.NamedTemporaryFile() as file,
        subprocess.Popen(
            [*command, "--memory-limit", limit], env=environment(build) | variables, stderr=file
        ) as process,
    ):
        log = Path(file.name)
        try:
            while not (found := re.search(r"on http://127\.0\.0\.1:(\d+) ", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the service did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield Server(int(found[1]), process, log)
        finally:
            process.kill()


def ask(socket: ClientConnection, message: str | bytes) -> tuple[bytes, dict[str, Any]]:
    """The sound, and the reply that ends it."""
    socket.send(message)
    sound = bytearray()
    while isinstance(part := socket.recv(timeout=300), bytes):
        sound += part
    return bytes(sound), json.loads(part)


def sentence(words: int, start: int = 0) -> str:
    return " ".join(islice(cycle(WORDS.split()), start, start + words)).capitalize() + "."


def mixed_text(draw: random.Random) -> str:
    ranges = draw.choices(WORD_COUNTS, SHARES, k=draw.randint(1, 3))
    return " ".join(sentence(draw.randint(*counts), draw.randrange(100)) for counts in ranges)


def keep_asking(endpoint: Endpoint, seed: int, until: float) -> list[float | str]:
    """For each request, the seconds of speech that came back, or else why it failed."""
    draw = random.Random(seed)
    results: list[float | str] = []
    try:
        while not results or time.monotonic() < until:
            with endpoint.connect() as socket:
                socket.recv(timeout=60)
                for _ in range(REQUESTS_PER_CONNECTION):
                    text = mixed_text(draw)
                    sound, reply = ask(socket, text)
                    whole = sound and reply == {"type": "done", "sentences": text.count(".")}
                    results.append(len(sound) / 2 / SAMPLE_RATE if whole else json.dumps(reply))
                    if time.monotonic() >= until:
                        break
    except (OSError, WebSocketException) as error:
        results.append(repr(error))
    return results


def soak(server: Server, clients: int, seconds: float) -> dict[str, Any]:
    pid = server.process.pid

    def idle_reading() -> tuple[float, float]:
        time.sleep(EBB_SECONDS)
        return server.metrics()["ebb_memory_current_bytes"] / MIB, status_mib("VmRSS", pid)

    keep_asking(server, clients, until=0)  # one request, so that its code has been read in
    ledger_before, resident_before = idle_reading()
    with ThreadPoolExecutor(clients) as pool:
        until = time.monotonic() + seconds
        futures = [pool.submit(keep_asking, server, seed, until) for seed in range(clients)]
        time.sleep(seconds / 2)
        resident_peak_halfway = status_mib("VmHWM", pid)
    results = [result for future in futures for result in future.result()]
    ledger_after, resident_after = idle_reading()
    metrics = server.metrics()
    return {
        "requests": len(results),
        "failures": [result for result in results if isinstance(result, str)],
        "speech_seconds": sum(result for result in results if isinstance(result, float)),
        "cpu_seconds": metrics["process_cpu_seconds_total"],
        "limit": metrics["ebb_memory_limit_bytes"] / MIB,
        "ledger_before": ledger_before,
        "ledger_peak": metrics["ebb_memory_peak_bytes"] / MIB,
        "ledger_after": ledger_after,
        "resident_before": resident_before,
        "resident_peak_halfway": resident_peak_halfway,
        "resident_peak": status_mib("VmHWM", pid),
        "resident_after": resident_after,
    }


def faults(figures: dict[str, Any]) -> list[str]:
    outside = figures["resident_before"] - figures["ledger_before"]
    bounds = {
        "ledger_peak": figures["limit"],
        "resident_peak": figures["limit"] + outside + BUSY_HEAP_MIB,
        "ledger_after": figures["ledger_before"] + PLANS_MIB,
        "resident_after": figures["resident_before"] + PLANS_MIB + IDLE_HEAP_MIB,
    }
    return [f"a request failed: {failure}" for failure in figures["failures"]] + [
        f"{name} is {figures[name]:.1f} MiB, over {bound:.1f}"
        for name, bound in bounds.items()
        if figures[name] > bound
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="default: %(default)s")
    parser.add_argument("--clients", type=int, default=8, help="default: %(default)s")
    parser.add_argument("--memory-limit", default="384M", help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    options = parser.parse_args()
    if options.clients < 1:
        parser.error("--clients must be at least 1")

    with serving(options.build.resolve(), fetch("piper"), options.memory_limit) as server:
        figures = soak(server, options.clients, options.seconds)
    rounded = {key: round(x, 1) if isinstance(x, float) else x for key, x in figures.items()}
    print(json.dumps(rounded, indent=2))
    if found := faults(figures):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()

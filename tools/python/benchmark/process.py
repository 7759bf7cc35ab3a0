"""The parent's end of a worker."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.runtimes import Arrays

PACKAGES = Path(__file__).resolve().parents[1]


class BenchmarkError(Exception):
    """A failure whose message is all that the user needs."""


class WorkerProcess:
    """It is stopped whenever it is not answering, so its threads cannot spin in another's turn."""

    def __init__(self, name: str, build: Path) -> None:
        path = os.pathsep.join(map(str, [PACKAGES, build.resolve() / "python"]))
        self.name = name
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115  close() does
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchmark.worker"],
            env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
        )

    def ask(self, method: str, *arguments: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # then there is no reply, and the log says why
            self.process.stdin.write(f"{json.dumps([method, *arguments])}\n".encode())
        reply = self.process.stdout.readline()
        if not reply:
            code = self.process.wait()
            self.log.seek(0)
            raise BenchmarkError(f"{self.name} ended with code {code}:\n{self.log.read()[-2000:]}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(reply)

    def outputs(self, request: str, folder: Path) -> Arrays:
        """The results of one run, which come back through a file in `folder`."""
        self.ask("save_outputs", request, str(folder / "outputs.npz"))
        with np.load(folder / "outputs.npz") as outputs:
            return list(outputs.values())

    def close(self) -> None:
        with self.process, self.log:
            self.process.kill()

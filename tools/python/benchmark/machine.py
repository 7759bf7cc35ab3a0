"""Measurements that the built programs make."""

import json
import platform
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmark.process import BenchmarkError
from benchmark.results import Results
from models.files import fetch
from models.requests import REQUESTS, input_flags


def run_json(*command: str | Path) -> Any:
    """In an empty environment, so that no EBB_ variable changes the settings."""
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{command[0]} ended with code {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout)


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def sample_peak(build: Path, threads: int, results: Results) -> None:
    """The peak is the best of all samples, as whatever else the machine does can only lower one."""
    sample = run_json(build / "bin/fma_peak", str(threads))
    results.instructions = sample["instructions"]
    results.peak_gflops[threads] = max(sample["gflops"], results.peak_gflops.get(threads, 0))


def encoder_peak_mib(build: Path, threads: int) -> float:
    """Of a whole process, with no Python in it."""
    with tempfile.TemporaryDirectory() as folder:
        flags = input_flags(REQUESTS["seeded-encoder"].inputs((1, 2048)), folder)
        command = build / "bin/ebb", "run", fetch("seeded-encoder"), f"--threads={threads}"
        return float(run_json(*command, *flags, "--json")["rss_peak_bytes"]) / 2**20

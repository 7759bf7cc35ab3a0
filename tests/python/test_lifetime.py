"""A program that embeds the release library is left with nothing of Ebb's.

The programs are in tests/lifetime.
"""

import json
import os
import subprocess
from itertools import product

import pytest

from models.files import fetch
from support import BUILD_DIR

pytestmark = pytest.mark.release

PROGRAMS = BUILD_DIR / "tests" / "lifetime"
SANITIZED_USERS = ["user_asan_c", "user_asan_cpp"]
CYCLES = 100
FAST_BACKENDS = ["simd", "onednn"]
CYCLE_SETUPS = list(product(FAST_BACKENDS, ["one-runtime", "new-runtimes"]))


def run(*command, asan_options="detect_leaks=1"):
    """Runs with no suppressions, whatever the developer's environment holds."""
    env = os.environ | {"ASAN_OPTIONS": asan_options, "LSAN_OPTIONS": ""}
    return subprocess.run(
        list(map(str, command)), env=env, capture_output=True, text=True, timeout=900
    )


@pytest.mark.parametrize("user", SANITIZED_USERS)
@pytest.mark.parametrize("backend", FAST_BACKENDS)
def test_leak_sanitizer_is_silent_after_shutdown(user, backend):
    done = run(PROGRAMS / user, fetch("resnet50"), 224, backend, 2, "shut-down")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("user", SANITIZED_USERS)
def test_the_users_own_leak_is_the_only_report(user):
    done = run(PROGRAMS / user, fetch("resnet50"), 224, "simd", 2, "leak")
    assert done.returncode != 0
    assert "plant_a_leak" in done.stderr
    assert "AddressSanitizer: 1234 byte(s) leaked in 1 allocation(s)" in done.stderr


@pytest.mark.parametrize(
    ("model", "backend", "threads"),
    [
        ("seeded-tiny", "ref", 1),
        ("seeded-tiny", "simd", 3),
        pytest.param("seeded-tiny", "ref", 3, marks=pytest.mark.slow),
        pytest.param("resnet50", "ref", 2, marks=pytest.mark.slow),
        pytest.param("resnet50", "simd", 2, marks=pytest.mark.slow),
    ],
)
def test_valgrind_finds_nothing_in_use_at_exit_with_ebbs_own_kernels(model, backend, threads):
    valgrind = ["valgrind", "--default-suppressions=no", "--fair-sched=try", "--error-exitcode=1"]
    valgrind += ["--leak-check=full", "--show-leak-kinds=all"]
    done = run(*valgrind, PROGRAMS / "user_plain", fetch(model), 32, backend, threads, "shut-down")
    assert done.returncode == 0, done.stderr
    assert "in use at exit: 0 bytes in 0 blocks" in done.stderr, done.stderr


@pytest.mark.parametrize("user", ["user_plain", *SANITIZED_USERS])
def test_exiting_without_shutting_down_is_safe(user, backend):
    command = [PROGRAMS / user, fetch("seeded-tiny"), 64, backend, 3, "just-exit"]
    done = run(*command, asan_options="detect_leaks=0")  # this program does leak its handles
    assert (done.returncode, done.stderr) == (0, "")


def run_cycles(count, backend, runtimes):
    """Returns a function that gives a figure's values at each moment of one kind."""
    done = run(PROGRAMS / "cycles", fetch("seeded-tiny"), backend, count, runtimes)
    assert (done.returncode, done.stderr) == (0, "")
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    return lambda figure, moment: [each[figure] for each in reports if each["moment"] == moment]


def growth(values):
    return max(values) - values[0]


@pytest.fixture(scope="module", params=CYCLE_SETUPS, ids="-".join)
def cycles(request):
    return run_cycles(CYCLES, *request.param)


def test_each_unload_unmaps_the_plugin(cycles):
    assert min(cycles("plugin_mappings", "loaded")) > 0
    assert cycles("plugin_mappings", "unloaded") == CYCLES * [0]


def test_the_thread_count_comes_back(cycles):
    assert set(cycles("threads", "loaded")) == {
        4
    }  # the caller, two workers, and the one that releases pages
    assert cycles("threads", "start") == cycles("threads", "end") == [1]


def test_the_process_stays_flat_over_cycles(cycles):
    # glibc's heap takes about 200 cycles to settle, and gains half a MiB on the way.
    assert growth(cycles("resident_kib", "unloaded")) < 1024
    assert growth(cycles("mappings", "unloaded")) <= 8


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "runtimes"), CYCLE_SETUPS)
def test_a_settled_process_gains_under_200_bytes_a_cycle(backend, runtimes):
    cycles = run_cycles(2000, backend, runtimes)
    assert growth(cycles("resident_kib", "unloaded")[500:]) * 1024 < 200 * 1500
    assert growth(cycles("mappings", "unloaded")[500:]) <= 2

"""The cuda plugin as a file in a process: what it links and holds, and what it leaves behind."""

import os
import struct
import subprocess

import pytest

import cards
import support
from models.files import fetch

pytestmark = [pytest.mark.release, cards.needs_plugin]

SUPPRESSIONS = support.ROOT / "plugins" / "cuda" / "lsan.supp"


def test_it_links_only_the_c_library():
    headers = subprocess.check_output(["objdump", "--private-headers", cards.PLUGIN], text=True)
    needed = {
        line.split()[1].partition(".")[0] for line in headers.splitlines() if "NEEDED" in line
    }
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm"}


def images():
    """The (kind, architecture) of each entry of the fat binary that the plugin carries."""
    fat = (support.BUILD_DIR / "plugins/cuda/kernels.fatbin").read_bytes()
    assert fat in cards.PLUGIN.read_bytes()
    at = struct.unpack_from("<H", fat, 6)[0]
    while at < len(fat):
        kind, header_bytes, payload_bytes, architecture = struct.unpack_from("<H2xIQ12xI", fat, at)
        yield {1: "ptx", 2: "code"}[kind], architecture
        at += header_bytes + payload_bytes


def test_it_has_code_for_each_generation_and_ptx_for_later_ones():
    assert {("ptx", 75), ("code", 75), ("code", 80), ("code", 90)} <= set(images())


def test_without_a_driver_it_says_so_and_other_backends_work(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("hides a real one")
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    arguments = ("run", fetch("seeded-tiny"), "--shape", "1x3x8x8")
    done = support.ebb(*arguments, *cards.CUDA, env=env)
    assert done.returncode == 5
    assert "NVIDIA's driver is not installed" in done.stderr
    assert support.ebb(*arguments, env=env).returncode == 0


def run_user(ending, suppressions=SUPPRESSIONS, options="", **env):
    """A program under AddressSanitizer, with the options that docs/cuda.md gives."""
    env |= {"ASAN_OPTIONS": "protect_shadow_gap=0:intercept_tls_get_addr=0"}
    env |= {"LSAN_OPTIONS": f"print_suppressions=0:suppressions={suppressions}:{options}"}
    program = support.BUILD_DIR / "tests/lifetime/user_asan_c"
    command = [program, fetch("seeded-tiny"), "16", "cuda", "2", ending]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def test_a_sanitized_program_is_silent_with_the_suppressions(card):
    done = run_user("shut-down", DOUBLE_LEAKS_AT_INIT="1")
    assert (done.returncode, done.stderr) == (0, "")


def test_they_hide_neither_the_users_leak_nor_ebbs(card):
    assert " 1234 byte(s) leaked in 1 " in run_user("leak", DOUBLE_LEAKS_AT_INIT="1").stderr
    # A stale pointer on the stack would keep the runtime from counting as lost.
    report = run_user("lose-runtime", options="use_stacks=0:fast_unwind_on_malloc=0").stderr
    assert "libebb.so" in report and "ebb_cuda.so" in report


def test_they_are_needed_only_for_the_drivers_own_leak(double):
    assert run_user("shut-down", os.devnull).returncode == 0
    done = run_user("shut-down", os.devnull, DOUBLE_LEAKS_AT_INIT="1")
    assert " 4321 byte(s) leaked in 1 " in done.stderr


def test_a_failed_load_leaves_nothing(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("hides a real one")
    done = run_user("try-to-load", os.devnull, LD_LIBRARY_PATH=str(tmp_path))
    assert (done.returncode, done.stderr) == (0, "")

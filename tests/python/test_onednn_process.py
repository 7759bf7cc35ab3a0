"""What the oneDNN backend does to the process around it: threads, caches and mappings."""

import re
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper

import support

# A host program that uses oneDNN and OpenMP itself, and runs a model in any number of runtimes.
HOST = """
import ctypes as c, sys
ebb, model_path = c.CDLL(sys.argv[1]), sys.argv[2].encode()
dnnl = c.CDLL(sys.argv[3])

def capacity():
    entries = c.c_int()
    dnnl.dnnl_get_primitive_cache_capacity(c.byref(entries))
    return entries.value

def made(call, *arguments):
    handle = c.c_void_p()
    assert call(*arguments, c.byref(handle), None) == 0
    return handle

def open_runtime(entries=None):
    settings = made(ebb.ebb_settings_create)
    assert ebb.ebb_settings_set(settings, b"runtime.backends", b"onednn", None) == 0
    if entries:
        assert ebb.ebb_settings_set(settings, b"onednn.primitive_cache", entries, None) == 0
    return made(ebb.ebb_runtime_create, settings)

def run(runtime):
    model = made(ebb.ebb_model_load, runtime, model_path, None)
    x = made(ebb.ebb_tensor_create, 1, (c.c_int64 * 4)(1, 32, 48, 48), c.c_size_t(4))
    y, one = c.c_void_p(), c.c_size_t(1)
    assert ebb.ebb_model_run(model, None, c.byref(x), one, c.byref(y), one, None, None) == 0
    ebb.ebb_model_release(model)

close = ebb.ebb_runtime_release
dnnl.dnnl_set_primitive_cache_capacity(77)
"""


@pytest.fixture
def model(tmp_path):
    """Has every kind of primitive, and enough work for several threads."""
    random = np.random.default_rng(0)
    constants = {"w": (32, 32, 3, 3), "scale": (24,)}
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        helper.make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Tanh", ["b"], ["c"]),
        helper.make_node("MatMul", ["c", "c"], ["d"]),
        helper.make_node("LayerNormalization", ["d", "scale"], ["e"]),
        helper.make_node("Softmax", ["e"], ["y"]),
    ]
    values = {name: random.standard_normal(shape, np.float32) for name, shape in constants.items()}
    inputs = {"x": (np.float32, [1, 32, 48, 48])}
    return support.model_file(support.make_model(nodes, inputs, ["y"], values), tmp_path)


def run_in_host(model, script):
    """The host reaches the oneDNN that the plugin is linked to, through the plugin's handle."""
    library = support.BUILD_DIR / "lib"
    paths = [library / "libebb.so", model, library / "ebb" / "ebb_onednn.so"]
    done = subprocess.run(
        [sys.executable, "-c", HOST + script, *paths], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
@pytest.mark.parametrize("threads", [1, 3])
def test_no_openmp_team_starts(model, threads, instructions):
    openmp = {
        "OMP_NUM_THREADS": "4",
        "OMP_DISPLAY_AFFINITY": "true",  # each member of a team prints the next line
        "OMP_AFFINITY_FORMAT": "member %n of a team",
        "ONEDNN_MAX_CPU_ISA": instructions,
    }
    flags = ["--backends", "onednn", "--threads", threads, "--shape", "x=1x32x48x48"]
    done = support.ebb("run", model, *flags, env=openmp)
    assert done.returncode == 0, done.stderr
    assert "of a team" not in done.stdout + done.stderr


def test_long_lines_of_any_length_use_the_same_primitive(tmp_path):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[3, 3])
    inputs, weights = {"x": (np.float32, [1, 16, None])}, np.ones((16, 16, 7), np.float32)
    path = support.model_file(support.make_model([node], inputs, ["y"], {"w": weights}), tmp_path)
    geometries = set()
    for length in (9001, 23456):
        flags = ["--backends", "onednn", "--threads", 2, "--shape", f"1x16x{length}"]
        trace = support.ebb("run", path, *flags, env={"ONEDNN_VERBOSE": "1"}).stdout
        geometries.update(re.findall(r"ic16oc16\w+", trace))
    assert len(geometries) == 1


@pytest.mark.release
def test_the_calling_thread_keeps_its_team_size(model):
    run_in_host(
        model,
        """
dnnl.omp_set_num_threads(3)
run(open_runtime())
assert dnnl.omp_get_max_threads() == 3
""",
    )


@pytest.mark.release
def test_the_primitive_cache_is_off_while_the_backend_is_loaded(model):
    run_in_host(
        model,
        """
for setting, entries in [(None, 0), (b"5", 5), (b"77", 77)]:
    runtime = open_runtime(setting)
    run(runtime)
    assert capacity() == entries
    close(runtime)
    assert capacity() == 77
""",
    )


@pytest.mark.release
def test_two_runtimes_may_close_in_either_order(model):
    run_in_host(
        model,
        """
for first in (0, 1):
    runtimes = [open_runtime(), open_runtime()]
    close(runtimes[first])
    run(runtimes[1 - first])
    assert capacity() == 0
    close(runtimes[1 - first])
    assert capacity() == 77
""",
    )


@pytest.mark.parametrize("value", ["-1", "many", "1.5", "99999999999"])
def test_a_bad_cache_setting_is_named(model, value):
    flags = ["--backends", "onednn", "--set", f"onednn.primitive_cache={value}"]
    done = support.ebb("inspect", model, *flags)
    assert done.returncode == 2
    assert "onednn.primitive_cache" in done.stderr and value in done.stderr

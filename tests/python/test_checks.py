"""The checks that guard everything else can themselves fail."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import check_imports
import check_objects
from support import assert_matches


def check_include(root, source, spelling, header):
    for name, text in {source: f"#include <stdio.h>\n#include {spelling}\n", header: ""}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, check_imports.__file__, source]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("source", "spelling", "header"),
    [
        ("tools/ebb/run.c", '"core/base/status.h"', "core/base/status.h"),
        ("tools/ebb/run.c", '"ebb/plugin.h"', "api/include/ebb/plugin.h"),
        ("examples/a.c", '"api/settings.h"', "api/settings.h"),
        ("api/include/ebb/plugin.h", '"ebb.h"', "api/include/ebb/ebb.h"),
        ("api/model.c", '"plugins/ref/ref.h"', "plugins/ref/ref.h"),
        ("api/python/native/model.c", '"api/model.h"', "api/model.h"),
        ("formats/onnx/read.c", "<ebb/ebb.h>", "api/include/ebb/ebb.h"),
        ("core/model.c", '"formats/onnx/onnx.h"', "formats/onnx/onnx.h"),
        ("core/passes/fold.c", '"core/model.h"', "core/model.h"),
        ("core/graph/ops/conv.c", '"core/registry/registry.h"', "core/registry/registry.h"),
        ("core/base/text.c", '"../memory/gate.h"', "core/memory/gate.h"),
        ("core/unknown/a.c", '"core/base/status.h"', "core/base/status.h"),
        ("plugins/ref/conv.c", '"core/base/checked.h"', "core/base/checked.h"),
        ("plugins/onednn/conv.c", '"plugins/ref/ref.h"', "plugins/ref/ref.h"),
        ("plugins/common/walk.c", '"plugins/ref/ref.h"', "plugins/ref/ref.h"),
    ],
)
def test_an_include_that_points_the_wrong_way_is_named(tmp_path, source, spelling, header):
    done = check_include(tmp_path, source, spelling, header)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{source}:2: ")
    assert done.stderr.endswith(f" may not include {header}\n")


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("tools/ebb/run.c", "api/include/ebb/ebb.h"),
        ("api/model.c", "formats/onnx/onnx.h"),
        ("formats/onnx/read.c", "core/model.h"),
        ("core/graph/ops/conv.c", "core/memory/gate.h"),
        ("plugins/ref/ops/conv.c", "plugins/common/walk.h"),
    ],
)
def test_an_include_that_points_down_is_accepted(tmp_path, source, header):
    done = check_include(tmp_path, source, f'"{header}"', header)
    assert (done.returncode, done.stderr) == (0, "")


def compiled(folder, code, option):
    output = folder / "compiled"
    command = ["cc", "-xc", "-", "-fPIC", option, "-o", output]
    subprocess.run(command, input=f"#include <stdlib.h>\n{code}", text=True, check=True)
    return output


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("void *f(void) { return malloc(1); }", "calls malloc"),
        ("void f(void) { abort(); }", "calls abort"),
        ("int f(void) { static int calls; return ++calls; }", "global state in .bss"),
        ('const char *name = "x";', "global state in .data"),
        ("_Thread_local int depth;", "global state in .tbss"),
        ("__attribute__((constructor)) void f(void) {}", "global state in .init_array"),
    ],
)
def test_an_object_that_breaks_the_memory_contract_is_named(tmp_path, code, complaint):
    (fault,) = check_objects.object_faults(Path("core/a.c"), compiled(tmp_path, code, "-c"))
    assert fault.startswith("core/a.c: ")
    assert complaint in fault


def test_the_gate_may_allocate_and_constant_tables_are_not_state(tmp_path):
    code = 'const char *const names[] = {"x"}; void *f(void) { return malloc(1); }'
    assert not list(check_objects.object_faults(check_objects.GATE, compiled(tmp_path, code, "-c")))


def test_extra_and_missing_exports_are_named(tmp_path):
    library = compiled(tmp_path, "void both(void) {} void extra(void) {}", "-shared")
    extra, missing = check_objects.export_faults(library, {"both", "missing"})
    assert "exports extra" in extra
    assert "does not export missing" in missing


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.float32([1.0002]), np.float32([1])),
        (np.float32([2e-6]), np.float32([0])),
        (np.float32([np.nan]), np.float32([1])),
        (np.float32([1]), np.float32([np.inf])),
        (np.float32([[1]]), np.float32([1])),
        (np.float64([1]), np.float32([1])),
        (np.int64([10**9 + 1]), np.int64([10**9])),
    ],
)
def test_results_that_differ_do_not_match(actual, expected):
    with pytest.raises(AssertionError):
        assert_matches([actual], [expected])

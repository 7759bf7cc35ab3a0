"""The checks that guard everything else can themselves fail."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import check_imports
import check_objects
from support import assert_matches


def check_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, check_imports.__file__, *files]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def check_include(root, source, spelling, header):
    return check_files(root, {source: f"#include <stdio.h>\n#include {spelling}\n", header: ""})


@pytest.mark.parametrize(
    ("source", "spelling", "header"),
    [
        ("tools/ebb/run.c", '"core/base/status.h"', "core/base/status.h"),
        ("api/python/native/op.c", '"ebb/plugin.h"', "api/include/ebb/plugin.h"),
        ("examples/a.c", '"api/settings.h"', "api/settings.h"),
        ("api/include/ebb/plugin.h", '"ebb.h"', "api/include/ebb/ebb.h"),
        ("api/model.c", '"plugins/ref/ref.h"', "plugins/ref/ref.h"),
        ("api/python/native/model.c", '"api/model.h"', "api/model.h"),
        ("formats/onnx/read.c", "<ebb/ebb.h>", "api/include/ebb/ebb.h"),
        ("examples/plugins/a/a.c", '"ebb/ebb.h"', "api/include/ebb/ebb.h"),
        ("formats/paddle/pir.c", '"formats/onnx/draft.h"', "formats/onnx/draft.h"),
        ("formats/json.c", '"formats/paddle/paddle.h"', "formats/paddle/paddle.h"),
        ("eager/tape.c", '"formats/file.h"', "formats/file.h"),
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
        ("examples/plugins/a/a.c", "api/include/ebb/plugin.h"),
        ("plugins/ref/ops/conv.c", "plugins/common/walk.h"),
    ],
)
def test_an_include_that_points_down_is_accepted(tmp_path, source, header):
    done = check_include(tmp_path, source, f'"{header}"', header)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_include_that_only_another_search_path_would_find_is_named(tmp_path):
    done = check_files(tmp_path, {"plugins/ref/a.c": '#include "gate.h"', "core/memory/gate.h": ""})
    assert done.stderr == "plugins/ref/a.c:1: plugins/ref may not include gate.h\n"


def check_import(root, source, text, module):
    """Paths that start with ebb/ are the package's."""
    source, module = (f"api/python/{x}" if x.startswith("ebb/") else x for x in (source, module))
    return check_files(root, {source: text, module: ""})


@pytest.mark.parametrize(
    ("source", "text", "module"),
    [
        ("ebb/_model.py", "from ebb._runtime import Runtime", "ebb/_runtime.py"),
        ("ebb/_runtime.py", "def f():\n    from . import optim", "ebb/optim.py"),
        ("ebb/_errors.py", "from ebb import _native", "ebb/_native.pyi"),
        ("ebb/_eager/ops.py", "import ebb", "ebb/__init__.py"),
        ("ebb/_eager/ops.py", "from ..functional import relu", "ebb/functional/__init__.py"),
        ("ebb/__init__.py", "from ebb import compat", "ebb/compat/__init__.py"),
        ("ebb/unknown.py", "from ebb import _errors", "ebb/_errors.py"),
        ("ebb/compat/onnxruntime/a.py", "from .._paddle import b", "ebb/compat/_paddle/b.py"),
        ("ebb/optim.py", "import processes", "tools/python/processes.py"),
        ("examples/a.py", "from ebb.compat._shared import ignore", "ebb/compat/_shared.py"),
        ("examples/a.py", "from models import files", "tools/python/models/files.py"),
        ("tools/python/a.py", "import support", "tests/python/support.py"),
    ],
)
def test_an_import_that_points_the_wrong_way_is_named(tmp_path, source, text, module):
    done = check_import(tmp_path, source, text, module)
    assert done.returncode == 1
    assert re.fullmatch(rf"\S*{source}:\d: \S+ may not import \S*{module}\n", done.stderr)


@pytest.mark.parametrize(
    ("source", "text", "module"),
    [
        ("ebb/_runtime.py", "from ebb._model import Model", "ebb/_model.py"),
        ("ebb/_model.py", "if TYPE_CHECKING:\n    import ebb._runtime", "ebb/_runtime.py"),
        ("examples/a.py", "import ebb", "ebb/__init__.py"),
        ("tests/python/a.py", "from ebb import _runtime", "ebb/_runtime.py"),
    ],
)
def test_an_import_that_points_down_is_accepted(tmp_path, source, text, module):
    done = check_import(tmp_path, source, text, module)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "files",
    [
        {"core/a.h": '#include "core/b.h"', "core/b.h": '#include "core/a.h"'},
        {"tools/python/a.py": "import b", "tools/python/b.py": "import a"},
    ],
)
def test_a_circle_inside_one_part_is_named(tmp_path, files):
    first, second = files
    assert check_files(tmp_path, files).stderr == f"a circle: {first} -> {second} -> {first}\n"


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

import re
import subprocess

import numpy as np
import pytest

from models.files import fetch
from processes import plain_environment
from support import BUILD_DIR, ROOT, run_ort


def classify(model):
    return subprocess.run([BUILD_DIR / "examples/classify", model], capture_output=True, text=True)


def test_the_example_prints_the_best_class():
    model = fetch("seeded-tiny")
    (scores,) = run_ort(model, {"x": np.zeros((1, 3, 224, 224), np.float32)})
    done = classify(model)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"class {scores.argmax()} of 1000\n"


def test_the_example_says_why_it_failed(tmp_path):
    done = classify(tmp_path / "absent.onnx")
    (message,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "absent.onnx" in message


def test_the_eager_example_learns_and_leaves_nothing():
    done = subprocess.run([BUILD_DIR / "examples/train"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    first, *_, last = map(float, re.findall(r"loss (\S+)", done.stdout))
    assert last < first / 3
    assert re.search(r"^sparsemax +saved", done.stdout, re.MULTILINE)
    assert done.stdout.endswith("\n0 bytes left\n")


AROUND_THE_SNIPPET = """
#include <stdio.h>

#include "examples/eager/formula.h"
#include "examples/eager/sparsemax.h"

static void run_snippet(ebb_runtime *runtime) {
    ebb_error error;
    SNIPPET
}

static void keep_results_until_refused(ebb_runtime *runtime) {
    static float scores[64][64];
    ebb_error error;
    formula f = {.error = &error};
    TRY(&f, ebb_eager_create(runtime, &f.eager, &error));
    ebb_variable *x = constant(&f, EBB_FLOAT32, (int64_t[]){64, 64}, 2, scores);
    TRY(&f, ebb_variable_set_requires_grad(x, true, &error));
    for (ebb_variable *y; f.status == EBB_OK;) {
        TRY(&f, ebb_eager_apply(f.eager, &sparsemax, NULL, &x, 1, &y, 1, &error));
    }
    puts(error.message);
}

int main(void) {
    ebb_settings *settings = NULL;
    ebb_runtime *first = NULL, *second = NULL;
    if (ebb_settings_create(&settings, NULL) ||
        ebb_settings_set(settings, "memory.limit", "4M", NULL) ||
        ebb_settings_set(settings, "runtime.backends", "simd", NULL) ||
        ebb_runtime_create(settings, &first, NULL) || ebb_runtime_create(settings, &second, NULL)) {
        return 1;
    }
    run_snippet(first);
    keep_results_until_refused(second);
    return ebb_runtime_release(first) != 0;
}
"""


@pytest.mark.release
def test_the_eager_manuals_c_runs_and_its_refusal_is_a_real_one(tmp_path):
    page = (ROOT / "docs/eager-c.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    (tmp_path / "page.c").write_text(AROUND_THE_SNIPPET.replace("SNIPPET", blocks["c"]))
    sources = [tmp_path / "page.c", ROOT / "examples/eager/sparsemax.c"]
    folders = [
        f"-I{ROOT}",
        f"-I{ROOT}/api/include",
        f"-L{BUILD_DIR}/lib",
        f"-Wl,-rpath,{BUILD_DIR}/lib",
    ]
    compile = ["cc", "-std=c11", "-Wall", "-Werror", *sources, *folders, "-lebb"]
    subprocess.run([*compile, "-o", tmp_path / "page"], check=True)
    done = subprocess.run(
        tmp_path / "page", capture_output=True, text=True, env=plain_environment()
    )
    assert (done.returncode, done.stderr) == (0, "")
    value, refusal = done.stdout.splitlines()
    assert value == "6"

    def words(message):
        """The figures, the op that meets the limit and its leavings move with records' sizes."""
        return re.sub(r"\d[\d.]*|\w+ on \w+:|then .*\)", "N", " ".join(message.split()))

    assert words(refusal) == words(blocks["text"])

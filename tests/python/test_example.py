import re
import subprocess

import numpy as np

from models.files import fetch
from support import BUILD_DIR, run_ort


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

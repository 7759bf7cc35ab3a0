"""The manual's Python, run from its own text. A page's blocks are one program."""

import re
import shutil

import pytest

import support
from package_support import built_model, python

pytestmark = pytest.mark.release

EXPORT = "## Exporting a dynamic-graph model"


def run(text, folder) -> str:
    blocks = re.findall(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert blocks
    shutil.copy(built_model("convnet"), folder / "model.onnx")
    (folder / "page.py").write_text("\n".join(blocks))
    done = python("page.py", cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", r"^\d+\n\(1, 10\)"),
        ("docs/python.md", r"it needs \d+ of 1048576\n.*ebb_memory_current_bytes"),
        (
            "docs/eager.md",
            r"^\[1.0, -2.0, 3.0\]\ntensor\(\[1., 1., 0.\]\)\n"
            r"Holder\(name='clipped', saved=True, tensor_count=8,.*holder is clipped.*no_grad",
        ),
        ("docs/migrating.md", r"\['N', 3, 'H', 'W'\] [1-9]"),
    ],
)
def test_the_examples_run(page, expected, tmp_path):
    text = (support.ROOT / page).read_text().partition(EXPORT)[0]
    assert re.search(expected, run(text, tmp_path), re.DOTALL)


@pytest.mark.slow
def test_the_export_recipe_gives_a_model_that_matches(tmp_path):
    run((support.ROOT / "docs/migrating.md").read_text().partition(EXPORT)[2], tmp_path)
    assert (tmp_path / "export" / "model.pdiparams").exists()

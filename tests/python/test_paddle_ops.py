"""Each of Paddle's ops, in both formats, gives what Paddle Inference gives."""

import re
import shutil

import numpy as np
import pytest

import support
from conformance import conform, reasons, write_case
from paddle_support import GENERATIONS, case_folders, graph_in


@pytest.fixture(scope="module", params=GENERATIONS)
def cases(request, tmp_path_factory):
    """`ebb conform` wants the name model.onnx, but goes by the content."""
    root = tmp_path_factory.mktemp("cases")
    for source in case_folders(request.param):
        data_sets = [
            [np.load(source / f"{role}_{size}.npz").values() for role in ("inputs", "outputs")]
            for size in range(2)
        ]
        graph = graph_in(source).read_bytes()
        case = write_case(root / source.name, graph, *data_sets, rtol=1e-4, atol=2e-5)
        for weights in source.glob("*.pdiparams"):
            shutil.copy(weights, case)
    return root


@pytest.mark.parametrize(
    "flags", [["--backends", "ref", "--no-passes"], []], ids=["plain", "usual"]
)
def test_each_case_matches_at_two_sizes(cases, flags):
    results = conform(cases, *flags)
    assert reasons(results) == {}
    assert len(results) > 200


@pytest.mark.parametrize(("column", "other_mark"), [(0, "²"), (1, "³")], ids=["pir", "legacy"])
def test_the_manual_lists_the_ops_of_the_table(column, other_mark):
    rows = re.findall(
        r'\{"([^"]*)",\s*"([^"]*)"', (support.ROOT / "formats/paddle/ops.c").read_text()
    )
    page = (support.ROOT / "docs/paddle.md").read_text(encoding="utf-8")
    table = page.split("| Family | Ops |\n|---|---|\n")[1].split("\n\n")[0]
    listed = [name for row in table.splitlines() for name in row.split("|")[2].strip().split(", ")]
    names = {name.rstrip("²³") for name in listed if not name.endswith(other_mark)}
    assert names == {name for row in rows for name in row[column].split("|") if name}

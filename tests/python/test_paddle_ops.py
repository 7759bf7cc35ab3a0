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


@pytest.mark.parametrize("major", GENERATIONS)
def test_a_loop_assigns_in_place_and_drops_its_locals(major):
    [folder] = (case for case in case_folders(major) if case.name == "loop_that_fills")
    report = support.run_ebb(folder, dict(np.load(folder / "inputs_1.npz"))).report
    assert 16 << 20 < report["peak_bytes"] < 20 << 20


def names_in_table(major):
    source = (support.ROOT / "formats/paddle/ops.c").read_text()
    rows = re.findall(r'\{"([^"]*)",\s*"([^"]*)"', source)
    return {
        name for pir, legacy in rows for name in (pir if major == 3 else legacy).split("|") if name
    }


# The two Paddles do not write these for a small function, or no longer run them.
WITHOUT_CASES = {
    2: "assert create_array flatten memcpy one_hot pad2d print squeeze sync_batch_norm unsqueeze",
    3: """affine_channel empty_like full_batch_size_like increment linear_v2 memcpy norm print shape
        share_data slice_array_dense sync_batch_norm""",
}


@pytest.mark.parametrize("major", GENERATIONS)
def test_each_op_of_the_table_has_a_case(major):
    graphs = b"".join(graph_in(case).read_bytes() for case in case_folders(major))

    def occurs(name):
        spellings = (
            (f'"1.{name}"', f'"1.{name}_"') if major == 3 else (f"\x1a{chr(len(name))}{name}",)
        )
        return any(spelling.encode() in graphs for spelling in spellings)

    assert (
        sorted(name for name in names_in_table(major) if not occurs(name))
        == WITHOUT_CASES[major].split()
    )


@pytest.mark.parametrize(("major", "other_mark"), [(3, "²"), (2, "³")], ids=["pir", "legacy"])
def test_the_manual_lists_the_ops_of_the_table(major, other_mark):
    page = (support.ROOT / "docs/paddle.md").read_text(encoding="utf-8")
    table = page.split("| Family | Ops |\n|---|---|\n")[1].split("\n\n")[0]
    listed = [name for row in table.splitlines() for name in row.split("|")[2].strip().split(", ")]
    names = {name.rstrip("²³") for name in listed if not name.endswith(other_mark)}
    assert names == names_in_table(major)

"""Each of Paddle's ops, in both formats, gives what Paddle Inference gives."""

import shutil

import numpy as np
import pytest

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

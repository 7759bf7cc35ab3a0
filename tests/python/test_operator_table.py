"""docs/operators.md says what the build does."""

import onnx.defs

import cards
import operators
import support

pytestmark = cards.needs_plugin


def test_the_page_is_current():
    written = operators.page(operators.read_ops(support.BUILD_DIR))
    assert operators.PAGE.read_text(encoding="utf-8") == written, (
        "run .venv/bin/python tools/python/operators.py"
    )


def test_each_way_of_running_an_op_is_told_apart():
    rows = operators.page(operators.read_ops(support.BUILD_DIR)).splitlines()
    assert "| Conv | 1 | ✓ | ✓ | ✓ | ✓ |  |" in rows
    assert "| Size | 1 | ✓ |  |  |  |  |" in rows
    assert "| Reshape | 1 |  |  |  |  | core |" in rows
    assert "| Loop | 1 |  |  |  |  | core |" in rows
    assert "| Upsample | 1 |  |  |  |  | importer |" in rows
    assert "| StringConcat |  |  |  |  |  | refused |" in rows
    assert "| ebb.FusedConv | ✓ | ✓ | ✓ | ✓ |  |" in rows


def test_ref_has_every_op_that_another_backend_has():
    """But for a chain, which it runs link by link: no file has one, and a pass only offers it."""
    ops = operators.read_ops(support.BUILD_DIR)
    lacking = [name for name, op in ops.items() if op.backends and "ref" not in op.backends]
    assert lacking == ["ebb.FusedElementwise"]


def test_an_op_that_loads_does_so_in_every_opset_from_6_that_has_it():
    ops = operators.read_ops(support.BUILD_DIR)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and ops[schema.name].first_opset:
            assert ops[schema.name].first_opset <= max(schema.since_version, 6), schema.name

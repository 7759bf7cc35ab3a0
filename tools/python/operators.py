"""Writes docs/operators.md from what a build with the tests and every backend registers."""

import argparse
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import onnx.defs

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "operators.md"

INTRODUCTION = """\
# Operators

Every op of ONNX's default domain, and what runs it. `tools/python/operators.py` writes this page
from the importer's table and the backends' registered kernels; a test fails if it is out of date.

| Column | Meaning |
|---|---|
| From opset | The op loads in this opset and every later one. [models.md](models.md) has the element types, and [meanings.md](meanings.md) the older meanings |
| A backend | It has a kernel. `ref` takes every such node; [`simd`](simd.md), [`onednn`](onednn.md#what-it-takes) and [`cuda`](cuda.md#what-it-takes) take some types and attributes, and leave the rest to `ref` |
| Without a kernel | *core*: a view, control flow or the like, which the core carries out. *importer*: it becomes other ops, or a constant, at load. *refused*: a model that uses it does not load |

`ebb inspect MODEL` shows where a given model's nodes run.
"""  # noqa: E501
OWN_DOMAIN = """\
## The `ebb` domain

Ebb adds these as it loads a model; a file cannot use them.
[kernels.md](kernels.md#ops-of-the-ebb-domain) defines those that have kernels.
"""


@dataclass
class Op:
    first_opset: int | None = None  # None if no file can use it
    has_schema: bool = False
    backends: set[str] = field(default_factory=set)

    def without_kernel(self) -> str:
        if self.backends:
            return ""
        if self.has_schema:
            return "core"
        return "importer" if self.first_opset else "refused"


def read_ops(build_dir: Path) -> dict[str, Op]:
    """By name, which starts with the domain unless that is ONNX's default."""
    introduced: dict[str, int] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "":
            since = schema.since_version
            introduced[schema.name] = min(since, introduced.get(schema.name, since))
    ops = {name: Op() for name in introduced}
    folders = [str(build_dir / "tests" / "cuda" / "double"), os.environ.get("LD_LIBRARY_PATH")]
    env = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    listing = subprocess.check_output([build_dir / "tests" / "list_ops", *ops], env=env, text=True)
    for fact, name, *rest in map(str.split, listing.splitlines()):
        op = ops.setdefault(name.removeprefix("."), Op())
        if fact == "import":
            op.first_opset = max(int(rest[0]), introduced[name])
        elif fact == "schema":
            op.has_schema = True
        else:
            op.backends.add(rest[0])
    return dict(sorted(ops.items(), key=lambda item: item[0].lower()))


def table(heads: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |\n" for cells in [heads, *rows])
    return "".join([head, "|---" * len(heads), "|\n", *body])


def page(ops: dict[str, Op]) -> str:
    backends = ["ref", "simd", "onednn", "cuda"]
    heads = [*(f"`{name}`" for name in backends), "Without a kernel"]
    standard, own = [], []
    for name, op in ops.items():
        cells = [*("✓" if each in op.backends else "" for each in backends), op.without_kernel()]
        if onnx.defs.has(name):
            standard.append([name, str(op.first_opset or ""), *cells])
        else:
            own.append([name, *cells])
    parts = [INTRODUCTION, table(["Op", "From opset", *heads], standard)]
    return "\n".join([*parts, OWN_DOMAIN, table(["Op", *heads], own)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_dir", nargs="?", type=Path, default=ROOT / "build")
    PAGE.write_text(page(read_ops(parser.parse_args().build_dir)), encoding="utf-8")

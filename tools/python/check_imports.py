"""Checks that every #include and every Python import in the project points the way that
docs/architecture.md says, and that no files import each other in a circle."""

import argparse
import ast
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

USER_HEADER = "api/include/ebb/ebb.h"
EAGER_HEADER = "api/include/ebb/eager.h"
PLUGIN_HEADER = "api/include/ebb/plugin.h"
TYPES_HEADER = "api/include/ebb/types.h"
USER_HEADERS = [USER_HEADER, EAGER_HEADER]
PACKAGE = "api/python/ebb"


def stacked(base: list[str], *layers: str) -> dict[str, list[str]]:
    """Each layer may import the base, and the layers before it."""
    return {layer: [*base, *layers[:at]] for at, layer in enumerate(layers)}


def in_package(names: str) -> list[str]:
    return [f"{PACKAGE}/{name}" for name in names.split()]


CORE = [
    *("core/base", "core/memory", "core/graph", "core/registry", "core/schedule", "core/passes"),
    "core",
]
ABOVE_CORE = [PLUGIN_HEADER, TYPES_HEADER, *CORE]
PACKAGE_LAYERS = in_package(
    "_errors.py _native.pyi _records.py _settings.py _arrays.py _model.py _runtime.py _eager "
    "functional optim.py __init__.py"
)
ABOVE_PACKAGE = [*PACKAGE_LAYERS, f"{PACKAGE}/compat"]
PUBLIC_MODULES = in_package(
    "__init__.py functional optim.py compat compat/onnxruntime compat/paddle_inference"
)

# What each part may import besides itself. One that is not here may import nothing.
MAY_IMPORT = {
    USER_HEADER: [TYPES_HEADER],
    PLUGIN_HEADER: [TYPES_HEADER],
    EAGER_HEADER: [USER_HEADER],
    **stacked([PLUGIN_HEADER, TYPES_HEADER], *CORE),
    "formats": ABOVE_CORE,
    "formats/onnx": [*ABOVE_CORE, "formats"],
    "formats/paddle": [*ABOVE_CORE, "formats"],
    "formats/import.c": ["formats", "formats/onnx", "formats/paddle"],
    "eager": [*ABOVE_CORE, EAGER_HEADER],
    "api": [*ABOVE_CORE, *USER_HEADERS, "formats", "formats/onnx", "eager"],
    "api/python/native": USER_HEADERS,
    **stacked([], *PACKAGE_LAYERS),
    f"{PACKAGE}/compat": PACKAGE_LAYERS,
    f"{PACKAGE}/compat/_path": ABOVE_PACKAGE,
    f"{PACKAGE}/compat/onnxruntime": ABOVE_PACKAGE,
    **stacked(ABOVE_PACKAGE, *in_package("compat/paddle_inference compat/_paddle")),
    "examples": [*USER_HEADERS, *PUBLIC_MODULES],
    "examples/plugins": [PLUGIN_HEADER],
    "tools": [*USER_HEADERS, PLUGIN_HEADER],
    "tools/python": [*PUBLIC_MODULES, "examples"],
}
# A new folder directly in one of these is a part of its own.
DIVIDED = ["api", "api/python", PACKAGE, f"{PACKAGE}/compat", "core", "formats", "plugins"]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
INCLUDE_PATH = [".", "api/include"]
PYTHON_PATH = ["api/python", "examples", "tools/python", "tests/python"]


def part_of(path: Path) -> str:
    """The part of the project that a file, given from the root, belongs to."""
    for place in (path, *path.parents[:-1]):
        name = place.as_posix()
        is_new = place != path and place.parent.as_posix() in DIVIDED
        if name in (*MAY_IMPORT, TYPES_HEADER) or is_new:
            return name
    return path.parts[0]


def may_import(source: Path, target: Path) -> bool:
    part, other = part_of(source), part_of(target)
    if part in (other, "tests"):
        return True
    if part.startswith("plugins/"):
        return other in (PLUGIN_HEADER, "plugins/common")
    is_private = any(re.match("_[^_]", name) for name in target.parts)
    return other in MAY_IMPORT.get(part, []) and (source.is_relative_to(PACKAGE) or not is_private)


def first_file(folders: list[Path | str], names: list[str]) -> Path | None:
    """From the root, if it is the project's."""
    for path in (Path(folder, name).resolve() for folder in folders for name in names):
        if path.is_file() and path.is_relative_to(Path.cwd()):
            return path.relative_to(Path.cwd())
    return None


def includes(source: Path) -> Iterator[tuple[int, Path]]:
    """Each line that includes a file of the project, with that file. A name in quotes counts even
    if it is not found here, or an include path of a target's own would hide it."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if include := INCLUDE.match(line):
            header = first_file([source.parent, *INCLUDE_PATH], [include[2]])
            if header or include[1] == '"':
                yield number, header or Path(include[2])


def import_statements(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """At any depth, but for those that only a type checker follows."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        children = [*node.orelse]
    for child in children:
        yield from import_statements(child)


def imports(source: Path) -> Iterator[tuple[int, Path]]:
    """The same for Python's modules."""
    is_script = not source.with_name("__init__.py").exists()
    for statement in import_statements(ast.parse(source.read_text())):
        folders: list[Path | str] = [*[source.parent] * is_script, *PYTHON_PATH]
        if isinstance(statement, ast.ImportFrom) and statement.level:
            folders = [source.parents[statement.level - 1]]
        for alias in statement.names:
            modules = [alias.name]
            if isinstance(statement, ast.ImportFrom):
                modules = [f"{statement.module or ''}.{alias.name}", statement.module or ""]
            names = [
                f"./{module.replace('.', '/')}{ending}"
                for module in modules
                for ending in (".py", ".pyi", "/__init__.py")
            ]
            if module_file := first_file(folders, names):
                yield statement.lineno, module_file


def faults(sources: list[Path]) -> Iterator[str]:
    files: TopologicalSorter[Path] = TopologicalSorter()
    for source in sources:
        verb, read = ("import", imports) if source.suffix == ".py" else ("include", includes)
        for number, target in dict.fromkeys(read(source)):
            if may_import(source, target):
                files.add(source, target)
            else:
                yield f"{source}:{number}: {part_of(source)} may not {verb} {target}"
    try:
        files.prepare()
    except CycleError as error:
        yield "a circle: " + " -> ".join(map(str, reversed(error.args[1])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="from the root, where this is run")
    sys.exit("\n".join(faults(parser.parse_args().sources)) or None)

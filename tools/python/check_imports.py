"""Checks that every #include in the project points the way the architecture says."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

USER_HEADER = "api/include/ebb/ebb.h"
EAGER_HEADER = "api/include/ebb/eager.h"
PLUGIN_HEADER = "api/include/ebb/plugin.h"
TYPES_HEADER = "api/include/ebb/types.h"
USER_HEADERS = [USER_HEADER, EAGER_HEADER]
# Lowest first. "core" stands for the files directly in that folder.
LAYERS = [
    "core/base",
    "core/memory",
    "core/graph",
    "core/registry",
    "core/schedule",
    "core/passes",
    "core",
    "formats",
]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def part_of(path: Path) -> str:
    """The part of the project that a file, given from the root, belongs to."""
    if path.as_posix() in (*USER_HEADERS, PLUGIN_HEADER, TYPES_HEADER):
        return path.as_posix()
    depth = 2 if path.parts[0] in ("api", "core", "plugins") else 1
    return "/".join(path.parent.parts[:depth])


def parts_below(part: str) -> list[str]:
    """What a part may include besides itself. One that is not known here may include nothing."""
    if part in LAYERS:
        return [PLUGIN_HEADER, TYPES_HEADER, *LAYERS[: LAYERS.index(part)]]
    if part.startswith("plugins/"):
        return [PLUGIN_HEADER, "plugins/common"]
    return {
        USER_HEADER: [TYPES_HEADER],
        PLUGIN_HEADER: [TYPES_HEADER],
        EAGER_HEADER: [USER_HEADER],
        "eager": [EAGER_HEADER, *parts_below("formats")],
        "api": [*USER_HEADERS, PLUGIN_HEADER, TYPES_HEADER, *LAYERS, "eager"],
        "api/python": USER_HEADERS,
        "tools": USER_HEADERS,
        "examples": USER_HEADERS,
    }.get(part, [])


def project_includes(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """Each line that includes a file of the project, with that file's path from the root."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if include := INCLUDE.match(line):
            for folder in (source.parent, root, root / "api/include"):
                header = (folder / include[1]).resolve()
                if header.is_file() and header.is_relative_to(root):
                    yield number, header.relative_to(root)
                    break


def faults(root: Path, sources: list[Path]) -> Iterator[str]:
    for source in sources:
        part = part_of(source)
        if part == "tests":
            continue
        for number, header in project_includes(root, root / source):
            if part_of(header) not in (part, *parts_below(part)):
                yield f"{source}:{number}: {part} may not include {header}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="from the root, where this is run")
    sys.exit("\n".join(faults(Path.cwd(), parser.parse_args().sources)) or None)

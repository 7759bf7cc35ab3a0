"""Checks what the source cannot show, in a release build of the library and its plugins: only the
gate allocates, nothing has global state or ends the process, and exports are as declared."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY_FOLDERS = ("api", "core", "eager", "formats", "plugins")
GATE = Path("core/memory/gate.c")
# Python wants the definition of a module writable.
MAY_HAVE = {Path("api/python/native/module.c"): ".data.rel.local"}

ALLOCATES = re.compile(
    r"malloc|calloc|realloc(array)?|free|strn?dup|(posix_)?memalign|aligned_alloc"
    r"|(__)?v?asprintf(_chk)?|mmap(64)?|mremap|munmap"
)
ENDS_THE_PROCESS = re.compile(r"abort|exit|_exit|_Exit|quick_exit|atexit|__assert_fail")
# Variables, constructors and destructors. The loader makes .data.rel.ro read-only.
HOLDS_STATE = re.compile(r"\.(t?bss|t?data(?!\.rel\.ro)|init_array|fini_array)\b")


def table(*command: str | Path) -> list[list[str]]:
    """A tool's output, as the words of each line."""
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line.split() for line in lines if line]


def symbols(file: Path, *options: str) -> set[str]:
    return {row[0] for row in table("nm", "--portability", *options, file)}


def object_faults(source: Path, compiled: Path) -> Iterator[str]:
    for symbol in sorted(symbols(compiled, "--undefined-only")):
        if ALLOCATES.fullmatch(symbol) and source != GATE:
            yield f"{source}: calls {symbol}, which only {GATE} may"
        if ENDS_THE_PROCESS.fullmatch(symbol):
            yield f"{source}: calls {symbol}, but the process is not the library's to end"
    for section, size, *_ in table("size", "-A", compiled):
        if HOLDS_STATE.match(section) and size != "0" and MAY_HAVE.get(source) != section:
            yield f"{source}: has {size} bytes of global state in {section}"


def export_faults(library: Path, declared: set[str]) -> Iterator[str]:
    exported = symbols(library, "--dynamic", "--defined-only")
    for symbol in sorted(exported - declared):
        yield f"{library}: exports {symbol}, which is not declared"
    for symbol in sorted(declared - exported):
        yield f"{library}: does not export {symbol}"


def library_objects(build: Path) -> Iterator[tuple[Path, Path]]:
    """Each source file of the library and the plugins, with the object that it compiles to."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if any(source.is_relative_to(ROOT / folder) for folder in LIBRARY_FOLDERS):
            words = shlex.split(entry["command"])
            yield source.relative_to(ROOT), Path(entry["directory"], words[words.index("-o") + 1])


def faults(build: Path) -> Iterator[str]:
    objects = list(library_objects(build))
    if GATE not in dict(objects):
        yield f"{build} is not a build of {ROOT}"
    for source, compiled in objects:
        yield from object_faults(source, compiled)
    header = "".join(path.read_text() for path in ROOT.glob("api/include/ebb/*.h"))
    declared = re.findall(r"^EBB_(?:API|FALLIBLE)\b[^(]*?(\w+)\(", header, re.MULTILINE)
    yield from export_faults(build / "lib/libebb.so", set(declared))
    for plugin in sorted(build.glob("lib/ebb/*.so")):
        yield from export_faults(plugin, {"ebb_plugin_entry"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    sys.exit("\n".join(faults(parser.parse_args().build)) or None)

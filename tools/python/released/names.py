"""The names that users rely on outside the headers: exported symbols, setting keys, passes, and the
command's flags and JSON keys."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from check_objects import ROOT, symbols
from processes import plain_environment

MODEL = """<ir_version: 10, opset_import: ["": 21]>
probe (float[1, 4] x) => (float[1, 4] y) { positive = Relu (x) y = Softmax (positive) }"""
REQUEST = "case/model.onnx --shape 1x4"
# Their reports have as many keys as so small a model can show.
INVOCATIONS = [
    f"run {REQUEST} --top 1 --labels labels.txt --wait 1 --report page.html",
    f"bench {REQUEST} --runs 1 --profile",
    f"plan {REQUEST}",
    f"soak {REQUEST} --runs 2 --report page.html",
    f"doctor {REQUEST} --runs 8 --backends ref",
    "inspect case/model.onnx --nodes",
    "conform case wrong",
    "conform --plugin backends/ebb_simd.so --op Relu wrong",
    "plugins",
    "passes",
]
KEYED_BY_DATA = ("metadata", "nodes_by_backend")


def output(command: Path, *words: str) -> str:
    return subprocess.check_output([command, *words], env=plain_environment(), text=True)


def help_commands(command: Path) -> list[str]:
    """Each command with its operand, as "run MODEL"."""
    return re.findall(r"^  ([a-z]+(?: \[?[A-Z]{2}\S*)?) ", output(command, "--help"), re.MULTILINE)


def help_flags(command: Path, name: str) -> list[str]:
    """Each flag as its help spells it, as "-i, --input NAME=FILE"."""
    flag = r"^  ((?:-\w, )?--[\w-]+(?: [A-Z]\S*)?) "
    return re.findall(flag, output(command, name, "--help"), re.MULTILINE)


def exported_symbols(library: Path) -> Iterator[str]:
    yield from (f"symbol {name}" for name in symbols(library, "--dynamic", "--defined-only"))
    dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    yield from (f"soname {name}" for name in re.findall(r"\(SONAME\).*\[(.*)\]", dynamic))


def setting_keys(root: Path) -> Iterator[str]:
    """From the tables in the source, so that those of a backend that was not built are seen."""
    rows = re.findall(r'\{(?:"(\w+)"|NULL), "(\w+)",', (root / "api/settings.c").read_text())
    yield from (f"setting {section or 'NAME'}.{name}" for section, name in rows)
    for source in root.glob("plugins/*/plugin.c"):
        for table in re.findall(r"settings\[\] = \{(.*?)\}", source.read_text(), re.DOTALL):
            names = re.findall(r'"(\w+)"', table)
            yield from (f"setting {source.parent.name}.{name}" for name in names)


def key_paths(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in KEYED_BY_DATA:
                yield from key_paths(item, f"{path}.{key}")


def write_operands(folder: Path) -> None:
    data = folder / "case/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "case/model.onnx")
    for name, value in {"input_0.pb": 0, "output_0.pb": 0.25}.items():
        tensor = onnx.numpy_helper.from_array(np.full((1, 4), value, np.float32))
        onnx.save_tensor(tensor, data / name)
    wrong = shutil.copytree(folder / "case", folder / "wrong") / data.name
    shutil.copy(wrong / "input_0.pb", wrong / "output_0.pb")
    (folder / "labels.txt").write_text("a\nb\nc\nd\n")


def flags(command: Path) -> Iterator[str]:
    for usage in help_commands(command):
        name = usage.split()[0]
        for flag in help_flags(command, name):
            spellings = re.findall(r"(?:^| )(-[\w-]+)", flag)
            value = " VALUE" if " " in flag.rpartition("--")[2] else ""
            yield from (f"flag {name} {spelling}{value}" for spelling in spellings)


def reported_names(build: Path, folder: Path) -> Iterator[str]:
    write_operands(folder)
    (folder / "backends").symlink_to(build / "lib/ebb")
    for invocation in INVOCATIONS:
        name, *words = invocation.split()
        command = [str(build / "bin/ebb"), name, *words, "--json"]
        done = subprocess.run(command, cwd=folder, env=plain_environment(), capture_output=True)
        if done.returncode != ("wrong" in words):  # a check that fails has more keys
            raise RuntimeError(f"{invocation}: exit code {done.returncode}: {done.stderr.decode()}")
        report = json.loads(done.stdout)
        form = f"{name} --plugin" if "--plugin" in words else name
        yield from (f"json {form} {path}" for path in key_paths(report))
        if name == "passes":
            yield from (f"pass {entry['name']}" for entry in report["passes"])


def current(build: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        return {
            *exported_symbols(build / "lib/libebb.so"),
            *setting_keys(ROOT),
            *flags(build / "bin/ebb"),
            *reported_names(build, Path(folder)),
        }


def faults(released: set[str], now: set[str]) -> list[str]:
    return [f"{name} is gone" for name in sorted(released - now)]

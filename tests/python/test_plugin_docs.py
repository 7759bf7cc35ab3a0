"""docs/plugins.md, followed from its own text against an installation in a new prefix."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from processes import plain_environment
from support import BUILD_DIR, PACKAGE_DIR, ROOT

pytestmark = pytest.mark.release

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:/\*|#) (\w+\.\w+)(?: \*/)?\n")
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def install(prefix: Path) -> dict[str, str]:
    """The environment of one who has Ebb there, and Python with the packages."""
    subprocess.run(["cmake", "--install", BUILD_DIR, "--prefix", prefix], check=True)
    (description,) = prefix.rglob("ebb.pc")
    return plain_environment() | {
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(description.parent),
        "PYTHONPATH": str(PACKAGE_DIR),
    }


def as_pattern(line: str) -> str:
    """Columns may be wider, and `...` stands for anything."""
    return " *" + " +".join(".*" if word == "..." else re.escape(word) for word in line.split())


def test_the_page_leads_from_nothing_to_passing_plugins(tmp_path):
    environment = install(tmp_path / "prefix")
    folder = tmp_path / "work"
    folder.mkdir()
    examples = "".join(path.read_text() for path in ROOT.glob("examples/plugins/*/*.c"))
    commands = []
    for language, text in BLOCK.findall((ROOT / "docs/plugins.md").read_text()):
        if name := FILE_NAME.match(text):
            (folder / name[1]).write_text(text)
        elif language == "c":
            assert textwrap.indent(text, "    ") in examples
        else:
            assert language == "console" and text.startswith("$ "), text
            for command, shown in COMMAND.findall(text):
                commands.append(command)
                done = subprocess.run(
                    command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
                )
                assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
                for line in filter(None, shown.splitlines()):
                    assert re.search(f"^{as_pattern(line)}$", done.stdout, re.MULTILINE), line
    assert sum(command.startswith("ebb conform --plugin") for command in commands) == 3

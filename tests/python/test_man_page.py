"""ebb(1) says what the command does."""

import re
import subprocess

import pytest

from released.names import help_commands, help_flags
from support import COMMAND, ROOT, ebb

pytestmark = pytest.mark.release

PAGE = ROOT / "docs/ebb.1"


def parts(text, macro):
    _, *pieces = re.split(rf"^\.{macro} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def entries(text):
    return re.findall(r"^\.TP\n\.B (.*)", text, re.MULTILINE)


SECTIONS = parts(PAGE.read_text().replace("\\-", "-"), "SH")
COMMANDS = parts(SECTIONS["COMMANDS"], "SS")


def test_it_has_the_commands_of_the_help_in_order():
    assert list(COMMANDS) == help_commands(COMMAND)


@pytest.mark.parametrize("usage", COMMANDS)
def test_it_gives_each_command_the_flags_of_its_help(usage):
    shared = re.findall(r"[A-Z]{2,}", re.search(r"flags under (.*)", COMMANDS[usage])[1])
    listed = entries("".join([COMMANDS[usage], *(SECTIONS[name] for name in shared)]))
    assert set(listed) == set(help_flags(COMMAND, usage.split()[0]))


def test_it_has_the_exit_codes_of_the_help_and_the_manual():
    listed = entries(SECTIONS["EXIT STATUS"])
    in_help = re.findall(r"\b\d+\b", ebb("--help").stdout.partition("Exit codes:")[2])
    assert in_help and set(in_help) <= set(listed)
    manual = (ROOT / "docs/command.md").read_text()
    assert listed == re.findall(r"^\| (\d+) \|", manual, re.MULTILINE)


def test_it_has_the_variables_that_the_command_and_the_library_read():
    sources = [*ROOT.glob("api/*.c"), *ROOT.glob("tools/ebb/**/*.c")]
    named = re.findall(r'"(EBB_[A-Z_]+)"', "".join(path.read_text() for path in sources))
    assert set(entries(SECTIONS["ENVIRONMENT"])) == set(named)


def test_it_is_typeset_without_a_warning():
    done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", PAGE], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "EXIT STATUS" in re.sub(r".\x08|\x1b\[\d+m", "", done.stdout)

"""Reads README.md and the pages in docs/."""

import re
import textwrap
from dataclasses import dataclass

from support import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)(```+|~~~+)([^\n]*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)


@dataclass
class Command:
    line: str
    output: str | None = None  # what a `console` block shows it to print


def text_of(page: str) -> str:
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page: str) -> str:
    return FENCED.sub("", text_of(page))


def blocks_of(page: str) -> list[tuple[str, str]]:
    """The language and the text of each fenced block."""
    return [(found[3], textwrap.dedent(found[4])) for found in FENCED.finditer(text_of(page))]


def commands_in(language: str, block: str) -> list[Command]:
    """Those of an `sh` or `console` block, each on one line and without its comment."""
    joined = re.sub(r"\\\n *", "", block)
    if language == "console":
        parts = (part.partition("\n") for part in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:])
        return [Command(line, output) for line, _, output in parts]
    lines = (re.sub(r"(^|\s+)#.*", "", line) for line in joined.splitlines())
    return [Command(line) for line in lines if line]


def anchors_of(page: str) -> set[str]:
    """As GitHub makes them from the headings."""
    anchors = set()
    for heading in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE):
        first = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchor, repeats = first, 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{first}-{repeats}"
        anchors.add(anchor)
    return anchors


def links_of(page: str) -> list[str]:
    """The targets of its relative links and images."""
    targets = re.findall(r"\]\(([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def section_of(page: str, heading: str) -> str:
    return text_of(page).split(f"\n## {heading}\n")[1].partition("\n## ")[0]

"""What the public headers declare, as the compiler sees it, and what a change to that breaks."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Structs that only Ebb allocates, and so need no struct_size in order to grow.
HANDED_OUT = re.compile(r"ebb_(\w+_info|metadata_entry|function_call)")
MAY_CHANGE = {"macro EBB_VERSION_MINOR"}


@dataclass
class Entry:
    """One record of an object file's DWARF."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: "Entry | None" = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")


@dataclass
class Struct:
    size: int
    fields: dict[str, tuple[int, str]]  # by name: the offset and the type


@dataclass
class Declarations:
    facts: dict[str, str] = field(default_factory=dict)  # as "constant EBB_OK": "0"
    structs: dict[str, Struct] = field(default_factory=dict)


def read_dwarf(compiled: Path) -> list[Entry]:
    entries: dict[int, Entry] = {}
    parents: list[Entry] = []
    dump = subprocess.check_output(["readelf", "--debug-dump=info", compiled], text=True)
    for line in dump.splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            entry = entries[int(start[2], 16)] = Entry(start[3])
            parents[int(start[1]) :] = [entry]
            if len(parents) > 1:
                parents[-2].children.append(entry)
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)", line):
            parents[-1].attributes[attribute[1]] = attribute[2].strip()
    for entry in entries.values():
        if "type" in entry.attributes:
            entry.type = entries[int(entry.attributes["type"].strip("<>"), 16)]
    return list(entries.values())


def spell(entry: Entry | None) -> str:
    """A type, to be read from the right. Ebb's own typedefs are replaced by what they stand for."""
    if entry is None:
        return "void"
    if entry.tag == "base_type" or (entry.tag == "typedef" and not entry.name.startswith("ebb_")):
        return entry.name
    if entry.tag in ("structure_type", "union_type", "enumeration_type"):
        return entry.name or f"{{{', '.join(map(spell, entry.children))}}}"
    inner = spell(entry.type)
    if entry.tag == "subroutine_type":
        return f"{inner} ({', '.join(map(spell, entry.children))})"
    if entry.tag == "array_type":
        bounds = [child.attributes for child in entry.children]
        counts = [int(at.get("count") or int(at["upper_bound"], 0) + 1) for at in bounds]
        return inner + "".join(f"[{count}]" for count in counts)
    if entry.tag == "unspecified_parameters":
        return "..."
    if entry.tag in ("typedef", "member", "formal_parameter"):
        return inner
    return f"{inner} {'*' if entry.tag == 'pointer_type' else entry.tag.removesuffix('_type')}"


def declared_by(include: Path, header: str) -> Declarations:
    """What a program has after `#include <ebb/HEADER>`, from the folder `include`."""

    def compiler(code: str, *options: str | Path) -> str:
        command = ["cc", "-std=c11", "-xc", "-", f"-I{include}", *options]
        return subprocess.check_output(command, input=f"#include <ebb/{header}>\n{code}", text=True)

    found = Declarations()
    text = compiler("", "-E", "-P", "-dD")
    for name, rest in re.findall(r"^#define (EBB_\w+)(.*)", text, re.MULTILINE):
        found.facts[f"macro {name}"] = rest.strip()

    # DWARF leaves out a function that is only declared, but has the type of a pointer to it.
    functions = set(re.findall(r"\b(ebb_\w+)\(", text))
    pointers = "".join(f"__typeof__({name}) *to_{name};\n" for name in functions)
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "header.o")
        compiler(pointers, "-c", "-gdwarf-4", "-fno-eliminate-unused-debug-types", "-o", compiled)
        entries = read_dwarf(compiled)

    for entry in entries:
        name = entry.name
        if entry.tag == "variable" and name.startswith("to_ebb_") and entry.type:
            found.facts[f"function {name.removeprefix('to_')}"] = spell(entry.type.type)
        elif entry.tag == "typedef" and name.startswith("ebb_"):
            found.facts[f"type {name}"] = spell(entry.type)
        elif entry.tag == "enumerator" and name.startswith("EBB_"):
            found.facts[f"constant {name}"] = str(int(entry.attributes["const_value"], 0))
        elif entry.tag == "structure_type" and name.startswith("ebb_") and entry.children:
            fields = {
                member.name: (int(member.attributes["data_member_location"], 0), spell(member))
                for member in entry.children
            }
            found.structs[name] = Struct(int(entry.attributes["byte_size"], 0), fields)
    return found


def struct_faults(name: str, old: Struct, new: Struct) -> Iterator[str]:
    for member, (offset, kind) in old.fields.items():
        if member not in new.fields:
            yield f"field {name}.{member} is gone"
            continue
        new_offset, new_kind = new.fields[member]
        if new_kind != kind:
            yield f"field {name}.{member} was `{kind}`, and is now `{new_kind}`"
        if new_offset != offset:
            yield f"field {name}.{member} was at byte {offset}, and is now at {new_offset}"
    added = {member: at for member, (at, _) in new.fields.items() if member not in old.fields}
    for member, offset in added.items():
        if offset < old.size:
            yield f"field {name}.{member} is new, but at byte {offset} of the released {old.size}"
    may_grow = "struct_size" in old.fields or HANDED_OUT.fullmatch(name)
    if new.size != old.size and not may_grow:
        yield f"struct {name} had {old.size} bytes, and now has {new.size}, but may not grow"


def faults(old: Declarations, new: Declarations) -> Iterator[str]:
    for name, value in old.facts.items():
        if name not in new.facts:
            yield f"{name} is gone"
        elif new.facts[name] != value and name not in MAY_CHANGE:
            yield f"{name} was `{value}`, and is now `{new.facts[name]}`"
    for name, struct in old.structs.items():
        if name in new.structs:
            yield from struct_faults(name, struct, new.structs[name])
        else:
            yield f"struct {name} is gone"


def header_faults(released: Path, current: Path, header: str) -> list[str]:
    """What the include folder `current` breaks for a user of one of `released`'s headers."""
    if not (current / "ebb" / header).exists():
        return [f"header ebb/{header} is gone"]
    return list(faults(declared_by(released, header), declared_by(current, header)))

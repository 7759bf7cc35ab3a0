"""ebb.ini and labels, as people type them and editors save them. Each form gives the clean file's
result, or a message that names the cause."""

import json
import os
import re

import numpy as np
import pytest
from onnx.helper import make_node

from support import ebb, make_model, model_file

MIB = 1 << 20
INI = """\
; A service's settings
[runtime]
backends = ref, simd
threads = 2
replay = no

[passes]
disable = fuse-swish, remove-dead-code

[simd]
winograd = never

[model]
name = café

[memory]
release_after = 250ms
limit = 256M
"""
LABELS = "cat\ncafé\ntide pool\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its output is 2x3, and rises. Each of the file's two passes would remove a node."""
    nodes = [
        make_node("Sigmoid", ["x"], ["gate"]),
        make_node("Mul", ["x", "gate"], ["swish"]),
        make_node("Max", ["swish", "ramp"], ["y"]),
        make_node("Neg", ["x"], ["unused"]),
    ]
    ramp = np.arange(10, 16, dtype=np.float32).reshape(2, 3)
    made = make_model(nodes, {"x": (np.float32, [1])}, ["y"], {"ramp": ramp})
    return model_file(made, tmp_path_factory.mktemp("model"))


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "typed.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


def effect_of(config, model):
    done = ebb("plan", model, "--shape", "1", "--config", config, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    plan = json.loads(done.stdout)
    return plan["limit_bytes"], {step["op"]: step["backend"] for step in plan["steps"]}


def values(form):
    return re.sub(r"= (.*)", form, INI)


def line(old, new):
    assert old in INI
    return INI.replace(old, new)


SAME_SETTINGS = {
    "clean": INI,
    "CRLF": INI.replace("\n", "\r\n"),
    "mixed line ends": INI.replace("\n", "\r\n", 5),
    "doubled CR": INI.replace("\n", "\r\r\n"),
    "no last line end": INI.rstrip(),
    "empty lines": "\n" + INI.replace("\n", "\n\n \t\n"),
    "trailing blanks": INI.replace("\n", " \t\n"),
    "indented": INI.replace("\n", "\n  \t"),
    "no spaces": INI.replace(" = ", "=").replace(", ", ","),
    "aligned": INI.replace(" = ", "\t  =\t"),
    "spaced sections": INI.replace("[", "[ ").replace("]", " ]"),
    "upper case": INI.upper().replace("NEVER", "never"),
    "title case": INI.title().replace("Never", "never"),
    "double quotes": values(r'= "\1"'),
    "single quotes": values(r"= '\1'"),
    "comments after ;": values(r"= \1 ; it's \"a = b\""),
    "comments after #": values(r"= \1\t#note"),
    "comments after quotes": values(r'= "\1"; "note"'),
    "statements": values(r"= \1;"),
    "keys commented out": INI + "# limit = 1K\n  ;limit = 2K\n",
    "marks in quotes": line("café", '"take #2; final"'),
    "trailing comma": line("simd\nthreads", "simd,\nthreads"),
    "a section twice": line("limit = 256M", "[runtime]\nseed = 1\n[memory]\nlimit = 256M"),
    "one name in two sections": INI + "[simd]\nenabled = on\n[onednn]\nenabled = on\n",
    "an empty section": "[debug]\n" + INI,
    "the longest line": ";" * 1000 + "\r\n" + INI,
    "other scripts": line("café", "潮汐 Прилив 88 ℃") + "; a\u00a0note\n",
    "Windows-1252": INI.encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME_SETTINGS)
def test_a_settings_file_gives_the_clean_ones_result(form, model, saved):
    nodes = dict.fromkeys(["Sigmoid", "Mul", "Max", "Neg"], "ref")
    assert effect_of(saved(SAME_SETTINGS[form]), model) == (256 * MIB, nodes)


@pytest.mark.parametrize(
    "size", ["1536 MB", "1536mb", "1536Mi", "1.5GiB", "1.5 g", "1572864 kB", "1610612736 bytes"]
)
def test_a_size_is_read_as_people_write_it(size, model, saved):
    assert effect_of(saved(line("256M", size)), model)[0] == 1536 * MIB


REFUSED_SETTINGS = {
    "byte-order mark": (INI.encode("utf-8-sig"), "line 1: it starts with a byte-order mark"),
    "UTF-16": (INI.encode("utf-16"), "line 1: it has NUL bytes, as UTF-16 has"),
    "UTF-16 LE unmarked": (INI.encode("utf-16-le"), "line 1: it has NUL bytes"),
    "UTF-16 BE unmarked": (INI.encode("utf-16-be"), "line 1: it has NUL bytes"),
    "appended to in UTF-16": (INI.encode() + "[debug]".encode("utf-16"), "line 19: it has NUL"),
    "CR": (INI.replace("\n", "\r"), "line 1: it has a carriage return"),
    "a form feed": ("\f= 1\n" + INI, "line 1: it has a form feed"),
    "a vertical tab": ("; \\\v\n" + INI, "line 1: it has a form feed or a vertical tab"),
    "a long line": (";" * 1001 + "\n" + INI, "line 1: it is longer than 1000 bytes"),
    "a comment's backslash": (line("limit", "; see C:\\ebb\\\nlimit"), "line 18: it ends with a b"),
    "a continued line": (line("swish, ", "swish, \\\n"), "line 8: it ends with a back"),
    "an indented list": (line("swish, ", "constants,\n  "), "line 9: 'remove-dead-code': not"),
    "colons": (INI.replace(" = ", ": "), "line 3: 'backends: ref, simd': not an INI file"),
    "JSON": ('{"memory": {"limit": "256M"}}', "not an INI file"),
    "a comment after //": ("// note\n" + INI, "line 1: '// note': not an INI file"),
    "a section's comment": (line("[memory]", "[memory] ; note"), "line 16: '[memory] ; note': a s"),
    "a key beside its section": ("[memory] limit = 1G", "a section needs a line of its own"),
    "an open section": (line("[memory]", "[memory"), "line 16: '[memory': a section is a name"),
    "no section": ("limit = 1G\n", "line 1: 'limit' comes before any section"),
    "a section left out": (
        line("[memory]\n", ""),
        "line 16: unknown setting 'model.release_after'",
    ),
    "quoted items": (line("ref, simd", '"ref", "simd"'), "one pair goes around the whole"),
    "a unit after the quotes": (line("256M", '"256" M'), "text follows the closing quote"),
    "an open quote": (line("256M", '"256M'), "line 18: 'limit = \"256M': the quote is not closed"),
    "an escape": (line("café", r'"a\tb"'), "cannot have a backslash"),
    "curly quotes": (line("256M", "“256M”"), "line 18: memory.limit is '“256M”', but must be"),
    "a no-break space": (line("256M", "256\u00a0MB"), "it has a no-break space"),
    "a backend's value in capitals": (line("never", "NEVER"), "auto or never, not 'NEVER'"),
    "a list with ;": (line("ref, simd", "ref;simd"), "commas in a list"),
    "a # in a name": (line("café", "take#2"), "line 14: 'name = take#2': ';' or '#' touches"),
    "a key twice": (
        line(", remove", "\nDisable = remove"),
        "line 9: 'Disable = remove-dead-code' r",
    ),
    "the last key twice": (INI + "limit = 1G\n", "line 19: 'limit = 1G' repeats a key"),
    "a key with a dash": (line("release_after", "release-after"), "mean 'memory.release_after'?"),
    "no value": (line("256M", ""), "line 18: memory.limit is '', but must be a size"),
    "a decimal comma": (line("256M", "1,5G"), "is '1,5G', but must be a size such as 256M or 1.5G"),
    "grouped digits": (line("256M", "1,024 MB"), "is '1,024 MB', but must be a size"),
    "a percentage": (line("256M", "50%"), "is '50%', but must be a size"),
    "a time without a unit": (line("250ms", "250"), "is '250', but must be a time such as 1s"),
}


@pytest.mark.parametrize("form", REFUSED_SETTINGS)
def test_a_settings_file_that_could_be_misread_is_refused_with_the_cause(form, saved):
    content, cause = REFUSED_SETTINGS[form]
    done = ebb("plugins", "--config", saved(content))
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert cause in message
    assert "typed.txt" in message or "backend 'simd'" in message


def test_settings_need_a_file_that_can_be_read_twice():
    assert ebb("plugins", "--config", os.devnull).returncode == 0
    done = ebb("plugins", "--config", "/dev/stdin", input=INI)
    assert done.returncode == 2
    assert "must be a regular file" in done.stderr


def classify(model, labels):
    return ebb("run", model, "--backends", "ref", "--top", 6, "--labels", labels, "--json")


SAME_LABELS = {
    "clean": LABELS,
    "CRLF": LABELS.replace("\n", "\r\n"),
    "doubled CR": LABELS.replace("\n", "\r\r\n"),
    "byte-order mark": LABELS.encode("utf-8-sig"),
    "no last line end": LABELS.rstrip(),
    "empty lines at the end": LABELS + "\n\r\n\n",
    "trailing blanks": LABELS.replace("\n", " \t\n"),
    "one for every entry": LABELS * 2,
}


@pytest.mark.parametrize("form", SAME_LABELS)
def test_labels_give_the_clean_files_result(form, model, saved):
    top = json.loads(classify(model, saved(SAME_LABELS[form])).stdout)["top"]
    assert [each["label"] for each in top] == ["tide pool", "café", "cat"] * 2


REFUSED_LABELS = {
    "UTF-16": (LABELS.encode("utf-16"), "line 1 is not UTF-8"),
    "UTF-16 unmarked": (LABELS.encode("utf-16-le"), "line 1 is not UTF-8"),
    "Windows-1252": (LABELS.encode("cp1252"), "line 2 is not UTF-8"),
    "CR": (LABELS.replace("\n", "\r"), "line 1 has a carriage return"),
    "only empty lines": ("\n\n", "it has no labels"),
    "a heading": ("class\n" + LABELS, "4 labels, but the first output has 6 entries, as 2x3"),
    "an empty line": (LABELS.replace("\n", "\n \n", 1), "gives 4 labels"),
    "one short": ("cat\ncafé\n", "gives 2 labels"),
    "on one line": (LABELS.replace("\n", ","), "give one line for each entry"),
}


@pytest.mark.parametrize("form", REFUSED_LABELS)
def test_labels_that_could_be_misread_are_refused_with_the_cause(form, model, saved):
    content, cause = REFUSED_LABELS[form]
    done = classify(model, saved(content))
    assert (done.returncode, done.stdout) == (3, "")
    assert cause in done.stderr

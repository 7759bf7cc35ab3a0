"""ebb conform --plugin passes plugins that keep the rules, and names the rule that others break."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from onnx import helper

import cards
from conformance import write_case
from support import BUILD_DIR, ROOT, ebb, make_model

WHOLE = {"open and close", "exports", "failed open", "load and unload"}
# No model file can hold the first five. The others are random, or too rare for a recipe.
WITHOUT_RECIPES = {
    *("ebb.AdaptivePool", "ebb.Inverse", "ebb.MulticlassNms", "ebb.Proposals", "ebb.SetSlice"),
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"),
    *("RandomUniformLike", "CausalConvWithState", "LinearAttention", "MelWeightMatrix"),
    *("TfIdfVectorizer", "ebb.SampleAxis"),
}


def backend(name):
    return BUILD_DIR / "lib" / "ebb" / f"ebb_{name}.so"


def plugin(name):
    return BUILD_DIR / "tests" / "plugins" / f"{name}.so"


def check(path, *flags) -> dict[str, dict]:
    """Each check's record, by its name."""
    done = ebb("conform", "--plugin", path, *flags, "--json")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    results = [record["result"] for record in report["checks"]]
    counts = [results.count(result) for result in ("passed", "failed", "unchecked")]
    assert counts == [report["passed"], report["failed"], report["unsupported"]]
    assert done.returncode == (1 if report["failed"] else 0), done.stderr
    assert "ref refuses" not in done.stderr  # a faulty recipe
    return {record["name"]: record for record in report["checks"]}


def having(checks, result):
    return {name: record for name, record in checks.items() if record["result"] == result}


def broken(checks):
    return {name: record["rule"] for name, record in having(checks, "failed").items()}


def assert_passes(checks, unchecked=frozenset()):
    assert having(checks, "failed") == {}
    assert having(checks, "unchecked").keys() == unchecked
    assert checks.keys() > WHOLE


def unruly(fault, *flags):
    return check(plugin("unruly"), "--set", f"unruly.fault={fault}", *flags)


def only(*ops):
    return [f"--op={op}" for op in ops]


@pytest.mark.release
@pytest.mark.parametrize("name", ["simd", "onednn"])
def test_a_cpu_backend_passes_with_every_kernel_checked(name):
    assert_passes(check(backend(name)))


@pytest.mark.release
def test_ref_passes_and_so_every_recipe_is_valid():
    assert_passes(check(backend("ref")), WITHOUT_RECIPES)


@pytest.mark.release
def test_cuda_passes_over_its_double_with_every_kernel_checked(monkeypatch):
    cards.use(cards.DOUBLE, monkeypatch)
    assert_passes(check(cards.PLUGIN))


@pytest.mark.parametrize("name", ["simd", "onednn", "cuda"])
def test_a_backends_products_pass_in_every_build(name, monkeypatch):
    cards.use(cards.DOUBLE, monkeypatch)
    assert_passes(check(backend(name), *only("ebb.FusedMatMul", "Softmax")))


@pytest.mark.gpu
def test_cuda_passes_on_a_gpu(monkeypatch):
    cards.use("gpu", monkeypatch)
    assert_passes(check(cards.PLUGIN))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("simd", "simd.instructions=auto"),
        ("simd", "simd.instructions=portable"),
        ("onednn", "runtime.precision=fp32"),
        ("onednn", "runtime.precision=bf16"),
        ("cuda", "runtime.precision=fp32"),
        ("cuda", "runtime.precision=fp16"),
        ("ref", "runtime.threads=2"),
    ],
)
def test_the_backends_pass_on_other_cases_and_settings(name, setting, seed, monkeypatch):
    cards.use(cards.DOUBLE, monkeypatch)
    assert having(check(backend(name), "--seed", seed, "--set", setting), "failed") == {}


@pytest.mark.parametrize("paging", ["yes", "no"])
def test_the_test_device_passes(paging):
    checks = check(plugin("remote"), "--set", f"remote.paging={paging}")
    assert_passes(checks)
    assert checks["MatMul"]["used_workspace_bytes"] == checks["MatMul"]["workspace_bytes"] > 0


@pytest.mark.parametrize(("excess", "rule"), [(1, "guard-bytes"), (-1, "outputs-written")])
def test_a_devices_memory_is_guarded_too(excess, rule):
    checks = check(plugin("remote"), "--set", f"remote.relu_excess={excess}", *only("Relu"))
    assert broken(checks) == {"Relu": rule}


@pytest.mark.parametrize(
    ("fault", "reason"), [("misaligned", "not aligned to"), ("one_row", "byte 0 of row 1 wrong")]
)
def test_a_devices_own_faults_are_named(fault, reason):
    opening = check(plugin("remote"), "--set", f"remote.fault={fault}", *only("Relu"))[
        "open and close"
    ]
    assert opening["rule"] == "device" and reason in opening["reason"]


def test_the_unruly_plugin_passes_without_a_fault():
    checks = unruly("none")
    assert_passes(checks)
    assert checks["Neg"]["cases"] > 8


# The check that fails, its rule, and words of its reason or variation.
FAULTS = {
    "wrong": ("Neg", "results", "values differ"),
    "create_leaks": ("Neg", "leaks", "still held after close"),
    "fails_if_empty": ("Neg", "results", "there is nothing to do"),
    "wrong_channels_last": ("Neg", "layouts", "channels-last"),
    "clears_output_first": ("Neg", "in-place", "with output 0 over input 0"),
    "writes_past_end": ("Neg", "guard-bytes", "4 bytes past the end of its output 0"),
    "writes_before_start": ("Neg", "guard-bytes", "before the start of its output 0"),
    "changes_input": ("Neg", "inputs-unchanged", "changes its input 0"),
    "skips_last": ("Neg", "outputs-written", "leaves 1 of the"),
    "overruns_workspace": ("Neg", "workspace", "past the end of its workspace"),
    "ignores_less_workspace": ("Neg", "workspace", "with its least workspace"),
    "understates_state": ("Neg", "state-bytes", "takes 4 bytes in specialize, but measure gave 3"),
    "run_allocates": ("Neg", "no-allocation", "100 bytes from an ebb_allocator"),
    "run_allocates_for_instance": ("Neg", "no-allocation", "100 bytes from an ebb_allocator"),
    "run_mallocs": ("Neg", "no-allocation", "24 bytes from malloc"),
    "shares_scratch": ("Neg", "concurrency", "on several threads at once"),
    "create_crashes_if_refused": ("Neg", "allocation-failure", "killed by signal 6"),
    "create_leaks_if_refused": ("Neg", "allocation-failure", "from malloc are never freed"),
    "specialize_misreports": ("Neg", "allocation-failure", "not with EBB_ERROR_MEMORY"),
    "open_misreports": ("failed open", "allocation-failure", "not with EBB_ERROR_MEMORY"),
    "open_ignores_refusal": ("failed open", "allocation-failure", "open succeeds although"),
    "destroy_leaks": ("Neg", "leaks", "from malloc are never freed"),
    "close_leaks": ("open and close", "leaks", "still held after close"),
    "stays_mapped": ("load and unload", "unload", "it stays mapped"),
    "adds_nothing": ("open and close", "cases", "it adds no kernel"),
    "declines": ("Neg", "cases", "no kernel at all has been checked"),
    "crashes": ("Neg", "crash", "killed by signal 6"),
    "exits": ("Neg", "crash", "exits with code 0"),
    "open_crashes": ("open and close", "crash", "killed by signal 6"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_breaks_its_rule_and_no_other(fault):
    name, rule, words = FAULTS[fault]
    checks = unruly(fault)
    assert broken(checks) == {name: rule}
    assert words in f"{checks[name]['reason']} {checks[name]['variation']}"


# A statement that allocates, and the function that is named for it.
ALLOCATIONS = {
    "free(calloc(1, 64))": "calloc",
    "void *none = nullptr; free(realloc(none, 64))": "realloc",
    "free(reallocarray(nullptr, 1, 64))": "realloc",
    "free(aligned_alloc(64, 64))": "aligned_alloc",
    "free(memalign(64, 64))": "memalign",
    "void *block; if (!posix_memalign(&block, 64, 64)) free(block)": "posix_memalign",
    "free(strdup(fault))": "strdup",
    "free(strndup(fault, 1))": "strndup",
    "munmap(mmap(nullptr, 64, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 64)": "mmap",
    **{
        f"delete{brackets} new {how} {kind}{count}": "new"
        for brackets, count in (("", ""), ("[]", "[2]"))
        for how in ("", "(std::nothrow)")
        for kind in ("int", "aligned")
    },
}


def test_each_way_to_allocate_is_seen_in_run(tmp_path):
    headers = ("cstdlib", "cstring", "malloc.h", "new", "sys/mman.h")
    lines = [f"#include <{name}>" for name in headers]
    lines += ["struct alignas(64) aligned {};", 'extern "C" void allocate(const char *fault) {']
    lines += [f"if (atoi(fault) == {i}) {{ {text}; }}" for i, text in enumerate(ALLOCATIONS)]
    (tmp_path / "allocate.cc").write_text("\n".join([*lines, "}"]))
    flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-fno-builtin", "-fno-gnu-unique"]
    flags += ["-D_GNU_SOURCE", "-DALSO_IN_RUN=allocate", f"-I{ROOT}/api/include"]
    sources = ["allocate.cc", ROOT / "tests/plugins/unruly.c", "-lstdc++", "-ldl"]
    subprocess.run(["gcc", *flags, *sources, "-o", "mine.so"], cwd=tmp_path, check=True)
    for number, (text, function) in enumerate(ALLOCATIONS.items()):
        checks = check(tmp_path / "mine.so", "--set", f"unruly.fault={number}")
        assert broken(checks) == {"Neg": "no-allocation"}, text
        assert f"bytes from {function} " in checks["Neg"]["reason"], text


@pytest.mark.release
def test_resident_memory_must_be_flat_over_loads():
    checks = unruly("hoards_pages")
    assert broken(checks) == {"load and unload": "unload"}
    assert "resident memory grows" in checks["load and unload"]["reason"]


def test_a_hang_is_a_failure_and_the_other_checks_go_on():
    checks = unruly("hangs", "--patience", 2)
    assert broken(checks) == {"Neg": "hang"}
    assert having(checks, "passed").keys() == WHOLE


def test_another_exported_symbol_is_named():
    checks = check(plugin("unruly_exports"))
    assert broken(checks) == {"exports": "exports"}
    assert " unruly_version" in checks["exports"]["reason"]


@pytest.mark.parametrize("weight_count", [1, pytest.param(200, marks=pytest.mark.release)])
def test_a_large_case_is_run_in_tiles_whatever_its_weights_take(weight_count, tmp_path):
    x, row = np.random.default_rng(0).random((128, 512), np.float32), np.array([0])
    weights = {f"w{i}": np.full((32, 512), i, np.float32) for i in range(weight_count)}
    nodes = [
        helper.make_node("Concat", ["x"] * 6, ["b"], axis=1),
        helper.make_node("Neg", ["b"], ["c"]),
        helper.make_node("ReduceMax", ["c", "axes"], ["y"]),
        *(helper.make_node("Gather", [name, "row"], [f"{name}_row"]) for name in weights),
        helper.make_node("Concat", [f"{name}_row" for name in weights], ["z"], axis=0),
    ]
    model = make_model(nodes, {"x": x, "row": row}, ["y", "z"], {"axes": np.array([1]), **weights})
    expected = [-x.min(1, keepdims=True), np.stack([weight[0] for weight in weights.values()])]
    case = write_case(tmp_path / "large", model, ([x, row], expected))
    assert broken(unruly("trusts_dims_at_load", case)) == {str(case): "tiles"}


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        ("Abs", "it ran none of the"),
        ("Neg", "no case ran 1 of its 2 kernels"),
        ("RandomUniformLike", "there is no recipe for it"),
    ],
)
def test_a_kernel_that_never_ran_is_unchecked(op, reason):
    checks = unruly("none", "--set", f"unruly.other_op={op}")
    assert_passes(checks, {op})
    assert reason in checks[op]["reason"]


def test_asking_only_for_an_op_that_never_runs_fails():
    assert broken(unruly("none", "--set", "unruly.other_op=Abs", *only("Abs"))) == {"Abs": "cases"}


def test_a_case_that_ref_runs_alone_is_unchecked_and_an_empty_one_is_not(tmp_path):
    for op, x in (("Abs", np.ones(2, np.float32)), ("Neg", np.ones(0, np.float32))):
        model = make_model([helper.make_node(op, ["x"], ["y"])], {"x": x}, ["y"])
        write_case(tmp_path / op, model, ([x], [x]))
    assert_passes(unruly("none", tmp_path), {str(tmp_path / "Abs")})


def custom_case(folder, op, x, y, **attributes):
    node = helper.make_node(op, ["x"], ["y"], domain="org.example", **attributes)
    x, y = np.array(x, np.float32), np.array(y, np.float32)
    return write_case(folder, make_model([node], {"x": x}, ["y"]), ([x], [y]))


def test_a_custom_op_needs_a_case_and_is_held_to_it(tmp_path):
    twice, differences = "org.example.Twice", "org.example.Differences"
    assert broken(check(plugin("sample"))) == {twice: "cases", differences: "cases"}
    custom_case(tmp_path / "good" / "twice", "Twice", [1, 2], [1, 2, 3, 6], scale=3.0)
    assert broken(check(plugin("sample"), tmp_path / "good")) == {differences: "cases"}

    bad = custom_case(tmp_path / "bad", "Differences", [1, 2, 4], [1, 3])
    checks = check(plugin("sample"), tmp_path / "good", bad)
    assert broken(checks) == {str(bad): "results"}
    assert checks[str(bad)]["step"] == f"{differences} float32[3] -> float32[2]"
    assert having(checks, "unchecked").keys() == {differences}

    custom_case(tmp_path / "good" / "differences", "Differences", [1, 2, 4], [1, 2])
    assert_passes(check(plugin("sample"), tmp_path / "good"))


def test_a_custom_op_that_has_no_kernel_fails():
    checks = check(plugin("sample"), "--set", "sample.fault=no_kernel")
    assert broken(checks)["org.example.Twice"] == "cases"


def test_a_case_that_does_not_load_fails(tmp_path):
    case = custom_case(tmp_path / "case", "Missing", [1], [1])
    checks = check(plugin("unruly"), case)
    assert broken(checks) == {str(case): "cases"}
    assert "org.example.Missing" in checks[str(case)]["reason"]


def test_cases_alone_take_a_plugin_from_the_settings(tmp_path):
    case = custom_case(tmp_path / "case", "Twice", [1], [1, 2], scale=2.0)
    done = ebb("conform", case, "--set", f"runtime.plugins={plugin('sample')}")
    assert (done.returncode, done.stdout) == (0, "1 passed, 0 failed, 0 unsupported\n")


def test_the_seed_decides_the_cases():
    cases = [unruly("wrong", "--seed", seed)["Neg"]["case"] for seed in (0, 0, 1, 2)]
    assert cases[0] == cases[1]
    assert len(set(cases)) > 1


def test_the_manual_shows_what_a_failure_prints_and_lists_every_rule():
    manual = (ROOT / "docs" / "conformance.md").read_text()
    done = ebb("conform", "--plugin", plugin("unruly"), "--set", "unruly.fault=skips_last")
    assert done.stdout in manual
    source = (ROOT / "tools" / "ebb" / "conform" / "board.c").read_text()
    assert re.findall(
        r"^\| `([a-z-]+)` \|", manual.split("## Rules")[1].split("\n## ")[0], re.M
    ) == (re.findall(r'\[RULE_\w+\] = "(.*)"', source))


def test_a_bare_file_name_is_in_the_working_folder(tmp_path):
    shutil.copy(plugin("unruly"), tmp_path / "mine.so")
    assert ebb("conform", "--plugin", "mine.so", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ([], 2, "DIR... is missing"),
        (["--op", "Neg"], 2, "name one plugin to check"),
        (["--plugin", "a.so", "--plugin", "b.so"], 2, "name one plugin to check"),
        (["--plugin", "a,b.so"], 2, "has a comma"),
        (["--plugin", plugin("unruly"), "--op", "Negg"], 2, "did you mean 'Neg'?"),
        (["--plugin", plugin("unruly"), "--set", "unruly.falt=1"], 2, "unruly.falt"),
        (["--plugin", plugin("unruly"), "--disable-backend", "unruly"], 5, "disabled"),
        (["--plugin", plugin("unruly"), "no/such/folder"], 3, "no/such/folder"),
        (["--plugin", plugin("missing")], 5, "No such file"),
        (["--plugin", plugin("no_entry")], 5, "does not export ebb_plugin_entry"),
        (["--plugin", plugin("other_abi")], 5, "rebuild it"),
        (
            ["--plugin", plugin("sample"), "--set", "sample.fault=no_hardware"],
            5,
            "no such hardware",
        ),
    ],
)
def test_what_cannot_be_checked_is_an_error(flags, code, message):
    done = ebb("conform", *flags)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr


def test_the_relay_is_not_offered_as_a_backend():
    assert (BUILD_DIR / "lib" / "ebb" / "conform_relay.so").exists()
    assert "relay" not in ebb("plugins").stdout.replace(str(BUILD_DIR), "")

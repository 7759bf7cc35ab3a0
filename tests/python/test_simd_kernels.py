"""The simd backend's results, on each instruction set, against the reference backend's."""

import functools
import platform
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

import geometries
import simd_geometries
import support
from geometries import ACTIVATIONS, Cases, add_convolution


def instruction_sets():
    """Those of this CPU, narrowest first."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512dq", "avx512vl"}}
    wider = [name for name in needs if platform.machine() == "x86_64" and needs[name] <= flags]
    return ["portable", *wider]


SETS = instruction_sets()
# `static`: the model states its inputs' sizes.
Setup = namedtuple("Setup", "instructions threads static passes workspace")
SETUPS = [Setup(name, 1 + index, index != 1, True, None) for index, name in enumerate(SETS)]
SETUPS += [Setup(SETS[-1], 7, False, False, "24K")]

# Tighter than for whole models: one wrong element among many must not pass.
closely = functools.partial(support.assert_matches, relative=1e-5)


def flags_of(setup):
    flags = ["--backends", "simd", "--threads", setup.threads]
    flags += ["--set", f"simd.instructions={setup.instructions}"]
    flags += ["--workspace-limit", setup.workspace] if setup.workspace else []
    return flags if setup.passes else [*flags, "--no-passes"]


def check(cases, folder, ops, setup=SETUPS[-2], backend="simd"):
    return cases.compare(folder, ops, backend, *flags_of(setup), match=closely)[0]


@pytest.fixture(params=SETUPS, ids=lambda setup: "-".join(map(str, setup)))
def setup(request):
    return request.param


@pytest.fixture
def cases(setup):
    return Cases(100 + SETUPS.index(setup), setup.static)


@pytest.fixture
def roomy(setup):
    """For kernels whose least workspace is above the tight limit."""
    return setup._replace(workspace=setup.workspace and "160K")


def test_convolutions_of_any_geometry(cases, setup, tmp_path):
    geometries.convolutions(cases)
    ran = check(cases, tmp_path, {"Conv"}, setup)
    assert ("ebb.FusedConv" in ran) == setup.passes


def test_convolutions_that_are_cut_into_many_items(cases, setup, tmp_path):
    simd_geometries.large_convolutions(cases)
    check(cases, tmp_path, {"Conv"}, setup)


def test_depthwise_convolutions(cases, setup, tmp_path):
    simd_geometries.depthwise_convolutions(cases)
    check(cases, tmp_path, {"Conv"}, setup)


def test_convolutions_that_suit_winograd(cases, setup, tmp_path):
    simd_geometries.winograd_convolutions(cases)
    check(cases, tmp_path, {"Conv"}, setup)


def test_transposed_convolutions_of_any_geometry(cases, roomy, tmp_path):
    geometries.transposed_convolutions(cases)
    simd_geometries.tiling_transposed_convolutions(cases)
    ran = check(cases, tmp_path, {"ConvTranspose"}, roomy)
    assert ("ebb.FusedConvTranspose" in ran) == roomy.passes


def test_matrix_products_in_every_form(cases, setup, tmp_path):
    geometries.products_with_a_constant(cases)
    geometries.batched_products(cases)
    geometries.gemms(cases)
    simd_geometries.deep_products(cases)
    ran = check(cases, tmp_path, {"Gemm", "MatMul"}, setup)
    assert ("ebb.FusedMatMul" in ran) == setup.passes


def test_pooling_windows_and_divisors(cases, setup, tmp_path):
    geometries.poolings(cases)
    simd_geometries.dilated_and_global_poolings(cases)
    check(cases, tmp_path, {"MaxPool", "AveragePool", "GlobalAveragePool"}, setup)


def test_softmax_and_normalisations(cases, setup, tmp_path):
    geometries.ops_along_rows(cases)
    simd_geometries.normalisations(cases)
    ops = {node.op_type for node in cases.nodes}
    cases.compare(tmp_path, ops, "simd", *flags_of(setup))


def test_attention(cases, roomy, tmp_path):
    simd_geometries.attentions(cases)
    check(cases, tmp_path, {"Attention"}, roomy)


def test_a_boolean_mask_hides_keys_that_are_not_finite(tmp_path):
    cases = Cases()
    for mask in ([[1, 0, 1, 0]], [[1, 0, 1, 0], [1, 0, 0, 0]]):
        queries, keys, values = (cases.normal((1, 1, tokens, 3)) for tokens in (2, 4, 4))
        keys[0, 0, 1], keys[0, 0, 3] = np.nan, np.inf
        inputs = [cases.value(x) for x in (queries, keys, values)]
        cases.add("Attention", *inputs, simd_geometries.typed_input(cases, np.array(mask, bool)))
    check(cases, tmp_path, {"Attention"})


def test_recurrent_cells(cases, roomy, tmp_path):
    simd_geometries.recurrences(cases)
    check(cases, tmp_path, {"RNN", "GRU", "LSTM"}, roomy)


def test_resizing_transposing_and_joining(cases, roomy, tmp_path):
    simd_geometries.resizes(cases)
    simd_geometries.transposes(cases)
    simd_geometries.concatenations(cases)
    check(cases, tmp_path, {"Resize", "Transpose", "Concat"}, roomy)


def test_arithmetic_broadcasts_in_either_layout(cases, setup, tmp_path):
    simd_geometries.broadcasts(cases)
    check(cases, tmp_path, {"Add", "Sub", "Mul", "Div", "PRelu"}, setup)


def test_chains_of_elementwise_ops(cases, setup, tmp_path):
    simd_geometries.chains(cases)
    ran = check(cases, tmp_path, set(), setup)
    assert ran["ebb.FusedElementwise"] >= (len(cases.outputs) if setup.passes else 0)


def test_each_element_of_an_activation_is_accurate(cases, setup, tmp_path):
    tiny = np.geomspace(1e-30, 1, 400)
    special = [0, np.nan, np.inf, 88, 89, 1e10, -88, -89, -1e10]
    x = np.concatenate([np.linspace(-30, 30, 4001), tiny, -tiny, special])
    for activation in ACTIVATIONS:
        cases.outputs[cases.activate(cases.value(x), activation)] = str(activation)

    def match(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=2e-7)
        near_zero = np.abs(x) < 0.5
        np.testing.assert_allclose(actual[near_zero], expected[near_zero], rtol=1e-6)

    cases.compare(tmp_path, {op for op, _ in ACTIVATIONS}, "simd", *flags_of(setup), match=match)


def test_every_activation_is_fused_with_its_scale_and_shift(cases, setup, tmp_path):
    def finish(y, activation):
        y = cases.node("Mul", cases.activate(y, activation), cases.value(-1.5, constant=True))
        return cases.node("Add", cases.value([0.25], constant=True), y)

    for activation in ACTIVATIONS:
        for group, weights in [(1, (9, 20, 1, 1)), (20, (20, 1, 3, 3))]:
            x = cases.value(cases.normal((1, 20, 6, 11), 2))
            weights = cases.value(cases.normal(weights, 0.3), constant=True)
            ending = functools.partial(finish, activation=activation)
            cases.add("Conv", x, weights, group=group, finish=ending)
    ran = check(cases, tmp_path, {"Conv"}, setup)
    assert (ran.keys() == {"ebb.FusedConv", "ebb.Reorder"}) == setup.passes


def test_empty_inputs_still_fill_the_output(cases, setup, tmp_path):
    geometries.layers_with_empty_inputs(cases)
    simd_geometries.more_empty_inputs(cases)
    check(
        cases,
        tmp_path,
        {node.op_type for node in cases.nodes} - {"Neg", "Add"} - {op for op, _ in ACTIVATIONS},
        setup,
    )


def outputs_of(cases, folder, *flags):
    path = support.model_file(cases.model(), folder)
    return support.run_ebb(path, cases.inputs, "--backends", "simd", *flags).outputs


def test_no_result_depends_on_the_number_of_threads(tmp_path):
    cases = Cases()
    simd_geometries.winograd_convolutions(cases)
    simd_geometries.deep_products(cases)
    simd_geometries.dilated_and_global_poolings(cases)
    alone = outputs_of(cases, tmp_path, "--threads", 1)
    for one, many in zip(alone, outputs_of(cases, tmp_path, "--threads", 6), strict=True):
        np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize("limit", ["256K", "384K", "512K", "640K", "768K"])
def test_threads_do_not_decide_whether_winograd_fits_a_limit(limit, tmp_path):
    cases = Cases()
    for size, channels in [(20, 64), (24, 96), (28, 128)]:
        add_convolution(cases, [size, size], [3, 3], (1, channels, channels), pads=1)
    alone, shared = (
        outputs_of(cases, tmp_path, "--workspace-limit", limit, "--threads", threads)
        for threads in (1, 8)
    )
    for one, many in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize("flags", [("--set", "simd.winograd=never"), ("--workspace-limit", "8K")])
def test_winograd_gives_way_to_a_setting_or_a_limit(flags, tmp_path):
    """Direct convolution is exact on small whole numbers, and Winograd's method is not."""
    cases = Cases()
    for sizes, kernel in [((24, 24), (3, 3)), ((900,), (5,)), ((900,), (11,))]:
        x = cases.value(cases.between(-8, 8, (1, 64, *sizes)))
        weights = cases.value(cases.between(-8, 8, (64, 64, *kernel)), constant=True)
        cases.add("Conv", x, weights, auto_pad="SAME_UPPER")
    for fast, exact in zip(
        outputs_of(cases, tmp_path), outputs_of(cases, tmp_path, *flags), strict=True
    ):
        assert (exact == exact.round()).all()
        assert (fast != exact).any()
        closely(fast, exact)


def test_a_residual_that_is_also_the_input_is_not_overwritten(tmp_path):
    cases = Cases()
    for op, shape, weights, window in [
        ("Conv", (1, 40, 20, 20), (40, 40, 3, 3), {"pads": [1] * 4}),
        ("Conv", (1, 21, 20, 20), (21, 1, 3, 3), {"pads": [1] * 4, "group": 21}),
        ("MatMul", (50, 500), (500, 500), {}),
    ]:
        weights = cases.value(cases.normal(weights, 0.1), constant=True)
        x = cases.node(op, cases.value(cases.normal(shape)), weights, **window)
        y = cases.node("Add", cases.node(op, x, weights, **window), x)
        cases.outputs[cases.node("Neg", y)] = op
    assert "Add" not in check(cases, tmp_path, {"Conv", "MatMul"})


def test_what_it_has_no_kernel_for_goes_to_the_next_backend(tmp_path):
    cases = Cases()
    x = cases.value(cases.normal((1, 4, 6, 6)))
    cases.add("Conv", x, cases.value(cases.normal((4, 4, 3, 3))))
    cases.add("Conv", x, cases.value(cases.normal((4, 4, 1, 1)), True), strides=[1 << 30, 1])
    cases.add("Softmax", x, axis=1)
    cases.add("LayerNormalization", x, cases.value(cases.normal((6, 1))), axis=2)
    cases.add("Attention", x, x, x, softcap=2.0)
    weights = cases.value(cases.normal((1, 3, 3)), constant=True)
    cases.add(
        "RNN", cases.value(cases.normal((5, 2, 3))), weights, weights, hidden_size=3, clip=1.0
    )
    check(cases, tmp_path, {node.op_type for node in cases.nodes}, backend="ref")


def test_the_widest_instruction_set_is_the_default(tmp_path):
    cases = Cases()
    add_convolution(cases, [4], [1], (1, 2, 2), pads=0)
    _, log = cases.compare(tmp_path, {"Conv"}, "simd", "--backends", "simd", "--verbose")
    assert f"using {SETS[-1]} instructions" in log


@pytest.mark.release
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates older x86 processors")
@pytest.mark.parametrize(
    ("cpu", "widest", "lacking"), [("Nehalem", "portable", "avx2"), ("Haswell", "avx2", "avx512")]
)
def test_the_binary_runs_on_an_older_cpu(cpu, widest, lacking, tmp_path):
    cases = Cases()
    add_convolution(cases, [20, 20], [3, 3], (1, 32, 32), pads=1)
    simd_geometries.chains(cases)
    simd_geometries.normalisations(cases)
    path = support.model_file(cases.model(), tmp_path)
    command = ["qemu-x86_64", "-cpu", cpu, support.COMMAND, "run", path, "-o", tmp_path]
    command += [*support.input_flags(cases.inputs, tmp_path), "--verbose"]

    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"using {widest} instructions" in done.stderr
    for index, expected in enumerate(outputs_of(cases, tmp_path)):
        support.assert_matches(np.load(tmp_path / f"output_{index}.npy"), expected)

    command += ["--set", f"simd.instructions={lacking}"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode > 0
    assert f"{lacking}, which this CPU lacks: its widest set is {widest}" in refused.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is slow on subnormal numbers")
def test_subnormal_numbers_are_zero_in_a_product_and_not_after_it(tmp_path):
    cases = Cases()
    x = cases.value(np.full((1, 4), 1e-40))
    zeros = cases.node("MatMul", x, cases.value(np.eye(4), constant=True))
    cases.outputs[zeros] = "product"
    cases.outputs[cases.node("Add", zeros, x)] = "sum"
    product, total = outputs_of(cases, tmp_path, "--threads", 1)
    assert not product.any()
    assert (total == np.float32(1e-40)).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("simd.instructions=sse9", "must be auto, avx512, avx2 or portable, not 'sse9'"),
        ("simd.winograd=sometimes", "must be auto or never, not 'sometimes'"),
    ],
)
def test_a_bad_setting_is_named(setting, message, tmp_path):
    cases = Cases()
    cases.add("Relu", cases.value([1]))
    done = support.ebb("inspect", support.model_file(cases.model(), tmp_path), "--set", setting)
    assert done.returncode != 0
    assert message in done.stderr

"""The onnx package's own cases, all of them, on each backend."""

from conformance import SUITE, conform, reasons

KINDS = ("node", "pytorch-converted", "pytorch-operator", "simple")

# Their stored outputs come from NumPy's random generator.
RANDOM = {
    *("test_bernoulli", "test_bernoulli_double", "test_bernoulli_seed"),
    *("test_bernoulli_expanded", "test_bernoulli_double_expanded", "test_bernoulli_seed_expanded"),
    *("test_training_dropout", "test_training_dropout_mask"),
    *("test_training_dropout_default", "test_training_dropout_default_mask"),
}
# Where the answer is 0, their stored outputs have a float32 transform's rounding error of 2e-7.
NOISY = {"test_dft_inverse", "test_dft_inverse_opset19"}


def test_no_case_is_wrong(backend):
    for kind in KINDS:
        cases = conform(SUITE / kind, "--backends", backend)
        wrong = reasons(cases, "failed")
        assert {name: why for name, why in wrong.items() if name not in RANDOM | NOISY} == {}
    noisy = [SUITE / "node" / name for name in NOISY]
    assert reasons(conform(*noisy, "--backends", backend, "--atol", "1e-6")) == {}

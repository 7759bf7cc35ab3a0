"""Fourier transforms against NumPy's, and the windows and filter banks that go with them."""

from itertools import product

import numpy as np
from onnx import TensorProto

import support
from single_ops import BFLOAT16, case, check, check_refusals, free_dims, free_rank, normal

F32, I64 = np.float32, np.int64


def numbers(parts):
    return parts[..., 0] + (1j * parts[..., 1] if parts.shape[-1] == 2 else 0)


def parts_of(values):
    return np.stack([values.real, values.imag] if np.iscomplexobj(values) else [values], -1)


# NumPy's function, the attributes, and the parts of each input number.
FORMS = [
    (np.fft.fft, {}, 1),
    (np.fft.fft, {}, 2),
    (np.fft.ifft, {"inverse": 1}, 1),
    (np.fft.ifft, {"inverse": 1}, 2),
    (np.fft.rfft, {"onesided": 1}, 1),
    (np.fft.irfft, {"onesided": 1, "inverse": 1}, 2),
]


def test_every_length_is_transformed_to_float64s_precision(tmp_path):
    """Small radices, primes that take a convolution, and mixtures of them."""
    lengths = [*range(1, 41), 64, 74, 128, 400, 31 * 31, 37 * 37, 2 * 3 * 5 * 7 * 11, 200_003]
    signals = [normal(1, length, 2, dtype=float) for length in lengths]
    cases = [case("DFT", x).gives(parts_of(np.fft.fft(numbers(x)))) for x in signals]
    check(tmp_path, cases, rtol=0, atol=1e-11)


def test_each_form_takes_any_axis_and_cuts_or_pads_to_its_length(tmp_path):
    cases = []
    for (function, form, parts), axis, length in product(FORMS, [0, -3, 2], [None, 1, 4, 37]):
        x = normal(3, 6, 5, parts, dtype=float)
        wanted = parts_of(function(numbers(x), length, axis % 4))
        stated = length and np.int32(length)
        declare = free_dims if axis else np.shape
        cases.append(case("DFT", x, stated, I64(axis), declare=declare, **form).gives(wanted))
        cases.append(case("DFT", x, stated, opset=17, axis=axis, **form).gives(wanted))
    check(tmp_path, cases, rtol=0, atol=1e-12)


def test_the_default_axis_changed_in_opset_20(tmp_path):
    x = normal(2, 3, 4, 2)
    cases = [
        case("DFT", x, opset=opset).gives(F32(parts_of(np.fft.fft(numbers(x), axis=axis))))
        for opset, axis in ((19, 1), (20, 2))
    ]
    check(tmp_path, cases)


def test_transforms_take_narrow_types_and_empty_tensors(tmp_path):
    x = np.array([[1.0], [2], [3], [5]])
    wanted = parts_of(np.fft.fft(numbers(x)))
    cases = [case("DFT", x.astype(t)).gives(wanted.astype(t)) for t in (np.float16, BFLOAT16)]
    cases += [
        case("DFT", normal(0, 4, 1)).gives(normal(0, 4, 2)),
        case("DFT", normal(2, 0, 1)).gives(normal(2, 0, 2)),
        case("DFT", normal(2, 0, 1), I64(3)).gives(np.zeros((2, 3, 2), F32)),
        case("STFT", normal(0, 8, 1), I64(2), None, I64(4)).gives(normal(0, 3, 3, 2)),
    ]
    check(tmp_path, cases)


def test_stft_transforms_each_whole_frame(tmp_path):
    cases = []
    for parts, (step, length), windowed, stated, onesided in product(
        [1, 2], [(160, 400), (500, 37), (1, 1100)], [0, 1], [0, 1], [0, 1]
    ):
        x = normal(2, 1101, parts, dtype=float)
        length = length if windowed or stated else 1101
        window = normal(length, dtype=float) if windowed else None
        frames = np.lib.stride_tricks.sliding_window_view(numbers(x), length, 1)[:, ::step]
        spectra = np.fft.fft(frames * (window if windowed else 1))
        wanted = parts_of(spectra[..., : length // 2 + 1] if onesided else spectra)
        rest = (I64(step), window, I64(length) if stated else None)
        cases.append(case("STFT", x, *rest, onesided=onesided).gives(wanted))
        if parts == 1:
            flat = case(
                "STFT", x[..., 0], *rest, onesided=onesided, constants=[1], declare=free_dims
            )
            cases.append(flat.gives(wanted))
    check(tmp_path, cases, rtol=0, atol=1e-11)


def test_a_spectrogram_is_the_same_whatever_the_threads_and_workspace():
    one = case("STFT", normal(1, 16000, 1), I64(160), normal(401), constants=[1, 2])
    alone, shared, cramped = (
        support.run_ebb(one.model, one.inputs, *flags).outputs[0]
        for flags in (
            ["--threads", 1],
            ["--threads", 3],
            ["--threads", 3, "--workspace-limit", "40K"],
        )
    )
    assert alone.any() and (alone == shared).all() and (alone == cramped).all()


def test_windows_and_mel_matrices_match_onnx_runtime(tmp_path):
    cases = [
        case(op, I64(size), periodic=periodic, output_datatype=dtype).as_in_onnx_runtime()
        for op, size, periodic, dtype in product(
            ["HannWindow", "HammingWindow", "BlackmanWindow"],
            [0, 2, 401],
            [0, 1],
            [TensorProto.FLOAT, TensorProto.DOUBLE],
        )
    ]
    for sizes, edges in [
        ((80, 400, 16000), (0, 8000)),
        ((5, 63, 8000), (125, 3800)),
        ((3, 8, 100), (30, 30)),
    ]:
        cases.append(case("MelWeightMatrix", *I64(sizes), *F32(edges)).as_in_onnx_runtime())
    check(tmp_path, cases)


def test_bad_signals_and_sizes_are_refused(tmp_path):
    real, pairs, two = normal(1, 8, 1), normal(1, 8, 2), I64(2)
    sizes = I64([4, 16, 8000])
    check_refusals(
        tmp_path,
        {
            "1 (real) or 2 (complex)": case("DFT", normal(1, 8, 3), declare=free_rank),
            "1 (real) for a one-sided transform": case("DFT", pairs, onesided=1),
            "2 (complex) for a one-sided inverse": case("DFT", real, onesided=1, inverse=1),
            "too short for a one-sided": case("DFT", pairs[:, :1], onesided=1, inverse=1),
            "axis must not be the last": case("DFT", real, None, I64(-1)),
            "axis 3 is out of range": case("DFT", real, opset=17, axis=3),
            "dft_length must be from 1": case("DFT", real, I64(0)),
            "but is 9223372036854775807": case("DFT", real, I64(2**63 - 1)),
            "frame_step must be from 1": case("STFT", real, I64(0)),
            "8 samples is shorter than a frame of 9": case("STFT", real, two, normal(9)),
            "the window must have shape 2": case("STFT", real, two, normal(4), two),
            "at least one sample": case("STFT", real, two, normal(0)),
            "size must be from 0": case("HannWindow", I64(-1)),
            "must be a number": case("HannWindow", two, output_datatype=TensorProto.BOOL),
            "0 and 4001 Hz": case("MelWeightMatrix", *sizes, F32(0), F32(4001)),
            "nan and 10 Hz": case("MelWeightMatrix", *sizes, F32(np.nan), F32(10)),
        },
    )

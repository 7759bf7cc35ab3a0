"""RNN, GRU and LSTM."""

from itertools import product

import numpy as np
from onnx import helper

import support
from single_ops import BFLOAT16, case, check, check_refusals, free_dims, free_rank, normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def operands(op, direction="forward", lengths=None, steps=5, batch=3, inputs=4, hidden=6):
    """X, W, R, B, sequence_lens and initial_h; for LSTM also initial_c and P."""
    count, rows = DIRECTIONS[direction], GATES[op] * hidden
    found = [
        normal(steps, batch, inputs),
        normal(count, rows, inputs) / np.float32(inputs**0.5),
        normal(count, rows, hidden) / np.float32(2 * hidden**0.5),
        normal(count, 2 * rows) / 2,
        None if lengths is None else np.int32(lengths),
        normal(count, batch, hidden),
    ]
    return found + ([found[5][..., ::-1].copy(), normal(count, 3 * hidden)] if op == "LSTM" else [])


def recurrent(op, given=None, **attributes):
    given = given or operands(op, attributes.get("direction", "forward"))
    attributes.setdefault("hidden_size", given[2].shape[-1])
    return case(op, *given, outputs=3 if op == "LSTM" else 2, **attributes)


def test_each_direction_stops_at_each_sequences_length(tmp_path):
    cases = []
    for op, direction in product(GATES, DIRECTIONS):
        for lengths in (None, [5, 2, 1], [3, 0, 4]):
            given = operands(op, direction, lengths)
            cases.append(recurrent(op, given, direction=direction, declare=free_dims))
        cases.append(recurrent(op, given[:3], direction=direction, constants=(1, 2), opset=7))
        large = operands(op, direction, inputs=1100, hidden=37)
        cases.append(recurrent(op, large, direction=direction, declare=free_rank))
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], "--threads", 3, **CLOSE)


def test_clipping_and_the_variants_of_the_gates(tmp_path):
    cases = [recurrent(op, clip=0.4) for op in GATES]
    cases += [recurrent("GRU", linear_before_reset=1, direction="bidirectional")]
    cases += [recurrent("LSTM", input_forget=1)]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], **CLOSE)


def test_alphas_and_betas_go_to_the_activations_that_take_them(tmp_path):
    plain = ["Relu", "Sigmoid", "softsign", "Softplus", "LeakyRelu", "HardSigmoid", "Elu"]
    cases = [recurrent("GRU", activations=["Sigmoid", name]) for name in plain]
    cases += [
        recurrent("GRU", activations=["Sigmoid", "ThresholdedRelu"], activation_alpha=[0.3]),
        recurrent("RNN", activations=["Relu", "Relu"]),
        recurrent(
            "LSTM",
            direction="bidirectional",
            activations=["HardSigmoid", "Tanh", "LeakyRelu", "Sigmoid", "ScaledTanh", "Affine"],
            activation_alpha=[0.3, 0.2, 0.8, 0.5],
            activation_beta=[0.4, 0.7, -0.1],
        ),
    ]
    check(tmp_path, [one.as_in_onnx_runtime() for one in cases], **CLOSE)


def test_batch_first_is_the_same_with_axes_swapped(tmp_path):
    cases = []
    for op in GATES:
        given = operands(op, "bidirectional", [5, 2, 4])
        y, *states = recurrent(op, given, direction="bidirectional").as_in_onnx_runtime().expected
        swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(given)]
        one = recurrent(op, swapped, direction="bidirectional", layout=1)
        cases.append(one.gives(y.transpose(2, 0, 1, 3), *(x.swapaxes(0, 1) for x in states)))
    check(tmp_path, cases, **CLOSE)


def test_each_float_type_and_the_first_opset(tmp_path):
    for dtype, tolerance in ((np.float64, 1e-5), (np.float16, 2e-3), (BFLOAT16, 2e-2)):
        cases = []
        for op in GATES:
            given = [x if x is None else x.astype(dtype) for x in operands(op)]
            widened = [x if x is None else x.astype(np.float32) for x in given]
            expected = recurrent(op, widened).as_in_onnx_runtime().expected
            one = recurrent(op, given, opset=6, output_sequence=1)
            cases.append(one.gives(*(x.astype(dtype) for x in expected)))
        check(tmp_path / np.dtype(dtype).name, cases, rtol=tolerance, atol=tolerance)


def test_any_output_may_be_left_out():
    given = dict(zip("xwr", operands("LSTM"), strict=False))
    wanted = [["", "h"], ["", "", "c"], ["y", "", "c2"], ["y2"]]
    nodes = [helper.make_node("LSTM", given, outputs, hidden_size=6) for outputs in wanted]
    model = support.make_model(nodes, given, ["h", "c", "y", "c2", "y2"])
    for flags in ([], ["--no-passes"]):
        actual = support.run_ebb(model, given, *flags).outputs
        support.assert_matches(actual, support.run_ort(model, given))


def test_no_steps_end_in_a_state_of_zeros(tmp_path):
    state = np.zeros((1, 3, 6), np.float32)
    check(tmp_path, [recurrent("GRU", operands("GRU", steps=0)).gives(normal(0, 1, 3, 6), state)])


def test_bad_operands_are_refused_with_their_cause(tmp_path):
    def with_operand(index, value):
        given = operands("LSTM")
        given[index] = value
        return recurrent("LSTM", given, hidden_size=6, declare=free_rank)

    check_refusals(
        tmp_path,
        {
            "X must have rank 3": with_operand(0, normal(5, 4)),
            "W must have shape 1x24x4": with_operand(1, normal(1, 24, 5)),
            "R must have shape 1x24x6": with_operand(2, normal(1, 18, 6)),
            "B must have shape 1x48": with_operand(3, normal(1, 24)),
            "sequence_lens must have shape 3": with_operand(4, np.int32([1, 1])),
            "from 0 to 5, not 6": with_operand(4, np.int32([1, 6, 1])),
            "from 0 to 5, not -1": with_operand(4, np.int32([1, 1, -1])),
            "initial_h must have shape 1x3x6": with_operand(5, normal(1, 2, 6)),
            "initial_c must have shape 1x3x6": with_operand(6, normal(3, 6)),
            "P must have shape 1x18": with_operand(7, normal(1, 6)),
            "R must have shape 1x7x7": recurrent("RNN", hidden_size=7),
            "hidden_size is negative": recurrent("RNN", hidden_size=-1),
            "R must have shape 2x6x6": recurrent("RNN", operands("RNN"), direction="bidirectional"),
            "direction 'up'": recurrent("RNN", operands("RNN"), direction="up"),
            "layout": recurrent("RNN", layout=2),
            "clip must be above 0": recurrent("RNN", clip=-1.0),
            "activation 'Gelu' is not supported": recurrent("RNN", activations=["Gelu"]),
            "must have 3 entries, but has 2": recurrent("LSTM", activations=["Tanh"] * 2),
            "must have 2 entries, but has 9": recurrent("GRU", activations=["Tanh"] * 9),
            "'activations' has the wrong type": recurrent("GRU", activations=[0, 1]),
        },
    )

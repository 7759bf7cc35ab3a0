"""Attention, RotaryEmbedding, LinearAttention and CausalConvWithState."""

from itertools import product

import numpy as np

import support
from single_ops import BFLOAT16, case, check, check_refusals, free_dims, free_rank, normal

CLOSE = {"rtol": 1e-4, "atol": 1e-5}
Q, K, V = normal(2, 6, 5, 20), normal(2, 2, 7, 20), normal(2, 2, 7, 9)
PAST = (normal(2, 2, 3, 20), normal(2, 2, 3, 9))


def packed(x):
    """With all heads on the last axis."""
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def attention(*operands, outputs=1, **attributes):
    return case("Attention", *operands, opset=24, outputs=outputs, **attributes)


def test_attention_combines_masks_past_and_grouped_heads(tmp_path):
    cases = []
    for past, causal in product([(None, None), PAST], [0, 1]):
        keys = 7 if past[0] is None else 10
        options = {"is_causal": causal, "outputs": 3}
        for mask in (None, normal(5, keys), normal(2, 1, 5, keys), normal(6, 5, keys - 2)):
            cases.append(attention(Q, K, V, mask, *past, declare=free_dims, **options))
        heads = {"q_num_heads": 6, "kv_num_heads": 2, "scale": 0.1, "softcap": 1.5}
        cases.append(attention(*map(packed, (Q, K, V)), None, *past, **heads, **options))
    cases += [attention(Q, K, V, normal(*shape) > -0.7) for shape in [(7,), (2, 1, 1, 7)]]
    cases += [
        attention(Q, K, V, normal(2, 1, 5, 7), None, None, np.int64([7, 2]), declare=free_rank)
    ]
    long = (normal(1, 2, 70, 16), normal(1, 1, 1500, 16), normal(1, 1, 1500, 8), normal(70, 1500))
    cases += [attention(*long), attention(*(normal(1, 1, n, 1100) for n in (2, 3, 3)))]
    check(tmp_path, [one.as_in_reference() for one in cases], "--threads", 3, **CLOSE)


def test_a_mask_of_one_column_broadcasts_in_opset_23_and_is_padded_after(tmp_path):
    cases = []
    for column in (normal(2, 1, 5, 1), np.ones((5, 1), bool)):
        whole = attention(Q, K, V, column.repeat(10, -1), *PAST).as_in_reference().expected
        cases += [
            case("Attention", Q, K, V, column, *PAST, opset=23).gives(*whole),
            attention(Q, K, V, column, *PAST).as_in_reference(),
        ]
    check(tmp_path, cases, **CLOSE)


def test_a_boolean_mask_joins_the_causal_one(tmp_path):
    allowed = normal(5, 7) > -0.5
    allowed[:, 0] = True
    added = np.where(allowed, 0, -np.inf).astype(np.float32)
    expected = attention(Q, K, V, added, is_causal=1).as_in_reference().expected
    check(tmp_path, [attention(Q, K, V, allowed, is_causal=1).gives(*expected)], **CLOSE)


def test_scores_are_given_out_at_each_stage(tmp_path):
    def at_stage(mode, **attributes):
        options = {"outputs": 4, "is_causal": 1, "qk_matmul_output_mode": mode}
        return attention(Q, K, V, normal(5, 10), *PAST, **options, **attributes).as_in_reference()

    cases = [at_stage(mode, softcap=0.8) for mode in range(4)]
    cases[0].expected[3] = at_stage(0).expected[3]  # the reference caps these too
    check(tmp_path, cases, **CLOSE)


def test_a_query_that_sees_no_key_gives_zeros(tmp_path):
    allowed = np.ones((5, 7), bool)
    allowed[2] = False
    (expected,) = attention(Q, K, V).as_in_reference().expected
    nothing = np.zeros_like(expected)
    expected[:, :, 2] = 0
    cases = [
        attention(Q, K, V, allowed).gives(expected),
        attention(Q, K, V, np.where(allowed, 0, -np.inf).astype(np.float32)).gives(expected),
        attention(Q, K, V, None, None, None, np.int64([0, 0])).gives(nothing),
        attention(Q, K[:, :, :0], V[:, :, :0]).gives(nothing),
    ]
    check(tmp_path, cases, **CLOSE)


def test_attention_takes_each_float_type_and_huge_scores(tmp_path):
    for dtype, tolerance in ((np.float64, 1e-12), (np.float16, 2e-3), (BFLOAT16, 2e-2)):
        cases = []
        for size in (1, 300):
            given = [x.astype(dtype) for x in (Q * size, K * size, V)]
            wide = attention(*(x.astype(np.float64) for x in given)).as_in_reference()
            cases.append(attention(*given).gives(wide.expected[0].astype(dtype)))
        check(tmp_path / np.dtype(dtype).name, cases, rtol=tolerance, atol=tolerance)


def test_the_memory_of_attention_is_linear_in_the_sequence(tmp_path):
    path = support.model_file(attention(Q, K, V, declare=free_dims).model, tmp_path)
    tokens, size = 100_000, 16
    shapes = [flag for i in range(3) for flag in ("--shape", f"x{i}=1x1x{tokens}x{size}")]
    plan = support.ebb_json("plan", path, *shapes, "--threads", 2)
    assert plan["peak_bytes"] < 2 * tokens * size * 4


def rotary(*operands, **attributes):
    return case("RotaryEmbedding", *operands, opset=23, **attributes)


def test_rotary_embedding_turns_halves_or_pairs(tmp_path):
    positions = np.int64([[0, 1, 2, 3, 4], [8, 7, 7, 0, 2]])
    cases = []
    for interleaved, turned in product([0, 1], [0, 8]):
        options = {"interleaved": interleaved, "rotary_embedding_dim": turned}
        half = (turned or 20) // 2
        tables = (np.cos(normal(9, half)), np.sin(normal(9, half)))
        cases += [
            rotary(Q, *tables, positions, declare=free_dims, **options),
            rotary(packed(Q), *tables, positions[1:], num_heads=6, **options),
            rotary(Q, *(table[positions] for table in tables), **options),
        ]
    wide = (normal(1, 1, 2, 2200), np.cos(normal(1, 2, 1100)), np.sin(normal(1, 2, 1100)))
    cases += [rotary(*wide), rotary(*wide, interleaved=1)]
    check(tmp_path, [one.as_in_reference() for one in cases], **CLOSE)


def linear(*extra, rule="linear", **attributes):
    given = [packed(x[:, :, :5]) for x in (Q, K / 5, V)]
    heads = {"q_num_heads": 6, "kv_num_heads": 2} | attributes
    return case("LinearAttention", *given, *extra, opset=27, outputs=2, update_rule=rule, **heads)


def test_linear_attention_follows_each_update_rule(tmp_path):
    cases = []
    for state, (decays, rates) in product([None, normal(2, 2, 20, 9)], [(2, 2), (40, 1)]):
        decay, beta = -abs(normal(2, 5, decays)), abs(normal(2, 5, rates)) / 2
        cases += [
            linear(state, scale=0.5),
            linear(state, decay, rule="gated"),
            linear(state, None, beta, rule="delta"),
            linear(state, decay, beta, rule="gated_delta", declare=free_dims),
        ]
    check(tmp_path, [one.as_in_reference() for one in cases], **CLOSE)


def causal_conv(*operands, **attributes):
    return case("CausalConvWithState", *operands, opset=27, outputs=2, **attributes)


def test_a_causal_convolution_carries_its_last_positions(tmp_path):
    cases = []
    for length, taps in product([1, 2, 1030], [1, 4]):
        x, weights = normal(2, 3, length), normal(3, 1, taps)
        cases += [
            causal_conv(x, weights, declare=free_dims),
            causal_conv(x, weights, normal(3), normal(2, 3, taps - 1), activation="silu"),
        ]
    check(tmp_path, [one.as_in_reference() for one in cases], **CLOSE)


def test_bad_values_and_operands_are_refused_with_their_cause(tmp_path):
    tables = (normal(9, 10), normal(9, 10))
    check_refusals(
        tmp_path,
        {
            "from 0 to 7, not 8": attention(Q, K, V, None, None, None, np.int64([1, 8])),
            "from 0 to 7, not -1": attention(Q, K, V, None, None, None, np.int64([-1, 1])),
            "nonpad_kv_seqlen must have shape 2": attention(Q, K, V, *[None] * 3, np.int64([1])),
            "position 9 is outside a cache of 9": rotary(Q, *tables, np.full((2, 5), 9)),
            "position -1 is outside": rotary(Q, *tables, np.full((2, 5), -1)),
            "'gated' needs the input decay": linear(rule="gated"),
            "'linear' does not take the input beta": linear(None, None, normal(2, 5, 2)),
        },
    )

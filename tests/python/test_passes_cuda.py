"""The passes that only the cuda backend asks for: fuse-attention and narrow-floats."""

import numpy as np
import pytest

import graphs
import support
from cards import CUDA
from graphs import conv

HEADS_FIRST, TOKENS_LAST = [0, 2, 1, 3], [0, 2, 3, 1]
FP16 = (*CUDA, "--set", "runtime.precision=fp16")


def ops(model, *flags):
    return [op for op in graphs.ops(model, *flags) if op != "ebb.Transfer"]


def attention(g, scale=lambda s: s / 2, mask=None, axis=-1, batches=(2, 2), also=lambda x: ()):
    def heads(batch, tokens, order):
        return g.Transpose(g.Reshape(g.input(batch, tokens, 12) / 4, [0, 0, 3, 4]), perm=order)

    keys, values = heads(batches[1], 7, TOKENS_LAST), heads(batches[1], 7, HEADS_FIRST)
    scores = scale(g.MatMul(heads(batches[0], 5, HEADS_FIRST), keys))
    shares = g.Softmax(mask(scores) if mask else scores, axis=axis)
    return g.Reshape(g.Transpose(g.MatMul(shares, values), perm=HEADS_FIRST), [0, 0, 12]), *also(
        shares
    )


def padding(g):
    return g.feed(np.where(g.array(2, 1, 1, 7) > 0.4, np.finfo(np.float32).min, np.float32(0)))


@graphs.cases(
    {
        "divided": attention,
        "multiplied": lambda g: attention(g, lambda s: 0.3 * s),
        "unscaled": lambda g: attention(g, lambda s: s, axis=3),
        "padded": lambda g: attention(g, mask=lambda s: s + padding(g)),
        "mask_first": lambda g: attention(g, mask=lambda s: g.input(5, 7) + s),
        "mask_by_query": lambda g: attention(g, mask=lambda s: s + g.input(3, 5, 1)),
    }
)
def test_attention_fuses(case, double):
    model, feeds = graphs.build(case)
    assert ops(model, *CUDA) == ["Div", "Div", "Div", "Attention"]
    assert "Softmax" in ops(model, *CUDA, "--disable-pass", "fuse-attention")
    assert "Softmax" in ops(model, "--backends", "onednn")
    graphs.assert_right(model, feeds, *CUDA)


@graphs.cases(
    {
        "other_axis": lambda g: attention(g, axis=2),
        "negative_scale": lambda g: attention(g, lambda s: s * -1),
        "scale_by_head": lambda g: attention(g, lambda s: s * g.weight(3, 1, 1)),
        "shared_keys": lambda g: attention(g, batches=(2, 1)),
        "larger_mask": lambda g: attention(g, mask=lambda s: s + padding(g), batches=(1, 1)),
        "shares_are_an_output": lambda g: attention(g, also=lambda shares: [shares]),
    }
)
def test_near_misses_of_attention_stay(case, double):
    model, feeds = graphs.build(case)
    assert "Attention" not in ops(model, *CUDA)
    graphs.assert_right(model, feeds, *CUDA)


CONV = "ebb.FusedConv"


@graphs.cases(
    {
        "ends_only": (
            lambda g: conv(g, g.MaxPool(g.Relu(conv(g)), kernel_shape=[1, 1]) * g.weight(6)),
            f"Cast {CONV} MaxPool Mul Conv Cast",
        ),
        "one_cast_for_two": (
            lambda g: g.Mul(conv(g, x := g.input(2, 4, 5, 6)), conv(g, x)),
            "Cast Conv Conv Mul Cast",
        ),
        "wide_op": (lambda g: g.Exp(g.Tanh(conv(g))), f"Cast {CONV} Cast Exp"),
        "large_constant": (lambda g: g.Max(conv(g), -1e9), "Cast Conv Cast Max"),
        "small_constant": (lambda g: g.Abs(conv(g)) + 1e-12, "Cast Conv Abs Cast Add"),
        "nothing_heavy": (lambda g: g.Relu(g.input(9)), "Relu"),
    }
)
def test_casts_stand_only_at_the_ends_of_a_narrow_stretch(case, double):
    model, feeds = graphs.build(case[0])
    assert ops(model, *FP16) == case[1].split()
    assert "Cast" not in ops(model, *CUDA) + ops(model, *FP16, "--disable-pass", "narrow-floats")
    outputs = support.run_ebb(model, feeds, *FP16).outputs
    support.assert_matches(outputs, graphs.run_as_written(model, feeds), relative=5e-3)


@pytest.mark.parametrize("inside", [None, "If", "Loop"])
def test_fp16_is_really_used_at_the_top_and_in_bodies(inside, double):
    model, feeds = graphs.build(conv, inside)
    (result,) = support.run_ebb(model, feeds, *FP16).outputs
    np.testing.assert_array_equal(result, result.astype(np.float16).astype(np.float32))
    support.assert_matches([result], graphs.run_as_written(model, feeds), relative=5e-3)


def test_cpu_backends_stay_in_fp32(backend):
    flags = ("--backends", backend, "--set", "runtime.precision=fp16")
    graphs.assert_right(*graphs.build(conv), *flags)

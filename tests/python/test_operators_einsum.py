"""Einsum against NumPy, by its definition and as matrix products."""

import random

import numpy as np
import pytest

import graphs
from single_ops import case, check, check_refusals, free_dims, free_rank, normal

EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "bsd,dhk->bshk": [(2, 3, 4), (4, 5, 6)],
    "bshk,hkd->bsd": [(2, 3, 4, 5), (4, 5, 6)],
    "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 5, 6)],
    " b a , a B ": [(2, 3), (3, 4)],
    "ij,kl,jk": [(2, 3), (4, 5), (3, 4)],
    "i,i,i->": [(2500,)] * 3,
    "i,j": [(2,), (3,)],
    ",ab": [(), (2, 3)],
    "ii": [(3, 3)],
    "ij->ij": [(2, 3)],
    "iji,jk->ki": [(3, 2, 3), (2, 4)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 6)],
    "i...j,j...->...i": [(2, 3, 4, 5), (5, 3, 1)],
    "...ii->...i": [(3, 3)],
    "ij,jk->ik": [(2, 1), (3, 4)],
    "ijk,jkl->il": [(2, 3, 1), (1, 4, 5)],
    "ab,bc->ac": [(2, 0), (0, 3)],
    "abc,bcde->ade": [(2, 3, 0), (3, 0, 4, 2)],
    "abc,bcde->eda": [(2, 3, 4), (3, 4, 0, 2)],
    "abcdefgh,ijklmnop->ap": [(2, 1, 1, 2, 1, 1, 1, 2)] * 2,
}


def random_equation(choose):
    sizes = {letter: choose.choice([1, 2, 3, 3, 4]) for letter in "abcXY"}
    terms = [
        "".join(choose.choices("abcXY", k=choose.randint(0, 4)))
        for _ in range(choose.randint(1, 4))
    ]
    used = sorted(set("".join(terms)))
    output = "->" + "".join(choose.sample(used, choose.randint(0, len(used))))
    shapes = []
    for term in terms:
        own = {letter: 1 if choose.random() < 0.1 else size for letter, size in sizes.items()}
        shapes.append(tuple(own[letter] for letter in term))
    return ",".join(terms) + choose.choice([output, output, ""]), shapes


def einsum(equation, shapes, dtype=np.float32, **how):
    """Small whole numbers, so that the result is exact in any order."""
    draw = np.random.default_rng(0)
    arrays = [draw.integers(-3, 4, shape).astype(dtype) for shape in shapes]
    wanted = np.einsum(equation.replace(" ", ""), *arrays)
    return case("Einsum", *arrays, equation=equation, **how).gives(np.asarray(wanted, dtype))


@pytest.mark.parametrize(
    "flags",
    [["--no-passes"], *(["--backends", name] for name in ("ref", "simd", "onednn"))],
    ids=" ".join,
)
def test_equations_give_what_numpy_does(tmp_path, flags):
    choose = random.Random(0)
    equations = [*EQUATIONS.items(), *(random_equation(choose) for _ in range(60))]
    cases = [
        einsum(*one, declare=declare) for one in equations for declare in (np.shape, free_dims)
    ]
    cases += [einsum(*one, constants=[choose.randrange(len(one[1]))]) for one in equations]
    cases += [einsum(*one, declare=free_rank) for one in EQUATIONS.items()]
    for dtype in (np.float16, np.float64, np.int8, np.uint32, np.int64):
        cases.append(einsum("bshk,hkd->bsd", EQUATIONS["bshk,hkd->bsd"], dtype))
    cases.append(einsum(",".join("i" * 30), [(1,)] * 30, np.int64))
    check(tmp_path, cases, *flags, rtol=0, atol=0)


@pytest.mark.parametrize("flags", [[], ["--no-passes"]], ids=["passes", "no-passes"])
def test_half_floats_do_not_overflow_on_the_way_to_a_result_that_fits(tmp_path, flags):
    operands = {
        "i,i,i->i": ([512], [512], [2**-10]),
        "i,i->": ([512, 512, 1], [512, -512, 3]),
        "ij,j->": ([[2**15], [2**15]], [0.25]),
        "ij,jk,kl": ([[512]], [[512]], [[2**-10]]),
    }
    cases = [
        case("Einsum", *map(np.float16, arrays), equation=equation).gives(
            np.asarray(np.einsum(equation, *map(np.float64, arrays)), np.float16)
        )
        for equation, arrays in operands.items()
    ]
    check(tmp_path, cases, *flags, rtol=0, atol=0)


def test_an_ellipsis_that_the_output_lacks_is_summed(tmp_path):
    x = normal(2, 3, 4)
    cases = [case("Einsum", x, equation="...i->i", declare=d) for d in (np.shape, free_rank)]
    check(tmp_path, [one.gives(x.sum((0, 1))) for one in cases])


def activations(g, *sizes):
    return g.input(2, 3, *sizes, dims=["batch", "length", *sizes])


LOWERED = {
    "scores": (
        lambda g: g.Einsum(activations(g, 4, 5), activations(g, 4, 5), equation="bqhd,bkhd->bhqk"),
        "Transpose Transpose MatMul",
    ),
    "dense_with_bias": (
        lambda g: (
            g.Einsum(g.weight(80, 5), activations(g, 5), equation="fd,bsd->bsf") + g.weight(80)
        ),
        "ebb.FusedMatMul",
    ),
    "into_heads": (
        lambda g: g.Einsum(activations(g, 5), g.weight(5, 4, 6), equation="bsd,dhk->bshk"),
        "MatMul Reshape",
    ),
    "out_of_heads": (
        lambda g: g.Einsum(activations(g, 4, 6), g.weight(4, 6, 5), equation="bshk,hkd->bsd"),
        "Reshape MatMul",
    ),
}


@graphs.cases(LOWERED)
def test_a_transformers_equation_is_one_matrix_product_and_no_more(case, backend):
    model, feeds = graphs.build(case[0])
    ops = graphs.ops(model, "--backends", backend)
    assert [op for op in ops if op not in ("Shape", "Concat", "ReduceProd")] == case[1].split()
    graphs.assert_right(model, feeds, "--backends", backend)


@pytest.mark.parametrize("declare", [np.shape, free_rank])
def test_a_bad_equation_is_refused(tmp_path, declare):
    x = normal(2, 3)

    def bad(equation, *arrays):
        return case("Einsum", *(arrays or [x]), equation=equation, declare=declare)

    wide = np.zeros((1,) * 9, np.float32)
    check_refusals(
        tmp_path,
        {
            "term 0 has 3 letters, but its input has shape 2x3, in the equation 'ijk'": bad("ijk"),
            "term 0 has 1 letters": bad("i"),
            "term 0 is not made of letters": bad("i1"),
            "term 1 is not made of letters and at most one ellipsis": bad("ij,...i...", x, x),
            "the output is not made of letters": bad("ij->i,j"),
            "each of the 1 inputs": bad("ij,jk"),
            "each of the 2 inputs": bad("ij->i", x, x),
            "has 'i' twice": bad("ij->ii"),
            "has 'k' and no input does": bad("ij->k"),
            "no diagonal over 'i'": bad("ii"),
            "axis 0 has the size 3 in an earlier input": bad("ij,jk", x, x),
            "more letters than the rank limit": bad("abcdefghi,jklmnopqr", wide, wide),
            "past the rank limit": bad("...,jklmnopqr", wide, wide),
            "65 inputs, and the limit is 64": bad(",".join(["ij"] * 65), *[x] * 65),
        },
    )


def test_a_sum_that_would_never_end_is_refused(tmp_path):
    endless = case("Einsum", *[normal(1000)] * 7, equation="a,b,c,d,e,f,g->")
    check_refusals(tmp_path, {"1e+21 terms": endless}, "--no-passes")

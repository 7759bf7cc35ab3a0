/* The arithmetic of the element-wise ops, as loops over dense blocks. */
#ifndef EBB_PLUGINS_REF_FORMULAS_H
#define EBB_PLUGINS_REF_FORMULAS_H

#include "plugins/ref/values.h"

enum { REF_MOST_ARGUMENTS = 4 };

/* `out` may be the same memory as any of `in`. */
typedef struct ref_block {
    int64_t count;
    void *out;
    const void *in[REF_MOST_ARGUMENTS];
    double alpha;
    double beta;
    bool divided_by_zero; /* set by the loops for integers */
} ref_block;

typedef void ref_loop(ref_block *block);

/* One loop for each type that it can be computed in. */
typedef struct ref_formula {
    ref_loop *float32;
    ref_loop *float64;
    ref_loop *int64;
    ref_loop *uint64;
    ref_loop *boolean;
    bool gives_bool;      /* `out` is bool, whatever the loop's type */
    bool takes_condition; /* so is the first of `in` */
} ref_formula;

/* The loop for that type, or NULL. */
ref_loop *ref_formula_loop(const ref_formula *formula, ebb_dtype dtype);

/* left = formula(left, right), in a type that has a loop. `right` is NULL for a unary formula. */
void ref_update(const ref_formula *formula, ebb_dtype dtype, void *left, const void *right,
                int64_t count);

extern const ref_formula ref_add, ref_subtract, ref_multiply, ref_divide, ref_power, ref_modulo,
    ref_remainder, ref_minimum, ref_maximum, ref_prelu;
extern const ref_formula ref_equal, ref_less, ref_less_or_equal, ref_greater, ref_greater_or_equal,
    ref_and, ref_or, ref_xor, ref_not, ref_where;
extern const ref_formula ref_abs, ref_negate, ref_sign, ref_floor, ref_ceil, ref_round,
    ref_reciprocal, ref_sqrt, ref_exp, ref_log, ref_sin, ref_cos, ref_erf;
extern const ref_formula ref_tanh, ref_sigmoid, ref_relu, ref_leaky_relu, ref_elu, ref_softplus,
    ref_hard_sigmoid, ref_hard_swish, ref_swish, ref_gelu, ref_gelu_tanh;
extern const ref_formula ref_square, ref_tan, ref_asin, ref_acos, ref_atan, ref_sinh, ref_cosh,
    ref_asinh, ref_acosh, ref_atanh;
extern const ref_formula ref_softsign, ref_mish, ref_celu, ref_thresholded_relu, ref_is_nan;
extern const ref_formula ref_bit_and, ref_bit_or, ref_bit_xor, ref_bit_not, ref_shift_left,
    ref_shift_right;
extern const ref_formula ref_is_infinite; /* x: alpha asks for the positive one, beta the other */
extern const ref_formula ref_selu;        /* x, scaled by beta */
extern const ref_formula ref_shrink;      /* x: 0 within alpha of 0, else nearer to it by beta */
extern const ref_formula ref_add_logs;    /* log(exp(x) + exp(y)) */
extern const ref_formula ref_clip;        /* x, least, most */
extern const ref_formula ref_clip_fixed;  /* x, between alpha and beta */
extern const ref_formula ref_divide_by_alpha; /* x */
extern const ref_formula ref_normalize;       /* (x - mean) * factor + bias */

#endif

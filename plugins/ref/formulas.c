#include "plugins/ref/formulas.h"

#include <tgmath.h>

/* An absent input is loaded all the same, so the last one stands in: it has that type and length.
 */
static const void *input_or_last(const ref_block *block, int index) {
    while (!block->in[index]) {
        index--;
    }
    return block->in[index];
}

/* Defines a loop that sets each output to `expression`. That is written in terms of the inputs A,
 * B, C and D, of ALPHA and BETA, and of `number`, the type that they have. Every input is loaded
 * before any choice is made, which lets the compiler choose without branches. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
#define MIXED_LOOP(name, first_type, type, out_type, expression)                                   \
    static void name(ref_block *block) {                                                           \
        typedef type number;                                                                       \
        const first_type *a = block->in[0];                                                        \
        const number *b = input_or_last(block, 1);                                                 \
        const number *c = input_or_last(block, 2);                                                 \
        const number *d = input_or_last(block, 3);                                                 \
        const double alpha = block->alpha;                                                         \
        const double beta = block->beta;                                                           \
        out_type *out = block->out;                                                                \
        for (int64_t i = 0, count = block->count; i < count; i++) {                                \
            const first_type A = a[i];                                                             \
            const number B = b[i];                                                                 \
            const number C = c[i];                                                                 \
            const number D = d[i];                                                                 \
            (void)B, (void)C, (void)D, (void)alpha, (void)beta;                                    \
            out[i] = (out_type)(expression);                                                       \
        }                                                                                          \
    }
#define LOOP(name, type, out_type, expression) MIXED_LOOP(name, type, type, out_type, expression)
#define ALPHA ((number)alpha)
#define BETA ((number)beta)

#define REAL_LOOPS(name, expression)                                                               \
    LOOP(name##_float32, float, float, expression)                                                 \
    LOOP(name##_float64, double, double, expression)
#define INTEGER_LOOPS(name, if_signed, if_unsigned)                                                \
    LOOP(name##_int64, int64_t, int64_t, if_signed)                                                \
    LOOP(name##_uint64, uint64_t, uint64_t, if_unsigned)
#define NUMBER_LOOPS(name)                                                                         \
    .float32 = name##_float32, .float64 = name##_float64, .int64 = name##_int64,                   \
    .uint64 = name##_uint64

/* Each of these defines the formula ref_NAME. */
#define REAL(name, expression)                                                                     \
    REAL_LOOPS(name, expression)                                                                   \
    const ref_formula ref_##name = {.float32 = name##_float32, .float64 = name##_float64}

#define NUMERIC(name, if_real, if_signed, if_unsigned)                                             \
    REAL_LOOPS(name, if_real)                                                                      \
    INTEGER_LOOPS(name, if_signed, if_unsigned)                                                    \
    const ref_formula ref_##name = {NUMBER_LOOPS(name)}

/* Unsigned arithmetic wraps, and gives signed numbers their bits too. */
#define WRAPPING(name, expression)                                                                 \
    REAL_LOOPS(name, expression)                                                                   \
    LOOP(name##_bits, uint64_t, uint64_t, expression)                                              \
    const ref_formula ref_##name = {.float32 = name##_float32,                                     \
                                    .float64 = name##_float64,                                     \
                                    .int64 = name##_bits,                                          \
                                    .uint64 = name##_bits}

#define COMPARISON(name, expression)                                                               \
    LOOP(name##_float32, float, uint8_t, expression)                                               \
    LOOP(name##_float64, double, uint8_t, expression)                                              \
    LOOP(name##_int64, int64_t, uint8_t, expression)                                               \
    LOOP(name##_uint64, uint64_t, uint8_t, expression)                                             \
    const ref_formula ref_##name = {NUMBER_LOOPS(name), .gives_bool = true}

#define REAL_TEST(name, expression)                                                                \
    LOOP(name##_float32, float, uint8_t, expression)                                               \
    LOOP(name##_float64, double, uint8_t, expression)                                              \
    const ref_formula ref_##name = {                                                               \
        .float32 = name##_float32, .float64 = name##_float64, .gives_bool = true}

#define BITWISE(name, expression)                                                                  \
    LOOP(name##_bits, uint64_t, uint64_t, expression)                                              \
    const ref_formula ref_##name = {.int64 = name##_bits, .uint64 = name##_bits}

#define LOGICAL(name, expression)                                                                  \
    LOOP(name##_boolean, uint8_t, uint8_t, expression)                                             \
    const ref_formula ref_##name = {.boolean = name##_boolean}

/* These pass on a NaN in `x`. */
#define AT_LEAST(x, least) ((x) < (least) ? (least) : (x))
#define AT_MOST(x, most) ((x) > (most) ? (most) : (x))
#define CLAMP(x, least, most) AT_MOST(AT_LEAST(x, least), most)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Integer arithmetic that is defined for every value ---- */

static int64_t wrapping_negate(int64_t x) {
    return (int64_t)(0 - (uint64_t)x);
}

/* Stands in for the result of a division by zero, and reports it. */
static uint8_t no_result(ref_block *block) {
    block->divided_by_zero = true;
    return 0;
}

static int64_t signed_quotient(ref_block *block, int64_t a, int64_t b) {
    return b == 0 ? no_result(block) : b == -1 ? wrapping_negate(a) : a / b;
}

static int64_t signed_remainder(ref_block *block, int64_t a, int64_t b) {
    return b == 0 ? no_result(block) : b == -1 ? 0 : a % b;
}

/* Unlike a remainder, a modulo has the sign of the divisor. */
static int64_t signed_modulo(ref_block *block, int64_t a, int64_t b) {
    int64_t rest = signed_remainder(block, a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : copysign(rest, b);
}

static uint64_t unsigned_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) {
        result *= exponent & 1 ? base : 1;
    }
    return result;
}

static int64_t signed_power(ref_block *block, int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) {
        return signed_quotient(block, 1, base);
    }
    return (int64_t)unsigned_power((uint64_t)base, (uint64_t)exponent);
}

/* ---- The formulas ---- */

/* clang-format off */
WRAPPING(add, A + B);
WRAPPING(subtract, A - B);
WRAPPING(multiply, A * B);
WRAPPING(negate, -A);
WRAPPING(square, A * A);
NUMERIC(divide, A / B, signed_quotient(block, A, B), B ? A / B : no_result(block));
NUMERIC(remainder, fmod(A, B), signed_remainder(block, A, B), B ? A % B : no_result(block));
NUMERIC(modulo, real_modulo(A, B), signed_modulo(block, A, B), B ? A % B : no_result(block));
NUMERIC(power, B == 2 ? A * A : pow(A, B), signed_power(block, A, B), unsigned_power(A, B));
NUMERIC(minimum, isnan(B) ? B : AT_MOST(A, B), AT_MOST(A, B), AT_MOST(A, B));
NUMERIC(maximum, isnan(B) ? B : AT_LEAST(A, B), AT_LEAST(A, B), AT_LEAST(A, B));
NUMERIC(clip, CLAMP(A, B, C), CLAMP(A, B, C), CLAMP(A, B, C));
NUMERIC(prelu, A < 0 ? A * B : A, (uint64_t)A * (uint64_t)(A < 0 ? B : 1), A);
NUMERIC(abs, fabs(A), A < 0 ? wrapping_negate(A) : A, A);
NUMERIC(sign, A > 0 ? 1 : A < 0 ? -1 : A, (A > 0) - (A < 0), A > 0);
NUMERIC(relu, AT_LEAST(A, 0), AT_LEAST(A, 0), A);

COMPARISON(equal, A == B);
COMPARISON(less, A < B);
COMPARISON(less_or_equal, A <= B);
COMPARISON(greater, A > B);
COMPARISON(greater_or_equal, A >= B);
LOGICAL(and, (A != 0) & (B != 0));
LOGICAL(or, (A | B) != 0);
LOGICAL(xor, (A != 0) ^ (B != 0));
LOGICAL(not, !A);
REAL_TEST(is_nan, isnan(A) != 0);
REAL_TEST(is_infinite, isinf(A) && (A > 0 ? ALPHA : BETA) != 0);

BITWISE(bit_and, A & B);
BITWISE(bit_or, A | B);
BITWISE(bit_xor, A ^ B);
BITWISE(bit_not, ~A);
BITWISE(shift_left, B < 64 ? A << B : 0);
BITWISE(shift_right, B < 64 ? A >> B : 0);

REAL(floor, floor(A));
REAL(ceil, ceil(A));
REAL(round, rint(A));
REAL(reciprocal, 1 / A);
REAL(sqrt, sqrt(A));
REAL(exp, exp(A));
REAL(log, log(A));
REAL(sin, sin(A));
REAL(cos, cos(A));
REAL(tan, tan(A));
REAL(asin, asin(A));
REAL(acos, acos(A));
REAL(atan, atan(A));
REAL(sinh, sinh(A));
REAL(cosh, cosh(A));
REAL(asinh, asinh(A));
REAL(acosh, acosh(A));
REAL(atanh, atanh(A));
REAL(erf, erf(A));
REAL(tanh, tanh(A));
REAL(sigmoid, 1 / (1 + exp(-A)));
REAL(swish, A / (1 + exp(-ALPHA * A)));
REAL(leaky_relu, A < 0 ? ALPHA * A : A);
REAL(elu, A < 0 ? ALPHA * expm1(A) : A);
REAL(softplus, AT_LEAST(A, 0) + log1p(exp(-fabs(A))));
REAL(softsign, A / (1 + fabs(A)));
REAL(mish, A * tanh(log1p(exp(A))));
REAL(celu, A < 0 ? ALPHA * expm1(A / ALPHA) : A);
REAL(selu, BETA * (A < 0 ? ALPHA * expm1(A) : A));
REAL(thresholded_relu, A > ALPHA ? A : 0);
REAL(shrink, A < -ALPHA ? A + BETA : A > ALPHA ? A - BETA : 0);
REAL(hard_sigmoid, CLAMP(ALPHA * A + BETA, 0, 1));
REAL(hard_swish, A * CLAMP(A * (number)(1.0 / 6) + (number)0.5, 0, 1));
REAL(gelu, A / 2 * erfc(-A * (number)M_SQRT1_2));
/* (1 + tanh(u)) / 2 is the sigmoid of 2u, which loses nothing for negative u. */
REAL(gelu_tanh,
     A / (1 + exp((number)(-M_SQRT2 * M_2_SQRTPI) * A * (1 + (number)0.044715 * A * A))));
REAL(clip_fixed, CLAMP(A, ALPHA, BETA));
REAL(divide_by_alpha, A / ALPHA);
/* Equal infinities have no difference. */
REAL(add_logs, A == B ? A + (number)M_LN2 : AT_LEAST(A, B) + log1p(exp(-fabs(A - B))));
REAL(normalize, (A - B) * C + D);

MIXED_LOOP(where_float32, uint8_t, float, float, A ? B : C)
MIXED_LOOP(where_float64, uint8_t, double, double, A ? B : C)
MIXED_LOOP(where_bits, uint8_t, uint64_t, uint64_t, A ? B : C)
const ref_formula ref_where = {.float32 = where_float32, .float64 = where_float64,
                               .int64 = where_bits, .uint64 = where_bits, .takes_condition = true};
/* clang-format on */

ref_loop *ref_formula_loop(const ref_formula *formula, ebb_dtype dtype) {
    return dtype == EBB_FLOAT32   ? formula->float32
           : dtype == EBB_FLOAT64 ? formula->float64
           : dtype == EBB_INT64   ? formula->int64
           : dtype == EBB_UINT64  ? formula->uint64
           : dtype == EBB_BOOL    ? formula->boolean
                                  : NULL;
}

void ref_update(const ref_formula *formula, ebb_dtype dtype, void *left, const void *right,
                int64_t count) {
    ref_formula_loop(formula,
                     dtype)(&(ref_block){.count = count, .out = left, .in = {left, right}});
}

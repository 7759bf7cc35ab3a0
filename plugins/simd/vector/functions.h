/* exp and the activations, to within a few units in the last place. All of them keep NaN. */
#ifndef EBB_PLUGINS_SIMD_VECTOR_FUNCTIONS_H
#define EBB_PLUGINS_SIMD_VECTOR_FUNCTIONS_H

#include "plugins/simd/vector/vector.h"

typedef uint32_t unsigned_bits __attribute__((vector_size(sizeof(vector))));

/* e^x = 2 * half_power * (1 + rest) */
typedef struct exponential {
    vector half_power;
    vector rest;
} exponential;

/* Half the power of two is what fits a float at the top of the range, and at the bottom it becomes
 * 0 before any result is a subnormal, which would be slow. */
TEMPLATE exponential split_exponential(vector x) {
    const float rounder = 0x1.8p23F + 126; /* leaves the biased exponent in the lowest bits */
    x = clamp(x, -87.3F, 89.0F);
    vector shifted = x * 1.44269504F + rounder;
    vector whole = shifted - rounder;
    vector r = x - whole * 0.693359375F + whole * 2.12194440e-4F; /* ln 2, in two parts */
    vector series = r * 0.00138825297F + 0.00836652225F;          /* a minimax fit */
    series = series * r + 0.0416671998F;
    series = series * r + 0.166665436F;
    series = series * r + 0.499999982F;
    return (exponential){(vector)((unsigned_bits)shifted << 23), series * (r * r) + r};
}

TEMPLATE vector vector_exp(vector x) {
    exponential parts = split_exponential(x);
    return parts.half_power * (parts.rest * 2.0F + 2.0F);
}

/* 2^x for x up to 0. Below about 1e-38 it gives 0. */
TEMPLATE vector vector_decay_base_2(vector x) {
    const float rounder = 0x1.8p23F + 127;
    x = at_least(splat(-127.0F), x);
    vector shifted = x + rounder;
    vector r = x - (shifted - rounder);
    vector series = r * 0.00132647272F + 0.00967151299F; /* a minimax fit */
    series = series * r + 0.0555073358F;
    series = series * r + 0.240222424F;
    series = series * r + 0.693147004F;
    return (series * r + 1.0F) * (vector)((unsigned_bits)shifted << 23);
}

/* e^x for x up to 0, in fewer steps than vector_exp. Rounding x / ln 2 costs relative precision as
 * x falls, but the absolute error stays under 2e-7. */
TEMPLATE vector vector_decay(vector x) {
    return vector_decay_base_2(x * 1.44269504F);
}

/* e^x - 1, for x below 88. */
TEMPLATE vector vector_expm1(vector x) {
    exponential parts = split_exponential(x);
    vector power = parts.half_power + parts.half_power;
    return power * parts.rest + (power - 1.0F);
}

TEMPLATE vector vector_leaky(vector x, vector slope) {
    return choose(x < 0.0F, x * slope, x);
}

TEMPLATE vector vector_hard_swish(vector x) {
    return x * clamp(x * (1.0F / 6) + 0.5F, 0, 1);
}

TEMPLATE vector vector_sigmoid(vector x) {
    return 1.0F / (1.0F + vector_exp(-x));
}

TEMPLATE vector vector_tanh(vector x) {
    vector grown = vector_expm1(2.0F * clamp(x, -10.0F, 10.0F));
    return grown / (grown + 2.0F);
}

/* max(x, 0) less |x| times the normal distribution's tail beyond |x|. The polynomial is the tail's
 * logarithm: a minimax fit, weighted by its effect on the result. */
TEMPLATE vector vector_gelu(vector x) {
    const vector size = at_most(splat(14.0F), magnitude(x));
    vector series = size * -1.96015648e-06F + 3.10660662e-05F;
    series = series * size - 0.000157311903F;
    series = series * size - 0.000180777001F;
    series = series * size + 0.00708793369F;
    series = series * size - 0.0524929074F;
    series = series * size - 0.459214168F;
    series = series * size - 1.15110432F;
    return at_least(splat(0), x) - size * vector_decay_base_2(series * size - 1.0F);
}

/* (1 + tanh u) / 2 is the sigmoid of 2u. */
TEMPLATE vector vector_gelu_tanh(vector x) {
    return x * vector_sigmoid(x * (x * x * (1.59576912F * 0.044715F) + 1.59576912F));
}

#endif

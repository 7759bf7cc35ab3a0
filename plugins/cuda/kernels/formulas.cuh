/* The functions of cuda_formula. They treat NaN and overflow as the reference backend does. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_FORMULAS_CUH
#define EBB_PLUGINS_CUDA_KERNELS_FORMULAS_CUH

#include "plugins/cuda/kernels/elements.cuh"

/* It passes on a NaN in `value`. */
template <class T> DEVICE T clamp(T value, T least, T most) {
    return least_of(greatest_of(value, least), most);
}

/* These pass on a NaN in either. */
DEVICE float minimum(float a, float b) {
    return isnan(b) ? b : least_of(a, b);
}

DEVICE float maximum(float a, float b) {
    return isnan(b) ? b : greatest_of(a, b);
}

/* Those that read alike for floats and integers. */
template <class T> DEVICE T choose(cuda_formula formula, T a, T b, T c) {
    switch (formula) {
    case CUDA_CLIP:
        return clamp(a, b, c);
    case CUDA_WHERE:
        return a != 0 ? b : c;
    case CUDA_EQUAL:
        return a == b;
    case CUDA_LESS:
        return a < b;
    case CUDA_LESS_OR_EQUAL:
        return a <= b;
    case CUDA_GREATER:
        return a > b;
    case CUDA_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a;
    }
}

/* The identity, Clip, and those that can end a fused op. */
DEVICE float activate(cuda_formula formula, float a, float b, float c) {
    constexpr float root_of_half = 0.70710678F;
    constexpr float root_of_8_over_pi = 1.5957691F;
    switch (formula) {
    case CUDA_RELU:
        return greatest_of(a, 0.0F);
    case CUDA_LEAKY_RELU:
        return a < 0 ? a * b : a;
    case CUDA_CLIP:
        return clamp(a, b, c);
    case CUDA_SIGMOID:
        return 1 / (1 + expf(-a));
    case CUDA_TANH:
        return tanhf(a);
    case CUDA_HARD_SIGMOID:
        return clamp(a * b + c, 0.0F, 1.0F);
    case CUDA_HARD_SWISH:
        return a * clamp(a * (1.0F / 6) + 0.5F, 0.0F, 1.0F);
    case CUDA_SWISH:
        return a / (1 + expf(-b * a));
    case CUDA_GELU:
        return 0.5F * a * erfcf(-a * root_of_half);
    case CUDA_GELU_TANH:
        return a / (1 + expf(-root_of_8_over_pi * a * (1 + 0.044715F * a * a)));
    default:
        return a;
    }
}

DEVICE float evaluate_unary(cuda_formula formula, float a, float b) {
    switch (formula) {
    case CUDA_ELU:
        return a < 0 ? b * expm1f(a) : a;
    case CUDA_SOFTPLUS:
        return greatest_of(a, 0.0F) + log1pf(expf(-fabsf(a)));
    case CUDA_MISH:
        return a * tanhf(log1pf(expf(a)));
    case CUDA_SQRT:
        return sqrtf(a);
    case CUDA_RECIPROCAL:
        return 1 / a;
    case CUDA_EXP:
        return expf(a);
    case CUDA_LOG:
        return logf(a);
    case CUDA_ERF:
        return erff(a);
    case CUDA_SIN:
        return sinf(a);
    case CUDA_COS:
        return cosf(a);
    case CUDA_FLOOR:
        return floorf(a);
    case CUDA_CEIL:
        return ceilf(a);
    case CUDA_ROUND:
        return rintf(a);
    default:
        return a;
    }
}

DEVICE float evaluate(cuda_formula formula, float a, float b, float c) {
    switch (formula) {
    case CUDA_ADD:
        return a + b;
    case CUDA_SUBTRACT:
        return a - b;
    case CUDA_MULTIPLY:
        return a * b;
    case CUDA_DIVIDE:
        return a / b;
    case CUDA_MINIMUM:
        return minimum(a, b);
    case CUDA_MAXIMUM:
        return maximum(a, b);
    case CUDA_NEGATE:
        return -a;
    case CUDA_ABS:
        return fabsf(a);
    case CUDA_MULTIPLY_ADD:
        return a * b + c;
    case CUDA_POWER:
        return b == 2 ? a * a : powf(a, b);
    default:
        return formula < CUDA_RELU  ? choose(formula, a, b, c)
               : formula < CUDA_ELU ? activate(formula, a, b, c)
                                    : evaluate_unary(formula, a, b);
    }
}

/* Arithmetic wraps. The caller sees to a divisor of 0. */
DEVICE int64_t evaluate(cuda_formula formula, int64_t a, int64_t b, int64_t c) {
    const auto left = static_cast<uint64_t>(a);
    const auto right = static_cast<uint64_t>(b);
    const auto negated = static_cast<int64_t>(0 - left);
    switch (formula) {
    case CUDA_ADD:
        return static_cast<int64_t>(left + right);
    case CUDA_SUBTRACT:
        return static_cast<int64_t>(left - right);
    case CUDA_MULTIPLY:
        return static_cast<int64_t>(left * right);
    case CUDA_DIVIDE:
        return b == 0 ? 0 : b == -1 ? negated : a / b;
    case CUDA_MINIMUM:
        return least_of(a, b);
    case CUDA_MAXIMUM:
        return greatest_of(a, b);
    case CUDA_NEGATE:
        return negated;
    case CUDA_ABS:
        return a < 0 ? negated : a;
    case CUDA_AND:
        return a && b;
    case CUDA_OR:
        return a || b;
    case CUDA_XOR:
        return !a != !b;
    case CUDA_NOT:
        return !a;
    default:
        return choose(formula, a, b, c);
    }
}

#endif

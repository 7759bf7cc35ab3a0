/* The activation at the end of a sum. The cheap ones are applied in registers, and the others as a
 * second pass over what was just stored. */
#ifndef EBB_PLUGINS_SIMD_VECTOR_ENDING_H
#define EBB_PLUGINS_SIMD_VECTOR_ENDING_H

#include "plugins/simd/vector/functions.h"
#include "plugins/simd/vector/set.h"

typedef struct ending {
    ebb_activation in_registers; /* none, Clip, LeakyRelu or HardSwish */
    const ebb_activation *afterwards;
} ending;

static inline ending ending_of(const ebb_activation *activation) {
    const ebb_activation_kind kind = activation ? activation->kind : EBB_ACTIVATION_NONE;
    const bool is_plain = activation && !ebb_activation_is_scaled(activation);
    if (is_plain && kind == EBB_ACTIVATION_RELU) {
        return (ending){.in_registers = {.kind = EBB_ACTIVATION_CLIP, .beta = INFINITY}};
    }
    if (kind == EBB_ACTIVATION_HARD_SWISH ||
        (is_plain && (kind == EBB_ACTIVATION_CLIP || kind == EBB_ACTIVATION_LEAKY_RELU))) {
        return (ending){.in_registers = *activation};
    }
    return (ending){.afterwards = activation};
}

TEMPLATE void end_in_registers(const ending *end, vector *sums, int count) {
    const ebb_activation *how = &end->in_registers;
    if (how->kind == EBB_ACTIVATION_CLIP) {
        UNROLLED for (int i = 0; i < count; i++) {
            sums[i] = clamp(sums[i], how->alpha, how->beta);
        }
    } else if (how->kind == EBB_ACTIVATION_LEAKY_RELU) {
        UNROLLED for (int i = 0; i < count; i++) {
            sums[i] = vector_leaky(sums[i], splat(how->alpha));
        }
    } else if (how->kind == EBB_ACTIVATION_HARD_SWISH) {
        UNROLLED for (int i = 0; i < count; i++) {
            sums[i] = vector_hard_swish(sums[i]) * how->scale + how->shift;
        }
    }
}

static inline void end_afterwards(const ending *end, float *out, ptrdiff_t pitch, int64_t rows,
                                  int64_t width) {
    if (end->afterwards) {
        simd_destination same = {.out = out, .pitch = pitch, .activation = end->afterwards};
        IN_SET(finish)(out, pitch, rows, width, &same);
    }
}

#endif

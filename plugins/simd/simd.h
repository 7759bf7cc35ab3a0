/* The simd backend: its state, its families of kernels, and the small things that they all use. */
#ifndef EBB_PLUGINS_SIMD_SIMD_H
#define EBB_PLUGINS_SIMD_SIMD_H

#include "plugins/common/operands.h"
#include "plugins/common/strides.h"
#include "plugins/common/weights.h"
#include "plugins/simd/routines.h"

typedef struct simd_backend {
    const simd_routines *routines;
    bool winograd;
} simd_backend;

/* Each list ends with a kernel that has no `op`. A NULL `domain` stands for ONNX's. */
extern const ebb_kernel simd_attention_kernels[];
extern const ebb_kernel simd_concat_kernels[];
extern const ebb_kernel simd_conv_transpose_kernels[];
extern const ebb_kernel simd_convolution_kernels[];
extern const ebb_kernel simd_elementwise_kernels[];
extern const ebb_kernel simd_matmul_kernels[];
extern const ebb_kernel simd_normalization_kernels[];
extern const ebb_kernel simd_pooling_kernels[];
extern const ebb_kernel simd_recurrent_kernels[];
extern const ebb_kernel simd_resize_kernels[];
extern const ebb_kernel simd_transpose_kernels[];

/* The widest set that this CPU and its operating system run. */
const simd_routines *simd_widest_routines(void);

static inline const simd_routines *simd_routines_of(const ebb_step *step) {
    return ((const simd_backend *)step->plugin)->routines;
}

/* For a value of either sign, and a divisor above 0. */
static inline int64_t simd_round_up(int64_t value, int64_t divisor) {
    return ebb_divide_up(value, divisor) * divisor;
}

typedef struct simd_range {
    int64_t first;
    int64_t count;
} simd_range;

/* One of `parts` ranges that cover `total`, and differ in length by 1 at most. */
static inline simd_range simd_part(int64_t total, int64_t parts, int64_t part) {
    const int64_t longer = total % parts;
    return (simd_range){total / parts * part + ebb_min(part, longer),
                        total / parts + (part < longer)};
}

/* Of `count` places from `start` on, `step` apart, those that lie from 0 up to `size`. */
static inline simd_range simd_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    if (start >= 0 && start + (count - 1) * step < size) {
        return (simd_range){0, count};
    }
    const int64_t first = ebb_clamp(ebb_divide_up(-start, step), 0, count);
    return (simd_range){first, ebb_clamp(ebb_divide_up(size - start, step), first, count) - first};
}

static inline float *simd_floats(const ebb_operand *operand) {
    return operand ? operand->data : NULL;
}

/* For `accept`: whether every input is float32. */
static inline int32_t simd_accept_floats(const ebb_step *step) {
    bool floats = true;
    for (uint32_t i = 0; i < step->input_count; i++) {
        floats = floats && (!step->inputs[i] || step->inputs[i]->dtype == EBB_FLOAT32);
    }
    return floats;
}

#endif

/* The simd backend: its state, its families of kernels, and the small things that they all use. */
#ifndef EBB_PLUGINS_SIMD_SIMD_H
#define EBB_PLUGINS_SIMD_SIMD_H

#include "plugins/common/strides.h"
#include "plugins/common/weights.h"
#include "plugins/simd/routines.h"

#define SIMD_CHANNELS_LAST EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST)
#define SIMD_ANY_LAYOUT (EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) | SIMD_CHANNELS_LAST)
#define SIMD_INPUT(index) (1U << (index))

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

static inline int64_t simd_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t simd_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `high` wins if the two cross. */
static inline int64_t simd_clamp(int64_t value, int64_t low, int64_t high) {
    return simd_min(simd_max(value, low), high);
}

/* These two are for a value of either sign, and a divisor above 0. */
static inline int64_t simd_divide_up(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0);
}

static inline int64_t simd_round_up(int64_t value, int64_t divisor) {
    return simd_divide_up(value, divisor) * divisor;
}

typedef struct simd_range {
    int64_t first;
    int64_t count;
} simd_range;

/* One of `parts` ranges that cover `total`, and differ in length by 1 at most. */
static inline simd_range simd_part(int64_t total, int64_t parts, int64_t part) {
    const int64_t longer = total % parts;
    return (simd_range){total / parts * part + simd_min(part, longer),
                        total / parts + (part < longer)};
}

/* Of `count` places from `start` on, `step` apart, those that lie from 0 up to `size`. */
static inline simd_range simd_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    if (start >= 0 && start + (count - 1) * step < size) {
        return (simd_range){0, count};
    }
    const int64_t first = simd_clamp(simd_divide_up(-start, step), 0, count);
    return (simd_range){first,
                        simd_clamp(simd_divide_up(size - start, step), first, count) - first};
}

/* NULL if it is left out, or if the op has no such operand. */
static inline const ebb_operand *simd_input(const ebb_step *step, uint32_t index) {
    return index < step->input_count ? step->inputs[index] : NULL;
}

static inline const ebb_operand *simd_output(const ebb_step *step, uint32_t index) {
    return index < step->output_count ? step->outputs[index] : NULL;
}

static inline float *simd_floats(const ebb_operand *operand) {
    return operand ? operand->data : NULL;
}

/* The product of the dims from `begin` up to `end`. */
static inline int64_t simd_dims_product(const ebb_operand *operand, int32_t begin, int32_t end) {
    int64_t product = 1;
    for (int32_t axis = begin; axis < end; axis++) {
        product *= operand->dims[axis];
    }
    return product;
}

static inline int32_t simd_axis_attribute(const ebb_step *step) {
    const int64_t axis = ebb_op_int(step->op, "axis");
    return (int32_t)(axis < 0 ? axis + step->inputs[0]->rank : axis);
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

/* The reference backend: its families of kernels, and the small things that they all use. */
#ifndef EBB_PLUGINS_REF_REF_H
#define EBB_PLUGINS_REF_REF_H

#include "plugins/common/strides.h"

#define REF_ANY_LAYOUT (EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) | EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST))
#define REF_INPUT(index) (1U << (index))
#define REF_ALL_INPUTS UINT32_MAX

/* Each list ends with a kernel that has no `op`. A NULL `domain` stands for ONNX's. */
extern const ebb_kernel ref_adaptive_pool_kernels[];
extern const ebb_kernel ref_arg_max_kernels[];
extern const ebb_kernel ref_attention_kernels[];
extern const ebb_kernel ref_causal_conv_kernels[];
extern const ebb_kernel ref_conv_kernels[];
extern const ebb_kernel ref_cumulative_kernels[];
extern const ebb_kernel ref_deform_conv_kernels[];
extern const ebb_kernel ref_detection_kernels[];
extern const ebb_kernel ref_determinant_kernels[];
extern const ebb_kernel ref_einsum_kernels[];
extern const ebb_kernel ref_elementwise_kernels[];
extern const ebb_kernel ref_fourier_kernels[];
extern const ebb_kernel ref_fourier_weights_kernels[];
extern const ebb_kernel ref_generator_kernels[];
extern const ebb_kernel ref_grid_kernels[];
extern const ebb_kernel ref_indexing_kernels[];
extern const ebb_kernel ref_linear_attention_kernels[];
extern const ebb_kernel ref_loss_kernels[];
extern const ebb_kernel ref_matmul_kernels[];
extern const ebb_kernel ref_movement_kernels[];
extern const ebb_kernel ref_ngram_kernels[];
extern const ebb_kernel ref_normalization_kernels[];
extern const ebb_kernel ref_pattern_kernels[];
extern const ebb_kernel ref_pool_kernels[];
extern const ebb_kernel ref_proposal_kernels[];
extern const ebb_kernel ref_quantize_linear_kernels[];
extern const ebb_kernel ref_quantized_matmul_kernels[];
extern const ebb_kernel ref_random_kernels[];
extern const ebb_kernel ref_rearrangement_kernels[];
extern const ebb_kernel ref_recurrent_kernels[];
extern const ebb_kernel ref_reduce_kernels[];
extern const ebb_kernel ref_region_kernels[];
extern const ebb_kernel ref_resize_kernels[];
extern const ebb_kernel ref_rotary_embedding_kernels[];
extern const ebb_kernel ref_scatter_kernels[];
extern const ebb_kernel ref_selection_kernels[];
extern const ebb_kernel ref_suppression_kernels[];

static inline int64_t ref_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ref_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `high` wins if the two cross. */
static inline int64_t ref_clamp(int64_t value, int64_t low, int64_t high) {
    return ref_min(ref_max(value, low), high);
}

/* Rounds up, for a `divisor` above 0. */
static inline int64_t ref_divide_up(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0);
}

/* A negative axis or index counts from the end. */
static inline int64_t ref_from_end(int64_t index, int64_t size) {
    return index < 0 ? index + size : index;
}

/* Its place from 0 in a cycle, for a `period` above 0. */
static inline int64_t ref_wrap(int64_t index, int64_t period) {
    return ref_from_end(index % period, period);
}

static inline int32_t ref_axis_attribute(const ebb_step *step) {
    return (int32_t)ref_from_end(ebb_op_int(step->op, "axis"), step->inputs[0]->rank);
}

/* The place of a string attribute's value in a list that ends with NULL; 0 if it is not there. */
static inline int ref_choice(const ebb_step *step, const char *name, const char *const *choices) {
    const char *value = ebb_op_string(step->op, name);
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            return i;
        }
    }
    return 0;
}

/* NULL if it is left out, or if the op has no such operand. */
static inline const ebb_operand *ref_input(const ebb_step *step, uint32_t index) {
    return index < step->input_count ? step->inputs[index] : NULL;
}

static inline const ebb_operand *ref_output(const ebb_step *step, uint32_t index) {
    return index < step->output_count ? step->outputs[index] : NULL;
}

/* The elements of an operand that may be left out. */
static inline int64_t ref_length(const ebb_operand *operand) {
    return operand ? ebb_operand_elements(operand) : 0;
}

/* The product of the dims from `begin` up to `end`. */
static inline int64_t ref_dims_product(const ebb_operand *operand, int32_t begin, int32_t end) {
    int64_t product = 1;
    for (int32_t axis = begin; axis < end; axis++) {
        product *= operand->dims[axis];
    }
    return product;
}

/* Where a line of that number starts, along an axis of that length and stride in a plain tensor. */
static inline int64_t ref_line_offset(int64_t line, int64_t length, int64_t stride) {
    return line / stride * length * stride + line % stride;
}

/* A plain operand as `before` x `length` x `after` elements, around one axis. It has a line along
 * that axis for each place on the others, whose elements are `after` apart. */
typedef struct ref_split {
    const ebb_operand *operand;
    int64_t before;
    int64_t length;
    int64_t after;
} ref_split;

static inline ref_split ref_split_at(const ebb_operand *operand, int32_t axis) {
    return (ref_split){operand, ref_dims_product(operand, 0, axis), operand->dims[axis],
                       ref_dims_product(operand, axis + 1, operand->rank)};
}

static inline int64_t ref_line_count(const ref_split *split) {
    return split->before * split->after;
}

static inline int64_t ref_line_start(const ref_split *split, int64_t line) {
    return ref_line_offset(line, split->length, split->after);
}

/* The same memory under other dims, which must outlive the result. */
static inline ebb_operand ref_reshaped(const ebb_operand *operand, int32_t rank,
                                       const int64_t *dims) {
    return (ebb_operand){
        .dtype = operand->dtype, .rank = rank, .dims = dims, .data = operand->data};
}

#endif

/* What the kernels for quantised tensors share. */
#ifndef EBB_PLUGINS_REF_QUANTIZED_H
#define EBB_PLUGINS_REF_QUANTIZED_H

#include "plugins/ref/values.h"

/* Integers that stand for (value - zero point) * scale. Either parameter may be NULL. */
typedef struct ref_quantized {
    const ebb_operand *values;
    const ebb_operand *scale;
    const ebb_operand *zero_point;
} ref_quantized;

/* The operands of MatMulInteger, ConvInteger, QLinearMatMul and QLinearConv. */
typedef struct ref_quantized_product {
    ref_quantized left;
    ref_quantized right;
    ref_quantized result;
    const ebb_operand *bias;
} ref_quantized_product;

ref_quantized_product ref_quantized_operands(const ebb_step *step);

/* A list of parameters from number `first` on, or the single one that stands for them all. It has
 * no data if `parameter` is NULL. */
static inline ref_span ref_parameters(const ebb_operand *parameter, int64_t first) {
    int64_t stride = ebb_length_of(parameter) > 1;
    return parameter ? ref_span_of(parameter, first * stride, stride) : (ref_span){0};
}

/* A span that has no data gives zeros. */
void ref_load_floats(float *values, ref_span from, int64_t count);

/* Stores a block of quotients, rounded and moved by their zero points, as integers of 8 or 16 bits.
 * They saturate, and NaN becomes the lowest. */
void ref_store_steps(ref_span to, const float *quotients, ref_span zero_points, int64_t count);

/* Adds `sign` times a zero point to each of a block of lines, which are `length` long. */
void ref_offset_lines(int16_t *lines, int64_t pitch, int64_t count, int64_t length,
                      ref_span zero_points, int sign);

/* Stores a block of exact sums as the product's result: wrapped to int32 if that has no scale, and
 * else rescaled, rounded and saturated. The spans give the factors' scales for each sum. */
void ref_store_sums(const ref_quantized_product *product, ref_span to, int64_t *sums,
                    ref_span left_scales, ref_span right_scales, int64_t count);

#endif

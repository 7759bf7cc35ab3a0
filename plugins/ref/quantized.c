/* Rounding to steps, and the two ends of a quantised product. The arithmetic is in float32, as ONNX
 * prescribes. */
#include "plugins/ref/quantized.h"

/* ---- Rounding ---- */

/* Half to even, in the default rounding mode, for magnitudes below 2^22. Unlike rintf, it
 * vectorises on every processor. */
static float round_small(float value) {
    const float shift = 0x1.8p23F;
    return (value + shift) - shift;
}

void ref_load_floats(float *values, ref_span from, int64_t count) {
    if (from.data) {
        ref_convert(ref_dense(values, EBB_FLOAT32), from, count);
    } else {
        memset(values, 0, count * sizeof *values);
    }
}

void ref_store_steps(ref_span to, const float *quotients, ref_span zero_points, int64_t count) {
    bool is_byte = ebb_dtype_bytes(to.dtype) == 1;
    float steps = is_byte ? 0x1p8F : 0x1p16F;
    float lowest = to.dtype == EBB_INT8 || to.dtype == EBB_INT16 ? -steps / 2 : 0;
    float highest = lowest + steps - 1;
    float zeros[REF_BLOCK];
    int32_t results[REF_BLOCK];
    ref_load_floats(zeros, zero_points, count);
    for (int64_t i = 0; i < count; i++) {
        float low = lowest - zeros[i];
        float high = highest - zeros[i];
        float value = quotients[i] > low ? quotients[i] : low;
        results[i] = (int32_t)(round_small(value < high ? value : high) + zeros[i]);
    }
    ref_convert(to, ref_dense(results, EBB_INT32), count);
}

/* ---- Products ---- */

ref_quantized_product ref_quantized_operands(const ebb_step *step) {
    const ebb_operand *const *in = step->inputs;
    const ebb_operand *out = step->outputs[0];
    if (out->dtype == EBB_INT32) {
        return (ref_quantized_product){
            {in[0], NULL, in[2]}, {in[1], NULL, in[3]}, {out, NULL, NULL}, NULL};
    }
    return (ref_quantized_product){
        {in[0], in[1], in[2]}, {in[3], in[4], in[5]}, {out, in[6], in[7]}, ebb_input_of(step, 8)};
}

void ref_offset_lines(int16_t *lines, int64_t pitch, int64_t count, int64_t length,
                      ref_span zero_points, int sign) {
    if (!zero_points.data) {
        return;
    }
    int16_t zeros[REF_BLOCK];
    ref_convert(ref_dense(zeros, EBB_INT16), zero_points, count);
    for (int64_t line = 0; line < count; line++) {
        int16_t *values = lines + line * pitch;
        int offset = sign * zeros[line];
        for (int64_t i = 0; offset != 0 && i < length; i++) {
            values[i] = (int16_t)(values[i] + offset);
        }
    }
}

void ref_store_sums(const ref_quantized_product *product, ref_span to, int64_t *sums,
                    ref_span left_scales, ref_span right_scales, int64_t count) {
    if (!product->result.scale) {
        ref_convert(to, ref_dense(sums, EBB_INT64), count);
        return;
    }
    float left[REF_BLOCK];
    float right[REF_BLOCK];
    ref_load_floats(left, left_scales, count);
    ref_load_floats(right, right_scales, count);
    float scale = (float)ref_real_at(product->result.scale, 0);
    for (int64_t i = 0; i < count; i++) {
        left[i] = (float)sums[i] * (left[i] * right[i] / scale);
    }
    ref_store_steps(to, left, ref_parameters(product->result.zero_point, 0), count);
}

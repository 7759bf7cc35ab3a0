/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. The arithmetic is in the types that
 * ONNX prescribes, since a last bit can decide a whole step. */
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/quantized.h"

/* ---- Conversions ---- */

typedef struct conversion conversion;

/* Converts `count` elements from `offset` on, whose parameters are given. */
typedef void block_converter(const conversion *job, int64_t offset, int64_t count, ref_span scales,
                             ref_span zero_points);

struct conversion {
    block_converter *convert;
    const ebb_operand *input;
    const ebb_operand *output;
    const ebb_operand *scale;
    const ebb_operand *zero_point; /* or NULL */
    ebb_dtype precision;           /* of a quantisation's division */
    int64_t length;                /* of the axis that has parameters; 0 if none does */
    int64_t stride;
    int64_t block_size; /* 0: one parameter for each position on that axis */
};

static void round_to(ebb_dtype dtype, double *values, int64_t count) {
    ref_buffer narrow;
    ref_store_reals(ref_dense(&narrow, dtype), values, count);
    ref_load_reals(values, ref_dense(&narrow, dtype), count);
}

/* For any precision but float32. Each quotient is a whole number. */
static void divide_in(ebb_dtype precision, float *quotients, ref_span dividends, ref_span divisors,
                      int64_t count) {
    double values[REF_BLOCK];
    double scales[REF_BLOCK];
    ref_load_reals(values, dividends, count);
    ref_load_reals(scales, divisors, count);
    round_to(precision, values, count);
    round_to(precision, scales, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] /= scales[i];
    }
    round_to(precision, values, count);
    for (int64_t i = 0; i < count; i++) {
        quotients[i] = (float)rint(values[i]);
    }
}

static void quantize_block(const conversion *job, int64_t offset, int64_t count, ref_span scales,
                           ref_span zero_points) {
    ref_span from = ref_span_of(job->input, offset, 1);
    float values[REF_BLOCK];
    if (job->precision == EBB_FLOAT32) {
        float divisors[REF_BLOCK];
        ref_load_floats(values, from, count);
        ref_load_floats(divisors, scales, count);
        for (int64_t i = 0; i < count; i++) {
            values[i] /= divisors[i];
        }
    } else {
        divide_in(job->precision, values, from, scales, count);
    }
    ref_store_steps(ref_span_of(job->output, offset, 1), values, zero_points, count);
}

static void dequantize_block(const conversion *job, int64_t offset, int64_t count, ref_span scales,
                             ref_span zero_points) {
    float values[REF_BLOCK];
    float factors[REF_BLOCK];
    float zeros[REF_BLOCK];
    ref_load_floats(values, ref_span_of(job->input, offset, 1), count);
    ref_load_floats(factors, scales, count);
    ref_load_floats(zeros, zero_points, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = (values[i] - zeros[i]) * factors[i];
    }
    ref_convert(ref_span_of(job->output, offset, 1), ref_dense(values, EBB_FLOAT32), count);
}

/* Elements in a row of memory, whose parameters are the same or in a row too. */
typedef struct stretch {
    int64_t count;
    int64_t parameter;
    int64_t parameter_stride;
} stretch;

static stretch stretch_at(const conversion *job, int64_t offset) {
    if (job->length == 0) {
        return (stretch){REF_BLOCK, 0, 0};
    }
    int64_t inner = offset % job->stride;
    int64_t position = offset / job->stride % job->length;
    int64_t rest = job->length - position;
    if (job->block_size == 0) {
        return job->stride > 1 ? (stretch){job->stride - inner, position, 0}
                               : (stretch){rest, position, 1};
    }
    int64_t outer = offset / job->stride / job->length;
    int64_t block =
        outer * ebb_divide_up(job->length, job->block_size) + position / job->block_size;
    return job->stride > 1
               ? (stretch){job->stride - inner, block * job->stride + inner, 1}
               : (stretch){ebb_min(job->block_size - position % job->block_size, rest), block, 0};
}

static ref_span parameters_of(const ebb_operand *parameter, stretch part) {
    return parameter ? ref_span_of(parameter, part.parameter, part.parameter_stride)
                     : (ref_span){0};
}

static void convert_range(void *argument, int64_t begin, int64_t end) {
    const conversion *job = argument;
    while (begin < end) {
        stretch part = stretch_at(job, begin);
        int64_t count = ebb_min(ebb_min(part.count, REF_BLOCK), end - begin);
        job->convert(job, begin, count, parameters_of(job->scale, part),
                     parameters_of(job->zero_point, part));
        begin += count;
    }
}

static void convert_all(const ebb_step *step, conversion *job) {
    ref_parallel(step, ebb_operand_elements(job->input), 1, convert_range, job);
}

/* Blocks have parameters in the plain order. */
static int32_t accept_linear(const ebb_step *step) {
    return step->outputs[0]->layout == EBB_LAYOUT_PLAIN || ebb_op_int(step->op, "block_size") == 0;
}

static ebb_status run_linear(const ebb_step *step, ebb_error *error) {
    (void)error;
    conversion job = {.convert =
                          ref_is_real(step->outputs[0]->dtype) ? dequantize_block : quantize_block,
                      .input = step->inputs[0],
                      .output = step->outputs[0],
                      .scale = step->inputs[1],
                      .zero_point = step->inputs[2],
                      .precision = (ebb_dtype)ebb_op_int(step->op, "precision"),
                      .block_size = ebb_op_int(step->op, "block_size")};
    if (!job.precision) {
        job.precision = ref_is_real(job.scale->dtype) ? job.scale->dtype : EBB_FLOAT64;
    }
    if (ebb_length_of(job.scale) > 1) {
        int32_t axis = ebb_axis_attribute(step);
        int64_t strides[EBB_MAX_RANK];
        ebb_strides(job.input, strides);
        job.length = job.input->dims[axis];
        job.stride = strides[axis];
    }
    convert_all(step, &job);
    return EBB_OK;
}

/* ---- DynamicQuantizeLinear ---- */

/* The range of the values and 0. NaN counts for nothing. */
static void find_range(const float *values, int64_t count, float *out_low, float *out_high) {
    enum { LANES = 64 };
    float lows[LANES] = {0};
    float highs[LANES] = {0};
    for (int64_t first = 0; first < count; first += LANES) {
        for (int64_t i = 0; i < ebb_min(LANES, count - first); i++) {
            float value = values[first + i];
            lows[i] = value < lows[i] ? value : lows[i];
            highs[i] = value > highs[i] ? value : highs[i];
        }
    }
    *out_low = *out_high = 0;
    for (int64_t i = 0; i < LANES; i++) {
        *out_low = fminf(*out_low, lows[i]);
        *out_high = fmaxf(*out_high, highs[i]);
    }
}

static ebb_status run_dynamic(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    float low = 0;
    float high = 0;
    find_range(input->data, ebb_operand_elements(input), &low, &high);
    float scale = high > low ? (high - low) / UINT8_MAX : 1;
    uint8_t zero_point = 0;
    ref_store_steps(ref_dense(&zero_point, EBB_UINT8), &(float){-low / scale}, (ref_span){0}, 1);
    convert_all(step,
                &(conversion){.convert = quantize_block,
                              .input = input,
                              .output = step->outputs[0],
                              .scale = &(ebb_operand){.dtype = EBB_FLOAT32, .data = &scale},
                              .zero_point = &(ebb_operand){.dtype = EBB_UINT8, .data = &zero_point},
                              .precision = EBB_FLOAT32});
    if (ebb_output_of(step, 1)) {
        *(float *)step->outputs[1]->data = scale;
    }
    if (ebb_output_of(step, 2)) {
        *(uint8_t *)step->outputs[2]->data = zero_point;
    }
    return EBB_OK;
}

const ebb_kernel ref_quantize_linear_kernels[] = {
    {.op = "QuantizeLinear", .accept = accept_linear, .run = run_linear, .layouts = EBB_ANY_LAYOUT},
    {.op = "DequantizeLinear",
     .accept = accept_linear,
     .run = run_linear,
     .layouts = EBB_ANY_LAYOUT},
    {.op = "DynamicQuantizeLinear", .run = run_dynamic},
    {0},
};

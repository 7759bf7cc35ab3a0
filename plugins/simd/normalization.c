/* The normalisations and softmaxes whose lines are dense in memory. An item is one line. */
#include <math.h>

#include "plugins/simd/parallel.h"

enum { X, SCALE, BIAS };

typedef struct lines {
    const ebb_step *step;
    const simd_routines *routines;
    const float *in;
    float *out;
    int64_t length;
    float epsilon;
    bool variant;     /* RMSNormalization, or LogSoftmax */
    int64_t channels; /* in a line that is a group of channels */
} lines;

static void run_lines(const ebb_step *step, lines *job, int64_t count,
                      void (*run)(const void *job, int64_t line, float *slot)) {
    job->step = step;
    job->routines = simd_routines_of(step);
    job->in = step->inputs[X]->data;
    job->out = step->outputs[0]->data;
    job->epsilon = ebb_op_float(step->op, "epsilon");
    const simd_work work = {
        .count = count, .cycles = (double)count * (double)(job->length + 64), .run = run};
    simd_work_run(step, &work, job);
}

static float factor_of(const lines *job, simd_moments moments) {
    return (float)(1 / sqrt((double)moments.variance + job->epsilon));
}

/* ---- LayerNormalization and RMSNormalization ---- */

/* Whether a scale or bias is sure to be one value, or one for each element of a line. */
static bool suits_lines(const ebb_operand *parameter, const ebb_operand *input, int32_t axis) {
    bool is_single = parameter->rank >= 0;
    bool is_line = parameter->rank >= input->rank - axis;
    for (int32_t back = 1; back <= parameter->rank; back++) {
        const int64_t size = parameter->dims[parameter->rank - back];
        const bool is_in_line = input->rank - back >= axis;
        is_single = is_single && size == 1;
        /* It broadcasts to the input, so a size above 1 is the input's. */
        is_line =
            is_line && (is_in_line ? size > 1 || (size == 1 && input->dims[input->rank - back] == 1)
                                   : size == 1);
    }
    return is_single || is_line;
}

static int32_t accept_layer_norm(const ebb_step *step) {
    const ebb_operand *input = step->inputs[X];
    const ebb_operand *bias = ebb_input_of(step, BIAS);
    const int32_t axis = ebb_axis_attribute(step);
    return simd_accept_floats(step) && input->rank > 0 && axis >= 0 && !ebb_output_of(step, 1) &&
           !ebb_output_of(step, 2) && suits_lines(step->inputs[SCALE], input, axis) &&
           (!bias || suits_lines(bias, input, axis));
}

static simd_run run_of(const ebb_operand *parameter) {
    static const float zero = 0;
    return parameter ? (simd_run){parameter->data, ebb_operand_elements(parameter) == 1}
                     : (simd_run){&zero, true};
}

static void normalize_line(const void *argument, int64_t line, float *slot) {
    (void)slot;
    const lines *job = argument;
    const float *in = job->in + line * job->length;
    const simd_moments moments = job->routines->moments(in, job->length, !job->variant);
    job->routines->normalize(
        in, moments.mean, factor_of(job, moments), run_of(job->step->inputs[SCALE]),
        run_of(ebb_input_of(job->step, BIAS)), job->length, job->out + line * job->length);
}

static ebb_status run_layer_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[X];
    const int32_t axis = ebb_axis_attribute(step);
    lines job = {.length = ebb_dims_product(input, axis, input->rank),
                 .variant = strcmp(step->op->name, "RMSNormalization") == 0};
    run_lines(step, &job, ebb_dims_product(input, 0, axis), normalize_line);
    return EBB_OK;
}

/* ---- InstanceNormalization and GroupNormalization ---- */

static void normalize_group(const void *argument, int64_t line, float *slot) {
    (void)slot;
    const lines *job = argument;
    const ebb_operand *const *inputs = job->step->inputs;
    const int64_t pixels = job->length / job->channels;
    const simd_moments moments =
        job->routines->moments(job->in + line * job->length, job->length, true);
    const float factor = factor_of(job, moments);
    for (int64_t plane = line * job->channels; plane < (line + 1) * job->channels; plane++) {
        const int64_t channel = plane % inputs[X]->dims[1];
        job->routines->normalize(job->in + plane * pixels, moments.mean, factor,
                                 (simd_run){simd_floats(inputs[SCALE]) + channel, true},
                                 (simd_run){simd_floats(inputs[BIAS]) + channel, true}, pixels,
                                 job->out + plane * pixels);
    }
}

static ebb_status run_group_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[X];
    const int64_t groups = ebb_op_attribute(step->op, "num_groups")
                               ? ebb_op_int(step->op, "num_groups")
                               : input->dims[1];
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the core checks the groups
    lines job = {.channels = input->dims[1] / groups};
    job.length = job.channels * ebb_dims_product(input, 2, input->rank);
    run_lines(step, &job, input->dims[0] * groups, normalize_group);
    return EBB_OK;
}

/* ---- Softmax and LogSoftmax ---- */

static int32_t accept_softmax(const ebb_step *step) {
    const int32_t rank = step->inputs[X]->rank;
    return simd_accept_floats(step) && (ebb_op_int(step->op, "axis") == -1 ||
                                        (rank > 0 && ebb_axis_attribute(step) == rank - 1));
}

static void softmax_line(const void *argument, int64_t line, float *slot) {
    (void)slot;
    const lines *job = argument;
    job->routines->softmax(job->in + line * job->length, job->length, job->variant,
                           job->out + line * job->length);
}

static ebb_status run_softmax(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[X];
    lines job = {.length = input->dims[input->rank - 1],
                 .variant = strcmp(step->op->name, "LogSoftmax") == 0};
    run_lines(step, &job, ebb_dims_product(input, 0, input->rank - 1), softmax_line);
    return EBB_OK;
}

#define LINES(name, accepts, runs)                                                                 \
    { .op = (name), .in_place_inputs = EBB_INPUT(X), .accept = (accepts), .run = (runs) }

const ebb_kernel simd_normalization_kernels[] = {
    LINES("LayerNormalization", accept_layer_norm, run_layer_norm),
    LINES("RMSNormalization", accept_layer_norm, run_layer_norm),
    LINES("InstanceNormalization", simd_accept_floats, run_group_norm),
    LINES("GroupNormalization", simd_accept_floats, run_group_norm),
    LINES("Softmax", accept_softmax, run_softmax),
    LINES("LogSoftmax", accept_softmax, run_softmax),
    {0},
};

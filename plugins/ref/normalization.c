/* BatchNormalization, LayerNormalization, Softmax and LogSoftmax. Statistics are in float64. */
#include <math.h>

#include "plugins/ref/expression.h"
#include "plugins/ref/parallel.h"

/* ---- BatchNormalization ---- */

enum { BATCH_X, BATCH_SCALE, BATCH_BIAS, BATCH_MEAN, BATCH_VARIANCE };

/* The workspace holds a factor for each channel. */
static ebb_status measure_batch_norm(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = ref_length(step->inputs[BATCH_SCALE]) * sizeof(double);
    return EBB_OK;
}

static ebb_status run_batch_norm(const ebb_step *step, ebb_error *error) {
    const ebb_operand *x = step->inputs[BATCH_X];
    int64_t dims[EBB_MAX_RANK] = {ref_length(step->inputs[BATCH_SCALE])};
    int32_t rank = x->rank > 1 ? x->rank - 1 : 1;
    for (int32_t axis = 1; axis < rank; axis++) {
        dims[axis] = 1;
    }
    ebb_operand mean = ref_reshaped(step->inputs[BATCH_MEAN], rank, dims);
    ebb_operand bias = ref_reshaped(step->inputs[BATCH_BIAS], rank, dims);
    ebb_operand factor = {.dtype = x->dtype == EBB_FLOAT32 ? EBB_FLOAT32 : EBB_FLOAT64,
                          .rank = rank,
                          .dims = dims,
                          .data = step->workspace};
    double epsilon = ebb_op_float(step->op, "epsilon");
    for (int64_t channel = 0; channel < dims[0]; channel++) {
        double deviation = sqrt(ref_real_at(step->inputs[BATCH_VARIANCE], channel) + epsilon);
        ref_fill(ref_span_of(&factor, channel, 1),
                 ref_real_at(step->inputs[BATCH_SCALE], channel) / deviation, 1);
    }
    const ebb_operand *inputs[] = {x, &mean, &factor, &bias};
    return ref_evaluate(
        step, &(ref_expression){.formula = &ref_normalize, .inputs = inputs, .input_count = 4},
        error);
}

/* ---- Lines: what the other two normalise, one block at a time ---- */

typedef struct lines {
    const ebb_step *step;
    int64_t length;
    int64_t stride;
    double epsilon; /* LayerNormalization's */
    bool is_log;    /* LogSoftmax */
} lines;

/* The span of an operand that starts at element `first` of a line. */
static ref_span line_span(const lines *job, const ebb_operand *operand, int64_t line,
                          int64_t first) {
    int64_t offset = ref_line_offset(line, job->length, job->stride) + first * job->stride;
    return ref_span_of(operand, offset, job->stride);
}

/* Loads the block that starts at `first`, and returns its length. */
static int64_t load_block(const lines *job, const ebb_operand *operand, int64_t line, int64_t first,
                          double *values) {
    int64_t count = ref_min(REF_BLOCK, job->length - first);
    ref_load_reals(values, line_span(job, operand, line, first), count);
    return count;
}

/* Adds in halves, which is both accurate and easy to vectorise. It overwrites `values`. */
static double sum_in_halves(double *values, int64_t count) {
    for (; count > 1; count -= count / 2) {
        const double *upper = values + (count - count / 2);
        for (int64_t i = 0; i < count / 2; i++) {
            values[i] += upper[i];
        }
    }
    return values[0];
}

/* ---- LayerNormalization ---- */

/* The mean of a line's distances from `centre`, or of their squares. */
static double moment(const lines *job, int64_t line, double centre, bool squared) {
    double total = 0;
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        double values[REF_BLOCK];
        int64_t count = load_block(job, job->step->inputs[0], line, first, values);
        for (int64_t i = 0; i < count; i++) {
            double distance = values[i] - centre;
            values[i] = squared ? distance * distance : distance;
        }
        total += sum_in_halves(values, count);
    }
    return total / (double)job->length;
}

/* Joins a block of a line with the scale or bias that broadcasts to it. */
static void join_parameter(const lines *job, uint32_t input, const ref_formula *formula,
                           int64_t begin, double *values, int64_t count) {
    const ebb_operand *parameter = ref_input(job->step, input);
    if (parameter) {
        ref_buffer buffer;
        const ebb_operand *output = job->step->outputs[0];
        ref_update(formula, EBB_FLOAT64, values,
                   ref_read_block(parameter, output, begin, count, EBB_FLOAT64, &buffer), count);
    }
}

static void store_statistic(const lines *job, uint32_t output, int64_t line, double value) {
    const ebb_operand *statistic = ref_output(job->step, output);
    if (statistic) {
        ref_fill(ref_span_of(statistic, line, 1), value, 1);
    }
}

static void normalize_lines(void *argument, int64_t begin, int64_t end) {
    const lines *job = argument;
    for (int64_t line = begin; line < end; line++) {
        double mean = moment(job, line, 0, false);
        double factor = 1 / sqrt(moment(job, line, mean, true) + job->epsilon);
        store_statistic(job, 1, line, mean);
        store_statistic(job, 2, line, factor);
        for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
            double values[REF_BLOCK];
            int64_t count = load_block(job, job->step->inputs[0], line, first, values);
            for (int64_t i = 0; i < count; i++) {
                values[i] = (values[i] - mean) * factor;
            }
            join_parameter(job, 1, &ref_multiply, line * job->length + first, values, count);
            join_parameter(job, 2, &ref_add, line * job->length + first, values, count);
            ref_store_reals(line_span(job, job->step->outputs[0], line, first), values, count);
        }
    }
}

static ebb_status run_layer_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    int32_t axis = ref_axis_attribute(step);
    lines job = {.step = step,
                 .length = ref_dims_product(input, axis, input->rank),
                 .stride = 1,
                 .epsilon = ebb_op_float(step->op, "epsilon")};
    ref_parallel(step, ref_dims_product(input, 0, axis), 4 * job.length, normalize_lines, &job);
    return EBB_OK;
}

/* ---- Softmax and LogSoftmax ---- */

static double line_peak(const lines *job, int64_t line) {
    double peak = -INFINITY;
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        double values[REF_BLOCK];
        int64_t count = load_block(job, job->step->inputs[0], line, first, values);
        for (int64_t i = 0; i < count; i++) {
            peak = values[i] > peak ? values[i] : peak;
        }
    }
    return peak;
}

static void exponentiate(double *values, int64_t count, double peak) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = exp(values[i] - peak);
    }
}

static void softmax_line(const lines *job, int64_t line) {
    const ebb_operand *input = job->step->inputs[0];
    const ebb_operand *output = job->step->outputs[0];
    /* The powers wait in the output if it is precise enough, and are computed twice if not. */
    bool keeps_powers = !job->is_log && ebb_dtype_bytes(output->dtype) >= sizeof(float);
    double values[REF_BLOCK];
    double peak = line_peak(job, line);
    double total = 0;
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        int64_t count = load_block(job, input, line, first, values);
        exponentiate(values, count, peak);
        if (keeps_powers) {
            ref_store_reals(line_span(job, output, line, first), values, count);
        }
        total += sum_in_halves(values, count);
    }
    double log_total = log(total);
    double share = 1 / total;
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        int64_t count = load_block(job, keeps_powers ? output : input, line, first, values);
        if (!job->is_log && !keeps_powers) {
            exponentiate(values, count, peak);
        }
        for (int64_t i = 0; i < count; i++) {
            values[i] = job->is_log ? values[i] - peak - log_total : values[i] * share;
        }
        ref_store_reals(line_span(job, output, line, first), values, count);
    }
}

static void softmax_lines(void *job, int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; line++) {
        softmax_line(job, line);
    }
}

static ebb_status run_softmax(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    int32_t axis = ref_axis_attribute(step);
    lines job = {.step = step,
                 .length = input->dims[axis],
                 .stride = ref_dims_product(input, axis + 1, input->rank),
                 .is_log = strcmp(step->op->name, "LogSoftmax") == 0};
    ref_parallel(step, ebb_operand_elements(input) / job.length, 8 * job.length, softmax_lines,
                 &job);
    return EBB_OK;
}

const ebb_kernel ref_normalization_kernels[] = {
    {.op = "BatchNormalization",
     .measure = measure_batch_norm,
     .run = run_batch_norm,
     .layouts = REF_ANY_LAYOUT,
     .in_place_inputs = REF_INPUT(0)},
    {.op = "LayerNormalization", .run = run_layer_norm, .in_place_inputs = REF_INPUT(0)},
    {.op = "LogSoftmax", .run = run_softmax, .in_place_inputs = REF_INPUT(0)},
    {.op = "Softmax", .run = run_softmax, .in_place_inputs = REF_INPUT(0)},
    {0},
};

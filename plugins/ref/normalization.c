/* The normalisations, Softmax and LogSoftmax. Statistics are in float64. */
#include <math.h>

#include "plugins/ref/expression.h"
#include "plugins/ref/parallel.h"

/* ---- BatchNormalization ---- */

enum { BATCH_X, BATCH_SCALE, BATCH_BIAS, BATCH_MEAN, BATCH_VARIANCE };

/* The workspace holds a factor for each channel. */
static ebb_status measure_batch_norm(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = ebb_length_of(step->inputs[BATCH_SCALE]) * sizeof(double);
    return EBB_OK;
}

static ebb_status run_batch_norm(const ebb_step *step, ebb_error *error) {
    const ebb_operand *x = step->inputs[BATCH_X];
    int64_t dims[EBB_MAX_RANK] = {ebb_length_of(step->inputs[BATCH_SCALE])};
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

/* ---- Lines: what the others normalise, one block at a time ---- */

typedef struct lines {
    const ebb_step *step;
    int64_t length;
    int64_t stride;
    double epsilon;
    bool centres; /* LayerNormalization, and not RMSNormalization */
    bool is_log;  /* LogSoftmax */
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
    int64_t count = ebb_min(REF_BLOCK, job->length - first);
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

/* The lines along the axis that the attribute names. */
static lines lines_along_axis(const ebb_step *step) {
    const ref_split input = ref_split_at(step->inputs[0], ebb_axis_attribute(step));
    return (lines){.step = step, .length = input.length, .stride = input.after};
}

/* ---- LayerNormalization and RMSNormalization ---- */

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
    const ebb_operand *parameter = ebb_input_of(job->step, input);
    if (parameter) {
        ref_buffer buffer;
        const ebb_operand *output = job->step->outputs[0];
        ref_update(formula, EBB_FLOAT64, values,
                   ref_read_block(parameter, output, begin, count, EBB_FLOAT64, &buffer), count);
    }
}

static void store_statistic(const lines *job, uint32_t output, int64_t line, double value) {
    const ebb_operand *statistic = ebb_output_of(job->step, output);
    if (statistic) {
        ref_fill(ref_span_of(statistic, line, 1), value, 1);
    }
}

static void normalize_lines(void *argument, int64_t begin, int64_t end) {
    const lines *job = argument;
    for (int64_t line = begin; line < end; line++) {
        double mean = job->centres ? moment(job, line, 0, false) : 0;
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
    int32_t axis = ebb_axis_attribute(step);
    lines job = {.step = step,
                 .length = ebb_dims_product(input, axis, input->rank),
                 .stride = 1,
                 .epsilon = ebb_op_float(step->op, "epsilon"),
                 .centres = strcmp(step->op->name, "LayerNormalization") == 0};
    ref_parallel(step, ebb_dims_product(input, 0, axis), 4 * job.length, normalize_lines, &job);
    return EBB_OK;
}

/* ---- InstanceNormalization and GroupNormalization: a line is one group of one image ---- */

static void store_affine(const lines *job, int64_t line, double centre, double factor,
                         double bias) {
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        double values[REF_BLOCK];
        int64_t count = load_block(job, job->step->inputs[0], line, first, values);
        for (int64_t i = 0; i < count; i++) {
            values[i] = (values[i] - centre) * factor + bias;
        }
        ref_store_reals(line_span(job, job->step->outputs[0], line, first), values, count);
    }
}

static void normalize_groups(void *argument, int64_t begin, int64_t end) {
    const lines *job = argument;
    const ebb_operand *const *inputs = job->step->inputs;
    const lines planes = {
        .step = job->step, .length = ebb_dims_product(inputs[0], 2, inputs[0]->rank), .stride = 1};
    int64_t planes_in_group = job->length / planes.length;
    for (int64_t line = begin; line < end; line++) {
        double mean = moment(job, line, 0, false);
        double factor = 1 / sqrt(moment(job, line, mean, true) + job->epsilon);
        for (int64_t plane = line * planes_in_group; plane < (line + 1) * planes_in_group;
             plane++) {
            int64_t channel = plane % inputs[0]->dims[1];
            store_affine(&planes, plane, mean, factor * ref_real_at(inputs[1], channel),
                         ref_real_at(inputs[2], channel));
        }
    }
}

static ebb_status run_group_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    int64_t stated = ebb_op_int(step->op, "num_groups");
    int64_t count = input->dims[0] * (stated ? stated : input->dims[1]);
    lines job = {.step = step,
                 .length = ebb_operand_elements(input) / count,
                 .stride = 1,
                 .epsilon = ebb_op_float(step->op, "epsilon")};
    ref_parallel(step, count, 4 * job.length, normalize_groups, &job);
    return EBB_OK;
}

/* ---- LpNormalization ---- */

static void scale_to_unit_norm(void *argument, int64_t begin, int64_t end) {
    const lines *job = argument;
    bool squares = ebb_op_int(job->step->op, "p") == 2;
    for (int64_t line = begin; line < end; line++) {
        double total = 0;
        for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
            double values[REF_BLOCK];
            int64_t count = load_block(job, job->step->inputs[0], line, first, values);
            ref_update(squares ? &ref_square : &ref_abs, EBB_FLOAT64, values, NULL, count);
            total += sum_in_halves(values, count);
        }
        store_affine(job, line, 0, total == 0 ? 0 : 1 / (squares ? sqrt(total) : total), 0);
    }
}

static ebb_status run_lp_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    lines job = lines_along_axis(step);
    ref_parallel(step, ebb_length_of(step->inputs[0]) / job.length, 2 * job.length,
                 scale_to_unit_norm, &job);
    return EBB_OK;
}

/* ---- LRN: a line is one channel of one image ---- */

static void damp_by_neighbours(void *argument, int64_t begin, int64_t end) {
    const lines *job = argument;
    const ebb_operand *input = job->step->inputs[0];
    int64_t size = ebb_op_int(job->step->op, "size");
    double share = ebb_op_float(job->step->op, "alpha") / (double)size;
    double bias = ebb_op_float(job->step->op, "bias");
    double exponent = ebb_op_float(job->step->op, "beta");
    for (int64_t line = begin; line < end; line++) {
        int64_t channel = line % input->dims[1];
        int64_t lowest = line - ebb_min((size - 1) / 2, channel);
        int64_t highest = line + ebb_min(size / 2, input->dims[1] - 1 - channel);
        for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
            double sums[REF_BLOCK] = {0};
            double values[REF_BLOCK];
            for (int64_t neighbour = lowest; neighbour <= highest; neighbour++) {
                int64_t count = load_block(job, input, neighbour, first, values);
                for (int64_t i = 0; i < count; i++) {
                    sums[i] += values[i] * values[i];
                }
            }
            int64_t count = load_block(job, input, line, first, values);
            for (int64_t i = 0; i < count; i++) {
                values[i] /= pow(bias + share * sums[i], exponent);
            }
            ref_store_reals(line_span(job, job->step->outputs[0], line, first), values, count);
        }
    }
}

static ebb_status run_local_response(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    lines job = {.step = step, .length = ebb_dims_product(input, 2, input->rank), .stride = 1};
    ref_parallel(step, ebb_dims_product(input, 0, 2), 16 * job.length, damp_by_neighbours, &job);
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
    lines job = lines_along_axis(step);
    job.is_log = strcmp(step->op->name, "LogSoftmax") == 0;
    ref_parallel(step, ebb_length_of(step->inputs[0]) / job.length, 8 * job.length, softmax_lines,
                 &job);
    return EBB_OK;
}

const ebb_kernel ref_normalization_kernels[] = {
    {.op = "BatchNormalization",
     .measure = measure_batch_norm,
     .run = run_batch_norm,
     .layouts = EBB_ANY_LAYOUT,
     .in_place_inputs = EBB_INPUT(0)},
    {.op = "LayerNormalization", .run = run_layer_norm, .in_place_inputs = EBB_INPUT(0)},
    {.op = "RMSNormalization", .run = run_layer_norm, .in_place_inputs = EBB_INPUT(0)},
    {.op = "InstanceNormalization", .run = run_group_norm, .in_place_inputs = EBB_INPUT(0)},
    {.op = "GroupNormalization", .run = run_group_norm, .in_place_inputs = EBB_INPUT(0)},
    {.op = "LpNormalization", .run = run_lp_norm, .in_place_inputs = EBB_INPUT(0)},
    {.op = "LRN", .run = run_local_response},
    {.op = "LogSoftmax", .run = run_softmax, .in_place_inputs = EBB_INPUT(0)},
    {.op = "Softmax", .run = run_softmax, .in_place_inputs = EBB_INPUT(0)},
    {0},
};

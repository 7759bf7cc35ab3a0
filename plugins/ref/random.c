/* The random ops. Each number is a function of the step's seed and its own position, so it does not
 * matter which thread draws it, or when. */
#include <math.h>
#include <stdatomic.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

/* From 0 up to but not including 1. It is SplitMix64's output of that number. */
static double uniform_at(const ebb_step *step, int64_t position) {
    uint64_t bits = step->random_seed + ((uint64_t)position + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* ---- One draw for each element ---- */

/* Gives the elements of output 0 from `first` on. */
typedef void block_drawer(const ebb_step *step, int64_t first, int64_t count, double *out_values);

typedef struct drawing {
    const ebb_step *step;
    block_drawer *draw;
} drawing;

static void draw_elements(void *argument, int64_t begin, int64_t end) {
    const drawing *job = argument;
    for (; begin < end; begin += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, end - begin);
        double values[REF_BLOCK];
        job->draw(job->step, begin, count, values);
        ref_store_reals(ref_span_of(job->step->outputs[0], begin, 1), values, count);
    }
}

static ebb_status fill(const ebb_step *step, block_drawer *draw) {
    enum { COST = 4 };
    ref_parallel(step, ebb_operand_elements(step->outputs[0]), COST, draw_elements,
                 &(drawing){step, draw});
    return EBB_OK;
}

/* By Box and Muller's method. */
static void draw_normal(const ebb_step *step, int64_t first, int64_t count, double *out_values) {
    double mean = ebb_op_float(step->op, "mean");
    double scale = ebb_op_float(step->op, "scale");
    for (int64_t i = 0; i < count; i++) {
        double radius = sqrt(-2 * log(1 - uniform_at(step, 2 * (first + i))));
        double angle = 2 * M_PI * uniform_at(step, 2 * (first + i) + 1);
        out_values[i] = mean + scale * radius * cos(angle);
    }
}

/* The range has no `high`, so a value that the output's type rounds up to it goes round to `low`.
 */
static void draw_uniform(const ebb_step *step, int64_t first, int64_t count, double *out_values) {
    double low = ebb_op_float(step->op, "low");
    double high = ebb_op_float(step->op, "high");
    for (int64_t i = 0; i < count; i++) {
        out_values[i] = low + (high - low) * uniform_at(step, first + i);
    }
    ref_span rounded = ref_span_of(step->outputs[0], first, 1);
    ref_store_reals(rounded, out_values, count);
    ref_load_reals(out_values, rounded, count);
    for (int64_t i = 0; low < high && i < count; i++) {
        out_values[i] = out_values[i] < high ? out_values[i] : low;
    }
}

static void draw_bernoulli(const ebb_step *step, int64_t first, int64_t count, double *out_values) {
    ref_load_reals(out_values, ref_span_of(step->inputs[0], first, 1), count);
    for (int64_t i = 0; i < count; i++) {
        out_values[i] = uniform_at(step, first + i) < out_values[i];
    }
}

static double dropout_ratio(const ebb_step *step) {
    if (!step->inputs[2] || !ref_integer_at(step->inputs[2], 0)) {
        return 0;
    }
    return step->inputs[1] ? ref_real_at(step->inputs[1], 0) : 0.5;
}

static void draw_dropout(const ebb_step *step, int64_t first, int64_t count, double *out_values) {
    double ratio = dropout_ratio(step);
    uint8_t *mask = step->outputs[1] ? step->outputs[1]->data : NULL;
    ref_load_reals(out_values, ref_span_of(step->inputs[0], first, 1), count);
    for (int64_t i = 0; i < count; i++) {
        bool kept = uniform_at(step, first + i) >= ratio;
        out_values[i] *= kept ? 1 / (1 - ratio) : 0;
        if (mask) {
            mask[first + i] = kept;
        }
    }
}

static ebb_status run_normal(const ebb_step *step, ebb_error *error) {
    (void)error;
    return fill(step, draw_normal);
}

static ebb_status run_uniform(const ebb_step *step, ebb_error *error) {
    (void)error;
    return fill(step, draw_uniform);
}

static ebb_status run_bernoulli(const ebb_step *step, ebb_error *error) {
    (void)error;
    return fill(step, draw_bernoulli);
}

static ebb_status run_dropout(const ebb_step *step, ebb_error *error) {
    double ratio = dropout_ratio(step);
    if (!(ratio >= 0 && ratio < 1)) {
        return step->host->fail(error, EBB_ERROR_INPUT,
                                "ratio must be at least 0 and below 1, but is %g", ratio);
    }
    return fill(step, draw_dropout);
}

/* ---- Multinomial ---- */

typedef struct sampling {
    const ebb_step *step;
    atomic_bool *out_impossible;
} sampling;

/* Turns log-probabilities into running totals of the weights, and gives the last; or NaN. */
static double total_weights(double *values, int64_t count) {
    double largest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        largest = fmax(largest, values[i]);
    }
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        total += values[i] == INFINITY ? 1 : exp(values[i] - largest);
        values[i] = total;
    }
    return total;
}

/* The first whose total is above `point`, which is never one that has no weight. */
static int64_t class_at(const double *totals, int64_t count, double point) {
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (totals[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void sample_row(const void *argument, int64_t row, void *slot) {
    const sampling *job = argument;
    const ebb_operand *input = job->step->inputs[0];
    const ebb_operand *output = job->step->outputs[0];
    int64_t classes = input->dims[1];
    ref_load_reals(slot, ref_span_of(input, row * classes, 1), classes);
    double total = total_weights(slot, classes);
    if (isnan(total)) {
        atomic_store(job->out_impossible, true);
        return;
    }
    for (int64_t at = row * output->dims[1]; at < (row + 1) * output->dims[1]; at++) {
        int64_t chosen = class_at(slot, classes, total * uniform_at(job->step, at));
        ref_convert(ref_span_of(output, at, 1), ref_dense(&chosen, EBB_INT64), 1);
    }
}

static ref_slotted rows_of(const ebb_step *step) {
    const int64_t *dims = step->inputs[0]->dims;
    return (ref_slotted){.count = dims[0],
                         .cost = (double)(dims[1] + step->outputs[0]->dims[1]),
                         .slot_bytes = dims[1] * sizeof(double),
                         .run = sample_row};
}

static ebb_status measure_multinomial(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    ref_slotted rows = rows_of(step);
    ref_slotted_measure(step, &rows, out_needs);
    return EBB_OK;
}

static ebb_status run_multinomial(const ebb_step *step, ebb_error *error) {
    atomic_bool impossible = false;
    ref_slotted rows = rows_of(step);
    ref_slotted_run(step, &rows, &(sampling){step, &impossible});
    if (atomic_load(&impossible)) {
        return step->host->fail(error, EBB_ERROR_INPUT,
                                "a row of log-probabilities has a NaN, or nothing above -infinity");
    }
    return EBB_OK;
}

const ebb_kernel ref_random_kernels[] = {
    {.op = "RandomNormal", .run = run_normal},
    {.op = "RandomUniform", .run = run_uniform},
    {.op = "RandomNormalLike", .run = run_normal, .in_place_inputs = EBB_INPUT(0)},
    {.op = "RandomUniformLike", .run = run_uniform, .in_place_inputs = EBB_INPUT(0)},
    {.op = "Bernoulli", .run = run_bernoulli, .in_place_inputs = EBB_INPUT(0)},
    {.op = "Dropout", .run = run_dropout, .in_place_inputs = EBB_INPUT(0)},
    {.op = "Multinomial", .measure = measure_multinomial, .run = run_multinomial},
    {0},
};

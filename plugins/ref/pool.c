/* The poolings over a window, and MaxUnpool. Every type that they take fits in a double. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/formulas.h"
#include "plugins/ref/window.h"

typedef struct pooling {
    ref_window window;
    const ebb_operand *indices; /* or NULL */
    bool column_major;
    bool counts_padding;
    double order; /* of LpPool's norm */
} pooling;

static void store_lanes(const ebb_operand *output, const ref_lanes *lanes, ref_span values) {
    ref_convert(ref_span_of(output, lanes->output_offset, lanes->output_stride), values,
                lanes->count);
}

/* ---- AveragePool ---- */

static void add_tap(void *sums, const ref_tap *tap) {
    ref_update(&ref_add, EBB_FLOAT64, (double *)sums + tap->lanes.first, tap->values,
               tap->lanes.count);
}

/* How many of an output's taps along one axis count towards its divisor. */
static double counted_taps(const pooling *job, int32_t index, int64_t output) {
    const ref_window_axis *axis = &job->window.axes[index];
    int64_t low = job->counts_padding ? axis->start : 0;
    int64_t high = axis->inputs + (job->counts_padding ? axis->pad_end : 0);
    int64_t first = axis->start + output * axis->stride;
    return (double)ref_inside(first - low, axis->dilation, high - low, (ref_range){0, axis->taps})
        .count;
}

static void average_lanes(const void *argument, const ref_lanes *lanes) {
    const pooling *job = argument;
    double sums[REF_BLOCK];
    memset(sums, 0, lanes->count * sizeof *sums);
    ref_window_visit_taps(&job->window, lanes, add_tap, sums);

    double outer = 1;
    for (int32_t axis = 0; axis < REF_LAST_AXIS; axis++) {
        outer *= counted_taps(job, axis, lanes->position[axis]);
    }
    double divisor = 1;
    for (int64_t i = 0; i < lanes->count; i++) {
        if (i == 0 || !lanes->across_channels) {
            divisor = outer * counted_taps(job, REF_LAST_AXIS, lanes->position[REF_LAST_AXIS] + i);
        }
        sums[i] = divisor > 0 ? sums[i] / divisor : 0;
    }
    store_lanes(job->window.output, lanes, ref_dense(sums, EBB_FLOAT64));
}

/* ---- LpPool and GlobalLpPool ---- */

typedef struct powers {
    double order;
    double sums[REF_BLOCK];
} powers;

static void add_powers(void *argument, const ref_tap *tap) {
    powers *state = argument;
    double *sums = state->sums + tap->lanes.first;
    for (int64_t i = 0; i < tap->lanes.count; i++) {
        double value = tap->values[i];
        sums[i] += state->order == 2 ? value * value : pow(fabs(value), state->order);
    }
}

static void norm_lanes(const void *argument, const ref_lanes *lanes) {
    const pooling *job = argument;
    powers state = {.order = job->order};
    ref_window_visit_taps(&job->window, lanes, add_powers, &state);
    for (int64_t i = 0; i < lanes->count; i++) {
        state.sums[i] = pow(state.sums[i], 1 / job->order);
    }
    store_lanes(job->window.output, lanes, ref_dense(state.sums, EBB_FLOAT64));
}

/* ---- MaxPool ---- */

typedef struct maxima {
    double values[REF_BLOCK];
    int64_t offsets[REF_BLOCK]; /* in the input, or -1 while there is none */
} maxima;

static void keep_maximum(void *state, const ref_tap *tap) {
    maxima *best = state;
    ref_update(&ref_maximum, EBB_FLOAT64, best->values + tap->lanes.first, tap->values,
               tap->lanes.count);
}

static void keep_maximum_and_offset(void *state, const ref_tap *tap) {
    maxima *best = state;
    for (int64_t i = 0, lane = tap->lanes.first; i < tap->lanes.count; i++, lane++) {
        double value = tap->values[i];
        if (best->offsets[lane] < 0 || value > best->values[lane] || isnan(value)) {
            best->values[lane] = value;
            best->offsets[lane] = tap->input_offset + i * tap->input_stride;
        }
    }
}

/* The index that ONNX gives the element at `offset`: its place in the input, laid out plain
 * or with the spatial axes reversed. */
static int64_t flat_index(const pooling *job, int64_t offset) {
    const ebb_operand *input = job->window.input;
    int64_t strides[EBB_MAX_RANK];
    ebb_strides(input, strides);
    int64_t index = 0;
    for (int32_t place = 0; place < input->rank; place++) {
        int32_t axis = job->column_major && place >= 2 ? input->rank + 1 - place : place;
        index = index * input->dims[axis] + offset / strides[axis] % input->dims[axis];
    }
    return index;
}

static void maximize_lanes(const void *argument, const ref_lanes *lanes) {
    const pooling *job = argument;
    maxima best;
    ref_fill(ref_dense(best.values, EBB_FLOAT64), -INFINITY, lanes->count);
    if (job->indices) {
        ref_fill(ref_dense(best.offsets, EBB_INT64), -1, lanes->count);
        ref_window_visit_taps(&job->window, lanes, keep_maximum_and_offset, &best);
        for (int64_t i = 0; i < lanes->count; i++) {
            best.offsets[i] = best.offsets[i] < 0 ? -1 : flat_index(job, best.offsets[i]);
        }
        store_lanes(job->indices, lanes, ref_dense(best.offsets, EBB_INT64));
    } else {
        ref_window_visit_taps(&job->window, lanes, keep_maximum, &best);
    }
    store_lanes(job->window.output, lanes, ref_dense(best.values, EBB_FLOAT64));
}

/* ---- The kernels ---- */

static ebb_status run_pool(const ebb_step *step, ebb_error *error) {
    (void)error;
    pooling job = {.indices = ebb_output_of(step, 1),
                   .column_major = ebb_op_int(step->op, "storage_order") != 0,
                   .counts_padding = ebb_op_int(step->op, "count_include_pad") != 0,
                   .order = (double)ebb_op_int(step->op, "p")};
    ref_window_describe(step, NULL, &job.window);
    bool averages = strcmp(step->op->name, "AveragePool") == 0;
    ref_window_visit_lanes(step, &job.window,
                           averages        ? average_lanes
                           : job.order > 0 ? norm_lanes
                                           : maximize_lanes,
                           &job);
    return EBB_OK;
}

/* Where an index repeats, the last value stays. */
static ebb_status run_unpool(const ebb_step *step, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    const int64_t *indices = step->inputs[1]->data;
    int64_t count = ebb_operand_elements(step->inputs[0]);
    int64_t places = ebb_operand_elements(output);
    ref_fill(ref_span_of(output, 0, 1), 0, places);
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < 0 || indices[i] >= places) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "index %" PRId64 " is outside an output of %" PRId64
                                    " elements",
                                    indices[i], places);
        }
        ref_convert(ref_span_of(output, indices[i], 1), ref_span_of(step->inputs[0], i, 1), 1);
    }
    return EBB_OK;
}

const ebb_kernel ref_pool_kernels[] = {
    {.op = "AveragePool", .run = run_pool, .layouts = EBB_ANY_LAYOUT},
    {.op = "MaxPool", .run = run_pool, .layouts = EBB_ANY_LAYOUT},
    {.op = "LpPool", .run = run_pool, .layouts = EBB_ANY_LAYOUT},
    {.op = "GlobalLpPool", .run = run_pool, .layouts = EBB_ANY_LAYOUT},
    {.op = "MaxUnpool", .run = run_unpool},
    {0},
};

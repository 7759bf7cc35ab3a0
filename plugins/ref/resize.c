/* Resize. The nearest mode copies elements; the others blend them in float64, by way of a table of
 * taps and weights for each axis. */
#include <math.h>

#include "plugins/common/resize_axes.h"
#include "plugins/common/walk.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/remap.h"
#include "plugins/ref/values.h"

/* Whether each output on the axis is the input of the same index, in these tiles too. */
static bool is_straight(const ebb_step *step, const ebb_resize *resize, int32_t axis) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    return resize->axes[axis].unchanged && input->dims[axis] == output->dims[axis] &&
           ebb_origin(input, axis) == ebb_origin(output, axis);
}

static int64_t nearest_source(const void *resize, int32_t axis, int64_t index) {
    return ebb_resize_nearest(resize, axis, index);
}

static void copy_nearest(const ebb_step *step, const ebb_resize *resize) {
    ref_mapping mapping = {step->outputs[0], step->inputs[0], 0, nearest_source, resize, {0}};
    ref_fill(ref_dense(&mapping.filler, mapping.output->dtype),
             ebb_op_float(step->op, "extrapolation_value"), 1);
    for (int32_t axis = 0; axis < mapping.output->rank; axis++) {
        mapping.mapped_axes |= is_straight(step, resize, axis) ? 0 : 1U << axis;
    }
    ref_remap(step, &mapping);
}

/* ---- Blending ---- */

typedef struct axis_table {
    ebb_tap_range *taps; /* for each output; NULL if the axis is straight */
    double *weights;     /* `pitch` for each output */
    int64_t pitch;
    int64_t input_stride;
} axis_table;

typedef struct blending {
    const ebb_operand *input;
    const ebb_operand *output;
    double extrapolation;
    ebb_walk outputs;                /* every axis, innermost first */
    axis_table tables[EBB_MAX_RANK]; /* in the same order */
} blending;

/* Adds a weighted row of the input, resampled along the innermost axis, to `sums`. */
static void add_row(const blending *job, int64_t offset, double weight, int64_t first,
                    int64_t count, double *sums) {
    const axis_table *table = &job->tables[0];
    int64_t stride = table->input_stride;
    double values[REF_BLOCK];
    if (!table->taps) {
        ref_load_reals(values, ref_span_of(job->input, offset + first * stride, stride), count);
        for (int64_t i = 0; i < count; i++) {
            sums[i] += weight * values[i];
        }
        return;
    }
    /* `values` holds the inputs from `begin` up to `end`, and moves when a tap is outside them. */
    int64_t size = job->input->dims[ebb_stored_axis(job->output, job->output->rank - 1)];
    int64_t begin = 0;
    int64_t end = 0;
    for (int64_t i = 0; i < count; i++) {
        ebb_tap_range taps = table->taps[first + i];
        const double *weights = table->weights + (first + i) * table->pitch;
        double sum = 0;
        for (int64_t tap = 0, input = taps.first; tap < taps.count; tap++, input++) {
            if (input < begin || input >= end) {
                begin = ref_max(input - REF_BLOCK / 8, 0);
                end = ref_min(begin + REF_BLOCK, size);
                ref_load_reals(values, ref_span_of(job->input, offset + begin * stride, stride),
                               end - begin);
            }
            sum += weights[tap] * values[input - begin];
        }
        sums[i] += weight * sum;
    }
}

/* Adds each combination of the taps of the axes from `place` inwards. */
static void add_rows(const blending *job, const ebb_cursor *at, int32_t place, int64_t offset,
                     double weight, int64_t count, double *sums) {
    for (; place > 0 && !job->tables[place].taps; place--) {
        offset += at->index[place] * job->tables[place].input_stride;
    }
    if (place == 0) {
        add_row(job, offset, weight, at->index[0], count, sums);
        return;
    }
    const axis_table *table = &job->tables[place];
    ebb_tap_range taps = table->taps[at->index[place]];
    const double *weights = table->weights + at->index[place] * table->pitch;
    for (int64_t tap = 0; tap < taps.count; tap++) {
        add_rows(job, at, place - 1, offset + (taps.first + tap) * table->input_stride,
                 weight * weights[tap], count, sums);
    }
}

static void extrapolate(const blending *job, const ebb_cursor *at, int64_t count, double *sums) {
    for (int32_t place = 1; place < job->outputs.rank; place++) {
        if (job->tables[place].taps && job->tables[place].taps[at->index[place]].count == 0) {
            ref_fill(ref_dense(sums, EBB_FLOAT64), job->extrapolation, count);
        }
    }
    for (int64_t i = 0; job->tables[0].taps && i < count; i++) {
        sums[i] = job->tables[0].taps[at->index[0] + i].count ? sums[i] : job->extrapolation;
    }
}

static void blend_outputs(void *argument, int64_t begin, int64_t end) {
    const blending *job = argument;
    bool rounds = !ref_is_real(job->output->dtype);
    ebb_cursor at;
    ebb_cursor_seek(&job->outputs, begin, &at);
    for (int64_t count = 0; begin < end; begin += count) {
        count = ebb_cursor_run(&job->outputs, &at, ref_min(REF_BLOCK, end - begin));
        double sums[REF_BLOCK];
        memset(sums, 0, count * sizeof *sums);
        add_rows(job, &at, job->outputs.rank - 1, 0, 1, count, sums);
        extrapolate(job, &at, count, sums);
        for (int64_t i = 0; rounds && i < count; i++) {
            sums[i] = rint(sums[i]);
        }
        ref_store_reals(ref_span_of(job->output, begin, 1), sums, count);
        ebb_cursor_advance(&job->outputs, &at, count);
    }
}

static ebb_status fill_table(const ebb_step *step, const ebb_resize *resize, int32_t axis,
                             const axis_table *table, ebb_error *error) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    for (int64_t i = 0; i < output->dims[axis]; i++) {
        ebb_tap_range taps = ebb_resize_taps(resize, axis, i + ebb_origin(output, axis),
                                             table->weights + i * table->pitch);
        taps.first -= ebb_origin(input, axis);
        if (taps.count > 0 && (taps.first < 0 || taps.first + taps.count > input->dims[axis])) {
            return step->host->fail(error, EBB_ERROR_ARGUMENT,
                                    "the input's tile lacks elements that the output's needs");
        }
        table->taps[i] = taps;
    }
    return EBB_OK;
}

static ebb_status blend(const ebb_step *step, const ebb_resize *resize, ebb_error *error) {
    blending job = {.input = step->inputs[0],
                    .output = step->outputs[0],
                    .extrapolation = ebb_op_float(step->op, "extrapolation_value")};
    int64_t input_strides[EBB_MAX_RANK];
    ebb_strides(job.input, input_strides);
    void *unused = step->workspace;
    for (int32_t place = 0; place < job.output->rank; place++) {
        int32_t axis = ebb_stored_axis(job.output, job.output->rank - 1 - place);
        int64_t outputs = job.output->dims[axis];
        axis_table *table = &job.tables[place];
        table->input_stride = input_strides[axis];
        ebb_walk_add(&job.outputs, outputs, 0, 0);
        if (!is_straight(step, resize, axis)) {
            table->pitch = ebb_resize_most_taps(resize, axis);
            table->taps = unused;
            table->weights = (double *)(table->taps + outputs);
            unused = table->weights + outputs * table->pitch;
            ebb_status status = fill_table(step, resize, axis, table, error);
            if (status != EBB_OK) {
                return status;
            }
        }
    }
    ref_parallel(step, ebb_operand_elements(job.output), 4, blend_outputs, &job);
    return EBB_OK;
}

/* ---- The kernel ---- */

static bool blends(const ebb_step *step, const ebb_resize *resize) {
    return resize->radius > 0 && step->inputs[0]->rank > 0;
}

/* An axis has at most a few weights for each input and output, so the sum cannot overflow. */
static ebb_status measure_resize(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    ebb_resize resize;
    ebb_resize_describe(step, &resize);
    const ebb_operand *output = step->outputs[0];
    uint64_t bytes = 0;
    for (int32_t axis = 0; blends(step, &resize) && axis < output->rank; axis++) {
        bytes += output->dims[axis] *
                 (sizeof(ebb_tap_range) + ebb_resize_most_taps(&resize, axis) * sizeof(double));
    }
    out_needs->least_workspace_bytes = bytes;
    return EBB_OK;
}

static ebb_status run_resize(const ebb_step *step, ebb_error *error) {
    ebb_resize resize;
    ebb_resize_describe(step, &resize);
    ebb_resize_read_inputs(step, &resize);
    if (blends(step, &resize)) {
        return blend(step, &resize, error);
    }
    copy_nearest(step, &resize);
    return EBB_OK;
}

const ebb_kernel ref_resize_kernels[] = {
    {.op = "Resize",
     .measure = measure_resize,
     .run = run_resize,
     .layouts = REF_ANY_LAYOUT,
     .reads_origins = 1},
    {0},
};

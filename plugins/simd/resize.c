/* Resize, in every mode but cropping. The axes that are innermost and unchanged make up a pixel,
 * and the next one a line. An item is one output line: a blend of input lines, resampled along
 * them. */
#include "plugins/common/resize_axes.h"
#include "plugins/simd/parallel.h"

/* For each output along an axis, the inputs that it blends and their weights. */
typedef struct table {
    int64_t inputs;
    int64_t outputs;
    ptrdiff_t input_pitch;
    ebb_tap_range *taps;
    double *weights;
    int64_t most_taps;
} table;

typedef struct resizing {
    const simd_routines *routines;
    const float *input;
    float *out;
    int64_t pixel;
    int32_t rank;
    table tables[EBB_MAX_RANK]; /* the line's first, then outwards */
} resizing;

static int32_t accept_resize(const ebb_step *step) {
    const char *coordinates = ebb_op_string(step->op, "coordinate_transformation_mode");
    return step->inputs[0]->dtype == EBB_FLOAT32 && step->inputs[0]->rank > 0 &&
           strcmp(coordinates, "tf_crop_and_resize") != 0;
}

/* Adds to `sum` the input lines that the axes from `place` inwards blend, for the line at `index`.
 */
static void blend_lines(const resizing *job, const int64_t *index, int32_t place, const float *from,
                        double weight, bool adds, float *sum) {
    const table *axis = &job->tables[place];
    if (place == 0) {
        job->routines->blend(from, (float)weight, adds, axis->inputs * job->pixel, sum);
        return;
    }
    const ebb_tap_range taps = axis->taps[index[place]];
    for (int64_t i = 0; i < taps.count; i++) {
        blend_lines(job, index, place - 1, from + (taps.first + i) * axis->input_pitch,
                    weight * axis->weights[index[place] * axis->most_taps + i], adds || i > 0, sum);
    }
}

static void resample(const resizing *job, const float *line, float *out) {
    const table *axis = &job->tables[0];
    for (int64_t x = 0; x < axis->outputs; x++, out += job->pixel) {
        const ebb_tap_range taps = axis->taps[x];
        const double *weights = axis->weights + x * axis->most_taps;
        const float *from = line + taps.first * job->pixel;
        if (job->pixel == 1) {
            double sum = weights[0] * from[0];
            for (int64_t i = 1; i < taps.count; i++) {
                sum += weights[i] * from[i];
            }
            *out = (float)sum;
            continue;
        }
        if (taps.count == 1 && weights[0] == 1) {
            memcpy(out, from, job->pixel * sizeof *out);
            continue;
        }
        for (int64_t i = 0; i < taps.count; i++) {
            job->routines->blend(from + i * job->pixel, (float)weights[i], i > 0, job->pixel, out);
        }
    }
}

static void resize_line(const void *argument, int64_t item, float *slot) {
    const resizing *job = argument;
    int64_t index[EBB_MAX_RANK] = {0};
    const float *line = job->input;
    bool is_one_line = true;
    for (int64_t place = 1, rest = item; place < job->rank; place++) {
        const table *axis = &job->tables[place];
        index[place] = rest % axis->outputs;
        rest /= axis->outputs;
        line += axis->taps[index[place]].first * axis->input_pitch;
        is_one_line = is_one_line && axis->taps[index[place]].count == 1 &&
                      axis->weights[index[place] * axis->most_taps] == 1;
    }
    if (!is_one_line) {
        blend_lines(job, index, job->rank - 1, job->input, 1, false, slot);
    }
    resample(job, is_one_line ? line : slot, job->out + item * job->tables[0].outputs * job->pixel);
}

static int64_t most_taps(const ebb_resize *resize, int32_t axis) {
    return resize->radius > 0 ? simd_max(ebb_resize_most_taps(resize, axis), 1) : 1;
}

/* False if a tile of the input is too small. */
static bool fill_table(const ebb_step *step, const ebb_resize *resize, int32_t axis,
                       const table *to) {
    for (int64_t i = 0; i < to->outputs; i++) {
        const int64_t output = i + ebb_origin(step->outputs[0], axis);
        double *weights = to->weights + i * to->most_taps;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a run has its workspace
        weights[0] = 1;
        ebb_tap_range taps = resize->radius > 0
                                 ? ebb_resize_taps(resize, axis, output, weights)
                                 : (ebb_tap_range){ebb_resize_nearest(resize, axis, output), 1};
        taps.first -= ebb_origin(step->inputs[0], axis);
        if (taps.first < 0 || taps.count < 1 || taps.first + taps.count > to->inputs) {
            return false;
        }
        to->taps[i] = taps;
    }
    return true;
}

/* Where the line is among the stored axes. A scale may change an axis and not its length. */
static int32_t line_place(const ebb_step *step, const ebb_resize *resize, int64_t *out_pixel) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    int32_t place = output->rank - 1;
    for (*out_pixel = 1; place > 0; place--) {
        const int32_t axis = ebb_stored_axis(output, place);
        if (!resize->axes[axis].unchanged || input->dims[axis] != output->dims[axis] ||
            ebb_origin(input, axis) != ebb_origin(output, axis)) {
            break;
        }
        *out_pixel *= output->dims[axis];
    }
    return place;
}

/* Lays the tables out in the workspace, if there is one yet. */
static simd_work describe(const ebb_step *step, ebb_resize *resize, resizing *job) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    ebb_resize_describe(step, resize);
    ebb_resize_read_inputs(step, resize);
    *job =
        (resizing){.routines = simd_routines_of(step), .input = input->data, .out = output->data};
    job->rank = 1 + line_place(step, resize, &job->pixel);
    simd_work work = {
        .count = 1, .cycles = (double)ebb_operand_elements(output), .run = resize_line};
    ptrdiff_t pitch = job->pixel;
    for (int32_t i = 0; i < job->rank; i++) {
        const int32_t axis = ebb_stored_axis(output, job->rank - 1 - i);
        table *own = &job->tables[i];
        *own = (table){input->dims[axis], output->dims[axis], pitch,
                       .most_taps = most_taps(resize, axis)};
        if (step->workspace) {
            own->taps = (ebb_tap_range *)((float *)step->workspace + work.shared_floats);
            own->weights = (double *)(own->taps + own->outputs);
        }
        const size_t bytes = sizeof *own->taps + own->most_taps * sizeof *own->weights;
        work.shared_floats += own->outputs * (int64_t)(bytes / sizeof(float));
        work.count *= i > 0 ? own->outputs : 1;
        pitch *= own->inputs;
    }
    work.slot_floats = resize->radius > 0 && job->rank > 1 ? job->tables[0].inputs * job->pixel : 0;
    return work;
}

static ebb_status measure_resize(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    if (ebb_operand_elements(step->outputs[0]) > 0) {
        ebb_resize resize;
        resizing job;
        const simd_work work = describe(step, &resize, &job);
        simd_work_measure(step, &work, work.slot_floats, out_needs);
    }
    return EBB_OK;
}

static ebb_status run_resize(const ebb_step *step, ebb_error *error) {
    ebb_resize resize;
    resizing job;
    const simd_work work = describe(step, &resize, &job);
    for (int32_t i = 0; i < job.rank; i++) {
        const int32_t axis = ebb_stored_axis(step->outputs[0], job.rank - 1 - i);
        if (!fill_table(step, &resize, axis, &job.tables[i])) {
            return step->host->fail(error, EBB_ERROR_ARGUMENT,
                                    "the input's tile lacks elements that the output's needs");
        }
    }
    simd_work_run(step, &work, &job);
    return EBB_OK;
}

const ebb_kernel simd_resize_kernels[] = {
    {.op = "Resize",
     .layouts = SIMD_ANY_LAYOUT,
     .accept = accept_resize,
     .measure = measure_resize,
     .run = run_resize,
     .reads_origins = 1},
    {0},
};

/* Direct convolution. An item is a box of outputs: whole lines of one plane, or part of one line.
 * Its windows are read where they lie, unless one of them reaches the padding. Then the inputs
 * under the box are first copied into a patch, with zeros around them. */
#include "plugins/simd/convolution.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

enum { GOOD_PATCH_FLOATS = 96 * 1024 };

typedef struct direct {
    const simd_convolution *convolution;
    simd_window window;
    simd_cut cut;
    int64_t line_groups; /* boxes down a plane */
    int64_t line_parts;  /* and along it */
    int64_t boxes;
    simd_work work;
} direct;

/* One axis of a patch: a single dense run of inputs or, where large strides or dilations make that
 * the longer, a run for each tap of just the inputs that it meets. */
typedef struct patch_axis {
    int64_t runs;
    int64_t length;
    int64_t step;          /* between a run's inputs */
    int64_t output_places; /* how far apart neighbouring outputs are in the patch */
    int64_t tap_places;
} patch_axis;

static int64_t span_of(const simd_axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static patch_axis patch_axis_of(const simd_axis *axis, int64_t outputs) {
    const int64_t span = span_of(axis, outputs);
    return span <= outputs * axis->taps
               ? (patch_axis){1, span, 1, axis->stride, axis->dilation}
               : (patch_axis){axis->taps, outputs, axis->stride, 1, outputs};
}

static bool stays_inside(const simd_axis *axis, simd_range outputs) {
    const int64_t first = simd_first_input(axis, outputs.first);
    return first >= 0 && first + span_of(axis, outputs.count) <= axis->inputs;
}

/* The largest patch of a box of that size. */
static int64_t patch_floats(const simd_window *window, int64_t lines, int64_t width) {
    const int64_t outputs[SIMD_AXES] = {1, lines, width};
    int64_t floats = window->channels;
    bool is_needed = false;
    for (int i = 0; i < SIMD_AXES; i++) {
        const simd_axis *axis = &window->axes[i];
        const patch_axis patch = patch_axis_of(axis, outputs[i]);
        floats *= patch.runs * patch.length;
        is_needed = is_needed || !stays_inside(axis, (simd_range){0, axis->outputs});
    }
    return is_needed ? floats : 0;
}

/* Where a box's windows are. */
typedef struct source {
    const float *data;
    ptrdiff_t output_pitches[SIMD_AXES];
    ptrdiff_t tap_pitches[SIMD_AXES];
} source;

static source source_in_input(const simd_window *window, int64_t image, const simd_range *box) {
    source from = {.data = window->input + image * window->image_pitch};
    for (int i = 0; i < SIMD_AXES; i++) {
        const simd_axis *axis = &window->axes[i];
        from.data += simd_first_input(axis, box[i].first) * axis->pitch;
        from.output_pitches[i] = axis->stride * axis->pitch;
        from.tap_pitches[i] = axis->dilation * axis->pitch;
    }
    return from;
}

static int64_t input_at(const simd_axis *axis, const patch_axis *patch, simd_range outputs,
                        int64_t place) {
    return simd_first_input(axis, outputs.first) + place / patch->length * axis->dilation +
           place % patch->length * patch->step;
}

static source source_in_patch(const simd_window *window, int64_t image, const simd_range *box,
                              float *to) {
    const simd_axis *axes = window->axes;
    source from = {.data = to};
    patch_axis patch[SIMD_AXES];
    int64_t places[SIMD_AXES];
    ptrdiff_t pitch = window->channels;
    for (int i = SIMD_X; i >= 0; i--) {
        patch[i] = patch_axis_of(&axes[i], box[i].count);
        places[i] = patch[i].runs * patch[i].length;
        from.output_pitches[i] = patch[i].output_places * pitch;
        from.tap_pitches[i] = patch[i].tap_places * pitch;
        pitch *= places[i];
    }
    const patch_axis *x = &patch[SIMD_X];
    for (int64_t z = 0; z < places[SIMD_Z]; z++) {
        for (int64_t y = 0; y < places[SIMD_Y]; y++) {
            const float *line = simd_input_line(
                window, image, input_at(&axes[SIMD_Z], &patch[SIMD_Z], box[SIMD_Z], z),
                input_at(&axes[SIMD_Y], &patch[SIMD_Y], box[SIMD_Y], y));
            int64_t start = simd_first_input(&axes[SIMD_X], box[SIMD_X].first);
            for (int64_t run = 0; run < x->runs; run++, start += axes[SIMD_X].dilation) {
                simd_copy_pixels(window, line, start, x->step, x->length, to);
                to += x->length * window->channels;
            }
        }
    }
    return from;
}

/* What the next box is likely to read that this one has not. */
static simd_ahead inputs_after(const simd_window *window, int64_t image, const simd_range *box) {
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_axis *x = &window->axes[SIMD_X];
    const int64_t z = simd_first_input(&window->axes[SIMD_Z], box[SIMD_Z].first);
    if (y->outputs > 1) {
        const int64_t unread =
            simd_first_input(y, box[SIMD_Y].first) + span_of(y, box[SIMD_Y].count);
        const simd_ahead lines =
            simd_input_lines(window, image, z, (simd_range){unread, box[SIMD_Y].count * y->stride});
        const int64_t each = lines.floats / x->outputs;
        return each && y->stride <= y->taps
                   ? (simd_ahead){lines.data + box[SIMD_X].first * each, box[SIMD_X].count * each}
                   : (simd_ahead){0};
    }
    const int64_t unread = simd_first_input(x, box[SIMD_X].first) + span_of(x, box[SIMD_X].count);
    const simd_range next =
        simd_inside(unread, 1, box[SIMD_X].count * ebb_min(x->stride, x->taps), x->inputs);
    const float *line = simd_input_line(window, image, z, 0);
    return line && next.count
               ? (simd_ahead){line + (unread + next.first) * x->pitch, next.count * x->pitch}
               : (simd_ahead){0};
}

static void convolve_box(const void *argument, int64_t item, float *slot) {
    const direct *job = argument;
    const simd_convolution *convolution = job->convolution;
    const simd_window *window = &job->window;
    const simd_axis *axes = window->axes;
    const simd_task task = simd_task_of(&job->cut, convolution->weights, job->boxes, item);
    const int64_t plane = task.block / job->line_parts / job->line_groups;
    const simd_range box[SIMD_AXES] = {
        {plane % axes[SIMD_Z].outputs, 1},
        simd_part(axes[SIMD_Y].outputs, job->line_groups,
                  task.block / job->line_parts % job->line_groups),
        simd_part(axes[SIMD_X].outputs, job->line_parts, task.block % job->line_parts)};
    const int64_t image = plane / axes[SIMD_Z].outputs;
    const bool is_inside = stays_inside(&axes[SIMD_Z], box[SIMD_Z]) &&
                           stays_inside(&axes[SIMD_Y], box[SIMD_Y]) &&
                           stays_inside(&axes[SIMD_X], box[SIMD_X]);
    const source from =
        is_inside ? source_in_input(window, image, box) : source_in_patch(window, image, box, slot);

    ptrdiff_t row_offsets[SIMD_MOST_ROWS];
    simd_product product = {.row_offsets = row_offsets,
                            .depth = simd_plain_depth(window->channels / convolution->groups, 1),
                            .panels = task.panels};
    for (int64_t y = 0; y < box[SIMD_Y].count; y++) {
        for (int64_t x = 0; x < box[SIMD_X].count; x++) {
            row_offsets[product.rows++] =
                y * from.output_pitches[SIMD_Y] + x * from.output_pitches[SIMD_X];
        }
    }
    for (int i = 0; i < SIMD_AXES; i++) {
        product.depth.taps[i] = axes[i].taps;
        product.depth.tap_pitches[i] = from.tap_pitches[i];
    }
    const int64_t pixel =
        (plane * axes[SIMD_Y].outputs + box[SIMD_Y].first) * axes[SIMD_X].outputs +
        box[SIMD_X].first;
    if (job->cut.panel_groups == 1 && convolution->groups == 1) {
        product.next_left = inputs_after(window, image, box);
        product.next_out =
            simd_rows_ahead(&convolution->to, (simd_range){pixel + product.rows, product.rows},
                            simd_window_lines(window) * axes[SIMD_X].outputs);
    }
    const int64_t column = simd_panel_columns(convolution->weights, task.panels).first;
    for (int64_t group = 0; group < convolution->groups; group++) {
        const simd_matrix weights = simd_matrix_at(convolution->weights, group);
        product.left = from.data + group * product.depth.channels;
        product.right = &weights;
        product.to = simd_destination_at(&convolution->to, pixel, group * weights.columns + column);
        simd_multiply(&product);
    }
}

/* A pointwise convolution sees all its images as one long line. */
static void flatten_if_pointwise(simd_window *window) {
    int64_t pixels = window->images;
    for (const simd_axis *axis = window->axes; axis < window->axes + SIMD_AXES; axis++) {
        if (axis->taps != 1 || axis->stride != 1 || axis->pad != 0 ||
            axis->inputs != axis->outputs) {
            return;
        }
        pixels *= axis->outputs;
    }
    window->images = 1;
    window->axes[SIMD_Z] = window->axes[SIMD_Y] = (simd_axis){1, 1, 1, 1, 1, 0, 0, 0};
    window->axes[SIMD_X] = (simd_axis){pixels, pixels, 1, 1, 1, 0, 0, window->channels};
}

static direct plan(const simd_convolution *convolution) {
    direct job = {.convolution = convolution, .window = convolution->window};
    const simd_window *window = &job.window;
    flatten_if_pointwise(&job.window);
    const int64_t height = window->axes[SIMD_Y].outputs;
    const int64_t width = window->axes[SIMD_X].outputs;
    const int64_t planes = window->images * window->axes[SIMD_Z].outputs;
    job.work.cycles =
        (double)convolution->groups *
        simd_product_cycles(convolution->weights, ebb_max(planes * height * width, 8));
    const int64_t threads = simd_threads_for(convolution->step, job.work.cycles);
    job.cut = simd_cut_product(convolution->weights, height * width, planes, threads);

    const int64_t budget = simd_slot_budget(convolution->step, threads, GOOD_PATCH_FLOATS);
    int64_t lines = ebb_clamp((job.cut.most_rows + width / 2) / width, 1, height);
    int64_t length = lines > 1 ? width : ebb_min(job.cut.most_rows, width);
    while (lines * length > 1 && patch_floats(window, lines, length) > budget) {
        length = lines > 1 ? length : length - ebb_divide_up(length, 8);
        lines = ebb_max(lines - ebb_divide_up(lines, 8), 1);
    }
    job.line_groups = ebb_divide_up(height, lines);
    job.line_parts = ebb_divide_up(width, length);
    job.boxes = planes * job.line_groups * job.line_parts;
    job.work.count = job.boxes * job.cut.panel_groups;
    job.work.slot_floats = patch_floats(window, lines, length);
    job.work.multiplies = true;
    job.work.run = convolve_box;
    return job;
}

void simd_direct_measure(const simd_convolution *convolution, ebb_needs *out_needs) {
    const direct job = plan(convolution);
    simd_work_measure(convolution->step, &job.work, patch_floats(&job.window, 1, 1), out_needs);
}

void simd_direct_run(const simd_convolution *convolution) {
    const direct job = plan(convolution);
    simd_work_run(convolution->step, &job.work, &job);
}

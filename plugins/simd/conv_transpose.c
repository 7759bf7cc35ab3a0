/* ConvTranspose and FusedConvTranspose. An item is a stretch of one output line. Each input line
 * that reaches it is multiplied by one row of the kernel, which gives every input pixel's share for
 * each tap along the line; those shares are then added where they belong. */
#include "plugins/simd/layer.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"
#include "plugins/simd/window.h"

enum { MOST_OVERLAP = 256, GOOD_INPUTS = 192, GOOD_COLUMNS = 256, CACHED_FLOATS = 96 * 1024 };

typedef struct spreading {
    simd_window window;
    const simd_matrix
        *weights; /* for each group and row of the kernel: channels by taps x filters */
    int64_t groups;
    int64_t filters; /* of a group */
    simd_destination to;
    bool tiles_line; /* each output has one share, and they lie in the order of the product */
    int64_t stretch;
    int64_t stretches;
    int64_t panel_groups;
    simd_work work;
} spreading;

static int32_t accept_conv_transpose(const ebb_step *step) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    if (!simd_layer_accept_filters(step) || !simd_window_is_modest(step)) {
        return false;
    }
    const ebb_attribute *dilations = ebb_op_attribute(step->op, "dilations");
    const ebb_attribute *strides = ebb_op_attribute(step->op, "strides");
    bool is_short = true;
    for (int32_t i = 0; i < weights->rank - 2; i++) {
        const int64_t dilation = dilations && dilations->count > i ? dilations->ints[i] : 1;
        const int64_t stride = strides && strides->count > i ? strides->ints[i] : 1;
        is_short = is_short && (weights->dims[2 + i] - 1) * dilation < MOST_OVERLAP * stride;
    }
    return is_short;
}

static ebb_status create_conv_transpose(const ebb_step *step, ebb_allocator *allocator,
                                        ebb_created *out_created, ebb_error *error) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    const int64_t groups = ebb_op_int(step->op, "group");
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): `accept` checks the groups
    const int64_t channels = weights->dims[0] / groups;
    const int64_t filters = weights->dims[1];
    const int64_t taps = ebb_dims_product(weights, 2, weights->rank);
    const int64_t line_taps = weights->dims[weights->rank - 1];
    const int64_t rows = taps / line_taps;
    simd_matrix shape = simd_matrix_of(simd_routines_of(step), channels, 1, line_taps * filters);
    simd_matrix_interleave(&shape, channels);
    const simd_layer *layer =
        simd_layer_create(step, shape, groups * rows, allocator, out_created, error);
    for (int64_t i = 0; layer && i < groups * rows; i++) {
        const simd_matrix matrix = simd_matrix_at(&layer->weights, i);
        const float *values = simd_floats(weights) + i / rows * channels * filters * taps;
        const simd_unpacked from = {.data = values + i % rows * line_taps,
                                    .depth = simd_plain_depth(channels, filters * taps),
                                    .column_pitch = taps,
                                    .inner_columns = filters,
                                    .outer_pitch = 1,
                                    .factor = 1};
        simd_pack(&matrix, &from);
    }
    return layer ? EBB_OK : EBB_ERROR_MEMORY;
}

/* The input that the tap joins to that output, or -1. */
static int64_t input_for(const simd_axis *axis, int64_t output, int64_t tap) {
    const int64_t place = output + axis->pad - tap * axis->dilation;
    return place % axis->stride == 0 ? place / axis->stride : -1;
}

/* Sums the products of every input line that reaches the output's. False if there is none. */
static bool multiply_lines(const spreading *job, int64_t line, int64_t group, simd_range inputs,
                           simd_product product) {
    const simd_window *window = &job->window;
    const simd_axis *z = &window->axes[SIMD_Z];
    const simd_axis *y = &window->axes[SIMD_Y];
    const int64_t plane = line / y->outputs;
    const int64_t rows = z->taps * y->taps;
    ptrdiff_t row_offsets[SIMD_MOST_ROWS];
    simd_spaced_offsets(inputs.count, window->channels, row_offsets);
    product.rows = inputs.count;
    product.row_offsets = row_offsets;
    product.depth = simd_plain_depth(job->weights->depth, 1);
    bool found = false;
    for (int64_t row = 0; row < rows; row++) {
        const float *input = simd_input_line(window, plane / z->outputs,
                                             input_for(z, plane % z->outputs, row / y->taps),
                                             input_for(y, line % y->outputs, row % y->taps));
        if (input) {
            const simd_matrix weights = simd_matrix_at(job->weights, group * rows + row);
            product.left = input + inputs.first * window->channels + group * weights.depth;
            product.right = &weights;
            const float *end = window->input + window->images * window->image_pitch;
            const float *next = input + (inputs.first + inputs.count) * window->channels;
            product.next_left =
                (simd_ahead){next, ebb_min(end - next, inputs.count * window->channels)};
            simd_multiply(&product);
            product.to.addend = product.to.out;
            found = true;
        }
    }
    return found;
}

/* Adds those columns of the shares to the outputs, which start at `out`. */
static void add_shares(const spreading *job, const simd_destination *shares, simd_range columns,
                       simd_range inputs, simd_range outputs, float *out) {
    const simd_axis *x = &job->window.axes[SIMD_X];
    const ptrdiff_t pitch = job->to.pitch;
    for (int64_t done = 0, width = 0; done < columns.count; done += width) {
        const int64_t tap = (columns.first + done) / job->filters;
        const int64_t filter = (columns.first + done) % job->filters;
        width = ebb_min(job->filters - filter, columns.count - done);
        const int64_t start = simd_first_input(x, inputs.first) + tap * x->dilation - outputs.first;
        const simd_range rows = simd_inside(start, x->stride, inputs.count, outputs.count);
        if (rows.count > 0) {
            float *first = out + (start + rows.first * x->stride) * pitch + filter;
            const simd_destination to = {first, x->stride * pitch, NULL, first, NULL};
            job->weights->routines->finish(shares->out + rows.first * shares->pitch + done,
                                           shares->pitch, rows.count, width, &to);
        }
    }
}

static void spread_overlapping(const spreading *job, int64_t line, simd_range outputs,
                               const simd_destination *to, simd_ahead next_out, float *slot) {
    const simd_routines *routines = job->weights->routines;
    const simd_axis *x = &job->window.axes[SIMD_X];
    memset(slot, 0, to->pitch * sizeof *slot);
    const simd_destination start = {to->out, to->pitch, to->bias, to->addend, NULL};
    routines->finish(slot, 0, outputs.count, to->pitch, &start);

    const int64_t place = outputs.first + x->pad;
    const int64_t first = ebb_max(ebb_divide_up(place - (x->taps - 1) * x->dilation, x->stride), 0);
    const int64_t end = ebb_min(ebb_divide_up(place + outputs.count, x->stride), x->inputs);
    const simd_range inputs = {first, end - first};
    for (int64_t i = 0; inputs.count > 0 && i < job->groups * job->panel_groups; i++) {
        const int64_t group = i / job->panel_groups;
        simd_product product = {
            .panels = simd_part(job->weights->panels, job->panel_groups, i % job->panel_groups),
            .next_out = simd_ahead_part(next_out, job->groups * job->panel_groups, i)};
        const simd_range columns = simd_panel_columns(job->weights, product.panels);
        product.to = (simd_destination){.out = slot, .pitch = columns.count};
        if (multiply_lines(job, line, group, inputs, product)) {
            add_shares(job, &product.to, columns, inputs, outputs, to->out + group * job->filters);
        }
    }
    if (to->activation) {
        const simd_destination same = {to->out, to->pitch, NULL, NULL, to->activation};
        routines->finish(to->out, to->pitch, outputs.count, to->pitch, &same);
    }
}

static void spread_stretch(const void *argument, int64_t item, float *slot) {
    const spreading *job = argument;
    const simd_axis *x = &job->window.axes[SIMD_X];
    const int64_t line = item / job->stretches;
    const int64_t first = item % job->stretches * job->stretch;
    const simd_range outputs = {first, ebb_min(job->stretch, x->outputs - first)};
    simd_destination to = simd_destination_at(&job->to, line * x->outputs + first, 0);
    const simd_ahead next_out = simd_rows_ahead(
        &job->to, (simd_range){line * x->outputs + first + outputs.count, outputs.count},
        simd_window_lines(&job->window) * x->outputs);
    if (!job->tiles_line) {
        spread_overlapping(job, line, outputs, &to, next_out, slot);
        return;
    }
    for (int64_t tap = 0; to.bias && tap < x->taps; tap++) {
        memcpy(slot + tap * job->filters, to.bias, job->filters * sizeof *slot);
    }
    to.bias = to.bias ? slot : NULL;
    to.pitch *= x->taps;
    multiply_lines(
        job, line, 0, (simd_range){first / x->taps, outputs.count / x->taps},
        (simd_product){.panels = {0, job->weights->panels}, .to = to, .next_out = next_out});
}

static bool tiles(const simd_axis *axis) {
    return axis->taps == axis->stride && axis->dilation == 1 && axis->pad == 0 &&
           axis->outputs == axis->inputs * axis->taps;
}

/* The weights were packed along the last axis, so that stays the line even if it is one pixel. */
static simd_window window_of(const ebb_step *step) {
    simd_window window = simd_window_of(step);
    const int32_t last = step->window->rank - 1;
    if (step->inputs[SIMD_DATA]->dims[2 + last] == 1 && step->outputs[0]->dims[2 + last] == 1 &&
        step->window->kernel[last] == 1 && step->window->pads_begin[last] == 0) {
        window.axes[SIMD_Z] = window.axes[SIMD_Y];
        window.axes[SIMD_Y] = window.axes[SIMD_X];
        window.axes[SIMD_X] = (simd_axis){1, 1, 1, 1, 1, 0, 0, window.channels};
    }
    return window;
}

static int64_t slot_floats(const spreading *job, int64_t inputs) {
    const simd_axis *x = &job->window.axes[SIMD_X];
    const simd_range widest = {0, ebb_divide_up(job->weights->panels, job->panel_groups)};
    const int64_t overlap = ebb_divide_up((x->taps - 1) * x->dilation, x->stride);
    return job->tiles_line
               ? job->weights->columns
               : ebb_max((inputs + overlap) * simd_panel_columns(job->weights, widest).count,
                         job->to.pitch);
}

static spreading plan(const ebb_step *step) {
    spreading job = {.window = window_of(step),
                     .weights = &((const simd_layer *)step->instance)->weights,
                     .groups = ebb_op_int(step->op, "group"),
                     .filters = step->inputs[SIMD_WEIGHTS]->dims[1],
                     .to = simd_layer_destination(step, step->outputs[0]->dims[1])};
    const simd_axis *axes = job.window.axes;
    const simd_axis *x = &axes[SIMD_X];
    const int64_t lines = simd_window_lines(&job.window);
    job.tiles_line = job.groups == 1 && tiles(&axes[SIMD_Z]) && tiles(&axes[SIMD_Y]) && tiles(x);
    job.panel_groups = ebb_divide_up(job.weights->columns, GOOD_COLUMNS);
    job.work.cycles = simd_product_cycles(job.weights, lines * x->inputs * job.groups);
    const int64_t threads = simd_threads_for(step, job.work.cycles);
    const int64_t budget = simd_slot_budget(step, threads, INT64_MAX);

    const int64_t all = ebb_divide_up(x->outputs, x->stride);
    int64_t inputs = ebb_clamp(CACHED_FLOATS / (x->stride * job.to.pitch), 48, GOOD_INPUTS);
    int64_t stretches = ebb_divide_up(all, inputs);
    stretches = lines < threads ? simd_round_up(stretches, threads) : stretches;
    for (inputs = ebb_divide_up(all, stretches);
         inputs > 1 && slot_floats(&job, inputs) > budget;) {
        inputs /= 2;
    }
    job.stretch = inputs * x->stride;
    job.stretches = ebb_divide_up(x->outputs, job.stretch);
    job.work.count = lines * job.stretches;
    job.work.slot_floats = slot_floats(&job, inputs);
    job.work.multiplies = true;
    job.work.run = spread_stretch;
    return job;
}

static ebb_status measure_conv_transpose(const ebb_step *step, ebb_needs *out_needs,
                                         ebb_error *error) {
    (void)error;
    if (ebb_operand_elements(step->outputs[0]) > 0) {
        const spreading job = plan(step);
        simd_work_measure(step, &job.work, slot_floats(&job, 1), out_needs);
    }
    return EBB_OK;
}

static ebb_status run_conv_transpose(const ebb_step *step, ebb_error *error) {
    (void)error;
    const spreading job = plan(step);
    simd_work_run(step, &job.work, &job);
    return EBB_OK;
}

#define CONV_TRANSPOSE                                                                             \
    .layouts = EBB_ONLY_CHANNELS_LAST, .accept = accept_conv_transpose,                            \
    .create = create_conv_transpose, .measure = measure_conv_transpose, .run = run_conv_transpose

const ebb_kernel simd_conv_transpose_kernels[] = {
    {.op = "ConvTranspose", CONV_TRANSPOSE},
    {.domain = "ebb",
     .op = "FusedConvTranspose",
     CONV_TRANSPOSE,
     .in_place_inputs = EBB_INPUT(SIMD_RESIDUAL)},
    {0},
};

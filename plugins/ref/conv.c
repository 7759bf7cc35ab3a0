/* Conv, ConvTranspose, their fused forms, ConvInteger and QLinearConv.
 *
 * A convolution is a matrix product for each image and group: filters x (taps, channels) times
 * (taps, channels) x positions. A depthwise one has too little in each product, and slides instead.
 * A transposed one is several plain ones, each of which writes every stride-th output. */
#include "plugins/ref/epilogue.h"
#include "plugins/ref/quantized.h"
#include "plugins/ref/window.h"

typedef struct convolution {
    ref_window window;
    ref_epilogue epilogue;
    ref_quantized_product quantized; /* in place of the epilogue; all NULL for floats */
    const ebb_operand *weights;
    int64_t groups;
    int64_t channels; /* inputs and outputs of one group */
    int64_t filters;
    int64_t group_pitch; /* in the weights */
    int64_t channel_pitch;
    int64_t filter_pitch;
} convolution;

/* Finishes a block of sums, whose filters are given as a place in the bias. */
static void finish(const convolution *job, ref_span sums, int64_t count, ref_place filters,
                   ref_place output) {
    const ref_quantized_product *operands = &job->quantized;
    if (!operands->result.values) {
        ref_finish(&job->epilogue, sums, count, filters, output);
        return;
    }
    int64_t exact[REF_BLOCK];
    ref_convert(ref_dense(exact, EBB_INT64), sums, count);
    for (int64_t i = 0; operands->bias && i < count; i++) {
        exact[i] += ((const int32_t *)operands->bias->data)[filters.offset + i * filters.stride];
    }
    ref_span filter_scales = ref_parameters(operands->right.scale, filters.offset);
    filter_scales.stride *= filters.stride;
    ref_store_sums(operands, ref_span_of(operands->result.values, output.offset, output.stride),
                   exact, ref_parameters(operands->left.scale, 0), filter_scales, count);
}

/* ---- As a product ---- */

/* Part of a range of numbers whose last digit counts up to `base`: those that differ only in it. */
typedef struct stretch {
    int64_t skipped; /* how many of the range come before it */
    int64_t upper;   /* the other digits */
    ref_range digits;
} stretch;

/* Moves on from `part`, which is zeroed at first. False at the end of the range. */
static bool next_stretch(ref_range range, int64_t base, stretch *part) {
    part->skipped += part->digits.count;
    if (part->digits.count == 0) {
        part->upper = range.first / base;
        part->digits.first = range.first % base;
    } else {
        part->upper++;
        part->digits.first = 0;
    }
    part->digits.count = ebb_min(base - part->digits.first, range.count - part->skipped);
    return part->digits.count > 0;
}

static void tap_indices(const ref_window *window, int64_t tap, int64_t *out_indices) {
    for (int32_t axis = REF_LAST_AXIS; axis >= 0; axis--) {
        out_indices[axis] = tap % window->axes[axis].taps;
        tap /= window->axes[axis].taps;
    }
}

static void read_filters(const void *source, const ref_panel *panel) {
    const convolution *job = source;
    int64_t first = job->window.weight_offset + panel->batch % job->groups * job->group_pitch +
                    panel->rows.first * job->filter_pitch;
    for (stretch tap = {0}; next_stretch(panel->columns, job->channels, &tap);) {
        int64_t indices[REF_AXES];
        tap_indices(&job->window, tap.upper, indices);
        int64_t offset = first + tap.digits.first * job->channel_pitch;
        for (int32_t axis = 0; axis < REF_AXES; axis++) {
            offset += indices[axis] * job->window.axes[axis].weight_pitch;
        }
        ref_convert_rows(ref_shift(panel->span, tap.skipped), panel->pitch,
                         ref_span_of(job->weights, offset, job->channel_pitch), job->filter_pitch,
                         panel->rows.count, tap.digits.count);
    }
    int64_t filter = panel->batch % job->groups * job->filters + panel->rows.first;
    ref_offset_lines(panel->span.data, panel->pitch, panel->rows.count, panel->columns.count,
                     ref_parameters(job->quantized.right.zero_point, filter), -1);
}

/* The offset of the input row that a tap joins to an output row, or -1 in the padding. */
static int64_t input_row(const ref_window *window, int64_t row, const int64_t *tap) {
    int64_t offset = 0;
    for (int32_t i = REF_LAST_AXIS - 1; i >= 0; i--) {
        const ref_window_axis *axis = &window->axes[i];
        int64_t input = axis->start + row % axis->outputs * axis->stride + tap[i] * axis->dilation;
        if (input < 0 || input >= axis->inputs) {
            return -1;
        }
        offset += input * axis->input_pitch;
        row /= axis->outputs;
    }
    return offset;
}

/* Padding stands for zero, so it has the zero point until that is taken from the whole panel. */
static void offset_patches(const convolution *job, const ref_panel *panel, int sign) {
    ref_offset_lines(panel->span.data, panel->span.stride, panel->columns.count, panel->rows.count,
                     ref_parameters(job->quantized.left.zero_point, 0), sign);
}

static void read_patches(const void *source, const ref_panel *panel) {
    const convolution *job = source;
    const ref_window *window = &job->window;
    const ref_window_axis *last = &window->axes[REF_LAST_AXIS];
    int64_t stride = ebb_min(last->stride, last->inputs) * last->input_pitch;
    offset_patches(job, panel, 1);
    for (stretch tap = {0}; next_stretch(panel->rows, job->channels, &tap);) {
        int64_t indices[REF_AXES];
        tap_indices(window, tap.upper, indices);
        int64_t channel = panel->batch % job->groups * job->channels + tap.digits.first;
        int64_t plane = panel->batch / job->groups * window->input_pitches[0] +
                        channel * window->input_pitches[1];
        int64_t start = last->start + indices[REF_LAST_AXIS] * last->dilation;
        for (stretch row = {0}; next_stretch(panel->columns, last->outputs, &row);) {
            int64_t offset = input_row(window, row.upper, indices);
            ref_range inside = ref_inside(start, last->stride, last->inputs, row.digits);
            if (offset >= 0 && inside.count > 0) {
                offset += plane + (start + inside.first * last->stride) * last->input_pitch;
                int64_t column = row.skipped + inside.first - row.digits.first;
                ref_convert_rows(ref_shift(panel->span, tap.skipped * panel->pitch +
                                                            column * panel->span.stride),
                                 panel->pitch, ref_span_of(window->input, offset, stride),
                                 window->input_pitches[1], tap.digits.count, inside.count);
            }
        }
    }
    offset_patches(job, panel, -1);
}

static void write_outputs(const void *source, const ref_panel *panel) {
    const convolution *job = source;
    const ref_window *window = &job->window;
    const ref_window_axis *axes = window->axes;
    const ref_window_axis *last = &axes[REF_LAST_AXIS];
    int64_t filter = panel->batch % job->groups * job->filters + panel->rows.first;
    int64_t image = window->output_offset + panel->batch / job->groups * window->output_pitches[0];
    for (stretch row = {0}; next_stretch(panel->columns, last->outputs, &row);) {
        int64_t offset = image + row.upper / axes[1].outputs * axes[0].output_pitch +
                         row.upper % axes[1].outputs * axes[1].output_pitch +
                         row.digits.first * last->output_pitch;
        for (int64_t i = 0; i < panel->rows.count; i++) {
            ref_place output = {offset + (filter + i) * window->output_pitches[1],
                                last->output_pitch};
            finish(job, ref_shift(panel->span, i * panel->pitch + row.skipped), row.digits.count,
                   (ref_place){filter + i, 0}, output);
        }
    }
}

static ref_product product_of(const convolution *job) {
    ref_product product = {.batches = job->window.output->dims[0] * job->groups,
                           .rows = job->filters,
                           .columns = 1,
                           .depth = job->channels,
                           .dtype = job->window.output->dtype,
                           .quantized = job->quantized.result.values != NULL,
                           .source = job,
                           .read_left = read_filters,
                           .read_right = read_patches,
                           .write = write_outputs};
    for (int32_t axis = 0; axis < REF_AXES; axis++) {
        product.columns *= job->window.axes[axis].outputs;
        product.depth *= job->window.axes[axis].taps;
    }
    return product;
}

/* ---- Depthwise ---- */

typedef struct weighted_sums {
    const convolution *job;
    const ref_lanes *lanes;
    double input_zero;
    double weight_zeros[REF_BLOCK]; /* set only if the weights have zero points */
    double sums[REF_BLOCK];
} weighted_sums;

static void add_weighted_tap(void *argument, const ref_tap *tap) {
    weighted_sums *state = argument;
    int64_t pitch = state->job->group_pitch;
    double weights[REF_BLOCK];
    ref_load_reals(weights,
                   ref_span_of(state->job->weights,
                               state->lanes->channel * pitch + tap->weight_offset,
                               state->lanes->across_channels ? pitch : 0),
                   tap->lanes.count);
    if (state->job->quantized.right.zero_point) {
        ref_update(&ref_subtract, EBB_FLOAT64, weights, state->weight_zeros + tap->lanes.first,
                   tap->lanes.count);
    }
    double input_zero = state->input_zero;
    double *sums = state->sums + tap->lanes.first;
    for (int64_t i = 0; i < tap->lanes.count; i++) {
        sums[i] += weights[i] * (tap->values[i] - input_zero);
    }
}

static void convolve_lanes(const void *argument, const ref_lanes *lanes) {
    const convolution *job = argument;
    weighted_sums state;
    state.job = job;
    state.lanes = lanes;
    const ebb_operand *input_zero = job->quantized.left.zero_point;
    state.input_zero = input_zero ? ref_real_at(input_zero, 0) : 0;
    ref_span weight_zeros = ref_parameters(job->quantized.right.zero_point, lanes->channel);
    if (weight_zeros.data) {
        weight_zeros.stride *= lanes->across_channels;
        ref_load_reals(state.weight_zeros, weight_zeros, lanes->count);
    }
    memset(state.sums, 0, lanes->count * sizeof *state.sums);
    ref_window_visit_taps(&job->window, lanes, add_weighted_tap, &state);
    finish(job, ref_dense(state.sums, EBB_FLOAT64), lanes->count,
           (ref_place){lanes->channel, lanes->across_channels ? 1 : 0},
           (ref_place){job->window.output_offset + lanes->output_offset, lanes->output_stride});
}

static bool is_depthwise(const convolution *job) {
    return job->channels == 1 && job->filters == 1;
}

static void convolve(const ebb_step *step, const convolution *job) {
    if (is_depthwise(job)) {
        ref_window_visit_lanes(step, &job->window, convolve_lanes, job);
    } else {
        ref_product product = product_of(job);
        ref_product_run(step, &product);
    }
}

/* ---- Transposed ---- */

/* Of two numbers above 0. */
static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return a % b == 0 ? b : greatest_common_divisor(b, a % b);
}

/* Narrows an axis of a transposed convolution to the outputs `phase`, `phase` + stride and so on.
 * The taps that reach those are evenly spaced, and taken backwards they slide as plain ones do. */
static void select_phase(ref_window *window, int32_t index, int64_t phase) {
    const ref_window_axis whole = window->axes[index];
    int64_t common = greatest_common_divisor(whole.stride, whole.dilation);
    int64_t tap_step = whole.stride / common;
    int64_t tap = whole.taps - 1;
    while (tap >= 0 && (phase - whole.start - tap * whole.dilation) % whole.stride != 0) {
        tap--;
    }
    ref_window_axis *axis = &window->axes[index];
    axis->outputs = ebb_divide_up(whole.outputs - phase, whole.stride);
    axis->taps = ebb_divide_up(tap + 1, tap_step);
    axis->start = (phase - whole.start - tap * whole.dilation) / whole.stride;
    axis->stride = 1;
    axis->dilation = whole.dilation / common;
    axis->output_pitch *= ebb_min(whole.stride, whole.outputs);
    axis->weight_pitch *= -ebb_min(tap_step, whole.taps);
    window->output_offset += phase * whole.output_pitch;
    window->weight_offset += tap * whole.weight_pitch;
}

/* Runs each combination of the phases of the axes from `index` on. */
static void convolve_phases(const ebb_step *step, const convolution *job, int32_t index) {
    if (index == REF_AXES) {
        convolve(step, job);
        return;
    }
    const ref_window_axis *axis = &job->window.axes[index];
    for (int64_t phase = 0; phase < ebb_min(axis->stride, axis->outputs); phase++) {
        convolution part = *job;
        select_phase(&part.window, index, phase);
        convolve_phases(step, &part, index + 1);
    }
}

/* ---- The kernels ---- */

static bool is_transposed(const ebb_step *step) {
    return strstr(step->op->name, "Transpose") != NULL;
}

static void describe(const ebb_step *step, convolution *job) {
    bool is_float = ref_is_real(step->inputs[0]->dtype);
    ref_quantized_product quantized =
        is_float ? (ref_quantized_product){0} : ref_quantized_operands(step);
    const ebb_operand *weights = is_float ? step->inputs[1] : quantized.right.values;
    int64_t strides[EBB_MAX_RANK];
    ebb_strides(weights, strides);
    int64_t groups = ebb_max(ebb_op_int(step->op, "group"), 1);
    *job = (convolution){.epilogue = ref_epilogue_of(step),
                         .quantized = quantized,
                         .weights = weights,
                         .groups = groups,
                         .channels = step->inputs[0]->dims[1] / groups,
                         .filters = step->outputs[0]->dims[1] / groups,
                         .group_pitch = weights->dims[0] / groups * strides[0],
                         .channel_pitch = strides[is_transposed(step) ? 0 : 1],
                         .filter_pitch = strides[is_transposed(step) ? 1 : 0]};
    ref_window_describe(step, weights, &job->window);
}

static ebb_status measure_conv(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    convolution job;
    describe(step, &job);
    if (!is_depthwise(&job)) {
        ref_product product = product_of(&job);
        ref_product_measure(step, &product, out_needs);
    }
    return EBB_OK;
}

static ebb_status run_conv(const ebb_step *step, ebb_error *error) {
    (void)error;
    convolution job;
    describe(step, &job);
    if (is_transposed(step)) {
        convolve_phases(step, &job, 0);
    } else {
        convolve(step, &job);
    }
    return EBB_OK;
}

#define CONVOLUTION(op_domain, name, in_place)                                                     \
    {                                                                                              \
        .domain = (op_domain), .op = (name), .accept = ref_accept_activation,                      \
        .measure = measure_conv, .run = run_conv, .layouts = EBB_ANY_LAYOUT,                       \
        .in_place_inputs = (in_place)                                                              \
    }

const ebb_kernel ref_conv_kernels[] = {
    CONVOLUTION("", "Conv", 0),
    CONVOLUTION("", "ConvTranspose", 0),
    CONVOLUTION("", "ConvInteger", 0),
    CONVOLUTION("", "QLinearConv", 0),
    CONVOLUTION("ebb", "FusedConv", EBB_INPUT(REF_RESIDUAL)),
    CONVOLUTION("ebb", "FusedConvTranspose", EBB_INPUT(REF_RESIDUAL)),
    {0},
};

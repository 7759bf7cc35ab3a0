/* Plans and runs layers: convolutions, transposed convolutions, and products with a constant. */
#include "plugins/onednn/bfloat16.h"
#include "plugins/onednn/kernel.h"
#include "plugins/onednn/layer.h"
#include "plugins/onednn/staging.h"

/* A band that is copied, or read once for each block of channels, should stay in a core's cache. */
static const double band_bytes = 256 << 10;

/* ---- Planning ---- */

static int64_t divide_down(int64_t dividend, int64_t divisor) {
    return -ebb_divide_up(-dividend, divisor);
}

/* Turns an axis of a transposed convolution into that of its layer, where each output is a whole
 * set of phases. The first and last sets may be partly outside the op's output. */
static void transpose_axis(onednn_axis *axis, const onednn_axis *window, int64_t phases) {
    int64_t first = divide_down(axis->pad, phases);
    *axis = (onednn_axis){.input = axis->input,
                          .output = divide_down(axis->pad + axis->output - 1, phases) - first + 1,
                          .kernel = window->kernel,
                          .stride = 1,
                          .dilation = window->dilation,
                          .pad = (window->kernel - 1) * window->dilation - first};
}

/* Whether each output is computed from the input at the same position, and stays there. */
static bool maps_pixels(const onednn_plan *plan, const onednn_layer *layer) {
    bool maps = onednn_layer_phases(layer) == 1;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        const onednn_axis *axis = &plan->axes[i];
        maps = maps && axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 &&
               axis->input == axis->output;
    }
    return maps;
}

/* Whether the direct kernels take the padding as it is, and so skip the taps that fall in it. They
 * take a little, around a narrow window without gaps, in rows that are wider than the padding. */
static bool takes_in_place(const onednn_plan *plan, const onednn_layer *layer) {
    enum { MOST_PAD = 3, MOST_TAPS = 7 };
    const onednn_axis *width = &plan->axes[ONEDNN_WIDTH];
    for (int i = 0; i < ONEDNN_AXES; i++) {
        const onednn_axis *axis = &plan->axes[i];
        int64_t padding = ebb_max(axis->pad, onednn_overhang(axis));
        if (axis->input == 0 || axis->pad < 0 || onednn_overhang(axis) <= -axis->stride ||
            (onednn_layer_taps(layer) == 1 && axis->stride > 1)) {
            return false;
        }
        /* In a line, two copied ends cost less than two more primitives. */
        if (padding > 0 && (plan->recipe.cut == ONEDNN_WIDTH || padding > MOST_PAD ||
                            padding >= axis->kernel || padding > width->output ||
                            width->input == 1 || axis->dilation > 1 || width->kernel > MOST_TAPS)) {
            return false;
        }
    }
    return true;
}

static double output_pixels(const onednn_plan *plan) {
    const onednn_axis *axes = plan->axes;
    return (double)plan->image_count * (double)axes[0].output * (double)axes[1].output *
           (double)axes[2].output;
}

/* The weights that make one output channel. */
static int64_t filter_elements(const onednn_layer *layer) {
    return onednn_layer_taps(layer) * layer->recipe.input_channels / layer->recipe.groups;
}

/* Every band reads all of its panel's weights, and every panel all of its band's input. So where
 * the weights are the larger, lanes share out the channels. */
static void plan_panels(onednn_plan *plan, const onednn_layer *layer) {
    /* The kernels are at their best on this many vectors of outputs at a time. */
    enum { VECTORS = 4 };
    double weights = (double)filter_elements(layer) * (double)plan->channels;
    double data = output_pixels(plan) * (double)(plan->recipe.input_channels + plan->channels);
    if (!(plan->recipe.flags & ONEDNN_DIRECT) || plan->recipe.groups > 1 || weights < data) {
        return;
    }
    int64_t share = ebb_divide_up(plan->channels, plan->lane_count);
    int64_t unit = layer->block_channels;
    unit *= share >= unit * VECTORS ? VECTORS : 1;
    plan->panel_channels = ebb_min(ebb_divide_up(share, unit) * unit, plan->channels);
}

static bool scatters(const onednn_plan *plan, const onednn_layer *layer) {
    return plan->panel_channels < plan->channels || onednn_layer_phases(layer) > 1;
}

/* A wide window's code is slow to generate. A long line, such as a sound, is cut into bands whose
 * length depends on the layer alone, so that one primitive serves lines of every length. */
static int64_t fixed_rows(const onednn_plan *plan) {
    /* UNROLLED is a multiple of every count of pixels that the kernels unroll. */
    enum { UNROLLED = 84, BYTES = 64 << 10, LEAST_BANDS_PER_LANE = 4 };
    const onednn_axis *line = &plan->axes[ONEDNN_WIDTH];
    int64_t row_elements = plan->recipe.input_channels * line->stride + plan->panel_channels;
    int64_t rows = ebb_max(BYTES / (int64_t)sizeof(float) / row_elements / UNROLLED, 1) * UNROLLED;
    bool is_long = line->output >= rows * LEAST_BANDS_PER_LANE * plan->lane_count;
    return plan->staged && plan->recipe.cut == ONEDNN_WIDTH && is_long ? rows : 0;
}

static int64_t most_rows(const onednn_plan *plan, const onednn_layer *layer) {
    int32_t cut = plan->recipe.cut;
    if (plan->staged && cut < ONEDNN_WIDTH && plan->axes[cut].dilation > 1) {
        return 1; /* then the rows between the taps need no copy */
    }
    bool copies = plan->staged || (plan->recipe.flags & ONEDNN_BFLOAT16) || scatters(plan, layer);
    if (copies || onednn_layer_taps(layer) == 1) {
        double weight_bytes =
            (double)(filter_elements(layer) * plan->panel_channels) * sizeof(float);
        return onednn_rows_within(plan, weight_bytes > band_bytes ? weight_bytes : band_bytes);
    }
    return INT64_MAX;
}

/* The bytes of the largest piece's input or output, or UINT64_MAX if they are past counting. */
static uint64_t buffer_bytes(const onednn_recipe *recipe, bool of_output) {
    double most = 0;
    for (int32_t at = 0; at < recipe->piece_count; at++) {
        const onednn_piece *piece = &recipe->pieces[at];
        double bytes = (double)(of_output ? piece->channels : recipe->input_channels);
        for (int i = 0; i < ONEDNN_AXES; i++) {
            onednn_axis axis = onednn_piece_axis(recipe, piece, i);
            bytes *= (double)(of_output ? axis.output : axis.input);
        }
        bytes *= sizeof(float);
        most = bytes > most ? bytes : most;
    }
    return most < 0x1p53 ? (uint64_t)most : UINT64_MAX;
}

static void plan_layer(const ebb_step *step, onednn_plan *plan) {
    const onednn_layer *layer = step->instance;
    if (layer->kind != ONEDNN_DENSE_LAYER) {
        onednn_plan_window(plan, step);
    }
    for (int i = 0; i < ONEDNN_AXES && layer->kind == ONEDNN_TRANSPOSED_LAYER; i++) {
        transpose_axis(&plan->axes[i], &layer->recipe.axes[i], layer->phases[i]);
    }
    if (layer->kind == ONEDNN_DENSE_LAYER || maps_pixels(plan, layer)) {
        int64_t pixels = ebb_operand_elements(step->outputs[0]) / layer->channels;
        onednn_plan_rows(plan, pixels, layer->recipe.input_channels, layer->channels);
    }
    plan->recipe = layer->recipe;
    plan->channels = plan->panel_channels = layer->channels;

    double work = output_pixels(plan) * (double)(filter_elements(layer) * plan->channels);
    /* With few pixels, the time goes on reading the weights. */
    onednn_plan_lanes(plan, step, work + work / output_pixels(plan) * 8);
    plan->staged = !takes_in_place(plan, layer);
    plan_panels(plan, layer);
    plan->fixed_rows = fixed_rows(plan);
    onednn_plan_bands(plan, most_rows(plan, layer));
    plan->input_buffer_bytes = plan->staged ? buffer_bytes(&plan->recipe, false) : 0;
    if (scatters(plan, layer) || plan->fixed_rows > 0) {
        plan->output_buffer_bytes = buffer_bytes(&plan->recipe, true);
    }
    if (plan->recipe.flags & ONEDNN_BFLOAT16) {
        plan->narrow_buffer_bytes = buffer_bytes(&plan->recipe, false) / 2;
    }
}

/* ---- Running ---- */

/* Returns the job's input, with the dims that its primitive takes. */
static const float *stage_input(const onednn_lane *lane, const onednn_job *job) {
    const onednn_plan *plan = lane->plan;
    const float *input = lane->step->inputs[0]->data;
    if (!plan->staged) {
        return input + onednn_input_offset(plan, job);
    }
    int64_t channels = plan->recipe.input_channels;
    onednn_box box = {
        .buffer_channels = channels, .image_channels = channels, .copied_channels = channels};
    bool dense = true;
    int64_t elements = channels;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        bool cut = i == plan->recipe.cut;
        box.counts[i] = onednn_piece_axis(&plan->recipe, &job->piece, i).input;
        box.origins[i] = cut ? job->first_input : -plan->axes[i].pad;
        box.steps[i] = plan->steps[i];
        box.extents[i] = plan->axes[i].input;
        dense = dense && box.steps[i] == 1 && (cut || box.counts[i] == box.extents[i]);
        elements *= box.counts[i];
    }
    if (!onednn_box_is_inside(&box)) {
        memset(lane->input_buffer, 0, (size_t)elements * sizeof(float));
    } else if (dense) {
        return input + onednn_input_offset(plan, job);
    }
    if (ebb_operand_elements(lane->step->inputs[0]) > 0) {
        const float *image = input + onednn_input_offset(plan, &(onednn_job){.image = job->image});
        onednn_gather(&box, image, lane->input_buffer);
    }
    return lane->input_buffer;
}

static const void *source_of(const onednn_lane *lane, const onednn_job *job) {
    const onednn_recipe *recipe = &lane->plan->recipe;
    const float *staged = stage_input(lane, job);
    if (!(recipe->flags & ONEDNN_BFLOAT16)) {
        return staged;
    }
    int64_t elements = recipe->input_channels;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        elements *= onednn_piece_axis(recipe, &job->piece, i).input;
    }
    return onednn_narrow(staged, elements, lane->narrow_buffer);
}

/* The box that places the job's output buffer in the op's output, for the first phase. */
static onednn_box output_box(const onednn_lane *lane, const onednn_job *job) {
    const onednn_plan *plan = lane->plan;
    const onednn_layer *layer = lane->step->instance;
    onednn_box box = {.buffer_channels = job->piece.channels,
                      .image_channels = layer->channels / onednn_layer_phases(layer)};
    for (int i = 0; i < ONEDNN_AXES; i++) {
        int64_t phases = layer->phases[i];
        box.counts[i] = onednn_piece_axis(&plan->recipe, &job->piece, i).output;
        box.origins[i] = i == plan->recipe.cut ? job->first_output * phases : 0;
        box.steps[i] = phases;
        box.extents[i] = plan->axes[i].output;
        if (phases > 1) {
            const ebb_window *window = lane->step->window;
            int32_t at = i - ONEDNN_AXES + window->rank;
            int64_t pad = window->pads_begin[at];
            box.origins[i] -= pad - divide_down(pad, phases) * phases;
            box.extents[i] = lane->step->outputs[0]->dims[2 + at];
        }
    }
    return box;
}

/* Copies the residual, if one is given, to the output buffer; otherwise that buffer to the output.
 * It goes by runs of channels that have one group and one phase. */
static void exchange_output(const onednn_lane *lane, const onednn_job *job, const float *residual) {
    const onednn_layer *layer = lane->step->instance;
    const onednn_box first_phase = output_box(lane, job);
    const int64_t *extents = first_phase.extents;
    int64_t image = job->image * extents[0] * extents[1] * extents[2] * first_phase.image_channels;
    int64_t own = first_phase.image_channels / layer->recipe.groups;
    for (int64_t done = 0; done < job->piece.channels;) {
        int64_t channel = job->first_channel + done;
        int64_t rest = channel / own;
        onednn_box box = first_phase;
        box.copied_channels = ebb_min(own - channel % own, job->piece.channels - done);
        for (int i = ONEDNN_WIDTH; i >= 0; i--) {
            box.origins[i] += rest % layer->phases[i];
            rest /= layer->phases[i];
        }
        int64_t offset = image + rest * own + channel % own; /* what is left is the group */
        if (residual) {
            onednn_gather(&box, residual + offset, lane->output_buffer + done);
        } else {
            float *output = lane->step->outputs[0]->data;
            onednn_scatter(&box, lane->output_buffer + done, output + offset);
        }
        done += box.copied_channels;
    }
}

static void run_job(const onednn_lane *lane, const onednn_job *job) {
    const onednn_layer *layer = lane->step->instance;
    const ebb_operand *residual = ebb_input_of(lane->step, ONEDNN_RESIDUAL_INPUT);
    size_t bytes =
        (size_t)(onednn_output_pixels(lane->plan, job) * job->piece.channels) * sizeof(float);
    bool overhangs =
        job->first_output + job->piece.output > lane->plan->axes[lane->plan->recipe.cut].output;
    bool scattered = overhangs || scatters(lane->plan, layer);
    float *destination = lane->output_buffer;
    if (!scattered) {
        int64_t offset = onednn_output_offset(lane->plan, job);
        float *output = lane->step->outputs[0]->data;
        destination = output + offset;
        if (residual && residual->data != output) {
            memcpy(destination, (const float *)residual->data + offset, bytes);
        }
    } else if (residual) {
        if (overhangs || onednn_layer_phases(layer) > 1) {
            memset(destination, 0, bytes); /* for the positions that are outside the output */
        }
        exchange_output(lane, job, residual->data);
    }
    int64_t block = job->first_channel / layer->block_channels;
    onednn_execute(lane, job, source_of(lane, job),
                   (const char *)layer->weights + block * layer->block_bytes,
                   layer->bias + job->first_channel, destination);
    if (scattered) {
        exchange_output(lane, job, NULL);
    }
}

const onednn_method onednn_convolution = {.accept = onednn_layer_accept,
                                          .create = onednn_layer_create,
                                          .plan = plan_layer,
                                          .run_job = run_job,
                                          .layouts = EBB_ONLY_CHANNELS_LAST,
                                          .in_place_inputs = 1U << ONEDNN_RESIDUAL_INPUT};

const onednn_method onednn_dense = {.accept = onednn_layer_accept,
                                    .create = onednn_layer_create,
                                    .plan = plan_layer,
                                    .run_job = run_job,
                                    .in_place_inputs = 1U << ONEDNN_RESIDUAL_INPUT};

/* MaxPool and AveragePool. */
#include <math.h>

#include "plugins/onednn/kernel.h"

/* oneDNN has fast code only for windows without gaps, and needs each to meet the input. */
static int32_t accept(const ebb_step *step) {
    enum { MOST_STEP = 1 << 12 };
    const ebb_attribute *kernel = ebb_op_attribute(step->op, "kernel_shape");
    const ebb_attribute *strides = ebb_op_attribute(step->op, "strides");
    const ebb_attribute *dilations = ebb_op_attribute(step->op, "dilations");
    const ebb_attribute *pads = ebb_op_attribute(step->op, "pads");
    bool suits = kernel && kernel->count >= 1 && kernel->count <= ONEDNN_AXES;
    for (int64_t i = 0; suits && i < kernel->count; i++) {
        suits = kernel->ints[i] <= MOST_STEP;
    }
    for (int64_t i = 0; suits && strides && i < strides->count; i++) {
        suits = strides->ints[i] <= MOST_STEP;
    }
    for (int64_t i = 0; suits && dilations && i < dilations->count; i++) {
        suits = dilations->ints[i] == 1;
    }
    for (int64_t i = 0; suits && pads && i < pads->count; i++) {
        suits = pads->ints[i] >= 0 && pads->ints[i] < kernel->ints[i % kernel->count];
    }
    return suits;
}

static void plan_pooling(const ebb_step *step, onednn_plan *plan) {
    enum { TAP_WORK = 2 };
    onednn_plan_window(plan, step);
    const onednn_axis *axes = plan->axes;
    if (ebb_operand_elements(step->inputs[0]) > 0) {
        plan->recipe.operation =
            onednn_is_op(step, "MaxPool") ? ONEDNN_MAX_POOL : ONEDNN_AVERAGE_POOL;
    }
    double taps = (double)(axes[0].kernel * axes[1].kernel * axes[2].kernel);
    onednn_plan_lanes(plan, step, (double)ebb_operand_elements(step->outputs[0]) * taps * TAP_WORK);
    onednn_plan_bands(plan, INT64_MAX);
}

/* The taps of one window that are in the input, as a share of those in the padded input. */
static float real_share(const onednn_lane *lane, int axis_index, int64_t output) {
    const ebb_window *window = lane->step->window;
    const onednn_axis *axis = &lane->plan->axes[axis_index];
    int32_t at = axis_index - ONEDNN_AXES + window->rank;
    int64_t start = output * axis->stride - axis->pad;
    int64_t end = start + axis->kernel;
    int64_t real = ebb_min(end, axis->input) - ebb_max(start, 0);
    int64_t padded = ebb_min(end, axis->input + (at >= 0 ? window->pads_end[at] : 0)) - start;
    return (float)real / (float)padded;
}

/* oneDNN's own way to count padding also counts what a last window reaches beyond it, which ONNX
 * does not. So the primitive counts none, and this rescales the windows at the edges. */
static void count_padding(const onednn_lane *lane, const onednn_job *job, float *averages) {
    const onednn_plan *plan = lane->plan;
    int64_t pixels = onednn_output_pixels(plan, job);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        float share = 1;
        int64_t rest = pixel;
        for (int i = ONEDNN_WIDTH; i > plan->recipe.cut; i--) {
            share *= real_share(lane, i, rest % plan->axes[i].output);
            rest /= plan->axes[i].output;
        }
        share *= real_share(lane, plan->recipe.cut, job->first_output + rest);
        for (int64_t channel = 0; share != 1 && channel < plan->channels; channel++) {
            averages[pixel * plan->channels + channel] *= share;
        }
    }
}

static void run_job(const onednn_lane *lane, const onednn_job *job) {
    const ebb_step *step = lane->step;
    const onednn_plan *plan = lane->plan;
    float *output = (float *)step->outputs[0]->data + onednn_output_offset(plan, job);
    if (plan->recipe.operation == ONEDNN_NOTHING) {
        float of_padding = onednn_is_op(step, "MaxPool") ? -INFINITY : 0.0F;
        for (int64_t i = onednn_output_pixels(plan, job) * plan->channels; i-- > 0;) {
            output[i] = of_padding;
        }
        return;
    }
    const float *input = (const float *)step->inputs[0]->data + onednn_input_offset(plan, job);
    onednn_execute(lane, job, input, NULL, NULL, output);
    if (ebb_op_int(step->op, "count_include_pad")) {
        count_padding(lane, job, output);
    }
}

const onednn_method onednn_pooling = {
    .accept = accept, .plan = plan_pooling, .run_job = run_job, .layouts = EBB_ONLY_CHANNELS_LAST};

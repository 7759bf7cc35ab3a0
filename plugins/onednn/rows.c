/* Ops that turn each row into one of the same length: softmax and layer normalisation along the
 * last axis, and the activations that are slow one element at a time. */
#include "plugins/onednn/kernel.h"

static bool is_along_last_axis(const ebb_step *step) {
    int64_t axis = ebb_op_int(step->op, "axis");
    int32_t rank = step->inputs[0]->rank;
    return axis == -1 || (rank > 0 && axis == rank - 1);
}

/* `work` is that of one element. */
static void plan_rows(const ebb_step *step, onednn_plan *plan, onednn_operation operation,
                      int64_t length, double work) {
    int64_t elements = ebb_operand_elements(step->outputs[0]);
    onednn_plan_rows(plan, elements / length, length, length);
    plan->recipe.operation = operation;
    onednn_plan_lanes(plan, step, (double)elements * work);
    onednn_plan_bands(plan, INT64_MAX);
}

static int64_t last_dim(const ebb_step *step) {
    return step->inputs[0]->dims[step->inputs[0]->rank - 1];
}

static void run_job(const onednn_lane *lane, const onednn_job *job) {
    const ebb_step *step = lane->step;
    int64_t offset = onednn_output_offset(lane->plan, job);
    onednn_execute(lane, job, (const float *)step->inputs[0]->data + offset, NULL, NULL,
                   (float *)step->outputs[0]->data + offset);
}

static int32_t accept_softmax(const ebb_step *step) {
    return is_along_last_axis(step);
}

static void plan_softmax(const ebb_step *step, onednn_plan *plan) {
    plan_rows(step, plan, onednn_is_op(step, "Softmax") ? ONEDNN_SOFTMAX : ONEDNN_LOG_SOFTMAX,
              last_dim(step), 32);
}

const onednn_method onednn_softmax = {
    .accept = accept_softmax, .plan = plan_softmax, .run_job = run_job, .in_place_inputs = 1};

/* A vector of more than one value cannot broadcast, so it is as long as a row. */
static bool spans_a_row(const ebb_operand *operand) {
    return operand->rank == 1 && operand->dims[0] > 1;
}

static int32_t accept_normalization(const ebb_step *step) {
    const ebb_operand *shift = ebb_input_of(step, 2);
    return is_along_last_axis(step) && spans_a_row(step->inputs[1]) &&
           (!shift || spans_a_row(shift));
}

static void plan_normalization(const ebb_step *step, onednn_plan *plan) {
    plan_rows(step, plan, ONEDNN_LAYER_NORM, last_dim(step), 8);
    plan->recipe.epsilon = ebb_op_float(step->op, "epsilon");
    plan->recipe.flags = ebb_input_of(step, 2) ? ONEDNN_SHIFTS : 0;
}

/* oneDNN finds a row's mean in float32, and its last bit would swamp the deviations of a constant
 * row, or of one far from 0. Taking the first value from each changes no result, and cures both. */
static void run_normalization(const onednn_lane *lane, const onednn_job *job) {
    const ebb_step *step = lane->step;
    const ebb_operand *shift = ebb_input_of(step, 2);
    int64_t offset = onednn_output_offset(lane->plan, job);
    const float *input = (const float *)step->inputs[0]->data + offset;
    float *output = (float *)step->outputs[0]->data + offset;
    int64_t length = last_dim(step);
    int64_t count = onednn_output_pixels(lane->plan, job) * length;
    for (int64_t start = 0; start < count; start += length) {
        float first = input[start];
        for (int64_t i = start; i < start + length; i++) {
            output[i] = input[i] - first;
        }
    }
    onednn_execute(lane, job, output, step->inputs[1]->data, shift ? shift->data : NULL, output);
}

const onednn_method onednn_layer_normalization = {.accept = accept_normalization,
                                                  .plan = plan_normalization,
                                                  .run_job = run_normalization,
                                                  .in_place_inputs = 1};

static ebb_activation activation_of(const ebb_step *step) {
    if (onednn_is_op(step, "Gelu")) {
        bool approximate = strcmp(ebb_op_string(step->op, "approximate"), "tanh") == 0;
        return (ebb_activation){.kind =
                                    approximate ? EBB_ACTIVATION_GELU_TANH : EBB_ACTIVATION_GELU};
    }
    if (onednn_is_op(step, "Swish")) {
        return (ebb_activation){.kind = EBB_ACTIVATION_SWISH,
                                .alpha = ebb_op_float(step->op, "alpha")};
    }
    return (ebb_activation){.kind = onednn_is_op(step, "Tanh") ? EBB_ACTIVATION_TANH
                                                               : EBB_ACTIVATION_SIGMOID};
}

static void plan_activation(const ebb_step *step, onednn_plan *plan) {
    plan_rows(step, plan, ONEDNN_ELEMENTWISE, 1, 24);
    plan->recipe.activation = activation_of(step);
}

const onednn_method onednn_activation = {
    .plan = plan_activation, .run_job = run_job, .layouts = EBB_ANY_LAYOUT, .in_place_inputs = 1};

#include "plugins/onednn/layer.h"

#include "plugins/common/weights.h"
#include "plugins/onednn/kernel.h"
#include "plugins/onednn/packing.h"

/* One of a window's attributes on one of the plugin's axes. The step's own `window` will not do:
 * at load it is absent if the input's rank is unknown. */
static int64_t window_attribute(const ebb_step *step, const char *name, int axis) {
    const ebb_attribute *values = ebb_op_attribute(step->op, name);
    int64_t index = values ? values->count - ONEDNN_AXES + axis : -1;
    return index >= 0 ? values->ints[index] : 1;
}

static void restate_convolution(const ebb_step *step, onednn_layer *layer,
                                onednn_original *original) {
    const ebb_operand *weights = step->inputs[ONEDNN_WEIGHTS_INPUT];
    bool transposed = layer->kind == ONEDNN_TRANSPOSED_LAYER;
    int64_t taps = 1;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        int32_t at = weights->rank - ONEDNN_AXES + i;
        int64_t kernel = at >= 2 ? weights->dims[at] : 1;
        int64_t stride = window_attribute(step, "strides", i);
        int64_t dilation = kernel > 1 ? window_attribute(step, "dilations", i) : 1;
        original->kernel[i] = kernel;
        original->dilations[i] = dilation;
        taps *= kernel;
        onednn_axis *axis = &layer->recipe.axes[i];
        *axis = (onednn_axis){.kernel = kernel, .stride = stride, .dilation = dilation};
        if (transposed && stride > 1) {
            layer->phases[i] = stride;
            axis->kernel = (kernel - 1) * dilation / stride + 1;
            axis->stride = 1;
            axis->dilation = 1;
        }
    }
    int64_t groups = ebb_max(ebb_op_int(step->op, "group"), 1);
    int64_t outer = weights->dims[0];
    int64_t inner = weights->dims[1];
    layer->recipe.rank = weights->rank == 5 ? 3 : 2;
    layer->recipe.groups = groups;
    layer->recipe.input_channels = transposed ? outer : inner * groups;
    layer->channels = transposed ? inner * groups * onednn_layer_phases(layer) : outer;
    original->group_stride = outer / groups * inner * taps;
    original->output_stride = transposed ? taps : inner * taps;
    original->input_stride = transposed ? inner * taps : taps;
}

static void restate_product(const ebb_step *step, onednn_layer *layer, onednn_original *original) {
    const int64_t *dims = step->inputs[ONEDNN_WEIGHTS_INPUT]->dims;
    bool transposed = ebb_op_int(step->op, "transB") != 0;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        layer->recipe.axes[i] = (onednn_axis){.kernel = 1, .stride = 1, .dilation = 1};
    }
    layer->recipe.rank = 2;
    layer->recipe.groups = 1;
    layer->recipe.input_channels = dims[transposed];
    layer->channels = dims[!transposed];
    original->output_stride = transposed ? dims[1] : 1;
    original->input_stride = transposed ? 1 : dims[1];
}

/* Gemm's alpha or beta, which the other ops lack or use for their activation. */
static float gemm_factor(const ebb_step *step, const char *name) {
    return onednn_is_op(step, "Gemm") ? ebb_op_float(step->op, name) : 1.0F;
}

static onednn_layer_kind kind_of(const ebb_step *step) {
    if (!strstr(step->op->name, "Conv")) {
        return ONEDNN_DENSE_LAYER;
    }
    return strstr(step->op->name, "Transpose") ? ONEDNN_TRANSPOSED_LAYER : ONEDNN_FORWARD_LAYER;
}

static void restate(const ebb_step *step, onednn_layer *out_layer, onednn_original *out_original) {
    onednn_layer_kind kind = kind_of(step);
    *out_layer = (onednn_layer){.kind = kind, .phases = {1, 1, 1}};
    *out_original = (onednn_original){.data = step->inputs[ONEDNN_WEIGHTS_INPUT]->data,
                                      .scale = gemm_factor(step, "alpha")};
    onednn_recipe *recipe = &out_layer->recipe;
    recipe->operation = ONEDNN_CONVOLUTION;
    recipe->flags = ebb_input_of(step, ONEDNN_RESIDUAL_INPUT) ? ONEDNN_ACCUMULATES : 0;
    if (ebb_op_activation(step->op).kind != EBB_ACTIVATION_NONE) {
        recipe->activation = ebb_op_activation(step->op);
    }
    if (kind == ONEDNN_DENSE_LAYER) {
        restate_product(step, out_layer, out_original);
    } else {
        restate_convolution(step, out_layer, out_original);
    }
}

/* Bounds the window, so that no size that follows from it overflows, here or in oneDNN. */
static bool has_modest_window(const ebb_step *step) {
    enum { MOST_STEP = 1 << 12, MOST_SPAN = 1 << 24 };
    const ebb_operand *weights = step->inputs[ONEDNN_WEIGHTS_INPUT];
    double span = 1;
    for (int32_t at = 2; at < weights->rank; at++) {
        int axis = at - weights->rank + ONEDNN_AXES;
        int64_t stride = window_attribute(step, "strides", axis);
        int64_t dilation = window_attribute(step, "dilations", axis);
        if (stride < 1 || stride > MOST_STEP || dilation < 1 || dilation > MOST_STEP) {
            return false;
        }
        span *= (double)(weights->dims[at] - 1) * (double)dilation + (double)stride;
    }
    return span <= MOST_SPAN;
}

int32_t onednn_layer_accept(const ebb_step *step) {
    /* Phases that no tap reaches are weights of zero: room and time spent on nothing. */
    enum { MOST_ZEROS_PER_WEIGHT = 64 };
    const ebb_operand *weights = step->inputs[ONEDNN_WEIGHTS_INPUT];
    const ebb_operand *bias = ebb_input_of(step, ONEDNN_BIAS_INPUT);
    if (!ebb_is_packable(weights) || (bias && !ebb_is_packable(bias)) ||
        ebb_operand_elements(weights) > INT32_MAX / (int64_t)sizeof(float) ||
        ebb_op_activation(step->op).kind == EBB_ACTIVATION_UNKNOWN) {
        return false;
    }
    if (kind_of(step) == ONEDNN_DENSE_LAYER) {
        bool bias_is_a_row = !bias || bias->rank < 2 || bias->dims[0] == 1;
        return weights->rank == 2 && bias_is_a_row && !ebb_op_int(step->op, "transA");
    }
    if (!ebb_has_whole_groups(step->op, weights) || !has_modest_window(step)) {
        return false;
    }
    onednn_layer layer;
    onednn_original original;
    restate(step, &layer, &original);
    const int64_t *kernel = original.kernel;
    return onednn_layer_taps(&layer) * onednn_layer_phases(&layer) <=
           kernel[0] * kernel[1] * kernel[2] * MOST_ZEROS_PER_WEIGHT;
}

/* A layer always has a bias, so that layers with and without one share primitives. */
static void pack_bias(const ebb_step *step, onednn_layer *layer) {
    const ebb_operand *bias = ebb_input_of(step, ONEDNN_BIAS_INPUT);
    if (!bias) {
        memset(layer->bias, 0, (size_t)layer->channels * sizeof(float));
        return;
    }
    const float *values = bias->data;
    float scale = gemm_factor(step, "beta");
    int64_t per_group = layer->channels / layer->recipe.groups;
    int64_t own = per_group / onednn_layer_phases(layer);
    int64_t count = ebb_operand_elements(bias); /* Gemm's may be one value for all */
    for (int64_t i = 0; i < layer->channels; i++) {
        layer->bias[i] = scale == 0 ? 0 : values[(i / per_group * own + i % own) % count] * scale;
    }
}

ebb_status onednn_layer_create(const ebb_step *step, ebb_allocator *allocator,
                               ebb_created *out_created, ebb_error *error) {
    onednn_layer *layer = allocator->allocate(allocator, sizeof *layer, error);
    if (!layer) {
        return EBB_ERROR_MEMORY;
    }
    onednn_original original;
    restate(step, layer, &original);
    layer->bias = allocator->allocate(allocator, (uint64_t)layer->channels * sizeof(float), error);
    if (!layer->bias) {
        return EBB_ERROR_MEMORY;
    }
    pack_bias(step, layer);
    out_created->instance = layer;
    out_created->packed_inputs = 1U << ONEDNN_WEIGHTS_INPUT;
    if (ebb_input_of(step, ONEDNN_BIAS_INPUT)) {
        out_created->packed_inputs |= 1U << ONEDNN_BIAS_INPUT;
    }
    return onednn_pack_weights(step, &original, allocator, layer, error);
}

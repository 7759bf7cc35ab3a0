#include "plugins/onednn/integer_layer.h"

#include "plugins/common/weights.h"
#include "plugins/onednn/kernel.h"

enum { INTEGER_WEIGHTS = 1, LINEAR_WEIGHTS = 3, LINEAR_BIAS = 8 };

static bool is_linear(const ebb_step *step) {
    return step->outputs[0]->dtype != EBB_INT32;
}

static bool is_convolution(const ebb_step *step) {
    return strstr(step->op->name, "Conv") != NULL;
}

onednn_integer_operands onednn_integer_operands_of(const ebb_step *step) {
    const ebb_operand *const *in = step->inputs;
    if (!is_linear(step)) {
        return (onednn_integer_operands){
            {in[0], NULL, in[2]}, {in[1], NULL, in[3]}, {step->outputs[0], NULL, NULL}, NULL};
    }
    return (onednn_integer_operands){{in[0], in[1], in[2]},
                                     {in[3], in[4], in[5]},
                                     {step->outputs[0], in[6], in[7]},
                                     ebb_input_of(step, LINEAR_BIAS)};
}

uint8_t onednn_zero_point(const onednn_quantized *tensor, int64_t channel) {
    const ebb_operand *list = tensor->zero_point;
    const uint8_t *bytes = list ? list->data : NULL;
    uint8_t stored = bytes ? bytes[ebb_operand_elements(list) > 1 ? channel : 0] : 0;
    return stored ^ onednn_unsigning(tensor->values);
}

static bool has_float32_scale(const onednn_quantized *tensor) {
    return !tensor->scale || tensor->scale->dtype == EBB_FLOAT32;
}

int32_t onednn_integer_layer_accept(const ebb_step *step) {
    /* oneDNN's own sums must fit in int32, and so must the true ones if they are to be scaled. */
    enum { MOST_DEPTH = 1 << 16, MOST_LINEAR_DEPTH = 1 << 15 };
    const onednn_integer_operands operands = onednn_integer_operands_of(step);
    const ebb_operand *weights = operands.right.values;
    if (!ebb_is_packable(weights) || ebb_operand_elements(weights) > INT32_MAX ||
        !has_float32_scale(&operands.left) || !has_float32_scale(&operands.right) ||
        !has_float32_scale(&operands.result)) {
        return false;
    }
    int64_t most_depth = is_linear(step) ? MOST_LINEAR_DEPTH : MOST_DEPTH;
    if (is_convolution(step)) {
        return ebb_has_whole_groups(step->op, weights) &&
               ebb_operand_elements(weights) / weights->dims[0] <= most_depth;
    }
    return weights->rank == 2 && weights->dims[0] <= most_depth &&
           onednn_is_single(operands.left.zero_point) && onednn_is_single(operands.left.scale);
}

static onednn_integer_layer restate(const ebb_step *step, const ebb_operand *weights) {
    const int64_t *dims = weights->dims;
    if (!is_convolution(step)) {
        return (onednn_integer_layer){.groups = 1, .taps = 1, .depth = dims[0], .columns = dims[1]};
    }
    int64_t groups = ebb_max(ebb_op_int(step->op, "group"), 1);
    int64_t depth = ebb_operand_elements(weights) / dims[0];
    bool depthwise = groups == dims[0] && dims[1] == 1;
    groups = depthwise ? 1 : groups;
    return (onednn_integer_layer){.groups = groups,
                                  .taps = depth / dims[1],
                                  .depth = depth,
                                  .columns = dims[0] / groups,
                                  .depthwise = depthwise};
}

/* The filters are taken a few at a time, which then stay in the cache. */
static void pack_filters(const ebb_operand *weights, const onednn_integer_layer *layer) {
    enum { BLOCK = 64 };
    const uint8_t signing = onednn_unsigning(weights) ^ ONEDNN_FLIP;
    const int64_t depth = layer->depth;
    const int64_t channels = depth / layer->taps;
    for (int64_t group = 0; group < layer->groups; group++) {
        const uint8_t *filters = (const uint8_t *)weights->data + group * layer->columns * depth;
        int8_t *matrix = layer->weights + group * layer->columns * depth;
        for (int64_t first = 0; first < layer->columns; first += BLOCK) {
            int64_t end = ebb_min(first + BLOCK, layer->columns);
            for (int64_t term = 0; term < depth; term++) {
                int8_t *line =
                    matrix + (term % layer->taps * channels + term / layer->taps) * layer->columns;
                for (int64_t column = first; column < end; column++) {
                    line[column] = (int8_t)(filters[column * depth + term] ^ signing);
                }
            }
        }
    }
}

static void pack_matrix(const ebb_operand *weights, const onednn_integer_layer *layer) {
    const uint8_t signing = onednn_unsigning(weights) ^ ONEDNN_FLIP;
    const uint8_t *bytes = weights->data;
    int8_t *matrix = layer->weights;
    for (int64_t i = 0, count = layer->depth * layer->columns; i < count; i++) {
        matrix[i] = (int8_t)(bytes[i] ^ signing);
    }
}

/* Returns the largest magnitude among the weights. */
static int32_t sum_columns(const onednn_integer_layer *layer) {
    const int64_t columns = layer->columns;
    int32_t largest = 0;
    memset(layer->column_sums, 0, layer->groups * columns * sizeof(int32_t));
    for (int64_t line = 0; line < layer->groups * layer->depth; line++) {
        const int8_t *weights = layer->weights + line * columns;
        int32_t *sums = layer->column_sums + line / layer->depth * columns;
        for (int64_t column = 0; column < columns; column++) {
            int32_t magnitude = weights[column] < 0 ? -weights[column] : weights[column];
            sums[column] += weights[column];
            largest = magnitude > largest ? magnitude : largest;
        }
    }
    return largest;
}

/* Without VNNI, oneDNN adds pairs of products in 16 bits, and saturates. No pair can get there if
 * the weights keep to 7 bits, as quantisers offer. */
static bool may_saturate(int32_t largest_weight) {
    const unsigned vnni = dnnl_cpu_isa_avx512_core_vnni;
    return 2 * UINT8_MAX * largest_weight > INT16_MAX &&
           (dnnl_get_effective_cpu_isa() & vnni) != vnni;
}

ebb_status onednn_integer_layer_create(const ebb_step *step, ebb_allocator *allocator,
                                       ebb_created *out_created, ebb_error *error) {
    const uint32_t input = is_linear(step) ? LINEAR_WEIGHTS : INTEGER_WEIGHTS;
    const ebb_operand *weights = step->inputs[input];
    const onednn_integer_layer sizes = restate(step, weights);
    const int64_t channels = sizes.groups * sizes.columns;
    onednn_integer_layer *layer = allocator->allocate(
        allocator, sizeof *layer + channels * (sizeof(int32_t) + sizes.depth), error);
    if (!layer) {
        return EBB_ERROR_MEMORY;
    }
    *layer = sizes;
    layer->column_sums = (int32_t *)(layer + 1);
    layer->weights = (int8_t *)(layer->column_sums + channels);
    if (is_convolution(step)) {
        pack_filters(weights, layer);
    } else {
        pack_matrix(weights, layer);
    }
    layer->may_saturate = may_saturate(sum_columns(layer)) && !layer->depthwise;
    out_created->instance = layer;
    out_created->packed_inputs = 1U << input;
    return EBB_OK;
}

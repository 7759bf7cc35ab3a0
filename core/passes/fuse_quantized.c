/* A QDQ model spells a quantised layer as a float one, with a DequantizeLinear on each operand and
 * a QuantizeLinear on the result. This makes it a QLinearConv or a QLinearMatMul, whose weights
 * stay in 8 bits. The DequantizeLinear nodes go only if nothing else reads them. */
#include <math.h>

#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/registry/plugin.h"
#include "core/schedule/step.h"

enum { VALUES, SCALE, ZERO_POINT, PARTS }; /* the inputs of either conversion */
enum { DATA, WEIGHTS, BIAS, SOURCES };     /* those of the layer */

typedef struct pattern {
    ebb_match match;            /* from the layer to the QuantizeLinear */
    ebb_node *sources[SOURCES]; /* the DequantizeLinear nodes; the bias may have none */
    ebb_value *bias;            /* int32 */
    bool convolves;
    int64_t channels;
} pattern;

static bool is_byte(const ebb_value *value) {
    return value->tensor.dtype == EBB_INT8 || value->tensor.dtype == EBB_UINT8;
}

static bool has_one_scale(const ebb_node *conversion) {
    return ebb_shape_elements(&conversion->inputs[SCALE]->tensor.shape) == 1;
}

static bool is_list(const ebb_tensor *parameter) {
    return parameter->shape.rank == 0 || parameter->shape.rank == 1;
}

/* Whether it is that op, in float32, with one scale or with a list of them. */
static bool is_conversion(const ebb_node *node, const char *op) {
    if (!node || !ebb_node_is(node, "", op) || node->unrunnable) {
        return false;
    }
    const int64_t precision = ebb_op_int(&node->op, "precision");
    const ebb_tensor *scale = &node->inputs[SCALE]->tensor;
    return (!node->inputs[ZERO_POINT] || is_list(&node->inputs[ZERO_POINT]->tensor)) &&
           scale->dtype == EBB_FLOAT32 && (precision == 0 || precision == EBB_FLOAT32) &&
           is_list(scale) && ebb_op_int(&node->op, "block_size") == 0;
}

static ebb_node *dequantizer_of(const ebb_value *value) {
    ebb_node *node = value ? value->producer : NULL;
    const bool suits = node && is_conversion(node, "DequantizeLinear") &&
                       (!node->inputs[ZERO_POINT] || node->inputs[ZERO_POINT]->tensor.dtype ==
                                                         node->inputs[VALUES]->tensor.dtype);
    return suits ? node : NULL;
}

/* A scale can be taken out of the sums only if all their terms share it. */
static bool match_factors(const ebb_node *layer, pattern *found) {
    const ebb_node *data = found->sources[DATA] = dequantizer_of(layer->inputs[DATA]);
    const ebb_node *weights = found->sources[WEIGHTS] = dequantizer_of(layer->inputs[WEIGHTS]);
    if (!data || !weights || !is_byte(data->inputs[VALUES]) || !has_one_scale(data) ||
        !is_byte(weights->inputs[VALUES]) || !weights->inputs[VALUES]->constant) {
        return false;
    }
    const ebb_shape *shape = &weights->inputs[VALUES]->tensor.shape;
    if (shape->rank < 2 || ebb_shape_elements(shape) <= 0) {
        return false;
    }
    const int64_t channel_axis = found->convolves ? 0 : shape->rank - 1;
    const int64_t axis = ebb_op_int(&weights->op, "axis");
    found->channels = shape->dims[channel_axis];
    return has_one_scale(weights) || axis == channel_axis || axis == channel_axis - shape->rank;
}

/* Whether it gives every negative number the same step as 0, so that a Relu adds nothing. */
static bool rectifies(const ebb_node *quantizer) {
    const double lowest = quantizer->outputs[0]->tensor.dtype == EBB_INT8 ? INT8_MIN : 0;
    const ebb_tensor *scale = &quantizer->inputs[SCALE]->tensor;
    const ebb_value *zero_point = quantizer->inputs[ZERO_POINT];
    if (!scale->data || !(ebb_tensor_double_at(scale, 0) > 0)) {
        return false;
    }
    return zero_point
               ? zero_point->tensor.data && ebb_tensor_double_at(&zero_point->tensor, 0) == lowest
               : lowest == 0;
}

static bool match_result(const ebb_node *layer, ebb_match *match) {
    ebb_node *next = ebb_sole_consumer(layer->outputs[0]);
    const bool has_relu = ebb_node_is(next, "", "Relu") && ebb_match_extend(match, next);
    if (has_relu) {
        next = ebb_sole_consumer(next->outputs[0]);
    }
    return is_conversion(next, "QuantizeLinear") &&
           next->inputs[VALUES] == match->root->outputs[0] && is_byte(next->outputs[0]) &&
           has_one_scale(next) && (!has_relu || rectifies(next)) && ebb_match_extend(match, next);
}

/* ---- The bias. QLinearConv's is in the unit of the sums: the product of the factors' scales ----
 */

/* Reads a parameter for each channel, of a 32-bit type, if it is known by now. */
static ebb_status read_parameters(const ebb_module *module, const ebb_value *value,
                                  int64_t channels, void *list, bool *in_out_known,
                                  ebb_error *error) {
    const int64_t count = ebb_shape_elements(&value->tensor.shape);
    *in_out_known &= value->constant && (value->tensor.data || !value->producer) &&
                     (count == 1 || count == channels);
    if (!*in_out_known) {
        return EBB_OK;
    }
    if (value->tensor.data) {
        memcpy(list, value->tensor.data, (size_t)count * sizeof(float));
    } else {
        EBB_TRY(ebb_constant_read(module, value, list, error));
    }
    for (int64_t i = count; i < channels; i++) {
        memcpy((char *)list + i * sizeof(float), list, sizeof(float));
    }
    return EBB_OK;
}

/* Quantisers differ in how they round a product of scales. */
static bool is_near(double value, double wanted) {
    return fabs(value - wanted) <= fabs(wanted) * 0x1p-21;
}

/* One number for each channel in each list. `integers` starts as zeros. */
typedef struct bias_lists {
    float *units;
    float *floats;
    int32_t *integers;
} bias_lists;

static ebb_status take_integers(pattern *found, bias_lists lists, ebb_error *error) {
    const ebb_node *source = found->sources[BIAS];
    const ebb_module *module = source->graph->module;
    bool suits = source->inputs[VALUES]->tensor.dtype == EBB_INT32;
    EBB_TRY(read_parameters(module, source->inputs[SCALE], found->channels, lists.floats, &suits,
                            error));
    if (source->inputs[ZERO_POINT]) {
        EBB_TRY(read_parameters(module, source->inputs[ZERO_POINT], found->channels, lists.integers,
                                &suits, error));
    }
    for (int64_t i = 0; suits && i < found->channels; i++) {
        suits = lists.integers[i] == 0 && is_near(lists.floats[i], lists.units[i]);
    }
    found->bias = suits ? source->inputs[VALUES] : NULL;
    return EBB_OK;
}

/* A short bias has lost its DequantizeLinear to fold-constants, and is whole units in float32. */
static ebb_status recover_integers(const ebb_node *layer, pattern *found, bias_lists lists,
                                   ebb_error *error) {
    ebb_module *module = layer->graph->module;
    bool suits = true;
    EBB_TRY(
        read_parameters(module, layer->inputs[BIAS], found->channels, lists.floats, &suits, error));
    for (int64_t i = 0; suits && i < found->channels; i++) {
        const double units = rint((double)lists.floats[i] / lists.units[i]);
        suits = fabs(units) <= INT32_MAX && is_near(units * lists.units[i], lists.floats[i]);
        lists.integers[i] = suits ? (int32_t)units : 0;
    }
    if (!suits) {
        return EBB_OK;
    }
    found->bias = ebb_constant_list(module, EBB_INT32, lists.integers, found->channels, error);
    return found->bias ? EBB_OK : error->status;
}

static ebb_status find_bias(const ebb_node *layer, pattern *found, bias_lists lists,
                            ebb_error *error) {
    const ebb_module *module = layer->graph->module;
    bool known = true;
    EBB_TRY(read_parameters(module, found->sources[DATA]->inputs[SCALE], found->channels,
                            lists.floats, &known, error));
    EBB_TRY(read_parameters(module, found->sources[WEIGHTS]->inputs[SCALE], found->channels,
                            lists.units, &known, error));
    if (!known) {
        return EBB_OK;
    }
    for (int64_t i = 0; i < found->channels; i++) {
        lists.units[i] *= lists.floats[i];
    }
    found->sources[BIAS] = dequantizer_of(layer->inputs[BIAS]);
    return found->sources[BIAS] ? take_integers(found, lists, error)
                                : recover_integers(layer, found, lists, error);
}

/* Sets the pattern's bias, unless the layer's is no whole number of units. */
static ebb_status match_bias(const ebb_placer *placer, const ebb_node *layer, pattern *found,
                             ebb_error *error) {
    const size_t count = (size_t)found->channels;
    float *memory = ebb_allocate_zeroed(placer->context->tag, count, 3 * sizeof *memory, error);
    if (!memory) {
        return error->status;
    }
    const bias_lists lists = {memory, memory + count, (int32_t *)(memory + 2 * count)};
    const ebb_status status = find_bias(layer, found, lists, error);
    ebb_free(memory);
    return status;
}

/* ---- Rewriting ---- */

/* The fused ops need the zero points that the conversions may leave out. */
static ebb_value *zero_point_of(const ebb_node *conversion, const ebb_value *bytes,
                                ebb_error *error) {
    static const uint8_t zero = 0;
    ebb_value *given = conversion->inputs[ZERO_POINT];
    return given ? given
                 : ebb_constant_list(conversion->graph->module, bytes->tensor.dtype, &zero,
                                     EBB_UNKNOWN, error);
}

/* NULL means `error->status`. */
static ebb_node *create_fused(const pattern *found, ebb_error *error) {
    const ebb_node *quantizer = found->match.root;
    ebb_value *inputs[SOURCES * PARTS];
    size_t count = 0;
    for (int i = DATA; i <= WEIGHTS; i++) {
        const ebb_node *source = found->sources[i];
        inputs[count++] = source->inputs[VALUES];
        inputs[count++] = source->inputs[SCALE];
        inputs[count++] = zero_point_of(source, source->inputs[VALUES], error);
    }
    inputs[count++] = quantizer->inputs[SCALE];
    inputs[count++] = zero_point_of(quantizer, quantizer->outputs[0], error);
    if (found->bias) {
        inputs[count++] = found->bias;
    }
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i]) {
            return NULL;
        }
    }
    return ebb_rewrite_create(&found->match, "", found->convolves ? "QLinearConv" : "QLinearMatMul",
                              inputs, count, error);
}

/* Any backend may take it, whichever had the float nodes, but for the reference one: that is
 * faster on floats. */
static ebb_status offer(const ebb_placer *placer, const pattern *found, ebb_error *error) {
    ebb_node *node = create_fused(found, error);
    if (!node) {
        return error->status;
    }
    EBB_TRY(ebb_rewrite_copy_attributes(node, found->match.nodes[0], error));
    EBB_TRY(ebb_node_verify(node, error));
    EBB_TRY(ebb_place_replacement(placer, node, NULL, 0, error));
    if (!node->kernel || node->kernel->plugin == placer->reference) {
        ebb_node_remove(node);
        return EBB_OK;
    }
    ebb_rewrite_commit(&found->match, node);
    for (int i = 0; i < SOURCES; i++) {
        ebb_node *source = found->sources[i];
        if (source && source->listed && source->outputs[0]->use_count == 0) {
            ebb_node_remove(source);
        }
    }
    return EBB_OK;
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    pattern found = {.match = ebb_match_begin(node), .convolves = ebb_node_is(node, "", "Conv")};
    if (!found.convolves && !ebb_node_is(node, "", "MatMul")) {
        return EBB_OK;
    }
    /* A layer on a device would lose more by leaving it. */
    bool suits = node->kernel && !node->kernel->device && !node->shape_arithmetic &&
                 node->outputs[0]->tensor.dtype == EBB_FLOAT32 && match_factors(node, &found) &&
                 match_result(node, &found.match);
    if (suits && found.convolves && node->inputs[BIAS]) {
        EBB_TRY(match_bias(placer, node, &found, error));
        suits = found.bias != NULL;
    }
    return suits ? offer(placer, &found, error) : EBB_OK;
}

ebb_status ebb_pass_fuse_quantized(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}

/* d / sqrt(mean(d^2) + epsilon) * scale + bias, where d = x - mean(x), over the last axes. */
#include "core/passes/formula.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

typedef struct layer_norm {
    ebb_match match;
    ebb_value *input;
    ebb_value *scale;
    ebb_value *bias;
    int32_t axis_count;
    double epsilon;
} layer_norm;

/* How many axes a ReduceMean covers, if they are the last ones and it keeps them; otherwise 0. */
static int32_t count_last_axes(const ebb_node *mean) {
    if (!mean->inputs[1] || !mean->inputs[1]->tensor.data || !ebb_op_int(&mean->op, "keepdims")) {
        return 0;
    }
    const ebb_tensor *axes = &mean->inputs[1]->tensor;
    const int64_t count = ebb_shape_elements(&axes->shape);
    const int32_t rank = mean->inputs[0]->tensor.shape.rank;
    uint32_t seen = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t axis = ebb_tensor_int_at(axes, i);
        const int64_t before_last = axis < 0 ? -1 - axis : rank - 1 - (axis < rank ? axis : rank);
        if (before_last < 0 || before_last >= EBB_MAX_RANK) {
            return 0;
        }
        seen |= 1U << before_last;
    }
    return count <= EBB_MAX_RANK && seen == (1U << count) - 1 ? (int32_t)count : 0;
}

/* The x of x - mean(x), or NULL. */
static ebb_value *match_centred(layer_norm *found, const ebb_value *value) {
    const ebb_node *difference = ebb_match_producer(&found->match, value, "Sub");
    const ebb_node *mean =
        difference ? ebb_match_producer(&found->match, difference->inputs[1], "ReduceMean") : NULL;
    if (!mean || mean->inputs[0] != difference->inputs[0] ||
        count_last_axes(mean) != found->axis_count) {
        return NULL;
    }
    return mean->inputs[0];
}

/* The d of d * d or d^2, or NULL. */
static const ebb_value *match_square(ebb_match *match, const ebb_value *value) {
    const ebb_node *node = ebb_match_producer(match, value, "Mul");
    if (node) {
        return node->inputs[0] == node->inputs[1] ? node->inputs[0] : NULL;
    }
    double exponent = 0;
    node = ebb_match_producer(match, value, "Pow");
    return node && ebb_match_scalar(match, node->inputs[1], &exponent) && exponent == 2
               ? node->inputs[0]
               : NULL;
}

static bool match_quotient(layer_norm *found, const ebb_node *quotient) {
    ebb_match *match = &found->match;
    const ebb_node *deviation = ebb_match_producer(match, quotient->inputs[1], "Sqrt");
    const ebb_node *sum = deviation ? ebb_match_producer(match, deviation->inputs[0], "Add") : NULL;
    if (!sum) {
        return false;
    }
    const ebb_node *variance = ebb_match_producer(
        match, ebb_match_beside_scalar(match, sum, &found->epsilon), "ReduceMean");
    found->axis_count = variance ? count_last_axes(variance) : 0;
    if (found->axis_count == 0 || !(found->epsilon >= 0)) {
        return false;
    }
    /* Some exporters subtract the mean twice, once for each use. */
    found->input = match_centred(found, quotient->inputs[0]);
    return found->input &&
           found->input == match_centred(found, match_square(match, variance->inputs[0])) &&
           ebb_formula_has_type(found->input->tensor.dtype) &&
           ebb_match_is_replaceable(match, found->input);
}

/* Takes in the `op` that follows, if its other operand has just the normalised dims. */
static ebb_value *match_parameter(layer_norm *found, const char *op) {
    const ebb_value *result = found->match.root->outputs[0];
    ebb_node *node = ebb_sole_consumer(result);
    if (!ebb_node_is(node, "", op)) {
        return NULL;
    }
    ebb_value *operand = ebb_other_operand(node, result);
    const bool fits =
        ebb_shape_is_suffix(&operand->tensor.shape, &found->input->tensor.shape, found->axis_count);
    return fits && ebb_match_extend(&found->match, node) ? operand : NULL;
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *anchor, ebb_error *error) {
    layer_norm found = {.match = ebb_match_begin(anchor)};
    if (!ebb_node_is(anchor, "", "Div") || !match_quotient(&found, anchor)) {
        return EBB_OK;
    }
    found.scale = match_parameter(&found, "Mul");
    if (!found.scale) {
        if (found.input->tensor.dtype != EBB_FLOAT32) {
            return EBB_OK;
        }
        const float one = 1;
        found.scale = ebb_constant_list(anchor->graph->module, EBB_FLOAT32, &one, 1, error);
        if (!found.scale) {
            return error->status;
        }
    }
    found.bias = match_parameter(&found, "Add");

    ebb_value *inputs[] = {found.input, found.scale, found.bias};
    ebb_node *node = ebb_rewrite_create(&found.match, "", "LayerNormalization", inputs,
                                        EBB_COUNT_OF(inputs), error);
    if (!node) {
        return error->status;
    }
    EBB_TRY(ebb_node_set_int(node, "axis", -found.axis_count, error));
    EBB_TRY(ebb_node_set_float(node, "epsilon", (float)found.epsilon, error));
    return ebb_rewrite_offer(placer, &found.match, node, NULL, error);
}

ebb_status ebb_pass_fuse_layer_norm(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}

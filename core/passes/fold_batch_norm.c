/* What follows a convolution is often y * scale + shift, with one number for each channel. This
 * gathers a chain of such nodes into one scale and one bias, as folded nodes over the constants,
 * and multiplies the weights once. The model's own constants stay as they are. */
#include <math.h>

#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/schedule/constants.h"

/* The functions that take one give NULL, and do nothing, after a failure or a refusal. */
typedef struct folding {
    const ebb_placer *placer;
    ebb_error *error;
    ebb_status status;
    bool refused; /* the reference backend does not evaluate one of the nodes */
    ebb_match match;
    ebb_value *scale; /* each is NULL, one number, or a list with one for each channel */
    ebb_value *bias;
} folding;

/* ---- Which nodes fold ---- */

static bool is_constant_like(const ebb_value *value, const ebb_value *activation) {
    return value->constant && value->tensor.dtype == activation->tensor.dtype;
}

static bool is_per_channel(const ebb_value *constant, const ebb_shape *output) {
    const ebb_shape *shape = &constant->tensor.shape;
    if (shape->rank > output->rank) {
        return false;
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const bool channels = axis + output->rank - shape->rank == 1;
        if (shape->dims[axis] != 1 && !(channels && shape->dims[axis] == output->dims[1])) {
            return false;
        }
    }
    return true;
}

/* An infinite factor would turn sums of weights into NaN. Only small constants can be seen. */
static bool gives_finite_factors(const ebb_value *constant, bool divides) {
    const ebb_tensor *tensor = &constant->tensor;
    for (int64_t i = 0; tensor->data && i < ebb_shape_elements(&tensor->shape); i++) {
        const double number = ebb_tensor_double_at(tensor, i);
        if (divides ? number == 0 : !isfinite(number)) {
            return false;
        }
    }
    return true;
}

static bool is_foldable(const ebb_node *node, const ebb_value *input, const ebb_shape *output) {
    if (ebb_node_is(node, "", "BatchNormalization")) {
        for (uint32_t i = 1; i < node->input_count; i++) {
            if (!is_constant_like(node->inputs[i], input)) {
                return false;
            }
        }
        return true;
    }
    const bool divides = ebb_node_is(node, "", "Div") && node->inputs[0] == input;
    const bool scales = divides || ebb_node_is(node, "", "Mul");
    if (!scales && !ebb_node_is(node, "", "Add") && !ebb_node_is(node, "", "Sub")) {
        return false;
    }
    const ebb_value *operand = ebb_other_operand(node, input);
    return is_constant_like(operand, input) && is_per_channel(operand, output) &&
           (!scales || gives_finite_factors(operand, divides));
}

/* In 16 bits, rounding the scaled weights would change the results. */
static bool can_absorb(const ebb_node *node) {
    if (!ebb_node_is(node, "", "Conv") && !ebb_node_is(node, "", "ConvTranspose")) {
        return false;
    }
    const ebb_tensor *weights = &node->inputs[1]->tensor;
    const ebb_shape *output = &node->outputs[0]->tensor.shape;
    return node->inputs[1]->constant && (!node->inputs[2] || node->inputs[2]->constant) &&
           (weights->dtype == EBB_FLOAT32 || weights->dtype == EBB_FLOAT64) &&
           ebb_shape_elements(&weights->shape) > 0 && output->rank >= 3 && output->dims[1] > 0;
}

/* ---- Arithmetic on constants ---- */

static bool has_stopped(const folding *fold) {
    return fold->status != EBB_OK || fold->refused;
}

static ebb_status fold_new_node(const folding *fold, ebb_node *node) {
    if (!node) {
        return fold->error->status;
    }
    ebb_node_insert(node, fold->match.root);
    EBB_TRY(ebb_node_verify(node, fold->error));
    return ebb_node_fold(fold->placer, node, fold->error);
}

/* `second` is NULL for an op with one input. */
static ebb_value *emit(folding *fold, const char *op, ebb_value *first, ebb_value *second) {
    if (has_stopped(fold)) {
        return NULL;
    }
    ebb_value *inputs[] = {first, second};
    ebb_node *node = ebb_rewrite_create(&fold->match, "", op, inputs, second ? 2 : 1, fold->error);
    ebb_value *output = node ? node->outputs[0] : NULL;
    fold->status = fold_new_node(fold, node);
    fold->refused = output && !output->constant;
    return has_stopped(fold) ? NULL : output;
}

static ebb_value *emit_list(folding *fold, ebb_dtype dtype, const void *elements, int64_t count) {
    if (has_stopped(fold)) {
        return NULL;
    }
    ebb_module *module = fold->match.root->graph->module;
    ebb_value *list = ebb_constant_list(module, dtype, elements, count, fold->error);
    fold->status = list ? EBB_OK : fold->error->status;
    return list;
}

static ebb_value *emit_number(folding *fold, double number) {
    const ebb_dtype dtype = fold->match.root->outputs[0]->tensor.dtype;
    const float narrow = (float)number;
    return emit_list(fold, dtype, dtype == EBB_FLOAT32 ? (const void *)&narrow : &number, 1);
}

static ebb_value *emit_reshape(folding *fold, ebb_value *value, const ebb_shape *shape) {
    return emit(fold, "Reshape", value, emit_list(fold, EBB_INT64, shape->dims, shape->rank));
}

/* ---- Gathering the chain ---- */

/* `op` is Mul or Div. */
static void scale_by(folding *fold, const char *op, ebb_value *factor) {
    fold->scale = emit(fold, op, fold->scale ? fold->scale : emit_number(fold, 1), factor);
    fold->bias = fold->bias ? emit(fold, op, fold->bias, factor) : NULL;
}

/* `op` is Add or Sub. */
static void shift_by(folding *fold, const char *op, ebb_value *shift) {
    fold->bias = emit(fold, op, fold->bias ? fold->bias : emit_number(fold, 0), shift);
}

static void absorb_batch_norm(folding *fold, const ebb_node *node) {
    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    ebb_value *epsilon = emit_number(fold, ebb_op_float(&node->op, "epsilon"));
    ebb_value *variance = emit(fold, "Add", node->inputs[VARIANCE], epsilon);
    ebb_value *deviation = emit(fold, "Sqrt", variance, NULL);
    shift_by(fold, "Sub", node->inputs[MEAN]);
    scale_by(fold, "Mul", emit(fold, "Div", node->inputs[SCALE], deviation));
    shift_by(fold, "Add", node->inputs[BIAS]);
}

static void absorb(folding *fold, const ebb_node *node, const ebb_value *input) {
    if (ebb_node_is(node, "", "BatchNormalization")) {
        absorb_batch_norm(fold, node);
        return;
    }
    ebb_value *operand = ebb_other_operand(node, input);
    if (operand->tensor.shape.rank != 1) {
        operand = emit_reshape(fold, operand, &(ebb_shape){1, {-1}});
    }
    if (ebb_node_is(node, "", "Mul") || ebb_node_is(node, "", "Div")) {
        scale_by(fold, node->schema->name, operand);
    } else if (ebb_node_is(node, "", "Sub") && node->inputs[0] != input) {
        scale_by(fold, "Mul", emit_number(fold, -1));
        shift_by(fold, "Add", operand);
    } else {
        shift_by(fold, node->schema->name, operand);
    }
}

/* ---- The new convolution ---- */

static ebb_value *scaled_weights(folding *fold, const ebb_node *convolution) {
    ebb_value *weights = convolution->inputs[1];
    if (!fold->scale) {
        return weights;
    }
    if (ebb_shape_elements(&fold->scale->tensor.shape) == 1) {
        return emit(fold, "Mul", weights, fold->scale);
    }
    const ebb_shape *shape = &weights->tensor.shape;
    const int64_t groups = ebb_op_int(&convolution->op, "group");
    const bool transposed = ebb_node_is(convolution, "", "ConvTranspose");
    if (transposed && groups > 1) {
        /* These weights are inputs x (outputs / groups), so a channel depends on both axes. */
        const ebb_shape by_group = {4, {groups, shape->dims[0] / groups, shape->dims[1], -1}};
        ebb_value *split = emit_reshape(fold, weights, &by_group);
        ebb_value *scale = emit_reshape(fold, fold->scale, &(ebb_shape){4, {groups, 1, -1, 1}});
        return emit_reshape(fold, emit(fold, "Mul", split, scale), shape);
    }
    ebb_shape along_outputs = {.rank = shape->rank};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        along_outputs.dims[axis] = axis == (transposed ? 1 : 0) ? -1 : 1;
    }
    return emit(fold, "Mul", weights, emit_reshape(fold, fold->scale, &along_outputs));
}

static ebb_value *full_bias(folding *fold, int64_t channels) {
    if (!fold->bias || fold->bias->tensor.shape.dims[0] == channels) {
        return fold->bias;
    }
    return emit(fold, "Expand", fold->bias, emit_list(fold, EBB_INT64, &channels, 1));
}

static ebb_status replace_chain(folding *fold, int64_t channels) {
    const ebb_match *match = &fold->match;
    const ebb_node *convolution = match->nodes[0];
    const ebb_node *before_emitted = match->root->previous;
    for (size_t i = 1; i < match->count; i++) {
        absorb(fold, match->nodes[i], match->nodes[i - 1]->outputs[0]);
    }
    ebb_value *weights = scaled_weights(fold, convolution);
    ebb_value *inputs[] = {convolution->inputs[0], weights, full_bias(fold, channels)};
    EBB_TRY(fold->status);
    if (fold->refused) {
        while (match->root->previous != before_emitted) {
            ebb_node_remove(match->root->previous);
        }
        return EBB_OK;
    }
    ebb_node *node = ebb_rewrite_create(match, "", convolution->schema->name, inputs,
                                        EBB_COUNT_OF(inputs), fold->error);
    if (!node) {
        return fold->error->status;
    }
    EBB_TRY(ebb_rewrite_copy_attributes(node, convolution, fold->error));
    EBB_TRY(ebb_node_verify(node, fold->error));
    ebb_rewrite_commit(match, node);
    return EBB_OK;
}

static ebb_status fold_chain(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    if (!can_absorb(node)) {
        return EBB_OK;
    }
    const ebb_shape *output = &node->outputs[0]->tensor.shape;
    folding fold = {
        .placer = placer, .error = error, .match = ebb_match_begin(node), .bias = node->inputs[2]};
    for (;;) {
        const ebb_value *result = fold.match.root->outputs[0];
        ebb_node *next = ebb_sole_consumer(result);
        if (!next || !is_foldable(next, result, output) || !ebb_match_extend(&fold.match, next)) {
            return fold.match.count > 1 ? replace_chain(&fold, output->dims[1]) : EBB_OK;
        }
    }
}

ebb_status ebb_pass_fold_batch_norm(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fold_chain, error);
}

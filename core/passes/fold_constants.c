/* Folds the nodes whose results are the same in every run, unless that would cost memory. */
#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/schedule/constants.h"

/* How far back to look for an operand that is given twice. */
#define REPEAT_WINDOW 16

static bool is_same_in_every_run(const ebb_node *node) {
    const uint32_t flags = node->schema->flags;
    if (flags & (EBB_SCHEMA_RANDOM | EBB_SCHEMA_CONTROL | EBB_SCHEMA_SIZED_BY_DATA)) {
        return false;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        if (input && !input->constant &&
            !((flags & EBB_SCHEMA_SHAPE_ONLY) && ebb_shape_elements(&input->tensor.shape) >= 0)) {
            return false;
        }
    }
    return true;
}

/* In floating point, since only a comparison follows and the sum could overflow an integer. */
static double bytes_of(const ebb_value *value) {
    return (double)ebb_shape_elements(&value->tensor.shape) *
           (double)ebb_dtype_bytes(value->tensor.dtype);
}

static bool repeats_an_input(const ebb_node *node, uint32_t index) {
    for (uint32_t back = 1; back <= index && back <= REPEAT_WINDOW; back++) {
        if (node->inputs[index - back] == node->inputs[index]) {
            return true;
        }
    }
    return false;
}

static bool enlarges(const ebb_node *node) {
    double growth = 0;
    for (uint32_t i = 0; i < node->output_count; i++) {
        const ebb_value *output = node->outputs[i];
        if (output && !ebb_shape_is_small(&output->tensor.shape)) {
            growth += bytes_of(output);
        }
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !repeats_an_input(node, i)) {
            growth -= bytes_of(node->inputs[i]);
        }
    }
    return growth > 0;
}

/* Weights that are stored in 16 bits and used in 32 are worth their doubling: unfolded, every run
 * would widen and pack them again, in memory of its own. */
static bool widens_half_floats(const ebb_node *node) {
    return ebb_node_is(node, "", "Cast") && ebb_dtype_is_float(node->inputs[0]->tensor.dtype) &&
           node->outputs[0]->tensor.dtype == EBB_FLOAT32;
}

static ebb_status fold(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    /* An earlier fold may have settled this node's shapes. */
    EBB_TRY(ebb_node_verify(node, error));
    if (!is_same_in_every_run(node) || (enlarges(node) && !widens_half_floats(node))) {
        return EBB_OK;
    }
    return ebb_node_fold(placer, node, error);
}

ebb_status ebb_pass_fold_constants(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fold, error);
}

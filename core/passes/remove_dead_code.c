/* Removes the nodes that change nothing, and those whose results nobody reads. */
#include "core/passes/list.h"

static bool changes_nothing(const ebb_node *node) {
    return ebb_node_is(node, "", "Identity") ||
           (ebb_node_is(node, "", "Cast") &&
            node->inputs[0]->tensor.dtype == node->outputs[0]->tensor.dtype);
}

static bool is_used(const ebb_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->use_count > 0) {
            return true;
        }
    }
    return false;
}

/* A faster kernel may take a MaxPool once it need not give indices. A plugin's op, and one whose
 * outputs are a list, needs them all. */
static void drop_unused_outputs(ebb_node *node) {
    if (node->folded || node->schema->domain ||
        (node->schema->flags & (EBB_SCHEMA_VARIADIC_OUTPUTS | EBB_SCHEMA_CONTROL))) {
        return;
    }
    for (uint32_t i = 1; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->use_count == 0) {
            node->outputs[i] = NULL;
        }
    }
}

ebb_status ebb_pass_remove_dead_code(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    (void)placer;
    (void)error;
    /* Forwards, so that each use moves once however long a chain of such nodes is. */
    for (ebb_node *node = graph->first; node; node = node->next) {
        if (changes_nothing(node)) {
            ebb_value_replace_uses(node->outputs[0], node->inputs[0]);
        }
    }
    for (ebb_node *node = graph->last; node; node = node->previous) {
        if (is_used(node)) {
            drop_unused_outputs(node);
        } else {
            ebb_node_remove(node);
        }
    }
    return EBB_OK;
}

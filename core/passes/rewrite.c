#include "core/passes/rewrite.h"

#include "core/graph/verify.h"

ebb_status ebb_rewrite_each(const ebb_placer *placer, ebb_graph *graph, ebb_rewrite_rule *rule,
                            ebb_error *error) {
    for (ebb_node *node = graph->first; node; node = node->next) {
        if (!node->folded && !node->unrunnable) {
            EBB_TRY(rule(placer, node, error));
        }
    }
    return EBB_OK;
}

ebb_node *ebb_rewrite_create(const ebb_match *match, const char *domain, const char *op,
                             ebb_value *const *inputs, size_t input_count, ebb_error *error) {
    const ebb_node *anchor = match->nodes[0];
    return ebb_node_create(anchor->graph, ebb_schema_find(domain, op), anchor->name, inputs,
                           input_count, 1, error);
}

ebb_status ebb_rewrite_copy_attributes(ebb_node *node, const ebb_node *source, ebb_error *error) {
    for (uint32_t i = 0; i < source->op.attribute_count; i++) {
        EBB_TRY(ebb_node_set_attribute(node, source->op.attributes[i], error));
    }
    return EBB_OK;
}

void ebb_rewrite_commit(const ebb_match *match, ebb_node *node) {
    ebb_value *result = match->root->outputs[0];
    ebb_value *replacement = node->outputs[0];
    replacement->name = result->name;
    /* Later values have their dims in terms of the old symbols. */
    if (result->tensor.shape.rank != EBB_UNKNOWN) {
        replacement->tensor.shape = result->tensor.shape;
    }
    ebb_node_insert(node, match->root);
    ebb_value_replace_uses(result, replacement);
    for (size_t i = match->count; i-- > 0;) {
        ebb_node_remove(match->nodes[i]);
    }
}

ebb_status ebb_rewrite_offer(const ebb_placer *placer, const ebb_match *match, ebb_node *node,
                             bool *out_taken, ebb_error *error) {
    EBB_TRY(ebb_node_verify(node, error));
    EBB_TRY(ebb_place_replacement(placer, node, match->nodes, match->count, error));
    if (out_taken) {
        *out_taken = node->kernel != NULL;
    }
    if (node->kernel) {
        ebb_rewrite_commit(match, node);
    } else {
        ebb_node_remove(node);
    }
    return EBB_OK;
}

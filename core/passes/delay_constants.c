/* A node that enlarges constants is not folded, and so runs in every run. Files tend to list all of
 * those first, as quantisers do with each weight's DequantizeLinear, and then all their results
 * would be alive at once. This moves each to just before its first user. */
#include "core/passes/list.h"
#include "core/passes/match.h"

static bool can_wait(const ebb_node *node) {
    if (node->folded || node->unrunnable || node->output_count != 1 ||
        node->outputs[0]->use_count == 0 || ebb_shape_is_small(&node->outputs[0]->tensor.shape) ||
        ebb_node_has(node, EBB_SCHEMA_CONTROL | EBB_SCHEMA_RANDOM)) {
        return false;
    }
    return ebb_reads_only_constants(node);
}

static void recall_producers(ebb_node *user) {
    for (uint32_t i = 0; i < user->input_count; i++) {
        ebb_node *producer = user->inputs[i] ? user->inputs[i]->producer : NULL;
        if (producer && !producer->listed) {
            ebb_node_insert(producer, user);
        }
    }
}

ebb_status ebb_pass_delay_constants(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    (void)placer;
    (void)error;
    for (ebb_node *node = graph->first; node; node = node->next) {
        recall_producers(node);
        if (can_wait(node)) {
            ebb_node_unlist(node);
        }
    }
    recall_producers(graph->result);
    return EBB_OK;
}

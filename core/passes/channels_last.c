/* Kernels that are channels-last only have that layout from placement. This carries it on through
 * the nodes that take either, so that conversions remain only where a run of such nodes ends. */
#include "core/passes/list.h"
#include "core/passes/rewrite.h"

/* Whether at least half of the inputs that would follow the node's layout are channels-last. */
static bool saves_conversions(const ebb_node *node) {
    const int32_t rank = node->outputs[0]->tensor.shape.rank;
    if (rank < 3) {
        return false;
    }
    uint32_t channels_last = 0;
    uint32_t plain = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        if (!input || input->constant || !ebb_mask_has(node->schema->layout_inputs, i)) {
            continue;
        }
        if (input->tensor.shape.rank == EBB_UNKNOWN) {
            return false;
        }
        if (input->tensor.shape.rank == rank) {
            const bool last =
                input->producer && input->producer->layout == EBB_LAYOUT_CHANNELS_LAST;
            channels_last += last;
            plain += !last;
        }
    }
    return channels_last > 0 && channels_last >= plain;
}

static ebb_status follow_inputs(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    if (!node->kernel || !node->schema->layout_inputs || node->layout != EBB_LAYOUT_PLAIN ||
        !saves_conversions(node)) {
        return EBB_OK;
    }
    return ebb_place_channels_last(placer, node, error);
}

ebb_status ebb_pass_channels_last(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_rewrite_each(placer, graph, follow_inputs, error);
}

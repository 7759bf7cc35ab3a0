#include "core/passes/epilogue.h"
#include "core/passes/list.h"

static ebb_status fuse(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    const bool transposed = ebb_node_is(node, "", "ConvTranspose");
    if (!transposed && !ebb_node_is(node, "", "Conv")) {
        return EBB_OK;
    }
    const ebb_epilogue epilogue = {.op = transposed ? "FusedConvTranspose" : "FusedConv",
                                   .copy_attributes = ebb_rewrite_copy_attributes,
                                   .bias = node->inputs[2]};
    return ebb_fuse_epilogue(placer, node, &epilogue, error);
}

ebb_status ebb_pass_fuse_conv_epilogue(const ebb_placer *placer, ebb_graph *graph,
                                       ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}

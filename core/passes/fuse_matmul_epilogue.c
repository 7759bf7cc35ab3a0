#include "core/passes/epilogue.h"
#include "core/passes/list.h"

/* MatMul has no such attribute, which reads as 0. */
static ebb_status copy_transposition(ebb_node *node, const ebb_node *anchor, ebb_error *error) {
    return ebb_node_set_int(node, "transB", ebb_op_int(&anchor->op, "transB") != 0, error);
}

/* Whether it is A x B + C, where C is absent or can be the epilogue's bias or residual. */
static bool read_gemm(const ebb_node *gemm, ebb_epilogue *epilogue) {
    ebb_value *addend = gemm->inputs[2];
    return !ebb_op_int(&gemm->op, "transA") && ebb_op_float(&gemm->op, "alpha") == 1 &&
           (!addend || (ebb_op_float(&gemm->op, "beta") == 1 &&
                        ebb_epilogue_add(epilogue, addend, gemm->outputs[0])));
}

static ebb_status fuse(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    ebb_epilogue epilogue = {
        .op = "FusedMatMul", .copy_attributes = copy_transposition, .finds_bias = true};
    const bool is_product = ebb_node_is(node, "", "MatMul") ||
                            (ebb_node_is(node, "", "Gemm") && read_gemm(node, &epilogue));
    if (!is_product || node->inputs[0]->tensor.shape.rank < 2 ||
        node->inputs[1]->tensor.shape.rank != 2) {
        return EBB_OK;
    }
    return ebb_fuse_epilogue(placer, node, &epilogue, error);
}

ebb_status ebb_pass_fuse_matmul_epilogue(const ebb_placer *placer, ebb_graph *graph,
                                         ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fuse, error);
}

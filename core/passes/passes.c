#include "core/passes/passes.h"

#include "core/passes/list.h"

/* Activations are fused before the epilogues that absorb them, and types and layouts are chosen
 * last. */
static const ebb_pass passes[] = {
    {{"fold-constants", "Evaluates nodes over constants once, at load"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_fold_constants},
    {{"fold-reshape-targets", "Turns a Reshape's computed target into a constant"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_fold_reshape_targets},
    {{"merge-shape-arithmetic", "Keeps one of the nodes that work out the same sizes"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_merge_shape_arithmetic},
    {{"lower-einsum", "Spells an Einsum out as matrix products"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_lower_einsum},
    {{"split-grid-sample", "Samples a grid of rows and columns one axis at a time"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_split_grid_sample},
    {{"remove-dead-code", "Removes unused nodes, Identity and casts to the same type"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_remove_dead_code},
    {{"fold-batch-norm", "Moves batch norms and per-channel arithmetic into convolution weights"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_fold_batch_norm},
    {{"delay-constants", "Moves a node that enlarges constants to just before its first user"},
     EBB_PHASE_SIMPLIFY,
     ebb_pass_delay_constants},
    {{"fuse-quantized", "Turns a QDQ model's layers into QLinearConv and QLinearMatMul"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_quantized},
    {{"dequantize-weights", "Dequantises weights at load for the backends that pack them"},
     EBB_PHASE_FUSE,
     ebb_pass_dequantize_weights},
    {{"fuse-layer-norm", "Turns a spelled-out layer norm into LayerNormalization"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_layer_norm},
    {{"fuse-gelu", "Turns the erf and tanh formulas into Gelu"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_gelu},
    {{"fuse-swish", "Turns their formulas into Swish and HardSwish"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_swish},
    {{"fuse-attention", "Turns spelled-out attention over several heads into Attention"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_attention},
    {{"fuse-conv-epilogue", "Joins a residual and an activation to a convolution"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_conv_epilogue},
    {{"fuse-matmul-epilogue", "Joins a bias, a residual and an activation to a matrix product"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_matmul_epilogue},
    {{"fuse-elementwise", "Joins a chain of element-wise ops into one"},
     EBB_PHASE_FUSE,
     ebb_pass_fuse_elementwise},
    {{"narrow-floats", "Keeps float32 tensors in 16 bits, under a precision that allows it"},
     EBB_PHASE_FUSE,
     ebb_pass_narrow_floats},
    {{"channels-last", "Keeps activations channels-last between the kernels that need that"},
     EBB_PHASE_FUSE,
     ebb_pass_channels_last},
    {{"tile", "Runs large stretches of the graph in pieces, so that they take less memory"},
     EBB_PHASE_PLAN,
     NULL},
};

_Static_assert(EBB_COUNT_OF(passes) < 64, "each pass needs a bit of `disabled`");

const ebb_pass *ebb_pass_get(size_t index) {
    return index < EBB_COUNT_OF(passes) ? &passes[index] : NULL;
}

static bool is_on(size_t index, ebb_pass_phase phase, uint64_t disabled) {
    return passes[index].phase == phase && !((disabled >> index) & 1U);
}

bool ebb_phase_is_on(ebb_pass_phase phase, uint64_t disabled) {
    bool has_one = false;
    for (size_t i = 0; i < EBB_COUNT_OF(passes); i++) {
        has_one |= is_on(i, phase, disabled);
    }
    return has_one;
}

ebb_status ebb_passes_run(const ebb_placer *placer, ebb_graph *graph, ebb_pass_phase phase,
                          uint64_t disabled, ebb_error *error) {
    for (size_t i = 0; i < EBB_COUNT_OF(passes); i++) {
        if (is_on(i, phase, disabled)) {
            EBB_TRY(passes[i].run(placer, graph, error));
        }
    }
    /* Bodies come second, so that they gain from what is now known of their captures. */
    for (ebb_node *node = graph->first; node; node = node->next) {
        for (size_t i = 0; i < EBB_COUNT_OF(node->bodies) && node->bodies[i]; i++) {
            EBB_TRY(ebb_passes_run(placer, node->bodies[i], phase, disabled, error));
        }
    }
    return EBB_OK;
}

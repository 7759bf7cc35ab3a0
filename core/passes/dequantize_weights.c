/* A QDQ model stores its weights as integers behind a DequantizeLinear, which fold-constants leaves
 * alone because its result is larger. Fast backends take a layer only with constant weights, and
 * keep a packed copy of their own. This folds the node for them, and for nobody else. */
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/registry/plugin.h"
#include "core/schedule/constants.h"

enum { WEIGHTS = 1, BIAS = 2 };
enum { MOST_USES = 64 }; /* of one weight; it bounds the time for each */

static bool is_layer(const ebb_node *node) {
    return ebb_node_is(node, "", "Conv") || ebb_node_is(node, "", "ConvTranspose") ||
           ebb_node_is(node, "", "MatMul") || ebb_node_is(node, "", "Gemm");
}

static bool dequantizes_constants(const ebb_node *node) {
    return ebb_node_is(node, "", "DequantizeLinear") && !node->unrunnable &&
           ebb_reads_only_constants(node);
}

/* Offers the layer to the backends again, as it is now. */
static ebb_status place_again(const ebb_placer *placer, ebb_node *layer, ebb_error *error) {
    layer->layout = EBB_LAYOUT_PLAIN;
    return ebb_place_replacement(placer, layer, NULL, 0, error);
}

/* Whether a kernel that packs would take the layer if its dequantised operands were constant. */
static ebb_status would_be_packed(const ebb_placer *placer, ebb_node *layer, bool *out_packed,
                                  ebb_error *error) {
    ebb_node trial = *layer;
    ebb_value supposed[BIAS + 1];
    ebb_value *inputs[BIAS + 1] = {layer->inputs[0]};
    for (uint32_t i = WEIGHTS; i < layer->input_count; i++) {
        if (layer->inputs[i]) {
            supposed[i] = *layer->inputs[i];
            supposed[i].constant |= dequantizes_constants(supposed[i].producer);
            inputs[i] = &supposed[i];
        }
    }
    trial.inputs = inputs;
    EBB_TRY(place_again(placer, &trial, error));
    *out_packed = trial.kernel && trial.kernel->definition.create;
    return EBB_OK;
}

static ebb_status fold_if_packed(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    if (!dequantizes_constants(node) || node->outputs[0]->use_count > MOST_USES) {
        return EBB_OK;
    }
    const ebb_value *weights = node->outputs[0];
    for (const ebb_use *use = weights->uses; use; use = use->next) {
        bool packed = false;
        if (use->index >= WEIGHTS && is_layer(use->node) && use->node->kernel &&
            !use->node->shape_arithmetic) {
            EBB_TRY(would_be_packed(placer, use->node, &packed, error));
        }
        if (!packed) {
            return EBB_OK;
        }
    }
    EBB_TRY(ebb_place_on(placer, node, placer->reference, error));
    EBB_TRY(ebb_node_fold(placer, node, error));
    for (const ebb_use *use = weights->uses; use; use = use->next) {
        EBB_TRY(place_again(placer, use->node, error));
    }
    return EBB_OK;
}

ebb_status ebb_pass_dequantize_weights(const ebb_placer *placer, ebb_graph *graph,
                                       ebb_error *error) {
    return ebb_rewrite_each(placer, graph, fold_if_packed, error);
}

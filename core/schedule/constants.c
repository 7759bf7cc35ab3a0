#include "core/schedule/constants.h"

#include "core/schedule/call.h"

/* Turns the node's outputs into small stored constants, and removes it. */
static ebb_status keep_results(ebb_node *node, const ebb_tensor *results, ebb_error *error) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        ebb_value *output = node->outputs[i];
        if (!output) {
            continue;
        }
        output->tensor.data = ebb_region_copy(&node->graph->module->region, results[i].data,
                                              ebb_tensor_size(&results[i]), error);
        if (!output->tensor.data) {
            return EBB_ERROR_MEMORY;
        }
        output->blob = (ebb_blob){.memory = output->tensor.data};
        output->constant = true;
        output->producer = NULL;
    }
    ebb_node_remove(node);
    return EBB_OK;
}

static ebb_status fold_now(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    ebb_tensor *tensors =
        ebb_allocate_zeroed(placer->context->tag, ebb_operand_count(node), sizeof *tensors, error);
    if (!tensors) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        tensors[i] = node->inputs[i] ? node->inputs[i]->tensor : tensors[i];
    }
    ebb_tensor *results = tensors + node->input_count;
    const ebb_call call = {.context = placer->context,
                           .node = node,
                           .inputs = tensors,
                           .purpose = EBB_PURPOSE_WEIGHTS};
    ebb_status status = ebb_call_run(&call, results, error);
    if (status == EBB_OK) {
        status = keep_results(node, results, error);
    } else if (status == EBB_ERROR_INPUT) {
        node->kernel = NULL; /* such as a division by zero: an error only if a run reaches it */
        status = EBB_OK;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        ebb_buffer_release(results[i].buffer);
    }
    ebb_free(tensors);
    return status;
}

ebb_status ebb_node_fold(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    if (node->folded || node->unrunnable ||
        ebb_node_has(node, EBB_SCHEMA_CONTROL | EBB_SCHEMA_RANDOM | EBB_SCHEMA_SIZED_BY_DATA)) {
        return EBB_OK;
    }
    bool small = true;
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        const ebb_value *value = ebb_operand_value(node, i);
        const bool is_input = i < node->input_count;
        if (!value) {
            continue;
        }
        if (ebb_shape_elements(&value->tensor.shape) < 0) {
            return EBB_OK;
        }
        if (is_input && ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY)) {
            continue;
        }
        if (is_input && !value->constant) {
            return EBB_OK;
        }
        small &= is_input ? value->tensor.data != NULL : ebb_shape_is_small(&value->tensor.shape);
    }
    if (!node->kernel && !ebb_node_has(node, EBB_SCHEMA_VIEW)) {
        EBB_TRY(ebb_place_on(placer, node, placer->reference, error));
        if (!node->kernel) {
            return EBB_OK;
        }
    }
    if (small) {
        return fold_now(placer, node, error);
    }
    node->folded = true;
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->constant = true;
        }
    }
    return EBB_OK;
}

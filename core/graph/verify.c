#include "core/graph/verify.h"

#include "core/graph/containers.h"
#include "core/graph/control.h"
#include "core/graph/signature.h"

static void name_unknown_dims(ebb_symbols *symbols, ebb_shape *shape) {
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == EBB_UNKNOWN) {
            shape->dims[axis] = ebb_symbol_new(symbols);
        }
    }
}

static bool is_settled(const ebb_shape *shape) {
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0) {
            return false;
        }
    }
    return shape->rank >= 0;
}

static ebb_status apply_shape_rule(const ebb_inference *inference, ebb_error *error) {
    *inference->window = (ebb_window){.struct_size = sizeof(ebb_window)};
    for (uint32_t i = 0; i < inference->output_count; i++) {
        if (inference->outputs[i]) {
            inference->outputs[i]->shape.rank = EBB_UNKNOWN;
        }
    }
    EBB_TRY(inference->schema->infer_shapes(inference, error));
    /* At load, and for ops that size their outputs themselves, parts may still be unknown. */
    const bool final =
        !inference->symbols && !(inference->schema->flags & EBB_SCHEMA_SIZED_BY_DATA);
    for (uint32_t i = 0; i < inference->output_count; i++) {
        const ebb_tensor *output = inference->outputs[i];
        if (output && (final || is_settled(&output->shape))) {
            EBB_TRY(ebb_tensor_check_size(output, EBB_ERROR_INPUT, error));
        }
    }
    return EBB_OK;
}

static ebb_inference describe(const ebb_node *node, const ebb_tensor *const *inputs,
                              ebb_tensor *const *outputs, ebb_window *window) {
    return (ebb_inference){.schema = node->schema,
                           .op = &node->op,
                           .input_count = node->input_count,
                           .output_count = node->output_count,
                           .inputs = inputs,
                           .outputs = outputs,
                           .window = window};
}

ebb_status ebb_node_infer(const ebb_node *node, const ebb_tensor *const *inputs,
                          ebb_tensor *const *outputs, ebb_window *window, ebb_error *error) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (outputs[i]) {
            *outputs[i] = (ebb_tensor){.dtype = node->outputs[i]->tensor.dtype,
                                       .layout = node->outputs[i]->tensor.layout};
        }
    }
    const ebb_inference inference = describe(node, inputs, outputs, window);
    const ebb_status status = apply_shape_rule(&inference, error);
    if (status != EBB_OK) {
        ebb_node_blame(node, error);
    }
    return status;
}

/* Keeps what was known before wherever the rule now says nothing, so that symbols last. */
static void learn_shape(ebb_shape *known, const ebb_shape *inferred) {
    const bool same_rank = known->rank == inferred->rank;
    for (int32_t axis = 0; axis < inferred->rank; axis++) {
        const int64_t dim = inferred->dims[axis];
        if (!same_rank || dim >= 0 || (dim != EBB_UNKNOWN && known->dims[axis] < 0)) {
            known->dims[axis] = dim;
        }
    }
    known->rank = inferred->rank < 0 ? known->rank : inferred->rank;
}

static ebb_status learn_types(ebb_node *node, const ebb_inference *inference, ebb_error *error) {
    if (node->schema->infer_types) {
        EBB_TRY(node->schema->infer_types(inference, error));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i]) {
            continue;
        }
        if (!ebb_dtype_bytes(inference->outputs[i]->dtype)) {
            return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "output %u has an unsupported type", i);
        }
        node->outputs[i]->tensor.dtype = inference->outputs[i]->dtype;
    }
    return EBB_OK;
}

static ebb_status learn_shapes(ebb_node *node, const ebb_inference *inference, ebb_error *error) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->tensor.shape.rank < 0) {
            return EBB_OK;
        }
    }
    const ebb_status status = apply_shape_rule(inference, error);
    if (status == EBB_ERROR_INPUT && node->graph->depth > 0) {
        node->unrunnable = true; /* exporters guard such nodes with an If */
        return EBB_OK;
    }
    if (status != EBB_OK) {
        error->status = status == EBB_ERROR_INPUT ? EBB_ERROR_MODEL : status;
        return error->status;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            learn_shape(&node->outputs[i]->tensor.shape, &inference->outputs[i]->shape);
        }
    }
    if (inference->window->rank > 0) {
        node->window = ebb_region_copy(&node->graph->module->region, inference->window,
                                       sizeof(ebb_window), error);
        return node->window ? EBB_OK : EBB_ERROR_MEMORY;
    }
    return EBB_OK;
}

static ebb_status verify_op(ebb_node *node, ebb_error *error) {
    EBB_TRY(ebb_verify_kinds(node, error));
    EBB_TRY(ebb_check_operands(node, error));
    ebb_module *module = node->graph->module;
    const size_t operands = (size_t)node->input_count + node->output_count;
    ebb_tensor *results = ebb_allocate_zeroed(
        module->region.tag, 1, node->output_count * sizeof *results + operands * sizeof results,
        error);
    if (!results) {
        return EBB_ERROR_MEMORY;
    }
    ebb_tensor **outputs = (ebb_tensor **)(results + node->output_count);
    const ebb_tensor **inputs = (const ebb_tensor **)(outputs + node->output_count);
    for (uint32_t i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i] ? &node->inputs[i]->tensor : NULL;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            results[i].dtype = node->outputs[i]->tensor.dtype;
            results[i].shape.rank = EBB_UNKNOWN;
            outputs[i] = &results[i];
        }
    }
    ebb_window window = {0};
    ebb_inference inference = describe(node, inputs, outputs, &window);
    inference.symbols = &module->symbols;
    ebb_status status = learn_types(node, &inference, error);
    if (status == EBB_OK) {
        status = learn_shapes(node, &inference, error);
    }
    ebb_free(results);
    return status;
}

/* Room for a rule's intermediate symbols, and for every dim of `tensors` tensors. */
static ebb_status reserve_symbols(ebb_module *module, size_t tensors, ebb_error *error) {
    return ebb_symbols_reserve(&module->symbols, module->region.tag, (tensors + 2) * EBB_MAX_RANK,
                               error);
}

static ebb_status verify_node(ebb_node *node, ebb_error *error) {
    ebb_module *module = node->graph->module;
    EBB_TRY(ebb_check_attributes(node, error));
    EBB_TRY(reserve_symbols(module, 1, error));
    EBB_TRY(node->schema->infer_shapes ? verify_op(node, error) : ebb_verify_control(node, error));
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            EBB_TRY(reserve_symbols(module, 1, error));
            name_unknown_dims(&module->symbols, &node->outputs[i]->tensor.shape);
        }
    }
    return EBB_OK;
}

ebb_status ebb_node_verify(ebb_node *node, ebb_error *error) {
    const ebb_status status = verify_node(node, error);
    if (status != EBB_OK) {
        ebb_node_blame(node, error);
    }
    return status;
}

ebb_status ebb_graph_verify(ebb_graph *graph, ebb_error *error) {
    for (uint32_t i = 0; i < graph->input_count; i++) {
        ebb_tensor *input = &graph->inputs[i]->tensor;
        if (is_settled(&input->shape)) {
            EBB_TRY(ebb_tensor_check_size(input, EBB_ERROR_MODEL, error));
        }
        EBB_TRY(reserve_symbols(graph->module, 1, error));
        name_unknown_dims(&graph->module->symbols, &input->shape);
    }
    for (ebb_node *node = graph->first; node; node = node->next) {
        EBB_TRY(ebb_node_verify(node, error));
    }
    for (uint32_t i = 0; graph->depth == 0 && i < graph->result->input_count; i++) {
        const ebb_value *output = graph->result->inputs[i];
        if (output->kind != EBB_KIND_TENSOR) {
            return EBB_FAIL(
                error, EBB_ERROR_UNSUPPORTED,
                "output '%.160s': sequences and optional values are supported only inside a model",
                output->name);
        }
    }
    return EBB_OK;
}

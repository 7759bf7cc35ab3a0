#include "formats/onnx/draft.h"

#include <stdio.h>

ebb_status ebb_onnx_emit(const ebb_onnx_draft *draft, ebb_node **out_node) {
    const ebb_schema *schema = draft->source->op->schema;
    if (!schema && !(schema = ebb_schema_find("", draft->op))) {
        return EBB_FAIL(draft->error, EBB_ERROR_UNSUPPORTED, "%s is not supported", draft->op);
    }
    ebb_node *node = ebb_node_create(draft->graph, schema, draft->name, draft->inputs,
                                     draft->input_count, draft->output_count, draft->error);
    if (!node) {
        return draft->error->status;
    }
    for (const ebb_onnx_attribute *at = draft->attributes; at; at = at->next) {
        EBB_TRY(at->value.kind < EBB_ONNX_ATTRIBUTE_TENSOR
                    ? ebb_node_set_attribute(node, &at->value, draft->error)
                    : ebb_onnx_refuse_attribute(at, draft->error));
    }
    ebb_node_insert(node, NULL);
    *out_node = node;
    return EBB_OK;
}

/* An added node is named after the one that it serves, as "name/Op". */
static ebb_status emit_added(ebb_onnx_draft added, ebb_value **out_result) {
    ebb_text name;
    snprintf(name.text, sizeof name.text, "%.160s/%s", added.name, added.op);
    added.name = name.text;
    added.output_count = 1;
    ebb_node *node = NULL;
    EBB_TRY(ebb_onnx_emit(&added, &node));
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure's error->status is not EBB_OK
    *out_result = node->outputs[0];
    return EBB_OK;
}

ebb_status ebb_onnx_emit_before(const ebb_onnx_draft *draft, const char *op, ebb_value *first,
                                ebb_value *second, ebb_value **out_result) {
    ebb_value *inputs[EBB_ONNX_DRAFT_INPUTS] = {first};
    ebb_onnx_draft added = *draft;
    added.inputs = inputs;
    ebb_onnx_become(&added, op, second);
    return emit_added(added, out_result);
}

ebb_status ebb_onnx_emit_stage(ebb_onnx_draft *draft) {
    return emit_added(*draft, &draft->inputs[0]);
}

void ebb_onnx_become(ebb_onnx_draft *draft, const char *op, ebb_value *second) {
    for (size_t i = 1; i < EBB_ONNX_DRAFT_INPUTS; i++) {
        draft->inputs[i] = i == 1 ? second : NULL;
    }
    draft->op = op;
    draft->input_count = second ? 2 : 1;
    draft->attributes = NULL;
}

void ebb_onnx_set_input(ebb_onnx_draft *draft, size_t index, ebb_value *value) {
    draft->inputs[index] = value;
    if (index >= draft->input_count) {
        draft->input_count = index + 1;
    }
}

ebb_status ebb_onnx_make_constant(const ebb_onnx_draft *draft, ebb_dtype dtype,
                                  const void *elements, int64_t count, ebb_value **out_constant) {
    *out_constant = ebb_constant_list(draft->graph->module, dtype, elements, count, draft->error);
    return *out_constant ? EBB_OK : draft->error->status;
}

ebb_status ebb_onnx_take_int(ebb_onnx_draft *draft, const char *name, int64_t *value) {
    ebb_onnx_attribute *taken = NULL;
    EBB_TRY(
        ebb_onnx_take_attribute(&draft->attributes, name, EBB_ATTRIBUTE_INT, &taken, draft->error));
    *value = taken ? taken->value.ints[0] : *value;
    return EBB_OK;
}

ebb_status ebb_onnx_take_float(ebb_onnx_draft *draft, const char *name, float *value) {
    ebb_onnx_attribute *taken = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, name, EBB_ATTRIBUTE_FLOAT, &taken,
                                    draft->error));
    *value = taken ? taken->value.floats[0] : *value;
    return EBB_OK;
}

ebb_status ebb_onnx_take_string(ebb_onnx_draft *draft, const char *name, const char **value) {
    ebb_onnx_attribute *taken = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, name, EBB_ATTRIBUTE_STRING, &taken,
                                    draft->error));
    *value = taken ? taken->value.string : *value;
    return EBB_OK;
}

ebb_status ebb_onnx_set_attribute(ebb_onnx_draft *draft, ebb_attribute value) {
    ebb_onnx_attribute *added = ebb_onnx_scratch(draft->importer, 1, sizeof *added);
    if (!added) {
        return EBB_ERROR_MEMORY;
    }
    ebb_onnx_remove_attribute(&draft->attributes, value.name);
    *added = (ebb_onnx_attribute){.value = value, .next = draft->attributes};
    draft->attributes = added;
    return EBB_OK;
}

ebb_status ebb_onnx_set_int(ebb_onnx_draft *draft, const char *name, int64_t value) {
    const int64_t *copy =
        ebb_region_copy(&draft->importer->scratch, &value, sizeof value, draft->error);
    if (!copy) {
        return EBB_ERROR_MEMORY;
    }
    return ebb_onnx_set_attribute(
        draft, (ebb_attribute){.kind = EBB_ATTRIBUTE_INT, .name = name, .ints = copy});
}

ebb_status ebb_onnx_set_float(ebb_onnx_draft *draft, const char *name, float value) {
    const float *copy =
        ebb_region_copy(&draft->importer->scratch, &value, sizeof value, draft->error);
    if (!copy) {
        return EBB_ERROR_MEMORY;
    }
    return ebb_onnx_set_attribute(
        draft, (ebb_attribute){.kind = EBB_ATTRIBUTE_FLOAT, .name = name, .floats = copy});
}

ebb_status ebb_onnx_set_string(ebb_onnx_draft *draft, const char *name, const char *value) {
    return ebb_onnx_set_attribute(
        draft, (ebb_attribute){.kind = EBB_ATTRIBUTE_STRING, .name = name, .string = value});
}

/* Setting a node's attributes. */
#include "core/base/checked.h"
#include "core/graph/graph.h"

static ebb_attribute *copy_attribute(ebb_region *region, const ebb_attribute *source,
                                     ebb_error *error) {
    ebb_attribute *copy = ebb_region_allocate(region, 1, sizeof *copy, error);
    if (!copy || !(copy->name = ebb_region_string(region, source->name, error))) {
        return NULL;
    }
    const int32_t kind = source->kind;
    copy->struct_size = sizeof *copy;
    copy->kind = kind;
    copy->count = kind == EBB_ATTRIBUTE_INTS || kind == EBB_ATTRIBUTE_FLOATS ? source->count : 1;
    if (kind == EBB_ATTRIBUTE_STRING) {
        copy->string = ebb_region_string(region, source->string, error);
    } else if (kind == EBB_ATTRIBUTE_INT || kind == EBB_ATTRIBUTE_INTS) {
        const size_t bytes = ebb_array_bytes((size_t)copy->count, sizeof(int64_t));
        copy->ints = ebb_region_copy(region, source->ints, bytes, error);
    } else {
        const size_t bytes = ebb_array_bytes((size_t)copy->count, sizeof(float));
        copy->floats = ebb_region_copy(region, source->floats, bytes, error);
    }
    return copy->string || copy->ints || copy->floats ? copy : NULL;
}

/* The list is replaced and never changed in place, so nodes may share one. */
ebb_status ebb_node_set_attribute(ebb_node *node, const ebb_attribute *attribute,
                                  ebb_error *error) {
    ebb_region *region = &node->graph->module->region;
    ebb_op *op = &node->op;
    if (op->attribute_count == EBB_MAX_ATTRIBUTES) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "more than the limit of %d attributes",
                        EBB_MAX_ATTRIBUTES);
    }
    const ebb_attribute *copy = copy_attribute(region, attribute, error);
    const ebb_attribute **list =
        copy ? ebb_region_allocate(region, op->attribute_count + 1, sizeof *list, error) : NULL;
    if (!list) {
        return EBB_ERROR_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < op->attribute_count; i++) {
        if (strcmp(op->attributes[i]->name, copy->name) != 0) {
            list[count++] = op->attributes[i];
        }
    }
    list[count++] = copy;
    op->attributes = list;
    op->attribute_count = count;
    return EBB_OK;
}

ebb_status ebb_node_set_int(ebb_node *node, const char *name, int64_t value, ebb_error *error) {
    const ebb_attribute attribute = {.kind = EBB_ATTRIBUTE_INT, .name = name, .ints = &value};
    return ebb_node_set_attribute(node, &attribute, error);
}

ebb_status ebb_node_set_float(ebb_node *node, const char *name, float value, ebb_error *error) {
    const ebb_attribute attribute = {.kind = EBB_ATTRIBUTE_FLOAT, .name = name, .floats = &value};
    return ebb_node_set_attribute(node, &attribute, error);
}

ebb_status ebb_node_set_string(ebb_node *node, const char *name, const char *value,
                               ebb_error *error) {
    const ebb_attribute attribute = {.kind = EBB_ATTRIBUTE_STRING, .name = name, .string = value};
    return ebb_node_set_attribute(node, &attribute, error);
}

ebb_status ebb_node_set_ints(ebb_node *node, const char *name, const int64_t *values, size_t count,
                             ebb_error *error) {
    const ebb_attribute attribute = {
        .kind = EBB_ATTRIBUTE_INTS, .name = name, .count = (int64_t)count, .ints = values};
    return ebb_node_set_attribute(node, &attribute, error);
}

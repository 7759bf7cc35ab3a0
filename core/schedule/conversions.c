#include "core/schedule/conversions.h"

#include "core/schedule/constants.h"
#include "core/schedule/step.h"

ebb_device *ebb_node_input_device(const ebb_node *node, uint32_t input) {
    const ebb_module *module = node->graph->module;
    if (node == module->main->result) {
        return module->outputs[input].device;
    }
    if (ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY | EBB_SCHEMA_TRANSFER) ||
        (ebb_node_has(node, EBB_SCHEMA_VIEW) && input == 0)) {
        return node->inputs[input]->device;
    }
    return node->kernel && !ebb_mask_has(node->schema->host_inputs, input) ? node->kernel->device
                                                                           : NULL;
}

/* A constant is on no device in particular: load puts it wherever it is used. */
static bool suits(const ebb_value *value, ebb_layout layout, const ebb_device *device) {
    return value->tensor.layout == layout && (value->constant || value->device == device);
}

/* A node before `user` that copies `source`. Its output is listed among the copies of `original`.
 */
static ebb_node *add_copy(const char *op, ebb_value *original, ebb_value *source, ebb_node *user,
                          ebb_error *error) {
    ebb_node *node = ebb_node_create(user->graph, ebb_schema_find(EBB_DOMAIN, op), original->name,
                                     &source, 1, 1, error);
    if (node) {
        ebb_node_insert(node, user);
        ebb_value *copy = node->outputs[0];
        copy->tensor = source->tensor;
        copy->tensor.data = NULL;
        copy->converted = original->converted;
        original->converted = copy;
    }
    return node;
}

static ebb_value *find_copy(ebb_value *original, ebb_layout layout, const ebb_device *device) {
    ebb_value *copy = original;
    while (copy && !suits(copy, layout, device)) {
        copy = copy->converted;
    }
    return copy;
}

/* `*value`, which is `original` or a copy of it, on `device`. Devices exchange through the host. */
static ebb_status transfer(ebb_value *original, ebb_value **value, ebb_device *device,
                           ebb_node *user, ebb_error *error) {
    const ebb_layout layout = (*value)->tensor.layout;
    ebb_value *found = find_copy(original, layout, device);
    if (found) {
        *value = found;
        return EBB_OK;
    }
    if (device && (*value)->device) {
        EBB_TRY(transfer(original, value, NULL, user, error));
    }
    ebb_node *node = add_copy("Transfer", original, *value, user, error);
    if (!node) {
        return error->status;
    }
    node->layout = layout;
    node->outputs[0]->device = device;
    *value = node->outputs[0];
    return EBB_OK;
}

/* The change is made on the channels-last side if that device can, since it asked for the layout.
 */
static ebb_status reorder(const ebb_placer *placer, ebb_value *original, ebb_layout layout,
                          const ebb_device *wanted, ebb_node *user, ebb_value **out_value,
                          ebb_error *error) {
    ebb_node *node = add_copy("Reorder", original, original, user, error);
    if (!node) {
        return error->status;
    }
    *out_value = node->outputs[0];
    node->layout = (*out_value)->tensor.layout = layout;
    if (original->constant) {
        const ebb_placer reference_only = {&placer->reference, 1, placer->reference,
                                           placer->context};
        EBB_TRY(ebb_place_reorder(&reference_only, node, NULL, error));
        return ebb_node_fold(placer, node, error);
    }
    EBB_TRY(ebb_place_reorder(placer, node, layout == EBB_LAYOUT_PLAIN ? original->device : wanted,
                              error));
    (*out_value)->device = node->kernel->device;
    ebb_value *source = original;
    EBB_TRY(transfer(original, &source, node->kernel->device, node, error));
    ebb_node_set_input(node, 0, source);
    return EBB_OK;
}

static ebb_status convert_input(const ebb_placer *placer, ebb_node *node, uint32_t input,
                                ebb_error *error) {
    ebb_value *original = node->inputs[input];
    const ebb_layout layout = ebb_node_input_layout(node, input);
    ebb_device *device = ebb_node_input_device(node, input);
    ebb_value *value = find_copy(original, layout, device);
    for (ebb_value *copy = original; copy && !value; copy = copy->converted) {
        value = copy->tensor.layout == layout ? copy : NULL;
    }
    if (!value) {
        value = original;
        EBB_TRY(reorder(placer, original, layout, device, node, &value, error));
    }
    /* A view is made wherever its input is. */
    if (!ebb_node_has(node, EBB_SCHEMA_VIEW) || input > 0) {
        EBB_TRY(transfer(original, &value, device, node, error));
    }
    ebb_node_set_input(node, input, value);
    return EBB_OK;
}

static ebb_status convert_node(void *placer, ebb_node *node, ebb_error *error) {
    if (node->folded) {
        return EBB_OK;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            EBB_TRY(convert_input(placer, node, i, error));
        }
    }
    const ebb_value *viewed = ebb_node_has(node, EBB_SCHEMA_VIEW) ? node->inputs[0] : NULL;
    ebb_device *device = viewed ? viewed->device : node->kernel ? node->kernel->device : NULL;
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->tensor.layout = node->layout;
            node->outputs[i]->device = device;
        }
    }
    return EBB_OK;
}

ebb_status ebb_insert_conversions(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    return ebb_graph_walk(graph, convert_node, (void *)placer, error);
}

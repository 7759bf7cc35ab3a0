#include "core/schedule/placement.h"

#include "core/schedule/step.h"

#define NEEDS_NO_KERNEL (EBB_SCHEMA_VIEW | EBB_SCHEMA_CONTROL | EBB_SCHEMA_TRANSFER)

/* Gives the node this kernel and layout if the kernel accepts them, and no kernel if not. */
static ebb_status offer(const ebb_placer *placer, ebb_node *node,
                        const ebb_registered_kernel *kernel, ebb_layout layout, ebb_error *error) {
    node->kernel = kernel;
    node->layout = layout;
    if (!kernel->definition.accept) {
        return EBB_OK;
    }
    ebb_frame frame;
    EBB_TRY(ebb_frame_describe(&frame, placer->context, node, error));
    if (!kernel->definition.accept(&frame.step)) {
        node->kernel = NULL;
        node->layout = EBB_LAYOUT_PLAIN;
    }
    ebb_free(frame.operands);
    return EBB_OK;
}

static bool implements(const ebb_registered_kernel *kernel, const ebb_node *node) {
    const ebb_kernel *definition = &kernel->definition;
    return ebb_node_is(node, definition->domain, definition->op) &&
           definition->revision == node->schema->revision &&
           (definition->output_shapes || !ebb_node_has(node, EBB_SCHEMA_SIZED_BY_DATA));
}

static bool allows_layout(const ebb_registered_kernel *kernel, const ebb_node *node,
                          ebb_layout layout) {
    return (kernel->definition.layouts & EBB_LAYOUT_BIT(layout)) &&
           (layout == EBB_LAYOUT_PLAIN || node->schema->layout_inputs);
}

ebb_status ebb_place_on(const ebb_placer *placer, ebb_node *node, const ebb_plugin *backend,
                        ebb_error *error) {
    node->kernel = NULL;
    for (const ebb_registered_kernel *kernel = backend->kernels; kernel && !node->kernel;
         kernel = kernel->next) {
        const ebb_layout layout = allows_layout(kernel, node, EBB_LAYOUT_PLAIN)
                                      ? EBB_LAYOUT_PLAIN
                                      : EBB_LAYOUT_CHANNELS_LAST;
        if (implements(kernel, node) && allows_layout(kernel, node, layout)) {
            EBB_TRY(offer(placer, node, kernel, layout, error));
        }
    }
    return EBB_OK;
}

/* Asks the first `count` backends. */
static ebb_status offer_in_order(const ebb_placer *placer, ebb_node *node, size_t count,
                                 ebb_error *error) {
    node->kernel = NULL;
    for (size_t i = 0; i < count && !node->kernel; i++) {
        EBB_TRY(ebb_place_on(placer, node, placer->backends[i], error));
    }
    return EBB_OK;
}

static bool could_be_shape_arithmetic(const ebb_node *node) {
    if (ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY)) {
        return true;
    }
    if (ebb_node_has(node, EBB_SCHEMA_CONTROL | EBB_SCHEMA_SIZED_BY_DATA | EBB_SCHEMA_RANDOM)) {
        return false;
    }
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        const ebb_value *value = ebb_operand_value(node, i);
        if (!value || (value->producer && value->producer->shape_arithmetic)) {
            continue;
        }
        if (!ebb_shape_is_small(&value->tensor.shape) ||
            (i < node->input_count && !value->constant)) {
            return false;
        }
    }
    return true;
}

typedef struct survey {
    const ebb_placer *placer;
    ebb_error refusals; /* the list of ops that nobody takes */
} survey;

static void note_refusal(ebb_error *refusals, const ebb_node *node) {
    ebb_error entry;
    ebb_error_set(&entry, EBB_OK, " %s (", ebb_node_op_text(node).text);
    const char *separator = "";
    for (uint32_t i = 0; i < node->input_count && i < 4; i++) {
        if (node->inputs[i]) {
            ebb_error_append(&entry, "%s%s", separator,
                             ebb_dtype_name(node->inputs[i]->tensor.dtype));
            separator = ", ";
        }
    }
    ebb_error_append(&entry, ")");
    if (refusals->status == EBB_OK) {
        ebb_error_set(refusals, EBB_ERROR_UNSUPPORTED,
                      "no backend takes these ops with these inputs and attributes:%s",
                      entry.message);
    } else if (!strstr(refusals->message, entry.message)) {
        ebb_error_append(refusals, ",%s", entry.message);
    }
}

static ebb_status place_node(void *context, ebb_node *node, ebb_error *error) {
    survey *self = context;
    if (!node->schema || node->folded) {
        return EBB_OK;
    }
    node->shape_arithmetic = could_be_shape_arithmetic(node);
    if (ebb_node_has(node, NEEDS_NO_KERNEL) || node->unrunnable) {
        node->shape_arithmetic &= !node->unrunnable;
        return EBB_OK;
    }
    if (node->shape_arithmetic) {
        EBB_TRY(ebb_place_on(self->placer, node, self->placer->reference, error));
        node->shape_arithmetic = node->kernel != NULL;
    }
    if (!node->shape_arithmetic) {
        EBB_TRY(offer_in_order(self->placer, node, self->placer->backend_count, error));
    }
    if (!node->kernel) {
        note_refusal(&self->refusals, node);
    }
    return EBB_OK;
}

ebb_status ebb_place_graph(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    survey self = {.placer = placer};
    EBB_TRY(ebb_graph_walk(graph, place_node, &self, error));
    if (self.refusals.status != EBB_OK) {
        *error = self.refusals;
    }
    return self.refusals.status;
}

ebb_status ebb_place_replacement(const ebb_placer *placer, ebb_node *node,
                                 ebb_node *const *replaced, size_t replaced_count,
                                 ebb_error *error) {
    size_t count = node->unrunnable ? 0 : placer->backend_count;
    for (size_t i = 0; i < replaced_count; i++) {
        count = replaced[i]->unrunnable || replaced[i]->shape_arithmetic ? 0 : count;
        for (size_t rank = 0; replaced[i]->kernel && rank < count; rank++) {
            count = placer->backends[rank] == replaced[i]->kernel->plugin ? rank + 1 : count;
        }
    }
    return offer_in_order(placer, node, count, error);
}

ebb_status ebb_place_channels_last(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    const ebb_registered_kernel *kernel = node->kernel;
    if (!kernel || node->folded || node->shape_arithmetic || node->layout != EBB_LAYOUT_PLAIN ||
        !allows_layout(kernel, node, EBB_LAYOUT_CHANNELS_LAST)) {
        return EBB_OK;
    }
    const ebb_status status = offer(placer, node, kernel, EBB_LAYOUT_CHANNELS_LAST, error);
    node->kernel = kernel;
    return status;
}

static ebb_status offer_reorder(const ebb_placer *placer, ebb_node *node, const ebb_device *device,
                                ebb_layout layout, ebb_error *error) {
    for (size_t i = 0; i < placer->backend_count; i++) {
        for (const ebb_registered_kernel *kernel = placer->backends[i]->kernels;
             kernel && !node->kernel; kernel = kernel->next) {
            if (kernel->device == device && implements(kernel, node)) {
                EBB_TRY(offer(placer, node, kernel, layout, error));
            }
        }
    }
    return EBB_OK;
}

ebb_status ebb_place_reorder(const ebb_placer *placer, ebb_node *node, const ebb_device *device,
                             ebb_error *error) {
    const ebb_layout layout = node->layout;
    EBB_TRY(offer_reorder(placer, node, device, layout, error));
    EBB_TRY(offer_reorder(placer, node, NULL, layout, error));
    return node->kernel
               ? EBB_OK
               : EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "no backend changes the layout of '%.160s'",
                          node->inputs[0]->name);
}

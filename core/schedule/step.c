#include "core/schedule/step.h"

#include "core/base/checked.h"
#include "core/registry/plugin_ops.h"

ebb_layout ebb_node_input_layout(const ebb_node *node, uint32_t input) {
    const ebb_tensor *tensor = &node->inputs[input]->tensor;
    if (ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY | EBB_SCHEMA_TRANSFER) ||
        ebb_node_is(node, EBB_DOMAIN, "Reorder")) {
        return tensor->layout;
    }
    if (node->layout == EBB_LAYOUT_PLAIN || !ebb_mask_has(node->schema->layout_inputs, input)) {
        return EBB_LAYOUT_PLAIN;
    }
    const bool broadcast =
        tensor->shape.rank >= 0 && tensor->shape.rank < node->outputs[0]->tensor.shape.rank;
    return broadcast ? EBB_LAYOUT_PLAIN : node->layout;
}

size_t ebb_frame_bytes(size_t operands) {
    return operands * (sizeof(ebb_operand) + sizeof(ebb_operand *));
}

void ebb_frame_init(ebb_frame *frame, void *memory, const ebb_context *context,
                    const ebb_node *node) {
    const uint32_t count = ebb_operand_count(node);
    frame->node = node;
    frame->operands = memory;
    frame->pointers = (const ebb_operand **)(frame->operands + count);
    memset((void *)frame->pointers, 0, count * sizeof *frame->pointers);
    frame->step = (ebb_step){
        .struct_size = sizeof(ebb_step),
        .worker_count = context->scheduler->workers.count,
        .host = &node->kernel->plugin->host,
        .plugin = node->kernel->plugin->state,
        .kernel_data = node->kernel->definition.data,
        .op = &node->op,
        .input_count = node->input_count,
        .output_count = node->output_count,
        .inputs = frame->pointers,
        .outputs = frame->pointers + node->input_count,
        .instance = node->binding ? node->binding->instance : NULL,
    };
}

ebb_operand *ebb_frame_set(ebb_frame *frame, uint32_t operand, ebb_operand value) {
    const ebb_node *node = frame->node;
    value.constant = operand < node->input_count && node->inputs[operand]->constant;
    frame->operands[operand] = value;
    frame->pointers[operand] = &frame->operands[operand];
    return &frame->operands[operand];
}

void ebb_frame_address_empties(ebb_frame *frame) {
    static const _Alignas(EBB_HOST_ALIGNMENT) char nowhere[1] = {0};
    for (uint32_t i = 0; !frame->node->kernel->device && i < ebb_operand_count(frame->node); i++) {
        ebb_operand *operand = &frame->operands[i];
        if (frame->pointers[i] && !operand->data && ebb_operand_elements(operand) == 0) {
            operand->data = (void *)nowhere;
        }
    }
}

ebb_status ebb_frame_describe(ebb_frame *frame, const ebb_context *context, const ebb_node *node,
                              ebb_error *error) {
    void *memory = ebb_allocate(context->tag, ebb_frame_bytes(ebb_operand_count(node)), error);
    if (!memory) {
        return EBB_ERROR_MEMORY;
    }
    ebb_frame_init(frame, memory, context, node);
    frame->step.window = node->window;
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        const ebb_value *value = ebb_operand_value(node, i);
        if (value) {
            ebb_frame_set(frame, i, ebb_operand_of(&value->tensor))->layout =
                i < node->input_count ? ebb_node_input_layout(node, i) : node->layout;
        }
    }
    return EBB_OK;
}

ebb_status ebb_step_status(const ebb_node *node, ebb_status status, ebb_error *error) {
    if (status != EBB_OK) {
        ebb_node_blame_on(node, node->kernel->plugin->descriptor.name, error);
    }
    return status;
}

static ebb_tag kernel_tag(ebb_tag tag, const ebb_registered_kernel *kernel, ebb_purpose purpose) {
    tag.plugin = &kernel->plugin->account;
    return ebb_tag_for(tag, purpose);
}

static void destroy_scope(ebb_binding *binding) {
    ebb_scope_destroy(binding->scope);
    ebb_free(binding->scope);
    binding->scope = NULL;
}

static ebb_status create_instance(ebb_binding *binding, const ebb_context *context,
                                  ebb_frame *frame, ebb_error *error) {
    const ebb_node *node = frame->node;
    if (!(binding->scope = ebb_allocate(context->tag, sizeof(ebb_scope), error))) {
        return EBB_ERROR_MEMORY;
    }
    ebb_scope_init(binding->scope, kernel_tag(context->tag, node->kernel, EBB_PURPOSE_WEIGHTS),
                   node->kernel->device);
    uint32_t constants = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        frame->operands[i].data = binding->constants[i];
        constants |= i < 32 && binding->constants[i] ? 1U << i : 0;
    }
    ebb_created created = {.struct_size = sizeof created};
    const ebb_status status = EBB_CALL_PLUGIN(
        error,
        node->kernel->definition.create(&frame->step, &binding->scope->allocator, &created, error));
    if (status != EBB_OK) {
        destroy_scope(binding);
        return status;
    }
    binding->instance = created.instance;
    /* The shape rule goes on reading host inputs. */
    binding->packed_inputs = created.packed_inputs & constants & ~node->schema->host_inputs;
    return EBB_OK;
}

ebb_status ebb_binding_create(ebb_binding *binding, const ebb_context *context,
                              const ebb_node *node, ebb_error *error) {
    if (!node->kernel || !node->kernel->definition.create) {
        return EBB_OK;
    }
    ebb_frame frame;
    EBB_TRY(ebb_frame_describe(&frame, context, node, error));
    const ebb_status status = create_instance(binding, context, &frame, error);
    ebb_free(frame.operands);
    return ebb_step_status(node, status, error);
}

void ebb_binding_destroy(ebb_binding *binding, const ebb_node *node) {
    if (!binding->scope) {
        return;
    }
    if (node->kernel->definition.destroy) {
        node->kernel->definition.destroy(node->kernel->plugin->state, binding->instance);
    }
    destroy_scope(binding);
}

static ebb_status grant_workspace(const ebb_needs *needs, uint64_t limit, uint64_t *out_bytes,
                                  ebb_error *error) {
    const uint64_t least = needs->least_workspace_bytes;
    const uint64_t preferred = needs->preferred_workspace_bytes;
    limit = limit && limit < EBB_MAX_BYTES ? limit : EBB_MAX_BYTES;
    if (least > limit) {
        ebb_error_set(error, EBB_ERROR_MEMORY, "needs a workspace of %s, over the limit of %s",
                      ebb_bytes_text(least).text, ebb_bytes_text(limit).text);
        error->needed_bytes = least;
        error->limit_bytes = limit;
        return EBB_ERROR_MEMORY;
    }
    *out_bytes = preferred <= least ? least : preferred < limit ? preferred : limit;
    return EBB_OK;
}

typedef struct cached_state {
    ebb_cache_entry entry;
    const ebb_registered_kernel *kernel;
    void *state;
    uint64_t vendor_bytes;
    ebb_scope scope;
    uint8_t key[];
} cached_state;

typedef struct state_key {
    const ebb_registered_kernel *kernel;
    uint64_t workspace_bytes;
    uint8_t given[EBB_MAX_KEY_BYTES];
} state_key;

static ebb_status measure(const ebb_frame *frame, const ebb_context *context, ebb_region *region,
                          ebb_demand *demand, ebb_error *error) {
    const ebb_registered_kernel *kernel = frame->node->kernel;
    ebb_needs needs = {.struct_size = sizeof needs};
    ebb_step step = frame->step;
    step.workspace_bytes = context->workspace_limit;
    EBB_TRY(EBB_CALL_PLUGIN(error, kernel->definition.measure(&step, &needs, error)));
    needs.preferred_workspace_bytes = context->lean ? 0 : needs.preferred_workspace_bytes;
    EBB_TRY(grant_workspace(&needs, context->workspace_limit, &demand->workspace_bytes, error));
    demand->has_spare_workspace = demand->workspace_bytes > needs.least_workspace_bytes;
    if (needs.key_bytes == 0) {
        return EBB_OK;
    }
    if (needs.key_bytes > sizeof needs.key || !kernel->definition.specialize) {
        return EBB_FAIL(error, EBB_ERROR_BACKEND,
                        "a state's key needs a specialize function, and at most %d bytes",
                        EBB_MAX_KEY_BYTES);
    }
    state_key key = {.kernel = kernel, .workspace_bytes = demand->workspace_bytes};
    memcpy(key.given, needs.key, needs.key_bytes);

    demand->vendor_bytes = needs.vendor_bytes;
    demand->key_bytes = offsetof(state_key, given) + needs.key_bytes;
    demand->state_bytes = ebb_block_charge(sizeof(cached_state) + demand->key_bytes) +
                          (needs.state_bytes ? ebb_buffer_charge(NULL, needs.state_bytes) : 0);
    demand->key = ebb_region_copy(region, &key, demand->key_bytes, error);
    return demand->key ? EBB_OK : EBB_ERROR_MEMORY;
}

ebb_status ebb_step_measure(const ebb_frame *frame, const ebb_context *context, ebb_region *region,
                            ebb_demand *out_demand, ebb_error *error) {
    *out_demand = (ebb_demand){0};
    if (!frame->node->kernel->definition.measure) {
        return EBB_OK;
    }
    return ebb_step_status(frame->node, measure(frame, context, region, out_demand, error), error);
}

static void free_state(cached_state *cached) {
    ebb_scope_destroy(&cached->scope);
    ebb_free(cached);
}

static void destroy_state(ebb_cache_entry *entry) {
    cached_state *cached = (cached_state *)entry;
    if (cached->kernel->definition.destroy_state) {
        cached->kernel->definition.destroy_state(cached->kernel->plugin->state, cached->state);
    }
    ebb_ledger_note_untracked(&cached->scope.tag, -(int64_t)cached->vendor_bytes);
    free_state(cached);
}

/* States are shared between models, so they are charged to none. */
static ebb_status build_state(const ebb_frame *frame, ebb_scheduler *scheduler,
                              const ebb_demand *demand, ebb_cache_entry **out_state,
                              ebb_error *error) {
    const ebb_registered_kernel *kernel = frame->node->kernel;
    const ebb_tag tag = kernel_tag(scheduler->tag, kernel, EBB_PURPOSE_CACHE);

    cached_state *cached = ebb_allocate_zeroed(tag, 1, sizeof *cached + demand->key_bytes, error);
    if (!cached) {
        return EBB_ERROR_MEMORY;
    }
    ebb_scope_init(&cached->scope, tag, kernel->device);
    const ebb_status status =
        EBB_CALL_PLUGIN(error, kernel->definition.specialize(&frame->step, &cached->scope.allocator,
                                                             &cached->state, error));
    if (status != EBB_OK) {
        free_state(cached);
        return status;
    }
    cached->kernel = kernel;
    cached->vendor_bytes = demand->vendor_bytes;
    cached->entry = (ebb_cache_entry){
        .key = memcpy(cached->key, demand->key, demand->key_bytes),
        .key_bytes = demand->key_bytes,
        .bytes = demand->state_bytes + demand->vendor_bytes,
        .ledger_bytes = demand->state_bytes,
        .owner = kernel->plugin,
        .destroy = destroy_state,
    };
    ebb_ledger_note_untracked(&tag, (int64_t)cached->vendor_bytes);
    ebb_cache_add(&scheduler->states, &cached->entry);
    *out_state = &cached->entry;
    return EBB_OK;
}

ebb_status ebb_step_specialize(ebb_frame *frame, const ebb_context *context,
                               const ebb_demand *demand, ebb_cache_entry **out_state,
                               ebb_error *error) {
    frame->step.workspace_bytes = demand->workspace_bytes;
    *out_state = NULL;
    if (!demand->key) {
        return EBB_OK;
    }
    *out_state = ebb_cache_find(&context->scheduler->states, demand->key, demand->key_bytes);
    if (!*out_state) {
        const ebb_status status = build_state(frame, context->scheduler, demand, out_state, error);
        if (status != EBB_OK) {
            return ebb_step_status(frame->node, status, error);
        }
    }
    frame->step.state = ((cached_state *)*out_state)->state;
    return EBB_OK;
}

#include "core/schedule/prepare.h"

#include "core/schedule/call.h"
#include "core/schedule/conversions.h"

/* A constant that is kept on one device for the model's life. */
struct ebb_weight {
    const ebb_device *device;
    void *data;
    ebb_buffer *buffer;
    ebb_weight *next;
    ebb_weight *next_of_value;
};

/* A constant's progress through load. */
typedef struct constant_entry {
    void *data; /* on the host; NULL before it is made and after its last use */
    ebb_buffer *buffer;
    uint32_t finished_uses;
    uint32_t next_input;      /* of its producer, while those are being made */
    const ebb_value *waiting; /* the constant that is being made from it */
    ebb_weight *kept;
} constant_entry;

typedef struct preparation {
    const ebb_context *context;
    ebb_module *module;
    ebb_weight **weights;
    constant_entry *entries; /* by value id */
} preparation;

static constant_entry *entry_of(const preparation *self, const ebb_value *value) {
    return &self->entries[value->id];
}

static ebb_buffer *create_weight(const preparation *self, const ebb_value *value,
                                 ebb_device *device, ebb_error *error) {
    return ebb_buffer_create(ebb_tag_for(self->context->tag, EBB_PURPOSE_WEIGHTS), device,
                             ebb_tensor_size(&value->tensor), error);
}

static void finish_use(const preparation *self, const ebb_value *value) {
    constant_entry *entry = entry_of(self, value);
    if (++entry->finished_uses >= value->use_count) {
        ebb_buffer_release(entry->buffer);
        entry->buffer = NULL;
        entry->data = NULL;
    }
}

static ebb_status read_stored(const preparation *self, const ebb_value *value, ebb_error *error) {
    constant_entry *entry = entry_of(self, value);
    if (value->tensor.data) {
        entry->data = value->tensor.data;
        return EBB_OK;
    }
    if (!(entry->buffer = create_weight(self, value, NULL, error))) {
        ebb_error_prefix(error, "constant '%.160s'", value->name);
        return error->status;
    }
    entry->data = entry->buffer->data;
    return ebb_constant_read(self->module, value, entry->data, error);
}

/* Runs a folded node whose inputs are all made. */
static ebb_status evaluate(const preparation *self, const ebb_node *node, ebb_error *error) {
    ebb_tensor *tensors =
        ebb_allocate_zeroed(self->context->tag, ebb_operand_count(node), sizeof *tensors, error);
    if (!tensors) {
        return EBB_ERROR_MEMORY;
    }
    ebb_call call = {
        .context = self->context, .node = node, .inputs = tensors, .purpose = EBB_PURPOSE_WEIGHTS};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        if (input) {
            const constant_entry *entry = entry_of(self, input);
            tensors[i] = input->tensor;
            tensors[i].data = entry->data;
            tensors[i].buffer = entry->buffer;
            call.spent_inputs |=
                i < 32 && entry->finished_uses + 1 == input->use_count ? 1U << i : 0;
        }
    }
    const ebb_status status = ebb_call_run(&call, tensors + node->input_count, error);
    for (uint32_t i = 0; status == EBB_OK && i < ebb_operand_count(node); i++) {
        const ebb_value *value = ebb_operand_value(node, i);
        if (value && i < node->input_count) {
            finish_use(self, value);
        } else if (value) {
            entry_of(self, value)->data = tensors[i].data;
            entry_of(self, value)->buffer = tensors[i].buffer;
        }
    }
    ebb_free(tensors);
    if (status == EBB_ERROR_INPUT) {
        error->status = EBB_ERROR_MODEL; /* the values at fault are the model's own */
    }
    return status == EBB_OK ? EBB_OK : error->status;
}

static const ebb_value *next_unmade_input(const preparation *self, const ebb_value *value) {
    const ebb_node *node = value->producer;
    for (uint32_t *next = &entry_of(self, value)->next_input; *next < node->input_count; ++*next) {
        if (node->inputs[*next] && !entry_of(self, node->inputs[*next])->data) {
            return node->inputs[*next];
        }
    }
    return NULL;
}

/* Depth first, without recursion: a chain of folded nodes can be as long as the graph. */
static ebb_status make(const preparation *self, const ebb_value *value, ebb_error *error) {
    entry_of(self, value)->waiting = NULL;
    while (value) {
        const ebb_value *input = NULL;
        if (entry_of(self, value)->data) {
            value = entry_of(self, value)->waiting;
        } else if (!value->producer) {
            EBB_TRY(read_stored(self, value, error));
        } else if ((input = next_unmade_input(self, value))) {
            entry_of(self, input)->waiting = value;
            value = input;
        } else {
            EBB_TRY(evaluate(self, value->producer, error));
        }
    }
    return EBB_OK;
}

static ebb_status upload(const preparation *self, const ebb_value *value, ebb_device *device,
                         ebb_weight *weight, ebb_error *error) {
    if (!(weight->buffer = create_weight(self, value, device, error))) {
        return error->status;
    }
    weight->data = weight->buffer->data;
    ebb_lane *lane = NULL;
    EBB_TRY(ebb_lane_lease(&self->context->scheduler->lanes, device, &lane, error));
    const ebb_status status =
        ebb_device_copy(device, lane->stream, EBB_COPY_TO_DEVICE, weight->data,
                        entry_of(self, value)->data, weight->buffer->bytes, error);
    ebb_lane_return(&self->context->scheduler->lanes, lane);
    return status;
}

/* Keeps a constant on a device, once however many nodes use it there. */
static ebb_status keep(const preparation *self, const ebb_value *value, ebb_device *device,
                       void **out_data, ebb_error *error) {
    constant_entry *entry = entry_of(self, value);
    ebb_weight *weight = entry->kept;
    while (weight && weight->device != device) {
        weight = weight->next_of_value;
    }
    if (!weight) {
        if (!(weight = ebb_region_allocate(&self->module->region, 1, sizeof *weight, error))) {
            return EBB_ERROR_MEMORY;
        }
        *weight = (ebb_weight){device, entry->data, NULL, *self->weights, entry->kept};
        *self->weights = entry->kept = weight;
        if (device) {
            EBB_TRY(upload(self, value, device, weight, error));
        } else {
            weight->buffer = ebb_buffer_retain(entry->buffer);
        }
    }
    *out_data = weight->data;
    return EBB_OK;
}

static bool reads_constant(const ebb_node *node, uint32_t input) {
    return node->inputs[input] && node->inputs[input]->constant &&
           !ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY);
}

static ebb_status prepare_node(void *context, ebb_node *node, ebb_error *error) {
    preparation *self = context;
    if (node->folded) {
        return EBB_OK;
    }
    ebb_binding *binding = ebb_region_allocate(
        &self->module->region, 1, sizeof *binding + node->input_count * sizeof(void *), error);
    if (!binding) {
        return EBB_ERROR_MEMORY;
    }
    binding->constants = (void **)(binding + 1);
    node->binding = binding;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (reads_constant(node, i)) {
            EBB_TRY(make(self, node->inputs[i], error));
            binding->constants[i] = entry_of(self, node->inputs[i])->data;
        }
    }
    EBB_TRY(ebb_binding_create(binding, self->context, node, error));
    for (uint32_t i = 0; i < node->input_count; i++) {
        binding->constants[i] = NULL;
        if (reads_constant(node, i) && !(i < 32 && (binding->packed_inputs >> i & 1))) {
            EBB_TRY(keep(self, node->inputs[i], ebb_node_input_device(node, i),
                         &binding->constants[i], error));
        }
        if (node->inputs[i] && node->inputs[i]->constant) {
            finish_use(self, node->inputs[i]);
        }
    }
    return EBB_OK;
}

ebb_status ebb_prepare(const ebb_context *context, ebb_module *module, ebb_weight **weights,
                       ebb_error *error) {
    preparation self = {context, module, weights, NULL};
    self.entries =
        ebb_allocate_zeroed(context->tag, module->value_count, sizeof *self.entries, error);
    if (!self.entries) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status = ebb_graph_walk(module->main, prepare_node, &self, error);
    for (uint32_t i = 0; i < module->value_count; i++) {
        ebb_buffer_release(self.entries[i].buffer);
    }
    ebb_free(self.entries);
    return status;
}

static void destroy_bindings(const ebb_graph *graph) {
    for (const ebb_node *node = graph->first; node; node = node->next) {
        if (node->binding) {
            ebb_binding_destroy(node->binding, node);
        }
        for (size_t i = 0; i < EBB_COUNT_OF(node->bodies) && node->bodies[i]; i++) {
            destroy_bindings(node->bodies[i]);
        }
    }
}

void ebb_unprepare(const ebb_module *module, const ebb_weight *weights) {
    if (module->main) {
        destroy_bindings(module->main);
    }
    for (; weights; weights = weights->next) {
        ebb_buffer_release(weights->buffer);
    }
}

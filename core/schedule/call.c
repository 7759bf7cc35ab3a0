#include "core/schedule/call.h"

#include "core/graph/verify.h"
#include "core/registry/plugin_ops.h"

typedef struct call_state {
    const ebb_call *call;
    ebb_tensor *outputs;
    ebb_region region;
    ebb_window window;
    ebb_frame frame;
    ebb_binding binding; /* for a node that has none of its own */
    ebb_buffer *workspace;
    ebb_cache_entry *state;
} call_state;

bool ebb_may_overwrite(const ebb_node *node, uint32_t index, const ebb_tensor *input,
                       const ebb_tensor *output) {
    return node->kernel && ebb_mask_has(node->kernel->definition.in_place_inputs, index) &&
           input->layout == output->layout && ebb_shape_equal(&input->shape, &output->shape) &&
           ebb_dtype_bytes(input->dtype) == ebb_dtype_bytes(output->dtype);
}

static ebb_status infer(call_state *self, ebb_error *error) {
    const ebb_node *node = self->call->node;
    const ebb_tensor **inputs =
        ebb_region_allocate(&self->region, ebb_operand_count(node), sizeof *inputs, error);
    if (!inputs) {
        return EBB_ERROR_MEMORY;
    }
    ebb_tensor **outputs = (ebb_tensor **)inputs + node->input_count;
    for (uint32_t i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i] ? &self->call->inputs[i] : NULL;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        outputs[i] = node->outputs[i] ? &self->outputs[i] : NULL;
    }
    return ebb_node_infer(node, inputs, outputs, &self->window, error);
}

static void describe_outputs(call_state *self) {
    const ebb_node *node = self->call->node;
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            ebb_frame_set(&self->frame, node->input_count + i, ebb_operand_of(&self->outputs[i]));
        }
    }
}

/* A node with no binding runs once, so every input is as good as a constant in host memory. */
static ebb_status bind(call_state *self, ebb_error *error) {
    const ebb_node *node = self->call->node;
    self->binding.constants =
        ebb_region_allocate(&self->region, node->input_count, sizeof(void *), error);
    if (!self->binding.constants) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        self->binding.constants[i] = node->inputs[i] ? self->call->inputs[i].data : NULL;
    }
    EBB_TRY(ebb_binding_create(&self->binding, self->call->context, node, error));
    self->frame.step.instance = self->binding.instance;
    return EBB_OK;
}

static ebb_status describe(call_state *self, ebb_error *error) {
    const ebb_call *call = self->call;
    const ebb_node *node = call->node;
    void *memory =
        ebb_region_allocate(&self->region, 1, ebb_frame_bytes(ebb_operand_count(node)), error);
    if (!memory) {
        return EBB_ERROR_MEMORY;
    }
    ebb_frame_init(&self->frame, memory, call->context, node);
    self->frame.step.window = self->window.rank ? &self->window : NULL;
    self->frame.step.stream = call->stream;
    self->frame.step.random_seed = call->random_seed;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            ebb_frame_set(&self->frame, i, ebb_operand_of(&call->inputs[i]));
        }
    }
    ebb_frame_address_empties(&self->frame);
    describe_outputs(self);
    return node->binding ? EBB_OK : bind(self, error);
}

static ebb_buffer *create_buffer(const ebb_call *call, ebb_purpose purpose, size_t bytes,
                                 ebb_error *error) {
    return call->pool ? ebb_pool_take(call->pool, bytes, error)
                      : ebb_buffer_create(ebb_tag_for(call->context->tag, purpose),
                                          call->node->kernel->device, bytes, error);
}

static ebb_status provide_needs(call_state *self, ebb_error *error) {
    const ebb_context *context = self->call->context;
    ebb_demand demand;
    EBB_TRY(ebb_step_measure(&self->frame, context, &self->region, &demand, error));
    if (demand.workspace_bytes) {
        self->workspace =
            create_buffer(self->call, EBB_PURPOSE_WORKSPACE, demand.workspace_bytes, error);
        if (!self->workspace) {
            return ebb_step_status(self->call->node, error->status, error);
        }
        self->frame.step.workspace = self->workspace->data;
    }
    return ebb_step_specialize(&self->frame, context, &demand, &self->state, error);
}

static ebb_status size_from_data(call_state *self, ebb_error *error) {
    const ebb_node *node = self->call->node;
    ebb_result_shape *shapes = ebb_region_allocate(&self->region, node->output_count,
                                                   sizeof *shapes + sizeof shapes, error);
    if (!shapes) {
        return EBB_ERROR_MEMORY;
    }
    ebb_result_shape **pointers = (ebb_result_shape **)(shapes + node->output_count);
    for (uint32_t i = 0; i < node->output_count; i++) {
        shapes[i] = (ebb_result_shape){
            .struct_size = sizeof *shapes, .dtype = self->outputs[i].dtype, .rank = EBB_UNKNOWN};
        pointers[i] = &shapes[i];
    }
    EBB_TRY(EBB_CALL_PLUGIN(
        error, node->kernel->definition.output_shapes(&self->frame.step, pointers, error)));
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            EBB_TRY(ebb_shape_from_plugin(&shapes[i], &self->outputs[i].shape, error));
            EBB_TRY(ebb_tensor_check_size(&self->outputs[i], EBB_ERROR_BACKEND, error));
        }
    }
    return EBB_OK;
}

/* A spent input whose buffer nothing else refers to. */
static ebb_buffer *find_donor(const ebb_call *call, const ebb_tensor *output) {
    for (uint32_t i = 0; i < call->node->input_count && i < 32; i++) {
        const ebb_tensor *input = &call->inputs[i];
        if ((call->spent_inputs >> i & 1) && input->buffer && input->buffer->references == 1 &&
            ebb_may_overwrite(call->node, i, input, output)) {
            return ebb_buffer_retain(input->buffer);
        }
    }
    return NULL;
}

static ebb_status allocate_outputs(call_state *self, ebb_error *error) {
    const ebb_call *call = self->call;
    for (uint32_t i = 0; i < call->node->output_count; i++) {
        ebb_tensor *output = &self->outputs[i];
        if (!call->node->outputs[i]) {
            continue;
        }
        output->buffer = i == 0 ? find_donor(call, output) : NULL;
        if (!output->buffer) {
            output->buffer = create_buffer(call, call->purpose, ebb_tensor_size(output), error);
        }
        if (!output->buffer) {
            return error->status;
        }
        output->data = output->buffer->data;
    }
    describe_outputs(self);
    return EBB_OK;
}

static bool gives_elements(const call_state *self) {
    for (uint32_t i = 0; i < self->call->node->output_count; i++) {
        if (self->call->node->outputs[i] && ebb_shape_elements(&self->outputs[i].shape) != 0) {
            return true;
        }
    }
    return false;
}

static ebb_status size_and_run(call_state *self, ebb_error *error) {
    const ebb_node *node = self->call->node;
    if (ebb_node_has(node, EBB_SCHEMA_SIZED_BY_DATA) && gives_elements(self)) {
        EBB_TRY(size_from_data(self, error));
    }
    EBB_TRY(allocate_outputs(self, error));
    return gives_elements(self)
               ? EBB_CALL_PLUGIN(error, node->kernel->definition.run(&self->frame.step, error))
               : EBB_OK;
}

static ebb_status perform(call_state *self, ebb_error *error) {
    const ebb_call *call = self->call;
    EBB_TRY(infer(self, error));
    if (ebb_node_has(call->node, EBB_SCHEMA_VIEW)) {
        self->outputs[0].data = call->inputs[0].data;
        self->outputs[0].buffer = ebb_buffer_retain(call->inputs[0].buffer);
        return EBB_OK;
    }
    EBB_TRY(describe(self, error));
    if (gives_elements(self)) {
        EBB_TRY(provide_needs(self, error));
    }
    const ebb_status status = ebb_step_status(call->node, size_and_run(self, error), error);
    return ebb_device_wait(call->node->kernel->device, call->stream, status, error);
}

ebb_status ebb_call_run(const ebb_call *call, ebb_tensor *outputs, ebb_error *error) {
    /* A plan may make a thousand calls, and this is all the room that most of them need. */
    uint64_t room[64] = {0};
    call_state self = {.call = call,
                       .outputs = outputs,
                       .region = ebb_region_in(call->context->tag, room, sizeof room)};
    memset(outputs, 0, call->node->output_count * sizeof *outputs);
    const ebb_status status = perform(&self, error);
    for (uint32_t i = 0; status != EBB_OK && i < call->node->output_count; i++) {
        ebb_buffer_release(outputs[i].buffer);
        outputs[i].buffer = NULL;
    }
    if (self.state) {
        ebb_cache_release(&call->context->scheduler->states, self.state);
    }
    ebb_buffer_release(self.workspace);
    ebb_binding_destroy(&self.binding, call->node);
    ebb_region_free(&self.region);
    return status;
}

/* A run from start to end: its lanes, its slots, and the results that it hands over. */
#include "core/base/system.h"
#include "core/schedule/call.h"
#include "core/schedule/run.h"

void ebb_tensor_destroy(ebb_tensor *tensor) {
    if (tensor) {
        ebb_buffer_release(tensor->buffer);
        ebb_free(tensor);
    }
}

ebb_tensor ebb_run_input(const ebb_run *run, const ebb_node *node, uint32_t input) {
    const ebb_value *value = node->inputs[input];
    if (!value->constant) {
        return run->slots[value->slot];
    }
    ebb_tensor constant = value->tensor;
    constant.data = node->binding->constants[input];
    return constant;
}

ebb_status ebb_run_read_scalar(const ebb_run *run, const ebb_node *node, uint32_t input,
                               const char *role, int64_t *out_value, ebb_error *error) {
    if (!node->inputs[input]) {
        return EBB_OK;
    }
    const ebb_tensor tensor = ebb_run_input(run, node, input);
    if (ebb_shape_elements(&tensor.shape) != 1) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "the %s has shape %s, but must be one element",
                        role, ebb_shape_text(&tensor.shape).text);
    }
    *out_value = ebb_tensor_int_at(&tensor, 0);
    return EBB_OK;
}

void ebb_run_store(ebb_run *run, const ebb_value *value, const ebb_tensor *tensor) {
    if (value && value->slot) {
        ebb_buffer *earlier = run->slots[value->slot].buffer;
        run->slots[value->slot] = *tensor;
        ebb_buffer_retain(tensor->buffer);
        ebb_buffer_release(earlier);
    }
}

void ebb_run_clear(ebb_run *run, uint32_t slot) {
    ebb_buffer_release(run->slots[slot].buffer);
    run->slots[slot].buffer = NULL;
    run->slots[slot].data = NULL;
}

uint64_t ebb_run_clock(const ebb_run *run) {
    return run->request->on_step ? ebb_now_nanoseconds() : 0;
}

void ebb_run_report(const ebb_run *run, const ebb_node *node, uint64_t began) {
    if (run->request->on_step) {
        run->request->on_step(run->request->user, node->index, ebb_now_nanoseconds() - began);
    }
}

ebb_status ebb_run_allocate(const ebb_run *run, ebb_device *device, ebb_tensor *tensor,
                            ebb_error *error) {
    tensor->buffer = ebb_buffer_create(ebb_tag_for(run->context->tag, EBB_PURPOSE_ACTIVATIONS),
                                       device, ebb_tensor_size(tensor), error);
    if (!tensor->buffer) {
        return error->status;
    }
    tensor->data = tensor->buffer->data;
    return EBB_OK;
}

static ebb_status run_sized_stage(ebb_run *run, const ebb_node *node, ebb_error *error) {
    ebb_tensor *tensors = run->operands;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            tensors[i] = ebb_run_input(run, node, i);
        }
    }
    const uint32_t device = ebb_program_device_index(run->program, node->outputs[0]->device);
    const ebb_call call = {.context = run->context,
                           .node = node,
                           .inputs = tensors,
                           .purpose = EBB_PURPOSE_ACTIVATIONS,
                           .stream = run->lanes[device]->stream,
                           .random_seed = ebb_chance_seed(run->request->chance, node, run->trips)};
    ebb_tensor *results = tensors + node->input_count;
    const uint64_t began = ebb_run_clock(run);
    EBB_TRY(ebb_call_run(&call, results, error));
    for (uint32_t i = 0; i < node->output_count; i++) {
        ebb_run_store(run, node->outputs[i], &results[i]);
        ebb_buffer_release(results[i].buffer);
    }
    ebb_run_report(run, node, began);
    for (uint32_t i = 0; run->request->on_result && i < node->output_count; i++) {
        if (node->outputs[i]) {
            EBB_TRY(ebb_run_show_result(run, node->outputs[i], &run->slots[node->outputs[i]->slot],
                                        error));
        }
    }
    return EBB_OK;
}

ebb_status ebb_run_routine(ebb_run *run, const ebb_routine *routine, ebb_error *error) {
    EBB_TRY(ebb_patience_check(&run->request->patience, error)); /* a Loop's body may be empty */
    for (const ebb_stage *stage = routine->first; stage; stage = stage->next) {
        if (stage->kind == EBB_STAGE_PLANNED) {
            EBB_TRY(ebb_run_planned_stage(run, stage, error));
        } else if (stage->kind == EBB_STAGE_SIZED) {
            EBB_TRY(run_sized_stage(run, stage->nodes[0].node, error));
        } else {
            EBB_TRY(ebb_run_control_stage(run, stage, error));
        }
        for (const ebb_slot_list *entry = stage->expiring; entry; entry = entry->next) {
            ebb_run_clear(run, entry->slot);
        }
    }
    return EBB_OK;
}

/* Lays the run's records out in the host lane's scratch. */
static ebb_status lay_out_records(ebb_run *run, ebb_error *error) {
    const ebb_program *program = run->program;
    const size_t outputs = program->main->graph->result->input_count;
    const size_t zeroed =
        program->slot_count * (sizeof(ebb_tensor) + sizeof(void *)) + outputs * sizeof(void *);
    const size_t rest = program->most_stage_nodes * sizeof(void *) +
                        program->most_operands * sizeof(ebb_tensor) + program->most_key_bytes;
    EBB_TRY(ebb_lane_reserve_scratch(&run->context->scheduler->lanes, run->lanes[0], zeroed + rest,
                                     error));
    run->slots = memset(run->lanes[0]->scratch, 0, zeroed);
    run->targets = (const ebb_tensor **)(run->slots + program->slot_count);
    run->results = (ebb_tensor **)(run->targets + program->slot_count);
    run->states = (ebb_cache_entry **)(run->results + outputs);
    run->operands = run->states + program->most_stage_nodes;
    run->key = (char *)((ebb_tensor *)run->operands + program->most_operands);
    return EBB_OK;
}

ebb_status ebb_run_begin(ebb_run *run, const ebb_request *request, ebb_error *error) {
    *run = (ebb_run){.request = request, .context = request->context, .program = request->program};
    ebb_scheduler *scheduler = run->context->scheduler;
    ebb_scheduler_resume(scheduler);
    EBB_TRY(ebb_lane_lease(&scheduler->lanes, NULL, &run->lanes[0], error));
    for (uint32_t i = 1; i < run->program->device_count; i++) {
        EBB_TRY(ebb_lane_lease(&scheduler->lanes, run->program->devices[i], &run->lanes[i], error));
    }
    EBB_TRY(lay_out_records(run, error));
    const ebb_graph *graph = run->program->main->graph;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        ebb_tensor input = *request->input(request, i);
        input.buffer = NULL; /* it stays the caller's, and other threads may be reading it */
        ebb_run_store(run, graph->inputs[i], &input);
    }
    run->new_results = graph->result->input_count;
    for (uint32_t i = 0; request->outputs && i < graph->result->input_count; i++) {
        run->new_results -= request->outputs[i] != NULL;
        run->targets[graph->result->inputs[i]->slot] = request->outputs[i];
    }
    return EBB_OK;
}

void ebb_run_end(ebb_run *run) {
    for (uint32_t slot = 0; run->slots && slot < run->program->slot_count; slot++) {
        ebb_run_clear(run, slot);
    }
    for (uint32_t i = 0; i < EBB_MAX_DEVICES && run->lanes[i]; i++) {
        ebb_lane_return(&run->context->scheduler->lanes, run->lanes[i]);
    }
}

static ebb_status copy_elements(const ebb_run *run, const ebb_device *device,
                                const ebb_tensor *destination, const ebb_tensor *source,
                                ebb_error *error) {
    const size_t bytes = destination->data == source->data ? 0 : ebb_tensor_size(source);
    if (device) {
        void *stream = run->lanes[ebb_program_device_index(run->program, device)]->stream;
        return ebb_device_copy(device, stream, EBB_COPY_ON_DEVICE, destination->data, source->data,
                               bytes, error);
    }
    if (bytes) {
        memcpy(destination->data, source->data, bytes);
    }
    return EBB_OK;
}

/* A result that has a buffer to itself is handed over as it is. Anything else is copied: a weight,
 * an input, or a value that is two of the outputs. */
static ebb_status deliver(const ebb_run *run, uint32_t index, ebb_tensor **out_result,
                          ebb_error *error) {
    const ebb_graph *graph = run->program->main->graph;
    const ebb_tensor result = ebb_run_input(run, graph->result, index);
    const ebb_tensor *target = run->request->outputs[index];
    ebb_device *device = graph->module->outputs[index].device;
    if (target && !ebb_shape_equal(&target->shape, &result.shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "output '%.160s' has shape %s, but the tensor given for it has %s",
                        graph->module->outputs[index].name, ebb_shape_text(&result.shape).text,
                        ebb_shape_text(&target->shape).text);
    }
    if (target) {
        return copy_elements(run, device, target, &result, error);
    }
    ebb_tensor *tensor = *out_result = ebb_allocate(run->context->tag, sizeof *tensor, error);
    if (!tensor) {
        return EBB_ERROR_MEMORY;
    }
    *tensor = result;
    if (result.buffer && result.buffer->references == 1) {
        ebb_buffer_retain(result.buffer);
        return EBB_OK;
    }
    if (ebb_run_allocate(run, device, tensor, error) != EBB_OK) {
        ebb_error_prefix(error, "output '%.160s'", graph->module->outputs[index].name);
        return error->status;
    }
    return copy_elements(run, device, tensor, &result, error);
}

static ebb_status run_and_deliver(ebb_run *run, void *argument, ebb_error *error) {
    (void)argument;
    const uint32_t count = run->program->main->graph->result->input_count;
    ebb_status status = ebb_run_routine(run, run->program->main, error);
    for (uint32_t i = 0; i < count && status == EBB_OK; i++) {
        status = deliver(run, i, &run->results[i], error);
    }
    for (uint32_t i = 0; i < count && status == EBB_OK; i++) {
        ebb_tensor *result = run->results[i];
        if (result) {
            ebb_buffer_disown(result->buffer);
            ebb_disown(result);
            status =
                result->buffer->device ? run->request->adopt(run->request, result, error) : EBB_OK;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (status != EBB_OK) {
            ebb_tensor_destroy(run->results[i]);
        } else if (run->results[i]) {
            run->request->outputs[i] = run->results[i];
        }
    }
    return status;
}

ebb_status ebb_execute(const ebb_request *request, ebb_error *error) {
    return ebb_run_admit(request, run_and_deliver, NULL, error);
}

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
                           .stream = run->lanes[device]->stream};
    ebb_tensor *results = tensors + node->input_count;
    const uint64_t began = ebb_run_clock(run);
    EBB_TRY(ebb_call_run(&call, results, error));
    for (uint32_t i = 0; i < node->output_count; i++) {
        ebb_run_store(run, node->outputs[i], &results[i]);
        ebb_buffer_release(results[i].buffer);
    }
    ebb_run_report(run, node, began);
    return EBB_OK;
}

ebb_status ebb_run_routine(ebb_run *run, const ebb_routine *routine, ebb_error *error) {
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

/* Leases the lanes, and lays the run's records out in the host's, with room for `*out_results`. */
static ebb_status begin(ebb_run *run, ebb_tensor ***out_results, ebb_error *error) {
    const ebb_program *program = run->program;
    ebb_scheduler *scheduler = run->context->scheduler;
    EBB_TRY(ebb_lane_lease(scheduler, NULL, &run->lanes[0], error));
    for (uint32_t i = 1; i < program->device_count; i++) {
        EBB_TRY(ebb_lane_lease(scheduler, program->devices[i], &run->lanes[i], error));
    }
    const size_t outputs = program->main->graph->result->input_count;
    const size_t zeroed =
        program->slot_count * (sizeof(ebb_tensor) + sizeof(void *)) + outputs * sizeof(void *);
    const size_t rest = program->most_stage_nodes * sizeof(void *) +
                        program->most_operands * sizeof(ebb_tensor) + program->most_key_bytes;
    EBB_TRY(ebb_lane_reserve_scratch(scheduler, run->lanes[0], zeroed + rest, error));
    run->slots = memset(run->lanes[0]->scratch, 0, zeroed);
    run->targets = (const ebb_tensor **)(run->slots + program->slot_count);
    *out_results = (ebb_tensor **)(run->targets + program->slot_count);
    run->states = (ebb_cache_entry **)(*out_results + outputs);
    run->operands = run->states + program->most_stage_nodes;
    run->key = (char *)((ebb_tensor *)run->operands + program->most_operands);
    return EBB_OK;
}

static void copy_elements(const ebb_tensor *destination, const ebb_tensor *source) {
    if (destination->data != source->data && ebb_tensor_size(source)) {
        memcpy(destination->data, source->data, ebb_tensor_size(source));
    }
}

/* A result that has a buffer to itself is handed over as it is. Anything else is copied: a weight,
 * an input, or a value that is two of the outputs. */
static ebb_status deliver(const ebb_run *run, uint32_t index, ebb_tensor **out_result,
                          ebb_error *error) {
    const ebb_graph *graph = run->program->main->graph;
    const ebb_tensor result = ebb_run_input(run, graph->result, index);
    const ebb_tensor *target = run->request->outputs[index];
    if (target && !ebb_shape_equal(&target->shape, &result.shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "output '%.160s' has shape %s, but the tensor given for it has %s",
                        graph->module->outputs[index].name, ebb_shape_text(&result.shape).text,
                        ebb_shape_text(&target->shape).text);
    }
    if (target) {
        copy_elements(target, &result);
        return EBB_OK;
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
    EBB_TRY(ebb_run_allocate(run, NULL, tensor, error));
    copy_elements(tensor, &result);
    return EBB_OK;
}

static ebb_status perform(ebb_run *run, ebb_tensor **results, ebb_error *error) {
    const ebb_graph *graph = run->program->main->graph;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        ebb_tensor input = *run->request->input(run->request, i);
        input.buffer = NULL; /* it stays the caller's, and other threads may be reading it */
        ebb_run_store(run, graph->inputs[i], &input);
    }
    for (uint32_t i = 0; i < graph->result->input_count; i++) {
        run->targets[graph->result->inputs[i]->slot] = run->request->outputs[i];
    }
    EBB_TRY(ebb_run_routine(run, run->program->main, error));
    for (uint32_t i = 0; i < graph->result->input_count; i++) {
        EBB_TRY(deliver(run, i, &results[i], error));
    }
    return EBB_OK;
}

ebb_status ebb_execute(const ebb_request *request, ebb_error *error) {
    ebb_run run = {.request = request, .context = request->context, .program = request->program};
    ebb_tensor **results = NULL;
    ebb_status status = begin(&run, &results, error);
    if (status == EBB_OK) {
        status = perform(&run, results, error);
        for (uint32_t slot = 0; slot < run.program->slot_count; slot++) {
            ebb_run_clear(&run, slot);
        }
        for (uint32_t i = 0; i < run.program->main->graph->result->input_count; i++) {
            if (status != EBB_OK) {
                ebb_tensor_destroy(results[i]);
            } else if (results[i]) {
                ebb_disown(results[i]->buffer);
                ebb_disown(results[i]);
                request->outputs[i] = results[i];
            }
        }
    }
    for (uint32_t i = 0; i < EBB_MAX_DEVICES && run.lanes[i]; i++) {
        ebb_lane_return(run.context->scheduler, run.lanes[i]);
    }
    return status;
}

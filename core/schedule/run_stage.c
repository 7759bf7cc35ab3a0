/* Runs a planned stage: finds its plan, makes room, and takes its steps. */
#include "core/memory/poison.h"
#include "core/schedule/footprint.h"
#include "core/schedule/plan_cache.h"
#include "core/schedule/run_replay.h"
#include "core/schedule/tiling/execution.h"

void *ebb_run_locate(const ebb_run *run, const ebb_address *address) {
    if (address->kind == EBB_IN_ARENA) {
        char *base = run->arenas[address->index];
        return base ? base + address->offset : NULL; /* it may hold nothing but empty tensors */
    }
    if (address->kind == EBB_IN_SLOT) {
        char *base = run->slots[address->index].data;
        return base ? base + address->offset : NULL;
    }
    return address->pointer;
}

/* The dying value stays in its slot, for the steps that still read it. */
static ebb_status inherit(ebb_tensor *heir, ebb_tensor *dying, ebb_error *error) {
    EBB_TRY(ebb_buffer_grow(&dying->buffer, ebb_tensor_size(heir), error));
    heir->buffer = ebb_buffer_retain(dying->buffer);
    heir->data = dying->data = dying->buffer->data;
    return EBB_OK;
}

static ebb_status fill_slot(ebb_run *run, const ebb_export *export, ebb_error *error) {
    const ebb_planned_tensor *planned = export->tensor;
    ebb_tensor *slot = &run->slots[export->value->slot];
    ebb_run_clear(run, export->value->slot);
    *slot = ebb_tensor_of_planned(planned);
    if (export->action == EBB_EXPORT_SHARE) {
        slot->data = ebb_run_locate(run, &planned->address);
        if (planned->address.kind == EBB_IN_SLOT) {
            slot->buffer = ebb_buffer_retain(run->slots[planned->address.index].buffer);
        }
        return EBB_OK;
    }
    const ebb_tensor *target = run->targets[export->value->slot];
    if (target && ebb_shape_equal(&target->shape, &slot->shape)) {
        slot->data = target->data;
    } else if ((ebb_inheritance(run, export)
                    ? inherit(slot, &run->slots[export->inherits_from], error)
                    : ebb_run_allocate(run, export->value->device, slot, error)) != EBB_OK) {
        ebb_node_blame(export->value->producer, error);
        return error->status;
    }
    if (export->action == EBB_EXPORT_COPY && planned->bytes) {
        memcpy(slot->data, planned->address.pointer, planned->bytes);
    }
    return EBB_OK;
}

/* While a stage runs, its part of an arena counts for its model, and its peak's workspace as that.
 */
static ebb_tag occupant_tag(const ebb_run *run, uint32_t device) {
    ebb_tag tag = run->lanes[device]->arena.tag;
    tag.model = run->context->tag.model;
    return tag;
}

static ebb_status occupy(ebb_run *run, const ebb_plan *plan, uint32_t device, ebb_error *error) {
    ebb_lane *lane = run->lanes[device];
    const ebb_tag tag = occupant_tag(run, device);
    const uint64_t bytes = ebb_arena_size(&lane->arena, plan->arena_bytes[device]);
    if (bytes == 0) {
        return EBB_OK;
    }
    EBB_TRY(ebb_account_charge(tag.ledger, tag.model, tag.purpose, bytes, error));
    const ebb_status status = ebb_lane_occupy(&run->context->scheduler->lanes, lane, bytes, error);
    if (status != EBB_OK) {
        ebb_account_refund(tag.model, tag.purpose, bytes);
        return status;
    }
    ebb_ledger_repurpose(&tag, EBB_PURPOSE_WORKSPACE, ebb_plan_peak_workspace(plan, device));
    run->arenas[device] = lane->arena.base;
    return EBB_OK;
}

static void vacate(ebb_run *run, const ebb_plan *plan, uint32_t device) {
    if (!run->arenas[device]) {
        return;
    }
    ebb_lane *lane = run->lanes[device];
    const ebb_tag tag = ebb_tag_for(occupant_tag(run, device), EBB_PURPOSE_WORKSPACE);
    ebb_ledger_repurpose(&tag, EBB_PURPOSE_ACTIVATIONS, ebb_plan_peak_workspace(plan, device));
    ebb_account_refund(tag.model, EBB_PURPOSE_ACTIVATIONS,
                       ebb_arena_size(&lane->arena, plan->arena_bytes[device]));
    ebb_lane_vacate(&run->context->scheduler->lanes, lane);
    run->arenas[device] = NULL;
}

static ebb_status make_room(ebb_run *run, const ebb_plan *plan, ebb_error *error) {
    for (uint32_t i = 0; i < run->program->device_count; i++) {
        if (occupy(run, plan, i, error) != EBB_OK) {
            ebb_plan_blame(plan, error);
            return error->status;
        }
    }
    ebb_poison(run->arenas[0], plan->arena_bytes[0], true);
    for (uint32_t i = 0; i < plan->export_count; i++) {
        EBB_TRY(fill_slot(run, &plan->exports[i], error));
    }
    for (size_t i = 0; plan->ends_run && i < EBB_COUNT_OF(run->tickets); i++) {
        if (run->tickets[i]) {
            ebb_ticket_step_aside(run->tickets[i]);
        }
    }
    return EBB_OK;
}

/* Under AddressSanitizer a step can touch nothing in the host's arena but its own parts. */
static void guard_step(const ebb_run *run, const ebb_planned_step *step, bool poisoned) {
    for (uint32_t i = 0; EBB_ADDRESS_SANITIZER && i < step->operand_count; i++) {
        const ebb_planned_tensor *tensor = step->operands[i];
        if (tensor && tensor->address.kind == EBB_IN_ARENA && tensor->address.index == 0) {
            ebb_poison(ebb_run_locate(run, &tensor->address), tensor->bytes, poisoned);
        }
    }
    if (step->device == 0 && ebb_step_own_bytes(step)) {
        ebb_poison(run->arenas[0] + step->workspace_offset, ebb_step_own_bytes(step), poisoned);
    }
}

/* The copy is waited for, since the next step may read its result or reuse its source on the host.
 */
static ebb_status transfer(const ebb_run *run, const ebb_planned_step *step, ebb_error *error) {
    const int32_t direction =
        step->node->outputs[0]->device ? EBB_COPY_TO_DEVICE : EBB_COPY_TO_HOST;
    return ebb_device_copy(run->program->devices[step->device], run->lanes[step->device]->stream,
                           direction, ebb_run_locate(run, &step->operands[1]->address),
                           ebb_run_locate(run, &step->operands[0]->address),
                           step->operands[0]->bytes, error);
}

ebb_status ebb_run_frame(const ebb_run *run, uint32_t device, ebb_frame *frame,
                         const ebb_demand *demand, ebb_cache_entry **out_state, ebb_error *error) {
    const ebb_node *node = frame->node;
    ebb_frame_address_empties(frame);
    frame->step.stream = run->lanes[device]->stream;
    frame->step.random_seed = ebb_chance_seed(run->request->chance, node, run->trips);
    EBB_TRY(ebb_step_specialize(frame, run->context, demand, out_state, error));
    ebb_status status = EBB_CALL_PLUGIN(error, node->kernel->definition.run(&frame->step, error));
    if (run->request->on_step) {
        status = ebb_device_wait(node->kernel->device, frame->step.stream, status, error);
    }
    return ebb_step_status(node, status, error);
}

ebb_status ebb_run_call_kernel(const ebb_run *run, const ebb_planned_step *step,
                               ebb_cache_entry **out_state, ebb_error *error) {
    const ebb_node *node = step->node;
    ebb_frame frame;
    ebb_frame_init(&frame, run->operands, run->context, node);
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        const ebb_planned_tensor *tensor = step->operands[i];
        if (tensor) {
            ebb_frame_set(&frame, i,
                          (ebb_operand){.struct_size = sizeof(ebb_operand),
                                        .dtype = tensor->dtype,
                                        .layout = tensor->layout,
                                        .rank = tensor->rank,
                                        .dims = tensor->dims,
                                        .data = ebb_run_locate(run, &tensor->address)});
        }
    }
    frame.step.window = step->window;
    if (step->demand.workspace_bytes) {
        frame.step.workspace = run->arenas[step->device] + step->workspace_offset;
    }
    return ebb_run_frame(run, step->device, &frame, &step->demand, out_state, error);
}

static ebb_status show_results(const ebb_run *run, const ebb_plan *plan,
                               const ebb_planned_step *step, ebb_error *error) {
    for (uint32_t i = step->input_count; i < step->operand_count; i++) {
        const ebb_planned_tensor *planned = step->operands[i];
        if (planned) {
            ebb_tensor result = ebb_tensor_of_planned(planned);
            result.data = ebb_run_locate(run, &planned->address);
            EBB_TRY(ebb_run_show_result(run, plan->stage->values[planned - plan->tensors].value,
                                        &result, error));
        }
    }
    return EBB_OK;
}

static ebb_status take_step(const ebb_run *run, const ebb_plan *plan, const ebb_planned_step *step,
                            ebb_cache_entry **out_state, ebb_error *error) {
    EBB_TRY(ebb_patience_check(&run->request->patience, error));
    const uint64_t began = ebb_run_clock(run);
    guard_step(run, step, false);
    if (step->pipeline) {
        EBB_TRY(ebb_run_pipeline(run, plan, step, error));
    } else {
        EBB_TRY(step->node->kernel ? ebb_run_call_kernel(run, step, out_state, error)
                                   : transfer(run, step, error));
        ebb_run_report(run, step->node, began);
    }
    EBB_TRY(run->request->on_result ? show_results(run, plan, step, error) : EBB_OK);
    guard_step(run, step, true);
    return EBB_OK;
}

ebb_status ebb_run_planned_stage(ebb_run *run, const ebb_stage *stage, ebb_error *error) {
    const ebb_program *program = run->program;
    ebb_plan *plan = NULL;
    EBB_TRY(ebb_plan_acquire(run, stage, &plan, error));
    ebb_status status = make_room(run, plan, error);
    const ebb_replay replay =
        status == EBB_OK ? ebb_replay_begin(run, stage, plan) : (ebb_replay){0};
    uint32_t taken = 0;
    for (; status == EBB_OK && taken < plan->step_count; taken++) {
        run->states[taken] = NULL;
        status = ebb_replay_covers(&replay, plan, taken)
                     ? ebb_replay_step(run, &replay, plan, taken, error)
                     : take_step(run, plan, &plan->steps[taken], &run->states[taken], error);
    }
    /* Work may be pending even after a failure, and it uses the states, the arenas and the slots.
     */
    for (uint32_t i = 1; i < program->device_count; i++) {
        status = ebb_device_wait(program->devices[i], run->lanes[i]->stream, status, error);
    }
    if (status == EBB_OK) {
        ebb_replay_end(run, &replay, stage, plan);
    }
    for (uint32_t i = 0; i < taken; i++) {
        if (run->states[i]) {
            ebb_cache_release(&run->context->scheduler->states, run->states[i]);
        }
    }
    for (uint32_t i = 0; i < program->device_count; i++) {
        vacate(run, plan, i);
    }
    ebb_cache_release(&run->context->scheduler->plans, &plan->entry);
    return status;
}

#include "core/schedule/footprint.h"

uint64_t ebb_footprint_total(const ebb_footprint *footprint) {
    uint64_t total = 0;
    for (size_t purpose = 0; purpose < EBB_MAX_PURPOSES; purpose++) {
        total += footprint->by_purpose[purpose];
    }
    return total;
}

/* Whether the run has to make this output a tensor of its own on the device. */
static bool is_new_on(const ebb_run *run, uint32_t output, const ebb_device *device) {
    return !(run->request->outputs && run->request->outputs[output]) &&
           run->program->main->graph->module->outputs[output].device == device;
}

const ebb_buffer *ebb_inheritance(const ebb_run *run, const ebb_export *export) {
    const ebb_tensor *dying = &run->slots[export->inherits_from];
    const ebb_buffer *buffer = export->inherits_from ? dying->buffer : NULL;
    return buffer && buffer->references == 1 && buffer->data == dying->data &&
                   ebb_buffer_can_hold(buffer, export->tensor->bytes)
               ? buffer
               : NULL;
}

static uint64_t added_by_export(const ebb_run *run, const ebb_export *export) {
    const ebb_buffer *inherited = ebb_inheritance(run, export);
    const uint64_t needed = ebb_buffer_charge(export->value->device, export->tensor->bytes);
    const uint64_t held = inherited ? ebb_buffer_charge(inherited->device, inherited->bytes) : 0;
    return needed > held ? needed - held : 0;
}

ebb_footprint ebb_stage_footprint(const ebb_run *run, const ebb_plan *plan, uint32_t device) {
    ebb_footprint result = {{0}};
    uint64_t *bytes = result.by_purpose;
    bytes[EBB_PURPOSE_WORKSPACE] = ebb_plan_peak_workspace(plan, device);
    bytes[EBB_PURPOSE_ACTIVATIONS] =
        ebb_arena_size(&run->lanes[device]->arena, plan->arena_bytes[device]) -
        bytes[EBB_PURPOSE_WORKSPACE];
    for (uint32_t i = 0; i < plan->export_count; i++) {
        const ebb_export *export = &plan->exports[i];
        const ebb_value *value = export->value;
        if (export->action == EBB_EXPORT_SHARE || run->targets[value->slot]) {
            continue;
        }
        if (value->device == run->program->devices[device]) {
            bytes[EBB_PURPOSE_ACTIVATIONS] += added_by_export(run, export);
        } else if (device == 0) {
            bytes[EBB_PURPOSE_METADATA] +=
                ebb_buffer_charge(NULL, 0); /* a device buffer's record */
        }
    }
    if (device == 0) {
        /* A pipeline's records are gone before the results get their handles. */
        const uint64_t handles = run->new_results * ebb_block_charge(sizeof(ebb_tensor));
        bytes[EBB_PURPOSE_ACTIVATIONS] +=
            plan->record_bytes > handles ? plan->record_bytes - handles : 0;
        bytes[EBB_PURPOSE_CACHE] = plan->entry.ledger_bytes + plan->state_bytes;
        bytes[EBB_PURPOSE_METADATA] += handles;
    }
    return result;
}

uint64_t ebb_delivery_bytes(const ebb_run *run, const ebb_plan *plan, uint32_t device) {
    const ebb_device *on = run->program->devices[device];
    const ebb_node *result = run->program->main->graph->result;
    uint64_t bytes = 0;
    for (uint32_t i = 0; plan->ends_run && i < plan->export_count; i++) {
        const ebb_export *export = &plan->exports[i];
        const ebb_address *address = &export->tensor->address;
        /* A view of an earlier stage's buffer has it to itself, once that stage's slot expires. */
        bool is_own = export->action == EBB_EXPORT_SHARE
                          ? address->kind == EBB_IN_SLOT && run->slots[address->index].buffer
                          : !export->is_viewed && !run->targets[export->value->slot];
        for (const ebb_use *use = export->value->uses; use; use = use->next) {
            if (use->node == result && is_new_on(run, use->index, on)) {
                bytes += is_own ? 0 : ebb_buffer_charge(on, export->tensor->bytes);
                is_own = false;
            }
        }
    }
    for (uint32_t i = 0; plan->ends_run && i < result->input_count; i++) {
        if ((result->inputs[i]->constant || !result->inputs[i]->producer) &&
            is_new_on(run, i, on)) {
            const ebb_tensor output = ebb_run_input(run, result, i);
            bytes += ebb_buffer_charge(on, ebb_tensor_size(&output));
        }
    }
    return bytes;
}

uint64_t ebb_stage_need(const ebb_run *run, const ebb_plan *plan, uint32_t device) {
    const ebb_footprint footprint = ebb_stage_footprint(run, plan, device);
    const uint64_t delivery = ebb_delivery_bytes(run, plan, device);
    const uint64_t arena = ebb_arena_size(&run->lanes[device]->arena, plan->arena_bytes[device]);
    return ebb_footprint_total(&footprint) + (delivery > arena ? delivery - arena : 0);
}

void ebb_plan_blame(const ebb_plan *plan, ebb_error *error) {
    if (plan->peak) {
        ebb_node_blame(plan->peak->node, error);
    }
}

/* What earlier stages left in slots. A buffer that several share is counted once. */
static uint64_t held_in_slots(const ebb_run *run, uint32_t device) {
    uint64_t bytes = 0;
    for (uint32_t slot = 0; slot < run->program->slot_count; slot++) {
        const ebb_buffer *buffer = run->slots[slot].buffer;
        if (buffer && buffer->device == run->program->devices[device]) {
            bytes += ebb_buffer_charge(buffer->device, buffer->bytes) / buffer->references;
        }
    }
    return bytes;
}

/* `account` counts the program's devices from `first` up to `end`. */
static ebb_status check_account(const ebb_run *run, const ebb_plan *plan,
                                const ebb_account *account, uint32_t first, uint32_t end,
                                ebb_error *error) {
    if (!account->limit) {
        return EBB_OK;
    }
    uint64_t own = 0;
    for (uint32_t device = first; device < end; device++) {
        own += ebb_stage_need(run, plan, device);
    }
    own -= account->of_model ? plan->state_bytes : 0; /* states are no model's own */
    if (account->current + own <= account->limit) {
        return EBB_OK;
    }
    for (uint32_t device = first; device < end; device++) {
        own += held_in_slots(run, device);
    }
    if (ebb_account_resting(account) + own > account->limit &&
        account == run->context->tag.device) {
        ebb_lanes_drop(&run->context->scheduler->lanes, NULL); /* their records count as resting */
    }
    const uint64_t needed = ebb_account_resting(account) + own;
    if (needed <= account->limit) {
        return EBB_OK;
    }
    ebb_account_refuse(account, needed, error);
    ebb_plan_blame(plan, error);
    /* Part of what rests may be another's, and about to go. The model's own weights are not. */
    const bool holds_all_weights = end - first == run->program->device_count;
    if (own + (holds_all_weights ? run->context->tag.model->by_purpose[EBB_PURPOSE_WEIGHTS] : 0) >
        account->limit) {
        ebb_error_set_refusal(error, EBB_REFUSED_FOR_GOOD);
    }
    return EBB_ERROR_MEMORY;
}

ebb_status ebb_footprint_check(const ebb_run *run, const ebb_plan *plan, ebb_error *error) {
    const uint32_t devices = run->program->device_count;
    for (uint32_t i = 0; i < devices; i++) {
        EBB_TRY(check_account(run, plan, run->lanes[i]->arena.tag.device, i, i + 1, error));
    }
    return check_account(run, plan, run->context->tag.model, 0, devices, error);
}

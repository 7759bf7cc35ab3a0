#include "core/schedule/forecast.h"

#include "core/schedule/footprint.h"

/* The first node that cannot be planned from the inputs as given, if the stage has one. */
static const ebb_node *first_unknown(const ebb_run *run, const ebb_stage *stage) {
    for (uint32_t i = 0; i < stage->node_count; i++) {
        const ebb_task_node *task = &stage->nodes[i];
        if (stage->kind != EBB_STAGE_PLANNED) {
            return task->node;
        }
        for (uint32_t input = 0; input < task->node->input_count; input++) {
            const ebb_stage_value *entry =
                task->node->inputs[input] ? &stage->values[task->operands[input]] : NULL;
            const ebb_tensor *given =
                entry && entry->keyed ? &run->slots[entry->value->slot] : NULL;
            if (given && !given->data && ebb_tensor_size(given)) {
                return task->node;
            }
        }
    }
    return NULL;
}

/* The states that the plan needs and the cache does not have yet. */
static uint64_t missing_state_bytes(ebb_cache *states, const ebb_plan *plan) {
    uint64_t missing = plan->state_bytes;
    for (uint32_t at = 0; at < plan->step_count; at++) {
        const ebb_demand *demand = &plan->steps[at].demand;
        ebb_cache_entry *entry = plan->steps[at].first_with_key
                                     ? ebb_cache_find(states, demand->key, demand->key_bytes)
                                     : NULL;
        if (entry) {
            missing -= demand->state_bytes;
            ebb_cache_release(states, entry);
        }
    }
    return missing;
}

static void add_up(ebb_run *run, const ebb_plan *plan, ebb_forecast *forecast) {
    const ebb_account *total = &run->context->tag.ledger->total;
    ebb_footprint peak = {{0}};

    for (uint32_t device = 0; device < run->program->device_count; device++) {
        ebb_footprint own = ebb_stage_footprint(run, plan, device);
        uint64_t need = ebb_stage_need(run, plan, device);
        if (device == 0) {
            own.by_purpose[EBB_PURPOSE_ACTIVATIONS] += ebb_delivery_bytes(run, plan);
            /* For tiny tensors, making the plan takes more than following it. */
            const uint64_t planning = plan->entry.ledger_bytes + plan->planning_bytes;
            const uint64_t following = ebb_footprint_total(&own);
            own.by_purpose[EBB_PURPOSE_METADATA] += planning > following ? planning - following : 0;
            need = planning > need ? planning : need;
        }
        const uint64_t least = ebb_account_resting(run->lanes[device]->arena.tag.device) + need;
        forecast->least_limit_bytes =
            least > forecast->least_limit_bytes ? least : forecast->least_limit_bytes;
        for (size_t purpose = 0; purpose < EBB_MAX_PURPOSES; purpose++) {
            peak.by_purpose[purpose] += own.by_purpose[purpose];
        }
    }
    peak.by_purpose[EBB_PURPOSE_METADATA] += total->by_purpose[EBB_PURPOSE_METADATA];
    peak.by_purpose[EBB_PURPOSE_WEIGHTS] = total->by_purpose[EBB_PURPOSE_WEIGHTS];
    peak.by_purpose[EBB_PURPOSE_CACHE] =
        missing_state_bytes(&run->context->scheduler->states, plan);
    peak.by_purpose[EBB_PURPOSE_CACHE] += total->by_purpose[EBB_PURPOSE_CACHE];
    memcpy(forecast->by_purpose, peak.by_purpose, sizeof peak.by_purpose);
    forecast->peak_bytes = ebb_footprint_total(&peak);
}

static void tell(const ebb_stage *stage, const ebb_plan *plan, ebb_forecast *forecast) {
    for (uint32_t at = 0; at < plan->step_count; at++) {
        forecast->on_step(forecast->context, &plan->steps[at]);
    }
    if (!plan->peak) {
        return;
    }
    forecast->peak = plan->peak->node;
    const uint32_t at = (uint32_t)(plan->peak - plan->steps);
    for (uint32_t i = 0; i < stage->value_count; i++) {
        if (plan->tensors[i].begin <= at && at < plan->tensors[i].end && plan->tensors[i].bytes) {
            forecast->on_peak_tensor(forecast->context, stage->values[i].value, &plan->tensors[i]);
        }
    }
}

static ebb_status foresee(ebb_run *run, void *argument, ebb_error *error) {
    ebb_forecast *forecast = argument;
    const ebb_stage *stage = run->program->main->first;
    forecast->unknown_from = stage ? first_unknown(run, stage) : NULL;
    if (!stage || forecast->unknown_from) {
        add_up(run, &(ebb_plan){.ends_run = !stage}, forecast);
        return EBB_OK;
    }
    ebb_plan *plan = NULL;
    EBB_TRY(
        ebb_plan_acquire(run->context, run->program, stage, run->slots, run->key, &plan, error));
    forecast->unknown_from = stage->next ? stage->next->nodes[0].node : NULL;
    add_up(run, plan, forecast);
    tell(stage, plan, forecast);
    ebb_cache_release(&run->context->scheduler->plans, &plan->entry);
    return EBB_OK;
}

/* Planning needs a little memory too, so it takes its turn. */
ebb_status ebb_forecast_run(const ebb_request *request, ebb_forecast *forecast, ebb_error *error) {
    return ebb_run_admit(request, foresee, forecast, error);
}

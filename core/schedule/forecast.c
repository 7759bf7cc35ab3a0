#include "core/schedule/forecast.h"

#include "core/schedule/footprint.h"
#include "core/schedule/plan_cache.h"
#include "core/schedule/tactics.h"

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
    for (uint32_t i = 0; i < plan->state_count; i++) {
        const ebb_demand *demand = plan->states[i];
        ebb_cache_entry *entry = ebb_cache_find(states, demand->key, demand->key_bytes);
        if (entry) {
            missing -= demand->state_bytes;
            ebb_cache_release(states, entry);
        }
    }
    return missing;
}

/* `planning` is the most that making any of the stage's plans takes. For tiny tensors, that is more
 * than following one does. */
static uint64_t least_limit(const ebb_run *run, const ebb_plan *plan, uint32_t device,
                            uint64_t planning) {
    const uint64_t need = ebb_stage_need(run, plan, device);
    return ebb_account_resting(run->lanes[device]->arena.tag.device) +
           (device == 0 && planning > need ? planning : need);
}

/* What the run adds on one device at its peak. */
static ebb_footprint added_on(const ebb_run *run, const ebb_plan *plan, uint32_t device) {
    ebb_footprint peak = ebb_stage_footprint(run, plan, device);
    uint64_t *bytes = peak.by_purpose;
    bytes[EBB_PURPOSE_ACTIVATIONS] += ebb_delivery_bytes(run, plan, device);
    if (device == 0) {
        const uint64_t following = ebb_footprint_total(&peak);
        bytes[EBB_PURPOSE_METADATA] +=
            ebb_planning_need(plan) > following ? ebb_planning_need(plan) - following : 0;
        bytes[EBB_PURPOSE_CACHE] = missing_state_bytes(&run->context->scheduler->states, plan);
    }
    return peak;
}

/* Under a limit, `spared` bytes of the caches have made way. */
static ebb_footprint with_holdings(ebb_footprint added, const ebb_account *account,
                                   uint64_t spared) {
    static const ebb_purpose held[] = {EBB_PURPOSE_METADATA, EBB_PURPOSE_WEIGHTS, EBB_PURPOSE_CACHE,
                                       EBB_PURPOSE_EAGER};
    for (size_t i = 0; i < EBB_COUNT_OF(held); i++) {
        added.by_purpose[held[i]] += account->by_purpose[held[i]];
    }
    added.by_purpose[EBB_PURPOSE_CACHE] -= spared;
    return added;
}

/* What the host's limit would take from the caches, of those that the plan is not. */
static uint64_t spared_bytes(const ebb_run *run, const ebb_plan *plan) {
    const ebb_account *host = run->context->tag.device;
    const ebb_footprint peak = with_holdings(added_on(run, plan, 0), host, 0);
    const uint64_t total = ebb_footprint_total(&peak);
    const uint64_t excess = host->limit && total > host->limit ? total - host->limit : 0;
    return excess + plan->entry.ledger_bytes <= peak.by_purpose[EBB_PURPOSE_CACHE] ? excess : 0;
}

static void add_up(const ebb_run *run, const ebb_plan *plan, ebb_forecast *forecast) {
    const uint64_t spared = spared_bytes(run, plan);
    ebb_footprint all = {{0}};
    for (uint32_t device = 0; device < run->program->device_count; device++) {
        const ebb_footprint added = added_on(run, plan, device);
        const ebb_footprint peak =
            with_holdings(added, run->lanes[device]->arena.tag.device, device ? 0 : spared);
        forecast->devices[device].peak_bytes = ebb_footprint_total(&peak);
        for (size_t purpose = 0; purpose < EBB_MAX_PURPOSES; purpose++) {
            all.by_purpose[purpose] += added.by_purpose[purpose];
        }
    }
    all = with_holdings(all, &run->context->tag.ledger->total, spared);
    memcpy(forecast->by_purpose, all.by_purpose, sizeof all.by_purpose);
    forecast->peak_bytes = ebb_footprint_total(&all);
}

typedef struct lowering {
    ebb_search search; /* first, so that a pointer to it is one to this */
    ebb_forecast *forecast;
    uint64_t planning; /* the most that making any plan so far has taken */
    ebb_tactic smallest;
} lowering;

/* Under a lower limit a run would make this one too, before it came to one that fits. */
static bool note_planning(ebb_search *search, const ebb_plan *plan) {
    lowering *self = (lowering *)search;
    self->planning =
        ebb_planning_need(plan) > self->planning ? ebb_planning_need(plan) : self->planning;
    return false;
}

static bool lower_least_limits(ebb_search *search, ebb_plan *plan) {
    lowering *self = (lowering *)search;
    ebb_forecast *forecast = self->forecast;
    note_planning(search, plan);
    uint64_t for_all = 0;
    for (uint32_t device = 0; device < search->run->program->device_count; device++) {
        uint64_t *least = &forecast->devices[device].least_limit_bytes;
        const uint64_t own = least_limit(search->run, plan, device, self->planning);
        *least = own < *least ? own : *least;
        for_all = own > for_all ? own : for_all;
    }
    if (for_all < forecast->least_limit_bytes) {
        forecast->least_limit_bytes = for_all;
        self->smallest = plan->outline.tactic;
    }
    return false;
}

static lowering start_lowering(const ebb_run *run, ebb_plan *usual, ebb_forecast *forecast) {
    forecast->least_limit_bytes = UINT64_MAX;
    for (size_t device = 0; device < EBB_MAX_DEVICES; device++) {
        forecast->devices[device].least_limit_bytes = UINT64_MAX;
    }
    lowering self = {
        {run, usual->stage, usual->outline, note_planning, .consider = lower_least_limits},
        .forecast = forecast};
    lower_least_limits(&self.search, usual);
    return self;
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

/* The figures are those of the plan that a run would follow, or of the smallest if none fits. */
static ebb_status foresee(ebb_run *run, void *argument, ebb_error *error) {
    ebb_forecast *forecast = argument;
    const ebb_stage *stage = run->program->main->first;
    forecast->unknown_from = stage ? first_unknown(run, stage) : NULL;
    if (!stage || forecast->unknown_from) {
        ebb_plan nothing = {.ends_run = !stage};
        start_lowering(run, &nothing, forecast);
        add_up(run, &nothing, forecast);
        return EBB_OK;
    }
    ebb_cache *plans = &run->context->scheduler->plans;
    ebb_plan *plan = NULL;
    EBB_TRY(ebb_plan_acquire_usual(run, stage, &plan, error));
    lowering lower = start_lowering(run, plan, forecast);
    ebb_cache_release(plans, &plan->entry);
    EBB_TRY(ebb_search_plans(&lower.search, error));
    const ebb_status status = ebb_plan_acquire(run, stage, &plan, error);
    const bool is_refused = status != EBB_OK && error->limit_bytes;
    EBB_TRY(is_refused ? ebb_plan_create_by(run, stage, lower.smallest, &plan, error) : status);
    forecast->unknown_from = stage->next ? stage->next->nodes[0].node : NULL;
    add_up(run, plan, forecast);
    tell(stage, plan, forecast);
    if (is_refused) {
        ebb_plan_destroy(plan);
    } else {
        ebb_cache_release(plans, &plan->entry);
    }
    return EBB_OK;
}

/* Planning needs a little memory too, so it takes its turn. */
ebb_status ebb_forecast_run(const ebb_request *request, ebb_forecast *forecast, ebb_error *error) {
    return ebb_run_admit(request, foresee, forecast, error);
}

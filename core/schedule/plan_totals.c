/* What a plan adds up to, for those who ask before they run it. */
#include <stdlib.h>

#include "core/schedule/planner.h"
#include "core/schedule/tiling/execution.h"

static ebb_status find_peak(ebb_planner *self, ebb_error *error) {
    ebb_plan *plan = self->plan;
    uint64_t *ending =
        ebb_region_allocate(&self->scratch, plan->step_count + 1, sizeof *ending, error);
    if (!ending) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        const ebb_planned_tensor *tensor = &plan->tensors[i];
        if (tensor->begin < tensor->end) {
            plan->steps[tensor->begin].live_bytes += tensor->bytes;
            ending[tensor->end] += tensor->bytes;
        }
    }
    uint64_t most = 0;
    for (uint32_t at = 0; at < plan->step_count; at++) {
        ebb_planned_step *step = &plan->steps[at];
        const uint64_t records = step->pipeline ? ebb_pipeline_record_bytes(step->pipeline) : 0;
        plan->record_bytes = records > plan->record_bytes ? records : plan->record_bytes;
        plan->outline.has_spare_workspace |= step->demand.has_spare_workspace;
        step->live_bytes += step->tile_bytes;
        step->live_bytes += at ? step[-1].live_bytes - step[-1].tile_bytes - ending[at] : 0;
        if (step->live_bytes + step->demand.workspace_bytes > most) {
            most = step->live_bytes + step->demand.workspace_bytes;
            plan->peak = step;
        }
    }
    return EBB_OK;
}

static int compare_keys(const void *left, const void *right) {
    const ebb_demand *a = *(const ebb_demand *const *)left;
    const ebb_demand *b = *(const ebb_demand *const *)right;
    if (a->key_bytes != b->key_bytes) {
        return a->key_bytes < b->key_bytes ? -1 : 1;
    }
    return memcmp(a->key, b->key, a->key_bytes);
}

/* Counts the demands that have a state, and lists them if there is a list. */
static size_t list_stateful(const ebb_plan *plan, ebb_demand **list) {
    size_t count = 0;
    for (ebb_planned_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        struct ebb_demand_list *more = step->pipeline ? step->pipeline->states : NULL;
        for (ebb_demand *demand = &step->demand; demand; more = more ? more->next : NULL) {
            if (demand->key && list) {
                list[count] = demand;
            }
            count += demand->key != NULL;
            demand = more ? &more->demand : NULL;
        }
    }
    return count;
}

static ebb_status count_states(ebb_plan *plan, ebb_error *error) {
    const size_t count = list_stateful(plan, NULL);
    ebb_demand **states = ebb_region_allocate(&plan->region, count, sizeof *states, error);
    if (!states) {
        return EBB_ERROR_MEMORY;
    }
    qsort((void *)states, list_stateful(plan, states), sizeof *states, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_keys(&states[plan->state_count - 1], &states[i]) != 0) {
            states[i]->is_first_with_key = true;
            plan->state_bytes += states[i]->state_bytes;
            states[plan->state_count++] = states[i];
        }
    }
    plan->states = (const ebb_demand **)states;
    return EBB_OK;
}

ebb_status ebb_planner_add_up(ebb_planner *self, ebb_error *error) {
    EBB_TRY(find_peak(self, error));
    return count_states(self->plan, error);
}

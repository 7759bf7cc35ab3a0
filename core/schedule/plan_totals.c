/* What a plan adds up to, for those who ask before they run it. */
#include <stdlib.h>

#include "core/schedule/planner.h"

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
        plan->has_spare_workspace |= step->demand.has_spare_workspace;
        step->live_bytes += at ? step[-1].live_bytes - ending[at] : 0;
        if (step->live_bytes + step->demand.workspace_bytes > most) {
            most = step->live_bytes + step->demand.workspace_bytes;
            plan->peak = step;
        }
    }
    return EBB_OK;
}

static int compare_keys(const void *left, const void *right) {
    const ebb_demand *a = &(*(const ebb_planned_step *const *)left)->demand;
    const ebb_demand *b = &(*(const ebb_planned_step *const *)right)->demand;
    if (a->key_bytes != b->key_bytes) {
        return a->key_bytes < b->key_bytes ? -1 : 1;
    }
    return memcmp(a->key, b->key, a->key_bytes);
}

static ebb_status count_states(ebb_planner *self, ebb_error *error) {
    ebb_plan *plan = self->plan;
    ebb_planned_step **stateful =
        ebb_region_allocate(&self->scratch, plan->step_count, sizeof *stateful, error);
    if (!stateful) {
        return EBB_ERROR_MEMORY;
    }
    size_t count = 0;
    for (uint32_t at = 0; at < plan->step_count; at++) {
        if (plan->steps[at].demand.key) {
            stateful[count++] = &plan->steps[at];
        }
    }
    qsort((void *)stateful, count, sizeof *stateful, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_keys(&stateful[i - 1], &stateful[i]) != 0) {
            stateful[i]->first_with_key = true;
            plan->state_bytes += stateful[i]->demand.state_bytes;
        }
    }
    return EBB_OK;
}

ebb_status ebb_planner_add_up(ebb_planner *self, ebb_error *error) {
    EBB_TRY(find_peak(self, error));
    return count_states(self, error);
}

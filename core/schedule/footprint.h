/* What a planned stage takes from the ledger. The same sums refuse a run and forecast one. */
#ifndef EBB_CORE_SCHEDULE_FOOTPRINT_H
#define EBB_CORE_SCHEDULE_FOOTPRINT_H

#include "core/schedule/run.h"

typedef struct ebb_footprint {
    uint64_t by_purpose[EBB_MAX_PURPOSES];
} ebb_footprint;

uint64_t ebb_footprint_total(const ebb_footprint *footprint);

/* The buffer that the export takes over in this run, or NULL if it needs one of its own. */
const ebb_buffer *ebb_inheritance(const ebb_run *run, const ebb_export *export);

/* What the stage adds on one of the program's devices: its arena, the values that leave it, its
 * plan and its kernels' states. */
ebb_footprint ebb_stage_footprint(const ebb_run *run, const ebb_plan *plan, uint32_t device);

/* After a run's last stage: the copies made of outputs that have no buffer to themselves. */
uint64_t ebb_delivery_bytes(const ebb_run *run, const ebb_plan *plan, uint32_t device);

/* The least room for the stage and that delivery, for which the arena can make way. */
uint64_t ebb_stage_need(const ebb_run *run, const ebb_plan *plan, uint32_t device);

/* The most that making the plan took at once. */
static inline uint64_t ebb_planning_need(const ebb_plan *plan) {
    return plan->entry.ledger_bytes + plan->planning_bytes;
}

/* What an account holds that cannot make way. */
static inline uint64_t ebb_account_resting(const ebb_account *account) {
    return account->by_purpose[EBB_PURPOSE_WEIGHTS] + account->by_purpose[EBB_PURPOSE_METADATA];
}

/* Refuses a stage that would pass a limit even with nothing else running, before it takes any of
 * its memory. The error gives all that it needs, and names the node at its peak. */
EBB_MUST_CHECK ebb_status ebb_footprint_check(const ebb_run *run, const ebb_plan *plan,
                                              ebb_error *error);

static inline uint64_t ebb_plan_peak_workspace(const ebb_plan *plan, uint32_t device) {
    return plan->peak && plan->peak->device == device ? plan->peak->demand.workspace_bytes : 0;
}

/* Puts the node at the plan's peak before the message. */
void ebb_plan_blame(const ebb_plan *plan, ebb_error *error);

#endif

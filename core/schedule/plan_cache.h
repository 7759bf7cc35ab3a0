/* The plans that runs follow, kept in the scheduler's cache. */
#ifndef EBB_CORE_SCHEDULE_PLAN_CACHE_H
#define EBB_CORE_SCHEDULE_PLAN_CACHE_H

#include "core/schedule/run.h"

/* The stage's plan for the tensors in the run's slots: the lean one if the usual one would pass a
 * limit even with nothing else running. Release its entry to the cache afterwards. */
EBB_MUST_CHECK ebb_status ebb_plan_acquire(const ebb_run *run, const ebb_stage *stage,
                                           ebb_plan **out_plan, ebb_error *error);

/* The lean plan as the cache would hold it, but outside the cache. Destroy it afterwards. */
EBB_MUST_CHECK ebb_status ebb_plan_create_lean(const ebb_run *run, const ebb_stage *stage,
                                               ebb_plan **out_plan, ebb_error *error);

#endif

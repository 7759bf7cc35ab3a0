/* A run's plans, from the scheduler's cache. Release each to that cache. */
#ifndef EBB_CORE_SCHEDULE_PLAN_CACHE_H
#define EBB_CORE_SCHEDULE_PLAN_CACHE_H

#include "core/schedule/run.h"

/* The stage's plan for the tensors in the run's slots, whatever the limits. */
EBB_MUST_CHECK ebb_status ebb_plan_acquire_usual(const ebb_run *run, const ebb_stage *stage,
                                                 ebb_plan **out_plan, ebb_error *error);
/* The first plan that fits the limits. If none does, the error is that of the smallest. */
EBB_MUST_CHECK ebb_status ebb_plan_acquire(const ebb_run *run, const ebb_stage *stage,
                                           ebb_plan **out_plan, ebb_error *error);

#endif

/* Running a pipeline. */
#ifndef EBB_CORE_SCHEDULE_TILING_EXECUTION_H
#define EBB_CORE_SCHEDULE_TILING_EXECUTION_H

#include "core/schedule/run.h"
#include "core/schedule/tiling/pipeline.h"

/* What the host's ledger is charged while it runs, besides the arena. */
uint64_t ebb_pipeline_record_bytes(const ebb_pipeline *pipeline);

/* Nothing of it is pending on the stream when it returns. */
EBB_MUST_CHECK ebb_status ebb_run_pipeline(const ebb_run *run, const ebb_plan *plan,
                                           const ebb_planned_step *step, ebb_error *error);

#endif

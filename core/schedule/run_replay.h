/* Recording a stage's work on a device once its shapes repeat, and replaying it from then on. */
#ifndef EBB_CORE_SCHEDULE_RUN_REPLAY_H
#define EBB_CORE_SCHEDULE_RUN_REPLAY_H

#include "core/schedule/run.h"

/* One run of a stage, by device. */
typedef struct ebb_replay {
    const ebb_recording *recordings[EBB_MAX_DEVICES];
    bool is_due[EBB_MAX_DEVICES]; /* to be recorded after this run */
} ebb_replay;

/* For a stage that has made its room. The result is valid until its lanes are vacated. */
ebb_replay ebb_replay_begin(const ebb_run *run, const ebb_stage *stage, const ebb_plan *plan);

/* Whether a recording covers the step, and if so what ebb_replay_step must do in its place. */
bool ebb_replay_covers(const ebb_replay *replay, const ebb_plan *plan, uint32_t at);
EBB_MUST_CHECK ebb_status ebb_replay_step(const ebb_run *run, const ebb_replay *replay,
                                          const ebb_plan *plan, uint32_t at, ebb_error *error);

/* After the stage has succeeded, and while it still holds its states: records what is due. Nothing
 * is computed, so a failure changes no result. */
void ebb_replay_end(const ebb_run *run, const ebb_replay *replay, const ebb_stage *stage,
                    const ebb_plan *plan);

#endif

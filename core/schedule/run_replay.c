#include "core/schedule/run_replay.h"

/* Recording costs several runs' launches, which a shape that comes twice by chance never repays. */
#define RUNS_BEFORE_RECORDING 3

/* Besides the arena and the weights, steps touch only the slots of the stage's imports and exports.
 */
static uint32_t address_count(const ebb_stage *stage, const ebb_plan *plan) {
    return stage->import_count + plan->export_count;
}

static void *address_at(const ebb_run *run, const ebb_stage *stage, const ebb_plan *plan,
                        uint32_t device, uint32_t index) {
    const ebb_value *value = index < stage->import_count
                                 ? stage->values[stage->imports[index]].value
                                 : plan->exports[index - stage->import_count].value;
    return value->device == run->program->devices[device] ? run->slots[value->slot].data : NULL;
}

static ebb_repeat note_run(const ebb_run *run, const ebb_stage *stage, const ebb_plan *plan,
                           uint32_t device) {
    ebb_repeat seen = {.plan = plan->serial};
    for (uint32_t i = 0; i < address_count(stage, plan); i++) {
        const uint64_t so_far[] = {seen.address_hash,
                                   (uintptr_t)address_at(run, stage, plan, device, i)};
        seen.address_hash = ebb_hash_bytes(so_far, sizeof so_far);
    }
    return ebb_lane_note_run(&run->context->scheduler->lanes, run->lanes[device], seen);
}

static bool saw_these_addresses(const ebb_recording *recording, const ebb_run *run,
                                const ebb_stage *stage, const ebb_plan *plan, uint32_t device) {
    for (uint32_t i = 0; i < address_count(stage, plan); i++) {
        if (recording->addresses[i] != address_at(run, stage, plan, device, i)) {
            return false;
        }
    }
    return true;
}

ebb_replay ebb_replay_begin(const ebb_run *run, const ebb_stage *stage, const ebb_plan *plan) {
    ebb_replay replay = {{NULL}, {false}};
    if (!run->context->replays || run->request->on_step || run->request->on_result) {
        return replay;
    }
    for (uint32_t device = 1; device < run->program->device_count; device++) {
        if (run->lanes[device]->repeats && run->arenas[device]) {
            const ebb_repeat repeat = note_run(run, stage, plan, device);
            replay.is_due[device] = !repeat.recording && repeat.runs >= RUNS_BEFORE_RECORDING;
            if (repeat.recording &&
                saw_these_addresses(repeat.recording, run, stage, plan, device)) {
                replay.recordings[device] = repeat.recording;
            }
        }
    }
    return replay;
}

bool ebb_replay_covers(const ebb_replay *replay, const ebb_plan *plan, uint32_t at) {
    const ebb_recording *recording = replay->recordings[plan->steps[at].device];
    return recording && recording->steps[at].recorded;
}

ebb_status ebb_replay_step(const ebb_run *run, const ebb_replay *replay, const ebb_plan *plan,
                           uint32_t at, ebb_error *error) {
    const ebb_planned_step *step = &plan->steps[at];
    void *piece = replay->recordings[step->device]->steps[at].piece;
    if (!piece) {
        return EBB_OK;
    }
    EBB_TRY(ebb_patience_check(&run->request->patience, error));
    const ebb_device_definition *device = &run->program->devices[step->device]->definition;
    void *stream = run->lanes[step->device]->stream;
    return ebb_step_status(
        step->node, EBB_CALL_PLUGIN(error, device->replay(device->data, stream, piece, error)),
        error);
}

/* A transfer is waited for, and a random op has a new seed in each run. */
static bool can_record(const ebb_plan *plan, uint32_t at, uint32_t device) {
    const ebb_planned_step *step = at < plan->step_count ? &plan->steps[at] : NULL;
    return step && step->device == device && !step->pipeline && step->node->kernel &&
           !ebb_node_has(step->node, EBB_SCHEMA_RANDOM);
}

/* Records the run of steps that starts at `*at`, and moves that past them. */
static ebb_status record_piece(const ebb_run *run, const ebb_plan *plan, uint32_t device,
                               ebb_recording *recording, uint32_t *at, ebb_error *error) {
    const ebb_device_definition *calls = &recording->device->definition;
    void *stream = run->lanes[device]->stream;
    ebb_recorded_step *first = &recording->steps[*at];
    EBB_TRY(EBB_CALL_PLUGIN(error, calls->begin_recording(calls->data, stream, error)));
    ebb_status status = EBB_OK;
    for (; status == EBB_OK && can_record(plan, *at, device); ++*at) {
        recording->steps[*at].recorded = true;
        status = ebb_run_call_kernel(run, &plan->steps[*at], &recording->steps[*at].state, error);
    }
    void *piece = NULL;
    EBB_TRY(EBB_CALL_PLUGIN(error, calls->end_recording(calls->data, stream, &piece, error)));
    first->piece = piece;
    return status;
}

static uint64_t bytes_beyond_its_own(const ebb_plan *plan, uint32_t device, uint64_t step_bytes) {
    uint64_t bytes = 0;
    for (uint32_t at = 0; at < plan->step_count; at++) {
        const ebb_planned_step *step = &plan->steps[at];
        if (can_record(plan, at, device)) {
            bytes += step_bytes;
            bytes += step->demand.is_first_with_key
                         ? step->demand.state_bytes + step->demand.vendor_bytes
                         : 0;
        }
    }
    return bytes;
}

/* NULL if it would be over the budget, or fails. */
static ebb_recording *record(const ebb_run *run, const ebb_stage *stage, const ebb_plan *plan,
                             uint32_t device, uint64_t budget) {
    ebb_error ignored;
    ebb_scheduler *scheduler = run->context->scheduler;
    const ebb_device *on = run->program->devices[device];
    const uint64_t beyond = bytes_beyond_its_own(plan, device, on->definition.recorded_step_bytes);
    ebb_recording *recording =
        beyond > budget ? NULL
                        : ebb_recording_create(ebb_tag_for(scheduler->tag, EBB_PURPOSE_CACHE), on,
                                               &scheduler->states, plan->step_count,
                                               address_count(stage, plan), &ignored);
    if (!recording) {
        return NULL;
    }
    recording->bytes += beyond;
    for (uint32_t i = 0; i < address_count(stage, plan); i++) {
        recording->addresses[i] = address_at(run, stage, plan, device, i);
    }
    for (uint32_t at = 0; at < plan->step_count;) {
        if (!can_record(plan, at, device)) {
            at++;
        } else if (record_piece(run, plan, device, recording, &at, &ignored) != EBB_OK) {
            ebb_recording_destroy(recording);
            return NULL;
        }
    }
    return recording;
}

void ebb_replay_end(const ebb_run *run, const ebb_replay *replay, const ebb_stage *stage,
                    const ebb_plan *plan) {
    ebb_scheduler *scheduler = run->context->scheduler;
    const uint64_t budget = scheduler->states.budget;
    for (uint32_t device = 1; device < run->program->device_count; device++) {
        if (replay->is_due[device]) {
            ebb_lane_keep_recording(&scheduler->lanes, run->lanes[device],
                                    record(run, stage, plan, device, budget), budget);
        }
    }
}

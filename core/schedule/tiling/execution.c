#include "core/schedule/tiling/execution.h"

#include "core/graph/ops/rules.h"

/* The workers share a copy in parts of this size. Carried rows can add up to gigabytes in a run. */
#define PART_BYTES ((int64_t)64 << 10)

typedef struct performance {
    ebb_walker walker; /* first, so that a pointer to it is one to this */
    const ebb_run *run;
    const ebb_planned_step *step;
    const ebb_device *device;
    void *stream;
    char *memory;
    ebb_cache_entry **states; /* by member: that of its latest call */
} performance;

static size_t record_bytes(const ebb_pipeline *pipeline) {
    return pipeline->member_count * sizeof(ebb_cache_entry *) + ebb_walk_bytes(pipeline);
}

uint64_t ebb_pipeline_record_bytes(const ebb_pipeline *pipeline) {
    return ebb_block_charge(record_bytes(pipeline));
}

static char *locate(ebb_walker *walker, uint32_t index, ebb_store store, uint64_t bytes) {
    (void)bytes;
    const performance *self = (const performance *)walker;
    const ebb_pipe *pipe = &walker->pipeline->pipes[index];
    return store == EBB_IN_WHOLE ? ebb_run_locate(self->run, &pipe->whole->address)
                                 : self->memory + pipe->stores[store].offset;
}

static void copy_part(void *argument, int64_t part, uint32_t worker) {
    (void)worker;
    const ebb_copy *rows = argument;
    const int64_t width = (int64_t)rows->row_bytes;
    int64_t left = ebb_min(PART_BYTES, (int64_t)rows->rows * width - part * PART_BYTES);
    int64_t column = part * PART_BYTES % width;
    for (uint64_t row = (uint64_t)(part * PART_BYTES / width); left > 0; row++, column = 0) {
        const int64_t bytes = ebb_min(left, width - column);
        memcpy((char *)rows->destination + row * rows->destination_pitch + column,
               (const char *)rows->source + row * rows->source_pitch + column, (size_t)bytes);
        left -= bytes;
    }
}

static ebb_status copy(ebb_walker *walker, const ebb_copy *rows, ebb_error *error) {
    const performance *self = (const performance *)walker;
    if (self->device) {
        const ebb_device_definition *calls = &self->device->definition;
        return EBB_CALL_PLUGIN(error, calls->copy(calls->data, self->stream, rows, error));
    }
    ebb_copy shared = *rows;
    const int64_t parts = ((int64_t)(rows->rows * rows->row_bytes) + PART_BYTES - 1) / PART_BYTES;
    ebb_scheduler_parallel_for(walker->context->scheduler, parts, copy_part, &shared);
    return EBB_OK;
}

/* A state may go only once the work that uses it is over. */
static ebb_status keep_state(const performance *self, uint32_t member, ebb_cache_entry *state,
                             ebb_status status, ebb_error *error) {
    ebb_cache_entry *former = self->states[member];
    self->states[member] = state;
    if (former) {
        status =
            former == state ? status : ebb_device_wait(self->device, self->stream, status, error);
        ebb_cache_release(&self->walker.context->scheduler->states, former);
    }
    return status;
}

static ebb_status call(ebb_walker *walker, uint32_t member, ebb_frame *frame, ebb_error *error) {
    const performance *self = (const performance *)walker;
    const ebb_run *run = self->run;
    EBB_TRY(ebb_patience_check(&run->request->patience, error));
    const uint64_t began = ebb_run_clock(run);
    uint64_t room[EBB_MAX_KEY_BYTES / sizeof(uint64_t) + 8] = {0};
    ebb_region region = ebb_region_in(walker->context->tag, room, sizeof room);
    ebb_demand demand;
    ebb_cache_entry *state = NULL;
    ebb_status status = ebb_step_measure(frame, walker->context, &region, &demand, error);
    if (status == EBB_OK && demand.workspace_bytes > self->step->demand.workspace_bytes) {
        ebb_error_set(error, EBB_ERROR_BACKEND,
                      "it asks for more workspace than when it was planned");
        status = ebb_step_status(frame->node, EBB_ERROR_BACKEND, error);
    }
    if (status == EBB_OK) {
        frame->step.workspace =
            demand.workspace_bytes ? self->memory + self->step->tile_bytes : NULL;
        status = ebb_run_frame(run, self->step->device, frame, &demand, &state, error);
    }
    ebb_region_free(&region);
    EBB_TRY(keep_state(self, member, state, status, error));
    ebb_run_report(run, frame->node, began);
    return EBB_OK;
}

ebb_status ebb_run_pipeline(const ebb_run *run, const ebb_plan *plan, const ebb_planned_step *step,
                            ebb_error *error) {
    const ebb_pipeline *pipeline = step->pipeline;
    ebb_context context = *run->context;
    context.lean = plan->outline.tactic.is_lean;
    performance self = {.walker = {pipeline, &context, locate, copy, call},
                        .run = run,
                        .step = step,
                        .device = run->program->devices[step->device],
                        .stream = run->lanes[step->device]->stream,
                        .memory = run->arenas[step->device] + step->workspace_offset,
                        .states =
                            ebb_allocate_zeroed(ebb_tag_for(context.tag, EBB_PURPOSE_ACTIVATIONS),
                                                1, record_bytes(pipeline), error)};
    if (!self.states) {
        return EBB_ERROR_MEMORY;
    }
    ebb_status status =
        ebb_pipeline_walk(&self.walker, self.states + pipeline->member_count, error);
    status = ebb_device_wait(self.device, self.stream, status, error);
    for (uint32_t i = 0; i < pipeline->member_count; i++) {
        if (self.states[i]) {
            ebb_cache_release(&context.scheduler->states, self.states[i]);
        }
    }
    ebb_free((void *)self.states);
    return status;
}

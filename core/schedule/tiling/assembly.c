/* Makes a pipeline of a group of jobs, and finds what it needs by walking it without data. */
#include <math.h>

#include "core/graph/ops/rules.h"
#include "core/schedule/tiling/jobs.h"

/* Beyond these, walking the rounds would take a noticeable time. Each round visits every operand,
 * and a stage's pipelines share the visits. */
#define MOST_TILES 16384
#define MOST_VISITS 8000000
#define MOST_PARTS_PER_TILE 4
/* Kernels work on rows in blocks of this many, or of a divisor of it. */
#define ROW_BLOCK 4
/* A member's tiles soon repeat, and one that looks like any of its last few is not measured. */
#define REMEMBERED_TILES 8
/* The bytes that may be carried between rounds for each that is made, at a `least_reuse` of 1. */
#define MOST_CARRIED 8

typedef struct rehearsal {
    ebb_walker walker; /* first, so that a pointer to it is one to this */
    ebb_pipeline *pipeline;
    ebb_region *region;
    ebb_demand *demand;
    struct memory {
        uint64_t looks[REMEMBERED_TILES];
        size_t count;
    } * seen; /* by member */
    bool is_sketch;
    double carried_bytes; /* into and out of the carries, in all rounds */
} rehearsal;

static void add_pipes(ebb_pipeline *pipeline, const ebb_job *job, uint32_t at) {
    const ebb_planned_step *step = job->step;
    ebb_member *member = &pipeline->members[at];
    member->first_pipe = pipeline->pipe_count;
    for (uint32_t i = 0; i < step->operand_count; i++) {
        const uint32_t index = pipeline->pipe_count++;
        ebb_pipe *pipe = &pipeline->pipes[index];
        *pipe =
            (ebb_pipe){.whole = step->operands[i], .axis = -1, .member = at, .source = EBB_ABSENT};
        pipe->stores[EBB_IN_BUFFER] = pipe->stores[EBB_IN_SCRATCH] =
            (ebb_block){.first_step = at, .last_step = at};
        if (!pipe->whole) {
            continue;
        }
        if (i >= step->input_count) {
            ebb_product *product = &job->outputs[i - step->input_count];
            pipe->source = product->pipe = index;
            pipe->is_streamed = ebb_product_is_streamed(product);
            member->is_sink |= !pipe->is_streamed;
        } else if (ebb_feed_streams(&job->inputs[i])) {
            ebb_pipe *source = &pipeline->pipes[pipe->source = job->inputs[i].source->pipe];
            source->stores[EBB_IN_BUFFER].last_step = at;
            member->reads_stream |= source->is_streamed;
        }
        pipe->axis = i < step->input_count ? ebb_job_input_axis(job, i) : job->axis;
        pipe->rows = pipe->axis < 0 ? pipe->rows : ebb_rows_of(pipe->whole, pipe->axis);
    }
    member->node = step->node;
    member->axis = job->axis;
    member->row_count =
        pipeline->pipes[member->first_pipe + (job->reduces ? 0 : step->input_count)].rows.count;
}

/* What the streamed tensors would take at their peak, if they were whole. */
static uint64_t working_bytes(const ebb_pipeline *pipeline, uint64_t *ending) {
    uint64_t alive = 0;
    uint64_t peak = 0;
    uint32_t at = 0;
    for (const ebb_pipe *pipe = pipeline->pipes; pipe < pipeline->pipes + pipeline->pipe_count;
         pipe++) {
        alive -= at < pipe->member ? ending[at++] : 0;
        if (pipe->is_streamed) {
            alive += pipe->whole->bytes;
            ending[pipe->stores[EBB_IN_BUFFER].last_step] += pipe->whole->bytes;
            peak = alive > peak ? alive : peak;
        }
    }
    return peak;
}

static int64_t most_tiles_of(const ebb_jobs *jobs) {
    return ebb_clamp(MOST_VISITS / jobs->operand_count, 2, MOST_TILES);
}

static double result_bytes(const ebb_pipeline *pipeline) {
    double bytes = 0;
    for (uint32_t i = 0; i < pipeline->pipe_count; i++) {
        bytes += pipeline->pipes[i].source == i ? (double)pipeline->pipes[i].whole->bytes : 0;
    }
    return bytes;
}

/* Each round reads all the weights, and may transform them again. */
static int64_t count_tiles(const ebb_jobs *jobs, const ebb_pipeline *pipeline, uint64_t *ending) {
    const ebb_tactic *tactic = jobs->tactic;
    double weights = 1;
    for (uint32_t i = 0; i < pipeline->pipe_count; i++) {
        const ebb_pipe *pipe = &pipeline->pipes[i];
        weights += pipe->whole && pipe->axis < 0 ? (double)pipe->whole->bytes : 0;
    }
    const double tiles = fmin(ceil((double)working_bytes(pipeline, ending) / (double)tactic->size),
                              result_bytes(pipeline) / weights / tactic->least_reuse);
    return (int64_t)fmax(2, fmin(tiles, (double)most_tiles_of(jobs)));
}

int64_t ebb_count_parts(const ebb_jobs *jobs, int64_t rows, int64_t tiles) {
    const int64_t most = ebb_min(rows, MOST_PARTS_PER_TILE * most_tiles_of(jobs));
    int64_t parts = 1;
    for (int64_t more = 2; more <= most && parts < tiles; more++) {
        parts = rows % more ? parts : more;
    }
    return parts;
}

/* A round is a whole number of the shortest member's rows if it can be, so that the rounds are
 * alike and kernels keep few states. */
static void set_pace(const ebb_jobs *jobs, ebb_job *const *members, ebb_pipeline *pipeline,
                     int64_t tiles) {
    int64_t shortest = INT64_MAX;
    for (uint32_t at = 0; at < pipeline->member_count; at++) {
        shortest = ebb_min(shortest, pipeline->members[at].row_count);
    }
    const int64_t rows = ebb_max(shortest / tiles, 1);
    pipeline->pace = rows > ROW_BLOCK ? rows - rows % ROW_BLOCK : rows;
    pipeline->course = ebb_max(shortest, tiles);
    for (uint32_t at = 0; at < pipeline->member_count; at++) {
        ebb_member *member = &pipeline->members[at];
        if (!members[at]->reduces) {
            continue;
        }
        member->part_rows = member->row_count /
                            ebb_count_parts(jobs, member->row_count, ebb_pipeline_tiles(pipeline));
        member->row_count /= member->part_rows;
        pipeline->pipes[member->first_pipe + member->node->input_count].rows.count =
            member->row_count;
    }
}

static char *note_use(ebb_walker *walker, uint32_t pipe, ebb_store store, uint64_t bytes) {
    rehearsal *self = (rehearsal *)walker;
    ebb_pipe *used = &self->pipeline->pipes[pipe];
    if (store != EBB_IN_WHOLE) {
        ebb_block *block = &used->stores[store];
        block->bytes = bytes > block->bytes ? bytes : block->bytes;
    }
    self->carried_bytes += store == EBB_IN_CARRY && used->is_streamed ? (double)bytes : 0;
    return NULL;
}

static uint64_t looks_of(const ebb_frame *frame) {
    const ebb_window *window = frame->step.window;
    uint64_t looks = window ? ebb_hash_bytes(window, sizeof *window) : 0;
    for (uint32_t i = 0; i < ebb_operand_count(frame->node); i++) {
        const ebb_operand *operand = frame->pointers[i];
        const size_t bytes = operand ? (size_t)operand->rank * sizeof(int64_t) : 0;
        const uint64_t so_far[] = {looks, bytes ? ebb_hash_bytes(operand->dims, bytes) : 0,
                                   bytes && operand->origin ? ebb_hash_bytes(operand->origin, bytes)
                                                            : 0};
        looks = ebb_hash_bytes(so_far, sizeof so_far);
    }
    return looks;
}

static ebb_status measure(ebb_walker *walker, uint32_t member, ebb_frame *frame, ebb_error *error) {
    rehearsal *self = (rehearsal *)walker;
    struct memory *seen = &self->seen[member];
    if (self->is_sketch || !frame->node->kernel->definition.measure) {
        return EBB_OK;
    }
    const uint64_t looks = looks_of(frame);
    for (size_t i = 0; i < seen->count && i < REMEMBERED_TILES; i++) {
        if (seen->looks[i] == looks) {
            return EBB_OK;
        }
    }
    seen->looks[seen->count++ % REMEMBERED_TILES] = looks;
    struct ebb_demand_list entry = {.next = self->pipeline->states};
    EBB_TRY(ebb_step_measure(frame, walker->context, self->region, &entry.demand, error));
    self->demand->has_spare_workspace |= entry.demand.has_spare_workspace;
    if (entry.demand.workspace_bytes > self->demand->workspace_bytes) {
        self->demand->workspace_bytes = entry.demand.workspace_bytes;
    }
    if (entry.demand.key &&
        !(self->pipeline->states = ebb_region_copy(self->region, &entry, sizeof entry, error))) {
        return EBB_ERROR_MEMORY;
    }
    return EBB_OK;
}

/* Buffers and scratch share memory by their lifetimes within a round. Carries outlast it. */
static ebb_status lay_out(ebb_pipeline *pipeline, ebb_region *scratch, uint64_t alignment,
                          ebb_error *error) {
    ebb_block **blocks =
        ebb_region_allocate(scratch, 2 * (size_t)pipeline->pipe_count, sizeof *blocks, error);
    if (!blocks) {
        return EBB_ERROR_MEMORY;
    }
    size_t count = 0;
    for (ebb_pipe *pipe = pipeline->pipes; pipe < pipeline->pipes + pipeline->pipe_count; pipe++) {
        for (ebb_store store = 0; store < EBB_IN_WHOLE; store++) {
            pipe->stores[store].bytes = ebb_round_up(pipe->stores[store].bytes, alignment);
            if (store != EBB_IN_CARRY && pipe->stores[store].bytes) {
                blocks[count++] = &pipe->stores[store];
            }
        }
    }
    EBB_TRY(ebb_assign_offsets(scratch->tag, blocks, count, 0, &pipeline->tile_bytes, error));
    for (ebb_pipe *pipe = pipeline->pipes; pipe < pipeline->pipes + pipeline->pipe_count; pipe++) {
        pipe->stores[EBB_IN_CARRY].offset = pipeline->tile_bytes;
        pipeline->tile_bytes += pipe->stores[EBB_IN_CARRY].bytes;
    }
    return EBB_OK;
}

/* Takes at most `*most_tiles`, and sets that to the most whose carrying would cost little, or to 0
 * if these do. */
static ebb_status rehearse(ebb_jobs *jobs, ebb_job *const *members, ebb_pipeline *pipeline,
                           ebb_planned_step *step, int64_t *most_tiles, ebb_region *scratch,
                           ebb_error *error) {
    ebb_planner *planner = jobs->planner;
    uint64_t *ending = ebb_region_allocate(scratch, pipeline->member_count, sizeof *ending, error);
    rehearsal self = {
        {pipeline, planner->context, note_use, NULL, measure},
        pipeline,
        &planner->plan->region,
        &step->demand,
        ending ? ebb_region_allocate(scratch, pipeline->member_count, sizeof *self.seen, error)
               : NULL,
        .is_sketch = jobs->tactic->is_sketch};
    void *records =
        self.seen ? ebb_region_allocate(scratch, 1, ebb_walk_bytes(pipeline), error) : NULL;
    if (!records) {
        return EBB_ERROR_MEMORY;
    }
    const int64_t tiles = ebb_min(count_tiles(jobs, pipeline, ending), *most_tiles);
    set_pace(jobs, members, pipeline, tiles);
    const ebb_device *device = planner->program->devices[step->device];
    pipeline->alignment = device ? device->definition.alignment : 1;
    EBB_TRY(ebb_pipeline_walk(&self.walker, records, error));
    const double allowed = MOST_CARRIED * result_bytes(pipeline) / jobs->tactic->least_reuse;
    *most_tiles = self.carried_bytes > 2 * allowed
                      ? (int64_t)fmax(2, (double)tiles * allowed / self.carried_bytes)
                      : 0;
    return lay_out(pipeline, scratch, device ? pipeline->alignment : EBB_HOST_ALIGNMENT, error);
}

/* To the rest of the plan it is a step that reads and writes the tensors that are whole. */
static ebb_status list_operands(const ebb_pipeline *pipeline, ebb_region *region,
                                ebb_planned_step *step, ebb_error *error) {
    if (!(step->operands =
              ebb_region_allocate(region, pipeline->pipe_count, sizeof(void *), error))) {
        return EBB_ERROR_MEMORY;
    }
    for (int outputs = 0; outputs < 2; outputs++) {
        step->input_count = step->operand_count;
        for (uint32_t i = 0; i < pipeline->pipe_count; i++) {
            const ebb_pipe *pipe = &pipeline->pipes[i];
            if (pipe->whole && !pipe->is_streamed && pipe->source == (outputs ? i : EBB_ABSENT)) {
                step->operands[step->operand_count++] = pipe->whole;
            }
        }
    }
    return EBB_OK;
}

static ebb_status assemble(ebb_jobs *jobs, ebb_job *const *members, uint32_t count,
                           int64_t *most_tiles, ebb_planned_step *out_step, ebb_error *error) {
    ebb_region *region = &jobs->planner->plan->region;
    size_t operands = 0;
    for (uint32_t at = 0; at < count; at++) {
        operands += members[at]->step->operand_count;
    }
    ebb_pipeline *pipeline = ebb_region_allocate(region, 1, sizeof *pipeline, error);
    if (!pipeline ||
        !(pipeline->members = ebb_region_allocate(region, count, sizeof(ebb_member), error)) ||
        !(pipeline->pipes = ebb_region_allocate(region, operands, sizeof(ebb_pipe), error))) {
        return EBB_ERROR_MEMORY;
    }
    pipeline->member_count = count;
    const ebb_job *largest = members[0];
    for (uint32_t at = 0; at < count; at++) {
        EBB_TRY(ebb_job_describe(jobs, members[at], region, &pipeline->members[at].whole, error));
        add_pipes(pipeline, members[at], at);
        pipeline->most_operands =
            (uint32_t)ebb_max(pipeline->most_operands, members[at]->step->operand_count);
        largest = members[at]->bytes > largest->bytes ? members[at] : largest;
    }
    *out_step = (ebb_planned_step){
        .node = largest->step->node, .pipeline = pipeline, .device = largest->step->device};
    EBB_TRY(list_operands(pipeline, region, out_step, error));
    ebb_region scratch = {.tag = jobs->planner->scratch.tag};
    const ebb_status status =
        rehearse(jobs, members, pipeline, out_step, most_tiles, &scratch, error);
    ebb_region_free(&scratch);
    out_step->tile_bytes = pipeline->tile_bytes;
    return status;
}

/* Where readers are far apart, as when a tensor is joined to its own successor, each round carries
 * much of it. The time for that would grow with the square of the input, so there are fewer. */
ebb_status ebb_jobs_assemble(ebb_jobs *jobs, ebb_job *const *members, uint32_t count,
                             ebb_planned_step *out_step, ebb_error *error) {
    int64_t most_tiles = MOST_TILES;
    EBB_TRY(assemble(jobs, members, count, &most_tiles, out_step, error));
    return most_tiles ? assemble(jobs, members, count, &most_tiles, out_step, error) : EBB_OK;
}

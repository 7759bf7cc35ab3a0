/* The rounds of a pipeline. */
#include <math.h>

#include "core/graph/ops/rules.h"
#include "core/registry/plugin_ops.h"
#include "core/schedule/tiling/pipeline.h"

/* In this round a member makes the rows from `done` to `goal`. */
typedef struct progress {
    int64_t done;
    int64_t goal;
    int64_t lead; /* the rows that it must have made for the sinks' first tile */
    ebb_window window;
} progress;

/* The first row of a streamed output that is needed in this round, and after it. */
typedef struct keeping {
    int64_t from;
    int64_t next_from;
} keeping;

typedef struct tile_shape {
    int64_t dims[EBB_MAX_RANK];
    int64_t origin[EBB_MAX_RANK];
} tile_shape;

typedef struct walk {
    ebb_walker *walker;
    const ebb_pipeline *pipeline;
    progress *members;
    keeping *kept;   /* by pipe */
    ebb_span *spans; /* by pipe: what this round's call takes or makes */
    /* Room for one member's operands. */
    ebb_span *next_spans;
    tile_shape *shapes;
    void *frame;
} walk;

/* A store that holds these rows of a pipe's tensor, densely. */
typedef struct holding {
    uint32_t pipe;
    ebb_store store;
    int64_t begin;
    int64_t end;
} holding;

ebb_rows ebb_rows_of(const ebb_planned_tensor *tensor, int32_t axis) {
    const bool channels_last = tensor->layout == EBB_LAYOUT_CHANNELS_LAST && tensor->rank > 2;
    ebb_rows rows = {1, tensor->dims[axis], ebb_dtype_bytes(tensor->dtype)};
    for (int32_t other = 0; other < tensor->rank; other++) {
        const bool is_outside =
            channels_last && (axis == 1 || other == 1) ? axis == 1 : other < axis;
        if (other != axis) {
            *(is_outside ? &rows.runs : &rows.bytes) *= (uint64_t)tensor->dims[other];
        }
    }
    return rows;
}

size_t ebb_walk_bytes(const ebb_pipeline *pipeline) {
    return pipeline->member_count * sizeof(progress) +
           pipeline->pipe_count * (sizeof(keeping) + sizeof(ebb_span)) +
           pipeline->most_operands * (sizeof(ebb_span) + sizeof(tile_shape)) +
           ebb_frame_bytes(pipeline->most_operands);
}

/* ---- How far each member goes ---- */

static void make_whole(const ebb_inference *whole, ebb_span *out_inputs, ebb_window *out_window) {
    for (uint32_t i = 0; i < whole->input_count; i++) {
        out_inputs[i] = EBB_WHOLE_SPAN;
    }
    *out_window = *whole->window;
}

ebb_cut ebb_ask_tiling_rule(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                            ebb_window *out_window) {
    make_whole(whole, out_inputs, out_window);
    const ebb_cut cut = whole->schema->tile(whole, output, out_inputs, out_window);
    if (cut == EBB_NO_CUT) {
        make_whole(whole, out_inputs, out_window);
    }
    return cut;
}

static void find_spans(const ebb_member *member, int64_t begin, int64_t end, ebb_span *out_inputs,
                       ebb_window *out_window) {
    if (!member->part_rows) {
        ebb_ask_tiling_rule(&member->whole, (ebb_span){member->axis, begin, end}, out_inputs,
                            out_window);
        return;
    }
    make_whole(&member->whole, out_inputs, out_window);
    out_inputs[0] = (ebb_span){member->axis, begin * member->part_rows, end * member->part_rows};
    if (out_window->rank && member->axis >= 2) {
        out_window->kernel[member->axis - 2] = member->part_rows;
    }
}

static double rows_in(const walk *self, const ebb_member *member, int64_t rounds) {
    return (double)rounds * (double)self->pipeline->pace * (double)member->row_count /
           (double)self->pipeline->course;
}

/* The rounds before the first fill the pipeline, so that no member has to make the whole of its
 * lead at once. */
static int64_t own_goal(const walk *self, uint32_t at, int64_t round) {
    const ebb_member *member = &self->pipeline->members[at];
    const double rows = round < 0 ? (double)self->members[at].lead + rows_in(self, member, round)
                        : member->is_sink ? rows_in(self, member, round + 1)
                                          : 0;
    return (int64_t)ceil(rows);
}

/* Tells the sources of a member what it reads in this round, and from where on after that. */
static void pull(walk *self, uint32_t at) {
    const ebb_pipeline *pipeline = self->pipeline;
    const ebb_member *member = &pipeline->members[at];
    progress *own = &self->members[at];
    ebb_span *spans = &self->spans[member->first_pipe];
    const bool advances = own->goal > own->done;
    const bool reads_later = member->reads_stream && own->goal < member->row_count;
    if (advances) {
        find_spans(member, own->done, own->goal, spans, &own->window);
    }
    if (reads_later) {
        ebb_window unused;
        find_spans(member, own->goal, own->goal + 1, self->next_spans, &unused);
    }
    for (uint32_t i = 0; i < member->node->input_count; i++) {
        const uint32_t source = pipeline->pipes[member->first_pipe + i].source;
        if (source == EBB_ABSENT) {
            continue;
        }
        progress *producer = &self->members[pipeline->pipes[source].member];
        if (advances && spans[i].begin < spans[i].end) {
            producer->goal = ebb_max(producer->goal, spans[i].end);
        }
        if (reads_later) {
            self->kept[source].next_from =
                ebb_min(self->kept[source].next_from, self->next_spans[i].begin);
        }
    }
}

static void set_goals(walk *self, int64_t round) {
    const ebb_pipeline *pipeline = self->pipeline;
    for (uint32_t i = 0; i < pipeline->pipe_count; i++) {
        self->kept[i].next_from = INT64_MAX;
    }
    for (uint32_t at = pipeline->member_count; at-- > 0;) {
        progress *own = &self->members[at];
        own->goal =
            ebb_clamp(own_goal(self, at, round), own->goal, pipeline->members[at].row_count);
        pull(self, at);
    }
}

/* Returns how many rounds come before the first. */
static int64_t find_leads(walk *self) {
    set_goals(self, 0);
    int64_t rounds = 1;
    for (uint32_t at = 0; at < self->pipeline->member_count; at++) {
        progress *own = &self->members[at];
        const double per_round = fmax(rows_in(self, &self->pipeline->members[at], 1), 1);
        rounds = ebb_max(rounds, llround((double)own->goal / per_round));
        own->lead = own->goal;
        own->goal = 0;
    }
    return rounds - 1;
}

/* ---- Moving rows ---- */

static char *address_of(const walk *self, holding held, int64_t row) {
    const ebb_rows *rows = &self->pipeline->pipes[held.pipe].rows;
    const uint64_t bytes = rows->runs * (uint64_t)(held.end - held.begin) * rows->bytes;
    char *base = self->walker->locate(self->walker, held.pipe, held.store, bytes);
    return base && bytes ? base + (uint64_t)(row - held.begin) * rows->bytes : NULL;
}

/* Copies the rows that both hold. */
static ebb_status copy_rows(const walk *self, holding to, holding from, ebb_error *error) {
    const ebb_rows *rows = &self->pipeline->pipes[to.pipe].rows;
    const int64_t begin = ebb_max(to.begin, from.begin);
    const int64_t count = ebb_min(to.end, from.end) - begin;
    if (count <= 0 || rows->runs * rows->bytes == 0) {
        return EBB_OK;
    }
    const ebb_copy copy = {.struct_size = sizeof copy,
                           .direction = EBB_COPY_ON_DEVICE,
                           .destination = address_of(self, to, begin),
                           .source = address_of(self, from, begin),
                           .row_bytes = (uint64_t)count * rows->bytes,
                           .rows = rows->runs,
                           .destination_pitch = (uint64_t)(to.end - to.begin) * rows->bytes,
                           .source_pitch = (uint64_t)(from.end - from.begin) * rows->bytes};
    return self->walker->copy ? self->walker->copy(self->walker, &copy, error) : EBB_OK;
}

static holding home_of(const walk *self, uint32_t index) {
    const ebb_pipe *pipe = &self->pipeline->pipes[index];
    const ebb_pipe *source =
        pipe->source == EBB_ABSENT ? NULL : &self->pipeline->pipes[pipe->source];
    if (source && source->is_streamed) {
        return (holding){pipe->source, EBB_IN_BUFFER, self->kept[pipe->source].from,
                         self->members[source->member].goal};
    }
    const bool is_parts = source == pipe && self->pipeline->members[pipe->member].part_rows;
    return (holding){index, is_parts ? EBB_IN_CARRY : EBB_IN_WHOLE, 0, pipe->rows.count};
}

/* Where a call has a pipe's span: at home if the rows are dense and aligned there. */
static holding place_of(const walk *self, uint32_t index) {
    const ebb_rows *rows = &self->pipeline->pipes[index].rows;
    const ebb_span span = self->spans[index];
    const holding home = home_of(self, index);
    const bool is_dense = rows->runs == 1 || span.end - span.begin == home.end - home.begin;
    return is_dense &&
                   (uint64_t)(span.begin - home.begin) * rows->bytes % self->pipeline->alignment ==
                       0
               ? home
               : (holding){index, EBB_IN_SCRATCH, span.begin, span.end};
}

/* ---- Calls ---- */

static const ebb_tensor *whole_of(const ebb_member *member, uint32_t operand) {
    const uint32_t inputs = member->node->input_count;
    return operand < inputs ? member->whole.inputs[operand]
                            : member->whole.outputs[operand - inputs];
}

/* With every operand whole. */
static ebb_frame open_frame(const walk *self, const ebb_member *member, const ebb_window *window) {
    ebb_frame frame;
    ebb_frame_init(&frame, self->frame, self->walker->context, member->node);
    frame.step.window = window->rank ? window : NULL;
    for (uint32_t i = 0; i < ebb_operand_count(member->node); i++) {
        if (whole_of(member, i)) {
            ebb_operand *operand = ebb_frame_set(&frame, i, ebb_operand_of(whole_of(member, i)));
            char *data =
                self->walker->locate(self->walker, member->first_pipe + i, EBB_IN_WHOLE, 0);
            operand->data = data ? data : operand->data;
        }
    }
    return frame;
}

/* A plugin's rule may answer anything. An empty span need not be among the rows at hand. */
static bool has_sound_span(const walk *self, uint32_t index) {
    const ebb_pipe *pipe = &self->pipeline->pipes[index];
    const ebb_span span = self->spans[index];
    if (!pipe->whole || pipe->axis < 0) {
        return !pipe->whole || span.axis < 0;
    }
    const holding home = home_of(self, index);
    return span.axis == pipe->axis &&
           (span.begin == span.end
                ? 0 <= span.begin && span.end <= pipe->rows.count
                : home.begin <= span.begin && span.begin < span.end && span.end <= home.end);
}

static ebb_status cut_operand(const walk *self, const ebb_member *member, uint32_t operand,
                              ebb_frame *frame, ebb_error *error) {
    const uint32_t index = member->first_pipe + operand;
    const ebb_span span = self->spans[index];
    ebb_operand *tile = &frame->operands[operand];
    tile_shape *shape = &self->shapes[operand];
    if (member->node->kernel->definition.reads_origins) {
        tile->extent = tile->dims;
        tile->origin = memset(shape->origin, 0, sizeof shape->origin);
        shape->origin[span.axis] = span.begin;
    }
    tile->dims = memcpy(shape->dims, tile->dims, (size_t)tile->rank * sizeof(int64_t));
    shape->dims[span.axis] = span.end - span.begin;
    const holding place = place_of(self, index);
    tile->data = span.begin == span.end ? NULL : address_of(self, place, span.begin);
    tile->constant = false;
    return place.store == EBB_IN_SCRATCH && operand < member->node->input_count
               ? copy_rows(self, place, home_of(self, index), error)
               : EBB_OK;
}

/* Makes these rows, whose inputs' spans have been found. */
static ebb_status make_rows(const walk *self, uint32_t at, int64_t begin, int64_t end,
                            ebb_error *error) {
    const ebb_member *member = &self->pipeline->members[at];
    const ebb_pipe *pipes = &self->pipeline->pipes[member->first_pipe];
    const uint32_t inputs = member->node->input_count;
    ebb_frame frame = open_frame(self, member, &self->members[at].window);
    for (uint32_t i = 0; i < ebb_operand_count(member->node); i++) {
        if (i >= inputs) {
            self->spans[member->first_pipe + i] = (ebb_span){member->axis, begin, end};
        } else if (!has_sound_span(self, member->first_pipe + i)) {
            ebb_error_set(error, EBB_ERROR_BACKEND, "its tiling rule gives a bad span of input %u",
                          i);
            return ebb_step_status(member->node, EBB_ERROR_BACKEND, error);
        }
        EBB_TRY(pipes[i].axis < 0 ? EBB_OK : cut_operand(self, member, i, &frame, error));
    }
    EBB_TRY(self->walker->call(self->walker, at, &frame, error));
    for (uint32_t i = inputs; i < ebb_operand_count(member->node); i++) {
        const uint32_t index = member->first_pipe + i;
        if (pipes[i].whole && place_of(self, index).store == EBB_IN_SCRATCH) {
            EBB_TRY(copy_rows(self, home_of(self, index), place_of(self, index), error));
        }
    }
    return EBB_OK;
}

/* The same op joins a reduction's parts. */
static ebb_status join_parts(const walk *self, uint32_t at, ebb_error *error) {
    const ebb_member *member = &self->pipeline->members[at];
    ebb_shape shape = member->whole.outputs[0]->shape;
    shape.dims[member->axis] = member->row_count;
    ebb_window window = *member->whole.window;
    memcpy(window.kernel, &shape.dims[2], (size_t)window.rank * sizeof(int64_t));
    ebb_frame frame = open_frame(self, member, &window);
    frame.operands[0].dims = shape.dims;
    frame.operands[0].data =
        address_of(self, home_of(self, member->first_pipe + member->node->input_count), 0);
    return self->walker->call(self->walker, at, &frame, error);
}

static ebb_status carry(const walk *self, uint32_t at, bool is_outward, ebb_error *error) {
    const ebb_member *member = &self->pipeline->members[at];
    const progress *own = &self->members[at];
    for (uint32_t i = member->node->input_count; i < ebb_operand_count(member->node); i++) {
        const uint32_t index = member->first_pipe + i;
        keeping *kept = &self->kept[index];
        if (!self->pipeline->pipes[index].is_streamed) {
            continue;
        }
        kept->next_from = ebb_clamp(kept->next_from, kept->from, own->goal);
        const holding buffer = home_of(self, index);
        EBB_TRY(is_outward
                    ? copy_rows(self, (holding){index, EBB_IN_CARRY, kept->next_from, own->goal},
                                buffer, error)
                    : copy_rows(self, buffer, (holding){index, EBB_IN_CARRY, kept->from, own->done},
                                error));
    }
    return EBB_OK;
}

static ebb_status take_turn(const walk *self, uint32_t at, ebb_error *error) {
    const ebb_member *member = &self->pipeline->members[at];
    progress *own = &self->members[at];
    EBB_TRY(carry(self, at, false, error));
    for (int64_t part = own->done; member->part_rows && part < own->goal; part++) {
        find_spans(member, part, part + 1, &self->spans[member->first_pipe], &own->window);
        EBB_TRY(make_rows(self, at, part, part + 1, error));
    }
    if (!member->part_rows && own->goal > own->done) {
        EBB_TRY(make_rows(self, at, own->done, own->goal, error));
    }
    own->done = own->goal;
    return carry(self, at, true, error);
}

ebb_status ebb_pipeline_walk(ebb_walker *walker, void *records, ebb_error *error) {
    const ebb_pipeline *pipeline = walker->pipeline;
    walk self = {.walker = walker, .pipeline = pipeline, .members = records};
    self.kept = (keeping *)(self.members + pipeline->member_count);
    self.spans = (ebb_span *)(self.kept + pipeline->pipe_count);
    self.next_spans = self.spans + pipeline->pipe_count;
    self.shapes = (tile_shape *)(self.next_spans + pipeline->most_operands);
    self.frame = self.shapes + pipeline->most_operands;
    for (int64_t round = -find_leads(&self); round < ebb_pipeline_tiles(pipeline); round++) {
        set_goals(&self, round);
        for (uint32_t at = 0; at < pipeline->member_count; at++) {
            EBB_TRY(take_turn(&self, at, error));
        }
        for (uint32_t i = 0; i < pipeline->pipe_count; i++) {
            self.kept[i].from = self.kept[i].next_from;
        }
    }
    for (uint32_t at = 0; at < pipeline->member_count; at++) {
        EBB_TRY(pipeline->members[at].part_rows ? join_parts(&self, at, error) : EBB_OK);
    }
    return EBB_OK;
}

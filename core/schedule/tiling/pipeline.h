/* A pipeline: steps that run depth first, a few rows at a time. Users know it as a tiled region.
 *
 * In each round every member makes the rows that its readers need next, and no row is made twice.
 * A tensor that only members read is streamed: it exists as a buffer of the rows in use, and the
 * rows that the next round needs again are carried over. The geometry of a round is worked out as
 * it comes, by the same walk when planning and when running, so a plan does not grow with them. */
#ifndef EBB_CORE_SCHEDULE_TILING_PIPELINE_H
#define EBB_CORE_SCHEDULE_TILING_PIPELINE_H

#include "core/memory/offsets.h"
#include "core/schedule/plan.h"

/* A dense tensor seen along one axis: `runs` runs, each of `count` rows of `bytes`. */
typedef struct ebb_rows {
    uint64_t runs;
    int64_t count;
    uint64_t bytes;
} ebb_rows;

ebb_rows ebb_rows_of(const ebb_planned_tensor *tensor, int32_t axis);

/* Calls the op's rule. Inputs that it does not cut are whole, and so are all if it declines. */
ebb_cut ebb_ask_tiling_rule(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                            ebb_window *out_window);

/* Where some of an operand's rows lie. All but the last are in the pipeline's own memory. */
typedef enum ebb_store {
    EBB_IN_BUFFER,  /* of a streamed output, from its member to its last reader */
    EBB_IN_SCRATCH, /* for one call, of rows that are not dense where they lie */
    EBB_IN_CARRY,   /* between rounds; or a reduction's parts */
    EBB_IN_WHOLE
} ebb_store;

typedef struct ebb_pipe {
    const ebb_planned_tensor *whole; /* NULL if the operand is absent */
    int32_t axis;                    /* -1 if every call takes all of it */
    ebb_rows rows;
    uint32_t member;
    uint32_t source; /* the output that it reads, itself if it is one, or EBB_ABSENT */
    bool is_streamed;
    ebb_block stores[EBB_IN_WHOLE];
} ebb_pipe;

typedef struct ebb_member {
    const ebb_node *node;
    ebb_inference whole;
    uint32_t first_pipe; /* its operands, inputs first */
    int32_t axis;        /* of its outputs */
    int64_t row_count;   /* of its outputs; for a reduction, its parts */
    int64_t part_rows;   /* of its input in each part, if it reduces along the axis; else 0 */
    bool is_sink;        /* it must make all its rows, whether or not members need them */
    bool reads_stream;
} ebb_member;

typedef struct ebb_pipeline {
    ebb_member *members; /* in an order in which they can run */
    uint32_t member_count;
    ebb_pipe *pipes;
    uint32_t pipe_count;
    uint32_t most_operands;
    /* A round takes each sink `pace` / `course` of its way. */
    int64_t pace;
    int64_t course;
    uint64_t alignment;
    uint64_t tile_bytes; /* its own memory. The kernels' workspace follows that. */
    struct ebb_demand_list {
        ebb_demand demand;
        struct ebb_demand_list *next;
    } * states; /* the demands that have one */
} ebb_pipeline;

static inline int64_t ebb_pipeline_tiles(const ebb_pipeline *pipeline) {
    return (pipeline->course + pipeline->pace - 1) / pipeline->pace;
}

/* Whoever walks a pipeline. */
typedef struct ebb_walker ebb_walker;
struct ebb_walker {
    const ebb_pipeline *pipeline;
    const ebb_context *context;
    /* The address of a store, of which this many bytes are about to be used. It may be NULL. */
    char *(*locate)(ebb_walker *self, uint32_t pipe, ebb_store store, uint64_t bytes);
    ebb_status (*copy)(ebb_walker *self, const ebb_copy *copy, ebb_error *error); /* optional */
    ebb_status (*call)(ebb_walker *self, uint32_t member, ebb_frame *frame, ebb_error *error);
};

/* What a walk needs for its own records. */
size_t ebb_walk_bytes(const ebb_pipeline *pipeline);
/* Takes every round. `records` are that large, and zeroed. */
EBB_MUST_CHECK ebb_status ebb_pipeline_walk(ebb_walker *walker, void *records, ebb_error *error);

#endif

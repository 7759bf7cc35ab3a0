/* A plan's steps as a graph, while the planner decides which of them run in pipelines. jobs.c
 * builds it, axes.c chooses the axis of each, levels.c groups them, and assembly.c makes the
 * pipelines. */
#ifndef EBB_CORE_SCHEDULE_TILING_JOBS_H
#define EBB_CORE_SCHEDULE_TILING_JOBS_H

#include "core/schedule/planner.h"
#include "core/schedule/tiling/pipeline.h"

typedef struct ebb_job ebb_job;

/* An output of a job. */
typedef struct ebb_product {
    ebb_job *job;
    const ebb_planned_tensor *tensor; /* NULL if it is absent */
    struct ebb_feed *readers;
    bool leaves_stage;
    uint32_t pipe; /* in its job's pipeline */
} ebb_product;

/* An input of a job. */
typedef struct ebb_feed {
    ebb_job *job;
    ebb_product *source; /* NULL unless a step of this stage makes it, or what it is a view of */
    struct ebb_feed *next_reader;
    bool can_stream; /* the two jobs agree on what a row is */
} ebb_feed;

struct ebb_job {
    const ebb_planned_step *step; /* NULL in a place that no repeat has taken */
    ebb_feed *inputs;
    ebb_product *outputs;
    uint64_t bytes;   /* of its outputs */
    uint32_t stretch; /* no large tensor is alive between one stretch and the next */

    uint32_t cuts;  /* a bit for each axis of its outputs along which it can be cut */
    int8_t *follow; /* by that axis, then by input: the input's axis, or -1 if it is needed whole */
    uint32_t deep_cuts; /* those along which the large tensors before it can be cut too */
    int32_t axis;       /* or -1 */
    bool reduces;       /* along that axis, in parts */

    uint32_t level;
    uint32_t latest_level;
    uint64_t waiting_bytes;   /* that must be kept, if it and its sources run later */
    uint64_t repeating_bytes; /* the same, if they run twice */
    uint32_t repeating_depth;
    ebb_job *group; /* its leader, or a job that leads to it */
    /* Of a leader. */
    bool is_pipeline;
    uint32_t turn;
};

typedef struct ebb_jobs {
    ebb_planner *planner;
    const ebb_tactic *tactic;
    ebb_job *at; /* each step's, followed by a place for its repeat */
    uint32_t count;
    int64_t operand_count; /* of all the steps */
} ebb_jobs;

EBB_MUST_CHECK ebb_status ebb_jobs_build(ebb_jobs *jobs, ebb_error *error);
/* Gives a job inputs that read the same sources as `feeds`, if that is not NULL, and outputs. */
EBB_MUST_CHECK ebb_status ebb_job_connect(ebb_jobs *jobs, ebb_job *job, const ebb_feed *feeds,
                                          ebb_error *error);
/* A step's finished inference, in `region`, with copies of the values that its rules read. */
EBB_MUST_CHECK ebb_status ebb_job_describe(const ebb_jobs *jobs, const ebb_job *job,
                                           ebb_region *region, ebb_inference *out_whole,
                                           ebb_error *error);

/* Sets each job's `axis` and `reduces`, and each feed's `can_stream`. */
void ebb_jobs_choose_axes(ebb_jobs *jobs);

/* Puts those that run together in groups, and lists all in the order of their turns, with each
 * pipeline's members side by side. */
EBB_MUST_CHECK ebb_status ebb_jobs_group(ebb_jobs *jobs, ebb_job ***out_order, uint32_t *out_count,
                                         ebb_error *error);

/* A mean of parts is the mean only if they are equal. Best is one for each tile or a few more, and
 * failing that as many as there can be. */
int64_t ebb_count_parts(const ebb_jobs *jobs, int64_t rows, int64_t tiles);

/* Makes one step of a pipeline's members. */
EBB_MUST_CHECK ebb_status ebb_jobs_assemble(ebb_jobs *jobs, ebb_job *const *members, uint32_t count,
                                            ebb_planned_step *out_step, ebb_error *error);

/* The axis along which a job with an axis takes that input, or -1. */
static inline int32_t ebb_job_input_axis(const ebb_job *job, uint32_t input) {
    return job->reduces ? (input == 0 ? job->axis : -1)
                        : job->follow[(uint32_t)job->axis * job->step->input_count + input];
}

static inline uint32_t ebb_job_output_count(const ebb_job *job) {
    return job->step->operand_count - job->step->input_count;
}

static inline bool ebb_product_is_large(const ebb_jobs *jobs, const ebb_product *product) {
    return product->tensor && product->tensor->bytes > jobs->tactic->size;
}

/* Once the levels are settled. */
static inline bool ebb_feed_streams(const ebb_feed *feed) {
    return feed->can_stream && feed->job->level == feed->source->job->level;
}

bool ebb_product_is_streamed(const ebb_product *product);

#endif

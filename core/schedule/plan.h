/* A plan: one stage at one set of shapes, as a list of steps whose operands and workspaces all have
 * an address. It is immutable, so runs share it. */
#ifndef EBB_CORE_SCHEDULE_PLAN_H
#define EBB_CORE_SCHEDULE_PLAN_H

#include "core/schedule/program.h"

typedef struct ebb_address {
    enum {
        EBB_AT_POINTER, /* a weight, or a value that the planner computed */
        EBB_IN_ARENA,
        EBB_IN_SLOT
    } kind;
    uint32_t index; /* of the device, or of the slot */
    union {
        void *pointer;
        uint64_t offset;
    };
} ebb_address;

typedef struct ebb_planned_tensor {
    ebb_dtype dtype;
    ebb_layout layout;
    int32_t rank;
    const int64_t *dims;
    uint64_t bytes;
    ebb_address address;
    /* The steps [begin, end) in which it is alive; none for views and for what the stage is given.
     */
    uint32_t begin;
    uint32_t end;
} ebb_planned_tensor;

/* Its type and shape, with no data. */
ebb_tensor ebb_tensor_of_planned(const ebb_planned_tensor *planned);

/* One call of a kernel, one transfer, or a whole pipeline. */
typedef struct ebb_planned_step {
    const ebb_node *node;                /* of a pipeline: the one with the largest result */
    const struct ebb_pipeline *pipeline; /* or NULL */
    const ebb_planned_tensor **operands; /* inputs first; NULL for those that are absent */
    uint32_t input_count;
    uint32_t operand_count;
    const ebb_window *window;
    uint32_t device; /* an index into the program's; for a transfer, the side that is no host */
    ebb_demand demand;
    uint64_t tile_bytes; /* a pipeline's, which lie before its workspace */
    uint64_t workspace_offset;
    uint64_t live_bytes; /* of the tensors and tiles that are alive in it */
} ebb_planned_step;

/* What it has to itself, from `workspace_offset` on. */
static inline uint64_t ebb_step_own_bytes(const ebb_planned_step *step) {
    return step->tile_bytes + step->demand.workspace_bytes;
}

/* A value that outlives the stage. Its slot is filled before the first step. */
typedef struct ebb_export {
    const ebb_value *value;
    const ebb_planned_tensor *tensor;
    enum {
        EBB_EXPORT_NEW,   /* a new buffer, which steps write to */
        EBB_EXPORT_SHARE, /* a view of a weight, or of a slot that is filled by then */
        EBB_EXPORT_COPY   /* of what the planner computed, since the plan may be dropped */
    } action;
    /* A slot whose value dies at the step that first writes this one, which can overwrite or extend
     * it; or 0. Its buffer serves in place of a new one if a run finds that nothing else holds it.
     */
    uint32_t inherits_from;
    bool is_viewed; /* by a later export */
} ebb_export;

/* How to plan. Zeroed, every step runs whole, with the workspace that it prefers. */
typedef struct ebb_tactic {
    /* Larger tensors are streamed where they can be, and a pipeline's tiles take about this much
     * together. 0 for no pipelines. */
    uint64_t size;
    double
        least_reuse; /* tiles grow until their results are this many times the weights they read */
    bool takes_longest_axis;
    bool recomputes; /* a large result, rather than keep it across a step that needs a whole axis */
    bool is_lean;
    bool is_sketch; /* no kernel is measured: it cannot run, and needs no more than one that can */
} ebb_tactic;

/* What a search for another plan needs to know of one. */
typedef struct ebb_plan_outline {
    ebb_tactic tactic;
    uint64_t whole_bytes; /* of the usual plan: what the stage would take without pipelines */
    bool is_tiled;
    /* Whether another tactic would change it. */
    bool has_spare_workspace;
    bool has_longer_axis;
    bool could_recompute;
} ebb_plan_outline;

typedef struct ebb_plan {
    ebb_cache_entry entry;
    ebb_region region; /* which the plan itself is in */
    const ebb_stage *stage;
    ebb_planned_tensor *tensors; /* parallel to the stage's values */
    ebb_planned_step *steps;
    uint32_t step_count;
    ebb_export *exports;
    uint32_t export_count;
    uint64_t arena_bytes[EBB_MAX_DEVICES];
    const ebb_planned_step *peak; /* the one with most bytes alive, workspace included; or NULL */
    const ebb_demand **states;    /* one for each of its distinct states */
    uint32_t state_count;
    uint64_t state_bytes;
    uint64_t record_bytes;   /* the most that one of its pipelines takes outside the arena */
    uint64_t planning_bytes; /* that making it took for a moment */
    bool ends_run;           /* its stage is the main graph's last */
    ebb_plan_outline outline;
    uint64_t serial; /* no other plan of the runtime has had it */
} ebb_plan;

/* Plans a stage for the tensors that it imports from `slots`. */
EBB_MUST_CHECK ebb_status ebb_plan_create(const ebb_context *context, const ebb_program *program,
                                          const ebb_stage *stage, const ebb_tensor *slots,
                                          ebb_tactic tactic, ebb_plan **out_plan, ebb_error *error);
void ebb_plan_destroy(ebb_plan *plan);

#endif

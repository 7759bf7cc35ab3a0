/* A plan in the making. plan.c finds its shapes and steps, plan_storage.c its addresses, and
 * plan_totals.c what it adds up to. In between, tiling/ may join steps into pipelines. */
#ifndef EBB_CORE_SCHEDULE_PLANNER_H
#define EBB_CORE_SCHEDULE_PLANNER_H

#include "core/memory/offsets.h"
#include "core/schedule/plan.h"

/* What the planner knows of a value beyond its ebb_planned_tensor. Views, and results computed in
 * place, share another's storage. There are thousands, so a new shape pays for every byte. */
typedef struct ebb_draft {
    void *data;              /* if the planner may read it */
    struct ebb_draft *root;  /* what it is a view of, or itself */
    struct ebb_draft *owner; /* of a root's storage: the root that it overwrites, or itself */
    bool computed;           /* by the planner */

    /* Of an owner's storage. */
    bool placed;            /* `address` is set */
    bool exported;          /* it outlives the stage */
    uint32_t inherits_from; /* as in ebb_export */
    ebb_export *export;     /* the one that allocates it */
    ebb_address address;
    ebb_block block;
} ebb_draft;

typedef struct ebb_planner {
    const ebb_context *context;
    const ebb_program *program;
    const ebb_stage *stage;
    ebb_plan *plan;
    ebb_region scratch;
    ebb_draft *drafts; /* parallel to the stage's values */
    /* Room for the operands of one node. */
    ebb_tensor *operands;
    void *frame;
} ebb_planner;

static inline bool ebb_value_leaves_stage(const ebb_stage_value *entry) {
    return entry->source == EBB_VALUE_LOCAL && entry->value->slot;
}

/* Replaces steps with pipelines, and changes the order as those need. */
EBB_MUST_CHECK ebb_status ebb_planner_tile(ebb_planner *self, const ebb_tactic *tactic,
                                           ebb_error *error);

/* Gives every tensor and workspace of the plan's steps an address, and lists the exports. */
EBB_MUST_CHECK ebb_status ebb_planner_assign_storage(ebb_planner *self, ebb_error *error);

/* Sets each step's `live_bytes`, and the plan's `peak` and states. */
EBB_MUST_CHECK ebb_status ebb_planner_add_up(ebb_planner *self, ebb_error *error);

#endif

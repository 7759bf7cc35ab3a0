/* The plans that a stage can have, in the order in which they are preferred. The order depends on
 * shapes and settings alone, so the least limit that a forecast finds in it is one that a run
 * meets.
 */
#ifndef EBB_CORE_SCHEDULE_TACTICS_H
#define EBB_CORE_SCHEDULE_TACTICS_H

#include "core/schedule/run.h"

/* A plan with room for its key, so that it takes as much whether or not it is cached. */
EBB_MUST_CHECK ebb_status ebb_plan_create_by(const ebb_run *run, const ebb_stage *stage,
                                             ebb_tactic tactic, ebb_plan **out_plan,
                                             ebb_error *error);

/* Makes the plan that the stage has where there is room: whole, or tiled if it is very large. */
EBB_MUST_CHECK ebb_status ebb_plan_create_usual(const ebb_run *run, const ebb_stage *stage,
                                                ebb_plan **out_plan, ebb_error *error);

/* A search among the others. Start it with the first five fields. */
typedef struct ebb_search {
    const ebb_run *run;
    const ebb_stage *stage;
    ebb_plan_outline usual;
    /* Is shown a sketch of each tiled plan, and says whether to make it. Those that could be the
     * smallest are made anyway. */
    bool (*wants)(struct ebb_search *search, const ebb_plan *sketch);
    /* Is shown each plan, and returns true to take it over and end the search. */
    bool (*consider)(struct ebb_search *search, ebb_plan *plan);

    bool is_over;
    bool could_recompute;
    uint64_t least_bytes; /* of the sketches */
    uint64_t least_need;  /* of the last resorts */
    /* A ring of the latest tactics that saved, and what their sketches need. */
    struct ebb_resort {
        ebb_tactic tactic;
        uint64_t need;
    } resorts[16];
    size_t resort_count;
} ebb_search;

EBB_MUST_CHECK ebb_status ebb_search_plans(ebb_search *search, ebb_error *error);

#endif

/* The optional rewrites. Each is named, can be switched off, and never computes a tensor. */
#ifndef EBB_CORE_PASSES_PASSES_H
#define EBB_CORE_PASSES_PASSES_H

#include "core/schedule/placement.h"

typedef enum ebb_pass_phase {
    EBB_PHASE_SIMPLIFY, /* on a verified graph, before placement */
    EBB_PHASE_FUSE,     /* on a placed graph, which it leaves placed */
    EBB_PHASE_PLAN      /* the planner's work for each shape: only the switch is here */
} ebb_pass_phase;

typedef struct ebb_pass {
    ebb_pass_info info;
    ebb_pass_phase phase;
    /* Rewrites one graph, and not the bodies in it. */
    ebb_status (*run)(const ebb_placer *placer, ebb_graph *graph, ebb_error *error);
} ebb_pass;

/* In the order they run; NULL past the last. There are fewer than 64. */
const ebb_pass *ebb_pass_get(size_t index);

/* Whether any pass of the phase is left on. */
bool ebb_phase_is_on(ebb_pass_phase phase, uint64_t disabled);

/* Runs a phase on a graph and its bodies, but for the passes whose bit is set in `disabled`. */
EBB_MUST_CHECK ebb_status ebb_passes_run(const ebb_placer *placer, ebb_graph *graph,
                                         ebb_pass_phase phase, uint64_t disabled, ebb_error *error);

#endif

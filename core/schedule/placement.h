/* Gives each node to the first backend, in the user's order, that accepts it. */
#ifndef EBB_CORE_SCHEDULE_PLACEMENT_H
#define EBB_CORE_SCHEDULE_PLACEMENT_H

#include "core/graph/graph.h"

typedef struct ebb_placer {
    struct ebb_plugin *const *backends; /* in order of preference */
    size_t backend_count;
    struct ebb_plugin *reference; /* the one among them that evaluates constants */
    const struct ebb_context *context;
} ebb_placer;

/* Places every node that needs a kernel, in bodies too, or fails with a list of the ops that
 * nobody takes. Folded nodes and shape arithmetic go to the reference backend. */
EBB_MUST_CHECK ebb_status ebb_place_graph(const ebb_placer *placer, ebb_graph *graph,
                                          ebb_error *error);

/* Places a verified node that would replace the placed nodes `replaced`, on a backend that the
 * user likes at least as well as each of theirs. Its `kernel` stays NULL if none accepts it. */
EBB_MUST_CHECK ebb_status ebb_place_replacement(const ebb_placer *placer, ebb_node *node,
                                                ebb_node *const *replaced, size_t replaced_count,
                                                ebb_error *error);

/* Gives a verified node to one backend, or leaves its `kernel` NULL. */
EBB_MUST_CHECK ebb_status ebb_place_on(const ebb_placer *placer, ebb_node *node,
                                       const struct ebb_plugin *backend, ebb_error *error);

/* Makes a placed node channels-last, if its schema allows that and its kernel accepts it. */
EBB_MUST_CHECK ebb_status ebb_place_channels_last(const ebb_placer *placer, ebb_node *node,
                                                  ebb_error *error);

/* Places a Reorder on `device` if a backend has one there, and on the host if not. */
EBB_MUST_CHECK ebb_status ebb_place_reorder(const ebb_placer *placer, ebb_node *node,
                                            const struct ebb_device *device, ebb_error *error);

#endif

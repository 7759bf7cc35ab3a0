/* The types and shapes of If and Loop, which come from their bodies. For the verifier. */
#ifndef EBB_CORE_GRAPH_CONTROL_H
#define EBB_CORE_GRAPH_CONTROL_H

#include "core/graph/graph.h"

/* Loop's inputs, and its body's, start with these two; the carried values follow. */
enum { EBB_LOOP_COUNT, EBB_LOOP_CONDITION, EBB_LOOP_CARRIED };

static inline uint32_t ebb_loop_carried_count(const ebb_node *loop) {
    return loop->input_count - EBB_LOOP_CARRIED - loop->capture_count;
}

/* Types a body's first two inputs. Each is a scalar, or a list of one if it was given rank 1. */
void ebb_type_loop_counters(const ebb_graph *body);

/* Verifies the bodies, and gives the node's outputs their types and what is known of their shapes.
 */
EBB_MUST_CHECK ebb_status ebb_verify_control(ebb_node *node, ebb_error *error);

/* The shape that a body's output would have had, for a loop that makes no trip: what was inferred,
 * and where that says nothing, what the file declares. Parts of it may still be unknown. */
ebb_shape ebb_expected_shape(const ebb_graph *body, uint32_t output);

#endif

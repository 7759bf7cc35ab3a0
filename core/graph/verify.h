/* Checks nodes against their schemas, and works out what can be known of their outputs. */
#ifndef EBB_CORE_GRAPH_VERIFY_H
#define EBB_CORE_GRAPH_VERIFY_H

#include "core/graph/graph.h"

/* Checks operands and attributes, fills in defaults, and infers types and shapes, in its bodies
 * too. May be repeated when more is known of the inputs. Messages name the node. */
EBB_MUST_CHECK ebb_status ebb_node_verify(ebb_node *node, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_graph_verify(ebb_graph *graph, ebb_error *error);

/* The shapes of a verified node's outputs in a run. `window` gets rank 0 if the op has none. */
EBB_MUST_CHECK ebb_status ebb_node_infer(const ebb_node *node, const ebb_tensor *const *inputs,
                                         ebb_tensor *const *outputs, ebb_window *window,
                                         ebb_error *error);

#endif

/* Settles each value's layout and device, and inserts the copies that its users need. */
#ifndef EBB_CORE_SCHEDULE_CONVERSIONS_H
#define EBB_CORE_SCHEDULE_CONVERSIONS_H

#include "core/schedule/placement.h"

/* For a placed graph and its bodies, whose inputs and outputs are plain and on the host. */
EBB_MUST_CHECK ebb_status ebb_insert_conversions(const ebb_placer *placer, ebb_graph *graph,
                                                 ebb_error *error);

/* Where a node wants an input whose values it reads: NULL for the host. */
struct ebb_device *ebb_node_input_device(const ebb_node *node, uint32_t input);

#endif

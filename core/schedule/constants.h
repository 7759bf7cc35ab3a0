/* Constants at load: folding nodes, and evaluating them when a kernel needs their values. */
#ifndef EBB_CORE_SCHEDULE_CONSTANTS_H
#define EBB_CORE_SCHEDULE_CONSTANTS_H

#include "core/schedule/placement.h"

/* Folds a verified node that is in its graph's list, and whose inputs are all constant (or, for
 * Shape and Size, of a known shape), if the reference backend takes it and its outputs' shapes
 * are known; otherwise leaves it alone. Its outputs are `constant` afterwards. Small ones that come
 * from small inputs get their `data` now and lose their producer, which is removed. For the others
 * the node is marked `folded`, and nothing is computed until the end of load. */
EBB_MUST_CHECK ebb_status ebb_node_fold(const ebb_placer *placer, ebb_node *node, ebb_error *error);

#endif

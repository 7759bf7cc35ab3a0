/* The last step of load: makes each kernel's instance, and keeps the weights that runs need.
 * Constants are read or evaluated one node at a time, and freed once all their users have packed
 * them, so that load needs little more memory than the model does afterwards. */
#ifndef EBB_CORE_SCHEDULE_PREPARE_H
#define EBB_CORE_SCHEDULE_PREPARE_H

#include "core/schedule/step.h"

typedef struct ebb_weight ebb_weight;

/* Gives every node that runs, and every graph's `result`, a binding. The weights are added to the
 * list `*weights`. Whether it fails or not, ebb_unprepare undoes it. */
EBB_MUST_CHECK ebb_status ebb_prepare(const ebb_context *context, ebb_module *module,
                                      ebb_weight **weights, ebb_error *error);
void ebb_unprepare(const ebb_module *module, const ebb_weight *weights);

#endif

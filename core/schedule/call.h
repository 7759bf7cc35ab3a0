/* The single-op path: runs one node at once, outside any plan, into buffers of its own. It serves
 * constant folding, shape arithmetic, the ops that size their outputs from data, and eager mode. */
#ifndef EBB_CORE_SCHEDULE_CALL_H
#define EBB_CORE_SCHEDULE_CALL_H

#include "core/schedule/step.h"

typedef struct ebb_call {
    const ebb_context *context;
    const ebb_node *node;     /* a view or a node with a kernel; it needs no binding */
    const ebb_tensor *inputs; /* one for each of the node's; those that are absent are ignored */
    uint32_t spent_inputs;    /* bit i: the caller is done with input i, so it may be overwritten */
    ebb_purpose purpose;      /* of the outputs */
    ebb_pool *pool;           /* on the kernel's device, for outputs and workspace; or NULL */
    void *stream;
    uint64_t random_seed;
} ebb_call;

/* Fills in one tensor for each of the node's outputs; the caller releases their buffers. A view's
 * output shares its input's data. Nothing is pending on the stream when it returns. */
EBB_MUST_CHECK ebb_status ebb_call_run(const ebb_call *call, ebb_tensor *outputs, ebb_error *error);

/* Whether `output` may be given the memory of the node's input `index`, which holds `input`. */
bool ebb_may_overwrite(const ebb_node *node, uint32_t index, const ebb_tensor *input,
                       const ebb_tensor *output);

#endif

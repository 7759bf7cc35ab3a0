/* The lifetime planner: gives blocks offsets so that those alive together do not overlap. */
#ifndef EBB_CORE_MEMORY_OFFSETS_H
#define EBB_CORE_MEMORY_OFFSETS_H

#include "core/memory/gate.h"

typedef struct ebb_block {
    uint64_t bytes;      /* a multiple of the alignment wanted */
    uint32_t first_step; /* alive in both of these */
    uint32_t last_step;
    uint64_t offset;
    bool may_borrow; /* it may lie in the loan */
} ebb_block;

/* `blocks` are in order of their first step. Offsets below `loan_bytes` stand for memory that is
 * lent from elsewhere, and the arena's begin there; no block lies in both. `*out_bytes` is the size
 * of the arena. */
EBB_MUST_CHECK ebb_status ebb_assign_offsets(ebb_tag tag, ebb_block *const *blocks, size_t count,
                                             uint64_t loan_bytes, uint64_t *out_bytes,
                                             ebb_error *error);

#endif

/* The lifetime planner: gives blocks offsets so that those alive together do not overlap. */
#ifndef EBB_CORE_MEMORY_OFFSETS_H
#define EBB_CORE_MEMORY_OFFSETS_H

#include "core/memory/gate.h"

typedef struct ebb_block {
    uint64_t bytes;      /* a multiple of the alignment wanted */
    uint32_t first_step; /* alive in both of these */
    uint32_t last_step;
    uint64_t offset;
} ebb_block;

/* `blocks` are in order of their first step. `*out_bytes` is the size of the arena they need. */
EBB_MUST_CHECK ebb_status ebb_assign_offsets(ebb_tag tag, ebb_block *const *blocks, size_t count,
                                             uint64_t *out_bytes, ebb_error *error);

#endif

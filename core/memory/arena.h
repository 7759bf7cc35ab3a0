/* The memory that a plan's offsets point into: reserved address space, backed as far as needed. */
#ifndef EBB_CORE_MEMORY_ARENA_H
#define EBB_CORE_MEMORY_ARENA_H

#include "core/memory/device.h"

/* Starts with only `device` (never NULL) and `tag` set. One thread uses it at a time, and changes
 * it only while no work is pending in it. */
typedef struct ebb_arena {
    const ebb_device *device;
    ebb_tag tag;
    char *base;
    uint64_t reserved;
    uint64_t committed;
} ebb_arena;

/* Makes the first `bytes` usable. The contents, and `base`, may change. */
EBB_MUST_CHECK ebb_status ebb_arena_commit(ebb_arena *arena, uint64_t bytes, ebb_error *error);

/* What it holds when it is asked for this much. */
uint64_t ebb_arena_size(const ebb_arena *arena, uint64_t bytes);

/* Gives back what lies past the first `bytes`, which work may be using meanwhile, and returns how
 * much that was. A device that cannot page gives back all or nothing. */
uint64_t ebb_arena_shrink(ebb_arena *arena, uint64_t bytes);

/* Gives everything back, and leaves it usable. */
void ebb_arena_release(ebb_arena *arena);

#endif

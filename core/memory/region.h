/* Many small blocks with one lifetime, freed together. Not thread-safe. */
#ifndef EBB_CORE_MEMORY_REGION_H
#define EBB_CORE_MEMORY_REGION_H

#include "core/memory/gate.h"

/* Starts as (ebb_region){.tag = tag}. */
typedef struct ebb_region {
    ebb_tag tag;
    struct ebb_region_chunk *chunks;
    char *next;
    size_t room;
    size_t total_bytes; /* as charged */
} ebb_region;

/* One that allocates nothing until it has used up the caller's zeroed room. */
static inline ebb_region ebb_region_in(ebb_tag tag, uint64_t *room, size_t bytes) {
    return (ebb_region){.tag = tag, .next = (char *)room, .room = bytes};
}

/* Zeroed, aligned to 8 bytes, and not NULL for a count of 0. NULL means EBB_ERROR_MEMORY. */
void *ebb_region_allocate(ebb_region *region, size_t count, size_t size, ebb_error *error);
/* A copy followed by a zero byte, so it serves for strings too. */
void *ebb_region_copy(ebb_region *region, const void *bytes, size_t size, ebb_error *error);
char *ebb_region_string(ebb_region *region, const char *string, ebb_error *error);
/* Leaves it empty and usable. */
void ebb_region_free(ebb_region *region);

#endif

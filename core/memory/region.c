#include "core/memory/region.h"

#include "core/base/checked.h"
#include "core/memory/poison.h"

#define LEAST_CHUNK_BYTES ((size_t)1 << 10)
#define MOST_CHUNK_BYTES ((size_t)1 << 20)
#define GUARD_BYTES (EBB_ADDRESS_SANITIZER ? 8 : 0)

struct ebb_region_chunk {
    struct ebb_region_chunk *next;
    uint64_t blocks[];
};

/* Chunks grow with the region, so that neither small nor large regions waste much. */
static bool add_chunk(ebb_region *region, size_t least, ebb_error *error) {
    size_t bytes = region->total_bytes / 4;
    bytes = bytes < LEAST_CHUNK_BYTES ? LEAST_CHUNK_BYTES : bytes;
    bytes = bytes > MOST_CHUNK_BYTES ? MOST_CHUNK_BYTES : bytes;
    bytes = bytes < least ? least : bytes;
    struct ebb_region_chunk *chunk =
        ebb_allocate_zeroed(region->tag, 1, sizeof *chunk + bytes, error);
    if (!chunk) {
        return false;
    }
    chunk->next = region->chunks;
    region->chunks = chunk;
    region->next = (char *)chunk->blocks;
    region->room = bytes;
    region->total_bytes += ebb_block_charge(sizeof *chunk + bytes);
    ebb_poison(region->next, bytes, true);
    return true;
}

void *ebb_region_allocate(ebb_region *region, size_t count, size_t size, ebb_error *error) {
    const size_t bytes = ebb_array_bytes(count, size);
    if (bytes > EBB_MAX_BYTES) {
        return ebb_allocate(region->tag, bytes, error); /* which refuses it */
    }
    const size_t taken = ebb_round_up(bytes ? bytes : 1, sizeof(uint64_t)) + GUARD_BYTES;
    if (taken > region->room && !add_chunk(region, taken, error)) {
        return NULL;
    }
    char *block = region->next;
    region->next += taken;
    region->room -= taken;
    ebb_poison(block, bytes, false);
    return block;
}

void *ebb_region_copy(ebb_region *region, const void *bytes, size_t size, ebb_error *error) {
    void *copy = ebb_region_allocate(region, 1, size == SIZE_MAX ? size : size + 1, error);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *ebb_region_string(ebb_region *region, const char *string, ebb_error *error) {
    return ebb_region_copy(region, string, strlen(string), error);
}

void ebb_region_free(ebb_region *region) {
    while (region->chunks) {
        struct ebb_region_chunk *chunk = region->chunks;
        region->chunks = chunk->next;
        ebb_free(chunk);
    }
    *region = (ebb_region){.tag = region->tag};
}

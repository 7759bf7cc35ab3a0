#include "core/memory/arena.h"

#include "core/base/checked.h"

/* Address space is reserved with room to grow, so that growing keeps the pages already touched. */
#define LEAST_RESERVED_BYTES ((uint64_t)64 << 20)

/* Backs the arena up to `bytes`, for which the ledger has been charged. */
static ebb_status back(ebb_arena *arena, uint64_t bytes, ebb_error *error) {
    const ebb_device_definition *device = &arena->device->definition;
    void *address = NULL;
    if (!device->reserve) {
        EBB_TRY(EBB_CALL_PLUGIN(error, device->allocate(device->data, bytes, &address, error)));
        arena->base = address;
        arena->reserved = bytes;
        return EBB_OK;
    }
    if (!arena->base) {
        const uint64_t room = ebb_round_up(2 * bytes + LEAST_RESERVED_BYTES, device->granularity);
        EBB_TRY(EBB_CALL_PLUGIN(error, device->reserve(device->data, room, &address, error)));
        arena->base = address;
        arena->reserved = room;
    }
    return EBB_CALL_PLUGIN(error, device->commit(device->data, arena->base + arena->committed,
                                                 bytes - arena->committed, error));
}

uint64_t ebb_arena_size(const ebb_arena *arena, uint64_t bytes) {
    const ebb_device_definition *device = &arena->device->definition;
    return ebb_round_up(bytes, device->reserve ? device->granularity : device->alignment);
}

ebb_status ebb_arena_commit(ebb_arena *arena, uint64_t bytes, ebb_error *error) {
    if (bytes <= arena->committed) {
        return EBB_OK;
    }
    bytes = ebb_arena_size(arena, bytes);
    if (bytes > arena->reserved) {
        ebb_arena_release(arena);
    }
    const uint64_t more = bytes - arena->committed;
    EBB_TRY(ebb_ledger_charge(&arena->tag, more, error));
    ebb_status status = back(arena, bytes, error);
    if (ebb_device_make_way(&arena->tag, more, status)) {
        status = back(arena, bytes, error);
    }
    if (status != EBB_OK) {
        ebb_ledger_refund(&arena->tag, more);
        return status;
    }
    arena->committed = bytes;
    return EBB_OK;
}

uint64_t ebb_arena_shrink(ebb_arena *arena, uint64_t bytes) {
    const ebb_device_definition *device = &arena->device->definition;
    bytes = ebb_arena_size(arena, bytes);
    if (bytes >= arena->committed || (bytes && !device->reserve)) {
        return 0;
    }
    const uint64_t freed = arena->committed - bytes;
    if (device->reserve) {
        device->decommit(device->data, arena->base + bytes, freed);
    } else {
        device->release(device->data, arena->base, arena->reserved);
        arena->base = NULL;
        arena->reserved = 0;
    }
    arena->committed = bytes;
    ebb_ledger_refund(&arena->tag, freed);
    return freed;
}

void ebb_arena_release(ebb_arena *arena) {
    const ebb_device_definition *device = &arena->device->definition;
    ebb_arena_shrink(arena, 0);
    if (arena->base) {
        device->unreserve(device->data, arena->base, arena->reserved);
    }
    arena->base = NULL;
    arena->reserved = 0;
}

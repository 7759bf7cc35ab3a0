/* The allocation gate: the only code in the library and its plugins that calls malloc or mmap.
 * Large blocks are mapped, so that freeing them lowers resident memory at once. */
#ifndef EBB_CORE_MEMORY_GATE_H
#define EBB_CORE_MEMORY_GATE_H

#include "core/memory/ledger.h"
#include "ebb/plugin.h"

#define EBB_HOST_ALIGNMENT 64

/* These return NULL with `error` filled in; return EBB_ERROR_MEMORY then. */
void *ebb_allocate(ebb_tag tag, size_t bytes, ebb_error *error);
void *ebb_allocate_zeroed(ebb_tag tag, size_t count, size_t size, ebb_error *error);
void ebb_free(void *block); /* NULL is allowed */

/* A large block can grow without a copy, and is charged only for what it gains. It may move. NULL
 * leaves it as it was, with `error` filled in. */
bool ebb_block_can_grow(const void *block);
void *ebb_block_grow(void *block, size_t bytes, ebb_error *error);

/* What the ledger is charged for a block of this size. */
size_t ebb_block_charge(size_t bytes);

/* Asks the C library to give its free heap pages to the system, after many small blocks, ours or a
 * backend's library's, were freed. */
void ebb_return_free_heap(void);

/* Takes a block out of the ledger, for the caller to keep beyond the runtime's life. */
void ebb_disown(void *block);

/* The host as a device: address space for arenas. It has no streams. */
ebb_device_definition ebb_host_device(void);

/* Zeros that take no memory until they are written. The caller charges the pages that it writes. */
void *ebb_map_blank(size_t bytes, ebb_error *error);
void ebb_unmap_blank(void *mapping, size_t bytes);

#endif

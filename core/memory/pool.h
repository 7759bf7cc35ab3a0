/* Buffers that are kept for reuse when they are released. A pool ebbs as an arena does: what has
 * lain idle for a while is freed. Thread-safe. */
#ifndef EBB_CORE_MEMORY_POOL_H
#define EBB_CORE_MEMORY_POOL_H

#include <sys/types.h>

#include "core/memory/device.h"

/* Use is recorded in windows of half the release time, so pages go after 1 to 1.5 times it. */
#define EBB_USE_WINDOWS 3

#define EBB_POOL_CLASSES 144

typedef struct ebb_pool {
    ebb_tag tag;
    ebb_device *device;
    /* Called when it begins to have idle buffers, to get ebb_pool_age called until it has none. If
     * this is NULL it keeps none. */
    void (*on_idle)(void *context);
    void *context;
    struct ebb_pool *next; /* for whoever ages it */

    _Atomic pid_t lock;
    bool is_watched;
    uint64_t lent_bytes;
    uint64_t most_lent_bytes;
    size_t newest;
    struct ebb_pool_window {
        uint64_t bytes;
        ebb_buffer *idle[EBB_POOL_CLASSES];
    } windows[EBB_USE_WINDOWS]; /* by when their buffers came back */
} ebb_pool;

/* As ebb_buffer_create, but it may be up to an eighth larger. Release it before the pool ends. */
ebb_buffer *ebb_pool_take(ebb_pool *pool, size_t bytes, ebb_error *error);
/* For ebb_buffer_release. */
void ebb_pool_put(ebb_buffer *buffer);

/* Opens a new window, frees what came back in the oldest, and says whether any is still idle. */
bool ebb_pool_age(ebb_pool *pool);
/* Frees all that is idle, and returns the bytes that it was charged. */
uint64_t ebb_pool_trim(ebb_pool *pool);

#endif

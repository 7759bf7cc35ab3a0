/* The ebb_allocator that plugins are given. It remembers what it gave, and takes it all back. */
#ifndef EBB_CORE_MEMORY_SCOPE_H
#define EBB_CORE_MEMORY_SCOPE_H

#include <pthread.h>

#include "core/memory/device.h"

typedef struct ebb_scope {
    ebb_allocator allocator; /* first, so that a pointer to it is one to the scope */
    ebb_tag tag;
    ebb_device *device;
    pthread_mutex_t lock;
    ebb_buffer *buffers;
} ebb_scope;

void ebb_scope_init(ebb_scope *scope, ebb_tag tag, ebb_device *device);
/* Returns the bytes that were still out. */
uint64_t ebb_scope_destroy(ebb_scope *scope);

#endif

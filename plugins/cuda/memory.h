/* The card's memory. With virtual memory management it is mapped a page at a time: into the ranges
 * that the core reserves for arenas, and into a heap for weights and other single tensors. Without,
 * it comes from cuMemAlloc. Thread-safe. */
#ifndef EBB_PLUGINS_CUDA_MEMORY_H
#define EBB_PLUGINS_CUDA_MEMORY_H

#include <pthread.h>
#include <stdatomic.h>

#include "plugins/cuda/context.h"

typedef struct cuda_memory {
    const cuda_context *context;
    uint64_t total_bytes;
    uint64_t page_bytes; /* 0 without virtual memory management */

    pthread_mutex_t lock; /* for the rest */
    uint64_t given_bytes; /* to the core */

    /* A page of the heap is mapped while it has users: the blocks that touch it, and the cursor. */
    CUdeviceptr heap;
    uint64_t page_count;
    uint32_t *users;
    uint64_t blocks;
    uint64_t cursor; /* where the next small block goes */
    uint64_t room;   /* from there to the end of its page; 0 if the cursor is in none */

    _Atomic uint64_t measured_at; /* the second in which the overhead last was; 0 if it changed */
} cuda_memory;

/* These two are called during a visit. Close it even if opening fails. */
EBB_MUST_CHECK ebb_status cuda_memory_open(cuda_memory *memory, const cuda_context *context,
                                           ebb_error *error);
void cuda_memory_close(cuda_memory *memory);

/* Fills in the device's functions for memory. Their `data` must point to a struct that starts with
 * the cuda_memory. */
void cuda_memory_describe(const cuda_memory *memory, ebb_device_definition *device);

/* The driver or a library may have taken or freed memory by itself. */
static inline void cuda_overhead_changed(cuda_memory *memory) {
    memory->measured_at = 0;
}

/* During a visit: tells the core what is in use on the card beyond what it was given, if that has
 * changed or a second has passed. */
void cuda_measure_overhead(cuda_memory *memory);

#endif

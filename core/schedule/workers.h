/* The worker threads. Any number of callers may hand them loops at once; each caller works on its
 * own loop too, so it finishes even if no worker is free, or none is running. */
#ifndef EBB_CORE_SCHEDULE_WORKERS_H
#define EBB_CORE_SCHEDULE_WORKERS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "ebb/plugin.h"

#define EBB_MAX_THREADS 1024

typedef struct ebb_workers {
    uint32_t count; /* with the caller, who is worker 0 */
    uint32_t running;
    _Atomic uint32_t numbered; /* how many have taken their index */
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    struct ebb_loop *loops;
    _Atomic uint64_t posts; /* changes with each new loop, and on stopping */
    _Atomic uint32_t sleeping_callers;
    bool stopping;
    pthread_t threads[EBB_MAX_THREADS];
} ebb_workers;

/* Starts no thread. A forked child calls it again, to forget the parent's threads and locks. */
void ebb_workers_init(ebb_workers *workers, uint32_t count);
void ebb_workers_destroy(ebb_workers *workers);

/* Starts those that are not running. If the system refuses some, loops run on the others. */
void ebb_workers_start(ebb_workers *workers);
void ebb_workers_stop(ebb_workers *workers);

void ebb_workers_run(ebb_workers *workers, int64_t count, ebb_task task, void *argument);

#endif

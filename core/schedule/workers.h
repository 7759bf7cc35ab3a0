/* The worker threads. Any number of callers may hand them loops at once; each caller works on its
 * own loop too, so it finishes even if no worker is free, or none is running. */
#ifndef EBB_CORE_SCHEDULE_WORKERS_H
#define EBB_CORE_SCHEDULE_WORKERS_H

#include <pthread.h>

#include "core/memory/gate.h"

#define EBB_MAX_THREADS 1024

typedef struct ebb_workers {
    uint32_t count; /* with the caller, who is worker 0 */
    uint32_t running;
    struct ebb_worker *threads;
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    struct ebb_job *jobs;
    _Atomic uint64_t posts; /* changes with each new job, and on stopping */
    _Atomic uint32_t sleeping_callers;
    bool stopping;
} ebb_workers;

/* Starts no thread. */
void ebb_workers_init(ebb_workers *workers, uint32_t count);
void ebb_workers_destroy(ebb_workers *workers);

/* If the system refuses some threads, loops run on those that it gave. */
EBB_MUST_CHECK ebb_status ebb_workers_start(ebb_workers *workers, ebb_tag tag, ebb_error *error);
void ebb_workers_stop(ebb_workers *workers);
/* In a forked child: forgets the parent's threads and locks, and leaves it stopped. */
void ebb_workers_abandon(ebb_workers *workers);

void ebb_workers_run(ebb_workers *workers, int64_t count, ebb_task task, void *argument);

#endif

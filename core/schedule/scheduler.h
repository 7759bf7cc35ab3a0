/* What a runtime's models share in order to run: threads, lanes and kernels' per-shape states.
 * Thread-safe. It is stamped with the process id, and a forked child rebuilds it on first use. */
#ifndef EBB_CORE_SCHEDULE_SCHEDULER_H
#define EBB_CORE_SCHEDULE_SCHEDULER_H

#include <sys/types.h>

#include "core/memory/arena.h"
#include "core/memory/cache.h"
#include "core/registry/plugin.h"
#include "core/schedule/workers.h"

/* What one run has to itself on one device. */
typedef struct ebb_lane {
    ebb_arena arena;
    void *stream;
    void *scratch; /* host memory for the run's own records */
    size_t scratch_bytes;
    struct ebb_lane *next;
} ebb_lane;

typedef struct ebb_scheduler {
    ebb_tag tag;
    ebb_device *host;
    _Atomic pid_t process; /* negated while a child is rebuilding */
    pthread_mutex_t lock;
    size_t models;
    ebb_lane *idle_lanes;
    ebb_workers workers;
    ebb_cache states;
} ebb_scheduler;

/* What running a kernel for one model needs. */
typedef struct ebb_context {
    ebb_scheduler *scheduler;
    ebb_tag tag;
    uint64_t workspace_limit; /* for any one kernel; 0: none */
} ebb_context;

void ebb_scheduler_init(ebb_scheduler *scheduler, ebb_tag tag, ebb_device *host, uint32_t threads,
                        uint64_t state_budget);
void ebb_scheduler_destroy(ebb_scheduler *scheduler);

/* Each model enters once and leaves once. Threads, lanes and states last only while one is in. */
EBB_MUST_CHECK ebb_status ebb_scheduler_enter(ebb_scheduler *scheduler, ebb_error *error);
void ebb_scheduler_leave(ebb_scheduler *scheduler);

/* Drops what is kept for a plugin that no model uses any more. */
void ebb_scheduler_forget(ebb_scheduler *scheduler, const ebb_plugin *plugin);

/* For ebb_plugin_services. */
void ebb_scheduler_parallel_for(void *scheduler, int64_t count, ebb_task task, void *argument);

/* A lane on the device. Return it with no work pending on its stream. */
EBB_MUST_CHECK ebb_status ebb_lane_lease(ebb_scheduler *scheduler, ebb_device *device,
                                         ebb_lane **out_lane, ebb_error *error);
void ebb_lane_return(ebb_scheduler *scheduler, ebb_lane *lane);
/* Makes `lane->scratch` at least this large. */
EBB_MUST_CHECK ebb_status ebb_lane_reserve_scratch(const ebb_scheduler *scheduler, ebb_lane *lane,
                                                   size_t bytes, ebb_error *error);

#endif

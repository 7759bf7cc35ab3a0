/* What a runtime's models share in order to run: threads, lanes, caches and the line for memory.
 * Thread-safe. It is stamped with the process id, and a forked child rebuilds it on first use. */
#ifndef EBB_CORE_SCHEDULE_SCHEDULER_H
#define EBB_CORE_SCHEDULE_SCHEDULER_H

#include <sys/types.h>

#include "core/memory/cache.h"
#include "core/registry/plugin.h"
#include "core/schedule/lanes.h"
#include "core/schedule/line.h"
#include "core/schedule/workers.h"

typedef struct ebb_scheduler_config {
    uint32_t threads;
    uint64_t state_cache_bytes;
    uint64_t release_after; /* as in ebb_lanes */
} ebb_scheduler_config;

typedef struct ebb_scheduler {
    ebb_tag tag;
    _Atomic pid_t process; /* negated while a child is rebuilding */
    pthread_mutex_t lock;  /* for `models`, and for starting and stopping threads */
    size_t models;
    _Atomic bool threads_started;
    ebb_lanes lanes;
    ebb_line line;
    ebb_cache states; /* owned by plugins */
    ebb_cache plans;  /* owned by models' accounts; each model adds to the budget */
    _Atomic uint64_t plans_made;
    ebb_workers workers;
} ebb_scheduler;

/* What running a kernel for one model needs. */
typedef struct ebb_context {
    ebb_scheduler *scheduler;
    ebb_tag tag;
    uint64_t workspace_limit; /* for any one kernel; 0: none */
    bool lean;                /* each kernel gets the least workspace that it can do with */
    bool tiles;               /* a stage may run in pieces */
    bool replays;             /* stages that repeat, on devices that can record them */
} ebb_context;

/* It also becomes what makes way in the tag's ledger. */
void ebb_scheduler_init(ebb_scheduler *scheduler, ebb_tag tag, ebb_device *host,
                        const ebb_scheduler_config *config);
void ebb_scheduler_destroy(ebb_scheduler *scheduler);

/* Each model, and each eager session, enters once and leaves once. Threads, lanes and states last
 * only while one is in. */
void ebb_scheduler_enter(ebb_scheduler *scheduler);
void ebb_scheduler_leave(ebb_scheduler *scheduler);

/* Takes a turn in the runtime's line, as all must do that allocate while runs may be going on. */
EBB_MUST_CHECK ebb_status ebb_scheduler_take_turn(ebb_scheduler *scheduler,
                                                  const ebb_patience *patience, ebb_attempt attempt,
                                                  void *argument, ebb_error *error);

/* A run calls this before it leases a lane, so that a forked child gets threads of its own. */
void ebb_scheduler_resume(ebb_scheduler *scheduler);

/* For one who has entered: makes an empty pool, which ebbs with the arenas until it is closed. */
void ebb_scheduler_open_pool(ebb_scheduler *scheduler, ebb_pool *pool, ebb_tag tag,
                             ebb_device *device);
void ebb_scheduler_close_pool(ebb_scheduler *scheduler, ebb_pool *pool);

/* Gives back unoccupied pages, and with `caches` all else that can be rebuilt. Returns the bytes.
 */
uint64_t ebb_scheduler_trim(ebb_scheduler *scheduler, bool caches);

/* Drops what is kept for a plugin that no model uses any more. */
void ebb_scheduler_forget(ebb_scheduler *scheduler, const ebb_plugin *plugin);

/* For ebb_plugin_services. */
void ebb_scheduler_parallel_for(void *scheduler, int64_t count, ebb_task task, void *argument);

#endif

#include "core/schedule/scheduler.h"

#include <sched.h>
#include <unistd.h>

/* The child has none of the parent's threads, and those may have held their own locks. Every other
 * lock is held only within a call. */
static void notice_fork(ebb_scheduler *scheduler) {
    const pid_t self = getpid();
    for (pid_t owner; (owner = atomic_load(&scheduler->process)) != self; sched_yield()) {
        if (owner != -self && atomic_compare_exchange_strong(&scheduler->process, &owner, -self)) {
            ebb_workers_init(&scheduler->workers, scheduler->workers.count);
            ebb_lanes_abandon(&scheduler->lanes);
            scheduler->threads_started = false;
            atomic_store(&scheduler->process, self);
        }
    }
}

static uint64_t drop_caches(ebb_scheduler *scheduler) {
    return ebb_cache_drop(&scheduler->plans, NULL) + ebb_cache_drop(&scheduler->states, NULL);
}

/* Cheapest first. Caches are dear to rebuild, so they go only if that can be enough. */
static void make_way(void *context, const ebb_account *account, uint64_t shortfall) {
    ebb_scheduler *scheduler = context;
    if (account->of_model) {
        ebb_cache_drop(&scheduler->plans, account);
        return;
    }
    notice_fork(scheduler);
    uint64_t freed = ebb_lanes_trim(&scheduler->lanes, account);
    if (freed < shortfall && account == scheduler->tag.device) {
        freed += ebb_lanes_drop(&scheduler->lanes, NULL);
    }
    if (freed < shortfall && shortfall - freed <= account->by_purpose[EBB_PURPOSE_CACHE]) {
        drop_caches(scheduler);
    }
}

void ebb_scheduler_init(ebb_scheduler *scheduler, ebb_tag tag, ebb_device *host,
                        const ebb_scheduler_config *config) {
    *scheduler = (ebb_scheduler){.tag = tag, .process = getpid()};
    pthread_mutex_init(&scheduler->lock, NULL);
    ebb_lanes_init(&scheduler->lanes, tag, host, config->release_after);
    ebb_line_init(&scheduler->line, EBB_REFUSED_BY_DEVICE);
    ebb_cache_init(&scheduler->states, config->state_cache_bytes);
    ebb_cache_init(&scheduler->plans, 0);
    ebb_workers_init(&scheduler->workers, config->threads);
    tag.ledger->make_way = make_way;
    tag.ledger->context = scheduler;
}

void ebb_scheduler_destroy(ebb_scheduler *scheduler) {
    notice_fork(scheduler);
    scheduler->tag.ledger->make_way = NULL;
    ebb_workers_destroy(&scheduler->workers);
    ebb_cache_destroy(&scheduler->plans);
    ebb_cache_destroy(&scheduler->states);
    ebb_line_destroy(&scheduler->line);
    ebb_lanes_destroy(&scheduler->lanes);
    pthread_mutex_destroy(&scheduler->lock);
}

ebb_status ebb_scheduler_take_turn(ebb_scheduler *scheduler, const ebb_patience *patience,
                                   ebb_attempt attempt, void *argument, ebb_error *error) {
    notice_fork(scheduler);
    return ebb_line_take_turn(&scheduler->line, patience, attempt, argument, error);
}

void ebb_scheduler_resume(ebb_scheduler *scheduler) {
    notice_fork(scheduler);
    if (!scheduler->threads_started) {
        pthread_mutex_lock(&scheduler->lock);
        ebb_workers_start(&scheduler->workers);
        ebb_lanes_start(&scheduler->lanes);
        scheduler->threads_started = true;
        pthread_mutex_unlock(&scheduler->lock);
    }
}

void ebb_scheduler_enter(ebb_scheduler *scheduler) {
    pthread_mutex_lock(&scheduler->lock);
    scheduler->models++;
    pthread_mutex_unlock(&scheduler->lock);
    ebb_scheduler_resume(scheduler);
}

void ebb_scheduler_leave(ebb_scheduler *scheduler) {
    notice_fork(scheduler);
    ebb_lanes_forget_recordings(&scheduler->lanes); /* other models soon make theirs again */
    pthread_mutex_lock(&scheduler->lock);
    if (--scheduler->models == 0) {
        scheduler->threads_started = false;
        ebb_workers_stop(&scheduler->workers);
        ebb_lanes_stop(&scheduler->lanes);
        drop_caches(scheduler);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static void watch_pool(void *scheduler) {
    ebb_scheduler_resume(scheduler);
    ebb_lanes_wake(&((ebb_scheduler *)scheduler)->lanes);
}

void ebb_scheduler_open_pool(ebb_scheduler *scheduler, ebb_pool *pool, ebb_tag tag,
                             ebb_device *device) {
    notice_fork(scheduler);
    *pool = (ebb_pool){.tag = tag,
                       .device = device,
                       .on_idle = scheduler->lanes.release_after ? watch_pool : NULL,
                       .context = scheduler};
    ebb_lanes_add_pool(&scheduler->lanes, pool);
}

void ebb_scheduler_close_pool(ebb_scheduler *scheduler, ebb_pool *pool) {
    notice_fork(scheduler);
    ebb_lanes_remove_pool(&scheduler->lanes, pool);
    ebb_pool_trim(pool);
}

uint64_t ebb_scheduler_trim(ebb_scheduler *scheduler, bool caches) {
    notice_fork(scheduler);
    uint64_t freed = ebb_lanes_trim(&scheduler->lanes, NULL);
    if (caches) {
        freed += ebb_lanes_drop(&scheduler->lanes, NULL) + drop_caches(scheduler);
        ebb_return_free_heap();
    }
    return freed;
}

void ebb_scheduler_forget(ebb_scheduler *scheduler, const ebb_plugin *plugin) {
    notice_fork(scheduler);
    ebb_lanes_drop(&scheduler->lanes, &plugin->account);
    ebb_cache_drop(&scheduler->states, plugin);
}

void ebb_scheduler_parallel_for(void *scheduler, int64_t count, ebb_task task, void *argument) {
    if (count > 1) { /* a system call would be much of a small op's time */
        notice_fork(scheduler);
    }
    ebb_workers_run(&((ebb_scheduler *)scheduler)->workers, count, task, argument);
}

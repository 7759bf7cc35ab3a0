#include "core/schedule/scheduler.h"

#include <sched.h>
#include <unistd.h>

static void free_lane(ebb_lane *lane) {
    ebb_free(lane->scratch);
    ebb_free(lane);
}

static void destroy_lane(ebb_lane *lane) {
    const ebb_device_definition *device = &lane->arena.device->definition;
    ebb_arena_release(&lane->arena);
    if (device->destroy_stream) {
        device->destroy_stream(device->data, lane->stream);
    }
    free_lane(lane);
}

/* The child has none of the parent's threads, and those may have held any of these locks. It lets
 * go of its copy of the host arenas; a device's memory and streams are the parent's to release. */
static void rebuild_in_child(ebb_scheduler *scheduler) {
    pthread_mutex_init(&scheduler->lock, NULL);
    ebb_workers_abandon(&scheduler->workers);
    while (scheduler->idle_lanes) {
        ebb_lane *lane = scheduler->idle_lanes;
        scheduler->idle_lanes = lane->next;
        if (lane->arena.device == scheduler->host) {
            destroy_lane(lane);
        } else {
            ebb_ledger_refund(&lane->arena.tag, lane->arena.committed);
            free_lane(lane);
        }
    }
}

static void notice_fork(ebb_scheduler *scheduler) {
    const pid_t self = getpid();
    for (pid_t owner; (owner = atomic_load(&scheduler->process)) != self; sched_yield()) {
        if (owner != -self && atomic_compare_exchange_strong(&scheduler->process, &owner, -self)) {
            rebuild_in_child(scheduler);
            atomic_store(&scheduler->process, self);
        }
    }
}

static void lock(ebb_scheduler *scheduler) {
    notice_fork(scheduler);
    pthread_mutex_lock(&scheduler->lock);
}

/* Destroys the idle lanes on a plugin's devices, or all of them. Called with the lock held. */
static void drop_lanes(ebb_scheduler *scheduler, const ebb_plugin *plugin) {
    for (ebb_lane **link = &scheduler->idle_lanes; *link;) {
        ebb_lane *lane = *link;
        if (!plugin || lane->arena.device->plugin == &plugin->account) {
            *link = lane->next;
            destroy_lane(lane);
        } else {
            link = &lane->next;
        }
    }
}

void ebb_scheduler_init(ebb_scheduler *scheduler, ebb_tag tag, ebb_device *host, uint32_t threads,
                        uint64_t state_budget) {
    *scheduler = (ebb_scheduler){.tag = tag, .host = host, .process = getpid()};
    pthread_mutex_init(&scheduler->lock, NULL);
    ebb_workers_init(&scheduler->workers, threads);
    ebb_cache_init(&scheduler->states, state_budget);
}

void ebb_scheduler_destroy(ebb_scheduler *scheduler) {
    notice_fork(scheduler);
    drop_lanes(scheduler, NULL);
    ebb_cache_destroy(&scheduler->states);
    ebb_workers_destroy(&scheduler->workers);
    pthread_mutex_destroy(&scheduler->lock);
}

ebb_status ebb_scheduler_enter(ebb_scheduler *scheduler, ebb_error *error) {
    lock(scheduler);
    const ebb_status status = ebb_workers_start(&scheduler->workers, scheduler->tag, error);
    scheduler->models += status == EBB_OK;
    pthread_mutex_unlock(&scheduler->lock);
    return status;
}

void ebb_scheduler_leave(ebb_scheduler *scheduler) {
    lock(scheduler);
    if (--scheduler->models == 0) {
        ebb_workers_stop(&scheduler->workers);
        drop_lanes(scheduler, NULL);
        ebb_cache_drop(&scheduler->states, NULL);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

void ebb_scheduler_forget(ebb_scheduler *scheduler, const ebb_plugin *plugin) {
    lock(scheduler);
    drop_lanes(scheduler, plugin);
    ebb_cache_drop(&scheduler->states, plugin);
    pthread_mutex_unlock(&scheduler->lock);
}

void ebb_scheduler_parallel_for(void *scheduler, int64_t count, ebb_task task, void *argument) {
    ebb_workers_run(&((ebb_scheduler *)scheduler)->workers, count, task, argument);
}

static ebb_status create_lane(const ebb_scheduler *scheduler, ebb_device *device,
                              ebb_lane **out_lane, ebb_error *error) {
    ebb_lane *lane = ebb_allocate_zeroed(scheduler->tag, 1, sizeof *lane, error);
    if (!lane) {
        return EBB_ERROR_MEMORY;
    }
    lane->arena.device = device;
    lane->arena.tag = ebb_tag_on(ebb_tag_for(scheduler->tag, EBB_PURPOSE_ACTIVATIONS), device);
    const ebb_device_definition *calls = &device->definition;
    const ebb_status status =
        calls->create_stream
            ? EBB_CALL_PLUGIN(error, calls->create_stream(calls->data, &lane->stream, error))
            : EBB_OK;
    if (status != EBB_OK) {
        free_lane(lane);
        return status;
    }
    *out_lane = lane;
    return EBB_OK;
}

ebb_status ebb_lane_lease(ebb_scheduler *scheduler, ebb_device *device, ebb_lane **out_lane,
                          ebb_error *error) {
    device = device ? device : scheduler->host;
    *out_lane = NULL;
    lock(scheduler);
    /* The workers are running already, unless this is a forked child. */
    const ebb_status status = ebb_workers_start(&scheduler->workers, scheduler->tag, error);
    for (ebb_lane **link = &scheduler->idle_lanes; *link && status == EBB_OK;
         link = &(*link)->next) {
        if ((*link)->arena.device == device) {
            *out_lane = *link;
            *link = (*link)->next;
            break;
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    return status != EBB_OK || *out_lane ? status : create_lane(scheduler, device, out_lane, error);
}

void ebb_lane_return(ebb_scheduler *scheduler, ebb_lane *lane) {
    pthread_mutex_lock(&scheduler->lock);
    lane->next = scheduler->idle_lanes;
    scheduler->idle_lanes = lane;
    pthread_mutex_unlock(&scheduler->lock);
}

ebb_status ebb_lane_reserve_scratch(const ebb_scheduler *scheduler, ebb_lane *lane, size_t bytes,
                                    ebb_error *error) {
    if (bytes > lane->scratch_bytes) {
        ebb_free(lane->scratch);
        lane->scratch = ebb_allocate(scheduler->tag, bytes, error);
        lane->scratch_bytes = lane->scratch ? bytes : 0;
    }
    return lane->scratch ? EBB_OK : EBB_ERROR_MEMORY;
}

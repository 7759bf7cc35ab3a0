#include "core/schedule/lanes.h"

#include "core/base/system.h"

#define GROWING UINT64_MAX /* as `occupied`: the lessee is changing the arena, without the lock */
#define SHORTEST_WINDOW_NANOSECONDS 1000000U
#define RUNS_AFTER_FAILED_RECORDING 100

static uint64_t free_lane(ebb_lane *lane) {
    const uint64_t bytes = ebb_block_charge(sizeof *lane) +
                           (lane->scratch ? ebb_block_charge(lane->scratch_bytes) : 0) +
                           (lane->repeats ? ebb_block_charge(sizeof *lane->repeats) : 0);
    ebb_free(lane->repeats);
    ebb_free(lane->scratch);
    ebb_free(lane);
    return bytes;
}

static uint64_t destroy_lane(ebb_lane *lane) {
    const ebb_device_definition *device = &lane->arena.device->definition;
    const uint64_t held = ebb_repeats_forget(lane->repeats, 0) + lane->arena.committed;
    ebb_arena_release(&lane->arena);
    if (device->destroy_stream) {
        device->destroy_stream(device->data, lane->stream);
    }
    return held + free_lane(lane);
}

static uint64_t shrink(ebb_lane *lane, uint64_t kept) {
    if (lane->occupied == GROWING) {
        return 0;
    }
    kept = kept > lane->occupied ? kept : lane->occupied;
    const uint64_t recordings = ebb_repeats_forget(lane->repeats, kept);
    return recordings + ebb_arena_shrink(&lane->arena, kept);
}

/* Opens a new window, gives back what none of the others used, and says whether pages are left. */
static bool age(ebb_lanes *lanes) {
    bool pages_left = false;
    for (ebb_lane *lane = lanes->first; lane; lane = lane->next) {
        uint64_t kept = 0;
        for (size_t i = EBB_USE_WINDOWS - 1; i > 0; i--) {
            lane->most_used[i] = lane->most_used[i - 1];
            kept = lane->most_used[i] > kept ? lane->most_used[i] : kept;
        }
        lane->most_used[0] = 0;
        shrink(lane, kept);
        pages_left |= lane->occupied || lane->arena.committed;
    }
    for (ebb_pool *pool = lanes->pools; pool; pool = pool->next) {
        pages_left |= ebb_pool_age(pool);
    }
    return pages_left;
}

static void wake_releaser(ebb_lanes *lanes) {
    if (lanes->releaser_state == EBB_RELEASER_ASLEEP) {
        lanes->releaser_state = EBB_RELEASER_TICKING;
        pthread_cond_signal(&lanes->wake);
    }
}

static void *release_as_pages_age(void *argument) {
    ebb_lanes *lanes = argument;
    const uint64_t window =
        lanes->release_after / (EBB_USE_WINDOWS - 1) + SHORTEST_WINDOW_NANOSECONDS;
    uint64_t window_end = EBB_NEVER;
    pthread_mutex_lock(&lanes->lock);
    while (lanes->releaser_state != EBB_RELEASER_STOPPING) {
        const uint64_t now = ebb_now_nanoseconds();
        if (now >= window_end) {
            lanes->releaser_state = age(lanes) ? EBB_RELEASER_TICKING : EBB_RELEASER_ASLEEP;
            window_end = EBB_NEVER;
        }
        if (window_end == EBB_NEVER && lanes->releaser_state == EBB_RELEASER_TICKING) {
            window_end = now + window;
        }
        ebb_condition_wait(&lanes->wake, &lanes->lock, window_end);
    }
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

void ebb_lanes_init(ebb_lanes *lanes, ebb_tag tag, ebb_device *host, uint64_t release_after) {
    *lanes = (ebb_lanes){.tag = tag, .host = host, .release_after = release_after};
    pthread_mutex_init(&lanes->lock, NULL);
    ebb_condition_init(&lanes->wake);
}

void ebb_lanes_destroy(ebb_lanes *lanes) {
    ebb_lanes_stop(lanes);
    pthread_cond_destroy(&lanes->wake);
    pthread_mutex_destroy(&lanes->lock);
}

/* The parent's releaser may have been halfway through a refund. But between calls only arenas are
 * charged for activations, so the right figures follow from the other purposes. */
static void write_off_arenas(ebb_account *account) {
    if (account) {
        account->by_purpose[EBB_PURPOSE_ACTIVATIONS] = 0;
        account->current = 0;
        for (size_t purpose = 0; purpose < EBB_MAX_PURPOSES; purpose++) {
            account->current += account->by_purpose[purpose];
        }
    }
}

/* It unmaps its copy of the host's arenas. A device's memory and streams are the parent's. */
void ebb_lanes_abandon(ebb_lanes *lanes) {
    while (lanes->first) {
        ebb_lane *lane = lanes->first;
        const ebb_tag tag = lane->arena.tag;
        lanes->first = lane->next;
        if (lane->arena.device == lanes->host) {
            ebb_arena_release(&lane->arena);
        }
        ebb_repeats_abandon(lane->repeats);
        free_lane(lane);
        write_off_arenas(tag.device);
        write_off_arenas(tag.plugin);
        write_off_arenas(&tag.ledger->total);
    }
    ebb_pool *pools = lanes->pools;
    ebb_lanes_init(lanes, lanes->tag, lanes->host, lanes->release_after);
    lanes->pools = pools;
}

void ebb_lanes_start(ebb_lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    if (lanes->releaser_state == EBB_RELEASER_ABSENT && lanes->release_after != 0 &&
        lanes->release_after != EBB_NEVER &&
        ebb_thread_start(&lanes->releaser, "ebb-release", release_as_pages_age, lanes)) {
        lanes->releaser_state = lanes->pools ? EBB_RELEASER_TICKING : EBB_RELEASER_ASLEEP;
    }
    pthread_mutex_unlock(&lanes->lock);
}

void ebb_lanes_stop(ebb_lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    if (lanes->releaser_state != EBB_RELEASER_ABSENT) {
        lanes->releaser_state = EBB_RELEASER_STOPPING;
        pthread_cond_signal(&lanes->wake);
        pthread_mutex_unlock(&lanes->lock);
        pthread_join(lanes->releaser, NULL);
        pthread_mutex_lock(&lanes->lock);
        lanes->releaser_state = EBB_RELEASER_ABSENT;
    }
    pthread_mutex_unlock(&lanes->lock);
    ebb_lanes_drop(lanes, NULL);
}

void ebb_lanes_add_pool(ebb_lanes *lanes, ebb_pool *pool) {
    pthread_mutex_lock(&lanes->lock);
    pool->next = lanes->pools;
    lanes->pools = pool;
    pthread_mutex_unlock(&lanes->lock);
}

void ebb_lanes_remove_pool(ebb_lanes *lanes, const ebb_pool *pool) {
    pthread_mutex_lock(&lanes->lock);
    ebb_pool **link = &lanes->pools;
    while (*link != pool) {
        link = &(*link)->next;
    }
    *link = pool->next;
    pthread_mutex_unlock(&lanes->lock);
}

void ebb_lanes_wake(ebb_lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    wake_releaser(lanes);
    pthread_mutex_unlock(&lanes->lock);
}

uint64_t ebb_lanes_trim(ebb_lanes *lanes, const ebb_account *device) {
    uint64_t freed = 0;
    pthread_mutex_lock(&lanes->lock);
    for (ebb_lane *lane = lanes->first; lane; lane = lane->next) {
        const bool is_chosen = !device || lane->arena.tag.device == device;
        if (is_chosen || device == lanes->tag.device) { /* their records are the host's */
            freed += ebb_repeats_forget(lane->repeats, 0);
        }
        freed += is_chosen ? shrink(lane, 0) : 0;
    }
    for (ebb_pool *pool = lanes->pools; pool; pool = pool->next) {
        if (!device || ebb_tag_on(pool->tag, pool->device).device == device) {
            freed += ebb_pool_trim(pool);
        }
    }
    pthread_mutex_unlock(&lanes->lock);
    return freed;
}

void ebb_lanes_forget_recordings(ebb_lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    for (ebb_lane *lane = lanes->first; lane; lane = lane->next) {
        ebb_repeats_forget(lane->repeats, 0);
    }
    pthread_mutex_unlock(&lanes->lock);
}

uint64_t ebb_lanes_drop(ebb_lanes *lanes, const ebb_account *plugin) {
    uint64_t freed = 0;
    pthread_mutex_lock(&lanes->lock);
    for (ebb_lane **link = &lanes->first; *link;) {
        ebb_lane *lane = *link;
        if (!lane->leased && (!plugin || lane->arena.device->plugin == plugin)) {
            *link = lane->next;
            freed += destroy_lane(lane);
        } else {
            link = &lane->next;
        }
    }
    pthread_mutex_unlock(&lanes->lock);
    return freed;
}

static ebb_status create_lane(ebb_lanes *lanes, ebb_device *device, ebb_lane **out_lane,
                              ebb_error *error) {
    ebb_lane *lane = ebb_allocate_zeroed(lanes->tag, 1, sizeof *lane, error);
    if (!lane) {
        return EBB_ERROR_MEMORY;
    }
    lane->leased = true;
    lane->arena.device = device;
    lane->arena.tag = ebb_tag_on(ebb_tag_for(lanes->tag, EBB_PURPOSE_ACTIVATIONS), device);
    const ebb_device_definition *calls = &device->definition;
    if (calls->begin_recording &&
        !(lane->repeats = ebb_allocate_zeroed(lanes->tag, 1, sizeof *lane->repeats, error))) {
        free_lane(lane);
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status =
        calls->create_stream
            ? EBB_CALL_PLUGIN(error, calls->create_stream(calls->data, &lane->stream, error))
            : EBB_OK;
    if (status != EBB_OK) {
        free_lane(lane);
        return status;
    }
    pthread_mutex_lock(&lanes->lock);
    lane->next = lanes->first;
    lanes->first = *out_lane = lane;
    pthread_mutex_unlock(&lanes->lock);
    return EBB_OK;
}

ebb_status ebb_lane_lease(ebb_lanes *lanes, ebb_device *device, ebb_lane **out_lane,
                          ebb_error *error) {
    device = device ? device : lanes->host;
    pthread_mutex_lock(&lanes->lock);
    ebb_lane *lane = lanes->first;
    while (lane && (lane->leased || lane->arena.device != device)) {
        lane = lane->next;
    }
    if (lane) {
        lane->leased = true;
    }
    pthread_mutex_unlock(&lanes->lock);
    *out_lane = lane;
    return lane ? EBB_OK : create_lane(lanes, device, out_lane, error);
}

void ebb_lane_return(ebb_lanes *lanes, ebb_lane *lane) {
    pthread_mutex_lock(&lanes->lock);
    if (lanes->releaser_state == EBB_RELEASER_ABSENT && lanes->release_after != EBB_NEVER) {
        shrink(lane, 0); /* as asked, or because the system refused the thread */
    }
    ebb_lane **link = &lanes->first;
    while (*link != lane) {
        link = &(*link)->next;
    }
    *link = lane->next;
    lane->next = lanes->first;
    lanes->first = lane;
    lane->leased = false;
    pthread_mutex_unlock(&lanes->lock);
}

ebb_status ebb_lane_occupy(ebb_lanes *lanes, ebb_lane *lane, uint64_t bytes, ebb_error *error) {
    ebb_status status = EBB_OK;
    pthread_mutex_lock(&lanes->lock);
    /* An arena that cannot page holds its largest run's size for as long as it is in use, so it is
     * made again once no run of that size has been seen for a while. */
    uint64_t recent = bytes;
    for (size_t i = 0; i < EBB_USE_WINDOWS; i++) {
        recent = lane->most_used[i] > recent ? lane->most_used[i] : recent;
    }
    if (!lane->arena.device->definition.reserve &&
        lane->arena.committed > ebb_arena_size(&lane->arena, recent)) {
        shrink(lane, 0);
    }
    if (bytes > lane->arena.reserved) {
        ebb_repeats_forget(lane->repeats, 0); /* the arena is about to move */
    }
    if (bytes > lane->arena.committed) {
        lane->occupied = GROWING; /* growing may have to make way, which takes the lock */
        pthread_mutex_unlock(&lanes->lock);
        status = ebb_arena_commit(&lane->arena, bytes, error);
        pthread_mutex_lock(&lanes->lock);
    }
    lane->occupied = status == EBB_OK ? bytes : 0;
    if (lane->occupied) {
        wake_releaser(lanes);
    }
    pthread_mutex_unlock(&lanes->lock);
    return status;
}

void ebb_lane_vacate(ebb_lanes *lanes, ebb_lane *lane) {
    pthread_mutex_lock(&lanes->lock);
    lane->most_used[0] = lane->occupied > lane->most_used[0] ? lane->occupied : lane->most_used[0];
    lane->occupied = 0;
    if (lane->repeats) {
        lane->repeats->first_in_use = false;
    }
    pthread_mutex_unlock(&lanes->lock);
}

ebb_repeat ebb_lane_note_run(ebb_lanes *lanes, ebb_lane *lane, ebb_repeat seen) {
    pthread_mutex_lock(&lanes->lock);
    seen.arena_bytes = lane->occupied;
    ebb_repeats_note(lane->repeats, seen);
    seen = lane->repeats->at[0];
    pthread_mutex_unlock(&lanes->lock);
    return seen;
}

void ebb_lane_keep_recording(ebb_lanes *lanes, ebb_lane *lane, ebb_recording *recording,
                             uint64_t budget) {
    pthread_mutex_lock(&lanes->lock);
    if (recording) {
        ebb_repeats_keep(lane->repeats, recording, budget);
    } else {
        lane->repeats->at[0].runs = -RUNS_AFTER_FAILED_RECORDING;
    }
    pthread_mutex_unlock(&lanes->lock);
}

ebb_status ebb_lane_reserve_scratch(const ebb_lanes *lanes, ebb_lane *lane, size_t bytes,
                                    ebb_error *error) {
    if (bytes > lane->scratch_bytes) {
        ebb_free(lane->scratch);
        lane->scratch = ebb_allocate(lanes->tag, bytes, error);
        lane->scratch_bytes = lane->scratch ? bytes : 0;
    }
    return lane->scratch ? EBB_OK : EBB_ERROR_MEMORY;
}

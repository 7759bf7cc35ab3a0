/* Lanes: what one run has to itself on one device. Their arenas ebb: pages that are not in use can
 * be taken from any lane at any time, leased or not. Thread-safe. */
#ifndef EBB_CORE_SCHEDULE_LANES_H
#define EBB_CORE_SCHEDULE_LANES_H

#include <pthread.h>

#include "core/memory/arena.h"
#include "core/memory/pool.h"
#include "core/schedule/recordings.h"

#define EBB_NEVER UINT64_MAX

typedef struct ebb_lane {
    void *stream;
    void *scratch; /* host memory for the run's own records */
    size_t scratch_bytes;

    /* Guarded by the lock. While any of the arena is occupied, the lessee may read its `base`. */
    ebb_arena arena;
    bool leased;
    uint64_t occupied;
    uint64_t most_used[EBB_USE_WINDOWS]; /* newest first */
    ebb_repeats *repeats;                /* NULL if the device cannot record */
    struct ebb_lane *next;
} ebb_lane;

typedef struct ebb_lanes {
    ebb_tag tag;
    ebb_device *host;
    uint64_t release_after; /* nanoseconds, or EBB_NEVER */
    pthread_mutex_t lock;
    ebb_lane *first; /* the most recently returned comes first, so that the others can ebb */
    ebb_pool *pools; /* which are aged and trimmed with the arenas */

    /* The thread that gives pages back as they age. It sleeps for good while there are none. */
    pthread_t releaser;
    pthread_cond_t wake;
    enum {
        EBB_RELEASER_ABSENT,
        EBB_RELEASER_ASLEEP,
        EBB_RELEASER_TICKING,
        EBB_RELEASER_STOPPING
    } releaser_state;
} ebb_lanes;

void ebb_lanes_init(ebb_lanes *lanes, ebb_tag tag, ebb_device *host, uint64_t release_after);
void ebb_lanes_destroy(ebb_lanes *lanes);
/* In a forked child: forgets the parent's thread, lock and lanes. */
void ebb_lanes_abandon(ebb_lanes *lanes);

/* Start and stop the releaser; not at the same time as each other. Stopping drops idle lanes. */
void ebb_lanes_start(ebb_lanes *lanes);
void ebb_lanes_stop(ebb_lanes *lanes);

void ebb_lanes_add_pool(ebb_lanes *lanes, ebb_pool *pool);
void ebb_lanes_remove_pool(ebb_lanes *lanes, const ebb_pool *pool);
/* Tells the releaser that a pool has something to age. */
void ebb_lanes_wake(ebb_lanes *lanes);

/* Each returns the bytes that it freed. The first gives back unoccupied pages, and idle recordings
 * and pooled buffers, on the device with that account or on all. The second destroys idle lanes, on
 * a plugin's devices or on all. */
uint64_t ebb_lanes_trim(ebb_lanes *lanes, const ebb_account *device);
uint64_t ebb_lanes_drop(ebb_lanes *lanes, const ebb_account *plugin);

/* Destroys the recordings that no run is using. */
void ebb_lanes_forget_recordings(ebb_lanes *lanes);

/* A lane on the device. Return it vacated, with no work pending on its stream. */
EBB_MUST_CHECK ebb_status ebb_lane_lease(ebb_lanes *lanes, ebb_device *device, ebb_lane **out_lane,
                                         ebb_error *error);
void ebb_lane_return(ebb_lanes *lanes, ebb_lane *lane);

/* Makes the first `bytes` of the arena usable, until the lane is vacated. */
EBB_MUST_CHECK ebb_status ebb_lane_occupy(ebb_lanes *lanes, ebb_lane *lane, uint64_t bytes,
                                          ebb_error *error);
void ebb_lane_vacate(ebb_lanes *lanes, ebb_lane *lane);

/* For an occupied lane that has `repeats`: counts a run of a plan, and returns its entry as it is
 * now. Its recording is valid until the lane is vacated. */
ebb_repeat ebb_lane_note_run(ebb_lanes *lanes, ebb_lane *lane, ebb_repeat seen);
/* Gives that entry a recording; or if it is NULL, makes it wait long for another try. */
void ebb_lane_keep_recording(ebb_lanes *lanes, ebb_lane *lane, ebb_recording *recording,
                             uint64_t budget);

/* Makes `lane->scratch` at least this large. */
EBB_MUST_CHECK ebb_status ebb_lane_reserve_scratch(const ebb_lanes *lanes, ebb_lane *lane,
                                                   size_t bytes, ebb_error *error);

#endif

/* What a lane remembers of the plans that it has followed: how often, and for those that repeat,
 * the device's recording of their work. A recording holds addresses in the lane's arena, so it goes
 * when any of its pages do. Nothing here locks. */
#ifndef EBB_CORE_SCHEDULE_RECORDINGS_H
#define EBB_CORE_SCHEDULE_RECORDINGS_H

#include "core/memory/cache.h"
#include "core/memory/device.h"

#define EBB_REMEMBERED_PLANS 64

typedef struct ebb_recorded_step {
    bool recorded;
    void *piece;            /* the device's, if a run of recorded steps starts here */
    ebb_cache_entry *state; /* held, since the recording may point into it */
} ebb_recorded_step;

typedef struct ebb_recording {
    const ebb_device *device;
    ebb_cache *states;
    uint64_t bytes; /* against the budget: its own, the device's and its states' */
    size_t block_bytes;
    uint32_t step_count;
    void **addresses; /* that it saw outside the arena */
    ebb_recorded_step steps[];
} ebb_recording;

/* With no step recorded yet. NULL means `error->status`. */
ebb_recording *ebb_recording_create(ebb_tag tag, const ebb_device *device, ebb_cache *states,
                                    uint32_t step_count, uint32_t address_count, ebb_error *error);
/* Returns the bytes that it had in the ledger. NULL is allowed. */
uint64_t ebb_recording_destroy(ebb_recording *recording);

/* A plan at one set of addresses. */
typedef struct ebb_repeat {
    uint64_t plan; /* its serial; 0 if this place is free */
    uint64_t address_hash;
    uint64_t arena_bytes;
    int32_t runs; /* without a recording; set back after one has failed */
    ebb_recording *recording;
} ebb_repeat;

typedef struct ebb_repeats {
    ebb_repeat at[EBB_REMEMBERED_PLANS]; /* the most recent first */
    bool first_in_use;
} ebb_repeats;

/* Counts a run, and makes its entry the first, and in use. */
void ebb_repeats_note(ebb_repeats *repeats, ebb_repeat seen);

/* Gives the first entry its recording, and drops the oldest others that are over the budget. */
void ebb_repeats_keep(ebb_repeats *repeats, ebb_recording *recording, uint64_t budget);

/* Forgets the entries that are not in use and need more than this much of the arena. Returns the
 * bytes that they had in the ledger. `repeats` may be NULL. */
uint64_t ebb_repeats_forget(ebb_repeats *repeats, uint64_t arena_bytes);

/* In a forked child, where the device's part of each is the parent's. */
void ebb_repeats_abandon(ebb_repeats *repeats);

#endif

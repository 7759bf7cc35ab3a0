#include "plugins/ref/parallel.h"

#include <stdatomic.h>

typedef struct sharing {
    ref_items *items;
    void *job;
    int64_t count;
    int64_t per_task;
} sharing;

static void run_task(void *argument, int64_t index, uint32_t worker) {
    (void)worker;
    const sharing *shared = argument;
    int64_t begin = index * shared->per_task;
    shared->items(shared->job, begin, ebb_min(begin + shared->per_task, shared->count));
}

void ref_parallel(const ebb_step *step, int64_t count, int64_t cost, ref_items *items, void *job) {
    int64_t per_task = ebb_divide_up(REF_TASK_ELEMENTS, ebb_max(cost, 1));
    if (step->worker_count > 1 && count >= 2 * per_task) {
        sharing shared = {items, job, count, per_task};
        step->host->parallel_for(step->host, ebb_divide_up(count, per_task), run_task, &shared);
    } else if (count > 0) {
        items(job, 0, count);
    }
}

/* ---- With scratch memory ---- */

typedef struct slot_sharing {
    const ref_slotted *items;
    const void *job;
    char *workspace;
    atomic_int_fast64_t next_item;
} slot_sharing;

/* Slots start on cache lines of their own. */
static uint64_t slot_pitch(const ref_slotted *items) {
    return (items->slot_bytes / 64 + 1) * 64;
}

static int64_t useful_slots(const ebb_step *step, const ref_slotted *items) {
    bool worth_sharing = (double)items->count * items->cost >= 2 * REF_TASK_ELEMENTS;
    return worth_sharing ? ebb_clamp(step->worker_count, 1, items->count) : 1;
}

static void work_in_slot(void *argument, int64_t slot, uint32_t worker) {
    (void)worker;
    slot_sharing *shared = argument;
    const ref_slotted *items = shared->items;
    for (int64_t item = shared->next_item++; item < items->count; item = shared->next_item++) {
        items->run(shared->job, item, shared->workspace + slot * slot_pitch(items));
    }
}

void ref_slotted_measure(const ebb_step *step, const ref_slotted *items, ebb_needs *out_needs) {
    out_needs->least_workspace_bytes = slot_pitch(items);
    out_needs->preferred_workspace_bytes = slot_pitch(items) * useful_slots(step, items);
}

void ref_slotted_run(const ebb_step *step, const ref_slotted *items, const void *job) {
    slot_sharing shared = {items, job, step->workspace, 0};
    int64_t slots =
        ebb_min(useful_slots(step, items), (int64_t)(step->workspace_bytes / slot_pitch(items)));
    if (slots > 1) {
        step->host->parallel_for(step->host, slots, work_in_slot, &shared);
    } else {
        work_in_slot(&shared, 0, 0);
    }
}

/* Shares independent items of work among the host's threads. No item's arithmetic depends on how
 * they are shared, so no result depends on the number of threads. */
#ifndef EBB_PLUGINS_REF_PARALLEL_H
#define EBB_PLUGINS_REF_PARALLEL_H

#include "plugins/ref/ref.h"

/* About how many elements make a task that is worth waking a thread for. */
enum { REF_TASK_ELEMENTS = 32768 };

typedef void ref_items(void *job, int64_t begin, int64_t end);

/* Runs `items` over ranges that cover 0 to `count`. An item touches about `cost` elements. */
void ref_parallel(const ebb_step *step, int64_t count, int64_t cost, ref_items *items, void *job);

/* Items that each need scratch memory. Each thread at work has a slot of the step's workspace. */
typedef struct ref_slotted {
    int64_t count;
    double cost; /* of one item, as above */
    uint64_t slot_bytes;
    void (*run)(const void *job, int64_t item, void *slot);
} ref_slotted;

/* Asks for one slot at least, and for one for each thread that is worth using. */
void ref_slotted_measure(const ebb_step *step, const ref_slotted *items, ebb_needs *out_needs);

void ref_slotted_run(const ebb_step *step, const ref_slotted *items, const void *job);

#endif

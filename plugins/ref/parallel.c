#include "plugins/ref/parallel.h"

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
    shared->items(shared->job, begin, ref_min(begin + shared->per_task, shared->count));
}

void ref_parallel(const ebb_step *step, int64_t count, int64_t cost, ref_items *items, void *job) {
    int64_t per_task = ref_divide_up(REF_TASK_ELEMENTS, ref_max(cost, 1));
    if (step->worker_count > 1 && count >= 2 * per_task) {
        sharing shared = {items, job, count, per_task};
        step->host->parallel_for(step->host, ref_divide_up(count, per_task), run_task, &shared);
    } else if (count > 0) {
        items(job, 0, count);
    }
}

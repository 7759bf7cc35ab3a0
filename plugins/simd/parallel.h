/* Shares independent items of work among the host's threads. */
#ifndef EBB_PLUGINS_SIMD_PARALLEL_H
#define EBB_PLUGINS_SIMD_PARALLEL_H

#include "plugins/simd/simd.h"

typedef struct simd_work {
    int64_t count;
    double cycles;         /* roughly, for all the items */
    int64_t shared_floats; /* at the start of the workspace, for the kernel's own use */
    int64_t slot_floats;   /* of scratch memory, for each thread at work */
    /* Subnormal numbers may count as 0 in it. Trained weights have them, and an x86 CPU takes a
     * hundred cycles over each. */
    bool multiplies;
    void (*run)(const void *job, int64_t item, float *slot);
} simd_work;

/* How many threads that much work is worth. */
int64_t simd_threads_for(const ebb_step *step, double cycles);

/* The floats that each of `threads` slots may take: `wanted`, or less under a limit. It gives in
 * `run` no less than what was asked for with it in `measure`, if the core granted that. */
int64_t simd_slot_budget(const ebb_step *step, int64_t threads, int64_t wanted);

/* Rounds a size up, so that what follows it in a workspace starts on a cache line. */
static inline int64_t simd_whole_lines(int64_t floats) {
    return simd_round_up(floats, SIMD_MOST_LANES);
}

/* Asks for one slot of `least` floats, and would like one of the work's size for each thread. */
void simd_work_measure(const ebb_step *step, const simd_work *work, int64_t least,
                       ebb_needs *out_needs);

/* Uses as many threads as there is workspace for. */
void simd_work_run(const ebb_step *step, const simd_work *work, const void *job);

#endif

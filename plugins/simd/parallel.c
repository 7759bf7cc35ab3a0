/* Each thread starts on a range of items of its own, and then helps with the others'. From one
 * kernel to the next a thread thus tends to get the part of a tensor that is in its cache. */
#include "plugins/simd/parallel.h"

#include <stdatomic.h>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

enum { MOST_RANGES = 64, CYCLES_WORTH_A_THREAD = 12000, CYCLES_WORTH_A_CLAIM = 4000 };

typedef struct range {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} range;

typedef struct sharing {
    range ranges[MOST_RANGES];
    int64_t range_count;
    int64_t claim; /* items that a thread takes at once */
    const simd_work *work;
    const void *job;
    float *slots;
} sharing;

int64_t simd_threads_for(const ebb_step *step, double cycles) {
    const double worth = cycles / CYCLES_WORTH_A_THREAD;
    return worth >= step->worker_count ? step->worker_count : ebb_max((int64_t)worth, 1);
}

int64_t simd_slot_budget(const ebb_step *step, int64_t threads, int64_t wanted) {
    const int64_t share = (int64_t)(step->workspace_bytes / sizeof(float)) / threads;
    return step->workspace_bytes ? ebb_min(share - share % SIMD_MOST_LANES, wanted) : wanted;
}

static int64_t threads_of(const ebb_step *step, const simd_work *work) {
    return ebb_clamp(work->count, 1, simd_threads_for(step, work->cycles));
}

void simd_work_measure(const ebb_step *step, const simd_work *work, int64_t least,
                       ebb_needs *out_needs) {
    const int64_t shared = simd_whole_lines(work->shared_floats);
    const int64_t slots = simd_whole_lines(work->slot_floats) * threads_of(step, work);
    least = simd_whole_lines(least);
    out_needs->least_workspace_bytes = (shared + least) * sizeof(float);
    out_needs->preferred_workspace_bytes = (shared + ebb_max(slots, least)) * sizeof(float);
}

/* Returns the thread's floating-point mode, for end_work. */
static uint32_t begin_work(const simd_work *work) {
#if defined(__SSE2__)
    enum { FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40 };
    const uint32_t mode = _mm_getcsr();
    if (work->multiplies) {
        _mm_setcsr(mode | FLUSH_RESULTS | FLUSH_OPERANDS);
    }
    return mode;
#else
    (void)work;
    return 0;
#endif
}

static void end_work(const simd_work *work, uint32_t mode) {
#if defined(__SSE2__)
    if (work->multiplies) {
        _mm_setcsr(mode);
    }
#else
    (void)work;
    (void)mode;
#endif
}

static void take_items(void *argument, int64_t index, uint32_t worker) {
    sharing *self = argument;
    const simd_work *work = self->work;
    float *slot = self->slots ? self->slots + index * simd_whole_lines(work->slot_floats) : NULL;
    const uint32_t mode = begin_work(work);
    for (int64_t i = 0; i < self->range_count; i++) {
        range *from = &self->ranges[(worker + i) % self->range_count];
        for (int64_t item; (item = atomic_fetch_add(&from->next, self->claim)) < from->end;) {
            for (const int64_t end = ebb_min(item + self->claim, from->end); item < end; item++) {
                work->run(self->job, item, slot);
            }
        }
    }
    end_work(work, mode);
}

void simd_work_run(const ebb_step *step, const simd_work *work, const void *job) {
    int64_t threads = threads_of(step, work);
    float *slots = NULL;
    if (work->slot_floats > 0) {
        const int64_t shared = simd_whole_lines(work->shared_floats);
        const int64_t room = (int64_t)(step->workspace_bytes / sizeof(float)) - shared;
        threads = ebb_min(threads, room / simd_whole_lines(work->slot_floats));
        slots = (float *)step->workspace + shared;
    }
    if (threads <= 1) {
        const uint32_t mode = begin_work(work);
        for (int64_t item = 0; item < work->count; item++) {
            work->run(job, item, slots);
        }
        end_work(work, mode);
        return;
    }
    sharing self;
    self.range_count = ebb_min(threads, MOST_RANGES);
    self.claim = 1 + (int64_t)(CYCLES_WORTH_A_CLAIM * (double)work->count / work->cycles);
    self.work = work;
    self.job = job;
    self.slots = slots;
    for (int64_t i = 0; i < self.range_count; i++) {
        const simd_range part = simd_part(work->count, self.range_count, i);
        atomic_init(&self.ranges[i].next, part.first);
        self.ranges[i].end = part.first + part.count;
    }
    step->host->parallel_for(step->host, threads, take_items, &self);
}

#include "core/schedule/workers.h"

#include <sched.h>

#include "core/base/system.h"

/* Longer than the usual gap between two kernels, in which sleeping and waking would cost more than
 * the gap itself, and short enough that an idle runtime uses no time to speak of. */
#define SPIN_NANOSECONDS 300000U

typedef struct ebb_loop {
    ebb_task task;
    void *argument;
    int64_t count;
    _Atomic int64_t next_index;
    _Atomic uint32_t helpers; /* workers that may still touch this loop */
    struct ebb_loop *next;
} ebb_loop;

typedef struct spinner {
    uint32_t turns;
    uint64_t deadline;
} spinner;

/* Waits a moment, or returns false when it is time to sleep instead. It yields now and then,
 * since on a busy machine the thread that it waits for may need this CPU. */
static bool spin(spinner *state) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++state->turns % 128) {
        return true;
    }
    sched_yield();
    const uint64_t now = ebb_now_nanoseconds();
    state->deadline = state->deadline ? state->deadline : now + SPIN_NANOSECONDS;
    return now < state->deadline;
}

/* The lock is only ever held for a few instructions, so sleeping on it would be the slow part. */
static void lock(ebb_workers *workers) {
    for (spinner state = {0}; spin(&state);) {
        if (pthread_mutex_trylock(&workers->lock) == 0) {
            return;
        }
    }
    pthread_mutex_lock(&workers->lock);
}

static void work_on(ebb_loop *loop, uint32_t worker) {
    for (int64_t index; (index = atomic_fetch_add(&loop->next_index, 1)) < loop->count;) {
        loop->task(loop->argument, index, worker);
    }
}

/* Returns a loop that it has joined, or NULL when the workers are to stop. */
static ebb_loop *join_a_loop(ebb_workers *workers) {
    lock(workers);
    ebb_loop *loop = NULL;
    while (!workers->stopping) {
        for (loop = workers->loops; loop && loop->next_index >= loop->count; loop = loop->next) {
        }
        if (loop) {
            atomic_fetch_add(&loop->helpers, 1);
            break;
        }
        const uint64_t seen = workers->posts;
        pthread_mutex_unlock(&workers->lock);
        for (spinner state = {0}; workers->posts == seen && spin(&state);) {
        }
        lock(workers);
        while (workers->posts == seen) {
            pthread_cond_wait(&workers->posted, &workers->lock);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return loop;
}

static void *serve(void *argument) {
    ebb_workers *workers = argument;
    const uint32_t index = ++workers->numbered;
    for (ebb_loop *loop; (loop = join_a_loop(workers));) {
        work_on(loop, index);
        if (atomic_fetch_sub(&loop->helpers, 1) == 1 && workers->sleeping_callers) {
            lock(workers);
            pthread_cond_broadcast(&workers->finished);
            pthread_mutex_unlock(&workers->lock);
        }
    }
    return NULL;
}

static void wait_for_helpers(ebb_workers *workers, const ebb_loop *loop) {
    for (spinner state = {0}; loop->helpers && spin(&state);) {
    }
    if (!loop->helpers) {
        return;
    }
    lock(workers);
    atomic_fetch_add(&workers->sleeping_callers, 1);
    while (loop->helpers) {
        pthread_cond_wait(&workers->finished, &workers->lock);
    }
    atomic_fetch_sub(&workers->sleeping_callers, 1);
    pthread_mutex_unlock(&workers->lock);
}

/* Swaps the loop that `from` points to in the list, or the list's end, for `to`. */
static void relink(ebb_workers *workers, const ebb_loop *from, ebb_loop *to) {
    ebb_loop **link = &workers->loops;
    while (*link != from) {
        link = &(*link)->next;
    }
    *link = to;
}

void ebb_workers_run(ebb_workers *workers, int64_t count, ebb_task task, void *argument) {
    ebb_loop loop = {.task = task, .argument = argument, .count = count};
    if (count < 2 || workers->count < 2) {
        work_on(&loop, 0);
        return;
    }
    lock(workers);
    relink(workers, NULL, &loop);
    atomic_fetch_add(&workers->posts, 1);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->posted);

    work_on(&loop, 0);

    lock(workers);
    relink(workers, &loop, loop.next);
    pthread_mutex_unlock(&workers->lock);
    wait_for_helpers(workers, &loop);
}

void ebb_workers_init(ebb_workers *workers, uint32_t count) {
    *workers = (ebb_workers){.count = count};
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->posted, NULL);
    pthread_cond_init(&workers->finished, NULL);
}

void ebb_workers_destroy(ebb_workers *workers) {
    ebb_workers_stop(workers);
    pthread_cond_destroy(&workers->finished);
    pthread_cond_destroy(&workers->posted);
    pthread_mutex_destroy(&workers->lock);
}

void ebb_workers_start(ebb_workers *workers) {
    while (workers->running + 1 < workers->count &&
           ebb_thread_start(&workers->threads[workers->running], "ebb-worker", serve, workers)) {
        workers->running++;
    }
}

void ebb_workers_stop(ebb_workers *workers) {
    lock(workers);
    workers->stopping = true;
    atomic_fetch_add(&workers->posts, 1);
    pthread_cond_broadcast(&workers->posted);
    pthread_mutex_unlock(&workers->lock);
    for (; workers->running; workers->running--) {
        pthread_join(workers->threads[workers->running - 1], NULL);
    }
    workers->numbered = 0;
    workers->stopping = false;
}

/* fma_peak THREADS prints, as JSON, the most float32 arithmetic that this processor does in a
 * second on that many threads: multiply-adds in registers, with its widest instructions. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Twelve independent sums hide a multiply-add's latency, and fit in sixteen registers. */
enum { SUMS = 12, STEPS = 1000000, BURSTS = 12, MOST_THREADS = 1024 };

/* The volatile values keep the compiler from working the sums out, or dropping them. */
#define DEFINE_BURST(name, lanes, attribute)                                                       \
    __attribute__((attribute)) static void name(void) {                                            \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                \
        volatile vector outside = (vector){0} + 0.5F;                                              \
        const vector factor = outside;                                                             \
        vector sums[SUMS];                                                                         \
        for (int i = 0; i < SUMS; i++) {                                                           \
            sums[i] = outside;                                                                     \
        }                                                                                          \
        for (int step = 0; step < STEPS; step++) {                                                 \
            _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                              \
                sums[i] = sums[i] * factor + factor;                                               \
            }                                                                                      \
        }                                                                                          \
        for (int i = 0; i < SUMS; i++) {                                                           \
            outside = sums[i];                                                                     \
        }                                                                                          \
    }

DEFINE_BURST(burst_of_4, 4, noinline)
#ifdef __x86_64__
DEFINE_BURST(burst_of_8, 8, target("avx2,fma"))
DEFINE_BURST(burst_of_16, 16, target("avx512f"))
#endif

typedef struct instruction_set {
    const char *name;
    int lanes;
    void (*burst)(void);
} instruction_set;

static instruction_set widest_set(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        return (instruction_set){"AVX-512", 16, burst_of_16};
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return (instruction_set){"AVX2", 8, burst_of_8};
    }
#endif
    return (instruction_set){"128-bit", 4, burst_of_4};
}

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef struct runner {
    pthread_t thread;
    pthread_barrier_t *gate;
    double starts[BURSTS], ends[BURSTS];
} runner;

static void *run_bursts(void *argument) {
    runner *self = argument;
    const instruction_set set = widest_set();
    for (int i = 0; i < BURSTS; i++) {
        pthread_barrier_wait(self->gate);
        self->starts[i] = now_seconds();
        set.burst();
        self->ends[i] = now_seconds();
    }
    return NULL;
}

/* From the first thread's start to the last one's end, so threads that share a core count once. */
static double shortest_burst(const runner *runners, long count) {
    double shortest = INFINITY;
    for (int i = 0; i < BURSTS; i++) {
        double start = INFINITY;
        double end = 0;
        for (long thread = 0; thread < count; thread++) {
            start = fmin(start, runners[thread].starts[i]);
            end = fmax(end, runners[thread].ends[i]);
        }
        shortest = fmin(shortest, end - start);
    }
    return shortest;
}

int main(int count, char **words) {
    static runner runners[MOST_THREADS];
    static pthread_barrier_t gate;
    char *rest = NULL;
    const long threads = count == 2 ? strtol(words[1], &rest, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS || *rest) {
        fprintf(stderr, "usage: fma_peak THREADS, a whole number from 1 to %d\n", MOST_THREADS);
        return 2;
    }
    pthread_barrier_init(&gate, NULL, (unsigned)threads);
    for (long i = 0; i < threads; i++) {
        runners[i].gate = &gate;
        errno = pthread_create(&runners[i].thread, NULL, run_bursts, &runners[i]);
        if (errno != 0) {
            perror("fma_peak: cannot start a thread");
            return 1;
        }
    }
    for (long i = 0; i < threads; i++) {
        pthread_join(runners[i].thread, NULL);
    }
    const instruction_set set = widest_set();
    const double flops = 2.0 * set.lanes * SUMS * STEPS * (double)threads;
    printf("{\"instructions\": \"%s\", \"gflops\": %.3f}\n", set.name,
           flops / shortest_burst(runners, threads) / 1e9);
    return 0;
}

/* The worker threads, and how many there should be. */
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/status.h"
#include "core/base/system.h"
#include "core/schedule/workers.h"
#include "tests/support/check.h"

enum { WORKERS = 4, CALLERS = 3, TASKS = 37 };

typedef struct loop {
    int visits[TASKS];
    _Atomic int inside[WORKERS];
    _Atomic int clashes;
} loop;

static void visit(void *argument, int64_t index, uint32_t worker) {
    loop *self = argument;
    self->clashes += self->inside[worker]++ != 0;
    self->visits[index]++;
    self->inside[worker]--;
}

static void *run_loops(void *workers) {
    bool right = true;
    for (int round = 0; round < 2000; round++) {
        loop self = {.clashes = 0};
        ebb_workers_run(workers, round % (TASKS + 1), visit, &self);
        for (int i = 0; i < TASKS; i++) {
            right &= self.visits[i] == (i < round % (TASKS + 1)) && !self.clashes;
        }
    }
    return right ? workers : NULL;
}

static void each_index_runs_once_under_several_callers(void **state) {
    (void)state;
    ebb_workers workers;
    ebb_workers_init(&workers, WORKERS);
    assert_non_null(run_loops(&workers)); /* with none started */
    ebb_workers_start(&workers);
    pthread_t callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        assert_int_equal(pthread_create(&callers[i], NULL, run_loops, &workers), 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        void *result = NULL;
        pthread_join(callers[i], &result);
        assert_non_null(result);
    }
    ebb_workers_destroy(&workers);
}

/* Returns only when every worker is inside it, and keeps the caller waiting long enough to sleep.
 */
static void meet(void *barrier, int64_t index, uint32_t worker) {
    (void)index;
    pthread_barrier_wait(barrier);
    usleep(worker ? 5000 : 0);
}

static void sleeping_workers_and_callers_are_woken(void **state) {
    (void)state;
    ebb_workers workers;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, WORKERS);
    ebb_workers_init(&workers, WORKERS);
    alarm(120); /* a lost wake-up becomes a failure */
    for (int round = 0; round < 3; round++) {
        ebb_workers_start(&workers);
        usleep(5000);
        ebb_workers_run(&workers, WORKERS, meet, &barrier);
        assert_int_equal(workers.sleeping_callers, 0);
        ebb_workers_stop(&workers);
    }
    alarm(0);
    ebb_workers_destroy(&workers);
    pthread_barrier_destroy(&barrier);
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    require(file, "cannot write %s", path);
    fputs(text, file);
    fclose(file);
}

static void cpus_and_memory_follow_the_tightest_cgroup(void **state) {
    (void)state;
#define MOUNT BUILD_DIR "/tests/core/cgroup"
    const char *const folders[] = {MOUNT, MOUNT "/pod", MOUNT "/pod/app", MOUNT "/cpu,cpuacct",
                                   MOUNT "/memory"};
    for (size_t i = 0; i < EBB_COUNT_OF(folders); i++) {
        mkdir(folders[i], 0700);
    }
    write_text(MOUNT "/pod/cpu.max", "250000 100000\n");
    write_text(MOUNT "/pod/app/cpu.max", "max 100000\n");
    write_text(MOUNT "/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    write_text(MOUNT "/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text(MOUNT "/pod/memory.max", "max\n");
    write_text(MOUNT "/pod/app/memory.max", "8589934592\n");
    write_text(MOUNT "/memory/memory.limit_in_bytes", "4096\n");
    const struct {
        const char *membership;
        uint32_t cpus;
        uint64_t bytes;
    } cases[] = {{"0::/pod/app\n", 3, 8589934592},
                 {"0::/\n", 0, 0},
                 {"4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n", 1, 4096},
                 {"nonsense", 0, 0}};
    for (size_t i = 0; i < EBB_COUNT_OF(cases); i++) {
        write_text(MOUNT "/self", cases[i].membership);
        assert_int_equal(ebb_cgroup_cpus(MOUNT "/self", MOUNT), cases[i].cpus);
        assert_int_equal(ebb_cgroup_memory(MOUNT "/self", MOUNT), cases[i].bytes);
    }
}

static void the_thread_count_follows_the_affinity_mask(void **state) {
    (void)state;
    cpu_set_t original;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof original, &original), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(ebb_usable_cpus(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof original, &original), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_index_runs_once_under_several_callers),
        cmocka_unit_test(sleeping_workers_and_callers_are_woken),
        cmocka_unit_test(cpus_and_memory_follow_the_tightest_cgroup),
        cmocka_unit_test(the_thread_count_follows_the_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* One model under many threads, and across fork. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/session.h"

enum { CLIENTS = 8, SHAPES = 5 };

typedef struct workload {
    ebb_runtime *runtime;
    ebb_model *model;
    ebb_tensor *inputs[SHAPES];
    ebb_tensor *expected[SHAPES];
    _Atomic int next_shape;
    long runs; /* for each client */
    bool (*agree)(const ebb_tensor *, const ebb_tensor *);
    _Atomic bool over;
} workload;

static void begin(workload *self, const char *pairs) {
    *self = (workload){.runtime = make_runtime(pairs, NULL), .runs = 20, .agree = are_identical};
    self->model = load_model(self->runtime, TEST_MODEL("convnet"));
    for (int64_t i = 0; i < SHAPES; i++) {
        self->inputs[i] = make_floats((int64_t[]){1 + i % 2, 3, 1 + 4 * i * i, 12 - 2 * i}, 4, 1);
        self->expected[i] = run_model(self->model, self->inputs[i]);
    }
}

static uint64_t end(workload *self) {
    for (size_t i = 0; i < SHAPES; i++) {
        ebb_tensor_release(self->inputs[i]);
        ebb_tensor_release(self->expected[i]);
    }
    ebb_model_release(self->model);
    return ebb_runtime_release(self->runtime);
}

/* cmocka's assertions belong to the main thread, so the others return whether all went well. */
static bool run_is_exact(workload *self, ebb_model *model) {
    const int shape = self->next_shape++ % SHAPES;
    ebb_tensor *output = NULL;
    const bool exact =
        ebb_model_run(model, NULL, &self->inputs[shape], 1, &output, 1, NULL, NULL) == EBB_OK &&
        self->agree(output, self->expected[shape]);
    ebb_tensor_release(output);
    return exact;
}

static void *run_many(void *argument) {
    workload *self = argument;
    bool exact = true;
    for (long run = 0; run < self->runs; run++) {
        exact &= run_is_exact(self, self->model);
    }
    return exact ? self : NULL;
}

static void *swap_models_and_plugins(void *argument) {
    workload *self = argument;
    bool exact = true;
    while (!self->over) {
        ebb_model *model = NULL;
        exact &=
            ebb_model_load(self->runtime, TEST_MODEL("convnet"), NULL, &model, NULL) == EBB_OK &&
            run_is_exact(self, model);
        ebb_model_release(model);
        exact &= ebb_runtime_load_backend(self->runtime, TEST_PLUGIN("sample"), NULL) == EBB_OK &&
                 ebb_runtime_unload_backend(self->runtime, "sample", NULL) == EBB_OK;
    }
    return exact ? self : NULL;
}

static void *trim_and_watch(void *argument) {
    workload *self = argument;
    bool sane = true;
    for (uint32_t round = 0; !self->over; round++) {
        char text[8192];
        ebb_runtime_trim(self->runtime, round % 16 ? 0 : EBB_TRIM_CACHES);
        sane &= ebb_runtime_memory_text(self->runtime, EBB_TEXT_JSON, text, sizeof text) > 0 &&
                strstr(text, "convnet.onnx") && current_bytes(self->runtime) < 64 << 20;
        usleep(500);
    }
    return sane ? self : NULL;
}

static void run_in_a_crowd(workload *self, long runs) {
    self->runs = runs / CLIENTS;
    pthread_t threads[CLIENTS + 2];
    for (size_t at = 0; at < CLIENTS + 2; at++) {
        void *(*const others[])(void *) = {swap_models_and_plugins, trim_and_watch};
        assert_int_equal(pthread_create(&threads[at], NULL,
                                        at < CLIENTS ? run_many : others[at - CLIENTS], self),
                         0);
    }
    bool exact = true;
    for (size_t at = 0; at < CLIENTS + 2; at++) {
        void *result = NULL;
        self->over = at >= CLIENTS;
        pthread_join(threads[at], &result);
        exact &= result != NULL;
    }
    assert_true(exact);
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(self->runtime, &usage);
    assert_true(usage.peak_bytes <= usage.limit_bytes);
    assert_int_equal(end(self), 0);
}

/* `*state` is the number of runs for each variant, all clients together. */
static void many_threads_run_exactly_while_others_trim_watch_and_load(void **state) {
    const char *const variants[] = {
        "runtime.threads=3;runtime.backends=ref;memory.release_after=1ms",
        "runtime.threads=3;memory.limit=1200K",
        "runtime.threads=2;runtime.backends=remote;runtime.plugins=" TEST_PLUGIN("remote")};
    for (size_t i = 0; i < 3; i++) {
        workload self;
        begin(&self, variants[i]);
        run_in_a_crowd(&self, *(long *)*state);
    }
}

/* Whole, none of these would fit. The room for tiles changes as other models come and go. */
static void many_threads_share_tiled_plans(void **state) {
    workload self = {make_runtime("runtime.threads=3;runtime.backends=simd;memory.limit=700K;"
                                  "memory.release_after=1ms",
                                  NULL),
                     .agree = are_close};
    self.model = load_model(self.runtime, TEST_MODEL("convnet"));
    for (int64_t i = 0; i < SHAPES; i++) {
        self.inputs[i] = make_floats((int64_t[]){1 + i % 2, 3, 150 + 7 * i, 40 - i}, 4, 1);
        self.expected[i] = run_on_reference(TEST_MODEL("convnet"), self.inputs[i]);
    }
    run_in_a_crowd(&self, *(long *)*state / 10);
}

/* A thread's entry lingers for a moment after it has been joined. */
static bool workers_come_to(size_t count) {
    for (int tries = 0; tries < 5000 && count_workers() != count; tries++) {
        usleep(1000);
    }
    return count_workers() == count;
}

static void workers_live_only_as_long_as_models(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime("runtime.threads=4", NULL);
    assert_true(workers_come_to(0));
    ebb_model *model = load_model(runtime, TEST_MODEL("pair"));
    assert_true(workers_come_to(3));
    ebb_model_release(model);
    assert_true(workers_come_to(0));
    finish(runtime, NULL);
}

static void two_runtimes_do_not_touch_each_other(void **state) {
    (void)state;
    workload first;
    workload second;
    begin(&first, "runtime.threads=2");
    const uint64_t bytes = current_bytes(first.runtime);
    begin(&second, "runtime.threads=3");
    assert_int_equal(current_bytes(first.runtime), bytes);
    assert_int_equal(end(&first), 0);
    assert_non_null(run_many(&second));
    assert_int_equal(end(&second), 0);
}

#ifndef __SANITIZE_THREAD__ /* which cannot follow threads that start after a fork */
static void assert_child_succeeds(workload *self, bool runs) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(120); /* a deadlock becomes a failure */
        const bool ran = !runs || (run_many(self) && workers_come_to(2));
        _exit(ran && end(self) == 0 && workers_come_to(0) ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_forked_child_runs_with_threads_of_its_own(void **state) {
    (void)state;
    const char *const variants[] = {"runtime.threads=3;runtime.backends=ref", "runtime.threads=3"};
    for (size_t i = 0; i < 2; i++) {
        workload self;
        begin(&self, variants[i]);
        assert_child_succeeds(&self, true); /* while the parent's workers still spin */
        assert_child_succeeds(&self, true); /* and while they sleep */
        assert_child_succeeds(&self, false);
        assert_non_null(run_many(&self));
        assert_int_equal(end(&self), 0);
    }
}
#endif

/* test_threads [RUNS] */
int main(int argc, char **argv) {
    long runs = argc > 1 ? strtol(argv[1], NULL, 10) : 1600;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(many_threads_run_exactly_while_others_trim_watch_and_load, &runs),
        cmocka_unit_test_prestate(many_threads_share_tiled_plans, &runs),
        cmocka_unit_test(workers_live_only_as_long_as_models),
        cmocka_unit_test(two_runtimes_do_not_touch_each_other),
#ifndef __SANITIZE_THREAD__
        cmocka_unit_test(a_forked_child_runs_with_threads_of_its_own),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

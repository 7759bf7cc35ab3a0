/* Limits: forecasts, refusals, taking turns, giving up, and giving back. */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/session.h"

#define ON_REF "runtime.backends=ref;runtime.threads=2;"
#define ON_REMOTE "runtime.backends=remote;runtime.plugins=" TEST_PLUGIN("remote") ";"

static ebb_memory_usage usage_of(const ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    return usage;
}

static ebb_tensor *make_image(int64_t side) {
    return make_floats((int64_t[]){1, 3, side, side}, 4, 1);
}

static ebb_plan_report plan_for(ebb_model *model, ebb_tensor *input) {
    ebb_error error;
    ebb_plan_report report = {.struct_size = sizeof report};
    assert_ok(ebb_model_plan(model, NULL, &input, 1, &report, &error));
    return report;
}

static ebb_status try_run(ebb_model *model, ebb_tensor *input, const ebb_run_options *options,
                          ebb_error *error) {
    ebb_tensor *outputs[8] = {NULL};
    const size_t count = ebb_model_output_count(model);
    const ebb_status status = ebb_model_run(model, NULL, &input, 1, outputs, count, options, error);
    for (size_t i = 0; i < count; i++) {
        ebb_tensor_release(outputs[i]);
    }
    return status;
}

static ebb_runtime *make_limited(const char *pairs, const char *key, uint64_t limit) {
    char text[1024];
    snprintf(text, sizeof text, "%s%s=%" PRIu64, pairs, key, limit);
    return make_runtime(text, NULL);
}

/* The ledger's peak in a runtime of its own, and the plan that was made before. */
static uint64_t peak_of(const char *pairs, const char *path, ebb_tensor *input,
                        ebb_plan_report *out_plan) {
    ebb_error error;
    ebb_runtime *runtime = make_runtime(pairs, NULL);
    ebb_model *model = load_model(runtime, path);
    *out_plan = plan_for(model, input);
    assert_ok(try_run(model, input, NULL, &error));
    const uint64_t peak = usage_of(runtime).peak_bytes;
    finish(runtime, model);
    return peak;
}

static void the_plan_states_the_peak_and_the_least_limit_to_the_byte(void **state) {
    (void)state;
    ebb_tensor *image = make_image(100);
    ebb_tensor *list = make_floats((int64_t[]){30000}, 1, 1);
    const struct {
        const char *pairs;
        const char *path;
        ebb_tensor *input;
        bool outlasts_plan; /* its peak is in copying outputs, when the plan can make way */
    } cases[] = {{ON_REF, TEST_MODEL("convnet"), image, false},
                 {ON_REF "passes.disable=all;", TEST_MODEL("convnet"), image, false},
                 {"", TEST_MODEL("convnet"), image, false},
                 {ON_REF, TEST_MODEL("passed_through"), list, true},
                 {ON_REF "passes.disable=all;", TEST_MODEL("passed_through"), list, true}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_error error;
        ebb_plan_report plan;
        const uint64_t peak = peak_of(cases[i].pairs, cases[i].path, cases[i].input, &plan);
        assert_int_equal(plan.peak_bytes, peak);
        assert_int_equal(plan.unknown_from_node, EBB_NO_NODE);
        const uint64_t gap = 1 + cases[i].outlasts_plan * plan.purpose_bytes[EBB_PURPOSE_CACHE];
        for (uint64_t short_by = 0; short_by <= gap; short_by += gap) {
            ebb_runtime *runtime =
                make_limited(cases[i].pairs, "memory.limit", plan.least_limit_bytes - short_by);
            ebb_model *model = load_model(runtime, cases[i].path);
            assert_int_equal(try_run(model, cases[i].input, NULL, &error),
                             short_by ? EBB_ERROR_MEMORY : EBB_OK);
            finish(runtime, model);
        }
    }
    ebb_tensor_release(image);
    ebb_tensor_release(list);
}

static void the_plan_names_the_node_where_knowledge_ends(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF, NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("selective"));
    ebb_tensor *shape = NULL;
    assert_ok(ebb_tensor_describe(EBB_FLOAT32, (int64_t[]){(int64_t)1 << 34}, 1, &shape, &error));
    const ebb_plan_report plan = plan_for(model, shape);
    assert_string_equal(ebb_model_node_at(model, plan.unknown_from_node)->op, "NonZero");
    assert_in_range(plan.peak_bytes, (uint64_t)4 << 34, ((uint64_t)4 << 34) + (1 << 20));
    assert_refused(try_run(model, shape, NULL, &error), EBB_ERROR_ARGUMENT, "a shape but no data");
    ebb_tensor_release(shape);
    finish(runtime, model);
}

static void a_request_that_cannot_fit_is_refused_before_it_allocates(void **state) {
    (void)state;
    const char *const keys[] = {"memory.limit", "model.memory_limit"};
    ebb_tensor *large = make_image(200);
    ebb_tensor *small = make_image(20);
    for (size_t i = 0; i < 2; i++) {
        ebb_error error;
        ebb_runtime *runtime = make_limited(ON_REF, keys[i], 2 << 20);
        ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
        const ebb_plan_report plan = plan_for(model, large);
        assert_refused(try_run(model, large, NULL, &error), EBB_ERROR_MEMORY,
                       i ? "over the model's memory limit of 2.0 MiB"
                         : "over the memory limit of 2.0 MiB");
        assert_non_null(strstr(error.message, ebb_model_node_at(model, plan.peak_node)->name));
        assert_int_equal(error.limit_bytes, 2 << 20);
        assert_in_range(error.needed_bytes, plan.least_limit_bytes - i * 100000,
                        plan.least_limit_bytes);
        assert_true(usage_of(runtime).peak_bytes < 1 << 20);
        assert_ok(try_run(model, small, NULL, &error));
        finish(runtime, model);
    }
    ebb_tensor_release(large);
    ebb_tensor_release(small);
}

static void the_default_limit_is_most_of_what_the_process_may_use(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime(ON_REF, NULL);
    const uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    assert_in_range(usage_of(runtime).limit_bytes, 1 << 20, machine / 10 * 9);
    finish(runtime, NULL);
    runtime = make_runtime(ON_REF "memory.limit=none", NULL);
    assert_int_equal(usage_of(runtime).limit_bytes, 0);
    finish(runtime, NULL);
}

static void an_idle_arena_makes_way_for_another_models_outputs(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF "memory.limit=8M;memory.release_after=never", NULL);
    ebb_model *convnet = load_model(runtime, TEST_MODEL("convnet"));
    ebb_model *other = load_model(runtime, TEST_MODEL("passed_through"));
    ebb_tensor *image = make_image(200);
    ebb_tensor *list = make_floats((int64_t[]){400000}, 1, 1);
    for (int round = 0; round < 2; round++) {
        assert_ok(try_run(convnet, image, NULL, &error));
        assert_true(usage_of(runtime).purpose_bytes[EBB_PURPOSE_ACTIVATIONS] > 4 << 20);
        assert_ok(try_run(other, list, NULL, &error));
    }
    ebb_tensor_release(image);
    ebb_tensor_release(list);
    ebb_model_release(other);
    finish(runtime, convnet);
}

static uint64_t idle_bytes(const ebb_runtime *runtime) {
    return usage_of(runtime).purpose_bytes[EBB_PURPOSE_ACTIVATIONS];
}

static void pages_go_back_when_the_setting_says_and_on_trim(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *input = make_floats((int64_t[]){9000, 8}, 2, 1);
    const char *const variants[] = {ON_REMOTE "memory.release_after=0",
                                    ON_REMOTE "memory.release_after=never"};
    for (size_t i = 0; i < 2; i++) {
        ebb_runtime *runtime = make_runtime(variants[i], NULL);
        ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
        assert_ok(try_run(model, input, NULL, &error));
        const ebb_memory_usage before = usage_of(runtime);
        assert_int_equal(idle_bytes(runtime) > 0, i);
        assert_int_equal(ebb_runtime_trim(runtime, 0),
                         before.purpose_bytes[EBB_PURPOSE_ACTIVATIONS]);
        assert_int_equal(usage_of(runtime).purpose_bytes[EBB_PURPOSE_CACHE],
                         before.purpose_bytes[EBB_PURPOSE_CACHE]);
        const uint64_t held = current_bytes(runtime);
        const uint64_t freed = ebb_runtime_trim(runtime, EBB_TRIM_CACHES);
        assert_int_equal(freed, held - current_bytes(runtime));
        assert_int_equal(usage_of(runtime).purpose_bytes[EBB_PURPOSE_CACHE], 0);
        assert_ok(try_run(model, input, NULL, &error));
        finish(runtime, model);
    }
    ebb_tensor_release(input);
}

static void a_device_ebbs_while_busy_and_while_idle(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *large = make_floats((int64_t[]){20000, 8}, 2, 1);
    ebb_tensor *small = make_floats((int64_t[]){2, 8}, 2, 1);
    const char *const variants[] = {ON_REMOTE "memory.release_after=20ms",
                                    ON_REMOTE "memory.release_after=20ms;remote.paging=no"};
    for (size_t i = 0; i < 2; i++) {
        ebb_runtime *runtime = make_runtime(variants[i], NULL);
        ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
        assert_ok(try_run(model, large, NULL, &error));
        while (idle_bytes(runtime) > 256 << 10) {
            assert_ok(try_run(model, small, NULL, &error));
        }
        while (idle_bytes(runtime) > 0) {
            usleep(1000);
        }
        finish(runtime, model);
    }
    ebb_tensor_release(large);
    ebb_tensor_release(small);
}

static uint64_t cpu_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static void an_idle_second_costs_under_ten_milliseconds_of_cpu(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime("runtime.threads=3", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *image = make_image(100);
    assert_ok(try_run(model, image, NULL, &error));
    const uint64_t before = cpu_nanoseconds();
    usleep(1000000);
    assert_in_range(cpu_nanoseconds() - before, 0, 10000000);
    ebb_tensor_release(image);
    finish(runtime, model);
}

static int stop_at_zero(void *user) {
    return --*(int *)user <= 0;
}

static void a_run_can_be_cancelled_or_given_a_deadline(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF, NULL);
    ebb_model *endless = load_model(runtime, TEST_MODEL("endless"));
    ebb_model *convnet = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *list = make_floats((int64_t[]){4}, 1, 1);
    ebb_tensor *image = make_image(8);
    int asked = 3;
    const ebb_run_options cancel = {sizeof cancel, .user = &asked, .should_stop = stop_at_zero};
    const ebb_run_options hurry = {sizeof hurry, .timeout_nanoseconds = 20000000};
    assert_refused(try_run(convnet, image, &cancel, &error), EBB_ERROR_CANCELLED, "cancelled");
    asked = 1000;
    assert_refused(try_run(endless, list, &cancel, &error), EBB_ERROR_CANCELLED, "cancelled");
    assert_refused(try_run(endless, list, &hurry, &error), EBB_ERROR_DEADLINE, "deadline");
    assert_ok(try_run(convnet, image, NULL, &error));
    ebb_tensor_release(list);
    ebb_tensor_release(image);
    ebb_model_release(endless);
    finish(runtime, convnet);
}

/* A run on its own thread, which can be held at its first step. */
typedef struct client {
    ebb_model *model;
    ebb_tensor *input;
    bool pauses;
    _Atomic int *clock; /* counts the clients that have taken a step */
    _Atomic int started_as;
    _Atomic int asked;
    sem_t resume;
    pthread_t thread;
    ebb_status status;
} client;

static void note_step(void *user, size_t node, uint64_t nanoseconds) {
    (void)node;
    (void)nanoseconds;
    client *self = user;
    if (!self->started_as) {
        self->started_as = ++*self->clock;
        while (self->pauses && sem_wait(&self->resume) != 0) {
        }
    }
}

static int note_question(void *user) {
    ((client *)user)->asked++;
    return 0;
}

static void *serve(void *argument) {
    client *self = argument;
    const ebb_run_options options = {sizeof options, note_step, self, .should_stop = note_question};
    self->status = try_run(self->model, self->input, &options, NULL);
    return NULL;
}

/* Returns when it has taken a step, or has been asked often enough that it must be waiting. */
static void start(client *self) {
    sem_init(&self->resume, 0, 0);
    assert_int_equal(pthread_create(&self->thread, NULL, serve, self), 0);
    while (!self->started_as && self->asked < 5) {
        usleep(1000);
    }
}

static void end(client *self) {
    sem_post(&self->resume);
    pthread_join(self->thread, NULL);
    sem_destroy(&self->resume);
    assert_int_equal(self->status, EBB_OK);
}

static void runs_wait_their_turn_and_are_not_overtaken(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF "memory.limit=8M", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *images[] = {make_image(200), make_image(8), make_image(400)};
    _Atomic int clock = 0;
    client holder = {model, images[0], true, .clock = &clock};
    client waiter = {model, images[0], true, .clock = &clock};
    client small = {model, images[1], false, .clock = &clock};
    start(&holder);
    assert_true(ebb_runtime_trim(runtime, EBB_TRIM_CACHES) < 1 << 20); /* not what it uses */
    assert_ok(try_run(model, images[1], NULL, &error)); /* there is room, and no line yet */
    assert_refused(try_run(model, images[2], NULL, &error), EBB_ERROR_MEMORY,
                   "over the memory limit");
    start(&waiter);
    start(&small);
    const ebb_run_options hurry = {sizeof hurry, .timeout_nanoseconds = 20000000};
    assert_refused(try_run(model, images[1], &hurry, &error), EBB_ERROR_DEADLINE,
                   "waited for memory");
    assert_int_equal(clock, 1);
    end(&holder);
    end(&small); /* beside the waiter, which has its memory now and is held at its first step */
    end(&waiter);
    assert_true(usage_of(runtime).peak_bytes <= 8 << 20);
    for (size_t i = 0; i < 3; i++) {
        ebb_tensor_release(images[i]);
    }
    finish(runtime, model);
}

static void a_model_that_waits_for_its_own_limit_holds_up_no_other(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF "model.memory_limit=8M", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_model *other = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *image = make_image(200);
    _Atomic int clock = 0;
    client holder = {model, image, true, .clock = &clock};
    client waiter = {model, image, false, .clock = &clock};
    start(&holder);
    start(&waiter);
    assert_ok(try_run(other, image, NULL, &error));
    assert_int_equal(clock, 1);
    end(&holder);
    end(&waiter);
    ebb_tensor_release(image);
    ebb_model_release(other);
    finish(runtime, model);
}

static void *serve_many(void *argument) {
    client *self = argument;
    for (int run = 0; run < 20 && self->status == EBB_OK; run++) {
        self->status = try_run(self->model, self->input, NULL, NULL);
    }
    return NULL;
}

static void eight_data_dependent_runs_finish_under_a_limit_that_fits_one(void **state) {
    (void)state;
    ebb_tensor *input = make_floats((int64_t[]){100000}, 1, 1);
    ebb_plan_report plan;
    const uint64_t limit = peak_of(ON_REF, TEST_MODEL("selective"), input, &plan);
    ebb_runtime *runtime = make_limited(ON_REF, "memory.limit", limit);
    ebb_model *model = load_model(runtime, TEST_MODEL("selective"));
    client clients[8];
    for (size_t i = 0; i < 8; i++) {
        clients[i] = (client){model, input, .status = EBB_OK};
        sem_init(&clients[i].resume, 0, 0);
        assert_int_equal(pthread_create(&clients[i].thread, NULL, serve_many, &clients[i]), 0);
    }
    for (size_t i = 0; i < 8; i++) {
        end(&clients[i]);
    }
    assert_true(usage_of(runtime).peak_bytes <= limit);
    ebb_tensor_release(input);
    finish(runtime, model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plan_states_the_peak_and_the_least_limit_to_the_byte),
        cmocka_unit_test(the_plan_names_the_node_where_knowledge_ends),
        cmocka_unit_test(a_request_that_cannot_fit_is_refused_before_it_allocates),
        cmocka_unit_test(the_default_limit_is_most_of_what_the_process_may_use),
        cmocka_unit_test(an_idle_arena_makes_way_for_another_models_outputs),
        cmocka_unit_test(pages_go_back_when_the_setting_says_and_on_trim),
        cmocka_unit_test(a_device_ebbs_while_busy_and_while_idle),
        cmocka_unit_test(an_idle_second_costs_under_ten_milliseconds_of_cpu),
        cmocka_unit_test(a_run_can_be_cancelled_or_given_a_deadline),
        cmocka_unit_test(runs_wait_their_turn_and_are_not_overtaken),
        cmocka_unit_test(a_model_that_waits_for_its_own_limit_holds_up_no_other),
        cmocka_unit_test(eight_data_dependent_runs_finish_under_a_limit_that_fits_one),
    };
    alarm(600); /* whatever waits for ever becomes a failure */
    return cmocka_run_group_tests(tests, NULL, NULL);
}

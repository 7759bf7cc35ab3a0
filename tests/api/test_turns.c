/* Runs that share a limit: taking turns, and giving up. */
#include <pthread.h>
#include <semaphore.h>

#include "tests/api/limited.h"

static bool stop_at_zero(void *user) {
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

static bool note_question(void *user) {
    ((client *)user)->asked++;
    return false;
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
    ebb_runtime *runtime = make_runtime(ON_REF WHOLE "memory.limit=8M", NULL);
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

static void runs_go_side_by_side_again_once_the_refused_one_is_served(void **state) {
    (void)state;
    ebb_tensor *large = make_floats((int64_t[]){100000}, 1, 1);
    ebb_tensor *small = make_floats((int64_t[]){8}, 1, 1);
    ebb_plan_report plan;
    /* Room for one large run and the small ones, but not for a second one's first stage. */
    const uint64_t limit = peak_of(ON_REF, TEST_MODEL("selective"), large, &plan) + 100000;
    ebb_runtime *runtime = make_limited(ON_REF, "memory.limit", limit);
    ebb_model *model = load_model(runtime, TEST_MODEL("selective"));
    _Atomic int clock = 0;
    client holder = {model, large, true, .clock = &clock};
    client refused = {model, large, false, .clock = &clock};
    client slow = {model, small, true, .clock = &clock};
    client quick = {model, small, false, .clock = &clock};
    start(&holder);
    start(&refused);
    while (refused.asked < 40) { /* more often than it has steps */
        usleep(1000);
    }
    start(&slow);
    start(&quick);
    assert_int_equal(clock, 2);
    end(&holder);
    end(&refused);
    end(&quick); /* while the one before it is held in its first stage */
    end(&slow);
    ebb_tensor_release(large);
    ebb_tensor_release(small);
    finish(runtime, model);
}

struct bystander {
    ebb_runtime *runtime; /* to load a backend into; or NULL, to plan */
    ebb_model *model;
    ebb_tensor *input;
};

static void *plan_or_load_a_backend(void *argument) {
    const struct bystander *self = argument;
    ebb_plan_report report = {.struct_size = sizeof report};
    const bool served =
        self->runtime
            ? ebb_runtime_load_backend(self->runtime, TEST_PLUGIN("sample"), NULL) == EBB_OK
            : ebb_model_plan(self->model, NULL, &self->input, 1, &report, NULL) == EBB_OK;
    return served ? argument : NULL;
}

/* Under a limit that the held run fills to the byte. */
static void a_plan_and_a_backends_load_wait_for_a_run_like_any_other(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *large = make_image(100);
    ebb_tensor *other = make_image(9);
    for (int of_model = 0; of_model < 2; of_model++) {
        const char *key = of_model ? "model.memory_limit" : "memory.limit";
        ebb_runtime *runtime = make_limited(ON_REF WHOLE, key, 1 << 20);
        ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
        assert_refused(try_run(model, large, NULL, &error), EBB_ERROR_MEMORY, "needs at least");
        finish(runtime, model);
        runtime = make_limited(ON_REF WHOLE, key, error.needed_bytes);
        model = load_model(runtime, TEST_MODEL("convnet"));
        _Atomic int clock = 0;
        client holder = {model, large, true, .clock = &clock};
        struct bystander waiter = {of_model ? NULL : runtime, model, other};
        pthread_t thread;
        void *served = NULL;
        start(&holder);
        assert_int_equal(pthread_create(&thread, NULL, plan_or_load_a_backend, &waiter), 0);
        usleep(100000); /* time to be refused, if it is going to be */
        end(&holder);
        pthread_join(thread, &served);
        assert_non_null(served);
        finish(runtime, model);
    }
    ebb_tensor_release(large);
    ebb_tensor_release(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_can_be_cancelled_or_given_a_deadline),
        cmocka_unit_test(runs_wait_their_turn_and_are_not_overtaken),
        cmocka_unit_test(a_model_that_waits_for_its_own_limit_holds_up_no_other),
        cmocka_unit_test(eight_data_dependent_runs_finish_under_a_limit_that_fits_one),
        cmocka_unit_test(runs_go_side_by_side_again_once_the_refused_one_is_served),
        cmocka_unit_test(a_plan_and_a_backends_load_wait_for_a_run_like_any_other),
    };
    alarm(120); /* whatever waits for ever becomes a failure */
    return cmocka_run_group_tests(tests, NULL, NULL);
}

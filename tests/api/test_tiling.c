/* Runs that a limit has put in tiles. */
#include <pthread.h>

#include "tests/api/limited.h"

#define SMALL_LIMIT "memory.limit=400K"

typedef struct questions {
    int asked;
    int stop_at; /* or 0 */
} questions;

static bool count_question(void *user) {
    questions *self = user;
    return ++self->asked == self->stop_at;
}

static ebb_run_options asking(questions *self) {
    return (ebb_run_options){sizeof(ebb_run_options), .user = self, .should_stop = count_question};
}

static void a_run_can_be_stopped_in_its_search_or_amid_its_tiles(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_REF SMALL_LIMIT, NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *too_wide = make_floats((int64_t[]){1, 3, 2, 100003}, 4, 1);
    ebb_tensor *image = make_image(70);
    questions counted = {.stop_at = 2};
    const ebb_run_options options = asking(&counted);
    assert_int_equal(try_run(model, too_wide, NULL, &error), EBB_ERROR_MEMORY);
    assert_refused(try_run(model, too_wide, &options, &error), EBB_ERROR_CANCELLED, "cancelled");

    ebb_tensor *before = run_model(model, image);
    counted = (questions){.stop_at = 8};
    assert_refused(try_run(model, image, &options, &error), EBB_ERROR_CANCELLED, "cancelled");
    ebb_tensor *after = run_model(model, image);
    assert_true(are_identical(before, after));
    ebb_tensor *const tensors[] = {too_wide, image, before, after};
    for (size_t i = 0; i < 4; i++) {
        ebb_tensor_release(tensors[i]);
    }
    finish(runtime, model);
}

static bool questions_of_run(ebb_model *model, ebb_tensor *input, ebb_tensor *output) {
    ebb_error error;
    questions counted = {0};
    const ebb_run_options options = asking(&counted);
    ebb_tensor *result = output;
    assert_ok(ebb_model_run(model, NULL, &input, 1, &result, 1, &options, &error));
    ebb_tensor_release(output ? NULL : result);
    return counted.asked;
}

/* The output is most of the limit. A search, and smaller tiles, each show as more questions. */
static void a_plan_does_not_depend_on_whose_outputs_earlier_runs_had(void **state) {
    (void)state;
    ebb_tensor *mel = make_floats((int64_t[]){1, 80, 1500}, 3, 1);
    ebb_tensor *own = make_floats((int64_t[]){1, 1, 144000}, 3, 1);
    int asked[2][2];
    for (int first = 0; first < 2; first++) {
        ebb_runtime *runtime = make_runtime(ON_REF "memory.limit=1M", NULL);
        ebb_model *model = load_model(runtime, TEST_MODEL("upsampler"));
        for (int run = first; run < first + 4; run++) {
            asked[first][run % 2] = questions_of_run(model, mel, run % 2 ? own : NULL);
        }
        finish(runtime, model);
    }
    assert_true(asked[0][0] > asked[0][1]);
    assert_memory_equal(asked[0], asked[1], sizeof asked[0]);
    ebb_tensor_release(mel);
    ebb_tensor_release(own);
}

enum { CLIENTS = 4, SHAPES = 3, RUNS = 12 };

typedef struct workload {
    ebb_runtime *runtime;
    ebb_model *model;
    ebb_tensor *inputs[SHAPES];
    ebb_tensor *expected[SHAPES];
    _Atomic int runs;
} workload;

/* Trimming makes them search for plans again, while others follow theirs. */
static void *run_and_trim(void *argument) {
    workload *self = argument;
    bool right = true;
    for (int run = self->runs++; run < CLIENTS * RUNS; run = self->runs++) {
        ebb_tensor *output = NULL;
        right &= ebb_model_run(self->model, NULL, &self->inputs[run % SHAPES], 1, &output, 1, NULL,
                               NULL) == EBB_OK &&
                 are_close(output, self->expected[run % SHAPES]);
        ebb_tensor_release(output);
        ebb_runtime_trim(self->runtime, run % 8 ? 0 : EBB_TRIM_CACHES);
    }
    return right ? self : NULL;
}

static void many_threads_run_in_tiles_within_one_limit(void **state) {
    (void)state;
    workload self = {.runtime = make_runtime("runtime.threads=2;" SMALL_LIMIT, NULL)};
    self.model = load_model(self.runtime, TEST_MODEL("convnet"));
    for (int64_t i = 0; i < SHAPES; i++) {
        self.inputs[i] = make_floats((int64_t[]){1 + i, 3, 100 - 30 * i, 40}, 4, 1);
        self.expected[i] = run_on_reference(TEST_MODEL("convnet"), self.inputs[i]);
    }
    pthread_t threads[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, run_and_trim, &self), 0);
    }
    bool right = true;
    for (size_t i = 0; i < CLIENTS; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        right &= result != NULL;
    }
    assert_true(right);
    for (size_t i = 0; i < SHAPES; i++) {
        ebb_tensor_release(self.inputs[i]);
        ebb_tensor_release(self.expected[i]);
    }
    finish(self.runtime, self.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_can_be_stopped_in_its_search_or_amid_its_tiles),
        cmocka_unit_test(a_plan_does_not_depend_on_whose_outputs_earlier_runs_had),
        cmocka_unit_test(many_threads_run_in_tiles_within_one_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

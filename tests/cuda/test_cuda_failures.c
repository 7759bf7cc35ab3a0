/* Fails each call of NVIDIA's libraries in turn, and then each allocation, through a runtime's
 * life.
 */
#include <stdio.h>

#include "tests/cuda/doubled.h"

enum { RUNS = 5 }; /* enough to record a graph and replay it */

typedef struct scenario {
    const char *model;
    const char *pairs;
    int64_t dims[4];
    size_t rank;
    ebb_tensor *input;
    ebb_tensor *expected;
} scenario;

static ebb_status run_and_compare(const scenario *self, ebb_model *model, ebb_error *error) {
    ebb_tensor *outputs[2] = {NULL};
    const ebb_status status = ebb_model_run(model, NULL, &self->input, 1, outputs,
                                            ebb_model_output_count(model), NULL, error);
    require(status == EBB_OK ? are_close(outputs[0], self->expected) : !outputs[0] && !outputs[1],
            "a wrong result after a failure of %s", double_failed_call());
    ebb_tensor_release(outputs[0]);
    ebb_tensor_release(outputs[1]);
    return status;
}

/* Returns the one failure that it may meet. A model that has loaded must outlive that. */
static ebb_status live_once(const scenario *self, int failing_allocation, ebb_error *error) {
    char pairs[2048];
    snprintf(pairs, sizeof pairs, ON_THE_DOUBLE "debug.fail_allocation=%d;%s", failing_allocation,
             self->pairs);
    ebb_runtime *runtime = NULL;
    ebb_model *model = NULL;
    ebb_status status = try_runtime(pairs, NULL, &runtime, error);
    status = status == EBB_OK ? ebb_model_load(runtime, self->model, NULL, &model, error) : status;
    for (int run = 0; model && run < RUNS; run++) {
        ebb_error later;
        if (status == EBB_OK) {
            status = run_and_compare(self, model, error);
        } else {
            require(run_and_compare(self, model, &later) == EBB_OK, "'%s', and then '%s'",
                    error->message, later.message);
        }
    }
    finish(runtime, model);
    assert_int_equal(double_card_in_use(), -1);
    return status;
}

static void each_failed_call_is_survived_or_named(void **state) {
    const scenario *self = *state;
    uint64_t reported = 0;
    for (uint64_t number = 1; number == 1 || double_failed_call(); number++) {
        ebb_error error;
        double_fail_call(number, NULL);
        if (live_once(self, 0, &error) != EBB_OK) {
            const char *call = double_failed_call();
            char name[64];
            require(call, "%s", error.message);
            snprintf(name, sizeof name, "%.*s", (int)strcspn(call, "_"), call); /* less its _v2 */
            require(strstr(error.message, name), "%s gave '%s'", call, error.message);
            reported++;
        }
    }
    assert_true(reported > 50);
}

/* A recording can do without its memory, so one life that meets no failure is not the end. */
static void each_failed_allocation_is_a_clean_error(void **state) {
    const scenario *self = *state;
    int last_reported = 0;
    for (int number = 1; number < last_reported + 20; number++) {
        ebb_error error;
        if (live_once(self, number, &error) != EBB_OK) {
            require(error.status == EBB_ERROR_MEMORY &&
                        strstr(error.message, "debug.fail_allocation"),
                    "allocation %d gave status %d: %s", number, error.status, error.message);
            last_reported = number;
        }
    }
    assert_true(last_reported > 40);
}

static int prepare(void **state) {
    scenario *self = *state;
    self->input = make_floats(self->dims, self->rank, 1);
    self->expected = run_on_reference(self->model, self->input);
    return 0;
}

static int clear_up(void **state) {
    const scenario *self = *state;
    ebb_tensor_release(self->input);
    ebb_tensor_release(self->expected);
    return expect_no_context(state);
}

#define SWEEPS(name)                                                                               \
    {"calls, " #name, each_failed_call_is_survived_or_named, prepare, clear_up, &(name)}, {        \
        "allocations, " #name, each_failed_allocation_is_a_clean_error, prepare, clear_up, &(name) \
    }

int main(void) {
    scenario on_the_card = {TEST_MODEL("convnet"), "", {1, 3, 5, 4}, .rank = 4};
    scenario in_stages = {TEST_MODEL("mixed"), "cuda.allocator=plain", {3, 8}, .rank = 2};
    const struct CMUnitTest tests[] = {SWEEPS(on_the_card), SWEEPS(in_stages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

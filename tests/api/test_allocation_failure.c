/* Fails allocation 1, 2, 3 and so on, through create, load, plan, run and release, until none
 * fails. */
#include <stdio.h>

#include "tests/support/session.h"

typedef struct scenario {
    const char *model;
    const char *pairs;
    int64_t dims[4];
    size_t rank;
    bool forecasts;
} scenario;

static ebb_status run_and_compare(ebb_model *model, ebb_tensor *input, const ebb_tensor *expected,
                                  ebb_error *error) {
    ebb_tensor *outputs[2] = {NULL};
    const ebb_status status =
        ebb_model_run(model, NULL, &input, 1, outputs, ebb_model_output_count(model), NULL, error);
    assert_true(status == EBB_OK ? are_close(outputs[0], expected) : !outputs[0] && !outputs[1]);
    ebb_tensor_release(outputs[0]);
    ebb_tensor_release(outputs[1]);
    return status;
}

static ebb_status live_once(const scenario *self, int failing, bool lasting, ebb_tensor *input,
                            const ebb_tensor *expected) {
    char pairs[2048];
    snprintf(pairs, sizeof pairs, "debug.fail_allocation=%d;debug.keep_failing=%d;%s", failing,
             lasting, self->pairs);
    ebb_error error;
    warnings log;
    ebb_runtime *runtime = NULL;
    ebb_model *model = NULL;
    ebb_status status = try_runtime(pairs, &log, &runtime, &error);
    status = status == EBB_OK ? ebb_model_load(runtime, self->model, NULL, &model, &error) : status;
    if (status == EBB_OK && self->forecasts) {
        ebb_plan_report report = {.struct_size = sizeof report};
        status = ebb_model_plan(model, NULL, &input, 1, &report, &error);
    }
    status = status == EBB_OK ? run_and_compare(model, input, expected, &error) : status;
    require(status == EBB_OK || (status == EBB_ERROR_MEMORY && error.status == status &&
                                 strstr(error.message, "debug.fail_allocation")),
            "allocation %d gave status %d: %s", failing, status, error.message);
    if (model && !lasting && status != EBB_OK) {
        assert_ok(run_and_compare(model, input, expected, &error));
    }
    finish(runtime, model);
    assert_string_equal(log.text, "");
    return status;
}

static void each_failure_is_a_clean_error(void **state) {
    const scenario *self = *state;
    ebb_tensor *input = make_floats(self->dims, self->rank, 1);
    ebb_tensor *expected = run_on_reference(self->model, input);
    int failing = 1;
    for (; live_once(self, failing, true, input, expected) != EBB_OK; failing++) {
        assert_int_not_equal(live_once(self, failing, false, input, expected), EBB_OK);
    }
    assert_true(failing > 40);
    ebb_tensor_release(input);
    ebb_tensor_release(expected);
}

int main(void) {
    scenario scenarios[] = {
        {TEST_MODEL("convnet"), "runtime.backends=ref", {1, 3, 5, 4}, 4, false},
        {TEST_MODEL("convnet"), "", {1, 3, 5, 4}, 4, false},
        {TEST_MODEL("mixed"), REMOTE_BACKEND, {3, 8}, 2, false},
        {TEST_MODEL("counting_loop"), REMOTE_BACKEND, {5}, 1, false},
        {TEST_MODEL("edited_list"), REMOTE_BACKEND, {3, 8}, 2, false},
        {TEST_MODEL("scans"), REMOTE_BACKEND, {5}, 1, false},
        {TEST_MODEL("spectra"), "runtime.backends=ref", {3, 8}, 2, false},
        {TEST_MODEL("convnet"), "simd.enabled=no", {1, 3, 5, 4}, 4, false},
        {TEST_MODEL("excited"), "runtime.backends=ref;memory.limit=170K", {1, 3, 24, 20}, 4, true},
    };
    const struct CMUnitTest tests[] = {
        {"on_the_reference", each_failure_is_a_clean_error, .initial_state = &scenarios[0]},
        {"on_the_default_backends", each_failure_is_a_clean_error, .initial_state = &scenarios[1]},
        {"on_a_device", each_failure_is_a_clean_error, .initial_state = &scenarios[2]},
        {"in_a_loop", each_failure_is_a_clean_error, .initial_state = &scenarios[3]},
        {"with_sequences", each_failure_is_a_clean_error, .initial_state = &scenarios[4]},
        {"in_scans_and_functions", each_failure_is_a_clean_error, .initial_state = &scenarios[5]},
        {"with_kernels_tables", each_failure_is_a_clean_error, .initial_state = &scenarios[6]},
        {"without_simd", each_failure_is_a_clean_error, .initial_state = &scenarios[7]},
        {"in_tiles", each_failure_is_a_clean_error, .initial_state = &scenarios[8]},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

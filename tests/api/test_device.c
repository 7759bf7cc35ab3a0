/* Part of a graph on a device with deferred streams, whose memory the host cannot touch. */
#include <stdio.h>

#include "tests/support/session.h"

#define REMOTE "runtime.plugins=" TEST_PLUGIN("remote") ";"
#define REMOTE_AND_REF REMOTE "runtime.backends=remote;"

static void assert_mixed_matches_reference(ebb_model *model, int64_t rows) {
    ebb_error error;
    ebb_runtime *runtime = make_runtime("runtime.backends=ref", NULL);
    ebb_model *reference = load_model(runtime, TEST_MODEL("mixed"));
    ebb_tensor *input = make_floats((int64_t[]){rows, 8}, 2, (uint32_t)rows);
    ebb_tensor *actual[2] = {NULL};
    ebb_tensor *expected[2] = {NULL};
    assert_ok(ebb_model_run(model, NULL, &input, 1, actual, 2, NULL, &error));
    assert_ok(ebb_model_run(reference, NULL, &input, 1, expected, 2, NULL, &error));
    assert_true(are_close(actual[0], expected[0]));
    assert_true(are_identical(actual[1], expected[1]));
    for (size_t i = 0; i < 2; i++) {
        ebb_tensor_release(actual[i]);
        ebb_tensor_release(expected[i]);
    }
    ebb_tensor_release(input);
    finish(runtime, reference);
}

static void a_device_runs_its_part_of_a_graph(void **state) {
    (void)state;
    /* With no room in the cache, a state lives only as long as the core holds it for the stream. */
    const char *const variants[] = {REMOTE_AND_REF, REMOTE_AND_REF "remote.paging=no",
                                    REMOTE_AND_REF "passes.disable=all;memory.cache_limit=0"};
    const int64_t sizes[] = {3, 0, 1, 900, 3};
    for (size_t i = 0; i < 3; i++) {
        warnings log;
        ebb_runtime *runtime = make_runtime(variants[i], &log);
        ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
        assert_int_equal(count_nodes(model, NULL, "remote"), 6);
        assert_int_equal(count_nodes(model, NULL, "ref"), 3);
        assert_int_equal(count_nodes(model, "ebb.Transfer", NULL), 5);
        for (size_t size = 0; size < 5; size++) {
            assert_mixed_matches_reference(model, sizes[size]);
        }
        finish(runtime, model);
        assert_string_equal(log.text, "");
    }
}

static void layouts_and_devices_are_converted_together(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime(REMOTE, NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    assert_int_equal(count_nodes(model, "Relu", "remote"), 1); /* not fused away from it */
    assert_int_equal(count_nodes(model, "Add", "remote"), 1);
    assert_int_equal(count_nodes(model, "Conv", "simd"), 2);
    ebb_tensor *input = make_floats((int64_t[]){2, 3, 7, 5}, 4, 1);
    ebb_tensor *actual = run_model(model, input);
    ebb_tensor *expected = run_on_reference(TEST_MODEL("convnet"), input);
    assert_true(are_close(actual, expected));
    ebb_tensor_release(input);
    ebb_tensor_release(actual);
    ebb_tensor_release(expected);
    finish(runtime, model);
}

static void nonzero_runs_inside_a_loop(void **state) {
    (void)state;
    const char *const variants[] = {"runtime.backends=ref", REMOTE_AND_REF};
    for (size_t i = 0; i < 2; i++) {
        ebb_error error;
        ebb_runtime *runtime = make_runtime(variants[i], NULL);
        ebb_model *model = load_model(runtime, TEST_MODEL("counting_loop"));
        assert_int_equal(count_nodes(model, "Relu", "remote"), i);
        ebb_tensor *input = copy_floats((int64_t[]){4}, 1, (float[]){2.5F, 0, 1.5F, 2.25F});
        ebb_tensor *outputs[2] = {NULL};
        assert_ok(ebb_model_run(model, NULL, &input, 1, outputs, 2, NULL, &error));
        assert_floats(outputs[0], (float[]){-0.5F, -3, -1.5F, -0.75F}, 4);
        assert_int_equal(ebb_tensor_bytes(outputs[1]), 3 * sizeof(int64_t));
        assert_memory_equal(ebb_tensor_data(outputs[1]), ((int64_t[]){3, 2, 0}), 24);
        ebb_tensor_release(input);
        ebb_tensor_release(outputs[0]);
        ebb_tensor_release(outputs[1]);
        finish(runtime, model);
    }
}

static void a_failed_wait_is_reported_and_leaves_the_model_usable(void **state) {
    (void)state;
    ebb_tensor *input = make_floats((int64_t[]){3, 8}, 2, 1);
    for (int failing = 2; failing <= 8; failing++) { /* the first wait is the weight's upload */
        char pairs[1024];
        snprintf(pairs, sizeof pairs, "%sremote.failing_wait=%d", REMOTE_AND_REF, failing);
        ebb_error error;
        warnings log;
        ebb_runtime *runtime = make_runtime(pairs, &log);
        ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
        ebb_tensor *outputs[2] = {NULL};
        assert_refused(ebb_model_run(model, NULL, &input, 1, outputs, 2, NULL, &error),
                       EBB_ERROR_BACKEND, "device 'remote': the device fell off the bus");
        assert_null(outputs[0]);
        assert_mixed_matches_reference(model, 3);
        finish(runtime, model);
        assert_string_equal(log.text, "");
    }
    ebb_tensor_release(input);
}

static void a_device_has_a_limit_of_its_own(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(REMOTE_AND_REF "remote.memory_limit=256K", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
    ebb_tensor *input = make_floats((int64_t[]){5000, 8}, 2, 1);
    ebb_tensor *outputs[2] = {NULL};
    assert_refused(ebb_model_run(model, NULL, &input, 1, outputs, 2, NULL, &error),
                   EBB_ERROR_MEMORY, "over the memory limit of 256.0 KiB");
    assert_int_equal(error.limit_bytes, 256 << 10);
    assert_true(error.needed_bytes > error.limit_bytes);
    assert_mixed_matches_reference(model, 3);
    ebb_tensor_release(input);
    finish(runtime, model);
}

static void unloading_a_device_takes_its_lanes_and_states_along(void **state) {
    (void)state;
    ebb_error error;
    warnings log;
    ebb_runtime *runtime = make_runtime("runtime.backends=ref", &log);
    ebb_model *bystander = load_model(runtime, TEST_MODEL("pair")); /* keeps the scheduler busy */
    assert_ok(ebb_runtime_load_backend(runtime, TEST_PLUGIN("remote"), &error));
    ebb_model *model = load_model(runtime, TEST_MODEL("mixed"));
    assert_mixed_matches_reference(model, 3);
    ebb_model_release(model);
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    assert_int_equal(usage.untracked_bytes, 1000);

    assert_ok(ebb_runtime_unload_backend(runtime, "remote", &error));
    assert_false(is_mapped(TEST_PLUGIN("remote")));
    ebb_runtime_memory(runtime, &usage);
    assert_int_equal(usage.untracked_bytes, 0);
    assert_string_equal(log.text, "");
    finish(runtime, bystander);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_runs_its_part_of_a_graph),
        cmocka_unit_test(layouts_and_devices_are_converted_together),
        cmocka_unit_test(nonzero_runs_inside_a_loop),
        cmocka_unit_test(a_failed_wait_is_reported_and_leaves_the_model_usable),
        cmocka_unit_test(a_device_has_a_limit_of_its_own),
        cmocka_unit_test(unloading_a_device_takes_its_lanes_and_states_along),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

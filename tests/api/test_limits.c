/* Limits: forecasts, refusals, and giving back. */
#include <time.h>

#include "tests/api/limited.h"

static void the_plan_states_the_peak_and_the_least_limit_to_the_byte(void **state) {
    (void)state;
    ebb_tensor *image = make_image(100);
    ebb_tensor *list = make_floats((int64_t[]){30000}, 1, 1);
    const struct {
        const char *pairs;
        const char *path;
        ebb_tensor *input;
    } cases[] = {{ON_REF, TEST_MODEL("convnet"), image},
                 {ON_REF "passes.disable=all;", TEST_MODEL("convnet"), image},
                 {"", TEST_MODEL("convnet"), image},
                 {ON_REF, TEST_MODEL("viewed"), list},
                 {ON_REF, TEST_MODEL("passed_through"), list},
                 {ON_REF "passes.disable=all;", TEST_MODEL("passed_through"), list}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_error error;
        ebb_plan_report plan;
        const uint64_t peak = peak_of(cases[i].pairs, cases[i].path, cases[i].input, &plan);
        assert_int_equal(plan.peak_bytes, peak);
        assert_int_equal(plan.unknown_from_node, EBB_NO_NODE);
        for (uint64_t short_by = 0; short_by < 2; short_by++) {
            ebb_runtime *runtime =
                make_limited(cases[i].pairs, "memory.limit", plan.least_limit_bytes - short_by);
            ebb_model *model = load_model(runtime, cases[i].path);
            assert_int_equal(try_run(model, cases[i].input, NULL, &error),
                             short_by ? EBB_ERROR_MEMORY : EBB_OK);
            assert_true(!short_by || usage_of(runtime).peak_bytes < peak / 2); /* refused at once */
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
        ebb_runtime *runtime = make_limited(ON_REF WHOLE, keys[i], 2 << 20);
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

static void the_least_limit_covers_the_load(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *input = make_floats((int64_t[]){4}, 1, 1);
    ebb_plan_report plan;
    const uint64_t peak = peak_of(ON_REF, TEST_MODEL("heavy_load"), input, &plan);
    assert_in_range(plan.least_limit_bytes, peak, peak + peak / 100);
    assert_true(plan.least_run_limit_bytes < peak / 10);
    ebb_runtime *runtime = make_limited(ON_REF, "memory.limit", plan.least_limit_bytes);
    ebb_model *model = load_model(runtime, TEST_MODEL("heavy_load"));
    assert_ok(try_run(model, input, NULL, &error));
    ebb_tensor_release(input);
    finish(runtime, model);
}

static void
whether_a_run_fits_a_device_that_cannot_page_does_not_depend_on_earlier_runs(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(
        ON_REMOTE "remote.paging=no;remote.memory_limit=16M;memory.release_after=never", NULL);
    ebb_model *spread = load_model(runtime, TEST_MODEL("spread"));
    ebb_model *other = load_model(runtime, TEST_MODEL("doubled"));
    ebb_tensor *small = make_floats((int64_t[]){1000}, 1, 1);
    ebb_tensor *large = make_floats((int64_t[]){3500000}, 1, 1);
    assert_ok(try_run(other, large, NULL, &error));
    assert_ok(try_run(spread, small, NULL, &error));
    ebb_tensor_release(small);
    ebb_tensor_release(large);
    ebb_model_release(other);
    finish(runtime, spread);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plan_states_the_peak_and_the_least_limit_to_the_byte),
        cmocka_unit_test(the_plan_names_the_node_where_knowledge_ends),
        cmocka_unit_test(a_request_that_cannot_fit_is_refused_before_it_allocates),
        cmocka_unit_test(the_least_limit_covers_the_load),
        cmocka_unit_test(
            whether_a_run_fits_a_device_that_cannot_page_does_not_depend_on_earlier_runs),
        cmocka_unit_test(the_default_limit_is_most_of_what_the_process_may_use),
        cmocka_unit_test(an_idle_arena_makes_way_for_another_models_outputs),
        cmocka_unit_test(pages_go_back_when_the_setting_says_and_on_trim),
        cmocka_unit_test(a_device_ebbs_while_busy_and_while_idle),
        cmocka_unit_test(an_idle_second_costs_under_ten_milliseconds_of_cpu),
    };
    alarm(600); /* whatever waits for ever becomes a failure */
    return cmocka_run_group_tests(tests, NULL, NULL);
}

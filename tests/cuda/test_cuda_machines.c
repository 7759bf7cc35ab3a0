/* What the backend makes of other cards, drivers and libraries. */
#include "tests/cuda/doubled.h"

#define IS_CUDA_13 (CUDA_VERSION >= 13000)

static void assert_unavailable(const char *pairs, const char *words) {
    ebb_error error;
    ebb_runtime *runtime = NULL;
    assert_refused(try_runtime(pairs, NULL, &runtime, &error), EBB_ERROR_UNAVAILABLE, words);
    assert_false(is_mapped(BACKEND_FILE("cuda")));
    double_reset();
}

static void assert_works(const char *pairs, const char *warning) {
    warnings log;
    ebb_runtime *runtime = make_runtime(pairs, &log);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    classify(model, 5, 1);
    finish(runtime, model);
    require(warning ? strstr(log.text, warning) != NULL : !log.text[0], "warned '%s'", log.text);
}

static void what_is_too_old_is_told_which_versions_work(void **state) {
    (void)state;
    double_machine *machine = double_the_machine();
    machine->driver_version = 11080;
    assert_unavailable(ON_THE_DOUBLE, IS_CUDA_13
                                          ? "CUDA 11.8, but this build needs 13.0 (driver 580"
                                          : "CUDA 11.8, but this build needs 12.0 (driver 525");
    machine->capability = 52;
    assert_unavailable(ON_THE_DOUBLE, "Double 0 has compute capability 5.2. A build with CUDA 13 "
                                      "needs 7.5 or later, and one with CUDA 12");
    machine->cudnn_version = 90501;
    assert_unavailable(ON_THE_DOUBLE, "but this build needs 9.8 or later");
    machine->cudnn_cuda_version = 11080;
    assert_unavailable(ON_THE_DOUBLE, "cuDNN is version 9.19 for CUDA 11");
}

static void a_gtx_1060_needs_cuda_12_and_an_older_cudnn(void **state) {
    (void)state;
    double_machine *machine = double_the_machine();
    machine->capability = 61;
    assert_unavailable(ON_THE_DOUBLE, "cuDNN 9.8 to 9.10");
    machine->capability = 61;
    machine->cudnn_version = 91002;
    if (IS_CUDA_13) {
        assert_unavailable(ON_THE_DOUBLE, "this one has CUDA 13");
    } else {
        assert_works(ON_THE_DOUBLE, NULL);
    }
}

static void the_card_is_chosen_by_number(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE "cuda.device=1", NULL);
    assert_int_equal(double_card_in_use(), 1);
    finish(runtime, NULL);
    assert_unavailable(ON_THE_DOUBLE "cuda.device=2", "is 2, but the driver sees 2 cards");
    double_the_machine()->cards = 0;
    assert_unavailable(ON_THE_DOUBLE, "no CUDA-capable device");
}

static void a_wrong_setting_is_named(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = NULL;
    assert_refused(try_runtime(ON_THE_DOUBLE "cuda.device=-1", NULL, &runtime, &error),
                   EBB_ERROR_SETTING, "counted from 0, not '-1'");
    assert_refused(try_runtime(ON_THE_DOUBLE "cuda.allocator=pool", NULL, &runtime, &error),
                   EBB_ERROR_SETTING, "virtual or plain, not 'pool'");
}

static void without_virtual_memory_the_allocator_is_plain(void **state) {
    (void)state;
    assert_works(ON_THE_DOUBLE, NULL);
    assert_int_equal(CALLS_OF(cuMemAlloc), 0);
    double_reset();
    double_the_machine()->has_virtual_memory = false;
    assert_works(ON_THE_DOUBLE, "the allocator is plain");
    double_reset();
    double_the_machine()->largest_reservation = 1 << 30;
    assert_works(ON_THE_DOUBLE, "the allocator is plain");
    assert_int_equal(CALLS_OF(cuMemCreate), 0);
}

static void the_default_limit_follows_the_card(void **state) {
    (void)state;
    double_the_machine()->memory_bytes = 1000 << 20;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE, NULL);
    assert_int_equal(card_usage(runtime).limit_bytes, 900 << 20);
    assert_in_range(card_usage(runtime).untracked_bytes, 100 << 20, 110 << 20);
    finish(runtime, NULL);
}

/* The double takes over 100 MiB for itself, as another program might. */
static void a_card_that_is_full_refuses_a_request_and_takes_the_next(void **state) {
    (void)state;
    ebb_error error;
    double_the_machine()->memory_bytes = 128 << 20;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE, NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *input = make_image(50000, 0);
    ebb_tensor *output = NULL;
    assert_refused(ebb_model_run(model, NULL, &input, 1, &output, 1, NULL, &error),
                   EBB_ERROR_MEMORY, "out of memory");
    classify(model, 5, 1);
    ebb_tensor_release(input);
    finish(runtime, model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        doubled_test(what_is_too_old_is_told_which_versions_work),
        doubled_test(a_gtx_1060_needs_cuda_12_and_an_older_cudnn),
        doubled_test(the_card_is_chosen_by_number),
        doubled_test(a_wrong_setting_is_named),
        doubled_test(without_virtual_memory_the_allocator_is_plain),
        doubled_test(the_default_limit_follows_the_card),
        doubled_test(a_card_that_is_full_refuses_a_request_and_takes_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

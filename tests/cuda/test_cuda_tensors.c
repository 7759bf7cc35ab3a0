/* Inputs and outputs that stay on the card. */
#include "tests/cuda/doubled.h"

static ebb_tensor *send(ebb_runtime *runtime, const ebb_tensor *source) {
    ebb_error error;
    ebb_tensor *sent = NULL;
    assert_ok(ebb_tensor_create_on(runtime, "cuda", ebb_tensor_dtype(source),
                                   ebb_tensor_dims(source), ebb_tensor_rank(source), &sent,
                                   &error));
    assert_ok(ebb_tensor_copy(sent, source, &error));
    return sent;
}

static void assert_holds(const ebb_tensor *on_card, const ebb_tensor *expected) {
    ebb_error error;
    ebb_tensor *fetched = make_floats(ebb_tensor_dims(expected), ebb_tensor_rank(expected), 99);
    assert_string_equal(ebb_tensor_device(on_card), "cuda");
    assert_ok(ebb_tensor_copy(fetched, on_card, &error));
    assert_true(are_close(fetched, expected));
    ebb_tensor_release(fetched);
}

static void copies_of_any_size_go_there_within_it_and_back(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE, NULL);
    const int64_t lengths[] = {0, 1, 131072, 131073, 700001}; /* about the size of the staging */
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        ebb_tensor *source = make_floats(&lengths[i], 1, 1);
        ebb_tensor *first = send(runtime, source);
        ebb_tensor *second = send(runtime, first);
        ebb_tensor_release(first);
        assert_holds(second, source);
        ebb_tensor_release(second);
        ebb_tensor_release(source);
    }
    finish(runtime, NULL);
}

/* Results are kept, so each run has new addresses, which a graph of an earlier one would miss. */
static void results_stay_there_and_outlive_the_runtime(void **state) {
    (void)state;
    enum { RUNS = 8 };
    ebb_runtime *runtime =
        make_runtime(ON_THE_DOUBLE "model.device_inputs=x;model.device_outputs=y", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    assert_string_equal(ebb_model_input_at(model, 0)->device, "cuda");
    assert_string_equal(ebb_model_output_at(model, 0)->device, "cuda");
    ebb_tensor *results[RUNS];
    ebb_tensor *expected[RUNS];
    for (uint32_t run = 0; run < RUNS; run++) {
        ebb_tensor *image = make_image(5, run);
        ebb_tensor *input = send(runtime, image);
        results[run] = run_model(model, input);
        expected[run] = run_on_reference(TEST_MODEL("convnet"), image);
        ebb_tensor_release(input);
        ebb_tensor_release(image);
    }
    ebb_model_release(model);
    ebb_runtime_release(runtime);
    for (uint32_t run = 0; run < RUNS; run++) {
        assert_holds(results[run], expected[run]);
        ebb_tensor_release(results[run]);
        ebb_tensor_release(expected[run]);
    }
}

static void a_tensor_in_the_wrong_place_is_refused(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE, NULL);
    ebb_settings *settings = make_settings("model.device_inputs=all", NULL);
    ebb_model *from_host = load_model(runtime, TEST_MODEL("convnet"));
    ebb_model *from_card = NULL;
    assert_ok(ebb_model_load(runtime, TEST_MODEL("convnet"), settings, &from_card, &error));
    ebb_tensor *image = make_image(5, 0);
    ebb_tensor *sent = send(runtime, image);
    ebb_tensor *output = NULL;
    assert_refused(ebb_model_run(from_host, NULL, &sent, 1, &output, 1, NULL, &error),
                   EBB_ERROR_INPUT, "cuda");
    assert_refused(ebb_model_run(from_card, NULL, &image, 1, &output, 1, NULL, &error),
                   EBB_ERROR_INPUT, "host");
    ebb_tensor *scores = run_model(from_card, sent);
    output = send(runtime, scores);
    assert_refused(ebb_model_run(from_card, NULL, &sent, 1, &output, 1, NULL, &error),
                   EBB_ERROR_INPUT, "cuda");
    ebb_tensor_release(output);
    ebb_tensor_release(scores);
    ebb_model_release(from_host);
    ebb_model_release(from_card);
    assert_refused(ebb_runtime_unload_backend(runtime, "cuda", &error), EBB_ERROR_IN_USE, "tensor");
    ebb_tensor_release(sent);
    assert_ok(ebb_runtime_unload_backend(runtime, "cuda", &error));
    ebb_tensor_release(image);
    ebb_settings_release(settings);
    finish(runtime, NULL);
}

static void a_wrong_name_or_address_is_refused(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(ON_THE_DOUBLE "model.device_outputs=z", NULL);
    ebb_model *model = NULL;
    ebb_tensor *tensor = NULL;
    const int64_t length = 4;
    _Alignas(256) char bytes[32];
    assert_refused(ebb_model_load(runtime, TEST_MODEL("convnet"), NULL, &model, &error),
                   EBB_ERROR_SETTING, "'z'");
    assert_refused(ebb_tensor_create_on(runtime, "gpu", EBB_FLOAT32, &length, 1, &tensor, &error),
                   EBB_ERROR_UNAVAILABLE, "gpu");
    assert_refused(
        ebb_tensor_wrap_on(runtime, "cuda", EBB_FLOAT32, &length, 1, bytes + 4, &tensor, &error),
        EBB_ERROR_ARGUMENT, "aligned to 256");
    finish(runtime, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        doubled_test(copies_of_any_size_go_there_within_it_and_back),
        doubled_test(results_stay_there_and_outlive_the_runtime),
        doubled_test(a_tensor_in_the_wrong_place_is_refused),
        doubled_test(a_wrong_name_or_address_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

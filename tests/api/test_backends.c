/* Loading, ordering and unloading plugins, and plugins that misbehave. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/session.h"

#define SAMPLE "runtime.plugins=" TEST_PLUGIN("sample") ";"
#define SAMPLE_AND_REF SAMPLE "runtime.backends=sample;"

static void append_backend(void *user, const ebb_backend_info *backend) {
    warnings *list = user;
    const size_t length = strlen(list->text);
    if (!backend->reason) {
        snprintf(list->text + length, sizeof list->text - length, "%s ", backend->name);
    }
}

static void assert_order(ebb_runtime *runtime, const char *expected) {
    warnings list = {""};
    ebb_runtime_visit_backends(runtime, append_backend, &list);
    assert_string_equal(list.text, expected);
}

static void backends_come_in_the_order_asked_for(void **state) {
    (void)state;
    need_backend_file(BACKEND_FILE("onednn"));
    const char *const cases[][2] = {
        {"", "simd onednn ref "},
        {"simd.enabled=no", "onednn ref "},
        {"runtime.precision=fp16", "simd onednn ref "},
        {"runtime.precision=bf16", "onednn simd ref "},
        {"runtime.precision=bf16;runtime.backends=simd,onednn", "simd onednn ref "},
        {SAMPLE "runtime.precision=bf16", "sample onednn simd ref "},
        {"runtime.backends=", "ref "},
        {"runtime.backends= REF , onednn", "ref onednn "},
        {"runtime.backends=onednn;onednn.enabled=no", "ref "},
        {SAMPLE, "sample simd onednn ref "},
        {SAMPLE "runtime.backends=onednn", "onednn sample ref "},
        {SAMPLE "runtime.backends=sample,onednn", "sample onednn ref "},
        {SAMPLE "sample.enabled=no", "simd onednn ref "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_runtime *runtime = make_runtime(cases[i][0], NULL);
        assert_order(runtime, cases[i][1]);
        finish(runtime, NULL);
    }
}

static void a_models_own_precision_decides_the_default_order(void **state) {
    (void)state;
    need_backend_file(BACKEND_FILE("onednn"));
    const char *const cases[][3] = {
        {"", "runtime.precision=bf16", "onednn"},
        {"runtime.precision=bf16", "", "onednn"},
        {"runtime.precision=bf16", "runtime.precision=fp32", "simd"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_error error;
        ebb_runtime *runtime = make_runtime(cases[i][0], NULL);
        ebb_settings *settings = make_settings(cases[i][1], NULL);
        ebb_model *model = NULL;
        assert_ok(ebb_model_load(runtime, TEST_MODEL("padded_conv"), settings, &model, &error));
        assert_int_equal(count_nodes(model, "Conv", cases[i][2]), 1);
        ebb_settings_release(settings);
        finish(runtime, model);
    }
}

static void a_backend_loaded_by_a_call_goes_first(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime("runtime.backends=ref", NULL);
    assert_ok(ebb_runtime_load_backend(runtime, TEST_PLUGIN("remote"), &error));
    assert_ok(ebb_runtime_load_backend(runtime, TEST_PLUGIN("sample"), &error));
    assert_ok(ebb_runtime_load_backend(runtime, TEST_PLUGIN("remote"), &error));
    assert_order(runtime, "sample remote ref ");
    finish(runtime, NULL);
}

static void a_model_can_choose_its_own_backends(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime(SAMPLE_AND_REF, NULL);
    const char *const overrides[] = {"", "sample.enabled=no", "runtime.backends=ref"};
    for (size_t i = 0; i < 3; i++) {
        ebb_settings *settings = make_settings(overrides[i], NULL);
        ebb_model *model = NULL;
        assert_ok(ebb_model_load(runtime, TEST_MODEL("pair"), settings, &model, &error));
        assert_int_equal(count_nodes(model, "Relu", "sample"), i == 0);
        ebb_model_release(model);
        ebb_settings_release(settings);
    }
    const struct {
        const char *pairs;
        ebb_status status;
        const char *words;
    } refused[] = {
        {"runtime.threads=1", EBB_ERROR_SETTING, "cannot be set for one model"},
        {"runtime.backends=remote", EBB_ERROR_UNAVAILABLE, "'remote' is not loaded"},
        {"sampel.enabled=no", EBB_ERROR_SETTING, "did you mean 'sample'?"},
    };
    for (size_t i = 0; i < 3; i++) {
        ebb_settings *settings = make_settings(refused[i].pairs, NULL);
        ebb_model *model = NULL;
        assert_refused(ebb_model_load(runtime, TEST_MODEL("pair"), settings, &model, &error),
                       refused[i].status, refused[i].words);
        ebb_settings_release(settings);
    }
    finish(runtime, NULL);
}

static void a_backend_in_use_stays_and_names_its_holders(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = make_runtime("runtime.backends=ref", NULL);
    const uint64_t before = current_bytes(runtime);
    for (int cycle = 0; cycle < 2; cycle++) {
        assert_ok(ebb_runtime_load_backend(runtime, TEST_PLUGIN("sample"), &error));
        ebb_model *holder = load_model(runtime, TEST_MODEL("custom_op"));
        ebb_model *bystander = load_model(runtime, TEST_MODEL("padded_conv"));
        assert_refused(ebb_runtime_unload_backend(runtime, "sample", &error), EBB_ERROR_IN_USE,
                       "custom_op.onnx");
        assert_null(strstr(error.message, "padded_conv"));
        assert_true(is_mapped(TEST_PLUGIN("sample")));
        ebb_model_release(holder);
        assert_ok(ebb_runtime_unload_backend(runtime, "sample", &error));
        assert_false(is_mapped(TEST_PLUGIN("sample")));
        ebb_model_release(bystander);
        assert_int_equal(current_bytes(runtime), before);
    }
    assert_refused(ebb_runtime_unload_backend(runtime, "sample", &error), EBB_ERROR_ARGUMENT,
                   "no backend named 'sample'");
    assert_refused(ebb_runtime_unload_backend(runtime, "ref", &error), EBB_ERROR_IN_USE,
                   "fallback");
    finish(runtime, NULL);
}

static void a_plugins_own_op_runs_in_a_model(void **state) {
    (void)state;
    ebb_error error;
    warnings log;
    ebb_runtime *runtime = make_runtime(SAMPLE_AND_REF, &log);
    ebb_model *model = load_model(runtime, TEST_MODEL("custom_op"));
    ebb_tensor *input = copy_floats((int64_t[]){2}, 1, (float[]){1, 2});
    ebb_tensor *output = run_model(model, input);
    assert_floats(output, (float[]){-1, -2, -3, -6}, 4);
    ebb_tensor_release(input);
    ebb_tensor_release(output);
    finish(runtime, model);
    assert_string_equal(log.text, "");

    runtime = make_runtime("runtime.backends=ref", NULL);
    assert_refused(ebb_model_load(runtime, TEST_MODEL("custom_op"), NULL, &model, &error),
                   EBB_ERROR_UNSUPPORTED, "Twice");
    finish(runtime, NULL);
}

static void write_half_of(const char *source, const char *destination) {
    static char bytes[1 << 20];
    FILE *file = fopen(source, "rb");
    require(file, "cannot read %s", source);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    file = fopen(destination, "wb");
    require(file, "cannot write %s", destination);
    assert_int_equal(fwrite(bytes, 1, size / 2, file), size / 2);
    fclose(file);
}

static void files_that_are_no_plugin_are_refused_by_cause(void **state) {
    (void)state;
    write_half_of(TEST_PLUGIN("sample"), TEST_PLUGIN("truncated"));
    const char *const cases[][2] = {
        {TEST_PLUGIN("missing"), "No such file"},
        {TEST_MODEL("convnet"), "no shared library"},
        {BUILD_DIR "/tests", "no shared library"},
        {TEST_PLUGIN("truncated"), "the library is truncated"},
        {TEST_PLUGIN("no_entry"), "does not export ebb_plugin_entry"},
        {TEST_PLUGIN("other_abi"), "ABI version 2, but this Ebb has version 1"},
        {"rfe", "did you mean 'ref'?"},
    };
    ebb_error error;
    ebb_runtime *runtime = make_runtime("runtime.backends=ref", NULL);
    const uint64_t before = current_bytes(runtime);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(ebb_runtime_load_backend(runtime, cases[i][0], &error),
                       EBB_ERROR_UNAVAILABLE, cases[i][1]);
    }
    assert_false(is_mapped(TEST_PLUGIN("other_abi")));
    assert_int_equal(current_bytes(runtime), before);
    unlink(TEST_PLUGIN("truncated"));
    finish(runtime, NULL);
}

static void a_failed_open_is_rolled_back(void **state) {
    (void)state;
    ebb_error error;
    warnings log;
    ebb_runtime *runtime = NULL;
    assert_refused(try_runtime(SAMPLE "sample.fault=no_hardware", &log, &runtime, &error),
                   EBB_ERROR_UNAVAILABLE, "backend 'sample': no such hardware here");
    assert_string_equal(log.text, "");
    assert_refused(try_runtime(SAMPLE "sample.fault=no_run", NULL, &runtime, &error),
                   EBB_ERROR_UNAVAILABLE, "a kernel needs");
    assert_null(runtime);
    assert_false(is_mapped(TEST_PLUGIN("sample")));
}

static void a_device_cannot_pass_for_the_host(void **state) {
    (void)state;
    ebb_error error;
    ebb_runtime *runtime = NULL;
    assert_refused(try_runtime("runtime.plugins=" TEST_PLUGIN("remote") ";remote.fault=named_host",
                               NULL, &runtime, &error),
                   EBB_ERROR_UNAVAILABLE, "a device needs a name of its own, not 'host'");
}

static void a_node_must_have_every_output_of_a_plugins_op(void **state) {
    (void)state;
    ebb_error error;
    ebb_model *model = NULL;
    ebb_runtime *runtime = make_runtime(SAMPLE_AND_REF "sample.fault=two_outputs", NULL);
    assert_refused(ebb_model_load(runtime, TEST_MODEL("custom_op"), NULL, &model, &error),
                   EBB_ERROR_MODEL, "output 1 is missing");
    finish(runtime, NULL);
}

static void a_leak_is_reported_and_reclaimed(void **state) {
    (void)state;
    warnings log;
    assert_int_equal(ebb_runtime_release(make_runtime(SAMPLE_AND_REF "sample.fault=leak", &log)),
                     1000);
    assert_string_equal(log.text, "backend 'sample' leaked 1000 bytes\n");
}

static void a_kernel_for_another_revision_of_its_op_is_not_used(void **state) {
    (void)state;
    warnings log;
    ebb_runtime *runtime = make_runtime(SAMPLE_AND_REF "sample.fault=other_revision", &log);
    ebb_model *model = load_model(runtime, TEST_MODEL("pair"));
    assert_int_equal(count_nodes(model, "Relu", "ref"), 1);
    assert_non_null(strstr(log.text, "plugin 'sample' takes no node"));
    finish(runtime, model);
}

/* Runs the model with a Relu on the sample plugin, and gives the ledger's peak. */
static ebb_status run_sample(const char *pairs, uint64_t *out_peak, ebb_error *error) {
    ebb_runtime *runtime = make_runtime(pairs, NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    ebb_tensor *input = make_floats((int64_t[]){1, 3, 4, 4}, 4, 1);
    ebb_tensor *output = NULL;
    const ebb_status status = ebb_model_run(model, NULL, &input, 1, &output, 1, NULL, error);
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    *out_peak = usage.peak_bytes;
    ebb_tensor_release(input);
    ebb_tensor_release(output);
    finish(runtime, model);
    return status;
}

static void a_kernel_that_fails_without_a_word_is_named(void **state) {
    (void)state;
    ebb_error error;
    uint64_t peak = 0;
    assert_refused(run_sample(SAMPLE_AND_REF "sample.fault=mute", &peak, &error), EBB_ERROR_BACKEND,
                   "(Relu on sample): failed with status 9");
}

static void a_kernel_gets_the_workspace_it_prefers_within_the_limit(void **state) {
    (void)state;
    ebb_error error;
    uint64_t peak = 0;
#define GREEDY SAMPLE_AND_REF "sample.fault=greedy;"
    assert_ok(run_sample(GREEDY, &peak, &error));
    assert_in_range(peak, 8 << 20, 9 << 20);
    assert_ok(run_sample(GREEDY "memory.workspace_limit=2M", &peak, &error));
    assert_in_range(peak, 2 << 20, 3 << 20);
    assert_refused(run_sample(GREEDY "memory.workspace_limit=512K", &peak, &error),
                   EBB_ERROR_MEMORY,
                   "(Relu on sample): needs a workspace of 1.0 MiB, over the limit of 512.0 KiB");
}

static void a_closed_plugin_can_stay_mapped_for_a_sanitizer(void **state) {
    (void)state;
    finish(make_runtime(SAMPLE_AND_REF "debug.keep_plugins_mapped=yes", NULL), NULL);
    assert_true(is_mapped(TEST_PLUGIN("sample")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backends_come_in_the_order_asked_for),
        cmocka_unit_test(a_models_own_precision_decides_the_default_order),
        cmocka_unit_test(a_backend_loaded_by_a_call_goes_first),
        cmocka_unit_test(a_model_can_choose_its_own_backends),
        cmocka_unit_test(a_backend_in_use_stays_and_names_its_holders),
        cmocka_unit_test(a_plugins_own_op_runs_in_a_model),
        cmocka_unit_test(files_that_are_no_plugin_are_refused_by_cause),
        cmocka_unit_test(a_failed_open_is_rolled_back),
        cmocka_unit_test(a_device_cannot_pass_for_the_host),
        cmocka_unit_test(a_node_must_have_every_output_of_a_plugins_op),
        cmocka_unit_test(a_leak_is_reported_and_reclaimed),
        cmocka_unit_test(a_kernel_for_another_revision_of_its_op_is_not_used),
        cmocka_unit_test(a_kernel_that_fails_without_a_word_is_named),
        cmocka_unit_test(a_kernel_gets_the_workspace_it_prefers_within_the_limit),
        cmocka_unit_test(
            a_closed_plugin_can_stay_mapped_for_a_sanitizer), /* last: it is for good */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

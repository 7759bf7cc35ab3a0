/* What the tests of limits and of taking turns share. */
#ifndef EBB_TESTS_API_LIMITED_H
#define EBB_TESTS_API_LIMITED_H

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/session.h"

#define ON_REF "runtime.backends=ref;runtime.threads=2;"
#define WHOLE "passes.disable=tile;"
#define ON_REMOTE "runtime.backends=remote;runtime.plugins=" TEST_PLUGIN("remote") ";"

static inline ebb_memory_usage usage_of(const ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    return usage;
}

static inline ebb_tensor *make_image(int64_t side) {
    return make_floats((int64_t[]){1, 3, side, side}, 4, 1);
}

static inline ebb_plan_report plan_for(ebb_model *model, ebb_tensor *input) {
    ebb_error error;
    ebb_plan_report report = {.struct_size = sizeof report};
    assert_ok(ebb_model_plan(model, NULL, &input, 1, &report, &error));
    return report;
}

static inline ebb_status try_run(ebb_model *model, ebb_tensor *input,
                                 const ebb_run_options *options, ebb_error *error) {
    ebb_tensor *outputs[8] = {NULL};
    const size_t count = ebb_model_output_count(model);
    const ebb_status status = ebb_model_run(model, NULL, &input, 1, outputs, count, options, error);
    for (size_t i = 0; i < count; i++) {
        ebb_tensor_release(outputs[i]);
    }
    return status;
}

static inline ebb_runtime *make_limited(const char *pairs, const char *key, uint64_t limit) {
    char text[1024];
    snprintf(text, sizeof text, "%s%s=%" PRIu64, pairs, key, limit);
    return make_runtime(text, NULL);
}

/* The ledger's peak in a runtime of its own, and the plan that was made before. */
static inline uint64_t peak_of(const char *pairs, const char *path, ebb_tensor *input,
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

#endif

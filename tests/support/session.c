#include "tests/support/session.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static void keep_warning(void *user, ebb_log_level level, const char *message) {
    warnings *log = user;
    const size_t length = strlen(log->text);
    if (level == EBB_LOG_WARNING) {
        snprintf(log->text + length, sizeof log->text - length, "%s\n", message);
    }
}

ebb_settings *make_settings(const char *pairs, warnings *log) {
    ebb_error error;
    ebb_settings *settings = NULL;
    assert_ok(ebb_settings_create(&settings, &error));
    char text[4096];
    snprintf(text, sizeof text, "%s", pairs);
    for (char *rest = text, *value; (value = strsep(&rest, ";")) && value[0];) {
        const char *key = strsep(&value, "=");
        assert_ok(ebb_settings_set(settings, key, value, &error));
    }
    if (log) {
        log->text[0] = '\0';
        ebb_settings_set_logger(settings, keep_warning, log);
    }
    return settings;
}

ebb_status try_runtime(const char *pairs, warnings *log, ebb_runtime **out_runtime,
                       ebb_error *error) {
    ebb_settings *settings = make_settings(pairs, log);
    const ebb_status status = ebb_runtime_create(settings, out_runtime, error);
    ebb_settings_release(settings);
    return status;
}

ebb_runtime *make_runtime(const char *pairs, warnings *log) {
    ebb_error error;
    ebb_runtime *runtime = NULL;
    assert_ok(try_runtime(pairs, log, &runtime, &error));
    return runtime;
}

ebb_model *load_model(ebb_runtime *runtime, const char *path) {
    ebb_error error;
    ebb_model *model = NULL;
    assert_ok(ebb_model_load(runtime, path, NULL, &model, &error));
    return model;
}

void finish(ebb_runtime *runtime, ebb_model *model) {
    ebb_model_release(model);
    assert_int_equal(ebb_runtime_release(runtime), 0);
}

ebb_tensor *make_floats(const int64_t *dims, size_t rank, uint32_t seed) {
    ebb_error error;
    ebb_tensor *tensor = NULL;
    assert_ok(ebb_tensor_create(EBB_FLOAT32, dims, rank, &tensor, &error));
    float *values = ebb_tensor_data(tensor);
    for (size_t i = 0; i < ebb_tensor_bytes(tensor) / sizeof(float); i++) {
        seed = seed * 1664525U + 1013904223U;
        values[i] = (float)(seed >> 8) / 0x1p23F - 1;
    }
    return tensor;
}

ebb_tensor *copy_floats(const int64_t *dims, size_t rank, const float *values) {
    ebb_tensor *tensor = make_floats(dims, rank, 0);
    memcpy(ebb_tensor_data(tensor), values, ebb_tensor_bytes(tensor));
    return tensor;
}

ebb_tensor *run_model(ebb_model *model, ebb_tensor *input) {
    ebb_error error;
    ebb_tensor *outputs[8] = {NULL};
    const size_t count = ebb_model_output_count(model);
    require(count <= 8, "too many outputs");
    assert_ok(ebb_model_run(model, NULL, &input, 1, outputs, count, NULL, &error));
    for (size_t i = 1; i < count; i++) {
        ebb_tensor_release(outputs[i]);
    }
    return outputs[0];
}

ebb_tensor *run_on_reference(const char *path, ebb_tensor *input) {
    ebb_runtime *runtime = make_runtime("runtime.backends=ref;runtime.threads=1", NULL);
    ebb_model *model = load_model(runtime, path);
    ebb_tensor *output = run_model(model, input);
    finish(runtime, model);
    return output;
}

static bool have_one_shape(const ebb_tensor *left, const ebb_tensor *right) {
    const size_t rank = ebb_tensor_rank(left);
    return ebb_tensor_dtype(left) == ebb_tensor_dtype(right) && rank == ebb_tensor_rank(right) &&
           memcmp(ebb_tensor_dims(left), ebb_tensor_dims(right), rank * sizeof(int64_t)) == 0;
}

bool are_identical(const ebb_tensor *left, const ebb_tensor *right) {
    return have_one_shape(left, right) &&
           memcmp(ebb_tensor_data(left), ebb_tensor_data(right), ebb_tensor_bytes(left)) == 0;
}

bool are_close(const ebb_tensor *left, const ebb_tensor *right) {
    bool close = have_one_shape(left, right) && ebb_tensor_dtype(left) == EBB_FLOAT32;
    const float *a = ebb_tensor_data(left);
    const float *b = ebb_tensor_data(right);
    for (size_t i = 0; close && i < ebb_tensor_bytes(left) / sizeof(float); i++) {
        close = fabsf(a[i] - b[i]) <= 1e-5F * (1 + fabsf(b[i]));
    }
    return close;
}

void assert_floats(const ebb_tensor *tensor, const float *values, size_t count) {
    assert_int_equal(ebb_tensor_dtype(tensor), EBB_FLOAT32);
    assert_int_equal(ebb_tensor_bytes(tensor), count * sizeof(float));
    assert_memory_equal(ebb_tensor_data(tensor), values, count * sizeof(float));
}

size_t count_nodes(const ebb_model *model, const char *op, const char *backend) {
    size_t count = 0;
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        count += (!op || strcmp(node->op, op) == 0) &&
                 (!backend || (node->backend && strcmp(node->backend, backend) == 0));
    }
    return count;
}

uint64_t current_bytes(const ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    return usage.current_bytes;
}

static bool has_line_with(const char *path, const char *words) {
    FILE *file = fopen(path, "r");
    bool found = false;
    for (char line[4096]; file && !found && fgets(line, sizeof line, file);) {
        found = strstr(line, words) != NULL;
    }
    if (file) {
        fclose(file);
    }
    return found;
}

size_t count_workers(void) {
    glob_t threads;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): only the test's own thread calls this
    assert_int_equal(glob("/proc/self/task/*/comm", 0, NULL, &threads), 0);
    size_t count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        count += has_line_with(threads.gl_pathv[i], "ebb-worker");
    }
    globfree(&threads);
    return count;
}

bool is_mapped(const char *path) {
    return has_line_with("/proc/self/maps", strrchr(path, '/'));
}

void need_backend_file(const char *path) {
    if (access(path, F_OK) != 0) {
        skip();
    }
}

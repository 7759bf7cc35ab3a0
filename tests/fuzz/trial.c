#include "tests/fuzz/trial.h"

#include <string.h>

/* A kernel is not interrupted, so it is the limit that keeps each one short. */
#define MEMORY_LIMIT "2M"
enum { MOST_PORTS = 64, MOST_INPUT_BYTES = 1 << 15, MOST_STEPS = 2000 };

static ebb_runtime *runtime;
static ebb_settings *without_passes;
static uint64_t resting_bytes;

static void set(ebb_settings *settings, const char *key, const char *value) {
    REQUIRE(ebb_settings_set(settings, key, value, NULL) == EBB_OK);
}

static uint64_t bytes_held(void) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_trim(runtime, EBB_TRIM_CACHES);
    ebb_runtime_memory(runtime, &usage);
    return usage.current_bytes;
}

/* The backend is opened here, since libFuzzer follows only the code that is there at the start. */
int LLVMFuzzerInitialize(int *count, char ***arguments) { // NOLINT(readability-non-const-parameter)
    (void)count;
    (void)arguments;
    ebb_settings *settings = NULL;
    REQUIRE(ebb_settings_create(&settings, NULL) == EBB_OK);
    set(settings, "runtime.backends", "ref");
    set(settings, "runtime.threads", "1");
    set(settings, "runtime.seed", "1");
    set(settings, "memory.limit", MEMORY_LIMIT);
    set(settings, "memory.release_after", "never");
    REQUIRE(ebb_runtime_create(settings, &runtime, NULL) == EBB_OK);
    ebb_settings_release(settings);
    REQUIRE(ebb_settings_create(&without_passes, NULL) == EBB_OK);
    set(without_passes, "passes.disable", "all");
    resting_bytes = bytes_held();
    return 0;
}

/* Zeros are valid for most ops. The file's own bytes give huge indices, NaNs and the like.
 * NULL if the input would be too large. */
static ebb_tensor *make_input(const ebb_port_info *port, const uint8_t *data, size_t size) {
    const size_t rank = port->rank < 0 ? size % 5 : (size_t)port->rank;
    int64_t dims[EBB_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        const size_t free_dim = size % 5 < 2 ? 4 + size % 5 : (size / 7 + axis) % 4;
        dims[axis] = port->rank < 0 || port->dims[axis] < 0 ? (int64_t)free_dim : port->dims[axis];
    }
    ebb_tensor *tensor = NULL;
    const int fits = ebb_tensor_describe(port->dtype, dims, rank, &tensor, NULL) == EBB_OK &&
                     ebb_tensor_bytes(tensor) <= MOST_INPUT_BYTES;
    ebb_tensor_release(tensor);
    if (!fits) {
        return NULL;
    }
    REQUIRE(ebb_tensor_create(port->dtype, dims, rank, &tensor, NULL) == EBB_OK);
    char *elements = ebb_tensor_data(tensor);
    const size_t bytes = size % 3 == 0 ? ebb_tensor_bytes(tensor) : 0;
    for (size_t done = 0; done < bytes; done += size) {
        memcpy(elements + done, data, size < bytes - done ? size : bytes - done);
    }
    return tensor;
}

/* A deadline in steps, so that a run goes the same way each time. */
static bool is_overdue(void *steps) {
    return ++*(int *)steps > MOST_STEPS;
}

static void plan_and_run(ebb_model *model, ebb_tensor *const *inputs) {
    const size_t input_count = ebb_model_input_count(model);
    const size_t output_count = ebb_model_output_count(model);
    ebb_error error = {0};
    ebb_plan_report report = {.struct_size = sizeof report};
    succeeded(ebb_model_plan(model, NULL, inputs, input_count, &report, &error), &error);

    int steps = 0;
    const ebb_run_options options = {sizeof options, .user = &steps, .should_stop = is_overdue};
    ebb_tensor *outputs[MOST_PORTS] = {NULL};
    const ebb_status status =
        ebb_model_run(model, NULL, inputs, input_count, outputs, output_count, &options, &error);
    for (size_t i = 0; succeeded(status, &error) && i < output_count; i++) {
        const ebb_port_info *port = ebb_model_output_at(model, i);
        REQUIRE(port->dtype == ebb_tensor_dtype(outputs[i]));
        read_through(outputs[i]);
        ebb_tensor_release(outputs[i]);
    }
}

static void exercise(ebb_model *model, const uint8_t *data, size_t size) {
    const size_t count = ebb_model_input_count(model);
    if (count > MOST_PORTS || ebb_model_output_count(model) > MOST_PORTS) {
        return;
    }
    ebb_tensor *inputs[MOST_PORTS];
    size_t made = 0;
    while (made < count &&
           (inputs[made] = make_input(ebb_model_input_at(model, made), data, size))) {
        made++;
    }
    if (made == count) {
        plan_and_run(model, inputs);
    }
    while (made) {
        ebb_tensor_release(inputs[--made]);
    }
}

void try_model(const uint8_t *data, size_t size, size_t graph_size) {
    ebb_model *model = NULL;
    ebb_error error = {0};
    const ebb_settings *settings = size % 4 == 0 ? without_passes : NULL;
    const ebb_status status = ebb_model_load_bytes_with_weights(
        runtime, data, graph_size, data + graph_size, size - graph_size, settings, &model, &error);
    if (succeeded(status, &error)) {
        exercise(model, data, size);
        ebb_model_release(model);
    }
    REQUIRE(bytes_held() == resting_bytes);
}

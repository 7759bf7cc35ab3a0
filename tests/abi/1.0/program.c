/* A program as its author built it against this release. It calls every function, and runs in a
 * folder with plugin.so and the models. It shares nothing with the other tests, which move on. */
#include <ebb/eager.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) check((call) == EBB_OK, error.message, __LINE__)
#define SAME(a, b) (strcmp(a, b) == 0)
#define FLOATS(...) (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__})

static ebb_error error;

static void check(int holds, const char *what, int line) {
    if (!holds) {
        fprintf(stderr, "program.c:%d: %s\n", line, what);
        _Exit(1);
    }
}

static bool holds(const ebb_tensor *tensor, const float *values, size_t bytes) {
    return ebb_tensor_dtype(tensor) == EBB_FLOAT32 && ebb_tensor_bytes(tensor) == bytes &&
           memcmp(ebb_tensor_data(tensor), (const void *)values, bytes) == 0;
}

/* ---- The runtime ---- */

static const char *const callbacks[] = {
    "<open_plugin>",     "<close_plugin>", "<allocate>",       "<release>",
    "<reserve>",         "<commit>",       "<decommit>",       "<unreserve>",
    "<create_stream>",   "<copy>",         "<destroy_stream>", "<wait_for>",
    "<begin_recording>", "<replay>",       "<end_recording>",  "<destroy_recording>",
    "<accept_add>",      "<create_add>",   "<destroy_add>",    "<measure_add>",
    "<specialize_add>",  "<run_add>",      "<destroy_state>",  "<run_pool>",
    "<infer_scale>",     "<tile_scale>",   "<run_scale>",      "<size_positives>"};

static void note_callback(void *user, ebb_log_level level, const char *message) {
    for (size_t i = 0; i < COUNT_OF(callbacks); i++) {
        if (level == EBB_LOG_INFO && strstr(message, callbacks[i])) {
            atomic_fetch_or((_Atomic uint64_t *)user, (uint64_t)1 << i);
        }
    }
}

static void count_backend(void *user, const ebb_backend_info *backend) {
    *(int *)user += SAME(backend->name, "frozen") && strstr(backend->path, "plugin.so") &&
                    SAME(backend->description, "Built long ago") && !backend->reason &&
                    backend->kernel_count == 4;
}

static ebb_runtime *open_runtime(_Atomic uint64_t *called) {
    ebb_settings *settings = NULL;
    OK(ebb_settings_create(&settings, &error));
    OK(ebb_settings_read_environment(settings, "/dev/null", &error));
    CHECK(ebb_settings_read_file(settings, "absent.ini", &error) == EBB_ERROR_SETTING);
    CHECK(error.status == EBB_ERROR_SETTING && strstr(error.message, "absent.ini"));
    OK(ebb_settings_set(settings, "runtime.backends", "frozen", &error));
    OK(ebb_settings_set(settings, "runtime.plugins", "./plugin.so", &error));
    OK(ebb_settings_set(settings, "runtime.threads", "2", &error));
    OK(ebb_settings_set(settings, "memory.limit", "64M", &error));
    OK(ebb_settings_set(settings, "frozen.untracked", "12345", &error));
    CHECK(SAME(ebb_settings_get(settings, "memory.limit"), "64M"));
    ebb_settings_set_logger(settings, note_callback, (void *)called);

    ebb_runtime *runtime = NULL;
    OK(ebb_runtime_create(settings, &runtime, &error));
    ebb_settings_release(settings);
    OK(ebb_runtime_load_backend(runtime, "ref", &error));
    int found = 0;
    ebb_runtime_visit_backends(runtime, count_backend, &found);
    CHECK(found == 1);
    CHECK(strncmp(ebb_version(), "1.", 2) == 0);
    CHECK(*ebb_pass_at(0)->name && *ebb_pass_at(0)->description && !ebb_pass_at(1000));
    return runtime;
}

static void count_account(void *user, const ebb_account_info *account) {
    *(int *)user += SAME(account->kind, "device") && SAME(account->name, "vault") && !account->id &&
                    account->usage->untracked_bytes == 12345;
}

static void read_memory(ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    CHECK(usage.limit_bytes == 64U << 20 && usage.peak_bytes >= usage.current_bytes);
    CHECK(usage.purpose_bytes[EBB_PURPOSE_METADATA] && usage.purpose_bytes[EBB_PURPOSE_WEIGHTS]);
    int found = 0;
    ebb_runtime_visit_memory(runtime, count_account, &found);
    CHECK(found == 1);
    char text[16];
    CHECK(ebb_runtime_memory_text(runtime, EBB_TEXT_JSON, text, sizeof text) > sizeof text);
    CHECK(*text == '{');
    CHECK(ebb_runtime_memory_text(runtime, EBB_TEXT_PROMETHEUS, text, sizeof text) > sizeof text);
    CHECK(*text == '#');
    CHECK(ebb_runtime_trim(runtime, EBB_TRIM_CACHES) > 0);
}

/* ---- Models ---- */

typedef struct seen {
    int steps, results, tensors, devices, tiled;
    bool stop;
} seen;

static void on_step(void *user, size_t node, uint64_t nanoseconds) {
    ((seen *)user)->steps += node != EBB_NO_NODE && nanoseconds < UINT64_MAX;
}

static bool should_stop(void *user) {
    return ((seen *)user)->stop;
}

static void on_result(void *user, size_t node, const char *name, const ebb_tensor *result) {
    ((seen *)user)->results +=
        node != EBB_NO_NODE && SAME(name, "scaled") && holds(result, FLOATS(22, 16, 26, 12));
}

static void inspect(const ebb_model *model) {
    CHECK(ebb_model_input_count(model) == 1 && ebb_model_output_count(model) == 2);
    const ebb_port_info *port = ebb_model_input_at(model, 0);
    CHECK(SAME(port->name, "x") && port->dtype == EBB_FLOAT32 && SAME(port->device, "host"));
    CHECK(port->rank == 3 && port->dims[2] == -1 && SAME(port->dim_names[2], "N"));
    CHECK(SAME(ebb_model_output_at(model, 1)->name, "positive") && !ebb_model_output_at(model, 2));
    int found = 0;
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        found += SAME(node->op, "MaxPool") && SAME(node->backend, "frozen") && !node->depth;
    }
    const ebb_metadata_entry *entry = NULL;
    for (size_t i = 0; (entry = ebb_model_metadata_at(model, i)); i++) {
        found += strncmp(entry->key, "onnx.", 5) == 0 && SAME(entry->value, "mixed");
    }
    CHECK(found == 2);
}

static void run_mixed(ebb_runtime *runtime) {
    ebb_model *model = NULL;
    OK(ebb_model_load(runtime, "mixed.onnx", NULL, &model, &error));
    inspect(model);
    float values[] = {1, -2, 3, -4};
    ebb_tensor *x = NULL;
    ebb_tensor *outputs[2] = {0};
    OK(ebb_tensor_wrap(EBB_FLOAT32, (int64_t[]){1, 1, 4}, 3, values, &x, &error));
    seen so_far = {.stop = true};
    const ebb_run_options options = {.struct_size = sizeof options,
                                     .on_step = on_step,
                                     .user = &so_far,
                                     .should_stop = should_stop,
                                     .on_result = on_result};
    const ebb_run_options hurried = {.struct_size = sizeof hurried, .timeout_nanoseconds = 1};
    CHECK(ebb_model_run(model, NULL, &x, 1, outputs, 2, &hurried, NULL) == EBB_ERROR_DEADLINE);
    CHECK(ebb_model_run(model, NULL, &x, 1, outputs, 2, &options, NULL) == EBB_ERROR_CANCELLED);
    so_far.stop = false;
    OK(ebb_model_run(model, (const char *[]){"x"}, &x, 1, outputs, 2, &options, &error));
    CHECK(so_far.steps >= 4 && so_far.results == 1);
    CHECK(holds(outputs[0], FLOATS(22, 26)) && holds(outputs[1], FLOATS(1, 3)));
    CHECK(ebb_tensor_rank(outputs[0]) == 3 && ebb_tensor_dims(outputs[0])[2] == 2);

    read_memory(runtime);
    CHECK(ebb_runtime_unload_backend(runtime, "frozen", NULL) == EBB_ERROR_IN_USE);
    ebb_tensor_release(outputs[0]);
    ebb_tensor_release(outputs[1]);
    ebb_tensor_release(x);
    ebb_model_release(model);
}

/* Often enough for the device to record its work, and replay it. */
static void run_resident(ebb_runtime *runtime) {
    char bytes[1024];
    FILE *file = fopen("resident.onnx", "rb");
    CHECK(file != NULL);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    ebb_settings *settings = NULL;
    ebb_model *model = NULL;
    OK(ebb_settings_create(&settings, &error));
    OK(ebb_settings_set(settings, "model.device_inputs", "all", &error));
    OK(ebb_settings_set(settings, "model.device_outputs", "y", &error));
    CHECK(ebb_model_load_bytes_with_weights(runtime, "?", 1, "?", 1, NULL, &model, NULL) ==
          EBB_ERROR_MODEL);
    OK(ebb_model_load_bytes(runtime, bytes, size, settings, &model, &error));
    ebb_settings_release(settings);

    static const char proto[] = "\x08\x02\x10\x01\x4a\x08\0\0\x80\x3f\0\0\0\x40"; /* [1.0, 2.0] */
    const int64_t dims[] = {2};
    _Alignas(128) float place[2];
    ebb_tensor *values = NULL;
    ebb_tensor *x = NULL;
    ebb_tensor *y = NULL;
    OK(ebb_tensor_parse_onnx(proto, sizeof proto - 1, &values, &error));
    OK(ebb_tensor_create_on(runtime, "vault", EBB_FLOAT32, dims, 1, &x, &error));
    OK(ebb_tensor_wrap_on(runtime, "vault", EBB_FLOAT32, dims, 1, place, &y, &error));
    CHECK(SAME(ebb_tensor_device(x), "vault"));
    for (int i = 0; i < 10; i++) {
        OK(ebb_tensor_copy(x, values, &error));
        OK(ebb_model_run(model, NULL, &x, 1, &y, 1, NULL, &error));
        OK(ebb_tensor_copy(values, y, &error));
    }
    CHECK(holds(values, FLOATS(61, 62)));
    ebb_tensor_release(values);
    ebb_tensor_release(x);
    ebb_tensor_release(y);
    ebb_model_release(model);
}

static void on_planned_step(void *user, const ebb_planned_step_info *step) {
    ((seen *)user)->tiled +=
        step->region == 1 && step->axis == 0 && step->tile_count > 1 && step->node < 3;
}

static void on_peak_tensor(void *user, const ebb_live_tensor_info *tensor) {
    ((seen *)user)->tensors += *tensor->name && tensor->dtype == EBB_FLOAT32 && tensor->rank == 1 &&
                               tensor->bytes == tensor->dims[0] * sizeof(float);
}

static void on_device(void *user, const ebb_planned_device_info *device) {
    ((seen *)user)->devices +=
        SAME(device->name, "host") && device->peak_bytes && device->least_limit_bytes;
}

static ebb_model *load_limited(ebb_runtime *runtime, const char *path) {
    ebb_settings *settings = NULL;
    ebb_model *model = NULL;
    OK(ebb_settings_create(&settings, &error));
    OK(ebb_settings_set(settings, "model.memory_limit", "2M", &error));
    OK(ebb_model_load(runtime, path, settings, &model, &error));
    ebb_settings_release(settings);
    return model;
}

/* The input has 4 MiB. One model fits its limit in tiles, and the other's output cannot fit. */
static void plan_and_run_long(ebb_runtime *runtime) {
    const int64_t dims[] = {1 << 20};
    ebb_tensor *shape = NULL;
    ebb_tensor *x = NULL;
    ebb_tensor *y = NULL;
    OK(ebb_tensor_describe(EBB_FLOAT32, dims, 1, &shape, &error));
    OK(ebb_tensor_create(EBB_FLOAT32, dims, 1, &x, &error));
    ((float *)ebb_tensor_data(x))[dims[0] - 1] = 7;

    ebb_model *model = load_limited(runtime, "long.onnx");
    seen so_far = {0};
    ebb_plan_report report = {.struct_size = sizeof report,
                              .on_step = on_planned_step,
                              .on_peak_tensor = on_peak_tensor,
                              .on_device = on_device,
                              .user = &so_far};
    OK(ebb_model_plan(model, NULL, &shape, 1, &report, &error));
    CHECK(so_far.tiled && so_far.tensors && so_far.devices == 1);
    CHECK(report.purpose_bytes[EBB_PURPOSE_ACTIVATIONS] && report.peak_bytes < 4U << 20);
    CHECK(report.least_run_limit_bytes && report.least_run_limit_bytes <= report.least_limit_bytes);
    CHECK(report.peak_node < 3 && report.unknown_from_node == EBB_NO_NODE);
    OK(ebb_model_run(model, NULL, &x, 1, &y, 1, NULL, &error));
    CHECK(holds(y, FLOATS(42)));
    ebb_tensor_release(y);
    y = NULL;
    ebb_model_release(model);

    model = load_limited(runtime, "resident.onnx");
    CHECK(ebb_model_run(model, NULL, &x, 1, &y, 1, NULL, &error) == EBB_ERROR_MEMORY);
    CHECK(error.limit_bytes == 2U << 20 && error.needed_bytes > error.limit_bytes);
    ebb_model_release(model);
    ebb_tensor_release(shape);
    ebb_tensor_release(x);
}

/* ---- Eager mode ---- */

static ebb_variable *variable(ebb_eager *eager, const float *values, size_t bytes) {
    const int64_t count = (int64_t)(bytes / sizeof *values);
    ebb_tensor *tensor = NULL;
    ebb_variable *made = NULL;
    OK(ebb_tensor_wrap(EBB_FLOAT32, &count, 1, (void *)values, &tensor, &error));
    OK(ebb_variable_create(eager, tensor, &made, &error));
    ebb_tensor_release(tensor);
    return made;
}

/* Releases the variable. */
static bool held(ebb_variable *subject, const float *values, size_t bytes) {
    ebb_tensor *tensor = NULL;
    OK(ebb_variable_read(subject, &tensor, &error));
    const bool same = holds(tensor, values, bytes);
    ebb_tensor_release(tensor);
    ebb_variable_release(subject);
    return same;
}

/* Half the square, whose gradient is the input. */
static ebb_status forward(ebb_function_call *call, ebb_variable *const *inputs,
                          ebb_variable **outputs, ebb_error *failure) {
    CHECK(call->input_count == 1 && call->output_count == 1 && call->needs_input_grad[0]);
    ebb_variable *square = NULL;
    OK(ebb_eager_call(call->eager, "Mul", NULL, (ebb_variable *[]){inputs[0], inputs[0]}, 2,
                      &square, 1, &error));
    OK(ebb_eager_call(call->eager, "org.example.Scale",
                      EBB_WITH(EBB_FLOAT_ATTRIBUTE("factor", 0.5F)), &square, 1, outputs, 1,
                      &error));
    ebb_variable_release(square);
    return ebb_function_save_for_backward(call, inputs, 1, failure);
}

static ebb_status backward(const ebb_function_call *call, ebb_variable *const *output_grads,
                           ebb_variable **input_grads, ebb_error *failure) {
    CHECK(call->saved_count == 1 && *(int *)call->user == 0);
    return ebb_eager_call(call->eager, "Mul", NULL,
                          (ebb_variable *[]){output_grads[0], call->saved[0]}, 2, input_grads, 1,
                          failure);
}

static void count_release(void *user) {
    ++*(int *)user;
}

static void count_holder(void *user, const ebb_holder_info *holder) {
    *(int *)user += SAME(holder->name, "half_square") && holder->saved && holder->bytes;
}

static void differentiate(ebb_eager *eager, ebb_variable *x) {
    const ebb_function function = {.struct_size = sizeof function,
                                   .name = "half_square",
                                   .forward = forward,
                                   .backward = backward,
                                   .release = count_release};
    int releases = 0;
    int holders = 0;
    ebb_variable *y = NULL;
    ebb_variable *sum = NULL;
    OK(ebb_eager_apply(eager, &function, &releases, &x, 1, &y, 1, &error));
    OK(ebb_eager_call(eager, "ReduceSum", EBB_WITH(EBB_INT_ATTRIBUTE("keepdims", 0)), &y, 1, &sum,
                      1, &error));
    CHECK(ebb_variable_grad_role(sum) == EBB_GRAD_RESULT);
    CHECK(ebb_tensor_rank(ebb_variable_description(sum)) == 0);
    OK(ebb_variable_backward(sum, NULL, EBB_BACKWARD_KEEP_TAPE, &error));
    ebb_eager_visit_holders(eager, count_holder, &holders);
    OK(ebb_variable_backward(sum, NULL, 0, &error));
    CHECK(held(y, FLOATS(2, 8)) && held(sum, FLOATS(10)) && holders == 1 && releases == 1);
}

static void train(ebb_runtime *runtime) {
    ebb_eager *eager = NULL;
    OK(ebb_eager_create(runtime, &eager, &error));
    ebb_variable *x = variable(eager, FLOATS(2, 4));
    OK(ebb_variable_set_requires_grad(x, true, &error));
    CHECK(ebb_variable_grad_role(x) == EBB_GRAD_LEAF);
    differentiate(eager, x);
    CHECK(held(ebb_variable_grad(x), FLOATS(4, 8)));

    ebb_optimizer *optimizer = NULL;
    const ebb_optimizer_options options = {.struct_size = sizeof options,
                                           .learning_rate = 0.125,
                                           .weight_decay = 2,
                                           .momentum = 0.5,
                                           .nesterov = true};
    OK(ebb_optimizer_create(EBB_OPTIMIZER_SGD, &x, 1, &optimizer, &error));
    OK(ebb_optimizer_step(optimizer, &options, &error));
    ebb_optimizer_release(optimizer);
    CHECK(held(ebb_variable_retain(x), FLOATS(0.5F, 1)));
    OK(ebb_variable_set_grad(x, NULL, &error));
    CHECK(!ebb_variable_grad(x));

    ebb_variable *shared = NULL;
    ebb_variable *value = variable(eager, FLOATS(9));
    OK(ebb_variable_detach(x, &shared, &error));
    CHECK(!ebb_eager_set_no_grad(eager, true));
    OK(ebb_variable_assign(x, NULL, value, &error));
    CHECK(ebb_eager_set_no_grad(eager, false));
    CHECK(held(shared, FLOATS(9, 9)));
    ebb_variable_release(value);
    ebb_variable_release(x);
    ebb_eager_release(eager);
}

int main(void) {
    _Atomic uint64_t called = 0;
    ebb_runtime *runtime = open_runtime(&called);
    run_mixed(runtime);
    run_resident(runtime);
    plan_and_run_long(runtime);
    train(runtime);
    OK(ebb_runtime_unload_backend(runtime, "frozen", &error));
    CHECK(ebb_runtime_release(runtime) == 0);
    for (size_t i = 0; i < COUNT_OF(callbacks); i++) {
        check((called >> i & 1) != 0, callbacks[i], __LINE__);
    }
    return 0;
}

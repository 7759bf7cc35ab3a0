/* A host plugin with two ops of its own and a Relu. Its setting `fault` makes it misbehave. */
#include <ebb/plugin.h>

#define GREEDY_WORKSPACE_BYTES ((uint64_t)8 << 20)

static int has_fault(const ebb_host *host, const char *name) {
    const char *fault = host->setting(host, "fault");
    return fault && strcmp(fault, name) == 0;
}

/* org.example.Twice: a vector, followed by itself times `scale`. */
static ebb_status infer_twice(const ebb_step *step, ebb_result_shape *const *out_shapes,
                              ebb_error *error) {
    const ebb_operand *input = step->inputs[0];
    if (input->dtype != EBB_FLOAT32 || (input->rank != 1 && input->rank != -1)) {
        return step->host->fail(error, EBB_ERROR_INPUT, "needs a float32 vector");
    }
    out_shapes[0]->dtype = EBB_FLOAT32;
    out_shapes[0]->rank = 1;
    out_shapes[0]->dims[0] = input->rank == 1 && input->dims[0] >= 0 ? 2 * input->dims[0] : -1;
    return EBB_OK;
}

static ebb_status run_twice(const ebb_step *step, ebb_error *error) {
    (void)error;
    const int64_t count = step->inputs[0]->dims[0];
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    for (int64_t i = 0; i < count; i++) {
        output[i] = input[i];
        output[count + i] = input[i] * ebb_op_float(step->op, "scale");
    }
    return EBB_OK;
}

/* org.example.Differences: each element of a vector less the one before. It can run in tiles. */
static ebb_status infer_differences(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                    ebb_error *error) {
    const ebb_status status = infer_twice(step, out_shapes, error);
    const int64_t count = out_shapes[0]->dims[0] / 2;
    out_shapes[0]->dims[0] = count > 0 ? count - 1 : -1;
    return status;
}

static int32_t tile_differences(const ebb_step *step, const ebb_tile_span *output,
                                ebb_tile_span *const *out_inputs) {
    out_inputs[0]->axis = 0;
    out_inputs[0]->begin = output->begin;
    out_inputs[0]->end = output->end + (has_fault(step->host, "overreach") ? 2 : 1);
    return 1;
}

static ebb_status run_differences(const ebb_step *step, ebb_error *error) {
    (void)error;
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    for (int64_t i = 0; i < step->outputs[0]->dims[0]; i++) {
        output[i] = input[i + 1] - input[i];
    }
    return EBB_OK;
}

static int32_t accept_relu(const ebb_step *step) {
    return step->inputs[0]->dtype == EBB_FLOAT32;
}

static ebb_status measure_relu(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    if (has_fault(step->host, "greedy")) {
        out_needs->least_workspace_bytes = GREEDY_WORKSPACE_BYTES / 8;
        out_needs->preferred_workspace_bytes = GREEDY_WORKSPACE_BYTES;
    }
    return EBB_OK;
}

static ebb_status run_relu(const ebb_step *step, ebb_error *error) {
    (void)error;
    if (has_fault(step->host, "mute")) {
        return EBB_ERROR_BACKEND;
    }
    if (step->workspace_bytes) {
        memset(step->workspace, 0xff, step->workspace_bytes);
    }
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    for (int64_t i = 0; i < ebb_operand_elements(step->inputs[0]); i++) {
        output[i] = input[i] < 0 ? 0 : input[i];
    }
    return EBB_OK;
}

static ebb_status add_ops(const ebb_host *host, ebb_error *error) {
    const ebb_op_definition twice = {.struct_size = sizeof twice,
                                     .domain = "org.example",
                                     .name = "Twice",
                                     .least_inputs = 1,
                                     .most_inputs = 1,
                                     .output_count = has_fault(host, "two_outputs") ? 2 : 1,
                                     .infer = infer_twice};
    const ebb_kernel twice_kernel = {.struct_size = sizeof(ebb_kernel),
                                     .domain = "org.example",
                                     .op = "Twice",
                                     .run = run_twice};
    ebb_op_definition differences = twice;
    differences.name = "Differences";
    differences.infer = infer_differences;
    differences.tile = tile_differences;
    ebb_kernel differences_kernel = twice_kernel;
    differences_kernel.op = "Differences";
    differences_kernel.run = run_differences;
    /* As built against a later header, with a field that this Ebb does not know. */
    const struct {
        ebb_kernel known;
        uint64_t later;
    } relu = {{.struct_size = sizeof relu,
               .revision = has_fault(host, "other_revision"),
               .op = "Relu",
               .accept = accept_relu,
               .measure = measure_relu,
               .run = has_fault(host, "no_run") ? NULL : run_relu},
              UINT64_MAX};
    ebb_status status = host->add_op(host, &twice, error);
    if (status == EBB_OK && !has_fault(host, "no_kernel")) {
        status = host->add_kernel(host, &twice_kernel, error);
    }
    status = status == EBB_OK ? host->add_op(host, &differences, error) : status;
    status = status == EBB_OK ? host->add_kernel(host, &differences_kernel, error) : status;
    return status == EBB_OK ? host->add_kernel(host, &relu.known, error) : status;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    *out_plugin = NULL;
    if ((has_fault(host, "leak") || has_fault(host, "no_hardware")) &&
        !host->allocator->allocate(host->allocator, 1000, error)) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status = add_ops(host, error);
    if (status == EBB_OK && has_fault(host, "no_hardware")) {
        return host->fail(error, EBB_ERROR_BACKEND, "no such hardware here");
    }
    return status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    (void)plugin;
    host->log(host, EBB_LOG_WARNING, "a field past struct_size was used");
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"fault", NULL};
    /* As built against an earlier header, which had no `close`. */
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = offsetof(ebb_plugin_descriptor, close),
        .abi = EBB_PLUGIN_ABI,
        .name = "sample",
        .description = "A sample",
        .settings = settings,
        .open = open_plugin,
        .close = close_plugin,
    };
    return &descriptor;
}

/* org.example.Ruled copies a vector. Its rules misbehave as the attribute `fault` says.
 * org.example.Noise has a sound rule, but is random. */
#include <ebb/plugin.h>
#include <stdbool.h>

static ebb_status infer(const ebb_step *step, ebb_result_shape *const *out_shapes,
                        ebb_error *error) {
    (void)error;
    out_shapes[0]->dtype = EBB_FLOAT32;
    out_shapes[0]->rank = strcmp(ebb_op_string(step->op, "fault"), "no rank") == 0 ? -1 : 1;
    out_shapes[0]->dims[0] = step->inputs[0]->rank == 1 ? step->inputs[0]->dims[0] : -1;
    return EBB_OK;
}

static int32_t tile(const ebb_step *step, const ebb_tile_span *output,
                    ebb_tile_span *const *out_inputs) {
    const bool is_late = output->begin > step->inputs[0]->dims[0] / 2;
    const int64_t begin = output->begin;
    const int64_t end = output->end;
    const struct {
        const char *fault;
        ebb_tile_span span;
    } answers[] = {
        {"no such axis", {.axis = 7, begin, end}},
        {"before the start", {.axis = 0, begin - 1, end}},
        {"inside out", {.axis = 0, end, begin}},
        {"endless", {.axis = 0, begin, INT64_MAX}},
        {"empty and far away", {.axis = 0, INT64_MIN, INT64_MIN}},
        {"goes back", {.axis = 0, is_late ? 0 : begin, end}},
        {"whole only at first", {.axis = is_late ? 0 : -1, begin, end}},
        {"whole only later", {.axis = is_late ? -1 : 0, begin, end}},
    };
    const char *fault = ebb_op_string(step->op, "fault");
    *out_inputs[0] = *output;
    for (size_t i = 0; i < sizeof answers / sizeof answers[0]; i++) {
        *out_inputs[0] = strcmp(fault, answers[i].fault) == 0 ? answers[i].span : *out_inputs[0];
    }
    return !is_late || strcmp(fault, "declines later") != 0;
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    (void)error;
    memcpy(step->outputs[0]->data, step->inputs[0]->data,
           (size_t)step->outputs[0]->dims[0] * sizeof(float));
    return EBB_OK;
}

static ebb_status add(const ebb_host *host, const char *name, uint32_t flags, ebb_error *error) {
    const ebb_op_definition op = {.struct_size = sizeof op,
                                  .domain = "org.example",
                                  .name = name,
                                  .least_inputs = 1,
                                  .most_inputs = 1,
                                  .output_count = 1,
                                  .flags = flags,
                                  .infer = infer,
                                  .tile = tile};
    const ebb_kernel kernel = {
        .struct_size = sizeof kernel, .domain = op.domain, .op = name, .run = run};
    const ebb_status status = host->add_op(host, &op, error);
    return status == EBB_OK ? host->add_kernel(host, &kernel, error) : status;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    *out_plugin = NULL;
    const ebb_status status = add(host, "Ruled", 0, error);
    return status == EBB_OK ? add(host, "Noise", EBB_OP_RANDOM, error) : status;
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const ebb_plugin_descriptor descriptor = {.struct_size = sizeof descriptor,
                                                     .abi = EBB_PLUGIN_ABI,
                                                     .name = "ruled",
                                                     .description = "Tiling rules that misbehave",
                                                     .open = open_plugin};
    return &descriptor;
}

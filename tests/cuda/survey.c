/* A plugin that takes the cuda backend's convolutions, and has the real cuDNN choose their engines
 * for a card that a profile describes, which needs no GPU. It prints a line of JSON on standard
 * error for each choice, and gives noise for results. Settings: `profile`, a file of cuDNN's JSON;
 * `library_dirs`, as for the backend. */
#include <stdio.h>

#include "plugins/cuda/cudnn_descriptors.h"

typedef struct survey {
    cuda_calls calls;
    cuda_descriptors card;
} survey;

static ebb_status choose(const ebb_step *step, uint64_t allowance, cuda_engine *engine,
                         ebb_error *error) {
    const survey *self = step->plugin;
    const cuda_planner planner = {&self->calls, NULL, self->card.made[0]};
    const cuda_convolution convolution = cuda_convolution_of(step);
    CUDA_TRY(cuda_engine_choose(&planner, &convolution, allowance, engine, error));
    const cuda_window *window = &convolution.window;
    fprintf(stderr,
            "{\"found\": %d, \"transposed\": %d, \"half\": %d, \"wanted\": %u, \"fused\": %u, "
            "\"allowance\": %llu, \"workspace\": %llu, \"channels\": [%lld, %lld]}\n",
            engine->plan != NULL, convolution.transposed, convolution.dtype == EBB_FLOAT16,
            convolution.wanted, engine->fused, (unsigned long long)allowance,
            (unsigned long long)engine->workspace_bytes, (long long)window->input_channels,
            (long long)window->output_channels);
    return EBB_OK;
}

static void destroy_state(void *plugin, void *state) {
    cuda_engine_destroy(&((const survey *)plugin)->calls, state);
}

static ebb_status specialize(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                             ebb_error *error) {
    *out_state = allocator->allocate(allocator, sizeof(cuda_engine), error);
    return *out_state ? choose(step, step->workspace_bytes, *out_state, error) : EBB_ERROR_MEMORY;
}

/* So that `ebb plan` surveys requests too large to run here. */
static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    const cuda_op *op = step->kernel_data;
    CUDA_TRY(op->kernel.measure(step, out_needs, error));
    if (out_needs->key_bytes) {
        cuda_engine engine;
        CUDA_TRY(choose(step, out_needs->preferred_workspace_bytes, &engine, error));
        destroy_state(step->plugin, &engine);
    }
    return EBB_OK;
}

/* With zeros a detector would find nothing, and its later layers would never run. */
static ebb_status run(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    uint32_t bits = 1;
    for (int64_t i = 0, count = ebb_length_of(output); i < count; i++) {
        bits = bits * 1664525 + 1013904223;
        if (output->dtype == EBB_FLOAT16) {
            ((uint16_t *)output->data)[i] = (uint16_t)(0x3800 | bits >> 22 | (bits >> 6 & 0x8000));
        } else {
            ((float *)output->data)[i] = (float)(bits >> 8) * 0x1p-23F - 1;
        }
    }
    return EBB_OK;
}

static ebb_status describe_card(survey *self, const char *path, ebb_error *error) {
    char text[4096];
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file) {
        return self->calls.host->fail(error, EBB_ERROR_SETTING, "survey.profile names no file");
    }
    const size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[length] = '\0';
    cuda_descriptors *set = &self->card;
    cudnnBackendDescriptor_t card = cuda_describe(set, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    cuda_set(set, card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, (int64_t)length,
             text);
    cuda_finalize(set, card);
    return cuda_cudnn_status(&self->calls, set->failed_call, set->status, error);
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    survey *self = *out_plugin = host->allocator->allocate(host->allocator, sizeof *self, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    *self = (survey){.calls.host = host, .card.calls = &self->calls};
    for (const cuda_op *op = cuda_convolution_ops; op->kernel.op; op++) {
        ebb_kernel kernel = op->kernel;
        kernel.struct_size = sizeof kernel;
        kernel.data = op;
        kernel.create = NULL;
        kernel.measure = measure;
        kernel.specialize = specialize;
        kernel.destroy_state = destroy_state;
        kernel.run = run;
        CUDA_TRY(host->add_kernel(host, &kernel, error));
    }
    CUDA_TRY(cuda_open_cublas(&self->calls, error));
    CUDA_TRY(cuda_open_cudnn(&self->calls, error));
    return describe_card(self, host->setting(host, "profile"), error);
}

static void close_plugin(const ebb_host *host, void *plugin) {
    cuda_discard(&((survey *)plugin)->card);
    host->allocator->release(host->allocator, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"profile", "library_dirs", NULL};
    static const ebb_plugin_descriptor descriptor = {
        sizeof descriptor, EBB_PLUGIN_ABI, "survey",    "cuDNN's choices of engine, with no GPU",
        settings,          open_plugin,    close_plugin};
    return &descriptor;
}

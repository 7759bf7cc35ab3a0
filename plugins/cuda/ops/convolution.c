/* Convolutions with constant weights. The variant is true for a transposed one. Depthwise layers
 * run on a kernel of this backend's, and the others on cuDNN, or on a plain kernel if it has no
 * engine. */
#include "plugins/cuda/cudnn_engine.h"
#include "plugins/cuda/ops/window.h"

enum { DATA, WEIGHTS, BIAS, RESIDUAL };

typedef struct convolution_state {
    cuda_engine engine;
    pthread_mutex_t lock;
} convolution_state;

static int32_t accept_convolution(const ebb_step *step) {
    const ebb_operand *weights = step->inputs[WEIGHTS];
    return cuda_accept_real(step) && step->window && weights->constant &&
           ebb_length_of(weights) > 0 && ebb_op_activation(step->op).kind != EBB_ACTIVATION_UNKNOWN;
}

/* cuDNN fuses nothing with these, and its first choice for them is often its slowest engine. */
static bool is_depthwise(const ebb_step *step) {
    const int64_t *dims = step->inputs[WEIGHTS]->dims;
    return !cuda_variant(step) && dims[1] == 1 && dims[0] == ebb_op_int(step->op, "group");
}

/* Moves the weights' second axis innermost, or for a depthwise layer their first. */
static ebb_status create_convolution(const ebb_step *step, ebb_allocator *allocator,
                                     ebb_created *out_created, ebb_error *error) {
    const ebb_operand *weights = step->inputs[WEIGHTS];
    const size_t element = ebb_dtype_bytes(weights->dtype);
    const int64_t count = ebb_length_of(weights);
    const int64_t taps = ebb_dims_product(weights, 2, weights->rank);
    const int64_t inner = weights->dims[is_depthwise(step) ? 0 : 1];
    const char *source = weights->data;
    char *packed = NULL;
    if (taps > 1 && inner > 1) {
        if (!(packed = allocator->allocate(allocator, count * element, error))) {
            return EBB_ERROR_MEMORY;
        }
        for (int64_t line = 0; line < count / taps; line++) {
            char *to = packed + (line / inner * inner * taps + line % inner) * element;
            for (int64_t tap = 0; tap < taps; tap++, source += element) {
                memcpy(to + tap * inner * element, source, element);
            }
        }
    }
    cuda_address address = 0;
    CUDA_TRY(cuda_upload(step->plugin, allocator, packed ? packed : weights->data, count * element,
                         &address, error));
    allocator->release(allocator, packed);
    out_created->instance = cuda_pointer_to(address);
    out_created->packed_inputs = EBB_INPUT(WEIGHTS);
    return EBB_OK;
}

/* cuDNN's compiled engines fuse only what includes a bias, and only going forward. */
static uint32_t parts_to_fuse(const ebb_step *step) {
    if (cuda_variant(step) || !ebb_input_of(step, BIAS)) {
        return 0;
    }
    return CUDA_WITH_BIAS | (ebb_input_of(step, RESIDUAL) ? CUDA_WITH_RESIDUAL : 0) |
           (ebb_op_activation(step->op).kind == EBB_ACTIVATION_RELU ? CUDA_WITH_RELU : 0);
}

cuda_convolution cuda_convolution_of(const ebb_step *step) {
    return (cuda_convolution){cuda_window_of(step), step->inputs[DATA]->dtype, cuda_variant(step),
                              step->op->precision != EBB_PRECISION_FP32, parts_to_fuse(step)};
}

static ebb_status measure_convolution(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[DATA];
    if (is_depthwise(step) || ebb_length_of(input) == 0) {
        return EBB_OK;
    }
    const int64_t elements = ebb_length_of(input) + ebb_length_of(step->inputs[WEIGHTS]) +
                             ebb_length_of(step->outputs[0]);
    cuda_ask_for_workspace(step, elements * ebb_dtype_bytes(input->dtype), out_needs);
    const cuda_convolution key = cuda_convolution_of(step);
    memcpy(out_needs->key, &key, sizeof key);
    out_needs->key_bytes = sizeof key;
    out_needs->state_bytes = sizeof(convolution_state);
    out_needs->vendor_bytes = CUDA_ENGINE_BYTES;
    return EBB_OK;
}

static ebb_status specialize_convolution(const ebb_step *step, ebb_allocator *allocator,
                                         void **out_state, ebb_error *error) {
    cuda_backend *backend = step->plugin;
    convolution_state *state = *out_state = allocator->allocate(allocator, sizeof *state, error);
    if (!state) {
        return EBB_ERROR_MEMORY;
    }
    const cuda_planner planner = {&backend->context.calls, backend->planner, NULL};
    const cuda_convolution convolution = cuda_convolution_of(step);
    pthread_mutex_lock(&backend->planner_lock);
    const ebb_status status =
        cuda_engine_choose(&planner, &convolution, step->workspace_bytes, &state->engine, error);
    pthread_mutex_unlock(&backend->planner_lock);
    CUDA_TRY(status);
    if (!state->engine.plan && !atomic_exchange(&backend->warned_of_plain_kernel, true)) {
        step->host->log(
            step->host, EBB_LOG_WARNING,
            "cuDNN has no engine for a convolution from %lld channels to %lld within %llu "
            "bytes of workspace. It, and any others like it, run on a much slower kernel",
            (long long)convolution.window.input_channels,
            (long long)convolution.window.output_channels,
            (unsigned long long)step->workspace_bytes);
    }
    pthread_mutex_init(&state->lock, NULL);
    return EBB_OK;
}

static void destroy_convolution_state(void *plugin, void *given) {
    const cuda_backend *backend = plugin;
    convolution_state *state = given;
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    cuda_engine_destroy(&backend->context.calls, &state->engine);
    cuda_leave(&visit);
    pthread_mutex_destroy(&state->lock);
}

static ebb_status run_engine(const ebb_step *step, const cuda_window_arguments *job,
                             ebb_error *error) {
    cuda_backend *backend = step->plugin;
    convolution_state *state = step->state;
    cudnnHandle_t handle = NULL;
    CUDA_TRY(cuda_stream_cudnn(backend, step->stream, &handle, error));
    pthread_mutex_lock(&state->lock);
    const ebb_status status = cuda_engine_run(&backend->context.calls, handle, &state->engine, job,
                                              step->workspace, error);
    pthread_mutex_unlock(&state->lock);
    CUDA_TRY(status);
    int64_t dims[EBB_MAX_RANK];
    const ebb_operand bias = cuda_by_channel(step->outputs[0], job->from.dtype, job->bias, dims);
    const cuda_epilogue epilogue = {job->bias ? &bias : NULL, 1, ebb_input_of(step, RESIDUAL),
                                    job->activation};
    return cuda_finish(step, epilogue, state->engine.fused, error);
}

static ebb_status run_convolution(const ebb_step *step, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    const convolution_state *state = step->state;
    const cuda_window_arguments job = {.window = cuda_window_of(step),
                                       .to = cuda_data(output),
                                       .weights = cuda_address_of(step->instance),
                                       .bias = cuda_data(ebb_input_of(step, BIAS)),
                                       .residual = cuda_data(ebb_input_of(step, RESIDUAL)),
                                       .from = cuda_tensor_of(step->inputs[DATA]),
                                       .activation = cuda_activation(step->op),
                                       .transposed = cuda_variant(step)};
    if (is_depthwise(step)) {
        return CUDA_LAUNCH(step, convolve_depthwise, &job, cuda_channel_runs(output), 1, error);
    }
    return state && state->engine.plan
               ? run_engine(step, &job, error)
               : CUDA_LAUNCH(step, convolve, &job, ebb_length_of(output), 1, error);
}

#define CONVOLVES(in_domain, name)                                                                 \
    .domain = (in_domain), .op = (name), .layouts = EBB_ONLY_CHANNELS_LAST,                        \
    .accept = accept_convolution, .create = create_convolution, .measure = measure_convolution,    \
    .specialize = specialize_convolution, .destroy_state = destroy_convolution_state,              \
    .run = run_convolution, .narrowing = EBB_NARROW_ALWAYS

const cuda_op cuda_convolution_ops[] = {
    {{CONVOLVES("", "Conv")}, false},
    {{CONVOLVES("", "ConvTranspose")}, true},
    {{CONVOLVES("ebb", "FusedConv")}, false},
    {{CONVOLVES("ebb", "FusedConvTranspose")}, true},
    {{0}, 0},
};

/* MaxPool without indices, and AveragePool. The variant is a CUDA_POOL_ value. */
#include "plugins/cuda/ops/window.h"

static int32_t accept_pool(const ebb_step *step) {
    return cuda_accept_real(step) && step->window;
}

static ebb_status run_pool(const ebb_step *step, ebb_error *error) {
    const cuda_window_arguments job = {
        .window = cuda_window_of(step),
        .to = cuda_data(step->outputs[0]),
        .from = cuda_tensor_of(step->inputs[0]),
        .pooling = ebb_op_int(step->op, "count_include_pad") ? CUDA_POOL_MEAN_WITH_PADDING
                                                             : cuda_variant(step),
    };
    return CUDA_LAUNCH(step, pool, &job, cuda_channel_runs(step->outputs[0]), 1, error);
}

#define POOLS(name)                                                                                \
    .op = (name), .accept = accept_pool, .run = run_pool, .layouts = EBB_ONLY_CHANNELS_LAST,       \
    .narrowing = EBB_NARROW_TO_FOLLOW

const cuda_op cuda_pooling_ops[] = {
    {{POOLS("AveragePool")}, CUDA_POOL_MEAN},
    {{POOLS("MaxPool")}, CUDA_POOL_MAX},
    {{0}, 0},
};

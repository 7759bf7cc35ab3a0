/* Choosing a cuDNN engine for a convolution, within an allowance of workspace, and running it. */
#ifndef EBB_PLUGINS_CUDA_CUDNN_ENGINE_H
#define EBB_PLUGINS_CUDA_CUDNN_ENGINE_H

#include "plugins/cuda/ops/map.h"

/* All that an engine depends on, so it serves as a key. Every tensor is channels-last. */
typedef struct cuda_convolution {
    cuda_window window;
    ebb_dtype dtype;
    int32_t transposed;
    int32_t allows_tf32;
    uint32_t wanted; /* the CUDA_WITH_ parts of its epilogue that an engine may do */
} cuda_convolution;

/* For a step of one of cuda_convolution_ops. */
cuda_convolution cuda_convolution_of(const ebb_step *step);

/* The card to plan for: a handle's, or else the one that a DEVICEPROP descriptor describes. */
typedef struct cuda_planner {
    const cuda_calls *calls;
    cudnnHandle_t handle;
    cudnnBackendDescriptor_t properties;
} cuda_planner;

typedef struct cuda_engine {
    cudnnBackendDescriptor_t plan; /* NULL if no engine suits */
    cudnnBackendDescriptor_t config;
    uint32_t fused; /* those of the wanted parts that it does */
    uint64_t workspace_bytes;
} cuda_engine;

/* What cuDNN keeps on the host for one, as measured. */
#define CUDA_ENGINE_BYTES ((uint64_t)100 << 10)

/* Takes the best by cuDNN's heuristics that fits, is ready compiled, gives the same result in every
 * run, and keeps to the precision. Nothing is timed, so nothing is allocated on the card. */
EBB_MUST_CHECK ebb_status cuda_engine_choose(const cuda_planner *planner,
                                             const cuda_convolution *convolution,
                                             uint64_t allowance, cuda_engine *out_engine,
                                             ebb_error *error);
void cuda_engine_destroy(const cuda_calls *calls, const cuda_engine *engine);

/* One thread at a time may run an engine. */
EBB_MUST_CHECK ebb_status cuda_engine_run(const cuda_calls *calls, cudnnHandle_t handle,
                                          const cuda_engine *engine,
                                          const cuda_window_arguments *addresses, void *workspace,
                                          ebb_error *error);

#endif

/* The open plugin. */
#ifndef EBB_PLUGINS_CUDA_BACKEND_H
#define EBB_PLUGINS_CUDA_BACKEND_H

#include "plugins/cuda/kernels/arguments.h"
#include "plugins/cuda/memory.h"

#define CUDA_KERNEL_NUMBER(name, arguments) CUDA_KERNEL_##name,
typedef enum cuda_kernel { CUDA_KERNELS(CUDA_KERNEL_NUMBER) CUDA_KERNEL_COUNT } cuda_kernel;

typedef struct cuda_backend {
    cuda_memory memory; /* first, so that a pointer to it is one to this */
    cuda_context context;
    CUmodule module;
    CUfunction kernels[CUDA_KERNEL_COUNT];
    int multiprocessors;
    CUstream uploads;
    cublasLtHandle_t cublas;
    /* Plans are made on a handle that outlives them all, and run on their streams' own. */
    pthread_mutex_t planner_lock;
    cudnnHandle_t planner;
    atomic_bool warned_of_plain_kernel;
} cuda_backend;

EBB_MUST_CHECK ebb_status cuda_backend_create(const ebb_host *host, cuda_backend **out_backend,
                                              ebb_error *error);
void cuda_backend_destroy(cuda_backend *backend);

/* For `create`: a copy of host memory on the card, which belongs to `allocator`. */
EBB_MUST_CHECK ebb_status cuda_upload(const cuda_backend *backend, ebb_allocator *allocator,
                                      const void *data, uint64_t bytes, cuda_address *out_address,
                                      ebb_error *error);

/* The kernels' fat binary. */
extern const char cuda_image[];

#endif

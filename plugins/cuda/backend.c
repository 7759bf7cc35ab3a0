#include "plugins/cuda/backend.h"

#define KERNEL_NAME(name, arguments) "ebb_cuda_" #name,

static ebb_status load_kernels(cuda_backend *self, ebb_error *error) {
    static const char *const names[] = {CUDA_KERNELS(KERNEL_NAME)};
    const cuda_calls *calls = &self->context.calls;
    CUmodule module = NULL;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuModuleLoadData, &module, cuda_image));
    self->module = module;
    for (size_t i = 0; i < CUDA_KERNEL_COUNT; i++) {
        CUDA_TRY(
            CUDA_DRIVER(calls, error, cuModuleGetFunction, &self->kernels[i], module, names[i]));
    }
    return CUDA_DRIVER(calls, error, cuDeviceGetAttribute, &self->multiprocessors,
                       CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, self->context.device);
}

/* A handle is kept only once its call has succeeded. */
static ebb_status equip(cuda_backend *self, ebb_error *error) {
    const cuda_calls *calls = &self->context.calls;
    CUDA_TRY(cuda_memory_open(&self->memory, &self->context, error));
    CUDA_TRY(load_kernels(self, error));
    CUstream uploads = NULL;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuStreamCreate, &uploads, CU_STREAM_NON_BLOCKING));
    self->uploads = uploads;
    cublasLtHandle_t cublas = NULL;
    CUDA_TRY(CUDA_CUBLAS(calls, error, cublasLtCreate, &cublas));
    self->cublas = cublas;
    cudnnHandle_t planner = NULL;
    CUDA_TRY(CUDA_CUDNN(calls, error, cudnnCreate, &planner));
    self->planner = planner;
    return CUDA_CUDNN(calls, error, cudnnSetStream, planner, uploads);
}

ebb_status cuda_backend_create(const ebb_host *host, cuda_backend **out_backend, ebb_error *error) {
    cuda_backend *self = host->allocator->allocate(host->allocator, sizeof *self, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    memset(self, 0, sizeof *self);
    pthread_mutex_init(&self->planner_lock, NULL);
    ebb_status status = cuda_context_open(&self->context, host, error);
    if (status == EBB_OK) {
        CUDA_VISIT(&self->context, error, status, equip(self, error));
    }
    if (status != EBB_OK) {
        cuda_backend_destroy(self);
        return status;
    }
    *out_backend = self;
    return EBB_OK;
}

static void unequip(cuda_backend *self) {
    const cuda_calls *calls = &self->context.calls;
    if (self->planner) {
        calls->cudnnDestroy(self->planner);
    }
    if (self->cublas) {
        calls->cublasLtDestroy(self->cublas);
    }
    if (self->uploads) {
        calls->cuStreamDestroy(self->uploads);
    }
    if (self->module) {
        calls->cuModuleUnload(self->module);
    }
    cuda_memory_close(&self->memory);
}

void cuda_backend_destroy(cuda_backend *backend) {
    if (backend->memory.context) {
        cuda_visit visit = cuda_enter(&backend->context, NULL);
        unequip(backend);
        cuda_leave(&visit);
    }
    cuda_context_close(&backend->context);
    pthread_mutex_destroy(&backend->planner_lock);
    ebb_allocator *allocator = backend->context.calls.host->allocator;
    allocator->release(allocator, backend);
}

static ebb_status copy_and_wait(const cuda_backend *self, cuda_address address, const void *data,
                                uint64_t bytes, ebb_error *error) {
    const cuda_calls *calls = &self->context.calls;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuMemcpyHtoDAsync, address, data, bytes, self->uploads));
    return CUDA_DRIVER(calls, error, cuStreamSynchronize, self->uploads);
}

ebb_status cuda_upload(const cuda_backend *backend, ebb_allocator *allocator, const void *data,
                       uint64_t bytes, cuda_address *out_address, ebb_error *error) {
    if (!(*out_address = cuda_address_of(allocator->allocate_on_device(allocator, bytes, error)))) {
        return error->status;
    }
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status,
               copy_and_wait(backend, *out_address, data, bytes, error));
    return status;
}

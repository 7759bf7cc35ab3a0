/* The CUDA backend's entry point. */
#include "plugins/cuda/op.h"

static ebb_status run_op(const ebb_step *step, ebb_error *error) {
    const cuda_backend *backend = step->plugin;
    const cuda_op *op = step->kernel_data;
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status, op->kernel.run(step, error));
    return status;
}

/* A library loads a kernel's code when it is first planned or run. */
static ebb_status specialize_op(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                                ebb_error *error) {
    cuda_backend *backend = step->plugin;
    const cuda_op *op = step->kernel_data;
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status,
               op->kernel.specialize(step, allocator, out_state, error));
    cuda_overhead_changed(&backend->memory);
    return status;
}

static ebb_status add_everything(const ebb_host *host, cuda_backend *backend, ebb_error *error) {
    static const cuda_op *const families[] = {
        cuda_attention_ops, cuda_convolution_ops, cuda_elementwise_ops,   cuda_indexing_ops,
        cuda_matmul_ops,    cuda_movement_ops,    cuda_normalization_ops, cuda_pooling_ops,
        cuda_reduction_ops, cuda_sampling_ops,
    };
    ebb_device_definition device = {
        .struct_size = sizeof device, .name = CUDA_DEVICE_NAME, .data = backend};
    cuda_memory_describe(&backend->memory, &device);
    cuda_streams_describe(&device);
    CUDA_TRY(host->add_device(host, &device, error));
    for (size_t i = 0; i < CUDA_COUNT_OF(families); i++) {
        for (const cuda_op *op = families[i]; op->kernel.op; op++) {
            ebb_kernel kernel = op->kernel;
            kernel.struct_size = sizeof kernel;
            kernel.device = CUDA_DEVICE_NAME;
            kernel.data = op;
            kernel.run = run_op;
            kernel.specialize = kernel.specialize ? specialize_op : NULL;
            CUDA_TRY(host->add_kernel(host, &kernel, error));
        }
    }
    return EBB_OK;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    cuda_backend *backend = NULL;
    CUDA_TRY(cuda_backend_create(host, &backend, error));
    const ebb_status status = add_everything(host, backend, error);
    if (status != EBB_OK) {
        cuda_backend_destroy(backend);
        return status;
    }
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    cuda_measure_overhead(&backend->memory);
    cuda_leave(&visit);
    *out_plugin = backend;
    return EBB_OK;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    (void)host;
    cuda_backend_destroy(plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"device", "allocator", "library_dirs", NULL};
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = sizeof descriptor,
        .abi = EBB_PLUGIN_ABI,
        .name = "cuda",
        .description = "NVIDIA GPUs, through cuDNN, cuBLASLt and kernels of its own",
        .settings = settings,
        .open = open_plugin,
        .close = close_plugin,
    };
    return &descriptor;
}

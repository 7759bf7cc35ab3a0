/* The entry point of the simd backend, and its settings. */
#include "plugins/simd/simd.h"

static const ebb_kernel *const families[] = {
    simd_attention_kernels,     simd_concat_kernels,      simd_conv_transpose_kernels,
    simd_convolution_kernels,   simd_elementwise_kernels, simd_matmul_kernels,
    simd_normalization_kernels, simd_pooling_kernels,     simd_recurrent_kernels,
    simd_resize_kernels,        simd_transpose_kernels,
};

static ebb_status read_instructions(const ebb_host *host, simd_backend *backend, ebb_error *error) {
    const simd_routines *widest = simd_widest_routines();
    const char *wanted = host->setting(host, "instructions");
    backend->routines = widest;
    if (!wanted || strcmp(wanted, "auto") == 0) {
        return EBB_OK;
    }
    do {
        if (strcmp(backend->routines->name, wanted) == 0) {
            return EBB_OK;
        }
    } while ((backend->routines = backend->routines->narrower));
    if (strcmp(wanted, "avx512") == 0 || strcmp(wanted, "avx2") == 0) {
        return host->fail(error, EBB_ERROR_SETTING,
                          "simd.instructions is %s, which this CPU lacks: its widest set is %s",
                          wanted, widest->name);
    }
    return host->fail(error, EBB_ERROR_SETTING,
                      "simd.instructions must be auto, avx512, avx2 or portable, not '%.80s'",
                      wanted);
}

static ebb_status read_winograd(const ebb_host *host, simd_backend *backend, ebb_error *error) {
    const char *wanted = host->setting(host, "winograd");
    backend->winograd = !wanted || strcmp(wanted, "auto") == 0;
    return backend->winograd || strcmp(wanted, "never") == 0
               ? EBB_OK
               : host->fail(error, EBB_ERROR_SETTING,
                            "simd.winograd must be auto or never, not '%.80s'", wanted);
}

static ebb_status add_kernels(const ebb_host *host, ebb_error *error) {
    ebb_status status = EBB_OK;
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++) {
        for (const ebb_kernel *entry = families[i]; entry->op && status == EBB_OK; entry++) {
            ebb_kernel kernel = *entry;
            kernel.struct_size = sizeof kernel;
            kernel.domain = entry->domain ? entry->domain : "";
            status = host->add_kernel(host, &kernel, error);
        }
    }
    return status;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    simd_backend *backend = host->allocator->allocate(host->allocator, sizeof *backend, error);
    if (!backend) {
        return EBB_ERROR_MEMORY;
    }
    ebb_status status = read_instructions(host, backend, error);
    status = status == EBB_OK ? read_winograd(host, backend, error) : status;
    status = status == EBB_OK ? add_kernels(host, error) : status;
    if (status == EBB_OK) {
        host->log(host, EBB_LOG_INFO, "using %s instructions", backend->routines->name);
        *out_plugin = backend;
    }
    return status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    host->allocator->release(host->allocator, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"instructions", "winograd", NULL};
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = sizeof descriptor,
        .abi = EBB_PLUGIN_ABI,
        .name = "simd",
        .description = "Ebb's own vectorised float32 kernels, with no state for any shape",
        .settings = settings,
        .open = open_plugin,
        .close = close_plugin,
    };
    return &descriptor;
}

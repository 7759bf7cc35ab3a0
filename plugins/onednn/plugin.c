/* The oneDNN backend's entry point, and the list of its kernels. */
#include "plugins/onednn/backend.h"
#include "plugins/onednn/kernel.h"

/* Where an op has two methods, the first that accepts it takes it. */
static const struct {
    const char *domain;
    const char *op;
    const onednn_method *method;
} kernels[] = {
    {"", "Conv", &onednn_convolution},
    {"ebb", "FusedConv", &onednn_convolution},
    {"", "ConvTranspose", &onednn_convolution},
    {"ebb", "FusedConvTranspose", &onednn_convolution},
    {"", "MatMul", &onednn_dense},
    {"", "MatMul", &onednn_matmul},
    {"", "Gemm", &onednn_dense},
    {"", "Gemm", &onednn_matmul},
    {"ebb", "FusedMatMul", &onednn_dense},
    {"", "MaxPool", &onednn_pooling},
    {"", "AveragePool", &onednn_pooling},
    {"", "Softmax", &onednn_softmax},
    {"", "LogSoftmax", &onednn_softmax},
    {"", "LayerNormalization", &onednn_layer_normalization},
    {"", "Gelu", &onednn_activation},
    {"", "Sigmoid", &onednn_activation},
    {"", "Swish", &onednn_activation},
    {"", "Tanh", &onednn_activation},
};

enum {
    PLAIN = EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN),
    CHANNELS_LAST = EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST)
};

static const struct {
    const char *op;
    ebb_kernel (*make)(const char *op, uint32_t layouts);
    uint32_t layouts;
} byte_kernels[] = {
    {"MatMulInteger", onednn_integer_kernel, PLAIN},
    {"QLinearMatMul", onednn_integer_kernel, PLAIN},
    {"ConvInteger", onednn_integer_kernel, CHANNELS_LAST},
    {"QLinearConv", onednn_integer_kernel, CHANNELS_LAST},
    {"QuantizeLinear", onednn_conversion_kernel, PLAIN | CHANNELS_LAST},
    {"DequantizeLinear", onednn_conversion_kernel, PLAIN | CHANNELS_LAST},
};

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    ebb_status status = EBB_OK;
    for (size_t i = 0; i < sizeof byte_kernels / sizeof *byte_kernels && status == EBB_OK; i++) {
        ebb_kernel kernel = byte_kernels[i].make(byte_kernels[i].op, byte_kernels[i].layouts);
        status = host->add_kernel(host, &kernel, error);
    }
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels && status == EBB_OK; i++) {
        ebb_kernel kernel = onednn_kernel(kernels[i].domain, kernels[i].op, kernels[i].method);
        status = host->add_kernel(host, &kernel, error);
    }
    /* Last, since the core cannot roll back what oneDNN holds. */
    onednn_backend *backend = NULL;
    if (status == EBB_OK) {
        status = onednn_backend_create(host, &backend, error);
    }
    *out_plugin = backend;
    return status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    onednn_backend_destroy(host, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"primitive_cache", NULL};
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = sizeof descriptor,
        .abi = EBB_PLUGIN_ABI,
        .name = "onednn",
        .description = "Convolutions, matrix products and more on oneDNN",
        .settings = settings,
        .open = open_plugin,
        .close = close_plugin,
    };
    return &descriptor;
}

/* The entry point of the reference backend. */
#include "plugins/ref/ref.h"

static const ebb_kernel *const families[] = {
    ref_adaptive_pool_kernels,
    ref_arg_max_kernels,
    ref_attention_kernels,
    ref_causal_conv_kernels,
    ref_conv_kernels,
    ref_cumulative_kernels,
    ref_deform_conv_kernels,
    ref_detection_kernels,
    ref_determinant_kernels,
    ref_einsum_kernels,
    ref_elementwise_kernels,
    ref_fourier_kernels,
    ref_fourier_weights_kernels,
    ref_generator_kernels,
    ref_grid_kernels,
    ref_indexing_kernels,
    ref_linear_attention_kernels,
    ref_loss_kernels,
    ref_matmul_kernels,
    ref_movement_kernels,
    ref_ngram_kernels,
    ref_normalization_kernels,
    ref_pattern_kernels,
    ref_pool_kernels,
    ref_proposal_kernels,
    ref_quantize_linear_kernels,
    ref_quantized_matmul_kernels,
    ref_random_kernels,
    ref_rearrangement_kernels,
    ref_recurrent_kernels,
    ref_reduce_kernels,
    ref_region_kernels,
    ref_resize_kernels,
    ref_rotary_embedding_kernels,
    ref_scatter_kernels,
    ref_selection_kernels,
    ref_suppression_kernels,
};

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    *out_plugin = NULL;
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++) {
        for (const ebb_kernel *entry = families[i]; entry->op; entry++) {
            ebb_kernel kernel = *entry;
            kernel.struct_size = sizeof kernel;
            kernel.domain = entry->domain ? entry->domain : "";
            ebb_status status = host->add_kernel(host, &kernel, error);
            if (status != EBB_OK) {
                return status;
            }
        }
    }
    return EBB_OK;
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {NULL};
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = sizeof descriptor,
        .abi = EBB_PLUGIN_ABI,
        .name = "ref",
        .description = "Every op in plain C: the reference, and the last fallback",
        .settings = settings,
        .open = open_plugin,
    };
    return &descriptor;
}

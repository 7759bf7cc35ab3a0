#include "plugins/onednn/bfloat16.h"

#include "plugins/onednn/backend.h"
#include "plugins/onednn/recipe.h"
#include "plugins/onednn/vectors.h"

/* oneDNN answers for the processor, for its own build and for ONEDNN_MAX_CPU_ISA at once. */
static bool has_direct_convolution(dnnl_engine_t engine) {
    enum { CHANNELS = 16 };
    const onednn_axis point = {1, 1, 1, 1, 1, 0};
    const onednn_recipe recipe = {.operation = ONEDNN_CONVOLUTION,
                                  .flags = ONEDNN_DIRECT | ONEDNN_BFLOAT16,
                                  .rank = 2,
                                  .weight_format = dnnl_gOIhw8i16o2i,
                                  .groups = 1,
                                  .input_channels = CHANNELS,
                                  .axes = {point, point, point}};
    const onednn_piece piece = {.input = 1, .output = 1, .channels = CHANNELS};
    dnnl_primitive_desc_t description = NULL;
    int team_size = onednn_begin_serial();
    bool found =
        onednn_describe(engine, &recipe, &piece, UINT64_MAX, &description) == dnnl_success &&
        onednn_is_direct(description);
    onednn_end_serial(team_size);
    dnnl_primitive_desc_destroy(description);
    return found;
}

bool onednn_wants_bfloat16(const ebb_step *step) {
    if (step->op->precision != EBB_PRECISION_BF16) {
        return false;
    }
    onednn_backend *backend = step->plugin;
    if (atomic_load(&backend->bfloat16) == ONEDNN_NOT_ASKED) {
        int answer = has_direct_convolution(backend->engine) ? ONEDNN_PRESENT : ONEDNN_ABSENT;
        bool first = atomic_exchange(&backend->bfloat16, answer) == ONEDNN_NOT_ASKED;
        if (first && answer == ONEDNN_ABSENT) {
            step->host->log(step->host, EBB_LOG_WARNING,
                            "computing in fp32: bf16 needs a processor, and a build of oneDNN, "
                            "with AVX-512");
        }
    }
    return atomic_load(&backend->bfloat16) == ONEDNN_PRESENT;
}

ONEDNN_WIDE_VECTORS static void narrow(const float *values, int64_t count, uint16_t *narrowed) {
    for (int64_t i = 0; i < count; i++) {
        narrowed[i] = onednn_to_bfloat16(values[i]);
    }
}

const void *onednn_narrow(const float *values, int64_t count, void *buffer) {
    narrow(values, count, buffer);
    return buffer;
}

/* Conv and FusedConv: packs the weights, and chooses a method. */
#include "plugins/simd/convolution.h"

/* The widest routines that a depthwise convolution can use, or NULL for any other kind. */
static const simd_routines *depthwise_routines(const ebb_step *step) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    const int64_t groups = ebb_op_int(step->op, "group");
    if (weights->rank > 4 || weights->dims[0] != groups || weights->dims[1] != 1) {
        return NULL;
    }
    const simd_routines *routines = simd_routines_of(step);
    while (routines && routines->lanes > groups) {
        routines = routines->narrower;
    }
    return routines;
}

static int32_t accept_convolution(const ebb_step *step) {
    return simd_layer_accept_filters(step) && simd_window_is_modest(step);
}

static void pack_depthwise(const float *from, int64_t channels, int64_t taps, float *to) {
    for (int64_t channel = 0; channel < channels; channel++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            to[tap * channels + channel] = *from++;
        }
    }
}

static ebb_status create_convolution(const ebb_step *step, ebb_allocator *allocator,
                                     ebb_created *out_created, ebb_error *error) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    const float *values = weights->data;
    const int64_t groups = ebb_op_int(step->op, "group");
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): `accept` checks the groups
    const int64_t filters = weights->dims[0] / groups;
    const int64_t channels = weights->dims[1];
    const int64_t taps = ebb_dims_product(weights, 2, weights->rank);
    const simd_routines *depthwise = depthwise_routines(step);
    simd_matrix shape = depthwise ? simd_matrix_of(depthwise, 1, taps, groups)
                                  : simd_matrix_of(simd_routines_of(step), channels, taps, filters);
    /* Winograd's method cannot use interleaved weights, and gains more unless filters are few. */
    if (!depthwise && (taps == 1 || groups > 1 || 2 * filters <= shape.routines->lanes)) {
        simd_matrix_interleave(&shape, channels);
    }
    const simd_layer *layer =
        simd_layer_create(step, shape, depthwise ? 1 : groups, allocator, out_created, error);
    if (!layer) {
        return EBB_ERROR_MEMORY;
    }
    if (depthwise) {
        pack_depthwise(values, groups, taps, layer->weights.data);
        return EBB_OK;
    }
    const simd_depth depth = {channels, taps, {1, 1, taps}, {0, 0, 1}};
    for (int64_t group = 0; group < groups; group++) {
        const simd_matrix matrix = simd_matrix_at(&layer->weights, group);
        const simd_unpacked from =
            simd_unpacked_of(values + group * filters * shape.depth, depth, shape.depth);
        simd_pack(&matrix, &from);
    }
    return EBB_OK;
}

static simd_convolution describe(const ebb_step *step) {
    return (simd_convolution){step, simd_window_of(step), ebb_op_int(step->op, "group"),
                              &((const simd_layer *)step->instance)->weights,
                              simd_layer_destination(step, step->outputs[0]->dims[1])};
}

static ebb_status measure_convolution(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    if (ebb_operand_elements(step->outputs[0]) > 0 && !depthwise_routines(step)) {
        const simd_convolution convolution = describe(step);
        simd_direct_measure(&convolution, out_needs);
        simd_winograd_measure(&convolution, out_needs);
    }
    return EBB_OK;
}

static ebb_status run_convolution(const ebb_step *step, ebb_error *error) {
    (void)error;
    const simd_convolution convolution = describe(step);
    if (depthwise_routines(step)) {
        simd_depthwise_run(&convolution);
    } else if (!simd_winograd_run(&convolution)) {
        simd_direct_run(&convolution);
    }
    return EBB_OK;
}

#define CONVOLUTION                                                                                \
    .layouts = EBB_ONLY_CHANNELS_LAST, .accept = accept_convolution, .create = create_convolution, \
    .measure = measure_convolution, .run = run_convolution

const ebb_kernel simd_convolution_kernels[] = {
    {.op = "Conv", CONVOLUTION},
    {.domain = "ebb", .op = "FusedConv", CONVOLUTION, .in_place_inputs = EBB_INPUT(SIMD_RESIDUAL)},
    {0},
};

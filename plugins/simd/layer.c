#include "plugins/simd/layer.h"

bool simd_layer_accept(const ebb_step *step) {
    return simd_accept_floats(step) &&
           ebb_op_scaled_activation(step->op).kind != EBB_ACTIVATION_UNKNOWN;
}

bool simd_layer_accept_filters(const ebb_step *step) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    return simd_layer_accept(step) && ebb_is_packable(weights) &&
           ebb_has_whole_groups(step->op, weights);
}

simd_layer *simd_layer_create(const ebb_step *step, simd_matrix weights, int64_t count,
                              ebb_allocator *allocator, ebb_created *out_created,
                              ebb_error *error) {
    simd_layer *layer = allocator->allocate(allocator, sizeof *layer, error);
    if (!layer) {
        return NULL;
    }
    *layer = (simd_layer){weights, ebb_op_scaled_activation(step->op)};
    out_created->instance = layer;
    if (count == 0) {
        return layer;
    }
    const uint64_t bytes = count * simd_matrix_floats(&weights) * sizeof(float);
    layer->weights.data = allocator->allocate(allocator, bytes, error);
    out_created->packed_inputs = EBB_INPUT(SIMD_WEIGHTS);
    return layer->weights.data ? layer : NULL;
}

simd_destination simd_layer_destination(const ebb_step *step, ptrdiff_t pitch) {
    const ebb_activation *activation = &((const simd_layer *)step->instance)->activation;
    const bool acts =
        activation->kind != EBB_ACTIVATION_NONE || ebb_activation_is_scaled(activation);
    return (simd_destination){.out = step->outputs[0]->data,
                              .pitch = pitch,
                              .bias = simd_floats(ebb_input_of(step, SIMD_BIAS)),
                              .addend = simd_floats(ebb_input_of(step, SIMD_RESIDUAL)),
                              .activation = acts ? activation : NULL};
}

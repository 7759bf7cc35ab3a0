/* A layer is an op with constant weights, restated as a forward convolution and packed once.
 *
 * A matrix product is a convolution with one tap. A transposed convolution of stride s is one of
 * stride 1 with s times the channels: each set of channels is one phase of the output, that is,
 * the positions with one remainder modulo s. So all three run on oneDNN's direct kernels, whose
 * weight format depends on the channels and the processor, but not on the size of the input. */
#ifndef EBB_PLUGINS_ONEDNN_LAYER_H
#define EBB_PLUGINS_ONEDNN_LAYER_H

#include "plugins/onednn/recipe.h"

/* Inputs of every op that makes a layer. */
enum { ONEDNN_WEIGHTS_INPUT = 1, ONEDNN_BIAS_INPUT = 2, ONEDNN_RESIDUAL_INPUT = 3 };

typedef enum onednn_layer_kind {
    ONEDNN_FORWARD_LAYER,
    ONEDNN_TRANSPOSED_LAYER,
    ONEDNN_DENSE_LAYER
} onednn_layer_kind;

typedef struct onednn_layer {
    onednn_layer_kind kind;
    onednn_recipe recipe; /* its axes have only a kernel, stride and dilation; it has no pieces */
    int64_t phases[ONEDNN_AXES];
    int64_t channels;       /* of the output, by group, then phase, then the op's own channel */
    int64_t block_channels; /* a panel starts at a multiple of this */
    int64_t block_bytes;    /* of the weights, for each such block */
    void *weights;          /* float32 or bfloat16, as the recipe says */
    float *bias;
} onednn_layer;

static inline int64_t onednn_layer_taps(const onednn_layer *layer) {
    const onednn_axis *axes = layer->recipe.axes;
    return axes[0].kernel * axes[1].kernel * axes[2].kernel;
}

static inline int64_t onednn_layer_phases(const onednn_layer *layer) {
    return layer->phases[0] * layer->phases[1] * layer->phases[2];
}

/* A kernel's `accept` and `create`. The instance is a layer. */
int32_t onednn_layer_accept(const ebb_step *step);
ebb_status onednn_layer_create(const ebb_step *step, ebb_allocator *allocator,
                               ebb_created *out_created, ebb_error *error);

#endif

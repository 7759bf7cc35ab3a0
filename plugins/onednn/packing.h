/* Chooses a layer's weight format, and writes its weights in it. */
#ifndef EBB_PLUGINS_ONEDNN_PACKING_H
#define EBB_PLUGINS_ONEDNN_PACKING_H

#include "plugins/onednn/layer.h"

/* The op's own weights. Strides count elements; taps are innermost. */
typedef struct onednn_original {
    const float *data;
    float scale;
    int64_t group_stride;
    int64_t output_stride;
    int64_t input_stride;
    int64_t kernel[ONEDNN_AXES];
    int64_t dilations[ONEDNN_AXES];
} onednn_original;

/* Fills in the layer's weights and all that describes their format. */
ebb_status onednn_pack_weights(const ebb_step *step, const onednn_original *original,
                               ebb_allocator *allocator, onednn_layer *layer, ebb_error *error);

#endif

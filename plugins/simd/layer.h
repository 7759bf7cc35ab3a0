/* What convolutions and matrix products have in common: weights that are packed once, at load, and
 * the bias, residual and activation of the fused ops. */
#ifndef EBB_PLUGINS_SIMD_LAYER_H
#define EBB_PLUGINS_SIMD_LAYER_H

#include "plugins/simd/matrix.h"

enum { SIMD_DATA, SIMD_WEIGHTS, SIMD_BIAS, SIMD_RESIDUAL }; /* the inputs */

typedef struct simd_layer {
    simd_matrix weights; /* the first of one or more; without data if they are not constant */
    ebb_activation activation;
} simd_layer;

/* For `accept`: float32 throughout, and an activation that this backend knows. */
bool simd_layer_accept(const ebb_step *step);

/* For `accept`: that, and constant weights that are whole groups of filters. */
bool simd_layer_accept_filters(const ebb_step *step);

/* For `create`: makes the instance, with room for `count` matrices like `weights`. If there are
 * any, the caller packs them and the core frees the original. NULL if memory is short. */
simd_layer *simd_layer_create(const ebb_step *step, simd_matrix weights, int64_t count,
                              ebb_allocator *allocator, ebb_created *out_created, ebb_error *error);

/* The whole output, as rows of `pitch` floats. */
simd_destination simd_layer_destination(const ebb_step *step, ptrdiff_t pitch);

#endif

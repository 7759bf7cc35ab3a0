#include "plugins/simd/vector/set.h"

const simd_routines IN_SET(routines) = {
    .name = SET_NAME,
    .lanes = LANES,
    .panel_vectors = PANEL_VECTORS,
    .most_panel_vectors = MOST_PANEL_VECTORS,
    .narrower = NARROWER_SET,
    .multiply = IN_SET(multiply),
    .depthwise = IN_SET(depthwise),
    .finish = IN_SET(finish),
    .combine = IN_SET(combine),
    .blend = IN_SET(blend),
    .pool_maximum = IN_SET(pool_maximum),
    .pool_sum = IN_SET(pool_sum),
    .mean = IN_SET(mean),
    .moments = IN_SET(moments),
    .normalize = IN_SET(normalize),
    .softmax = IN_SET(softmax),
    .soften = IN_SET(soften),
    .transform_inputs = IN_SET(transform_inputs),
    .transform_weights = IN_SET(transform_weights),
    .transform_products = IN_SET(transform_products),
};

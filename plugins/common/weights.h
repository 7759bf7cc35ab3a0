/* What `accept` must be sure of before `create` packs a layer's weights. */
#ifndef EBB_PLUGINS_COMMON_WEIGHTS_H
#define EBB_PLUGINS_COMMON_WEIGHTS_H

#include <stdbool.h>

#include "ebb/plugin.h"

/* Whether it is constant, of a known shape and not empty. */
static inline bool ebb_is_packable(const ebb_operand *operand) {
    bool known = operand->constant && operand->rank >= 0;
    for (int32_t axis = 0; axis < operand->rank; axis++) {
        known = known && operand->dims[axis] > 0;
    }
    return known;
}

/* Whether a convolution's weights are whole groups of filters. While its input's rank is unknown,
 * the core has not checked. */
static inline bool ebb_has_whole_groups(const ebb_op *op, const ebb_operand *weights) {
    const int64_t groups = ebb_op_int(op, "group");
    return weights->rank > 2 && weights->rank <= 2 + EBB_MAX_SPATIAL_RANK && groups > 0 &&
           weights->dims[0] % groups == 0;
}

#endif

#include "plugins/common/strides.h"

int32_t ebb_stored_axis(const ebb_operand *operand, int32_t place) {
    if (!ebb_is_channels_last(operand) || place == 0) {
        return place;
    }
    return place == operand->rank - 1 ? 1 : place + 1;
}

void ebb_strides(const ebb_operand *operand, int64_t *out_strides) {
    int64_t stride = 1;
    for (int32_t place = operand->rank - 1; place >= 0; place--) {
        int32_t axis = ebb_stored_axis(operand, place);
        out_strides[axis] = stride;
        stride *= operand->dims[axis];
    }
}

void ebb_broadcast_strides(const ebb_operand *operand, int32_t rank, int64_t *out_strides) {
    int32_t lacking = rank - operand->rank;
    ebb_strides(operand, out_strides + lacking);
    for (int32_t axis = 0; axis < rank; axis++) {
        if (axis < lacking || operand->dims[axis - lacking] == 1) {
            out_strides[axis] = 0;
        }
    }
}

#include "plugins/ref/indices.h"

#include <inttypes.h>

ebb_status ref_check_indices(const ebb_step *step, ref_span indices, int64_t count, int32_t axis,
                             ebb_error *error) {
    int64_t size = step->inputs[0]->dims[axis];
    for (int64_t first = 0; first < count; first += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - first);
        int64_t block[REF_BLOCK];
        ref_convert(ref_dense(block, EBB_INT64), ref_shift(indices, first * indices.stride), part);
        for (int64_t i = 0; i < part; i++) {
            if (block[i] < -size || block[i] >= size) {
                return step->host->fail(error, EBB_ERROR_INPUT,
                                        "index %" PRId64 " is out of range for axis %" PRId32
                                        ", which has size %" PRId64,
                                        block[i], axis, size);
            }
        }
    }
    return EBB_OK;
}

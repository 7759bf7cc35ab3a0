/* An operand of an attention op as batch x heads x tokens x size, whether it has those four axes
 * or has all its heads on the last of three. */
#ifndef EBB_PLUGINS_REF_HEADS_H
#define EBB_PLUGINS_REF_HEADS_H

#include "plugins/ref/values.h"

typedef struct ref_heads {
    const ebb_operand *operand;
    int64_t heads;
    int64_t tokens;
    int64_t size;
    int64_t batch_pitch;
    int64_t head_pitch;
    int64_t token_pitch;
} ref_heads;

/* `heads` counts only at rank 3. An operand that is left out has no tokens. */
static inline ref_heads ref_heads_of(const ebb_operand *operand, int64_t heads) {
    if (!operand) {
        return (ref_heads){0};
    }
    const int64_t *dims = operand->dims;
    int64_t batch_pitch = ebb_dims_product(operand, 1, operand->rank);
    if (operand->rank == 3) {
        int64_t size = dims[2] / ebb_max(heads, 1);
        return (ref_heads){operand, heads, dims[1], size, batch_pitch, size, dims[2]};
    }
    return (ref_heads){operand, dims[1], dims[2], dims[3], batch_pitch, dims[2] * dims[3], dims[3]};
}

/* One token's vector in one head. */
static inline ref_span ref_head_vector(const ref_heads *of, int64_t batch, int64_t head,
                                       int64_t token) {
    int64_t offset = batch * of->batch_pitch + head * of->head_pitch + token * of->token_pitch;
    return ref_span_of(of->operand, offset, 1);
}

#endif

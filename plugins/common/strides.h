/* Where an operand's elements lie. Strides count elements, and are indexed by logical axis. */
#ifndef EBB_PLUGINS_COMMON_STRIDES_H
#define EBB_PLUGINS_COMMON_STRIDES_H

#include <stdbool.h>

#include "ebb/plugin.h"

/* False below rank 3, whatever the operand's tag. */
static inline bool ebb_is_channels_last(const ebb_operand *operand) {
    return operand->layout == EBB_LAYOUT_CHANNELS_LAST && operand->rank >= 3;
}

/* Where a tile starts in its whole tensor, and that tensor's size. They suit whole tensors too. */
static inline int64_t ebb_origin(const ebb_operand *operand, int32_t axis) {
    return operand->origin ? operand->origin[axis] : 0;
}

static inline int64_t ebb_extent(const ebb_operand *operand, int32_t axis) {
    return (operand->extent ? operand->extent : operand->dims)[axis];
}

/* The logical axis that is stored at `place`, where 0 is outermost. */
int32_t ebb_stored_axis(const ebb_operand *operand, int32_t place);

/* Fills in `rank` strides. Every dim must be known. */
void ebb_strides(const ebb_operand *operand, int64_t *out_strides);

/* The same for the operand broadcast to `rank` axes: 0 for each that it lacks or has one of. */
void ebb_broadcast_strides(const ebb_operand *operand, int32_t rank, int64_t *out_strides);

#endif

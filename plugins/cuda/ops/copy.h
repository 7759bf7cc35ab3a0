/* Strided copies on the card. */
#ifndef EBB_PLUGINS_CUDA_OPS_COPY_H
#define EBB_PLUGINS_CUDA_OPS_COPY_H

#include "plugins/cuda/op.h"

/* The walk over `dims`, not simplified, with axes as they are numbered and each operand's strides.
 */
cuda_walk cuda_walk_over(const int64_t *dims, const ebb_operand *to, const ebb_operand *from);

/* Copies along a walk, which need not be simplified, from an offset in each, in elements. */
EBB_MUST_CHECK ebb_status cuda_copy(const ebb_step *step, cuda_walk walk, const ebb_operand *to,
                                    int64_t to_offset, const ebb_operand *from, int64_t from_offset,
                                    ebb_error *error);

/* Fills output 0 with `from`, broadcast and in the output's layout, unless it lies there already.
 */
EBB_MUST_CHECK ebb_status cuda_broadcast(const ebb_step *step, const ebb_operand *from,
                                         ebb_error *error);

#endif

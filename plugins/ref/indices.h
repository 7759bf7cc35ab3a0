/* Tensors of indices, whose values a kernel must check before it follows them. */
#ifndef EBB_PLUGINS_REF_INDICES_H
#define EBB_PLUGINS_REF_INDICES_H

#include "plugins/ref/values.h"

/* Refuses any index that is not a place on `axis` of input 0, counted from either end. */
ebb_status ref_check_indices(const ebb_step *step, ref_span indices, int64_t count, int32_t axis,
                             ebb_error *error);

#endif

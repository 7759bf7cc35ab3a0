/* What the files that make and check the caller's tensors share. */
#ifndef EBB_API_TENSOR_H
#define EBB_API_TENSOR_H

#include "api/runtime.h"

/* Checks a type and shape from the caller, and makes a tensor of them with no data. */
EBB_MUST_CHECK ebb_status ebb_tensor_read_shape(ebb_dtype dtype, const int64_t *dims, size_t rank,
                                                ebb_tensor *out_tensor, ebb_error *error);
/* Takes over the description's buffer, if it has one, even when it fails. */
EBB_MUST_CHECK ebb_status ebb_tensor_make_handle(const ebb_tensor *description,
                                                 ebb_tensor **out_tensor, ebb_error *error);

/* Makes a tensor whose buffer is on one of the runtime's devices keep that device open. The device
 * must be held by someone during the call. */
EBB_MUST_CHECK ebb_status ebb_tensor_adopt(ebb_runtime *runtime, ebb_tensor *tensor,
                                           ebb_error *error);
/* The device of a caller's tensor; NULL for the host. */
ebb_device *ebb_tensor_home(const ebb_tensor *tensor);

static inline const char *ebb_device_name(const ebb_device *device) {
    return device ? device->definition.name : "host";
}

#endif

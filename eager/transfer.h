/* Copies between the host and a device, outside any run. */
#ifndef EBB_EAGER_TRANSFER_H
#define EBB_EAGER_TRANSFER_H

#include "eager/session.h"

/* In one of the EBB_COPY_ directions, and waits for it. With no device it is a plain copy. */
EBB_MUST_CHECK ebb_status ebb_transfer(ebb_eager *eager, ebb_device *device, int32_t direction,
                                       void *destination, const void *source, size_t bytes,
                                       ebb_error *error);

#endif

/* Lanes on a device, and copies between it and the host, outside any run. */
#ifndef EBB_EAGER_TRANSFER_H
#define EBB_EAGER_TRANSFER_H

#include "eager/session.h"

/* As ebb_lane_lease. A forked child gets a lane of its own, and never its parent's. */
EBB_MUST_CHECK ebb_status ebb_session_lease(ebb_eager *eager, ebb_device *device,
                                            ebb_lane **out_lane, ebb_error *error);

/* In one of the EBB_COPY_ directions, and waits for it. With no device it is a plain copy. */
EBB_MUST_CHECK ebb_status ebb_transfer(ebb_eager *eager, ebb_device *device, int32_t direction,
                                       void *destination, const void *source, size_t bytes,
                                       ebb_error *error);

#endif

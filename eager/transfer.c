#include "eager/transfer.h"

ebb_status ebb_session_lease(ebb_eager *eager, ebb_device *device, ebb_lane **out_lane,
                             ebb_error *error) {
    ebb_scheduler_resume(eager->context.scheduler);
    return ebb_lane_lease(&eager->context.scheduler->lanes, device, out_lane, error);
}

ebb_status ebb_transfer(ebb_eager *eager, ebb_device *device, int32_t direction, void *destination,
                        const void *source, size_t bytes, ebb_error *error) {
    if (!device) {
        memcpy(destination, source, bytes);
        return EBB_OK;
    }
    ebb_lane *lane = NULL;
    EBB_TRY(ebb_session_lease(eager, device, &lane, error));
    const ebb_status status =
        ebb_device_copy(device, lane->stream, direction, destination, source, bytes, error);
    ebb_lane_return(&eager->context.scheduler->lanes, lane);
    return status;
}

#include "eager/transfer.h"

ebb_status ebb_transfer(ebb_eager *eager, ebb_device *device, int32_t direction, void *destination,
                        const void *source, size_t bytes, ebb_error *error) {
    if (!device) {
        memcpy(destination, source, bytes);
        return EBB_OK;
    }
    ebb_lanes *lanes = &eager->context.scheduler->lanes;
    ebb_lane *lane = NULL;
    EBB_TRY(ebb_lane_lease(lanes, device, &lane, error));
    const ebb_status status =
        ebb_device_copy(device, lane->stream, direction, destination, source, bytes, error);
    ebb_lane_return(lanes, lane);
    return status;
}

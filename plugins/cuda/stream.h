/* What one run has to itself: a stream, pinned memory for its copies, and a cuDNN handle. */
#ifndef EBB_PLUGINS_CUDA_STREAM_H
#define EBB_PLUGINS_CUDA_STREAM_H

#include "plugins/cuda/backend.h"

/* The host fills or empties one while the card does the other. */
enum { CUDA_STAGES = 2 };

typedef struct cuda_stream {
    CUstream queue;
    cudnnHandle_t cudnn; /* NULL until a convolution needs it */
    char *pinned;        /* the stages, and then the fault; NULL until it is registered */
    CUevent copied[CUDA_STAGES];
    cuda_address fault_address;
} cuda_stream;

/* Fills in the device's functions for streams and recordings. Their `data` is the backend. */
void cuda_streams_describe(ebb_device_definition *device);

/* During a visit. */
EBB_MUST_CHECK ebb_status cuda_stream_cudnn(cuda_backend *backend, cuda_stream *stream,
                                            cudnnHandle_t *out_handle, ebb_error *error);

#endif

#include "plugins/cuda/context.h"

#include <stdlib.h>

static ebb_status read_ordinal(const ebb_host *host, int *out_ordinal, ebb_error *error) {
    const char *text = host->setting(host, "device");
    if (!text) {
        return EBB_OK;
    }
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 4 || text[digits]) {
        return host->fail(error, EBB_ERROR_SETTING,
                          "cuda.device takes a card's number, counted from 0, not '%.160s'", text);
    }
    *out_ordinal = (int)strtol(text, NULL, 10);
    return EBB_OK;
}

ebb_status cuda_context_open(cuda_context *context, const ebb_host *host, ebb_error *error) {
    *context = (cuda_context){.calls.host = host};
    cuda_calls *calls = &context->calls;
    CUDA_TRY(read_ordinal(host, &context->ordinal, error));
    CUDA_TRY(cuda_open_driver(calls, error));

    int count = 0;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDeviceGetCount, &count));
    if (context->ordinal >= count) {
        return host->fail(error, EBB_ERROR_UNAVAILABLE,
                          "cuda.device is %d, but the driver sees %d card%s, counted from 0",
                          context->ordinal, count, count == 1 ? "" : "s");
    }
    char name[256] = "";
    int major = 0;
    int minor = 0;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDeviceGet, &context->device, context->ordinal));
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDeviceGetName, name, sizeof name - 1, context->device));
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDeviceGetAttribute, &major,
                         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, context->device));
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDeviceGetAttribute, &minor,
                         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, context->device));
    CUDA_TRY(cuda_check_card(calls, name, 10 * major + minor, error));
    CUDA_TRY(cuda_open_cublas(calls, error));
    CUDA_TRY(cuda_open_cudnn(calls, error));
    CUDA_TRY(cuda_check_cudnn_for_card(calls, name, 10 * major + minor, error));

    CUcontext handle = NULL;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuDevicePrimaryCtxRetain, &handle, context->device));
    context->handle = handle;
    host->log(host, EBB_LOG_INFO, "card %d is %s, of compute capability %d.%d", context->ordinal,
              name, major, minor);
    return EBB_OK;
}

void cuda_context_close(const cuda_context *context) {
    if (context->handle) {
        context->calls.cuDevicePrimaryCtxRelease(context->device);
    }
}

cuda_visit cuda_enter(const cuda_context *context, ebb_error *error) {
    ebb_error unreported;
    const cuda_calls *calls = &context->calls;
    cuda_visit visit = {.calls = calls, .mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.status =
        CUDA_DRIVER(calls, error ? error : &unreported, cuCtxPushCurrent, context->handle);
    visit.has_mode = calls->cuThreadExchangeStreamCaptureMode(&visit.mode) == CUDA_SUCCESS;
    return visit;
}

void cuda_leave(cuda_visit *visit) {
    if (visit->has_mode) {
        visit->calls->cuThreadExchangeStreamCaptureMode(&visit->mode);
    }
    if (visit->status == EBB_OK) {
        CUcontext popped = NULL;
        visit->calls->cuCtxPopCurrent(&popped);
    }
}

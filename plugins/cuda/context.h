/* The chosen card's primary context, which the host application may be using too. */
#ifndef EBB_PLUGINS_CUDA_CONTEXT_H
#define EBB_PLUGINS_CUDA_CONTEXT_H

#include <stdbool.h>

#include "plugins/cuda/libraries.h"

#define CUDA_DEVICE_NAME "cuda"
#define CUDA_ALIGNMENT 256

typedef struct cuda_context {
    cuda_calls calls;
    int ordinal;
    CUdevice device;
    CUcontext handle; /* NULL until it is retained */
} cuda_context;

/* Opens the libraries, checks them and the card, and retains its context. */
EBB_MUST_CHECK ebb_status cuda_context_open(cuda_context *context, const ebb_host *host,
                                            ebb_error *error);
void cuda_context_close(const cuda_context *context);

/* A time during which the context is current on this thread, and the thread's calls cannot disturb
 * a graph that the application is capturing on another. Leaving puts both back as they were. */
typedef struct cuda_visit {
    const cuda_calls *calls;
    ebb_status status; /* leave it even if this is a failure */
    bool has_mode;
    CUstreamCaptureMode mode;
} cuda_visit;

/* `error` may be NULL, where the calls that follow have to be tried in any case. */
cuda_visit cuda_enter(const cuda_context *context, ebb_error *error);
void cuda_leave(cuda_visit *visit);

/* Sets `result` to the status of `call`, which is made during a visit. */
#define CUDA_VISIT(context, error, result, call)                                                   \
    do {                                                                                           \
        cuda_visit visit_ = cuda_enter(context, error);                                            \
        (result) = visit_.status == EBB_OK ? (call) : visit_.status;                               \
        cuda_leave(&visit_);                                                                       \
    } while (0)

static inline CUdeviceptr cuda_address_of(const void *pointer) {
    return (uintptr_t)pointer;
}

static inline void *cuda_pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): never followed here
}

#endif

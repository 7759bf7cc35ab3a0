/* The application's own use of the card, beside Ebb's, through whichever driver the loader finds.
 */
#ifndef EBB_TESTS_CUDA_APPLICATION_H
#define EBB_TESTS_CUDA_APPLICATION_H

#include <cuda.h>

#include "tests/support/session.h"

#define APPLICATION_CALLS(X)                                                                       \
    X(cuInit)                                                                                      \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxGetCurrent)                                                                             \
    X(cuMemGetInfo)                                                                                \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphDestroy)

#define APPLICATION_CALL(name) __typeof__(name) *(name);

typedef struct application {
    APPLICATION_CALLS(APPLICATION_CALL)
    CUcontext context;
} application;

/* Retains the first card's primary context, and leaves it not current. False if there is no card.
 */
bool application_start(application *self);
void application_end(const application *self);

/* As the driver reports it, for the whole card. Any thread may ask. */
uint64_t card_used_bytes(const application *self);
/* As the ledger does. */
ebb_memory_usage card_usage(ebb_runtime *runtime);

#endif

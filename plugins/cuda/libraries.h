/* NVIDIA's libraries, opened at run time: the plugin links none, so it loads where they are absent.
 * They are never closed, since they keep threads and state that outlive any one user. */
#ifndef EBB_PLUGINS_CUDA_LIBRARIES_H
#define EBB_PLUGINS_CUDA_LIBRARIES_H

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>

#include "ebb/plugin.h"

/* All are in CUDA 12.0's driver. None resets or synchronises a context. */
#define CUDA_DRIVER_CALLS(X)                                                                       \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleUnload)                                                                              \
    X(cuLaunchKernel)                                                                              \
    X(cuMemGetInfo)                                                                                \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemCreate)                                                                                 \
    X(cuMemRelease)                                                                                \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemSetAccess)                                                                              \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemcpyDtoDAsync)                                                                           \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamSynchronize)                                                                         \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphExecDestroy)

#define CUDA_CUDNN_CALLS(X)                                                                        \
    X(cudnnGetVersion)                                                                             \
    X(cudnnGetCudartVersion)                                                                       \
    X(cudnnGetErrorString)                                                                         \
    X(cudnnCreate)                                                                                 \
    X(cudnnDestroy)                                                                                \
    X(cudnnSetStream)                                                                              \
    X(cudnnBackendCreateDescriptor)                                                                \
    X(cudnnBackendDestroyDescriptor)                                                               \
    X(cudnnBackendSetAttribute)                                                                    \
    X(cudnnBackendGetAttribute)                                                                    \
    X(cudnnBackendFinalize)                                                                        \
    X(cudnnBackendExecute)

#define CUDA_CUBLAS_CALLS(X)                                                                       \
    X(cublasLtGetStatusString)                                                                     \
    X(cublasLtCreate)                                                                              \
    X(cublasLtDestroy)                                                                             \
    X(cublasLtMatmulDescCreate)                                                                    \
    X(cublasLtMatmulDescDestroy)                                                                   \
    X(cublasLtMatmulDescSetAttribute)                                                              \
    X(cublasLtMatrixLayoutCreate)                                                                  \
    X(cublasLtMatrixLayoutDestroy)                                                                 \
    X(cublasLtMatrixLayoutSetAttribute)                                                            \
    X(cublasLtMatmulPreferenceCreate)                                                              \
    X(cublasLtMatmulPreferenceDestroy)                                                             \
    X(cublasLtMatmulPreferenceSetAttribute)                                                        \
    X(cublasLtMatmulAlgoGetHeuristic)                                                              \
    X(cublasLtMatmul)

/* Where cuda.h defines a name as that of a later version, the member has that name too. */
#define CUDA_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses): a name

typedef struct cuda_calls {
    const ebb_host *host; /* for reporting their failures */
    CUDA_DRIVER_CALLS(CUDA_MEMBER)
    CUDA_CUDNN_CALLS(CUDA_MEMBER)
    CUDA_CUBLAS_CALLS(CUDA_MEMBER)
} cuda_calls;

/* Each fills in its part of `calls`, or says what is missing or too old. The last two look in the
 * folders of the setting "library_dirs" first. cuDNN needs cuBLASLt, so open that before it. */
ebb_status cuda_open_driver(cuda_calls *calls, ebb_error *error);
ebb_status cuda_open_cublas(cuda_calls *calls, ebb_error *error);
ebb_status cuda_open_cudnn(cuda_calls *calls, ebb_error *error);

/* Whether this build and that cuDNN can use a card. Capabilities are written as 75 for 7.5. */
ebb_status cuda_check_card(const cuda_calls *calls, const char *name, int capability,
                           ebb_error *error);
ebb_status cuda_check_cudnn_for_card(const cuda_calls *calls, const char *name, int capability,
                                     ebb_error *error);

/* Each makes a call, and turns its failure into an error that names it. */
#define CUDA_DRIVER(calls, error, name, ...)                                                       \
    cuda_driver_status(calls, #name, (calls)->name(__VA_ARGS__), error)
#define CUDA_CUDNN(calls, error, name, ...)                                                        \
    cuda_cudnn_status(calls, #name, (calls)->name(__VA_ARGS__), error)
#define CUDA_CUBLAS(calls, error, name, ...)                                                       \
    cuda_cublas_status(calls, #name, (calls)->name(__VA_ARGS__), error)

EBB_MUST_CHECK ebb_status cuda_driver_status(const cuda_calls *calls, const char *name,
                                             CUresult result, ebb_error *error);
EBB_MUST_CHECK ebb_status cuda_cudnn_status(const cuda_calls *calls, const char *name,
                                            cudnnStatus_t result, ebb_error *error);
EBB_MUST_CHECK ebb_status cuda_cublas_status(const cuda_calls *calls, const char *name,
                                             cublasStatus_t result, ebb_error *error);

#define CUDA_TRY(call)                                                                             \
    do {                                                                                           \
        const ebb_status tried = (call);                                                           \
        if (tried != EBB_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define CUDA_COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif

#include "plugins/cuda/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define TEXT(name) #name
#define EXPANDED_TEXT(name) TEXT(name)

#define BUILD_MAJOR (CUDA_VERSION / 1000)
#define LEAST_CAPABILITY (BUILD_MAJOR >= 13 ? 75 : 61)
#define LEAST_DRIVER_RELEASE (BUILD_MAJOR >= 13 ? 580 : 525)
#define LEAST_CUDNN 90800
#define FIRST_CUDNN_FROM_75 91100

typedef struct symbol {
    const char *name;
    size_t offset;
} symbol;

#define SYMBOL(name) {EXPANDED_TEXT(name), offsetof(cuda_calls, name)},

/* Returns the first name that the library lacks, or NULL. */
static const char *find_symbols(void *library, const symbol *symbols, size_t count,
                                cuda_calls *calls) {
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        memcpy((char *)calls + symbols[i].offset, (void *)&address, sizeof address);
        missing = missing || address ? missing : symbols[i].name;
    }
    return missing;
}

/* From the first of a list of folders that has it, or else from wherever the system looks. */
static void *open_library(const char *folders, const char *name) {
    for (const char *at = folders ? folders : ""; *(at += strspn(at, ", \t"));) {
        const char *folder = at;
        at += strcspn(at, ",");
        int length = (int)(at - folder);
        while (folder[length - 1] == ' ' || folder[length - 1] == '\t') {
            length--;
        }
        char path[PATH_MAX];
        void *library = snprintf(path, sizeof path, "%.*s/%s", length, folder, name) < PATH_MAX
                            ? dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)
                            : NULL;
        if (library) {
            return library;
        }
    }
    return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

static const char *loader_message(void) {
    return dlerror(); // NOLINT(concurrency-mt-unsafe): the C library keeps it per thread
}

static ebb_status check_symbols(const cuda_calls *calls, const char *library, const char *missing,
                                ebb_error *error) {
    return missing ? calls->host->fail(error, EBB_ERROR_UNAVAILABLE, "%s has no function %s",
                                       library, missing)
                   : EBB_OK;
}

ebb_status cuda_open_driver(cuda_calls *calls, ebb_error *error) {
    static const symbol symbols[] = {CUDA_DRIVER_CALLS(SYMBOL)};
    void *library = open_library(NULL, "libcuda.so.1");
    if (!library) {
        return calls->host->fail(error, EBB_ERROR_UNAVAILABLE,
                                 "NVIDIA's driver is not installed, or not visible here (%s)",
                                 loader_message());
    }
    const char *missing = find_symbols(library, symbols, CUDA_COUNT_OF(symbols), calls);
    dlclose(library);
    int version = 0;
    if (calls->cuDriverGetVersion && calls->cuDriverGetVersion(&version) == CUDA_SUCCESS &&
        version < BUILD_MAJOR * 1000) {
        return calls->host->fail(
            error, EBB_ERROR_UNAVAILABLE,
            "the driver supports CUDA %d.%d, but this build needs %d.0 (driver %d or later)%s",
            version / 1000, version % 1000 / 10, BUILD_MAJOR, LEAST_DRIVER_RELEASE,
            BUILD_MAJOR >= 13 ? "; a build with CUDA 12 needs driver 525" : "");
    }
    CUDA_TRY(check_symbols(calls, "NVIDIA's driver", missing, error));
    return CUDA_DRIVER(calls, error, cuInit, 0);
}

static ebb_status open_in_folders(cuda_calls *calls, const char *name, const symbol *symbols,
                                  size_t count, ebb_error *error) {
    void *library = open_library(calls->host->setting(calls->host, "library_dirs"), name);
    if (!library) {
        return calls->host->fail(error, EBB_ERROR_UNAVAILABLE,
                                 "%s; install it for CUDA %d, or name its folder in "
                                 "cuda.library_dirs",
                                 loader_message(), BUILD_MAJOR);
    }
    const char *missing = find_symbols(library, symbols, count, calls);
    dlclose(library);
    return check_symbols(calls, name, missing, error);
}

ebb_status cuda_open_cublas(cuda_calls *calls, ebb_error *error) {
    static const symbol symbols[] = {CUDA_CUBLAS_CALLS(SYMBOL)};
    return open_in_folders(calls, "libcublasLt.so." EXPANDED_TEXT(CUBLAS_VER_MAJOR), symbols,
                           CUDA_COUNT_OF(symbols), error);
}

ebb_status cuda_open_cudnn(cuda_calls *calls, ebb_error *error) {
    static const symbol symbols[] = {CUDA_CUDNN_CALLS(SYMBOL)};
    CUDA_TRY(open_in_folders(calls, "libcudnn.so.9", symbols, CUDA_COUNT_OF(symbols), error));
    const size_t version = calls->cudnnGetVersion();
    const size_t its_cuda = calls->cudnnGetCudartVersion() / 1000;
    if (version < LEAST_CUDNN || its_cuda != BUILD_MAJOR) {
        return calls->host->fail(
            error, EBB_ERROR_UNAVAILABLE,
            "cuDNN is version %zu.%zu for CUDA %zu, but this build needs 9.8 or "
            "later for CUDA %d",
            version / 10000, version % 10000 / 100, its_cuda, BUILD_MAJOR);
    }
    return EBB_OK;
}

ebb_status cuda_check_card(const cuda_calls *calls, const char *name, int capability,
                           ebb_error *error) {
    if (capability >= LEAST_CAPABILITY) {
        return EBB_OK;
    }
    return calls->host->fail(
        error, EBB_ERROR_UNAVAILABLE,
        "%s has compute capability %d.%d. A build with CUDA 13 needs 7.5 or "
        "later, and one with CUDA 12 and cuDNN 9.8 to 9.10 needs 6.1; this one "
        "has CUDA %d",
        name, capability / 10, capability % 10, BUILD_MAJOR);
}

ebb_status cuda_check_cudnn_for_card(const cuda_calls *calls, const char *name, int capability,
                                     ebb_error *error) {
    const size_t version = calls->cudnnGetVersion();
    if (capability >= 75 || version < FIRST_CUDNN_FROM_75) {
        return EBB_OK;
    }
    return calls->host->fail(error, EBB_ERROR_UNAVAILABLE,
                             "%s has compute capability %d.%d, which needs cuDNN 9.8 to 9.10, not "
                             "%zu.%zu",
                             name, capability / 10, capability % 10, version / 10000,
                             version % 10000 / 100);
}

static ebb_status report(const cuda_calls *calls, const char *name, bool is_memory,
                         const char *reason, int code, ebb_error *error) {
    return calls->host->fail(error, is_memory ? EBB_ERROR_MEMORY : EBB_ERROR_BACKEND,
                             "%s failed: %s (%d)", name, reason ? reason : "unknown error", code);
}

ebb_status cuda_driver_status(const cuda_calls *calls, const char *name, CUresult result,
                              ebb_error *error) {
    if (result == CUDA_SUCCESS) {
        return EBB_OK;
    }
    const char *reason = NULL;
    calls->cuGetErrorString(result, &reason);
    return report(calls, name, result == CUDA_ERROR_OUT_OF_MEMORY, reason, (int)result, error);
}

ebb_status cuda_cudnn_status(const cuda_calls *calls, const char *name, cudnnStatus_t result,
                             ebb_error *error) {
    if (result == CUDNN_STATUS_SUCCESS) {
        return EBB_OK;
    }
    const bool is_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                           result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return report(calls, name, is_memory, calls->cudnnGetErrorString(result), (int)result, error);
}

ebb_status cuda_cublas_status(const cuda_calls *calls, const char *name, cublasStatus_t result,
                              ebb_error *error) {
    return result == CUBLAS_STATUS_SUCCESS
               ? EBB_OK
               : report(calls, name, result == CUBLAS_STATUS_ALLOC_FAILED,
                        calls->cublasLtGetStatusString(result), (int)result, error);
}

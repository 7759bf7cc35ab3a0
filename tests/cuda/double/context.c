/* The driver's cards, contexts and modules. There is no function to reset or synchronise a context.
 */
#include <pthread.h>
#include <stdio.h>

#include "tests/cuda/double/inside.h"

#define FAT_BINARY_MAGIC 0xba55ed50U

static struct CUctx_st {
    pthread_mutex_t lock;
    int references;
    int card;
} primary = {PTHREAD_MUTEX_INITIALIZER, 0, -1};

static _Thread_local struct {
    int depth;
    CUstreamCaptureMode mode;
    bool is_capturing;
    bool restricts_others;
} thread;

static _Atomic int global_captures;

void require_context(void) {
    REQUIRE(thread.depth > 0);
}

void require_no_capture(void) {
    REQUIRE(!thread.is_capturing);
    REQUIRE(global_captures == 0 || thread.mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

/* Only the application may restrict other threads. The backend is known by its relaxed mode. */
void begin_capturing(CUstreamCaptureMode mode) {
    REQUIRE(!thread.is_capturing);
    thread.is_capturing = true;
    thread.restricts_others = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    REQUIRE(!thread.restricts_others || thread.mode != CU_STREAM_CAPTURE_MODE_RELAXED);
    global_captures += thread.restricts_others;
}

void end_capturing(void) {
    REQUIRE(thread.is_capturing);
    thread.is_capturing = false;
    global_captures -= thread.restricts_others;
}

int double_card_in_use(void) {
    return primary.references ? primary.card : -1;
}

CUresult cuInit(unsigned int Flags) {
    REQUIRE(Flags == 0);
    if (getenv("DOUBLE_LEAKS_AT_INIT")) {   // NOLINT(concurrency-mt-unsafe): nothing sets any
        void *volatile lost = malloc(4321); /* as the real one is reported to */
        (void)lost;
        lost = NULL;
        (void)lost; // NOLINT(clang-analyzer-unix.Malloc)
    }
    return FAILING() || double_the_machine()->cards == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = double_the_machine()->driver_version;
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
            : error == CUDA_ERROR_NO_DEVICE   ? "no CUDA-capable device is detected"
                                              : "planted failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = double_the_machine()->cards;
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < double_the_machine()->cards);
    *device = ordinal;
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, len, "Double %d", dev);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    const double_machine *machine = double_the_machine();
    REQUIRE(dev < machine->cards);
    *pi = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? machine->capability / 10
          : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? machine->capability % 10
          : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 8
          : attrib == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
              ? machine->has_virtual_memory
              : -1;
    REQUIRE(*pi >= 0);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    pthread_mutex_lock(&primary.lock);
    REQUIRE(primary.references == 0 || primary.card == dev); /* it models one card at a time */
    primary.references++;
    primary.card = dev;
    pthread_mutex_unlock(&primary.lock);
    *pctx = &primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    pthread_mutex_lock(&primary.lock);
    REQUIRE(primary.references > 0 && primary.card == dev);
    primary.references--;
    for (thing kind = 0; primary.references == 0 && kind < THING_COUNT; kind++) {
        if (live_things(kind)) {
            fprintf(stderr, "%lld things of kind %d are left\n", (long long)live_things(kind),
                    kind);
        }
        REQUIRE(live_things(kind) == 0 && thread.depth == 0 &&
                thread.mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
    }
    pthread_mutex_unlock(&primary.lock);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    REQUIRE(ctx == &primary);
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    thread.depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    REQUIRE(thread.depth-- > 0);
    *pctx = &primary;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = thread.depth ? &primary : NULL;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode before = thread.mode;
    thread.mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

void measure_memory(size_t *out_free_bytes, size_t *out_total_bytes) {
    const int64_t own_mebibytes = 100 + 8 * live_things(CUDNN_HANDLE) + live_things(EXECUTABLE);
    const uint64_t used = live_things(PHYSICAL_BYTE) + (own_mebibytes << 20);
    *out_total_bytes = double_the_machine()->memory_bytes;
    *out_free_bytes = used < *out_total_bytes ? *out_total_bytes - used : 0;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    measure_memory(free, total);
    return FAILING() || thread.depth == 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    require_context();
    REQUIRE(*(const uint32_t *)image == FAT_BINARY_MAGIC);
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    *module = make_thing(MODULE, 1);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    *hfunc = (CUfunction)find_kernel(name);
    REQUIRE(hmod && *hfunc);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    free_thing(MODULE, hmod);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

#include "tests/cuda/application.h"

#include <dlfcn.h>

#define TEXT(name) #name
#define FIND_CALL(name)                                                                            \
    memcpy((void *)&self->name, &(void *){dlsym(driver, TEXT(name))}, sizeof(void *));

bool application_start(application *self) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!driver) {
        return false;
    }
    APPLICATION_CALLS(FIND_CALL)
    dlclose(driver);
    return self->cuInit(0) == CUDA_SUCCESS &&
           self->cuDevicePrimaryCtxRetain(&self->context, 0) == CUDA_SUCCESS;
}

void application_end(const application *self) {
    self->cuDevicePrimaryCtxRelease(0);
}

uint64_t card_used_bytes(const application *self) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CUcontext popped = NULL;
    if (self->cuCtxPushCurrent(self->context) || self->cuMemGetInfo(&free_bytes, &total_bytes) ||
        self->cuCtxPopCurrent(&popped)) {
        abort(); /* cmocka's assertions belong to the main thread */
    }
    return total_bytes - free_bytes;
}

static void keep_the_cards(void *user, const ebb_account_info *account) {
    if (strcmp(account->kind, "device") == 0 && strcmp(account->name, "cuda") == 0) {
        *(ebb_memory_usage *)user = *account->usage;
    }
}

ebb_memory_usage card_usage(ebb_runtime *runtime) {
    ebb_memory_usage usage = {0};
    ebb_runtime_visit_memory(runtime, keep_the_cards, &usage);
    return usage;
}

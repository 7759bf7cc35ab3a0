#include "plugins/onednn/backend.h"

#include <dlfcn.h>
#include <limits.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdlib.h>

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_TBB
#error "A oneDNN built on TBB starts threads of its own: use an OpenMP or sequential build"
#endif

/* Weak, and linked to no library, so that they bind to the OpenMP runtime that oneDNN binds to,
 * whichever compiler built this file. They are NULL if oneDNN has none. */
extern int omp_get_max_threads(void) __attribute__((weak));
extern void omp_set_num_threads(int count) __attribute__((weak));

/* libgomp allocates as it loads and never frees, so unloading it would leak. It would go with the
 * plugin wherever oneDNN itself can be unmapped, as on Debian 13. */
static void keep_openmp_mapped(void) {
    const union {
        int (*function)(void);
        void *address;
    } openmp = {omp_get_max_threads};
    Dl_info library;
    if (openmp.function && dladdr(openmp.address, &library)) {
        void *handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        if (handle) {
            dlclose(handle);
        }
    }
}

int onednn_begin_serial(void) {
    int team_size = omp_get_max_threads ? omp_get_max_threads() : 1;
    if (team_size != 1) {
        omp_set_num_threads(1);
    }
    return team_size;
}

void onednn_end_serial(int team_size) {
    if (team_size != 1) {
        omp_set_num_threads(team_size);
    }
}

ebb_status onednn_fail(const ebb_host *host, dnnl_status_t status, const char *purpose,
                       ebb_error *error) {
    return host->fail(error, status == dnnl_out_of_memory ? EBB_ERROR_MEMORY : EBB_ERROR_BACKEND,
                      "oneDNN failed to %s: %s", purpose, dnnl_status2str(status));
}

void onednn_claim_cache(onednn_backend *backend) {
    int found = 0;
    if (dnnl_get_primitive_cache_capacity(&found) == dnnl_success &&
        found != backend->cache_capacity) {
        atomic_store(&backend->displaced_capacity, found);
        dnnl_set_primitive_cache_capacity(backend->cache_capacity);
    }
}

static ebb_status read_capacity(const ebb_host *host, int *out_capacity, ebb_error *error) {
    const char *text = host->setting(host, "primitive_cache");
    *out_capacity = 0;
    if (!text) {
        return EBB_OK;
    }
    char *end = NULL;
    long long entries = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || entries < 0 || entries > INT_MAX) {
        return host->fail(error, EBB_ERROR_SETTING,
                          "onednn.primitive_cache takes a number of entries, 0 or more, not '%s'",
                          text);
    }
    *out_capacity = (int)entries;
    return EBB_OK;
}

ebb_status onednn_backend_create(const ebb_host *host, onednn_backend **out_backend,
                                 ebb_error *error) {
    keep_openmp_mapped();
    int capacity = 0;
    ebb_status status = read_capacity(host, &capacity, error);
    if (status != EBB_OK) {
        return status;
    }
    onednn_backend *backend = host->allocator->allocate(host->allocator, sizeof *backend, error);
    if (!backend) {
        return EBB_ERROR_MEMORY;
    }
    dnnl_status_t made = dnnl_engine_create(&backend->engine, dnnl_cpu, 0);
    if (made != dnnl_success) {
        host->allocator->release(host->allocator, backend);
        return onednn_fail(host, made, "open its CPU engine", error);
    }
    backend->cache_capacity = capacity;
    atomic_init(&backend->displaced_capacity, -1);
    atomic_init(&backend->bfloat16, ONEDNN_NOT_ASKED);
    onednn_claim_cache(backend);
    *out_backend = backend;
    return EBB_OK;
}

void onednn_backend_destroy(const ebb_host *host, onednn_backend *backend) {
    int displaced = atomic_load(&backend->displaced_capacity);
    if (backend->cache_capacity > 0) {
        /* Passing through 0 is the only way to take this backend's primitives out of the cache. */
        dnnl_set_primitive_cache_capacity(0);
        displaced = displaced < 0 ? backend->cache_capacity : displaced;
    }
    if (displaced >= 0) {
        dnnl_set_primitive_cache_capacity(displaced);
    }
    dnnl_engine_destroy(backend->engine);
    host->allocator->release(host->allocator, backend);
}

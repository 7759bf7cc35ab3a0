/* The open plugin, and the two settings of oneDNN's that reach beyond it: the size of a thread's
 * OpenMP team, and the capacity of the process's primitive cache. */
#ifndef EBB_PLUGINS_ONEDNN_BACKEND_H
#define EBB_PLUGINS_ONEDNN_BACKEND_H

#include <oneapi/dnnl/dnnl.h>
#include <stdatomic.h>

#include "ebb/plugin.h"

enum { ONEDNN_NOT_ASKED, ONEDNN_PRESENT, ONEDNN_ABSENT };

typedef struct onednn_backend {
    dnnl_engine_t engine;
    int cache_capacity;            /* the "primitive_cache" setting */
    atomic_int displaced_capacity; /* what that replaced, or -1 if it has replaced nothing */
    atomic_int bfloat16;           /* whether oneDNN has code for it here: one of the above */
} onednn_backend;

ebb_status onednn_backend_create(const ebb_host *host, onednn_backend **out_backend,
                                 ebb_error *error);
void onednn_backend_destroy(const ebb_host *host, onednn_backend *backend);

/* Sets the cache's capacity if it is not the backend's. Call it before making primitives: another
 * runtime that closes puts back the capacity that it found. */
void onednn_claim_cache(onednn_backend *backend);

/* Between these two, oneDNN uses the calling thread alone. The first returns the thread's own
 * team size, for the second to give back. */
int onednn_begin_serial(void);
void onednn_end_serial(int team_size);

/* Reports a failed call, which was made in order to `purpose`. */
ebb_status onednn_fail(const ebb_host *host, dnnl_status_t status, const char *purpose,
                       ebb_error *error);

#endif

/* The runtime behind its handle. */
#ifndef EBB_API_RUNTIME_H
#define EBB_API_RUNTIME_H

#include "api/settings.h"
#include "core/engine.h"

/* A backend that was wanted when the runtime was created, and is not loaded. */
typedef struct ebb_absent_backend {
    const char *name;
    const char *path;
    const char *reason;
    struct ebb_absent_backend *next;
} ebb_absent_backend;

/* Apart from the engine and the count, nothing here changes after creation. */
struct ebb_runtime {
    _Atomic size_t
        references; /* the user's, and one for each model, session and tensor on a device */
    ebb_engine engine;
    ebb_settings settings;
    ebb_region region;
    const char *own_plugin_dir;
    ebb_absent_backend *absent;
};

#endif

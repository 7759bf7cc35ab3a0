/* One loaded plugin: its library, its host table and what it registered. */
#ifndef EBB_CORE_REGISTRY_PLUGIN_H
#define EBB_CORE_REGISTRY_PLUGIN_H

#include "core/base/log.h"
#include "core/graph/schema.h"
#include "core/memory/scope.h"

#define EBB_REFERENCE_BACKEND "ref"
#define EBB_MAX_PLUGIN_NAME 31

/* What the host table passes on, from the layers above. */
typedef struct ebb_plugin_services {
    ebb_tag tag;
    ebb_log log;
    void *threads;
    void (*parallel_for)(void *threads, int64_t count, ebb_task task, void *argument);
    const void *settings;
    const char *(*setting)(const void *settings, const char *plugin, const char *name);
    uint64_t (*device_limit)(const void *settings, const char *plugin);
    bool keep_mapped;
} ebb_plugin_services;

typedef struct ebb_registered_kernel {
    ebb_kernel definition;
    struct ebb_plugin *plugin;
    ebb_device *device; /* NULL for the host */
    struct ebb_registered_kernel *next;
} ebb_registered_kernel;

typedef struct ebb_registered_op {
    ebb_schema schema; /* first, so that a pointer to it is one to the op */
    ebb_op_definition definition;
    struct ebb_plugin *plugin;
    struct ebb_registered_op *next;
} ebb_registered_op;

typedef struct ebb_plugin {
    ebb_host host; /* first, so that a pointer to it is one to the plugin */
    const ebb_plugin_services *services;
    void *library;
    const char *path;
    ebb_plugin_descriptor descriptor;
    enum { EBB_PLUGIN_MAPPED, EBB_PLUGIN_OPENING, EBB_PLUGIN_OPEN } phase;
    void *state;
    ebb_account account;
    ebb_region region; /* for the lists below */
    ebb_scope scope;
    ebb_registered_kernel *kernels;
    ebb_registered_kernel *last_kernel;
    size_t kernel_count;
    ebb_registered_op *ops;
    ebb_device *devices;
    int origin; /* for whoever loads it: why */
} ebb_plugin;

/* Maps the library and checks its descriptor, but calls nothing else of it. Fails with
 * EBB_ERROR_UNAVAILABLE or EBB_ERROR_MEMORY. */
EBB_MUST_CHECK ebb_status ebb_plugin_map(const ebb_plugin_services *services, const char *path,
                                         ebb_plugin **out_plugin, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_plugin_open(ebb_plugin *plugin, ebb_error *error);
/* Closes it if it is open, and unmaps it. Returns the bytes that it leaked, now reclaimed. */
uint64_t ebb_plugin_destroy(ebb_plugin *plugin);

/* Its device of that name, or NULL. */
ebb_device *ebb_plugin_device(const ebb_plugin *plugin, const char *name);

/* Copies a struct that starts with its size, as the ABI's rules say: missing fields are zero. */
void ebb_copy_versioned(void *destination, size_t size, const void *source);

#endif

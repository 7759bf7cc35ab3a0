/* The parts of one runtime, put together. It shares nothing with any other. */
#ifndef EBB_CORE_ENGINE_H
#define EBB_CORE_ENGINE_H

#include "core/registry/registry.h"
#include "core/schedule/scheduler.h"

typedef struct ebb_engine_config {
    ebb_scheduler_config scheduler;
    uint64_t host_limit;    /* 0 for none, or EBB_DEFAULT_LIMIT */
    uint64_t first_failure; /* as in ebb_ledger */
    uint64_t last_failure;
    ebb_plugin_services services; /* but for its tag and threads, which the engine supplies */
} ebb_engine_config;

typedef struct ebb_engine {
    ebb_ledger ledger;
    ebb_device host;
    ebb_tag tag; /* for the runtime's own records */
    ebb_plugin_services services;
    ebb_registry registry;
    ebb_scheduler scheduler;
    _Atomic uint64_t leaked_bytes; /* by plugins that have been closed */
} ebb_engine;

/* The engine points into itself, so it must not move afterwards. */
void ebb_engine_init(ebb_engine *engine, const ebb_engine_config *config);
/* Closes every plugin. No model may be left. The ledger can still be used. */
void ebb_engine_shut_down(ebb_engine *engine);

EBB_MUST_CHECK ebb_status ebb_engine_unload(ebb_engine *engine, const char *name, ebb_error *error);

/* What the ledger holds, and what plugins leaked. */
uint64_t ebb_engine_bytes_left(const ebb_engine *engine);

#endif

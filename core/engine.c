#include "core/engine.h"

void ebb_engine_init(ebb_engine *engine, const ebb_engine_config *config) {
    *engine = (ebb_engine){
        .ledger = {.first_failure = config->first_failure, .last_failure = config->last_failure},
        .host = {.definition = ebb_host_device()},
        .tag = {.ledger = &engine->ledger, .device = &engine->host.account},
        .services = config->services,
    };
    ebb_device_set_limit(&engine->host, config->host_limit);
    engine->services.tag = engine->tag;
    engine->services.threads = &engine->scheduler;
    engine->services.parallel_for = ebb_scheduler_parallel_for;
    ebb_registry_init(&engine->registry);
    ebb_scheduler_init(&engine->scheduler, engine->tag, &engine->host, &config->scheduler);
}

static void close_plugin(ebb_engine *engine, ebb_plugin *plugin) {
    ebb_scheduler_forget(&engine->scheduler, plugin);
    atomic_fetch_add(&engine->leaked_bytes, ebb_plugin_destroy(plugin));
}

void ebb_engine_shut_down(ebb_engine *engine) {
    ebb_plugin_list *plugins = &engine->registry.plugins;
    while (plugins->count) {
        close_plugin(engine, plugins->at[--plugins->count]);
    }
    ebb_scheduler_destroy(&engine->scheduler);
    ebb_registry_destroy(&engine->registry);
}

ebb_status ebb_engine_unload(ebb_engine *engine, const char *name, ebb_error *error) {
    if (strcmp(name, EBB_REFERENCE_BACKEND) == 0) {
        return EBB_FAIL(error, EBB_ERROR_IN_USE,
                        "backend '%s' is the last fallback, and stays until the runtime ends",
                        name);
    }
    ebb_plugin *plugin = NULL;
    EBB_TRY(ebb_registry_remove(&engine->registry, name, &plugin, error));
    close_plugin(engine, plugin);
    return EBB_OK;
}

uint64_t ebb_engine_bytes_left(const ebb_engine *engine) {
    return engine->ledger.total.current + engine->leaked_bytes;
}

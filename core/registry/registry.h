/* A runtime's plugins, and who holds each. Thread-safe. */
#ifndef EBB_CORE_REGISTRY_REGISTRY_H
#define EBB_CORE_REGISTRY_REGISTRY_H

#include "core/registry/plugin.h"

#define EBB_MAX_PLUGINS 32

typedef struct ebb_plugin_list {
    ebb_plugin *at[EBB_MAX_PLUGINS];
    size_t count;
} ebb_plugin_list;

/* A claim on plugins, which cannot be unloaded while it lasts. */
typedef struct ebb_hold {
    const char *holder; /* for messages */
    ebb_plugin_list plugins;
    struct ebb_hold *next;
} ebb_hold;

typedef struct ebb_registry {
    pthread_mutex_t lock;
    ebb_plugin_list plugins; /* in the order they were loaded */
    ebb_hold *holds;
} ebb_registry;

/* The one of that name, or NULL. */
ebb_plugin *ebb_plugin_list_find(const ebb_plugin_list *list, const char *name);

void ebb_registry_init(ebb_registry *registry);
/* It must be empty. */
void ebb_registry_destroy(ebb_registry *registry);

/* Opens a mapped plugin and keeps it. It is destroyed instead if that fails, or if the same
 * library is here already, which is no error. */
EBB_MUST_CHECK ebb_status ebb_registry_add(ebb_registry *registry, ebb_plugin *plugin,
                                           ebb_error *error);
/* Takes a plugin out, for the caller to destroy, unless it is held. */
EBB_MUST_CHECK ebb_status ebb_registry_remove(ebb_registry *registry, const char *name,
                                              ebb_plugin **out_plugin, ebb_error *error);

/* Holds every plugin that is loaded now. `hold` and `holder` must last until it is let go. */
void ebb_registry_hold(ebb_registry *registry, ebb_hold *hold, const char *holder);
/* Goes on holding only `kept`. */
void ebb_registry_narrow(ebb_registry *registry, ebb_hold *hold, const ebb_plugin_list *kept);
void ebb_registry_let_go(ebb_registry *registry, ebb_hold *hold);

#endif

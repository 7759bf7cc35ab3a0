/* A runtime's plugins, and who holds each. Thread-safe. */
#ifndef EBB_CORE_REGISTRY_REGISTRY_H
#define EBB_CORE_REGISTRY_REGISTRY_H

#include "core/graph/graph.h"
#include "core/registry/plugin.h"

#define EBB_MAX_PLUGINS 32

typedef struct ebb_plugin_list {
    ebb_plugin *at[EBB_MAX_PLUGINS];
    size_t count;
} ebb_plugin_list;

/* A claim on plugins, which cannot be unloaded while it lasts. */
typedef struct ebb_hold {
    const char *holder;         /* for messages */
    const ebb_account *account; /* the holder's, if it is a model */
    uint64_t id;
    ebb_plugin_list plugins;
    struct ebb_hold *next;
} ebb_hold;

typedef struct ebb_registry {
    pthread_mutex_t lock;
    ebb_plugin_list plugins; /* in the order they were loaded */
    _Atomic uint64_t additions;
    ebb_hold *holds;
    uint64_t last_id; /* of a model */
} ebb_registry;

/* The one of that name, or NULL. */
ebb_plugin *ebb_plugin_list_find(const ebb_plugin_list *list, const char *name);
/* These add what the list lacks: a plugin, or those that a placed node's op and kernel are from. */
void ebb_plugin_list_add(ebb_plugin_list *list, ebb_plugin *plugin);
void ebb_plugin_list_add_for_node(ebb_plugin_list *list, const ebb_node *node);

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
void ebb_registry_hold(ebb_registry *registry, ebb_hold *hold, const char *holder,
                       const ebb_account *account);
/* From now on holds just `kept`, which someone must hold during the call. */
void ebb_registry_narrow(ebb_registry *registry, ebb_hold *hold, const ebb_plugin_list *kept);
void ebb_registry_let_go(ebb_registry *registry, ebb_hold *hold);

/* Visits the account of each plugin's devices, each plugin and each model, under the lock. */
typedef void (*ebb_registry_visitor)(void *context, const char *kind, const char *name, uint64_t id,
                                     const ebb_account *account);
void ebb_registry_visit_accounts(ebb_registry *registry, ebb_registry_visitor visit, void *context);

#endif

#include "core/registry/registry.h"

ebb_plugin *ebb_plugin_list_find(const ebb_plugin_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->at[i]->descriptor.name, name) == 0) {
            return list->at[i];
        }
    }
    return NULL;
}

void ebb_plugin_list_add(ebb_plugin_list *list, ebb_plugin *plugin) {
    if (!ebb_plugin_list_find(list, plugin->descriptor.name)) {
        list->at[list->count++] = plugin;
    }
}

void ebb_plugin_list_add_for_node(ebb_plugin_list *list, const ebb_node *node) {
    if (node->kernel) {
        ebb_plugin_list_add(list, node->kernel->plugin);
    }
    if (ebb_node_has(node, EBB_SCHEMA_FROM_PLUGIN)) {
        ebb_plugin_list_add(list, ((const ebb_registered_op *)node->schema)->plugin);
    }
}

void ebb_registry_init(ebb_registry *registry) {
    *registry = (ebb_registry){.holds = NULL};
    pthread_mutex_init(&registry->lock, NULL);
}

void ebb_registry_destroy(ebb_registry *registry) {
    pthread_mutex_destroy(&registry->lock);
}

static ebb_status add_locked(ebb_plugin_list *plugins, ebb_plugin *plugin, ebb_error *error) {
    const ebb_plugin *namesake = ebb_plugin_list_find(plugins, plugin->descriptor.name);
    if (namesake && namesake->library == plugin->library) {
        return EBB_OK;
    }
    if (namesake) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE,
                        "plugin '%s' is named '%s', as is '%s', which is already loaded",
                        plugin->path, plugin->descriptor.name, namesake->path);
    }
    if (plugins->count == EBB_MAX_PLUGINS) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "a runtime holds at most %d plugins",
                        EBB_MAX_PLUGINS);
    }
    EBB_TRY(ebb_plugin_open(plugin, error));
    plugins->at[plugins->count++] = plugin;
    return EBB_OK;
}

ebb_status ebb_registry_add(ebb_registry *registry, ebb_plugin *plugin, ebb_error *error) {
    pthread_mutex_lock(&registry->lock);
    const ebb_status status = add_locked(&registry->plugins, plugin, error);
    const bool kept = plugin->phase == EBB_PLUGIN_OPEN;
    registry->additions += kept;
    pthread_mutex_unlock(&registry->lock);
    if (!kept) {
        ebb_plugin_destroy(plugin);
    }
    return status;
}

static ebb_status check_not_held(const ebb_registry *registry, const char *name, ebb_error *error) {
    ebb_status status = EBB_OK;
    for (const ebb_hold *hold = registry->holds; hold; hold = hold->next) {
        if (!ebb_plugin_list_find(&hold->plugins, name)) {
            continue;
        }
        if (status == EBB_OK) {
            status =
                EBB_FAIL(error, EBB_ERROR_IN_USE, "backend '%s' is in use; first release", name);
        } else {
            ebb_error_append(error, ",");
        }
        ebb_error_append(error, " '%s'", hold->holder);
    }
    return status;
}

ebb_status ebb_registry_remove(ebb_registry *registry, const char *name, ebb_plugin **out_plugin,
                               ebb_error *error) {
    pthread_mutex_lock(&registry->lock);
    ebb_plugin_list *plugins = &registry->plugins;
    ebb_plugin *plugin = ebb_plugin_list_find(plugins, name);
    const ebb_status status =
        plugin ? check_not_held(registry, name, error)
               : EBB_FAIL(error, EBB_ERROR_ARGUMENT, "no backend named '%s' is loaded", name);
    *out_plugin = status == EBB_OK ? plugin : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < plugins->count; i++) {
        if (plugins->at[i] != *out_plugin) {
            plugins->at[kept++] = plugins->at[i];
        }
    }
    plugins->count = kept;
    pthread_mutex_unlock(&registry->lock);
    return status;
}

void ebb_registry_hold(ebb_registry *registry, ebb_hold *hold, const char *holder,
                       const ebb_account *account) {
    pthread_mutex_lock(&registry->lock);
    *hold = (ebb_hold){.holder = holder,
                       .account = account,
                       .id = account ? ++registry->last_id : 0,
                       .plugins = registry->plugins,
                       .next = registry->holds};
    registry->holds = hold;
    pthread_mutex_unlock(&registry->lock);
}

void ebb_registry_narrow(ebb_registry *registry, ebb_hold *hold, const ebb_plugin_list *kept) {
    pthread_mutex_lock(&registry->lock);
    hold->plugins = *kept;
    pthread_mutex_unlock(&registry->lock);
}

void ebb_registry_let_go(ebb_registry *registry, ebb_hold *hold) {
    pthread_mutex_lock(&registry->lock);
    ebb_hold **link = &registry->holds;
    while (*link != hold) {
        link = &(*link)->next;
    }
    *link = hold->next;
    pthread_mutex_unlock(&registry->lock);
}

void ebb_registry_visit_accounts(ebb_registry *registry, ebb_registry_visitor visit,
                                 void *context) {
    pthread_mutex_lock(&registry->lock);
    const ebb_plugin_list *plugins = &registry->plugins;
    for (size_t i = 0; i < plugins->count; i++) {
        for (const ebb_device *device = plugins->at[i]->devices; device; device = device->next) {
            visit(context, "device", device->definition.name, 0, &device->account);
        }
    }
    for (size_t i = 0; i < plugins->count; i++) {
        visit(context, "backend", plugins->at[i]->descriptor.name, 0, &plugins->at[i]->account);
    }
    for (const ebb_hold *hold = registry->holds; hold; hold = hold->next) {
        if (hold->account) {
            visit(context, "model", hold->holder, hold->id, hold->account);
        }
    }
    pthread_mutex_unlock(&registry->lock);
}

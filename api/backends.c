#include "api/backends.h"

#include <stdio.h>

#include "api/entry.h"
#include "api/plugin_files.h"
#include "api/values.h"

static const ebb_absent_backend *find_absent(const ebb_runtime *runtime, const char *name) {
    const ebb_absent_backend *absent = runtime->absent;
    while (absent && strcmp(absent->name, name) != 0) {
        absent = absent->next;
    }
    return absent;
}

static ebb_status note_absent(ebb_runtime *runtime, const char *name, const char *path,
                              const char *reason, ebb_error *error) {
    ebb_region *region = &runtime->region;
    if (find_absent(runtime, name)) {
        return EBB_OK;
    }
    ebb_absent_backend *absent = ebb_region_allocate(region, 1, sizeof *absent, error);
    if (!absent || !(absent->name = ebb_region_string(region, name, error)) ||
        !(absent->path = ebb_region_string(region, path, error)) ||
        !(absent->reason = ebb_region_string(region, reason, error))) {
        return EBB_ERROR_MEMORY;
    }
    absent->next = runtime->absent;
    runtime->absent = absent;
    return EBB_OK;
}

static void offer_file(void *nearest, const char *name, const char *path) {
    (void)path;
    ebb_nearest_offer(nearest, name);
}

/* Suggests the nearest name among `loaded` and the plugin folders, and whatever `nearest` has. */
static void suggest_backend(const ebb_runtime *runtime, const ebb_plugin_list *loaded,
                            ebb_nearest *nearest, ebb_error *error) {
    for (size_t i = 0; loaded && i < loaded->count; i++) {
        ebb_nearest_offer(nearest, loaded->at[i]->descriptor.name);
    }
    ebb_plugin_files_visit(runtime, offer_file, nearest);
    ebb_nearest_suggest(nearest, error);
}

/* A backend may be disabled before it is opened. For a file, only its descriptor tells its name. */
static ebb_status skip_disabled(ebb_runtime *runtime, const char *name, const char *path,
                                int origin, ebb_error *error) {
    return origin == EBB_ORIGIN_CALL
               ? EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "backend '%s' is disabled by %s.enabled",
                          name, name)
               : note_absent(runtime, name, path, "disabled", error);
}

static ebb_status check_plugin(const ebb_runtime *runtime, const ebb_plugin *plugin,
                               const char *expected_name, ebb_error *error) {
    const char *name = plugin->descriptor.name;
    if (ebb_is_library_section(name) || (expected_name && strcmp(name, expected_name) != 0)) {
        return EBB_FAIL(
            error, EBB_ERROR_UNAVAILABLE, "plugin '%s' calls itself '%s', which %s", plugin->path,
            name, ebb_is_library_section(name) ? "is reserved" : "its file's name does not say");
    }
    return ebb_settings_check_for_plugin(&runtime->settings, &plugin->descriptor, error);
}

static ebb_status load_file(ebb_runtime *runtime, const char *path, const char *expected_name,
                            int origin, ebb_error *error) {
    ebb_plugin *plugin = NULL;
    EBB_TRY(ebb_plugin_map(&runtime->engine.services, path, &plugin, error));
    plugin->origin = origin;
    ebb_status status = check_plugin(runtime, plugin, expected_name, error);
    if (status == EBB_OK && ebb_backend_is_enabled(&runtime->settings, plugin->descriptor.name)) {
        return ebb_registry_add(&runtime->engine.registry, plugin, error);
    }
    if (status == EBB_OK) {
        status = skip_disabled(runtime, plugin->descriptor.name, path, origin, error);
    }
    ebb_plugin_destroy(plugin);
    return status;
}

static ebb_status load_named(ebb_runtime *runtime, const char *name, int origin, ebb_error *error) {
    char path[PATH_MAX];
    const bool found = ebb_plugin_files_find(runtime, name, path);
    const bool is_own =
        ebb_items_position(EBB_DEFAULT_BACKENDS "," EBB_REFERENCE_BACKEND, name) >= 0;
    if ((found || is_own) && !ebb_backend_is_enabled(&runtime->settings, name)) {
        return skip_disabled(runtime, name, found ? path : "", origin, error);
    }
    if (found) {
        return load_file(runtime, path, name, origin, error);
    }
    if (is_own) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE,
                        "backend '%s' was not built: it is not in '%s'", name,
                        runtime->own_plugin_dir);
    }
    const bool from_call = origin == EBB_ORIGIN_CALL;
    ebb_error_set(error, from_call ? EBB_ERROR_UNAVAILABLE : EBB_ERROR_SETTING,
                  "unknown backend '%.160s'", name);
    suggest_backend(runtime, from_call ? NULL : &runtime->engine.registry.plugins,
                    &(ebb_nearest){.wanted = name}, error);
    return error->status;
}

typedef struct backend_request {
    ebb_runtime *runtime;
    const char *name_or_path;
} backend_request;

static ebb_status attempt_load(void *argument, ebb_ticket *ticket, ebb_error *error) {
    (void)ticket;
    const backend_request *self = argument;
    return strchr(self->name_or_path, '/')
               ? load_file(self->runtime, self->name_or_path, NULL, EBB_ORIGIN_CALL, error)
               : load_named(self->runtime, self->name_or_path, EBB_ORIGIN_CALL, error);
}

ebb_status ebb_runtime_load_backend(ebb_runtime *runtime, const char *name_or_path,
                                    ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(name_or_path, error);
    return ebb_scheduler_take_turn(&runtime->engine.scheduler, &(ebb_patience){0}, attempt_load,
                                   &(backend_request){runtime, name_or_path}, error);
}

/* A default that is missing or broken is left out, since the user did not ask for it. */
static ebb_status load_default(ebb_runtime *runtime, const char *name, ebb_error *error) {
    const ebb_status status = load_named(runtime, name, EBB_ORIGIN_NAME, error);
    if (status != EBB_ERROR_UNAVAILABLE) {
        return status;
    }
    char path[PATH_MAX];
    const bool built = ebb_plugin_files_find(runtime, name, path);
    const ebb_error cause = *error;
    ebb_log_write(&runtime->engine.services.log, built ? EBB_LOG_WARNING : EBB_LOG_INFO,
                  "going on without '%s': %s", name, cause.message);
    return note_absent(runtime, name, built ? path : "", cause.message, error);
}

/* Until creation ends no other thread sees the runtime, so its plugins are read without the lock.
 */
static bool was_tried(const ebb_runtime *runtime, const char *name) {
    return ebb_plugin_list_find(&runtime->engine.registry.plugins, name) ||
           find_absent(runtime, name);
}

static ebb_status check_sections(const ebb_runtime *runtime, const ebb_plugin_list *loaded,
                                 const ebb_settings *settings, ebb_error *error) {
    for (const ebb_setting *given = settings ? settings->first : NULL; given; given = given->next) {
        const char *section = given->section;
        char path[PATH_MAX];
        if (ebb_is_library_section(section) || ebb_plugin_list_find(loaded, section) ||
            find_absent(runtime, section) || ebb_plugin_files_find(runtime, section, path) ||
            ebb_items_position(EBB_DEFAULT_BACKENDS, section) >= 0) {
            continue;
        }
        ebb_nearest nearest = {.wanted = section};
        ebb_offer_library_sections(&nearest);
        ebb_error_set(error, EBB_ERROR_SETTING,
                      "unknown setting '%s.%s': no section or backend is named '%s'", section,
                      given->name, section);
        suggest_backend(runtime, loaded, &nearest, error);
        return EBB_ERROR_SETTING;
    }
    return EBB_OK;
}

static void warn_of_needless_disabling(const ebb_runtime *runtime) {
    for (const ebb_setting *given = runtime->settings.first; given; given = given->next) {
        if (strcmp(given->name, "enabled") == 0 && !was_tried(runtime, given->section) &&
            !ebb_backend_is_enabled(&runtime->settings, given->section)) {
            ebb_log_write(&runtime->engine.services.log, EBB_LOG_WARNING,
                          "disabling '%s' changes nothing: it is not among the backends in use, "
                          "and would have held no node",
                          given->section);
        }
    }
}

ebb_status ebb_backends_load(ebb_runtime *runtime, ebb_error *error) {
    const ebb_settings *settings = &runtime->settings;
    EBB_TRY(ebb_plugin_files_init(runtime, error));
    for (ebb_items files = {.rest = ebb_settings_text(settings, "runtime", "plugins")};
         ebb_items_next(&files);) {
        char path[PATH_MAX + 2]; /* without a '/' the loader would search its own folders */
        snprintf(path, sizeof path, "%s%s", strchr(files.item, '/') ? "" : "./", files.item);
        EBB_TRY(load_file(runtime, path, NULL, EBB_ORIGIN_PLUGINS_SETTING, error));
    }
    const char *listed = ebb_backends_listed(settings);
    for (ebb_items names = {.rest = listed ? listed : EBB_DEFAULT_BACKENDS};
         ebb_items_next(&names);) {
        if (!was_tried(runtime, names.item)) {
            EBB_TRY(listed ? load_named(runtime, names.item, EBB_ORIGIN_NAME, error)
                           : load_default(runtime, names.item, error));
        }
    }
    if (!was_tried(runtime, EBB_REFERENCE_BACKEND)) {
        EBB_TRY(load_named(runtime, EBB_REFERENCE_BACKEND, EBB_ORIGIN_NAME, error));
    }
    EBB_TRY(check_sections(runtime, &runtime->engine.registry.plugins, settings, error));
    warn_of_needless_disabling(runtime);
    return EBB_OK;
}

ebb_status ebb_backends_order(const ebb_runtime *runtime, const ebb_settings *overrides,
                              const ebb_plugin_list *loaded, ebb_plugin_list *out_order,
                              ebb_error *error) {
    for (ebb_items names = {.rest = ebb_backends_listed(overrides)}; ebb_items_next(&names);) {
        if (!ebb_plugin_list_find(loaded, names.item)) {
            return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "backend '%.160s' is not loaded",
                            names.item);
        }
    }
    EBB_TRY(check_sections(runtime, loaded, overrides, error));
    ebb_backends_sort(runtime, overrides, loaded, out_order);
    return EBB_OK;
}

typedef struct listing {
    const ebb_runtime *runtime;
    const ebb_plugin_list *loaded;
    ebb_backend_visitor visit;
    void *user;
} listing;

static void list_file(void *context, const char *name, const char *path) {
    const listing *self = context;
    if (!ebb_plugin_list_find(self->loaded, name) && !find_absent(self->runtime, name)) {
        const char *reason =
            ebb_backend_is_enabled(&self->runtime->settings, name) ? "not asked for" : "disabled";
        self->visit(self->user, &(ebb_backend_info){name, path, "", reason, 0});
    }
}

void ebb_runtime_visit_backends(ebb_runtime *runtime, ebb_backend_visitor visit, void *user) {
    ebb_hold hold;
    ebb_plugin_list order;
    ebb_registry_hold(&runtime->engine.registry, &hold, "a listing of the backends", NULL);
    ebb_backends_sort(runtime, NULL, &hold.plugins, &order);
    for (size_t i = 0; i < order.count; i++) {
        const ebb_plugin *plugin = order.at[i];
        visit(user,
              &(ebb_backend_info){plugin->descriptor.name, plugin->path,
                                  plugin->descriptor.description, NULL, plugin->kernel_count});
    }
    for (const ebb_absent_backend *absent = runtime->absent; absent; absent = absent->next) {
        if (!ebb_plugin_list_find(&order, absent->name)) {
            visit(user, &(ebb_backend_info){absent->name, absent->path, "", absent->reason, 0});
        }
    }
    ebb_plugin_files_visit(runtime, list_file, &(listing){runtime, &order, visit, user});
    ebb_registry_let_go(&runtime->engine.registry, &hold);
}

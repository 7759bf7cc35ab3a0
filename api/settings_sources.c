/* Settings from an INI file and from the environment. */
#include <stdlib.h>

#include "api/entry.h"
#include "api/settings.h"
#include "api/settings_file.h"

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && value[0] ? value : NULL;
}

static ebb_status read_environment(ebb_settings *settings, const char *path, ebb_error *error) {
    static const char *const variables[][2] = {{"EBB_BACKENDS", "runtime.backends"},
                                               {"EBB_MEMORY_LIMIT", "memory.limit"}};
    path = path ? path : variable("EBB_CONFIG");
    if (path) {
        EBB_TRY(ebb_settings_add_file(settings, path, error));
    }
    for (size_t i = 0; i < EBB_COUNT_OF(variables); i++) {
        const char *value = variable(variables[i][0]);
        if (value && ebb_settings_set(settings, variables[i][1], value, error) != EBB_OK) {
            ebb_error_prefix(error, "%s", variables[i][0]);
            return error->status;
        }
    }
    return EBB_OK;
}

/* Applies all that `read` finds, or nothing. */
static ebb_status apply(ebb_status (*read)(ebb_settings *, const char *, ebb_error *),
                        ebb_settings *settings, const char *path, ebb_error *error) {
    ebb_settings found = {.tag = settings->tag};
    const ebb_status status = read(&found, path, error);
    if (status == EBB_OK) {
        ebb_settings_take(settings, &found);
    }
    ebb_settings_clear(&found);
    return status;
}

ebb_status ebb_settings_read_file(ebb_settings *settings, const char *path, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(settings, error);
    EBB_REQUIRE(path, error);
    return apply(ebb_settings_add_file, settings, path, error);
}

ebb_status ebb_settings_read_environment(ebb_settings *settings, const char *path,
                                         ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(settings, error);
    return apply(read_environment, settings, path, error);
}

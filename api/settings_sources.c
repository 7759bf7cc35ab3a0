/* Settings from an INI file and from the environment. */
#include <errno.h>
#include <fcntl.h>
#include <iniparser.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/entry.h"
#include "api/settings.h"

/* iniparser does not say why a file cannot be read, and takes a folder, or UTF-16, for empty. */
static ebb_status check_file(const char *path, ebb_error *error) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    unsigned char first = 0;
    const bool readable = file >= 0 && (pread(file, &first, 1, 0) >= 0 || errno == ESPIPE);
    const int cause = errno;
    if (file >= 0) {
        close(file);
    }
    if (!readable) {
        return EBB_FAIL(error, EBB_ERROR_SETTING, "%s", ebb_errno_text(cause).text);
    }
    if (first == 0xef || first >= 0xfe) {
        return EBB_FAIL(error, EBB_ERROR_SETTING,
                        "it starts with a byte-order mark; save it as UTF-8 without one");
    }
    return EBB_OK;
}

static ebb_status read_file(ebb_settings *settings, const char *path, ebb_error *error) {
    EBB_TRY(check_file(path, error));
    dictionary *entries = iniparser_load(path);
    if (!entries) {
        return EBB_FAIL(error, EBB_ERROR_SETTING,
                        "not an INI file: each line must be a [section], a key = value, a comment "
                        "or empty, and at most 1000 bytes long");
    }
    ebb_status status = EBB_OK;
    for (size_t i = 0; i < (size_t)entries->size && status == EBB_OK; i++) {
        char *key = entries->key[i]; /* "section:name"; a section's own entry has no value */
        char *colon = key && entries->val[i] ? strchr(key, ':') : NULL;
        if (colon && colon == key) {
            status = EBB_FAIL(error, EBB_ERROR_SETTING,
                              "'%.160s' comes before any section, such as [runtime]", key + 1);
        } else if (colon) {
            *colon = '.';
            status = ebb_settings_set(settings, key, entries->val[i], error);
        }
    }
    iniparser_freedict(entries);
    return status;
}

static ebb_status read_named_file(ebb_settings *settings, const char *path, ebb_error *error) {
    const ebb_status status = read_file(settings, path, error);
    if (status != EBB_OK) {
        ebb_error_prefix(error, "settings file '%s'", path);
    }
    return status;
}

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && value[0] ? value : NULL;
}

static ebb_status read_environment(ebb_settings *settings, const char *path, ebb_error *error) {
    static const char *const variables[][2] = {{"EBB_BACKENDS", "runtime.backends"},
                                               {"EBB_MEMORY_LIMIT", "memory.limit"}};
    path = path ? path : variable("EBB_CONFIG");
    if (path) {
        EBB_TRY(read_named_file(settings, path, error));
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
    return apply(read_named_file, settings, path, error);
}

ebb_status ebb_settings_read_environment(ebb_settings *settings, const char *path,
                                         ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(settings, error);
    return apply(read_environment, settings, path, error);
}

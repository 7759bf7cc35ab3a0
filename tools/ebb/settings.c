#include "tools/ebb/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONFIG, VERBOSE };

static const flag flags[] = {
    [CONFIG] = {"--config", "FILE", .help = "read settings from an INI file, such as ebb.ini"},
    [VERBOSE] = {"--verbose", .help = "say what the library does, on standard error"},
    {"--backends", "A,B", "backends in order of preference; ref always closes the list",
     .effect = SETS_KEY, .key = "runtime.backends"},
    {"--disable-backend", "NAME", "never open this backend (repeatable)",
     .effect = DISABLES_BACKEND, .key = "enabled"},
    {"--plugin", "FILE", "load this plugin as well (repeatable)", .effect = LISTS_PATH,
     .key = "runtime.plugins"},
    {"--plugin-dir", "DIR", "look for backends in this folder as well (repeatable)",
     .effect = LISTS_PATH, .key = "runtime.plugin_dirs"},
    {"--threads", "N", "threads to compute with", .effect = SETS_KEY, .key = "runtime.threads"},
    {"--precision", "P", "fp32, tf32, bf16 or fp16", .effect = SETS_KEY,
     .key = "runtime.precision"},
    {"--memory-limit", "SIZE", "the most memory to use on each device, such as 256M",
     .effect = SETS_KEY, .key = "memory.limit"},
    {"--workspace-limit", "SIZE", "the most scratch memory for any one kernel", .effect = SETS_KEY,
     .key = "memory.workspace_limit"},
    {"--release-after", "TIME", "give back pages unused for this long: 1s (default), 0 or never",
     .effect = SETS_KEY, .key = "memory.release_after"},
    {"--disable-pass", "NAME", "skip a pass that 'ebb passes' lists (repeatable)",
     .effect = LISTS_NAMES, .key = "passes.disable"},
    {"--no-passes", NULL, "skip every optional pass", .effect = LISTS_NAMES,
     .key = "passes.disable", .implied = "all"},
    {"--set", "KEY=VALUE", "any setting, such as runtime.threads=2 (repeatable)",
     .effect = SETS_ANY_KEY},
};

const flag_group settings_flags = {"Settings", flags, COUNT_OF(flags)};

bool settings_are_verbose(const command_line *line) {
    return flag_given(line, &flags[VERBOSE]);
}

static void log_everything(void *user, ebb_log_level level, const char *message) {
    (void)user;
    print_message(level == EBB_LOG_WARNING ? "warning" : "info", "%s", message);
}

static void log_warnings(void *user, ebb_log_level level, const char *message) {
    if (level == EBB_LOG_WARNING) {
        log_everything(user, level, message);
    }
}

/* Sets the key of `last` to the values of all its flags so far, with commas between. */
static ebb_status set_list(ebb_settings *settings, const command_line *line, const given_flag *last,
                           ebb_error *error) {
    size_t capacity = 1;
    for (const given_flag *given = line->given; given <= last; given++) {
        capacity += given->value ? strlen(given->value) + 1 : 0;
    }
    char *list = calloc(capacity, 1);
    if (!list) {
        return OUT_OF_MEMORY(error);
    }
    char *end = list;
    for (const given_flag *given = line->given; given <= last; given++) {
        if (given->value && given->flag->key && strcmp(given->flag->key, last->flag->key) == 0) {
            end = stpcpy(stpcpy(end, end > list ? "," : ""), given->value);
        }
    }
    const ebb_status status = ebb_settings_set(settings, last->flag->key, list, error);
    free(list);
    return status;
}

static ebb_status apply(ebb_settings *settings, const command_line *line, const given_flag *given,
                        ebb_error *error) {
    const char *value = given->value;
    phrase key = {0};
    switch (given->flag->effect) {
    case SETS_NOTHING:
        break;
    case SETS_KEY:
        return ebb_settings_set(settings, given->flag->key, value, error);
    case LISTS_NAMES:
        return set_list(settings, line, given, error);
    case LISTS_PATH:
        if (strchr(value, ',')) {
            return FAIL(error, EBB_ERROR_ARGUMENT,
                        "the path '%s' has a comma, which separates the paths in %s; rename it, "
                        "or repeat the flag to give several",
                        value, given->flag->key);
        }
        return set_list(settings, line, given, error);
    case SETS_ANY_KEY:
        if (!strchr(value, '=')) {
            return FAIL(error, EBB_ERROR_ARGUMENT, "'%s' is not of the form KEY=VALUE", value);
        }
        phrase_add(&key, "%.*s", (int)strcspn(value, "="), value);
        return ebb_settings_set(settings, key.text, strchr(value, '=') + 1, error);
    case DISABLES_BACKEND:
        phrase_add(&key, "%s.%s", value, given->flag->key);
        return ebb_settings_set(settings, key.text, "no", error);
    }
    return EBB_OK;
}

ebb_status settings_fill(ebb_settings *settings, const command_line *line, ebb_error *error) {
    const bool verbose = flag_given(line, &flags[VERBOSE]);
    ebb_settings_set_logger(settings, verbose ? log_everything : log_warnings, NULL);
    TRY(ebb_settings_read_environment(settings, flag_text(line, &flags[CONFIG]), error));
    for (size_t i = 0; i < line->count; i++) {
        const ebb_status status = apply(settings, line, &line->given[i], error);
        if (status != EBB_OK) {
            error_prefix(error, "%s", line->given[i].flag->name);
            return status;
        }
    }
    return EBB_OK;
}

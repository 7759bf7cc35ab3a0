#include "api/settings.h"

#include <stdio.h>

#include "api/entry.h"
#include "api/values.h"
#include "core/passes/passes.h"
#include "core/registry/plugin.h"
#include "core/schedule/workers.h"

#define LONGEST_KEY 127
#define LONGEST_VALUE 65535

static bool parse_threads(const char *text, uint64_t *out_count) {
    return ebb_parse_count(text, out_count) && *out_count <= EBB_MAX_THREADS;
}

#define A_LIMIT "a size such as 256M or 1.5G, or none"
#define A_SWITCH "yes or no"

static const struct key {
    const char *section; /* NULL: any backend's name */
    const char *name;
    bool per_model;
    bool holds_names;                                  /* and so is kept in lower case */
    bool (*parse)(const char *text, uint64_t *number); /* NULL for text and lists */
    const char *form;
} keys[] = {
    {"runtime", "backends", .per_model = true, .holds_names = true},
    {"runtime", "plugins", .per_model = false},
    {"runtime", "plugin_dirs", .per_model = false},
    {"runtime", "threads", .parse = parse_threads,
     "a number up to 1024, or 0 for one for each CPU"},
    {"runtime", "precision", true, .parse = ebb_parse_precision, "fp32, tf32, bf16 or fp16"},
    {"runtime", "seed", true, .parse = ebb_parse_count, "a whole number"},
    {"runtime", "replay", true, .parse = ebb_parse_switch, A_SWITCH},
    {"memory", "limit", .parse = ebb_parse_limit, A_LIMIT},
    {"memory", "workspace_limit", true, .parse = ebb_parse_limit, A_LIMIT},
    {"memory", "release_after", .parse = ebb_parse_duration,
     "a time such as 1s or 250ms, 0, or never"},
    {"memory", "cache_limit", .parse = ebb_parse_size, "a size such as 16M"},
    {"passes", "disable", .per_model = true, .holds_names = true},
    {"model", "name", .per_model = true},
    {"model", "memory_limit", true, .parse = ebb_parse_limit, A_LIMIT},
    {"model", "data_dir", .per_model = true},
    {"model", "weights", .per_model = true},
    {"model", "device_inputs", .per_model = true},
    {"model", "device_outputs", .per_model = true},
    {"debug", "keep_plugins_mapped", .parse = ebb_parse_switch, A_SWITCH},
    {"debug", "fail_allocation", .parse = ebb_parse_count, "a whole number"},
    {"debug", "keep_failing", .parse = ebb_parse_switch, A_SWITCH},
    {NULL, "enabled", true, .parse = ebb_parse_switch, A_SWITCH},
    {NULL, "memory_limit", .parse = ebb_parse_limit, A_LIMIT},
};

bool ebb_is_library_section(const char *section) {
    for (size_t i = 0; i < EBB_COUNT_OF(keys); i++) {
        if (keys[i].section && strcmp(keys[i].section, section) == 0) {
            return true;
        }
    }
    return false;
}

void ebb_offer_library_sections(ebb_nearest *nearest) {
    for (size_t i = 0; i < EBB_COUNT_OF(keys); i++) {
        if (keys[i].section) {
            ebb_nearest_offer(nearest, keys[i].section);
        }
    }
}

static const struct key *find_key(const char *section, const char *name) {
    for (size_t i = 0; i < EBB_COUNT_OF(keys); i++) {
        if (strcmp(keys[i].name, name) == 0 &&
            (keys[i].section ? strcmp(keys[i].section, section) == 0
                             : !ebb_is_library_section(section))) {
            return &keys[i];
        }
    }
    return NULL;
}

static void offer_key(ebb_nearest *nearest, const char *section, const char *name) {
    ebb_text key;
    snprintf(key.text, sizeof key.text, "%s.%s", section, name);
    ebb_nearest_offer(nearest, key.text);
}

/* Suggests the nearest of the library's keys, and of the plugin's if there is one. */
static ebb_status refuse_key(const char *key, const ebb_plugin_descriptor *plugin,
                             ebb_error *error) {
    ebb_nearest nearest = {.wanted = key};
    for (size_t i = 0; i < EBB_COUNT_OF(keys); i++) {
        if (keys[i].section || plugin) {
            offer_key(&nearest, keys[i].section ? keys[i].section : plugin->name, keys[i].name);
        }
    }
    for (const char *const *name = plugin ? plugin->settings : NULL; name && *name; name++) {
        offer_key(&nearest, plugin->name, *name);
    }
    ebb_error_set(error, EBB_ERROR_SETTING, "unknown setting '%.160s'", key);
    ebb_nearest_suggest(&nearest, error);
    return EBB_ERROR_SETTING;
}

/* `*out_mask` has a bit for each pass that the list names. */
static ebb_status parse_passes(const char *text, uint64_t *out_mask, ebb_error *error) {
    *out_mask = 0;
    for (ebb_items list = {.rest = text}; ebb_items_next(&list);) {
        ebb_nearest nearest = {.wanted = list.item};
        uint64_t named = strcmp(list.item, "all") == 0 ? UINT64_MAX : 0;
        for (size_t i = 0; ebb_pass_get(i); i++) {
            named |= (uint64_t)(strcmp(list.item, ebb_pass_get(i)->info.name) == 0) << i;
            ebb_nearest_offer(&nearest, ebb_pass_get(i)->info.name);
        }
        if (!named) {
            ebb_error_set(error, EBB_ERROR_SETTING, "unknown pass '%.160s'", list.item);
            ebb_nearest_suggest(&nearest, error);
            return EBB_ERROR_SETTING;
        }
        *out_mask |= named;
    }
    return EBB_OK;
}

static void lower(char *text) {
    for (; *text; text++) {
        *text = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
    }
}

static ebb_status check(ebb_setting *setting, const char *typed_key, ebb_error *error) {
    const struct key *key = find_key(setting->section, setting->name);
    if (!key) {
        return ebb_is_library_section(setting->section) ? refuse_key(typed_key, NULL, error)
                                                        : EBB_OK;
    }
    uint64_t number = 0;
    if (key->holds_names) {
        lower((char *)setting->value);
    }
    if (key->parse && !key->parse(setting->value, &number)) {
        return EBB_FAIL(error, EBB_ERROR_SETTING, "%s.%s is '%.160s', but must be %s",
                        setting->section, setting->name, setting->value, key->form);
    }
    if (key == find_key(EBB_REFERENCE_BACKEND, "enabled") && !number &&
        strcmp(setting->section, EBB_REFERENCE_BACKEND) == 0) {
        return EBB_FAIL(error, EBB_ERROR_SETTING,
                        "backend '%s' is the last fallback, and cannot be disabled",
                        setting->section);
    }
    return key == find_key("passes", "disable") ? parse_passes(setting->value, &number, error)
                                                : EBB_OK;
}

/* Lower-cases the key. NULL means EBB_ERROR_MEMORY. */
static ebb_setting *create_setting(ebb_tag tag, const char *section, size_t section_length,
                                   const char *name, const char *value, ebb_error *error) {
    value += strspn(value, " \t\r\n");
    size_t length = strlen(value);
    while (length && strchr(" \t\r\n", value[length - 1])) {
        length--;
    }
    const size_t name_bytes = strlen(name) + 1;
    ebb_setting *setting = ebb_allocate_zeroed(
        tag, 1, sizeof *setting + section_length + name_bytes + length + 2, error);
    if (setting) {
        char *name_copy = memcpy(setting->section + section_length + 1, name, name_bytes);
        lower(memcpy(setting->section, section, section_length));
        lower(name_copy);
        setting->name = name_copy;
        char *value_copy = name_copy + name_bytes;
        snprintf(value_copy, length + 1, "%s", value);
        setting->value = value_copy;
    }
    return setting;
}

static bool has_key(const ebb_setting *setting, const char *section, const char *name) {
    return strcmp(setting->section, section) == 0 && strcmp(setting->name, name) == 0;
}

static ebb_setting **find_link(ebb_settings *settings, const char *section, const char *name) {
    ebb_setting **link = &settings->first;
    while (*link && !has_key(*link, section, name)) {
        link = &(*link)->next;
    }
    return link;
}

void ebb_settings_remove(ebb_settings *settings, const char *section, const char *name) {
    ebb_setting **link = find_link(settings, section, name);
    ebb_setting *removed = *link;
    *link = removed ? removed->next : NULL;
    ebb_free(removed);
}

static void put(ebb_settings *settings, ebb_setting *setting) {
    ebb_setting **link = find_link(settings, setting->section, setting->name);
    setting->next = *link ? (*link)->next : NULL;
    ebb_free(*link);
    *link = setting;
}

ebb_status ebb_settings_set(ebb_settings *settings, const char *key, const char *value,
                            ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(settings, error);
    EBB_REQUIRE(key, error);
    EBB_REQUIRE(value, error);
    const char *dot = strchr(key, '.');
    if (!dot || dot == key || !dot[1] || strlen(key) > LONGEST_KEY) {
        return refuse_key(key, NULL, error);
    }
    if (strlen(value) > LONGEST_VALUE) {
        return EBB_FAIL(error, EBB_ERROR_SETTING, "the value of %s is longer than %d bytes", key,
                        LONGEST_VALUE);
    }
    ebb_setting *setting =
        create_setting(settings->tag, key, (size_t)(dot - key), dot + 1, value, error);
    if (!setting) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status = check(setting, key, error);
    if (status == EBB_OK) {
        put(settings, setting);
    } else {
        ebb_free(setting);
    }
    return status;
}

const char *ebb_settings_get(const ebb_settings *settings, const char *key) {
    char section[LONGEST_KEY + 1];
    const bool fits = key && snprintf(section, sizeof section, "%s", key) <= LONGEST_KEY;
    char *dot = fits ? strchr(section, '.') : NULL;
    if (!dot) {
        return NULL;
    }
    lower(section);
    *dot = '\0';
    return ebb_settings_text(settings, section, dot + 1);
}

ebb_status ebb_settings_merge(ebb_settings *settings, const ebb_settings *source,
                              ebb_error *error) {
    for (const ebb_setting *given = source ? source->first : NULL; given; given = given->next) {
        ebb_setting *copy = create_setting(settings->tag, given->section, strlen(given->section),
                                           given->name, given->value, error);
        if (!copy) {
            return EBB_ERROR_MEMORY;
        }
        put(settings, copy);
    }
    return EBB_OK;
}

void ebb_settings_take(ebb_settings *settings, ebb_settings *source) {
    while (source->first) {
        ebb_setting *setting = source->first;
        source->first = setting->next;
        put(settings, setting);
    }
}

void ebb_settings_clear(ebb_settings *settings) {
    while (settings->first) {
        ebb_setting *setting = settings->first;
        settings->first = setting->next;
        ebb_free(setting);
    }
}

ebb_status ebb_settings_create(ebb_settings **out_settings, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_settings, error);
    *out_settings = ebb_allocate_zeroed((ebb_tag){0}, 1, sizeof(ebb_settings), error);
    return *out_settings ? EBB_OK : EBB_ERROR_MEMORY;
}

void ebb_settings_release(ebb_settings *settings) {
    if (settings) {
        ebb_settings_clear(settings);
        ebb_free(settings);
    }
}

void ebb_settings_set_logger(ebb_settings *settings, ebb_logger logger, void *user) {
    settings->log = (ebb_log){logger, user};
}

const char *ebb_settings_text(const ebb_settings *settings, const char *section, const char *name) {
    const ebb_setting *setting = settings ? settings->first : NULL;
    while (setting && !has_key(setting, section, name)) {
        setting = setting->next;
    }
    return setting ? setting->value : NULL;
}

uint64_t ebb_settings_number(const ebb_settings *settings, const char *section, const char *name,
                             uint64_t fallback) {
    const char *text = ebb_settings_text(settings, section, name);
    const struct key *key = find_key(section, name);
    uint64_t number = 0;
    return text && key && key->parse(text, &number) ? number : fallback;
}

uint64_t ebb_settings_disabled_passes(const ebb_settings *settings) {
    uint64_t mask = 0;
    ebb_error unused;
    parse_passes(ebb_settings_text(settings, "passes", "disable"), &mask, &unused);
    return mask;
}

ebb_status ebb_settings_check_for_model(const ebb_settings *settings, ebb_error *error) {
    for (const ebb_setting *given = settings ? settings->first : NULL; given; given = given->next) {
        const struct key *key = find_key(given->section, given->name);
        if (!key || !key->per_model) {
            return EBB_FAIL(error, EBB_ERROR_SETTING,
                            "%s.%s cannot be set for one model; give it to the runtime",
                            given->section, given->name);
        }
    }
    return EBB_OK;
}

ebb_status ebb_settings_check_for_plugin(const ebb_settings *settings,
                                         const ebb_plugin_descriptor *plugin, ebb_error *error) {
    for (const ebb_setting *given = settings->first; given; given = given->next) {
        bool known =
            strcmp(given->section, plugin->name) != 0 || find_key(given->section, given->name);
        for (const char *const *name = plugin->settings; name && *name; name++) {
            known |= strcmp(*name, given->name) == 0;
        }
        if (!known) {
            ebb_text key;
            snprintf(key.text, sizeof key.text, "%s.%s", given->section, given->name);
            return refuse_key(key.text, plugin, error);
        }
    }
    return EBB_OK;
}

/* Settings inside the library. Values are kept as text, and were checked when they were set. */
#ifndef EBB_API_SETTINGS_H
#define EBB_API_SETTINGS_H

#include "core/base/log.h"
#include "core/base/text.h"
#include "core/memory/gate.h"
#include "ebb/ebb.h"

typedef struct ebb_setting {
    struct ebb_setting *next;
    const char *name; /* these two point into `section` */
    const char *value;
    char section[];
} ebb_setting;

struct ebb_settings {
    ebb_tag tag;
    ebb_setting *first;
    ebb_log log;
    /* A runtime keeps "memory.limit" here and not as text, so that naming a limit takes none of it,
     * and the least limit of a plan made without one is enough. */
    uint64_t limit;
};

/* Adds all of `source`, which may be NULL, over what is there. */
EBB_MUST_CHECK ebb_status ebb_settings_merge(ebb_settings *settings, const ebb_settings *source,
                                             ebb_error *error);
/* The same, but cannot fail, and leaves `source` empty. */
void ebb_settings_take(ebb_settings *settings, ebb_settings *source);
void ebb_settings_clear(ebb_settings *settings);
void ebb_settings_remove(ebb_settings *settings, const char *section, const char *name);

/* The text, or NULL if it is not set. `settings` may be NULL. */
const char *ebb_settings_text(const ebb_settings *settings, const char *section, const char *name);
/* A count, size, limit, switch or choice that the library itself defines. */
uint64_t ebb_settings_number(const ebb_settings *settings, const char *section, const char *name,
                             uint64_t fallback);
/* Bit i is set if pass i is switched off. */
uint64_t ebb_settings_disabled_passes(const ebb_settings *settings);

/* Whether a section is the library's, and not a backend's name. */
bool ebb_is_library_section(const char *section);
void ebb_offer_library_sections(ebb_nearest *nearest);

/* Fails if a key of `settings` cannot differ from one model to another. */
EBB_MUST_CHECK ebb_status ebb_settings_check_for_model(const ebb_settings *settings,
                                                       ebb_error *error);
/* Fails if a key under the plugin's name is neither one of its own nor one that all backends have.
 */
EBB_MUST_CHECK ebb_status ebb_settings_check_for_plugin(const ebb_settings *settings,
                                                        const ebb_plugin_descriptor *plugin,
                                                        ebb_error *error);

#endif

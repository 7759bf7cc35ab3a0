/* Which of a runtime's backends a model asks, and in which order. */
#ifndef EBB_API_BACKEND_ORDER_H
#define EBB_API_BACKEND_ORDER_H

#include "api/runtime.h"

/* Ebb's own CPU backends, fastest first. Those that were built are the default. */
#define EBB_DEFAULT_BACKENDS "simd,onednn"

/* Why a plugin was loaded. */
enum { EBB_ORIGIN_NAME, EBB_ORIGIN_PLUGINS_SETTING, EBB_ORIGIN_CALL };

/* NULL if the settings leave it to the default. */
static inline const char *ebb_backends_listed(const ebb_settings *settings) {
    return ebb_settings_text(settings, "runtime", "backends");
}

static inline bool ebb_backend_is_enabled(const ebb_settings *settings, const char *name) {
    return ebb_settings_number(settings, name, "enabled", true);
}

/* Those of `loaded` that a model uses, best first. `overrides` are its own settings, or NULL. */
void ebb_backends_sort(const ebb_runtime *runtime, const ebb_settings *overrides,
                       const ebb_plugin_list *loaded, ebb_plugin_list *out_order);

/* The same with no overrides, in the form that an eager session calls. */
void ebb_backends_usual_order(const void *runtime, const ebb_plugin_list *loaded,
                              ebb_plugin_list *out_order);

#endif

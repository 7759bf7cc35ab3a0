#include "api/backend_order.h"

#include "api/values.h"

/* Only onednn computes in bfloat16, so it goes first where the user allows that. */
#define DEFAULT_BACKENDS_FOR_BF16 "onednn,simd"

static const char *default_order(const ebb_runtime *runtime, const ebb_settings *overrides) {
    const uint64_t inherited =
        ebb_settings_number(&runtime->settings, "runtime", "precision", EBB_PRECISION_FP32);
    return ebb_settings_number(overrides, "runtime", "precision", inherited) == EBB_PRECISION_BF16
               ? DEFAULT_BACKENDS_FOR_BF16
               : EBB_DEFAULT_BACKENDS;
}

/* Lower is better. `sequence` counts the plugins loaded before it. */
static int64_t rank_of(const ebb_plugin *plugin, int64_t sequence, const char *listed,
                       const char *defaults) {
    const int64_t tier = INT32_MAX;
    const int position = ebb_items_position(listed, plugin->descriptor.name);
    if (position >= 0) {
        return tier + position;
    }
    if (strcmp(plugin->descriptor.name, EBB_REFERENCE_BACKEND) == 0) {
        return 3 * tier;
    }
    if (plugin->origin == EBB_ORIGIN_CALL) {
        return -1 - sequence;
    }
    if (listed) {
        return 2 * tier + sequence;
    }
    return plugin->origin == EBB_ORIGIN_PLUGINS_SETTING
               ? sequence
               : tier + ebb_items_position(defaults, plugin->descriptor.name);
}

void ebb_backends_sort(const ebb_runtime *runtime, const ebb_settings *overrides,
                       const ebb_plugin_list *loaded, ebb_plugin_list *out_order) {
    const char *own_list = ebb_backends_listed(overrides);
    const char *listed = own_list ? own_list : ebb_backends_listed(&runtime->settings);
    const char *defaults = default_order(runtime, overrides);
    int64_t ranks[EBB_MAX_PLUGINS];
    out_order->count = 0;
    for (size_t i = 0; i < loaded->count; i++) {
        const char *name = loaded->at[i]->descriptor.name;
        if (!ebb_backend_is_enabled(overrides, name) ||
            (own_list && ebb_items_position(own_list, name) < 0 &&
             strcmp(name, EBB_REFERENCE_BACKEND) != 0)) {
            continue;
        }
        const int64_t rank = rank_of(loaded->at[i], (int64_t)i, listed, defaults);
        size_t at = out_order->count++;
        for (; at > 0 && ranks[at - 1] > rank; at--) {
            ranks[at] = ranks[at - 1];
            out_order->at[at] = out_order->at[at - 1];
        }
        ranks[at] = rank;
        out_order->at[at] = loaded->at[i];
    }
}

void ebb_backends_usual_order(const void *runtime, const ebb_plugin_list *loaded,
                              ebb_plugin_list *out_order) {
    ebb_backends_sort(runtime, NULL, loaded, out_order);
}

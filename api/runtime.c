#include "api/runtime.h"

#include "api/backends.h"
#include "api/entry.h"
#include "core/base/system.h"
#include "core/passes/passes.h"

/* Enough for the primitives of several convolutional models at one shape each. */
#define DEFAULT_CACHE_BYTES ((uint64_t)16 << 20)

#define DEFAULT_RELEASE_NANOSECONDS 1000000000U

const char *ebb_version(void) {
    return EBB_VERSION;
}

const ebb_pass_info *ebb_pass_at(size_t index) {
    return ebb_pass_get(index) ? &ebb_pass_get(index)->info : NULL;
}

static const char *plugin_setting(const void *settings, const char *plugin, const char *name) {
    return ebb_settings_text(settings, plugin, name);
}

static uint64_t device_limit(const void *settings, const char *plugin) {
    const ebb_settings *kept = settings;
    return ebb_settings_number(kept, plugin, "memory_limit", kept->limit);
}

static ebb_engine_config configure(const ebb_settings *given, const ebb_settings *kept) {
    uint64_t threads = ebb_settings_number(given, "runtime", "threads", 0);
    threads = threads ? threads : ebb_usable_cpus();
    const uint64_t failure = ebb_settings_number(given, "debug", "fail_allocation", 0);
    return (ebb_engine_config){
        .scheduler = {.threads = threads < EBB_MAX_THREADS ? (uint32_t)threads : EBB_MAX_THREADS,
                      .state_cache_bytes =
                          ebb_settings_number(given, "memory", "cache_limit", DEFAULT_CACHE_BYTES),
                      .release_after = ebb_settings_number(given, "memory", "release_after",
                                                           DEFAULT_RELEASE_NANOSECONDS)},
        .host_limit = ebb_settings_number(given, "memory", "limit", EBB_DEFAULT_LIMIT),
        .first_failure = failure,
        .last_failure =
            ebb_settings_number(given, "debug", "keep_failing", 0) ? UINT64_MAX : failure,
        .services = {.log = given ? given->log : (ebb_log){0},
                     .settings = kept,
                     .setting = plugin_setting,
                     .device_limit = device_limit,
                     .keep_mapped = ebb_settings_number(given, "debug", "keep_plugins_mapped", 0)},
    };
}

ebb_status ebb_runtime_create(const ebb_settings *settings, ebb_runtime **out_runtime,
                              ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_runtime, error);
    /* The one block outside the ledger, since the ledger is in it. */
    ebb_runtime *runtime = *out_runtime =
        ebb_allocate_zeroed((ebb_tag){0}, 1, sizeof *runtime, error);
    if (!runtime) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_engine_config config = configure(settings, &runtime->settings);
    ebb_engine_init(&runtime->engine, &config);
    runtime->references = 1;
    runtime->settings.tag = runtime->region.tag = runtime->engine.tag;
    ebb_status status = ebb_settings_merge(&runtime->settings, settings, error);
    runtime->settings.limit = config.host_limit;
    ebb_settings_remove(&runtime->settings, "memory", "limit");
    if (status == EBB_OK) {
        status = ebb_backends_load(runtime, error);
    }
    if (status != EBB_OK) {
        ebb_runtime_release(runtime);
        *out_runtime = NULL;
    }
    return status;
}

uint64_t ebb_runtime_release(ebb_runtime *runtime) {
    if (!runtime) {
        return 0;
    }
    /* Read first: once this reference is gone, another thread may free the runtime. */
    uint64_t left = ebb_engine_bytes_left(&runtime->engine);
    if (atomic_fetch_sub(&runtime->references, 1) == 1) {
        ebb_engine_shut_down(&runtime->engine);
        ebb_settings_clear(&runtime->settings);
        ebb_region_free(&runtime->region);
        left = ebb_engine_bytes_left(&runtime->engine);
        ebb_free(runtime);
    }
    return left;
}

ebb_status ebb_runtime_unload_backend(ebb_runtime *runtime, const char *name, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(name, error);
    return ebb_engine_unload(&runtime->engine, name, error);
}

/* Loading and releasing models. */
#include "api/model.h"

#include "api/backends.h"
#include "api/entry.h"
#include "formats/onnx/onnx.h"

typedef struct model_source {
    const char *path; /* or NULL, for bytes */
    const void *bytes;
    size_t size;
} model_source;

static void warn_of_idle_plugins(const ebb_model *model, const ebb_plugin_list *order) {
    for (size_t i = 0; i < order->count; i++) {
        const char *name = order->at[i]->descriptor.name;
        if (order->at[i]->origin == EBB_ORIGIN_PLUGINS_SETTING &&
            !ebb_plugin_list_find(&model->network.backends, name)) {
            ebb_log_write(&model->runtime->engine.services.log, EBB_LOG_WARNING,
                          "plugin '%s' takes no node of '%s'", name, model->name);
        }
    }
}

/* `settings` are the runtime's with the model's `overrides` on top. */
static ebb_status build(ebb_model *model, const model_source *source, const ebb_settings *settings,
                        const ebb_settings *overrides, ebb_error *error) {
    ebb_network *network = &model->network;
    ebb_plugin_list order;
    EBB_TRY(ebb_backends_order(model->runtime, overrides, &network->hold.plugins, &order, error));
    EBB_TRY(ebb_network_use_backends(network, &order, error));
    network->context.workspace_limit =
        ebb_settings_number(settings, "memory", "workspace_limit", 0);
    network->module.precision =
        (int32_t)ebb_settings_number(settings, "runtime", "precision", EBB_PRECISION_FP32);
    EBB_TRY(source->path
                ? ebb_onnx_import_file(&network->module, source->path, error)
                : ebb_onnx_import_bytes(&network->module, source->bytes, source->size,
                                        ebb_settings_text(settings, "model", "data_dir"), error));
    EBB_TRY(ebb_network_compile(network, ebb_settings_disabled_passes(settings), error));
    warn_of_idle_plugins(model, &order);
    ebb_network_let_go_of_the_rest(network);
    return ebb_model_describe(model, error);
}

static ebb_status load(ebb_runtime *runtime, const model_source *source,
                       const ebb_settings *overrides, ebb_model **out_model, ebb_error *error) {
    EBB_TRY(ebb_settings_check_for_model(overrides, error));
    const char *name = source->path ? source->path : "model from memory";
    ebb_model *model =
        ebb_allocate_zeroed(runtime->engine.tag, 1, sizeof *model + strlen(name) + 1, error);
    if (!model) {
        return EBB_ERROR_MEMORY;
    }
    atomic_fetch_add(&runtime->references, 1);
    model->runtime = runtime;
    ebb_network_init(&model->network, &runtime->engine,
                     memcpy(model->name, name, strlen(name) + 1));

    ebb_settings settings = {.tag = runtime->engine.tag};
    ebb_status status = ebb_settings_merge(&settings, &runtime->settings, error);
    status = status == EBB_OK ? ebb_settings_merge(&settings, overrides, error) : status;
    status = status == EBB_OK ? build(model, source, &settings, overrides, error) : status;
    ebb_settings_clear(&settings);
    if (status == EBB_OK) {
        *out_model = model;
    } else {
        ebb_error_prefix(error, "%s", name);
        ebb_model_release(model);
    }
    return status;
}

ebb_status ebb_model_load(ebb_runtime *runtime, const char *path, const ebb_settings *settings,
                          ebb_model **out_model, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_model, error);
    *out_model = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(path, error);
    return load(runtime, &(model_source){.path = path}, settings, out_model, error);
}

ebb_status ebb_model_load_bytes(ebb_runtime *runtime, const void *bytes, size_t size,
                                const ebb_settings *settings, ebb_model **out_model,
                                ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_model, error);
    *out_model = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(bytes, error);
    return load(runtime, &(model_source){NULL, bytes, size}, settings, out_model, error);
}

void ebb_model_release(ebb_model *model) {
    if (model) {
        ebb_runtime *runtime = model->runtime;
        ebb_network_destroy(&model->network);
        ebb_free(model);
        ebb_runtime_release(runtime);
    }
}

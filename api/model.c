/* Loading and releasing models. */
#include "api/model.h"

#include "api/backends.h"
#include "api/entry.h"
#include "api/values.h"
#include "formats/import.h"

typedef struct load_request {
    ebb_runtime *runtime;
    ebb_model_source source;
    const ebb_settings *overrides;
    ebb_settings settings; /* the runtime's, with the overrides on top */
    const char *name;
    ebb_model **out_model;
} load_request;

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

static ebb_device *first_device(const ebb_plugin_list *order) {
    for (size_t i = 0; i < order->count; i++) {
        if (order->at[i]->devices) {
            return order->at[i]->devices;
        }
    }
    return NULL;
}

/* Puts the ports that the setting model.`key` lists on the device. */
static ebb_status place_ports(const ebb_settings *settings, const char *key, ebb_port *ports,
                              uint32_t count, ebb_device *device, ebb_error *error) {
    for (ebb_items names = {.rest = ebb_settings_text(settings, "model", key)};
         ebb_items_next(&names);) {
        if (!device) {
            return EBB_FAIL(error, EBB_ERROR_SETTING,
                            "model.%s is set, but none of the model's backends has a device", key);
        }
        const bool is_all = strcmp(names.item, "all") == 0;
        bool found = is_all;
        for (uint32_t i = 0; i < count; i++) {
            if (is_all || strcmp(ports[i].name, names.item) == 0) {
                ports[i].device = device;
                found = true;
            }
        }
        if (!found) {
            ebb_nearest nearest = {.wanted = names.item};
            for (uint32_t i = 0; i < count; i++) {
                ebb_nearest_offer(&nearest, ports[i].name);
            }
            ebb_error_set(error, EBB_ERROR_SETTING, "model.%s: the model has no '%.160s'", key,
                          names.item);
            ebb_nearest_suggest(&nearest, error);
            return EBB_ERROR_SETTING;
        }
    }
    return EBB_OK;
}

static ebb_status build(ebb_model *model, const load_request *request, ebb_error *error) {
    const ebb_settings *settings = &request->settings;
    ebb_network *network = &model->network;
    ebb_plugin_list order;
    EBB_TRY(ebb_backends_order(model->runtime, request->overrides, &network->hold.plugins, &order,
                               error));
    EBB_TRY(ebb_network_use_backends(network, &order, error));
    network->context.workspace_limit =
        ebb_settings_number(settings, "memory", "workspace_limit", 0);
    network->context.replays = ebb_settings_number(settings, "runtime", "replay", true);
    network->module.precision =
        (int32_t)ebb_settings_number(settings, "runtime", "precision", EBB_PRECISION_FP32);
    network->dice.seeded = ebb_settings_text(settings, "runtime", "seed") != NULL;
    network->dice.seed = ebb_settings_number(settings, "runtime", "seed", 0);
    EBB_TRY(ebb_import_model(&network->module, &request->source, error));
    const ebb_module *module = &network->module;
    EBB_TRY(place_ports(settings, "device_inputs", module->inputs, module->main->input_count,
                        first_device(&order), error));
    EBB_TRY(place_ports(settings, "device_outputs", module->outputs,
                        module->main->result->input_count, first_device(&order), error));
    EBB_TRY(ebb_network_compile(network, ebb_settings_disabled_passes(settings), error));
    warn_of_idle_plugins(model, &order);
    ebb_network_let_go_of_the_rest(network);
    EBB_TRY(ebb_model_describe(model, error));
    /* Weights that went on to a device hide the host's peak in the model's account. The host's own
     * may be from before this load, which errs on the safe side. */
    const ebb_account *account = network->program.device_count > 1
                                     ? &model->runtime->engine.host.account
                                     : &network->account;
    const uint64_t current = account->current;
    const uint64_t peak = account->peak;
    network->load_excess_bytes = peak > current ? peak - current : 0;
    return EBB_OK;
}

static ebb_status attempt(void *argument, ebb_ticket *ticket, ebb_error *error) {
    (void)ticket;
    const load_request *request = argument;
    ebb_runtime *runtime = request->runtime;
    const size_t name_bytes = strlen(request->name) + 1;
    ebb_model *model =
        ebb_allocate_zeroed(runtime->engine.tag, 1, sizeof *model + name_bytes, error);
    if (!model) {
        return EBB_ERROR_MEMORY;
    }
    atomic_fetch_add(&runtime->references, 1);
    model->runtime = runtime;
    ebb_network_init(&model->network, &runtime->engine,
                     memcpy(model->name, request->name, name_bytes),
                     ebb_settings_number(&request->settings, "model", "memory_limit", 0));
    const ebb_status status = build(model, request, error);
    if (status == EBB_OK) {
        *request->out_model = model;
    } else {
        ebb_model_release(model);
    }
    return status;
}

/* A load takes its turn for memory as a run does. */
static ebb_status load(load_request *request, ebb_error *error) {
    ebb_runtime *runtime = request->runtime;
    EBB_TRY(ebb_settings_check_for_model(request->overrides, error));
    ebb_status status = ebb_settings_merge(&request->settings, &runtime->settings, error);
    status = status == EBB_OK ? ebb_settings_merge(&request->settings, request->overrides, error)
                              : status;
    request->source.weights_path = ebb_settings_text(&request->settings, "model", "weights");
    request->source.data_dir = ebb_settings_text(&request->settings, "model", "data_dir");
    const char *source = request->source.path ? request->source.path : "model from memory";
    const char *name = ebb_settings_text(&request->settings, "model", "name");
    request->name = name ? name : source;
    if (status == EBB_OK) {
        status = ebb_scheduler_take_turn(&runtime->engine.scheduler, &(ebb_patience){0}, attempt,
                                         request, error);
    }
    if (status != EBB_OK) {
        ebb_error_prefix(error, "%s", source);
    }
    ebb_settings_clear(&request->settings);
    return status;
}

ebb_status ebb_model_load(ebb_runtime *runtime, const char *path, const ebb_settings *settings,
                          ebb_model **out_model, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_model, error);
    *out_model = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(path, error);
    return load(&(load_request){runtime, {.path = path}, settings, .out_model = out_model}, error);
}

ebb_status ebb_model_load_bytes(ebb_runtime *runtime, const void *bytes, size_t size,
                                const ebb_settings *settings, ebb_model **out_model,
                                ebb_error *error) {
    return ebb_model_load_bytes_with_weights(runtime, bytes, size, NULL, 0, settings, out_model,
                                             error);
}

ebb_status ebb_model_load_bytes_with_weights(ebb_runtime *runtime, const void *bytes, size_t size,
                                             const void *weights, size_t weights_size,
                                             const ebb_settings *settings, ebb_model **out_model,
                                             ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_model, error);
    *out_model = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(bytes, error);
    if (weights_size > 0) {
        EBB_REQUIRE(weights, error);
    }
    const ebb_model_source source = {.bytes = {bytes, size}, .weights = {weights, weights_size}};
    return load(&(load_request){runtime, source, settings, .out_model = out_model}, error);
}

void ebb_model_release(ebb_model *model) {
    if (model) {
        ebb_runtime *runtime = model->runtime;
        ebb_network_destroy(&model->network);
        ebb_free(model);
        ebb_runtime_release(runtime);
    }
}

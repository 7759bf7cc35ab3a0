/* ebb plugins */
#include "tools/ebb/command.h"
#include "tools/ebb/settings.h"

static void add_plugin(void *user, const ebb_backend_info *backend) {
    json_t **plugins = user;
    *plugins = with_item(*plugins,
                         json_pack("{so so sb so so sI}", "name", text_value(backend->name), "path",
                                   text_value(backend->path), "loaded", backend->reason == NULL,
                                   "reason", text_value(backend->reason), "description",
                                   text_value(backend->description), "kernel_count",
                                   (json_int_t)backend->kernel_count));
}

static ebb_status execute(job *work, ebb_error *error) {
    TRY(job_start_runtime(work, error));
    json_t *plugins = json_array();
    ebb_runtime_visit_backends(work->runtime, add_plugin, &plugins);
    return report_add(work->report, json_pack("{so}", "plugins", plugins), error);
}

static void print(const job *work) {
    const json_t *plugins = json_object_get(work->report, "plugins");
    const int width = column_width(plugins, "name");
    for (size_t i = 0; i < json_array_size(plugins); i++) {
        const json_t *plugin = json_array_get(plugins, i);
        const char *name = text_at(plugin, "name");
        if (json_is_true(json_object_get(plugin, "loaded"))) {
            const double kernels = number_at(plugin, "kernel_count");
            print_line("%-*s  loaded, %.0f kernel%s: %s", width, name, kernels,
                       kernels == 1 ? "" : "s", text_at(plugin, "description"));
        } else {
            print_line("%-*s  not loaded: %s", width, name, text_at(plugin, "reason"));
        }
        print_line("%-*s  %s", width, "", text_at(plugin, "path"));
    }
}

const command plugins_command = {
    .name = "plugins",
    .summary = "List the backends that load, in order of preference, and why others do not",
    .groups = {&settings_flags},
    .execute = execute,
    .print = print,
};

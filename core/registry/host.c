#include "core/registry/host.h"

#include "core/registry/plugin_ops.h"

static ebb_plugin *plugin_of(const ebb_host *host) {
    return (ebb_plugin *)host;
}

EBB_PRINTF(3, 4)
static void write_log(const ebb_host *host, ebb_log_level level, const char *format, ...) {
    const ebb_plugin *plugin = plugin_of(host);
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(line, sizeof line, format, arguments);
    va_end(arguments);
    ebb_log_write(&plugin->services->log, level, "%s: %s", plugin->descriptor.name, line);
}

static const char *setting(const ebb_host *host, const char *name) {
    const ebb_plugin *plugin = plugin_of(host);
    return plugin->services->setting(plugin->services->settings, plugin->descriptor.name, name);
}

static void parallel_for(const ebb_host *host, int64_t count, ebb_task task, void *argument) {
    const ebb_plugin_services *services = plugin_of(host)->services;
    services->parallel_for(services->threads, count, task, argument);
}

/* A zeroed record for something that the plugin registers. NULL means `error->status`. */
static void *new_record(ebb_plugin *plugin, size_t size, ebb_error *error) {
    if (plugin->phase != EBB_PLUGIN_OPENING) {
        ebb_error_set(error, EBB_ERROR_ARGUMENT, "a plugin may register only during open");
        return NULL;
    }
    return ebb_region_allocate(&plugin->region, 1, size, error);
}

static void set_untracked(const ebb_host *host, const char *name, uint64_t bytes) {
    const ebb_plugin *plugin = plugin_of(host);
    ebb_device *device = ebb_plugin_device(plugin, name);
    if (device) {
        ebb_device_set_untracked(device, plugin->services->tag, bytes);
    }
}

static ebb_status add_kernel(const ebb_host *host, const ebb_kernel *given, ebb_error *error) {
    ebb_plugin *plugin = plugin_of(host);
    ebb_registered_kernel *kernel = new_record(plugin, sizeof *kernel, error);
    if (!kernel) {
        return error->status;
    }
    ebb_kernel *definition = &kernel->definition;
    ebb_copy_versioned(definition, sizeof *definition, given);
    if (!definition->op || !definition->run) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "a kernel needs struct_size, op and run");
    }
    definition->domain = definition->domain ? definition->domain : "";
    if (!definition->layouts) {
        definition->layouts = EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN);
    }
    if (definition->device && !(kernel->device = ebb_plugin_device(plugin, definition->device))) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "the kernel for %s names the device '%s', which was not added",
                        definition->op, definition->device);
    }
    kernel->plugin = plugin;
    *(plugin->last_kernel ? &plugin->last_kernel->next : &plugin->kernels) = kernel;
    plugin->last_kernel = kernel;
    plugin->kernel_count++;
    return EBB_OK;
}

static ebb_status add_op(const ebb_host *host, const ebb_op_definition *given, ebb_error *error) {
    ebb_plugin *plugin = plugin_of(host);
    ebb_registered_op *op = new_record(plugin, sizeof *op, error);
    if (!op) {
        return error->status;
    }
    ebb_copy_versioned(&op->definition, sizeof op->definition, given);
    op->plugin = plugin;
    EBB_TRY(ebb_plugin_op_make_schema(op, error));
    op->next = plugin->ops;
    plugin->ops = op;
    return EBB_OK;
}

static ebb_status check_device(const ebb_plugin *plugin, const ebb_device_definition *device,
                               ebb_error *error) {
    if (!device->name || !device->allocate || !device->release || !device->create_stream ||
        !device->destroy_stream || !device->copy || !device->wait) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "a device needs struct_size, name, allocate, release and streams");
    }
    if (!device->name[0] || strcmp(device->name, "host") == 0 ||
        ebb_plugin_device(plugin, device->name)) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "a device needs a name of its own, not '%.64s'",
                        device->name);
    }
    if (device->alignment < EBB_HOST_ALIGNMENT || (device->alignment & (device->alignment - 1))) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "the alignment of device '%s' is not a power of two from 64 up",
                        device->name);
    }
    if (device->reserve &&
        !(device->commit && device->decommit && device->unreserve && device->granularity)) {
        return EBB_FAIL(
            error, EBB_ERROR_ARGUMENT,
            "with reserve, device '%s' needs commit, decommit, unreserve and granularity",
            device->name);
    }
    if (device->begin_recording &&
        !(device->end_recording && device->replay && device->destroy_recording)) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "with begin_recording, device '%s' needs end_recording, replay and "
                        "destroy_recording",
                        device->name);
    }
    return EBB_OK;
}

static ebb_status add_device(const ebb_host *host, const ebb_device_definition *given,
                             ebb_error *error) {
    ebb_plugin *plugin = plugin_of(host);
    ebb_device *device = new_record(plugin, sizeof *device, error);
    if (!device) {
        return error->status;
    }
    ebb_copy_versioned(&device->definition, sizeof device->definition, given);
    EBB_TRY(check_device(plugin, &device->definition, error));
    ebb_device_set_limit(device, plugin->services->device_limit(plugin->services->settings,
                                                                plugin->descriptor.name));
    device->account.device = device->definition.name;
    device->plugin = &plugin->account;
    device->next = plugin->devices;
    plugin->devices = device;
    return EBB_OK;
}

ebb_host ebb_host_table(ebb_plugin *plugin) {
    return (ebb_host){
        .struct_size = sizeof(ebb_host),
        .allocator = &plugin->scope.allocator,
        .fail = ebb_error_set,
        .log = write_log,
        .setting = setting,
        .parallel_for = parallel_for,
        .add_kernel = add_kernel,
        .add_op = add_op,
        .add_device = add_device,
        .set_untracked = set_untracked,
    };
}

#include "tools/ebb/conform/monitor.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/ebb/conform/guards.h"
#include "tools/ebb/conform/heap.h"
#include "tools/ebb/conform/kernels.h"
#include "tools/ebb/conform/symbols.h"

plugin_monitor monitor;

/* A descriptor's `open` has no argument through which this could come. */
static struct attachment {
    void *library, *relay;
    ebb_plugin_descriptor descriptor;
    const ebb_host *host; /* the core's */
    watched_allocator allocator;
    watched_device *devices;
    watched_kernel *kernels;
    watched_kernel *definitions; /* the plugin's own ops, as kernels with only a name */
    size_t kernel_count;
} attached;

void monitor_set(conditions wanted) {
    monitor.now = wanted;
    monitor.seen = (sightings){0};
}

/* ---- Allocation ---- */

static void observe_allocation(const char *function, uint64_t bytes) {
    const kernel_record *busy = monitor.busy;
    if (busy) {
        check_break(board_current(monitor.board), RULE_NO_ALLOCATION,
                    "%s takes %" PRIu64 " bytes from %s as it runs; ask for workspace in measure",
                    busy->op.text, bytes, function);
    }
}

static bool is_refused(ebb_error *error) {
    monitor.has_allocated = true;
    if (++monitor.seen.allocations != monitor.now.refused_allocation) {
        return false;
    }
    monitor.seen.was_refused = true;
    attached.host->fail(error, EBB_ERROR_MEMORY, "allocation refused by ebb conform");
    return true;
}

static bool may_allocate(watched_allocator *self, uint64_t bytes, ebb_error *error) {
    observe_allocation("an ebb_allocator", bytes);
    if (is_refused(error)) {
        return false;
    }
    self->given_bytes += bytes;
    return true;
}

static void *allocate(ebb_allocator *face, uint64_t bytes, ebb_error *error) {
    watched_allocator *self = (watched_allocator *)face;
    return may_allocate(self, bytes, error) ? self->real->allocate(self->real, bytes, error) : NULL;
}

static void *allocate_on_device(ebb_allocator *face, uint64_t bytes, ebb_error *error) {
    watched_allocator *self = (watched_allocator *)face;
    return may_allocate(self, bytes, error)
               ? self->real->allocate_on_device(self->real, bytes, error)
               : NULL;
}

static void release(ebb_allocator *self, void *memory) {
    ebb_allocator *real = ((watched_allocator *)self)->real;
    real->release(real, memory);
}

watched_allocator allocator_watch(ebb_allocator *real) {
    return (watched_allocator){
        {sizeof(ebb_allocator), allocate, allocate_on_device, release}, real, 0};
}

/* ---- Registration ---- */

/* As the ABI's rules say: fields that the plugin's header lacked are zero. */
static void copy_versioned(void *destination, uint32_t size, const void *source) {
    uint32_t given = 0;
    memcpy(&given, source, sizeof given);
    memset(destination, 0, size);
    memcpy(destination, source, given < size ? given : size);
    memcpy(destination, &size, sizeof size);
}

static bool is_registration_refused(ebb_error *error) {
    const bool refused = is_refused(error);
    if (refused) {
        monitor.seen.was_refused_a_registration = true;
    }
    return refused;
}

static phrase op_name(const ebb_kernel *kernel) {
    const char *domain = kernel->domain ? kernel->domain : "";
    phrase name = {0};
    phrase_add(&name, "%s%s%s", domain, *domain ? "." : "", kernel->op);
    return name;
}

static kernel_record *record_kernel(const ebb_kernel *kernel) {
    board *all = monitor.board;
    if (attached.kernel_count == MOST_KERNELS) {
        return NULL;
    }
    kernel_record *record = &all->kernels[attached.kernel_count++];
    if (attached.kernel_count > all->kernel_count) {
        record->op = op_name(kernel);
        record->is_custom = kernel->domain && *kernel->domain && strcmp(kernel->domain, "ebb") != 0;
        all->kernel_count++;
    }
    return record;
}

static ebb_status add_kernel(const ebb_host *host, const ebb_kernel *given, ebb_error *error) {
    if (is_registration_refused(error)) {
        return EBB_ERROR_MEMORY;
    }
    watched_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        return OUT_OF_MEMORY(error);
    }
    kernel->next = attached.kernels;
    attached.kernels = kernel;
    copy_versioned(&kernel->real, sizeof kernel->real, given);
    if (!kernel->real.op || !kernel->real.run) {
        return attached.host->add_kernel(attached.host, given, error); /* to be refused */
    }
    if (!(kernel->record = record_kernel(&kernel->real))) {
        return host->fail(error, EBB_ERROR_UNSUPPORTED, "at most %d kernels can be checked",
                          MOST_KERNELS);
    }
    for (watched_device *device = attached.devices; device; device = device->next) {
        if (kernel->real.device && device->real.name &&
            strcmp(device->real.name, kernel->real.device) == 0) {
            kernel->device = device;
        }
    }
    return kernel_register(attached.host, kernel, error);
}

static ebb_status add_device(const ebb_host *host, const ebb_device_definition *given,
                             ebb_error *error) {
    (void)host;
    if (is_registration_refused(error)) {
        return EBB_ERROR_MEMORY;
    }
    watched_device *device = calloc(1, sizeof *device);
    if (!device) {
        return OUT_OF_MEMORY(error);
    }
    device->next = attached.devices;
    attached.devices = device;
    copy_versioned(&device->real, sizeof device->real, given);
    const ebb_device_definition face = device_watch(device);
    return attached.host->add_device(attached.host, &face, error);
}

const watched_device *monitor_devices(void) {
    return attached.devices;
}

static ebb_status add_op(const ebb_host *host, const ebb_op_definition *op, ebb_error *error) {
    (void)host;
    if (is_registration_refused(error)) {
        return EBB_ERROR_MEMORY;
    }
    TRY(attached.host->add_op(attached.host, op, error));
    watched_kernel *definition = malloc(sizeof *definition);
    if (!definition) {
        return OUT_OF_MEMORY(error);
    }
    *definition = (watched_kernel){.real = {.domain = op->domain, .op = op->name},
                                   .next = attached.definitions};
    attached.definitions = definition;
    return EBB_OK;
}

/* So that they are reported too, as ops that nothing ran. */
static void record_ops_without_kernels(void) {
    for (const watched_kernel *op = attached.definitions; op; op = op->next) {
        const phrase name = op_name(&op->real);
        bool has_kernel = false;
        for (size_t i = 0; i < attached.kernel_count; i++) {
            has_kernel |= strcmp(monitor.board->kernels[i].op.text, name.text) == 0;
        }
        if (!has_kernel) {
            record_kernel(&op->real);
        }
    }
}

/* ---- The rest of the host's table, whose functions must be given the core's own ---- */

EBB_PRINTF(3, 4)
static void write_log(const ebb_host *host, ebb_log_level level, const char *format, ...) {
    (void)host;
    char line[sizeof((ebb_error *)NULL)->message];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    attached.host->log(attached.host, level, "%s", line);
}

static const char *setting(const ebb_host *host, const char *name) {
    (void)host;
    return attached.host->setting(attached.host, name);
}

static void parallel_for(const ebb_host *host, int64_t count, ebb_task task, void *argument) {
    (void)host;
    attached.host->parallel_for(attached.host, count, task, argument);
}

static void set_untracked(const ebb_host *host, const char *device, uint64_t bytes) {
    (void)host;
    attached.host->set_untracked(attached.host, device, bytes);
}

/* ---- The descriptor ---- */

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    attached.host = host;
    attached.allocator = allocator_watch(host->allocator);
    monitor.host = (ebb_host){.struct_size = sizeof(ebb_host),
                              .allocator = &attached.allocator.face,
                              .fail = host->fail,
                              .log = write_log,
                              .setting = setting,
                              .parallel_for = parallel_for,
                              .add_kernel = add_kernel,
                              .add_op = add_op,
                              .add_device = add_device,
                              .set_untracked = set_untracked};
    const ebb_status status = attached.descriptor.open(&monitor.host, out_plugin, error);
    if (status == EBB_OK) {
        record_ops_without_kernels();
    }
    monitor.has_allocated = monitor.has_specialized = false;
    return status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    (void)host;
    guards_release();
    if (attached.descriptor.close) {
        attached.descriptor.close(&monitor.host, plugin);
    }
}

static ebb_status map_entry(const char *path, void **out_library,
                            const ebb_plugin_descriptor **out_descriptor, ebb_error *error) {
    *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const any_function entry = *out_library ? symbols_find(*out_library, "ebb_plugin_entry") : NULL;
    if (!entry) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps this message per thread
        return FAIL(error, EBB_ERROR_UNAVAILABLE, "%s", dlerror());
    }
    *out_descriptor = ((const ebb_plugin_descriptor *(*)(void))entry)();
    return EBB_OK;
}

ebb_status monitor_attach(board *all, const char *plugin, const char *relay, ebb_error *error) {
    monitor.board = all;
    const ebb_plugin_descriptor *given = NULL, *blank = NULL;
    TRY(map_entry(plugin, &attached.library, &given, error));
    TRY(map_entry(relay, &attached.relay, &blank, error));
    copy_versioned(&attached.descriptor, sizeof attached.descriptor, given);
    ebb_plugin_descriptor *face = (ebb_plugin_descriptor *)blank;
    *face = attached.descriptor;
    face->open = open_plugin;
    face->close = close_plugin;
    return heap_watch(plugin, attached.library, observe_allocation, error);
}

static void free_kernels(watched_kernel *kernel) {
    while (kernel) {
        watched_kernel *next = kernel->next;
        free(kernel);
        kernel = next;
    }
}

uint64_t monitor_detach(void) {
    free_kernels(attached.kernels);
    free_kernels(attached.definitions);
    while (attached.devices) {
        watched_device *device = attached.devices;
        attached.devices = device->next;
        free(device);
    }
    if (attached.library) {
        dlclose(attached.library);
    }
    if (attached.relay) {
        dlclose(attached.relay);
    }
    attached = (struct attachment){0};
    return heap_settle();
}

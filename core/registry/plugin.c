#include "core/registry/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/registry/host.h"

void ebb_copy_versioned(void *destination, size_t size, const void *source) {
    uint32_t source_size = 0;
    memcpy(&source_size, source, sizeof source_size);
    memset(destination, 0, size);
    memcpy(destination, source, source_size < size ? source_size : size);
}

/* The loader maps a truncated library without complaint, and the process dies on touching it. A
 * whole one ends with its section headers. */
static ebb_status check_file(const char *path, ebb_error *error) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "%s", ebb_errno_text(errno).text);
    }
    struct stat facts;
    ElfW(Ehdr) header;
    const bool is_elf = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
                        read(file, &header, sizeof header) == (ssize_t)sizeof header &&
                        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    close(file);
    if (!is_elf) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "not a plugin: it is no shared library");
    }
    if (header.e_ident[EI_CLASS] == (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32) &&
        header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize > (uint64_t)facts.st_size) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "the library is truncated");
    }
    return EBB_OK;
}

static bool is_valid_name(const char *name) {
    const size_t length = name ? strlen(name) : 0;
    return length > 0 && length <= EBB_MAX_PLUGIN_NAME &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length;
}

static ebb_status read_descriptor(ebb_plugin *plugin, ebb_error *error) {
    const ebb_plugin_descriptor *(*entry)(void) = NULL;
    void *symbol = dlsym(plugin->library, "ebb_plugin_entry");
    memcpy((void *)&entry, (void *)&symbol, sizeof entry);
    const ebb_plugin_descriptor *given = entry ? entry() : NULL;
    if (!given) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "not a plugin: %s",
                        entry ? "its ebb_plugin_entry returned NULL"
                              : "it does not export ebb_plugin_entry");
    }
    if (given->abi != EBB_PLUGIN_ABI) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE,
                        "built for plugin ABI version %u, but this Ebb has version %d; rebuild it",
                        given->abi, EBB_PLUGIN_ABI);
    }
    ebb_plugin_descriptor *descriptor = &plugin->descriptor;
    ebb_copy_versioned(descriptor, sizeof *descriptor, given);
    if (!is_valid_name(descriptor->name) || !descriptor->open) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE,
                        "its descriptor needs its struct_size, an open function, and a name of up "
                        "to %d lower-case letters, digits and '_'",
                        EBB_MAX_PLUGIN_NAME);
    }
    descriptor->description = descriptor->description ? descriptor->description : "";
    return EBB_OK;
}

static ebb_status map_library(ebb_plugin *plugin, const char *path, ebb_error *error) {
    if (!(plugin->path = ebb_region_string(&plugin->region, path, error))) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(check_file(path, error));
    plugin->library =
        dlopen(path, RTLD_NOW | RTLD_LOCAL | (plugin->services->keep_mapped ? RTLD_NODELETE : 0));
    if (!plugin->library) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps this message per thread
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "%s", dlerror());
    }
    return read_descriptor(plugin, error);
}

ebb_status ebb_plugin_map(const ebb_plugin_services *services, const char *path,
                          ebb_plugin **out_plugin, ebb_error *error) {
    ebb_plugin *plugin = ebb_allocate_zeroed(services->tag, 1, sizeof *plugin, error);
    *out_plugin = NULL;
    if (!plugin) {
        return EBB_ERROR_MEMORY;
    }
    plugin->services = services;
    plugin->region.tag = services->tag;
    plugin->region.tag.plugin = &plugin->account;
    ebb_scope_init(&plugin->scope, plugin->region.tag, NULL);
    plugin->host = ebb_host_table(plugin);
    const ebb_status status = map_library(plugin, path, error);
    if (status != EBB_OK) {
        ebb_error_prefix(error, "plugin '%s'", path);
        ebb_plugin_destroy(plugin);
        return status;
    }
    *out_plugin = plugin;
    return EBB_OK;
}

ebb_status ebb_plugin_open(ebb_plugin *plugin, ebb_error *error) {
    plugin->phase = EBB_PLUGIN_OPENING;
    const ebb_status status =
        EBB_CALL_PLUGIN(error, plugin->descriptor.open(&plugin->host, &plugin->state, error));
    plugin->phase = status == EBB_OK ? EBB_PLUGIN_OPEN : EBB_PLUGIN_MAPPED;
    if (status == EBB_OK) {
        return EBB_OK;
    }
    if (status != EBB_ERROR_MEMORY && status != EBB_ERROR_SETTING) {
        error->status = EBB_ERROR_UNAVAILABLE;
    }
    ebb_error_prefix(error, "backend '%s'", plugin->descriptor.name);
    return error->status;
}

ebb_device *ebb_plugin_device(const ebb_plugin *plugin, const char *name) {
    ebb_device *device = plugin->devices;
    while (device && strcmp(device->definition.name, name) != 0) {
        device = device->next;
    }
    return device;
}

uint64_t ebb_plugin_destroy(ebb_plugin *plugin) {
    const bool was_open = plugin->phase == EBB_PLUGIN_OPEN;
    if (was_open && plugin->descriptor.close) {
        plugin->descriptor.close(&plugin->host, plugin->state);
    }
    for (ebb_device *device = plugin->devices; device; device = device->next) {
        ebb_device_set_untracked(device, plugin->services->tag, 0);
    }
    const uint64_t reclaimed = ebb_scope_destroy(&plugin->scope);
    const uint64_t leaked = was_open ? reclaimed : 0; /* a failed open is simply rolled back */
    if (leaked) {
        ebb_log_write(&plugin->services->log, EBB_LOG_WARNING, "backend '%s' leaked %s",
                      plugin->descriptor.name, ebb_bytes_text(leaked).text);
    }
    if (plugin->library) {
        dlclose(plugin->library);
    }
    ebb_region_free(&plugin->region);
    ebb_free(plugin);
    return leaked;
}

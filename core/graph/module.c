/* Modules, and the stored constants that belong to them. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/graph/graph.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Constants are read from model files as they lie, which needs a little-endian machine."
#endif

void ebb_module_init(ebb_module *module, ebb_tag tag) {
    *module = (ebb_module){
        .region.tag = ebb_tag_for(tag, EBB_PURPOSE_METADATA),
        .load_region.tag = ebb_tag_for(tag, EBB_PURPOSE_WEIGHTS),
        .file = -1,
    };
}

void ebb_module_end_load(ebb_module *module) {
    ebb_region_free(&module->load_region);
    ebb_symbols_free(&module->symbols);
    if (module->file >= 0) {
        close(module->file);
    }
    module->file = -1;
    module->plugin_schemas = NULL;
    module->plugin_schema_count = 0;
}

void ebb_module_destroy(ebb_module *module) {
    ebb_module_end_load(module);
    ebb_region_free(&module->region);
}

const ebb_schema *ebb_module_find_schema(const ebb_module *module, const char *domain,
                                         const char *name) {
    for (size_t i = 0; i < module->plugin_schema_count; i++) {
        const ebb_schema *schema = module->plugin_schemas[i];
        if (strcmp(schema->name, name) == 0 && strcmp(schema->domain, domain) == 0) {
            return schema;
        }
    }
    return ebb_schema_find(domain, name);
}

ebb_status ebb_module_add_metadata(ebb_module *module, const char *key, const char *value,
                                   ebb_error *error) {
    ebb_metadata *entry = ebb_region_allocate(&module->region, 1, sizeof *entry, error);
    if (!entry || !(entry->key = ebb_region_string(&module->region, key, error)) ||
        !(entry->value = ebb_region_string(&module->region, value, error))) {
        return EBB_ERROR_MEMORY;
    }
    *(module->last_metadata ? &module->last_metadata->next : &module->metadata) = entry;
    module->last_metadata = entry;
    return EBB_OK;
}

static ebb_status read_range(int file, uint64_t offset, char *destination, size_t bytes,
                             ebb_error *error) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t got = pread(file, destination + done, bytes - done, (off_t)(offset + done));
        if (got > 0) {
            done += (size_t)got;
        } else if (got == 0) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "the file was cut short during the load");
        } else if (errno != EINTR) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "%s", ebb_errno_text(errno).text);
        }
    }
    return EBB_OK;
}

ebb_status ebb_module_read_file(const ebb_module *module, uint64_t offset, void *destination,
                                size_t bytes, ebb_error *error) {
    return read_range(module->file, offset, destination, bytes, error);
}

/* Weights are read and not mapped: mapped pages would count as resident beside their packed
 * copies, and a file that shrinks would be a signal instead of an error. */
static ebb_status read_blob(const ebb_module *module, const ebb_blob *blob, void *destination,
                            size_t bytes, ebb_error *error) {
    if (blob->memory) {
        memcpy(destination, blob->memory, bytes);
        return EBB_OK;
    }
    if (!blob->path) {
        return read_range(module->file, blob->offset, destination, bytes, error);
    }
    const int file = open(blob->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "%s: %s", blob->path, ebb_errno_text(errno).text);
    }
    const ebb_status status = read_range(file, blob->offset, destination, bytes, error);
    close(file);
    return status;
}

ebb_status ebb_constant_read(const ebb_module *module, const ebb_value *value, void *destination,
                             ebb_error *error) {
    const size_t bytes = ebb_tensor_size(&value->tensor);
    const ebb_status status =
        bytes ? read_blob(module, &value->blob, destination, bytes, error) : EBB_OK;
    if (status != EBB_OK) {
        ebb_error_prefix(error, "cannot read the constant '%s'", value->name);
    }
    return status;
}

ebb_value *ebb_constant_create(ebb_module *module, const char *name, ebb_dtype dtype,
                               const ebb_shape *shape, ebb_blob blob, ebb_error *error) {
    ebb_value *value = ebb_value_create(module, name, error);
    if (!value) {
        return NULL;
    }
    value->tensor.dtype = dtype;
    value->tensor.shape = *shape;
    value->constant = true;
    value->blob = blob;
    if (ebb_tensor_check_size(&value->tensor, EBB_ERROR_MODEL, error) != EBB_OK) {
        return NULL;
    }
    if (ebb_shape_is_small(shape)) {
        void *data =
            ebb_region_allocate(&module->region, 1, ebb_tensor_size(&value->tensor), error);
        if (!data || ebb_constant_read(module, value, data, error) != EBB_OK) {
            return NULL;
        }
        value->tensor.data = data;
        value->blob = (ebb_blob){.memory = data};
    }
    return value;
}

ebb_value *ebb_constant_list(ebb_module *module, ebb_dtype dtype, const void *elements,
                             int64_t count, ebb_error *error) {
    const ebb_shape shape = {.rank = count != EBB_UNKNOWN, .dims = {count}};
    if (!ebb_shape_is_small(&shape)) { /* it is read later, when `elements` is gone */
        elements = ebb_region_copy(&module->load_region, elements,
                                   (size_t)count * ebb_dtype_bytes(dtype), error);
        if (!elements) {
            return NULL;
        }
    }
    return ebb_constant_create(module, "constant", dtype, &shape, (ebb_blob){.memory = elements},
                               error);
}

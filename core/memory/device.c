#include "core/memory/device.h"

#include "core/base/checked.h"
#include "core/memory/pool.h"

ebb_status ebb_plugin_status(ebb_status status, ebb_error *error) {
    if (status != EBB_OK && error->status != status) {
        ebb_error_set(error, status, "failed with status %d, and gave no reason", status);
    }
    return status;
}

void ebb_device_set_untracked(ebb_device *device, ebb_tag tag, uint64_t bytes) {
    tag = ebb_tag_on(tag, device);
    const uint64_t before = atomic_exchange(&device->overhead_bytes, bytes);
    ebb_ledger_note_untracked(&tag, (int64_t)(bytes - before));
}

bool ebb_device_make_way(const ebb_tag *tag, uint64_t bytes, ebb_status status) {
    if (status != EBB_ERROR_MEMORY || !tag->ledger || !tag->ledger->make_way) {
        return false;
    }
    tag->ledger->make_way(tag->ledger->context, tag->device, bytes);
    return true;
}

_Static_assert(sizeof(ebb_buffer) <= EBB_BUFFER_RECORD_BYTES,
               "the data must not overlap the record");

/* A device is never asked for nothing, so that every buffer has an address of its own. */
size_t ebb_buffer_charge(const ebb_device *device, size_t bytes) {
    return device ? ebb_round_up(bytes ? bytes : 1, device->definition.alignment)
                  : ebb_block_charge(EBB_BUFFER_RECORD_BYTES + bytes);
}

static size_t device_bytes(const ebb_buffer *buffer) {
    return ebb_buffer_charge(buffer->device, buffer->bytes);
}

static ebb_status allocate_on_device(ebb_buffer *buffer, ebb_error *error) {
    const ebb_device_definition *device = &buffer->device->definition;
    const size_t bytes = device_bytes(buffer);
    EBB_TRY(ebb_ledger_charge(&buffer->tag, bytes, error));
    ebb_status status =
        EBB_CALL_PLUGIN(error, device->allocate(device->data, bytes, &buffer->data, error));
    if (ebb_device_make_way(&buffer->tag, bytes, status)) {
        status =
            EBB_CALL_PLUGIN(error, device->allocate(device->data, bytes, &buffer->data, error));
    }
    if (status != EBB_OK) {
        ebb_ledger_refund(&buffer->tag, bytes);
    }
    return status;
}

ebb_buffer *ebb_buffer_create(ebb_tag tag, ebb_device *device, size_t bytes, ebb_error *error) {
    /* A size past the limit is refused by the gate. */
    const size_t total =
        bytes > EBB_MAX_BYTES ? bytes : EBB_BUFFER_RECORD_BYTES + (device ? 0 : bytes);
    ebb_buffer *buffer =
        ebb_allocate(device ? ebb_tag_for(tag, EBB_PURPOSE_METADATA) : tag, total, error);
    if (!buffer) {
        return NULL;
    }
    *buffer = (ebb_buffer){.references = 1,
                           .data = (char *)buffer + EBB_BUFFER_RECORD_BYTES,
                           .bytes = bytes,
                           .device = device,
                           .tag = ebb_tag_on(tag, device)};
    if (device && allocate_on_device(buffer, error) != EBB_OK) {
        ebb_free(buffer);
        return NULL;
    }
    return buffer;
}

bool ebb_buffer_can_hold(const ebb_buffer *buffer, size_t bytes) {
    return bytes <= buffer->bytes || (!buffer->device && ebb_block_can_grow(buffer));
}

ebb_status ebb_buffer_grow(ebb_buffer **buffer, size_t bytes, ebb_error *error) {
    if (bytes <= (*buffer)->bytes) {
        return EBB_OK;
    }
    ebb_buffer *grown = ebb_block_grow(*buffer, EBB_BUFFER_RECORD_BYTES + bytes, error);
    if (!grown) {
        return EBB_ERROR_MEMORY;
    }
    grown->data = (char *)grown + EBB_BUFFER_RECORD_BYTES;
    grown->bytes = bytes;
    *buffer = grown;
    return EBB_OK;
}

ebb_buffer *ebb_buffer_retain(ebb_buffer *buffer) {
    if (buffer) {
        atomic_fetch_add(&buffer->references, 1);
    }
    return buffer;
}

void ebb_buffer_release(ebb_buffer *buffer) {
    if (!buffer || atomic_fetch_sub(&buffer->references, 1) != 1) {
        return;
    }
    if (buffer->pool) {
        ebb_pool_put(buffer);
        return;
    }
    if (buffer->on_last_release) {
        buffer->on_last_release(buffer);
    }
    if (buffer->device) {
        const ebb_device_definition *device = &buffer->device->definition;
        device->release(device->data, buffer->data, device_bytes(buffer));
        ebb_ledger_refund(&buffer->tag, device_bytes(buffer));
    }
    ebb_free(buffer);
}

void ebb_buffer_disown(ebb_buffer *buffer) {
    if (buffer->device) {
        ebb_ledger_refund(&buffer->tag, device_bytes(buffer));
    }
    buffer->tag = (ebb_tag){0};
    ebb_disown(buffer);
}

uint64_t ebb_buffer_release_list(ebb_buffer *first) {
    uint64_t bytes = 0;
    while (first) {
        ebb_buffer *next = first->next;
        bytes += first->bytes;
        ebb_buffer_release(first);
        first = next;
    }
    return bytes;
}

ebb_status ebb_device_copy(const ebb_device *device, void *stream, int32_t direction,
                           void *destination, const void *source, size_t bytes, ebb_error *error) {
    if (bytes == 0) {
        return EBB_OK;
    }
    const ebb_copy copy = {.struct_size = sizeof copy,
                           .direction = direction,
                           .destination = destination,
                           .source = source,
                           .row_bytes = bytes,
                           .rows = 1,
                           .destination_pitch = bytes,
                           .source_pitch = bytes};
    const ebb_device_definition *calls = &device->definition;
    const ebb_status status =
        EBB_CALL_PLUGIN(error, calls->copy(calls->data, stream, &copy, error));
    return ebb_device_wait(device, stream, status, error);
}

ebb_status ebb_device_wait(const ebb_device *device, void *stream, ebb_status status,
                           ebb_error *error) {
    if (!device || !device->definition.wait) {
        return status;
    }
    ebb_error own;
    const ebb_device_definition *calls = &device->definition;
    if (EBB_CALL_PLUGIN(&own, calls->wait(calls->data, stream, &own)) == EBB_OK ||
        status != EBB_OK) {
        return status;
    }
    *error = own;
    ebb_error_prefix(error, "device '%s'", calls->name);
    return own.status;
}

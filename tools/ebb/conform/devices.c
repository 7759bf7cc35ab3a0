#include "tools/ebb/conform/devices.h"

#include <stdlib.h>

typedef struct address_range {
    uintptr_t begin;
    uint64_t bytes;
    struct address_range *next;
} address_range;

typedef ebb_status taking(void *data, uint64_t bytes, void **out_address, ebb_error *error);

static ebb_status take(watched_device *self, taking *function, uint64_t bytes, void **out_address,
                       ebb_error *error) {
    address_range *range = malloc(sizeof *range);
    const ebb_status status =
        range ? function(self->real.data, bytes, out_address, error) : OUT_OF_MEMORY(error);
    if (status != EBB_OK) {
        free(range);
        return status;
    }
    pthread_mutex_lock(&self->lock);
    *range = (address_range){(uintptr_t)*out_address, bytes, self->ranges};
    self->ranges = range;
    pthread_mutex_unlock(&self->lock);
    return EBB_OK;
}

/* Hold the lock. The link is to NULL if no range has the address. */
static address_range **find_range(watched_device *self, const void *address) {
    address_range **link = &self->ranges;
    while (*link && (uintptr_t)address - (*link)->begin >= (*link)->bytes) {
        link = &(*link)->next;
    }
    return link;
}

static void forget(watched_device *self, const void *address) {
    pthread_mutex_lock(&self->lock);
    address_range **link = find_range(self, address);
    address_range *range = *link;
    if (range) {
        *link = range->next;
    }
    pthread_mutex_unlock(&self->lock);
    free(range);
}

bool device_holds(watched_device *device, const void *address) {
    pthread_mutex_lock(&device->lock);
    const bool found = *find_range(device, address) != NULL;
    pthread_mutex_unlock(&device->lock);
    return found;
}

static const ebb_device_definition *real(const void *data) {
    return &((const watched_device *)data)->real;
}

static ebb_status allocate(void *data, uint64_t bytes, void **out_memory, ebb_error *error) {
    return take(data, real(data)->allocate, bytes, out_memory, error);
}

static void release(void *data, void *memory, uint64_t bytes) {
    forget(data, memory);
    real(data)->release(real(data)->data, memory, bytes);
}

static ebb_status reserve(void *data, uint64_t bytes, void **out_address, ebb_error *error) {
    return take(data, real(data)->reserve, bytes, out_address, error);
}

static void unreserve(void *data, void *address, uint64_t bytes) {
    forget(data, address);
    real(data)->unreserve(real(data)->data, address, bytes);
}

/* The rest only put the plugin's own `data` back. */

static ebb_status commit(void *data, void *address, uint64_t bytes, ebb_error *error) {
    return real(data)->commit(real(data)->data, address, bytes, error);
}

static void decommit(void *data, void *address, uint64_t bytes) {
    real(data)->decommit(real(data)->data, address, bytes);
}

static ebb_status create_stream(void *data, void **out_stream, ebb_error *error) {
    return real(data)->create_stream(real(data)->data, out_stream, error);
}

static void destroy_stream(void *data, void *stream) {
    real(data)->destroy_stream(real(data)->data, stream);
}

static ebb_status copy(void *data, void *stream, const ebb_copy *wanted, ebb_error *error) {
    return real(data)->copy(real(data)->data, stream, wanted, error);
}

static ebb_status wait_for(void *data, void *stream, ebb_error *error) {
    return real(data)->wait(real(data)->data, stream, error);
}

static ebb_status begin_recording(void *data, void *stream, ebb_error *error) {
    return real(data)->begin_recording(real(data)->data, stream, error);
}

static ebb_status end_recording(void *data, void *stream, void **out_recording, ebb_error *error) {
    return real(data)->end_recording(real(data)->data, stream, out_recording, error);
}

static ebb_status replay(void *data, void *stream, void *recording, ebb_error *error) {
    return real(data)->replay(real(data)->data, stream, recording, error);
}

static void destroy_recording(void *data, void *recording) {
    real(data)->destroy_recording(real(data)->data, recording);
}

ebb_device_definition device_watch(watched_device *device) {
    pthread_mutex_init(&device->lock, NULL);
    ebb_device_definition face = device->real;
    face.data = device;
    face.allocate = face.allocate ? allocate : NULL;
    face.release = face.release ? release : NULL;
    face.reserve = face.reserve ? reserve : NULL;
    face.unreserve = face.unreserve ? unreserve : NULL;
    face.commit = face.commit ? commit : NULL;
    face.decommit = face.decommit ? decommit : NULL;
    face.create_stream = face.create_stream ? create_stream : NULL;
    face.destroy_stream = face.destroy_stream ? destroy_stream : NULL;
    face.copy = face.copy ? copy : NULL;
    face.wait = face.wait ? wait_for : NULL;
    face.begin_recording = face.begin_recording ? begin_recording : NULL;
    face.end_recording = face.end_recording ? end_recording : NULL;
    face.replay = face.replay ? replay : NULL;
    face.destroy_recording = face.destroy_recording ? destroy_recording : NULL;
    return face;
}

ebb_status device_copy(const watched_device *device, void *stream, int32_t direction,
                       void *destination, const void *source, size_t bytes, ebb_error *error) {
    if (bytes == 0) {
        return EBB_OK;
    }
    if (!device) {
        memcpy(destination, source, bytes);
        return EBB_OK;
    }
    const ebb_copy whole = {sizeof whole, direction, destination, source, bytes, 1, bytes, bytes};
    TRY(device->real.copy(device->real.data, stream, &whole, error));
    return device->real.wait(device->real.data, stream, error);
}

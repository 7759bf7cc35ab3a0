#include "core/memory/scope.h"

static void *allocate_on(ebb_scope *scope, ebb_device *device, uint64_t bytes, ebb_error *error) {
    ebb_buffer *buffer = ebb_buffer_create(scope->tag, device, bytes, error);
    if (!buffer) {
        return NULL;
    }
    pthread_mutex_lock(&scope->lock);
    buffer->next = scope->buffers;
    scope->buffers = buffer;
    pthread_mutex_unlock(&scope->lock);
    return buffer->data;
}

static void *allocate(ebb_allocator *self, uint64_t bytes, ebb_error *error) {
    return allocate_on((ebb_scope *)self, NULL, bytes, error);
}

static void *allocate_on_device(ebb_allocator *self, uint64_t bytes, ebb_error *error) {
    ebb_scope *scope = (ebb_scope *)self;
    return allocate_on(scope, scope->device, bytes, error);
}

static void release(ebb_allocator *self, void *memory) {
    ebb_scope *scope = (ebb_scope *)self;
    pthread_mutex_lock(&scope->lock);
    ebb_buffer **link = &scope->buffers;
    while (*link && (*link)->data != memory) {
        link = &(*link)->next;
    }
    ebb_buffer *buffer = *link;
    if (buffer) {
        *link = buffer->next;
    }
    pthread_mutex_unlock(&scope->lock);
    ebb_buffer_release(buffer);
}

void ebb_scope_init(ebb_scope *scope, ebb_tag tag, ebb_device *device) {
    *scope = (ebb_scope){
        .allocator = {sizeof(ebb_allocator), allocate, allocate_on_device, release},
        .tag = tag,
        .device = device,
    };
    pthread_mutex_init(&scope->lock, NULL);
}

uint64_t ebb_scope_destroy(ebb_scope *scope) {
    pthread_mutex_destroy(&scope->lock);
    return ebb_buffer_release_list(scope->buffers);
}

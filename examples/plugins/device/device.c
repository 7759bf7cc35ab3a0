/* A plugin that adds a device, `card`. The C library stands in for a card's driver here: its heap
 * is the card's memory, and all work is done at once. Ebb does the pooling, limits and accounting.
 * The setting `card.mebibytes` says how much memory the card has. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

#define ALIGNMENT 256
#define DEFAULT_MEBIBYTES 1024
#define MOST_MEBIBYTES (1L << 20)

/* One for each runtime that opens the plugin, which is why it is no global. */
typedef struct card {
    const ebb_host *host;
    _Atomic uint64_t free_bytes;
} card;

/* Any number of threads may ask at once. */
static int take_bytes(card *self, uint64_t bytes) {
    uint64_t left = atomic_load(&self->free_bytes);
    do {
        if (left < bytes) {
            return 0;
        }
    } while (!atomic_compare_exchange_weak(&self->free_bytes, &left, left - bytes));
    return 1;
}

/* `bytes` is a multiple of the alignment, and not 0. After EBB_ERROR_MEMORY, Ebb gives back what is
 * idle and asks again. */
static ebb_status allocate(void *data, uint64_t bytes, void **out_memory, ebb_error *error) {
    card *self = data;
    if (take_bytes(self, bytes)) {
        *out_memory = aligned_alloc(ALIGNMENT, bytes);
        if (*out_memory) {
            return EBB_OK;
        }
        atomic_fetch_add(&self->free_bytes, bytes);
    }
    return self->host->fail(error, EBB_ERROR_MEMORY, "the card has no room for %llu bytes",
                            (unsigned long long)bytes);
}

static void release(void *data, void *memory, uint64_t bytes) {
    card *self = data;
    free(memory);
    atomic_fetch_add(&self->free_bytes, bytes);
}

/* Work never waits in a queue, so a stream has nothing to hold and the card serves as each one. */
static ebb_status create_stream(void *data, void **out_stream, ebb_error *error) {
    (void)error;
    *out_stream = data;
    return EBB_OK;
}

static void destroy_stream(void *data, void *stream) {
    (void)data, (void)stream;
}

static ebb_status wait_for_stream(void *data, void *stream, ebb_error *error) {
    (void)data, (void)stream, (void)error;
    return EBB_OK;
}

/* A driver would choose its call by `rows->direction`. */
static ebb_status copy(void *data, void *stream, const ebb_copy *rows, ebb_error *error) {
    (void)data, (void)stream, (void)error;
    for (uint64_t i = 0; i < rows->rows; i++) {
        memcpy((char *)rows->destination + i * rows->destination_pitch,
               (const char *)rows->source + i * rows->source_pitch, rows->row_bytes);
    }
    return EBB_OK;
}

static ebb_status read_memory_bytes(const ebb_host *host, uint64_t *out_bytes, ebb_error *error) {
    const char *text = host->setting(host, "mebibytes");
    char *end = NULL;
    const long mebibytes = text ? strtol(text, &end, 10) : DEFAULT_MEBIBYTES;
    if (text && (*end || mebibytes < 1 || mebibytes > MOST_MEBIBYTES)) {
        return host->fail(error, EBB_ERROR_SETTING,
                          "card.mebibytes is '%s', but must be a whole number from 1 to %ld", text,
                          MOST_MEBIBYTES);
    }
    *out_bytes = (uint64_t)mebibytes << 20;
    return EBB_OK;
}

/* If this fails, Ebb takes back what it allocated and added. */
static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    uint64_t memory_bytes = 0;
    ebb_status status = read_memory_bytes(host, &memory_bytes, error);
    if (status != EBB_OK) {
        return status;
    }
    card *self = host->allocator->allocate(host->allocator, sizeof *self, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    self->host = host;
    atomic_init(&self->free_bytes, memory_bytes);
    *out_plugin = self;

    const ebb_device_definition device = {.struct_size = sizeof device,
                                          .name = "card",
                                          .data = self,
                                          .alignment = ALIGNMENT,
                                          .memory_bytes = memory_bytes,
                                          .allocate = allocate,
                                          .release = release,
                                          .create_stream = create_stream,
                                          .destroy_stream = destroy_stream,
                                          .copy = copy,
                                          .wait = wait_for_stream};
    status = host->add_device(host, &device, error);
    return status == EBB_OK ? card_add_kernels(host, device.name, error) : status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    host->allocator->release(host->allocator, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"mebibytes", NULL};
    static const ebb_plugin_descriptor descriptor = {.struct_size = sizeof descriptor,
                                                     .abi = EBB_PLUGIN_ABI,
                                                     .name = "card",
                                                     .description = "An example of a device",
                                                     .settings = settings,
                                                     .open = open_plugin,
                                                     .close = close_plugin};
    return &descriptor;
}

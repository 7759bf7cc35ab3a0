/* The device's memory and streams. It warns at close of whatever was not given back.
 * Settings: `paging` = no leaves out reserve and commit; `failing_wait` = N fails the Nth wait;
 * `relu_excess` = N has Relu write that many elements too many, or too few. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "remote.h"

#define ALIGNMENT 256
#define QUEUE_LENGTH 512
#define GRANULARITY ((uint64_t)1 << 16)

typedef struct remote {
    const ebb_host *host;
    _Atomic int64_t bytes; /* allocated, reserved or committed */
    _Atomic int64_t streams;
    _Atomic int64_t waits_until_failure;
} remote;

typedef struct remote_stream {
    size_t count;
    remote_work queue[QUEUE_LENGTH];
} remote_stream;

/* No address with this bit is mapped. It is below the byte that some processors ignore. */
void *remote_reach(const void *address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is meant to be unusable
    return (void *)((uintptr_t)address ^ ((uintptr_t)1 << 54));
}

static bool has_fault(const ebb_host *host, const char *name) {
    const char *fault = host->setting(host, "fault");
    return fault && strcmp(fault, name) == 0;
}

static ebb_status refuse(const remote *self, ebb_error *error) {
    return self->host->fail(error, EBB_ERROR_MEMORY, "the device is full");
}

static ebb_status allocate(void *data, uint64_t bytes, void **out_memory, ebb_error *error) {
    remote *self = data;
    void *memory = aligned_alloc(ALIGNMENT, bytes);
    if (!memory) {
        return refuse(self, error);
    }
    self->bytes += (int64_t)bytes;
    *out_memory = remote_reach(memset(memory, 0xff, bytes));
    return EBB_OK; // NOLINT(clang-analyzer-unix.Malloc): it leaves in disguise
}

static void release(void *data, void *memory, uint64_t bytes) {
    ((remote *)data)->bytes -= (int64_t)bytes;
    free(memset(remote_reach(memory), 0xff, bytes));
}

static ebb_status reserve(void *data, uint64_t bytes, void **out_address, ebb_error *error) {
    remote *self = data;
    void *range = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range == MAP_FAILED) {
        return refuse(self, error);
    }
    self->bytes += (int64_t)bytes;
    *out_address = remote_reach(range);
    return EBB_OK;
}

static ebb_status commit(void *data, void *address, uint64_t bytes, ebb_error *error) {
    remote *self = data;
    if (bytes % GRANULARITY || mprotect(remote_reach(address), bytes, PROT_READ | PROT_WRITE)) {
        return refuse(self, error);
    }
    self->bytes += (int64_t)bytes;
    return EBB_OK;
}

static void decommit(void *data, void *address, uint64_t bytes) {
    ((remote *)data)->bytes -= (int64_t)bytes;
    mprotect(remote_reach(address), bytes, PROT_NONE);
}

static void unreserve(void *data, void *address, uint64_t bytes) {
    ((remote *)data)->bytes -= (int64_t)bytes;
    munmap(remote_reach(address), bytes);
}

static ebb_status create_stream(void *data, void **out_stream, ebb_error *error) {
    remote *self = data;
    *out_stream = calloc(1, sizeof(remote_stream));
    self->streams += *out_stream != NULL;
    return *out_stream ? EBB_OK : refuse(self, error);
}

static void destroy_stream(void *data, void *stream) {
    remote *self = data;
    if (((remote_stream *)stream)->count) {
        self->host->log(self->host, EBB_LOG_WARNING, "a stream was destroyed with work pending");
    }
    self->streams--;
    free(stream);
}

/* A kernel may not allocate, so a full queue holds its caller up, as a driver's does. */
void remote_enqueue(void *stream, remote_work work) {
    remote_stream *self = stream;
    if (self->count == QUEUE_LENGTH) {
        remote_drain(stream);
    }
    self->queue[self->count++] = work;
}

void remote_drain(void *stream) {
    remote_stream *self = stream;
    for (size_t i = 0; i < self->count; i++) {
        self->queue[i].perform(&self->queue[i]);
    }
    self->count = 0;
}

static ebb_status wait_for(void *data, void *stream, ebb_error *error) {
    remote *self = data;
    remote_drain(stream);
    return --self->waits_until_failure == 0
               ? self->host->fail(error, EBB_ERROR_BACKEND, "the device fell off the bus")
               : EBB_OK;
}

static void perform_copy(const remote_work *work) {
    for (int64_t row = 0; row < work->sizes[0]; row++) {
        memcpy((char *)work->output + row * work->sizes[2],
               (const char *)work->inputs[0] + row * work->sizes[3], (size_t)work->sizes[1]);
    }
}

static ebb_status copy(void *data, void *stream, const ebb_copy *given, ebb_error *error) {
    (void)error;
    const remote_work work = {
        .perform = perform_copy,
        .output = given->direction == EBB_COPY_TO_HOST ? given->destination
                                                       : remote_reach(given->destination),
        .inputs = {given->direction == EBB_COPY_TO_DEVICE ? given->source
                                                          : remote_reach(given->source)},
        .sizes = {has_fault(((remote *)data)->host, "one_row") ? 1 : (int64_t)given->rows,
                  (int64_t)given->row_bytes, (int64_t)given->destination_pitch,
                  (int64_t)given->source_pitch},
    };
    remote_enqueue(stream, work);
    return EBB_OK;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    remote *self = *out_plugin = host->allocator->allocate(host->allocator, sizeof *self, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    const char *failing_wait = host->setting(host, "failing_wait");
    *self = (remote){host, 0, 0, failing_wait ? strtol(failing_wait, NULL, 10) : 0};
    ebb_device_definition device = {.struct_size = sizeof device,
                                    .alignment =
                                        has_fault(host, "misaligned") ? 1 << 20 : ALIGNMENT,
                                    .name = has_fault(host, "named_host") ? "host" : "remote",
                                    .data = self,
                                    .allocate = allocate,
                                    .release = release,
                                    .create_stream = create_stream,
                                    .destroy_stream = destroy_stream,
                                    .copy = copy,
                                    .wait = wait_for};
    const char *paging = host->setting(host, "paging");
    if (!paging || strcmp(paging, "no") != 0) {
        device.granularity = GRANULARITY;
        device.reserve = reserve;
        device.commit = commit;
        device.decommit = decommit;
        device.unreserve = unreserve;
    }
    const ebb_status status = host->add_device(host, &device, error);
    return status == EBB_OK ? remote_add_kernels(host, error) : status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    const remote *self = plugin;
    if (self->bytes || self->streams) {
        host->log(host, EBB_LOG_WARNING, "%lld bytes and %lld streams were not given back",
                  (long long)self->bytes, (long long)self->streams);
    }
    host->allocator->release(host->allocator, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"paging", "failing_wait", "relu_excess", "fault", NULL};
    static const ebb_plugin_descriptor descriptor = {
        sizeof descriptor, EBB_PLUGIN_ABI, "remote",    "A device that the host cannot touch",
        settings,          open_plugin,    close_plugin};
    return &descriptor;
}

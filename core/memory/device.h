/* A kind of memory with its account, and counted buffers in it. */
#ifndef EBB_CORE_MEMORY_DEVICE_H
#define EBB_CORE_MEMORY_DEVICE_H

#include "core/memory/gate.h"

typedef struct ebb_device {
    ebb_device_definition definition;
    ebb_account account;
    ebb_account *plugin;             /* of the plugin that supplies it; NULL for the host */
    _Atomic uint64_t overhead_bytes; /* the part of `account.untracked` that its plugin reports */
    struct ebb_device *next;
} ebb_device;

/* The limit for a device whose user asks for EBB_DEFAULT_LIMIT: 90% of its memory. */
#define EBB_DEFAULT_LIMIT UINT64_MAX
static inline void ebb_device_set_limit(ebb_device *device, uint64_t limit) {
    device->account.limit =
        limit == EBB_DEFAULT_LIMIT ? device->definition.memory_bytes / 10 * 9 : limit;
}

/* `tag`, moved to the device. Wherever a device is passed, NULL stands for the host. */
static inline ebb_tag ebb_tag_on(ebb_tag tag, ebb_device *device) {
    if (device) {
        tag.device = &device->account;
        tag.plugin = device->plugin;
    }
    return tag;
}

/* Replaces its overhead in the untracked figures. `tag` is a host tag. */
void ebb_device_set_untracked(ebb_device *device, ebb_tag tag, uint64_t bytes);

/* After a device itself has refused `bytes` that the ledger had room for, as one that is shared
 * with other programs may: gives back what can be spared on it, and says whether to ask again. */
bool ebb_device_make_way(const ebb_tag *tag, uint64_t bytes, ebb_status status);

/* Goes around a call into a plugin, which may fail without filling in `error`:
 * EBB_TRY(EBB_CALL_PLUGIN(error, function(arguments, error))). */
#define EBB_CALL_PLUGIN(error, call) ebb_plugin_status(((error)->status = EBB_OK, (call)), (error))
EBB_MUST_CHECK ebb_status ebb_plugin_status(ebb_status status, ebb_error *error);

typedef struct ebb_buffer {
    _Atomic uint32_t references;
    void *data;
    size_t bytes;
    ebb_device *device;
    ebb_tag tag;
    struct ebb_buffer *next;                            /* for its owner's list */
    struct ebb_pool *pool;                              /* that it goes back to, or NULL */
    void (*on_last_release)(struct ebb_buffer *buffer); /* optional: lets go of what it holds */
} ebb_buffer;

/* A buffer on the host is one block, with its data this far behind its record. */
#define EBB_BUFFER_RECORD_BYTES ((size_t)2 * EBB_HOST_ALIGNMENT)

/* Uninitialised, with one reference. `tag` is a host tag. NULL means `error->status`. */
ebb_buffer *ebb_buffer_create(ebb_tag tag, ebb_device *device, size_t bytes, ebb_error *error);
/* What the account of its device is charged for a buffer of this size. */
size_t ebb_buffer_charge(const ebb_device *device, size_t bytes);
/* Whether it has that many bytes, or can grow to them without a copy. */
bool ebb_buffer_can_hold(const ebb_buffer *buffer, size_t bytes);
/* For such a buffer, with one reference: makes sure that it has them. It may move, record and all.
 */
EBB_MUST_CHECK ebb_status ebb_buffer_grow(ebb_buffer **buffer, size_t bytes, ebb_error *error);
/* Both take NULL. */
ebb_buffer *ebb_buffer_retain(ebb_buffer *buffer);
void ebb_buffer_release(ebb_buffer *buffer);
/* Takes it out of the ledger, for the caller to keep. On a device it still needs its plugin. */
void ebb_buffer_disown(ebb_buffer *buffer);
/* Releases every buffer of a list, and returns their bytes. */
uint64_t ebb_buffer_release_list(ebb_buffer *first);

/* Copies in one of the EBB_COPY_ directions, and waits for it. */
EBB_MUST_CHECK ebb_status ebb_device_copy(const ebb_device *device, void *stream, int32_t direction,
                                          void *destination, const void *source, size_t bytes,
                                          ebb_error *error);
/* Waits for a stream after work that gave `status`, and returns the first failure of the two. */
EBB_MUST_CHECK ebb_status ebb_device_wait(const ebb_device *device, void *stream, ebb_status status,
                                          ebb_error *error);

#endif

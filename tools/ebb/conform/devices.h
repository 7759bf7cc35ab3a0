/* A plugin's device, with a list of the memory that it has given the core. A step does not say
 * which of its inputs are on the host; that list does. */
#ifndef EBB_TOOLS_CONFORM_DEVICES_H
#define EBB_TOOLS_CONFORM_DEVICES_H

#include <pthread.h>

#include "ebb/plugin.h"
#include "tools/ebb/failure.h"

typedef struct watched_device {
    ebb_device_definition real;
    pthread_mutex_t lock;
    struct address_range *ranges;
    struct watched_device *next;
} watched_device;

/* Set `real` first. Gives the definition to register in its place. */
ebb_device_definition device_watch(watched_device *device);

bool device_holds(watched_device *device, const void *address);

/* Copies in that EBB_COPY_ direction and waits. Without a device it is memcpy. */
EBB_MUST_CHECK ebb_status device_copy(const watched_device *device, void *stream, int32_t direction,
                                      void *destination, const void *source, size_t bytes,
                                      ebb_error *error);

#endif

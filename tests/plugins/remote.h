/* A device that is as awkward as a GPU. Its addresses fault when the host touches them, and its
 * streams do nothing until they are waited for, so a missing copy or wait fails every time. */
#ifndef EBB_TESTS_PLUGINS_REMOTE_H
#define EBB_TESTS_PLUGINS_REMOTE_H

#include <ebb/plugin.h>

/* What a stream does later. Addresses are as the device's own code sees them. */
typedef struct remote_work {
    void (*perform)(const struct remote_work *work);
    void *output;
    const void *inputs[2];
    void *workspace;
    const void *state;
    int64_t sizes[4];
} remote_work;

/* Turns a device address into one that the device's own code can use. */
void *remote_reach(const void *address);

void remote_enqueue(void *stream, remote_work work);
void remote_drain(void *stream);

ebb_status remote_add_kernels(const ebb_host *host, ebb_error *error);

#endif

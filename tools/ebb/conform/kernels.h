/* The callbacks that the monitor registers in place of a kernel's own. */
#ifndef EBB_TOOLS_CONFORM_KERNELS_H
#define EBB_TOOLS_CONFORM_KERNELS_H

#include "tools/ebb/conform/board.h"
#include "tools/ebb/conform/devices.h"

typedef struct watched_kernel {
    ebb_kernel real;
    watched_device *device; /* NULL for the host */
    kernel_record *record;
    struct watched_kernel *next;
} watched_kernel;

/* `kernel` must last until the plugin is closed. */
EBB_MUST_CHECK ebb_status kernel_register(const ebb_host *core, const watched_kernel *kernel,
                                          ebb_error *error);

#endif

/* What the core asks of a device apart from its kernels: aligned memory, and copies of rows. */
#ifndef EBB_TOOLS_CONFORM_DEVICE_CHECK_H
#define EBB_TOOLS_CONFORM_DEVICE_CHECK_H

#include "ebb/plugin.h"
#include "tools/ebb/conform/board.h"

/* While its plugin is open. */
void check_device(const ebb_device_definition *device, check *current);

#endif

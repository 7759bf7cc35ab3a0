#ifndef CARD_KERNELS_H
#define CARD_KERNELS_H

#include <ebb/plugin.h>

/* Registers Add, MatMul and Relu on a device that has been added. */
ebb_status card_add_kernels(const ebb_host *host, const char *device, ebb_error *error);

#endif

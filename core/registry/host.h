/* The functions that a plugin can call. */
#ifndef EBB_CORE_REGISTRY_HOST_H
#define EBB_CORE_REGISTRY_HOST_H

#include "core/registry/plugin.h"

ebb_host ebb_host_table(ebb_plugin *plugin);

#endif

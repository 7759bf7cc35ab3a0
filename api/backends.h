/* Loading a runtime's backends, and checking the settings that name them. */
#ifndef EBB_API_BACKENDS_H
#define EBB_API_BACKENDS_H

#include "api/backend_order.h"

/* Loads what the runtime's settings ask for, and checks the keys under backends' names. */
EBB_MUST_CHECK ebb_status ebb_backends_load(ebb_runtime *runtime, ebb_error *error);

/* As ebb_backends_sort, after checking that `overrides` name no backend that is not there. */
EBB_MUST_CHECK ebb_status ebb_backends_order(const ebb_runtime *runtime,
                                             const ebb_settings *overrides,
                                             const ebb_plugin_list *loaded,
                                             ebb_plugin_list *out_order, ebb_error *error);

#endif

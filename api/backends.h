/* Which backends a runtime loads, and in which order a model asks them. */
#ifndef EBB_API_BACKENDS_H
#define EBB_API_BACKENDS_H

#include "api/runtime.h"

/* Why a plugin was loaded. */
enum { EBB_ORIGIN_NAME, EBB_ORIGIN_PLUGINS_SETTING, EBB_ORIGIN_CALL };

/* Loads what the runtime's settings ask for, and checks the keys under backends' names. */
EBB_MUST_CHECK ebb_status ebb_backends_load(ebb_runtime *runtime, ebb_error *error);

/* Those of `loaded` that a model uses, best first. `overrides` are its own settings, or NULL. */
EBB_MUST_CHECK ebb_status ebb_backends_order(const ebb_runtime *runtime,
                                             const ebb_settings *overrides,
                                             const ebb_plugin_list *loaded,
                                             ebb_plugin_list *out_order, ebb_error *error);

/* The same for the runtime's own settings, which have been checked. */
void ebb_backends_usual_order(const void *runtime, const ebb_plugin_list *loaded,
                              ebb_plugin_list *out_order);

#endif

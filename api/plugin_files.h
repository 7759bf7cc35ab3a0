/* Where plugins are found by name: ebb_NAME.so, in "runtime.plugin_dirs" and then in the folder
 * ebb/ beside the library. The working directory is never searched. */
#ifndef EBB_API_PLUGIN_FILES_H
#define EBB_API_PLUGIN_FILES_H

#include <limits.h>

#include "api/runtime.h"

/* Sets `runtime->own_plugin_dir`, and checks the user's folders. */
EBB_MUST_CHECK ebb_status ebb_plugin_files_init(ebb_runtime *runtime, ebb_error *error);

bool ebb_plugin_files_find(const ebb_runtime *runtime, const char *name, char out_path[PATH_MAX]);

/* Visits each file that `find` would give for some name. */
void ebb_plugin_files_visit(const ebb_runtime *runtime,
                            void (*visit)(void *context, const char *name, const char *path),
                            void *context);

#endif

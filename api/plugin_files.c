#include "api/plugin_files.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/values.h"

#define PREFIX "ebb_"
#define SUFFIX ".so"

static const char *user_dirs(const ebb_runtime *runtime) {
    return ebb_settings_text(&runtime->settings, "runtime", "plugin_dirs");
}

ebb_status ebb_plugin_files_init(ebb_runtime *runtime, ebb_error *error) {
    for (ebb_items dirs = {.rest = user_dirs(runtime)}; ebb_items_next(&dirs);) {
        DIR *folder = opendir(dirs.item);
        if (!folder) {
            return EBB_FAIL(error, EBB_ERROR_SETTING, "plugin folder '%.300s': %s", dirs.item,
                            ebb_errno_text(errno).text);
        }
        closedir(folder);
    }
    static const char beside[] = "/ebb"; /* its address also says which library this is */
    char path[PATH_MAX + sizeof beside];
    Dl_info library;
    if (!dladdr(beside, &library) || !realpath(library.dli_fname, path)) {
        return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE,
                        "cannot find Ebb's own library, beside which its plugins lie");
    }
    memcpy(strrchr(path, '/'), beside, sizeof beside);
    runtime->own_plugin_dir = ebb_region_string(&runtime->region, path, error);
    return runtime->own_plugin_dir ? EBB_OK : EBB_ERROR_MEMORY;
}

static bool path_in(const char *folder, const char *name, char out_path[PATH_MAX]) {
    return snprintf(out_path, PATH_MAX, "%s/" PREFIX "%s" SUFFIX, folder, name) < PATH_MAX &&
           access(out_path, F_OK) == 0;
}

bool ebb_plugin_files_find(const ebb_runtime *runtime, const char *name, char out_path[PATH_MAX]) {
    if (strchr(name, '/')) {
        return false;
    }
    for (ebb_items dirs = {.rest = user_dirs(runtime)}; ebb_items_next(&dirs);) {
        if (path_in(dirs.item, name, out_path)) {
            return true;
        }
    }
    return path_in(runtime->own_plugin_dir, name, out_path);
}

static void visit_folder(const ebb_runtime *runtime, const char *path,
                         void (*visit)(void *context, const char *name, const char *path),
                         void *context) {
    DIR *folder = opendir(path);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char name[EBB_MAX_PLUGIN_NAME + 1];
        char here[PATH_MAX];
        char found[PATH_MAX];
        if (sscanf(entry->d_name, PREFIX "%31[a-z0-9_]", name) == 1 &&
            strcmp(entry->d_name + strlen(PREFIX) + strlen(name), SUFFIX) == 0 &&
            path_in(path, name, here) && ebb_plugin_files_find(runtime, name, found) &&
            strcmp(here, found) == 0) {
            visit(context, name, found);
        }
    }
    if (folder) {
        closedir(folder);
    }
}

void ebb_plugin_files_visit(const ebb_runtime *runtime,
                            void (*visit)(void *context, const char *name, const char *path),
                            void *context) {
    for (ebb_items dirs = {.rest = user_dirs(runtime)}; ebb_items_next(&dirs);) {
        visit_folder(runtime, dirs.item, visit, context);
    }
    visit_folder(runtime, runtime->own_plugin_dir, visit, context);
}

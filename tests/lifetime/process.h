/* What the kernel says of this process. */
#ifndef EBB_TESTS_LIFETIME_PROCESS_H
#define EBB_TESTS_LIFETIME_PROCESS_H

#include "tests/lifetime/client.h"

#include <limits.h>

enum { LINE_BYTES = PATH_MAX + 128 };

static inline FILE *open_or_fail(const char *path) {
    FILE *file = fopen(path, "r");
    require(file != NULL, path);
    return file;
}

/* The number after `label` in a file such as /proc/self/status. */
static inline long read_figure(const char *path, const char *label) {
    FILE *file = open_or_fail(path);
    long figure = -1;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) == 0) {
            figure = strtol(line + strlen(label), NULL, 10);
        }
    }
    fclose(file);
    require(figure >= 0, label);
    return figure;
}

static inline long status_figure(const char *label) {
    return read_figure("/proc/self/status", label);
}

#endif

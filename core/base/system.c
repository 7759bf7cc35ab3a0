#include "core/base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

uint64_t ebb_now_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Leaves `text` empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t capacity) {
    ssize_t length = 0;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        length = read(file, text, capacity - 1);
        close(file);
    }
    text[length > 0 ? length : 0] = '\0';
}

/* The first or second number in a cgroup's file, or 0 or less if it has none ("max", -1). */
static long long read_number(const char *folder, const char *name, int position) {
    char path[PATH_MAX + 32];
    char text[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    read_text(path, text, sizeof text);
    char *rest = text;
    const long long first = strtoll(text, &rest, 10);
    return position == 0 ? first : strtoll(rest, NULL, 10);
}

static uint32_t folder_cpus(const char *folder, bool unified) {
    const long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const long long period =
        read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return quota > 0 && period > 0 ? (uint32_t)((quota - 1) / period + 1) : 0;
}

static uint32_t tighter(uint32_t left, uint32_t right) {
    return left == 0 || (right != 0 && right < left) ? right : left;
}

uint32_t ebb_cgroup_cpus(const char *membership, const char *mount) {
    char text[4096];
    read_text(membership, text, sizeof text);
    uint32_t cpus = 0;
    char *lines = text;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":"); /* a line is id:controllers:path, with no controllers in version 2 */
        const char *controllers = strsep(&line, ":");
        if (!line || (controllers[0] && !strstr(controllers, "cpu"))) {
            continue;
        }
        /* A container may see only the top of the path that it is told. */
        for (char *end = line + strlen(line); end; end = strrchr(line, '/')) {
            char folder[PATH_MAX];
            *end = '\0';
            snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, line);
            cpus = tighter(cpus, folder_cpus(folder, !controllers[0]));
        }
    }
    return cpus;
}

uint32_t ebb_usable_cpus(void) {
    cpu_set_t mask;
    const long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return tighter(cpus > 0 ? (uint32_t)cpus : 1,
                   ebb_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}

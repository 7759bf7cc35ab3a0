#include "core/base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN_CGROUPS "/proc/self/cgroup"
#define CGROUP_MOUNT "/sys/fs/cgroup"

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

static uint64_t folder_cpus(const char *folder, bool unified) {
    const long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const long long period =
        read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return quota > 0 && period > 0 ? (uint64_t)((quota - 1) / period + 1) : 0;
}

static uint64_t folder_memory(const char *folder, bool unified) {
    const long long bytes =
        read_number(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

static uint64_t tighter(uint64_t left, uint64_t right) {
    return left == 0 || (right != 0 && right < left) ? right : left;
}

static uint64_t tightest_in_cgroups(const char *membership, const char *mount,
                                    const char *controller,
                                    uint64_t (*read_folder)(const char *folder, bool unified)) {
    char text[4096];
    read_text(membership, text, sizeof text);
    uint64_t tightest = 0;
    char *lines = text;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":"); /* a line is id:controllers:path, with no controllers in version 2 */
        const char *controllers = strsep(&line, ":");
        if (!line || (controllers[0] && !strstr(controllers, controller))) {
            continue;
        }
        /* A container may see only the top of the path that it is told. */
        for (char *end = line + strlen(line); end; end = strrchr(line, '/')) {
            char folder[PATH_MAX];
            *end = '\0';
            snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, line);
            tightest = tighter(tightest, read_folder(folder, !controllers[0]));
        }
    }
    return tightest;
}

uint32_t ebb_cgroup_cpus(const char *membership, const char *mount) {
    return (uint32_t)tightest_in_cgroups(membership, mount, "cpu", folder_cpus);
}

uint64_t ebb_cgroup_memory(const char *membership, const char *mount) {
    return tightest_in_cgroups(membership, mount, "memory", folder_memory);
}

uint32_t ebb_usable_cpus(void) {
    cpu_set_t mask;
    const long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)tighter(cpus > 0 ? (uint64_t)cpus : 1,
                             ebb_cgroup_cpus(OWN_CGROUPS, CGROUP_MOUNT));
}

uint64_t ebb_usable_memory(void) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    return tighter(pages > 0 ? (uint64_t)pages * (uint64_t)getpagesize() : 0,
                   ebb_cgroup_memory(OWN_CGROUPS, CGROUP_MOUNT));
}

void ebb_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void ebb_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t until) {
    if (until == UINT64_MAX) {
        pthread_cond_wait(condition, lock);
        return;
    }
    const struct timespec time = {(time_t)(until / 1000000000U), (long)(until % 1000000000U)};
    pthread_cond_timedwait(condition, lock, &time);
}

bool ebb_thread_start(pthread_t *out_thread, const char *name, void *(*run)(void *),
                      void *argument) {
    /* The thread inherits this mask. Faults stay open for the application's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t original;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &original);
    const bool started = pthread_create(out_thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    if (started) {
        pthread_setname_np(*out_thread, name);
    }
    return started;
}

#include "tools/ebb/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 8192 };

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint64_t status_number(const char *field) {
    const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    char text[BUFFER_BYTES];
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    const char *found = strstr(text, field);
    return found ? strtoull(found + strlen(field), NULL, 10) : 0;
}

static uint64_t status_bytes(const char *field) {
    return status_number(field) * 1024;
}

uint64_t resident_bytes(void) {
    return status_bytes("\nVmRSS:");
}

/* getrusage will not do: its figure starts from that of the parent process. */
uint64_t peak_resident_bytes(void) {
    return status_bytes("\nVmHWM:");
}

bool peak_resident_reset(void) {
    const int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const bool done = write(file, "5", 1) == 1; /* the number for this in proc(5) */
    close(file);
    return done;
}

uint64_t anonymous_bytes(void) {
    return status_bytes("\nRssAnon:") + status_bytes("\nRssShmem:");
}

uint64_t thread_count(void) {
    return status_number("\nThreads:");
}

uint64_t mapping_count(void) {
    const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    uint64_t lines = 0;
    char text[BUFFER_BYTES];
    for (ssize_t length = 0; (length = read(file, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < length; i++) {
            lines += text[i] == '\n';
        }
    }
    close(file);
    return lines;
}

/* Messages for the user's logger. */
#ifndef EBB_CORE_BASE_LOG_H
#define EBB_CORE_BASE_LOG_H

#include "core/base/status.h"

typedef struct ebb_log {
    void (*write)(void *user, ebb_log_level level, const char *message); /* NULL: say nothing */
    void *user;
} ebb_log;

void ebb_log_write(const ebb_log *log, ebb_log_level level, const char *format, ...)
    EBB_PRINTF(3, 4);

#endif

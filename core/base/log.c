#include "core/base/log.h"

void ebb_log_write(const ebb_log *log, ebb_log_level level, const char *format, ...) {
    if (!log->write) {
        return;
    }
    char line[1280];
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(line, sizeof line, format, arguments);
    va_end(arguments);
    log->write(log->user, level, line);
}

#include "core/base/status.h"

#include <stdio.h>
#include <string.h>

void ebb_format_line(char *line, size_t capacity, const char *format, va_list arguments) {
    vsnprintf(line, capacity, format, arguments);
    for (char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f) {
            *at = '?';
        }
    }
}

ebb_status ebb_error_set(ebb_error *error, ebb_status status, const char *format, ...) {
    ebb_error fresh = {.status = status}; /* an argument may point into the old message */
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return status;
}

void ebb_error_prefix(ebb_error *error, const char *format, ...) {
    char context[300]; /* a long name must not push the cause out of the message */
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(context, sizeof context, format, arguments);
    va_end(arguments);

    const ebb_error cause = *error;
    if (strlen(context) + strlen(cause.message) + 2 < sizeof error->message) {
        error->message[0] = '\0';
        ebb_error_append(error, "%s: %s", context, cause.message);
    }
}

void ebb_error_append(ebb_error *error, const char *format, ...) {
    const size_t length = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(error->message + length, sizeof error->message - length, format, arguments);
    va_end(arguments);
}

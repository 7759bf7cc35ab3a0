#include "tools/ebb/failure.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(ebb_error *error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
}

void error_prefix(ebb_error *error, const char *format, ...) {
    const ebb_error cause = *error;
    char context[sizeof error->message / 2];
    va_list values;
    va_start(values, format);
    vsnprintf(context, sizeof context, format, values);
    va_end(values);
    error_set(error, "%s: %s", context, cause.message);
}

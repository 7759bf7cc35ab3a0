/* Failing and passing failures up. Inside the library `error` is never NULL. */
#ifndef EBB_CORE_BASE_STATUS_H
#define EBB_CORE_BASE_STATUS_H

#include <stdarg.h>
#include <stdbool.h>

#include "ebb/types.h"

#define EBB_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a function with large locals that a recursive one calls, lest each level keep room for them.
 */
#define EBB_OWN_FRAME __attribute__((noinline))

#define EBB_TRY(call)                                                                              \
    do {                                                                                           \
        const ebb_status try_status = (call);                                                      \
        if (try_status != EBB_OK) {                                                                \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

/* Fills in `error` and yields `status`. A macro, so that analysers see which status that is. */
#define EBB_FAIL(error, status, ...) (ebb_error_set((error), (status), __VA_ARGS__), (status))

/* Control characters in the message become '?', so names from a model cannot forge lines. */
ebb_status ebb_error_set(ebb_error *error, ebb_status status, const char *format, ...)
    EBB_PRINTF(3, 4);

/* Puts "context: " before the message, and keeps the status and figures. */
void ebb_error_prefix(ebb_error *error, const char *format, ...) EBB_PRINTF(2, 3);

/* Adds to the end of the message, as far as there is room. */
void ebb_error_append(ebb_error *error, const char *format, ...) EBB_PRINTF(2, 3);

/* Formats one line of a message, with the same treatment of control characters. */
void ebb_format_line(char *line, size_t capacity, const char *format, va_list arguments)
    EBB_PRINTF(3, 0);

#endif

/* Failing and passing failures up. The command reports its own failures as the library does, in an
 * ebb_error whose status decides the exit code. */
#ifndef EBB_TOOLS_FAILURE_H
#define EBB_TOOLS_FAILURE_H

#include "tools/ebb/text.h"

/* Statuses of the command's own: the results could not be written; a check found a fault. */
enum { ERROR_OUTPUT = -1, ERROR_CHECK = -2 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const ebb_status tried = (call);                                                           \
        if (tried != EBB_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Macros, so that analysers see which status results. */
#define FAIL(error, status, ...) (error_set((error), __VA_ARGS__), (status))
#define OUT_OF_MEMORY(error) FAIL((error), EBB_ERROR_MEMORY, "out of memory")
#define FAIL_ON_FILE(error, status, action, path)                                                  \
    FAIL((error), (status), "cannot %s '%s': %s", (action), (path), errno_phrase().text)

void error_set(ebb_error *error, const char *format, ...) EBB_PRINTF(2, 3);
/* Puts "context: " before the message. */
void error_prefix(ebb_error *error, const char *format, ...) EBB_PRINTF(2, 3);

#endif

/* cmocka, assertions on statuses, and where the build puts the tests' files. */
#ifndef EBB_TESTS_SUPPORT_CHECK_H
#define EBB_TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "ebb/types.h"

#define TEST_MODEL(name) BUILD_DIR "/tests/support/" name ".onnx"
#define TEST_PLUGIN(name) BUILD_DIR "/tests/plugins/" name ".so"
#define REMOTE_BACKEND "runtime.backends=remote;runtime.plugins=" TEST_PLUGIN("remote")
#define BACKEND_FILE(name) BUILD_DIR "/lib/ebb/ebb_" name ".so"

/* cmocka leaves a failed test by longjmp, but does not tell the analysers so. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg(__VA_ARGS__);                                                                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* These two need an `ebb_error error` in scope, which the call fills in. */
#define assert_ok(call) require((call) == EBB_OK, "%s", error.message)
#define assert_refused(call, expected, words)                                                      \
    do {                                                                                           \
        error = (ebb_error){.message = "no error"};                                                \
        require((call) == (expected) && error.status == (expected) &&                              \
                    strstr(error.message, words),                                                  \
                "status %d: %s", error.status, error.message);                                     \
    } while (0)

#endif

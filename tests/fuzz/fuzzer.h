/* libFuzzer's interface, and how a target reports a broken promise. */
#ifndef EBB_TESTS_FUZZ_FUZZER_H
#define EBB_TESTS_FUZZ_FUZZER_H

#include <stdio.h>
#include <stdlib.h>

#include "ebb/ebb.h"

// NOLINTBEGIN(readability-identifier-naming)
EBB_EXPORT int LLVMFuzzerInitialize(int *count, char ***arguments);
EBB_EXPORT int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
EBB_EXPORT size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
// NOLINTEND(readability-identifier-naming)

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);               \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* A failure says what went wrong, and is put down to the input. */
static inline int succeeded(ebb_status status, const ebb_error *error) {
    if (status == EBB_OK) {
        return 1;
    }
    if (status == EBB_ERROR_ARGUMENT || status != error->status || !error->message[0]) {
        fprintf(stderr, "status %d with error %d: %s\n", status, error->status, error->message);
        abort();
    }
    return 0;
}

/* Reads all of it, for the sanitizer to check. */
static inline void read_through(const ebb_tensor *tensor) {
    const volatile uint8_t *bytes = ebb_tensor_data(tensor);
    const size_t size = ebb_tensor_bytes(tensor);
    for (size_t i = 0; i < size; i += 512) {
        (void)bytes[i];
        (void)bytes[size - 1 - i];
    }
}

#endif

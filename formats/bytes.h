/* A run of bytes inside a model, which is how importers hold messages and names. */
#ifndef EBB_FORMATS_BYTES_H
#define EBB_FORMATS_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct ebb_bytes {
    const uint8_t *data; /* may be NULL if `size` is 0 */
    size_t size;
} ebb_bytes;

/* The two arguments of "%.*s". A long name is cut short, to leave room for the rest. */
#define EBB_QUOTE(bytes)                                                                           \
    (int)((bytes).size < 200 ? (bytes).size : 200), ((bytes).size ? (const char *)(bytes).data : "")

static inline ebb_bytes ebb_bytes_of(const char *string) {
    return (ebb_bytes){(const uint8_t *)string, strlen(string)};
}

static inline bool ebb_bytes_equal(ebb_bytes left, ebb_bytes right) {
    return left.size == right.size && (!left.size || memcmp(left.data, right.data, left.size) == 0);
}

static inline bool ebb_bytes_are(ebb_bytes bytes, const char *string) {
    return ebb_bytes_equal(bytes, ebb_bytes_of(string));
}

/* Whether a C string can hold all of them. */
static inline bool ebb_bytes_are_text(ebb_bytes bytes) {
    return !bytes.size || !memchr(bytes.data, 0, bytes.size);
}

#endif

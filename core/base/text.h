/* Small helpers for messages and keys. */
#ifndef EBB_CORE_BASE_TEXT_H
#define EBB_CORE_BASE_TEXT_H

#include "core/base/status.h"

/* Text returned by value, to be used within one call: printf("%s", ebb_bytes_text(n).text). */
typedef struct ebb_text {
    char text[200];
} ebb_text;

ebb_text ebb_bytes_text(uint64_t bytes); /* "1.5 MiB" */
ebb_text ebb_errno_text(int number);

uint64_t ebb_hash_bytes(const void *bytes, size_t size);

/* Finds the known name nearest to a mistyped one: set `wanted`, offer each, then suggest. */
typedef struct ebb_nearest {
    const char *wanted;
    size_t distance;
    ebb_text best;
} ebb_nearest;

void ebb_nearest_offer(ebb_nearest *nearest, const char *candidate);
/* Appends "; did you mean 'x'?" to the message, if anything was offered. */
void ebb_nearest_suggest(const ebb_nearest *nearest, ebb_error *error);

#endif

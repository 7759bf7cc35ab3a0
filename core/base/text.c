#include "core/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

ebb_text ebb_bytes_text(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    ebb_text result;
    if (bytes < 1024) {
        snprintf(result.text, sizeof result.text, "%u bytes", (unsigned)bytes);
        return result;
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024; unit++) {
        amount /= 1024;
    }
    snprintf(result.text, sizeof result.text, "%.1f %s", amount, units[unit]);
    return result;
}

ebb_text ebb_errno_text(int number) {
    char scratch[128];
    ebb_text result;
    snprintf(result.text, sizeof result.text, "%s", strerror_r(number, scratch, sizeof scratch));
    return result;
}

/* FNV-1a, with the high half folded in because callers take the low bits. */
uint64_t ebb_hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325U;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, (const char *)bytes + i, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    for (; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    }
    return hash ^ (hash >> 32);
}

/* Levenshtein's distance, ignoring case, over the first bytes of each. */
static size_t edit_distance(const char *left, const char *right) {
    enum { LONGEST = 128 };
    const size_t rows = strnlen(left, LONGEST);
    const size_t columns = strnlen(right, LONGEST);
    size_t costs[LONGEST + 1] = {0};
    for (size_t column = 0; column <= columns; column++) {
        costs[column] = column;
    }
    for (size_t row = 0; row < rows; row++) {
        size_t diagonal = costs[0]++;
        for (size_t column = 0; column < columns; column++) {
            const size_t above = costs[column + 1];
            const size_t skip = 1 + (above < costs[column] ? above : costs[column]);
            const size_t swap = diagonal + (tolower((unsigned char)left[row]) !=
                                            tolower((unsigned char)right[column]));
            costs[column + 1] = skip < swap ? skip : swap;
            diagonal = above;
        }
    }
    return costs[columns];
}

void ebb_nearest_offer(ebb_nearest *nearest, const char *candidate) {
    const size_t distance = edit_distance(nearest->wanted, candidate);
    if (!nearest->best.text[0] || distance < nearest->distance) {
        nearest->distance = distance;
        snprintf(nearest->best.text, sizeof nearest->best.text, "%s", candidate);
    }
}

void ebb_nearest_suggest(const ebb_nearest *nearest, ebb_error *error) {
    if (nearest->best.text[0]) {
        ebb_error_append(error, "; did you mean '%s'?", nearest->best.text);
    }
}

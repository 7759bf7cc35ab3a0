/* Arithmetic on sizes and indices. */
#ifndef EBB_PLUGINS_COMMON_INTEGERS_H
#define EBB_PLUGINS_COMMON_INTEGERS_H

#include <stdint.h>

static inline int64_t ebb_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ebb_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `high` wins if the two cross. */
static inline int64_t ebb_clamp(int64_t value, int64_t low, int64_t high) {
    return ebb_min(ebb_max(value, low), high);
}

/* Rounds up, for a value of either sign and a `divisor` above 0. */
static inline int64_t ebb_divide_up(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0);
}

/* A negative axis or index counts from the end. */
static inline int64_t ebb_from_end(int64_t index, int64_t size) {
    return index < 0 ? index + size : index;
}

#endif

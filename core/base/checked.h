/* Arithmetic on sizes that come from models and users. Each returns false on overflow. */
#ifndef EBB_CORE_BASE_CHECKED_H
#define EBB_CORE_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No tensor or block is larger (128 TiB), so sums of a few sizes cannot overflow. */
#define EBB_MAX_BYTES ((uint64_t)1 << 47)

static inline bool ebb_checked_add(int64_t left, int64_t right, int64_t *out_sum) {
    return !__builtin_add_overflow(left, right, out_sum);
}

static inline bool ebb_checked_multiply(int64_t left, int64_t right, int64_t *out_product) {
    return !__builtin_mul_overflow(left, right, out_product);
}

/* count * size, or SIZE_MAX on overflow, which every allocator here refuses. */
static inline size_t ebb_array_bytes(size_t count, size_t size) {
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

static inline uint64_t ebb_round_up(uint64_t bytes, uint64_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

#endif

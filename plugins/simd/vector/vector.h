/* The vector layer: all that differs between instruction sets. Arithmetic is the compiler's own
 * on vector types, and a * b + c becomes one instruction where there is one. */
#ifndef EBB_PLUGINS_SIMD_VECTOR_VECTOR_H
#define EBB_PLUGINS_SIMD_VECTOR_VECTOR_H

#include "plugins/simd/routines.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(SIMD_SET_AVX512)
#define LANES 16
#define REGISTERS 32
#define IN_SET(name) simd_##name##_avx512
#define SET_NAME "avx512"
#define NARROWER_SET (&simd_routines_avx2)
#define INTRINSIC(name) _mm512_##name##_ps
#elif defined(SIMD_SET_AVX2)
#define LANES 8
#define REGISTERS 16
#define IN_SET(name) simd_##name##_avx2
#define SET_NAME "avx2"
#define NARROWER_SET (&simd_routines_portable)
#define INTRINSIC(name) _mm256_##name##_ps
#else
#define LANES 4
#define IN_SET(name) simd_##name##_portable
#define SET_NAME "portable"
#define NARROWER_SET NULL
#if defined(__SSE2__)
#define REGISTERS 16
#define INTRINSIC(name) _mm_##name##_ps
#else
#define REGISTERS 32
#endif
#endif

/* Masked loads and stores are invisible to the sanitizers. */
#if LANES > 4 && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define MASKED_LANES LANES
#else
#define MASKED_LANES 0
#endif

/* A function that is a template: its loops unroll over arguments that are constants. */
#define TEMPLATE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t vector_bits __attribute__((vector_size(LANES * sizeof(float))));
typedef vector loose_vector __attribute__((aligned(sizeof(float)), may_alias));

static const ptrdiff_t lanes = LANES;

TEMPLATE vector splat(float value) {
    return value - (vector){0};
}

TEMPLATE vector load(const float *from) {
    return *(const loose_vector *)from;
}

TEMPLATE void store(float *to, vector value) {
    *(loose_vector *)to = value;
}

/* All ones in the first `count` lanes, for a count of 0 to LANES. */
TEMPLATE vector_bits first_lanes(int64_t count) {
    static const int32_t numbers[SIMD_MOST_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    vector_bits lane;
    memcpy(&lane, numbers, sizeof lane);
    return lane < (int32_t)count;
}

/* The first `count` lanes, which are fewer than all. The others load as 0. */
TEMPLATE vector load_part(const float *from, int64_t count) {
#if MASKED_LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif MASKED_LANES == 8
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#else
    vector value = {0};
    memcpy(&value, from, count * sizeof(float));
    return value;
#endif
}

TEMPLATE void store_part(float *to, vector value, int64_t count) {
#if MASKED_LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif MASKED_LANES == 8
    _mm256_maskstore_ps(to, (__m256i)first_lanes(count), value);
#else
    memcpy(to, &value, count * sizeof(float));
#endif
}

/* A whole vector if `left` floats are enough for one, and those floats if not. */
TEMPLATE vector load_up_to(const float *from, int64_t left) {
    return left >= lanes ? load(from) : load_part(from, left);
}

TEMPLATE void store_up_to(float *to, vector value, int64_t left) {
    if (left >= lanes) {
        store(to, value);
    } else {
        store_part(to, value, left);
    }
}

TEMPLATE vector choose(vector_bits condition, vector if_true, vector if_false) {
    return (vector)((condition & (vector_bits)if_true) | (~condition & (vector_bits)if_false));
}

/* These two give `value` where it is NaN. */
TEMPLATE vector at_least(vector bound, vector value) {
#ifdef INTRINSIC
    return INTRINSIC(max)(bound, value);
#else
    return choose(bound > value, bound, value);
#endif
}

TEMPLATE vector at_most(vector bound, vector value) {
#ifdef INTRINSIC
    return INTRINSIC(min)(bound, value);
#else
    return choose(bound < value, bound, value);
#endif
}

TEMPLATE vector clamp(vector value, float low, float high) {
    return at_most(splat(high), at_least(splat(low), value));
}

TEMPLATE vector magnitude(vector value) {
    return (vector)((vector_bits)value & INT32_MAX);
}

TEMPLATE float sum_of_lanes(vector value) {
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED for (int i = 0; i < half; i++) {
            value[i] += value[i + half];
        }
    }
    return value[0];
}

TEMPLATE float largest_lane(vector value) {
    float largest = value[0];
    UNROLLED for (int i = 1; i < LANES; i++) {
        largest = value[i] > largest ? value[i] : largest;
    }
    return largest;
}

/* The sums of neighbouring lanes: those of `a`, then those of `b`. */
TEMPLATE vector add_pairs(vector a, vector b) {
#if LANES == 16
    const vector_bits even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)even, b) +
           _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
#elif LANES == 8
    return (vector)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xD8);
#else
    return (vector){a[0], a[2], b[0], b[2]} + (vector){a[1], a[3], b[1], b[3]};
#endif
}

/* The first `count` floats, over and over. The count is a constant power of two, from 2 up. */
TEMPLATE vector load_repeating(const float *from, int count) {
    if (count == LANES) {
        return load(from);
    }
#if LANES == 16
    if (count > 2) {
        return count == 8 ? _mm512_broadcast_f32x8(_mm256_loadu_ps(from))
                          : _mm512_broadcast_f32x4(_mm_loadu_ps(from));
    }
#elif LANES == 8
    if (count > 2) {
        return (vector)_mm256_broadcastsi128_si256((__m128i)_mm_loadu_ps(from));
    }
#endif
    typedef int64_t pairs __attribute__((vector_size(sizeof(vector))));
    int64_t pair;
    memcpy(&pair, from, sizeof pair);
    return (vector)(pair + (pairs){0});
}

/* Hides a value's origin, so that the compiler neither works it out again in an inner loop nor
 * keeps what follows from it in registers across one. */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* A place that moves through memory that is wanted soon, and may pass the end of that. */
typedef struct fetcher {
    uintptr_t at;
    uintptr_t step;
} fetcher;

static inline fetcher fetcher_of(simd_ahead ahead, int64_t steps, const void *idle) {
    const uint32_t bytes = (uint32_t)ahead.floats * (uint32_t)sizeof(float);
    return ahead.floats > 0 && steps > 0
               ? (fetcher){(uintptr_t)ahead.data, (bytes + (uint32_t)steps - 1) / (uint32_t)steps}
               : (fetcher){(uintptr_t)idle, 0};
}

TEMPLATE void fetch(fetcher *next) {
    __builtin_prefetch((const void *)next->at, 0, 2); // NOLINT(performance-no-int-to-ptr)
    next->at += next->step;
}

TEMPLATE int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

#endif

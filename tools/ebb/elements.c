#include "tools/ebb/elements.h"

#include <inttypes.h>
#include <math.h>

/* The two 16-bit floating types differ only in how they share 15 bits. */
typedef struct short_float {
    int fraction_bits;
    int bias;
} short_float;

enum { SIGN_BIT = 0x8000 };

static short_float short_float_of(ebb_dtype dtype) {
    return dtype == EBB_FLOAT16 ? (short_float){10, 15} : (short_float){7, 127};
}

static double widen(short_float format, uint16_t bits) {
    const int one = 1 << format.fraction_bits;
    const int exponent = (bits & ~SIGN_BIT) >> format.fraction_bits;
    const int fraction = bits & (one - 1);
    const int scale = -format.bias - format.fraction_bits;
    double size = exponent ? ldexp(one + fraction, exponent + scale) : ldexp(fraction, 1 + scale);
    if (exponent > 2 * format.bias) {
        size = fraction ? NAN : INFINITY;
    }
    return bits & SIGN_BIT ? -size : size;
}

/* `value` is not NaN. */
static uint16_t narrow(short_float format, double value) {
    const double size = fmin(fabs(value), ldexp(2, format.bias));
    const int exponent = ilogb(fmax(size, ldexp(1, 1 - format.bias)));
    /* The leading one, and any carry from rounding, add to the exponent's field. */
    const long bits = ((long)(exponent + format.bias - 1) << format.fraction_bits) +
                      lrint(ldexp(size, format.fraction_bits - exponent));
    return (uint16_t)(bits | (signbit(value) ? SIGN_BIT : 0));
}

bool is_floating(ebb_dtype dtype) {
    return dtype == EBB_FLOAT32 || dtype == EBB_FLOAT64 || dtype == EBB_FLOAT16 ||
           dtype == EBB_BFLOAT16;
}

elements elements_of(const ebb_tensor *tensor) {
    const ebb_dtype dtype = ebb_tensor_dtype(tensor);
    const size_t width = ebb_dtype_bytes(dtype);
    return (elements){dtype, ebb_tensor_data(tensor), width ? ebb_tensor_bytes(tensor) / width : 0};
}

double element_get(elements all, size_t index) {
    switch (all.dtype) {
    case EBB_FLOAT32:
        return ((const float *)all.data)[index];
    case EBB_FLOAT64:
        return ((const double *)all.data)[index];
    case EBB_FLOAT16:
    case EBB_BFLOAT16:
        return widen(short_float_of(all.dtype), ((const uint16_t *)all.data)[index]);
    case EBB_INT8:
        return ((const int8_t *)all.data)[index];
    case EBB_INT16:
        return ((const int16_t *)all.data)[index];
    case EBB_INT32:
        return ((const int32_t *)all.data)[index];
    case EBB_INT64:
        return (double)((const int64_t *)all.data)[index];
    case EBB_UINT8:
        return ((const uint8_t *)all.data)[index];
    case EBB_UINT16:
        return ((const uint16_t *)all.data)[index];
    case EBB_UINT32:
        return ((const uint32_t *)all.data)[index];
    case EBB_UINT64:
        return (double)((const uint64_t *)all.data)[index];
    default:
        return ((const uint8_t *)all.data)[index] != 0;
    }
}

void element_set(elements all, size_t index, double value) {
    const size_t width = ebb_dtype_bytes(all.dtype);
    if (all.dtype == EBB_FLOAT32) {
        ((float *)all.data)[index] = (float)value;
    } else if (all.dtype == EBB_FLOAT64) {
        ((double *)all.data)[index] = value;
    } else if (is_floating(all.dtype)) {
        ((uint16_t *)all.data)[index] = narrow(short_float_of(all.dtype), value);
    } else {
        uint8_t *bytes = (uint8_t *)all.data + index * width;
        for (size_t i = 0; i < width; i++) {
            bytes[i] = i == 0 ? (uint8_t)lround(value) : 0; /* little-endian */
        }
    }
}

phrase element_phrase(elements all, size_t index) {
    phrase words = {0};
    if (all.dtype == EBB_INT64) {
        phrase_add(&words, "%" PRId64, ((const int64_t *)all.data)[index]);
    } else if (all.dtype == EBB_UINT64) {
        phrase_add(&words, "%" PRIu64, ((const uint64_t *)all.data)[index]);
    } else {
        phrase_add(&words, "%.*g", is_floating(all.dtype) ? 5 : 10, element_get(all, index));
    }
    return words;
}

uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* The Box-Muller transform, of the two halves of `bits`. */
static double standard_normal(uint64_t bits) {
    const double radius = sqrt(-2 * log(((double)(bits >> 32) + 0.5) * 0x1p-32));
    return radius * cos(2 * M_PI * (uint32_t)bits * 0x1p-32);
}

void elements_randomize(elements all, uint64_t seed, uint64_t stream) {
    uint64_t state = next_random(&seed) + stream;
    state = next_random(&state);
    const bool floating = is_floating(all.dtype);
    for (size_t i = 0; i < all.count; i++) {
        const uint64_t bits = next_random(&state);
        element_set(all, i, floating ? standard_normal(bits) : (double)(bits >> 63));
    }
}

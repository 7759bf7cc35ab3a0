#include "plugins/common/half.h"

#include <math.h>
#include <string.h>

enum { SIGN = 0x8000, DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float ebb_from_float16(uint16_t bits) {
    uint32_t exponent = (bits >> 10) & 0x1FU;
    uint32_t fraction = bits & 0x3FFU;
    uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
    float magnitude =
        exponent == 0 ? (float)fraction * 0x1p-24F : float_of(wide_exponent << 23 | fraction << 13);
    return bits & SIGN ? -magnitude : magnitude;
}

float ebb_from_bfloat16(uint16_t bits) {
    return float_of((uint32_t)bits << 16);
}

/* The bits of a magnitude, in the format with that many fraction bits and that exponent bias. */
static uint64_t narrow_magnitude(double magnitude, int fraction_bits, int bias) {
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    if (isnan(magnitude)) {
        return infinity | 1U << (fraction_bits - 1);
    }
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS + bias;
    if (exponent < -fraction_bits) {
        return 0;
    }
    uint64_t leading_one = UINT64_C(1) << DOUBLE_FRACTION_BITS;
    uint64_t significand = leading_one | (bits & (leading_one - 1));
    int dropped = DOUBLE_FRACTION_BITS - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    uint64_t odd = (significand >> dropped) & 1;
    uint64_t rounded = (significand + (UINT64_C(1) << (dropped - 1)) - 1 + odd) >> dropped;
    /* The leading one, and any carry out of the fraction, add to the exponent. */
    uint64_t result = rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
    return result < infinity ? result : infinity;
}

uint16_t ebb_to_float16(double value) {
    return (uint16_t)((signbit(value) ? SIGN : 0) | narrow_magnitude(fabs(value), 10, 15));
}

uint16_t ebb_to_bfloat16(double value) {
    return (uint16_t)((signbit(value) ? SIGN : 0) | narrow_magnitude(fabs(value), 7, 127));
}

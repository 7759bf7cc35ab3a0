/* The two 16-bit floats, held as their bits. Widening is exact. Narrowing rounds once, to the
 * nearest value and ties to even; it overflows to infinity and keeps a NaN a NaN. */
#ifndef EBB_PLUGINS_COMMON_HALF_H
#define EBB_PLUGINS_COMMON_HALF_H

#include <stdint.h>

float ebb_from_float16(uint16_t bits);
float ebb_from_bfloat16(uint16_t bits);
uint16_t ebb_to_float16(double value);
uint16_t ebb_to_bfloat16(double value);

#endif

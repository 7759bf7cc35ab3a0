/* Transposing a small matrix whose elements have four bytes. */
#ifndef EBB_PLUGINS_SIMD_TURN_H
#define EBB_PLUGINS_SIMD_TURN_H

#include <stddef.h>
#include <stdint.h>

enum { SIMD_TURN_SIDE = 4 }; /* it is fastest on multiples of this */

/* The source has `along` rows of `across` elements. Pitches count elements. */
void simd_turn(const void *source, ptrdiff_t from_pitch, void *destination, ptrdiff_t to_pitch,
               int64_t along, int64_t across);

#endif

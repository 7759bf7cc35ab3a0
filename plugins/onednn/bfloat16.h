/* The bf16 precision. Only the two factors of a product are narrowed: its sums, bias, residual and
 * result are float32, and so is every tensor between steps. */
#ifndef EBB_PLUGINS_ONEDNN_BFLOAT16_H
#define EBB_PLUGINS_ONEDNN_BFLOAT16_H

#include <stdbool.h>

#include "ebb/plugin.h"

/* Whether the user allows bfloat16 and oneDNN has code for it on this processor. The first time
 * that only the former holds, it logs a warning. */
bool onednn_wants_bfloat16(const ebb_step *step);

/* To the nearest, and ties to even. Unlike ebb_to_bfloat16, it vectorises. */
static inline uint16_t onednn_to_bfloat16(float value) {
    enum { MAGNITUDE = 0x7FFFFFFF, INFINITE = 0x7F800000, QUIET = 0x00400000, HALF = 0x7FFF };
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bool is_nan = (int32_t)(bits & MAGNITUDE) > INFINITE;
    return (uint16_t)((is_nan ? bits | QUIET : bits + HALF + (bits >> 16 & 1)) >> 16);
}

/* Writes that many values to `buffer` as bfloat16, and returns it. */
const void *onednn_narrow(const float *values, int64_t count, void *buffer);

#endif

/* The exact sums of an integer layer's tile, from oneDNN's product of unsigned and signed bytes.
 * The zero points come off afterwards:
 *     sum (a - za)(b - zb) = sum (a - base) b - (za - base)(sum b) - zb sum (a - za)
 *
 * Where that product may saturate, it is given only factors from 0 to 128, no pair of whose
 * products passes 16 bits. Most activations lie in one such window, from `base` up, around their
 * zero point: these are multiplied at once, and the few others' excess is added one by one. */
#include <endian.h>
#include <limits.h>

#include "plugins/onednn/integer_tile.h"
#include "plugins/onednn/plan.h"
#include "plugins/onednn/vectors.h"

enum { WINDOW = 128 };

static const int8_t *weights_of(const onednn_tile *tile) {
    const onednn_integer_layer *layer = tile->layer;
    return layer->weights + tile->group * layer->depth * layer->columns + tile->first_column;
}

static dnnl_status_t multiply(const onednn_tile *tile, const uint8_t *left, bool accumulates) {
    const onednn_integer_layer *layer = tile->layer;
    const int32_t no_offset = 0;
    return dnnl_gemm_u8s8s32('N', 'N', 'F', tile->rows, tile->columns, layer->depth, 1, left,
                             layer->depth, 0, weights_of(tile), layer->columns, 0,
                             accumulates ? 1.0F : 0.0F, tile->sums, tile->sums_pitch, &no_offset);
}

/* ---- Without saturating ---- */

/* Returns the number of values that were outside the window. */
ONEDNN_WIDE_VECTORS static int64_t clip(const uint8_t *values, int64_t count, uint8_t base,
                                        uint8_t *clipped) {
    enum { BLOCK = 224 }; /* whole vectors, and few enough to count in a byte */
    int64_t outside = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        uint8_t found = 0;
        for (int64_t i = first, end = ebb_min(first + BLOCK, count); i < end; i++) {
            uint8_t value = values[i];
            uint8_t above = (uint8_t)((value > base ? value : base) - base);
            clipped[i] = above < WINDOW ? above : WINDOW;
            found = (uint8_t)(found + ((uint8_t)(value - base) > WINDOW));
        }
        outside += found;
    }
    return outside;
}

/* The first position from `at` on whose value was clipped, or `count`. It takes eight at a time. */
static inline int64_t next_clipped(const uint8_t *values, const uint8_t *clipped, uint8_t base,
                                   int64_t at, int64_t count) {
    const uint64_t bases = base * (UINT64_MAX / UINT8_MAX);
    for (; at + (int64_t)sizeof bases <= count; at += sizeof bases) {
        uint64_t whole = 0;
        uint64_t taken = 0;
        memcpy(&whole, values + at, sizeof whole);
        memcpy(&taken, clipped + at, sizeof taken);
        if (whole != taken + bases) {
            return at + __builtin_ctzll(le64toh(whole ^ (taken + bases))) / CHAR_BIT;
        }
    }
    while (at < count && values[at] == clipped[at] + base) {
        at++;
    }
    return at;
}

ONEDNN_WIDE_VECTORS static void add_excess(const onednn_tile *tile, int64_t row, uint8_t base,
                                           const uint8_t *clipped) {
    const int64_t depth = tile->layer->depth;
    const int64_t pitch = tile->layer->columns;
    const int64_t columns = tile->columns;
    const uint8_t *values = tile->left + row * depth;
    const int8_t *weights = weights_of(tile);
    int32_t *restrict sums = tile->sums + row * tile->sums_pitch;
    for (int64_t k = 0; (k = next_clipped(values, clipped, base, k, depth)) < depth; k++) {
        const int16_t excess = (int16_t)(values[k] - base - clipped[k]);
        for (int64_t i = 0; i < columns; i++) {
            sums[i] += (int16_t)(excess * weights[k * pitch + i]);
        }
    }
}

static dnnl_status_t multiply_halves(const onednn_tile *tile, uint8_t *buffer) {
    const uint8_t *values = tile->left;
    const int64_t count = tile->rows * tile->layer->depth;
    dnnl_status_t status = dnnl_success;
    for (int half = 0; half < 2 && status == dnnl_success; half++) {
        for (int64_t i = 0; i < count; i++) {
            buffer[i] = (uint8_t)((values[i] + half) / 2);
        }
        status = multiply(tile, buffer, half);
    }
    return status;
}

static dnnl_status_t multiply_in_window(const onednn_tile *tile, uint8_t *buffer,
                                        uint8_t *out_base) {
    enum { EXCESS_COST = 16 }; /* of adding one, in terms of a value that oneDNN multiplies */
    const int64_t depth = tile->layer->depth;
    const int64_t centred = onednn_zero_point(&tile->operands->left, 0) - WINDOW / 2;
    const uint8_t base = (uint8_t)ebb_min(ebb_max(centred, 0), UINT8_MAX - WINDOW);
    const int64_t outside = clip(tile->left, tile->rows * depth, base, buffer);
    if (outside * EXCESS_COST > tile->rows * depth) {
        return multiply_halves(tile, buffer);
    }
    dnnl_status_t status = multiply(tile, buffer, false);
    for (int64_t row = 0; status == dnnl_success && outside > 0 && row < tile->rows; row++) {
        add_excess(tile, row, base, buffer + row * depth);
    }
    *out_base = base;
    return status;
}

/* ---- Zero points ---- */

/* Reads those of the signed weights. Returns whether all are 0. */
static bool read_right_zeros(const onednn_tile *tile, int16_t *zeros) {
    const int64_t channel = onednn_tile_channel(tile);
    bool symmetric = true;
    for (int64_t i = 0; i < tile->columns; i++) {
        zeros[i] = (int16_t)(onednn_zero_point(&tile->operands->right, channel + i) - ONEDNN_FLIP);
        symmetric = symmetric && zeros[i] == 0;
    }
    return symmetric;
}

/* Unsigned arithmetic wraps, as the result may. */
ONEDNN_WIDE_VECTORS static void remove_zero_points(const onednn_tile *tile, uint8_t base) {
    const int64_t depth = tile->layer->depth;
    const int64_t columns = tile->columns;
    const int32_t *column_sums = tile->layer->column_sums + onednn_tile_channel(tile);
    const uint32_t left_zero = onednn_zero_point(&tile->operands->left, 0);
    int16_t right_zeros[ONEDNN_MOST_TILE_COLUMNS];
    const bool symmetric = read_right_zeros(tile, right_zeros);
    for (int64_t row = 0; (!symmetric || left_zero != base) && row < tile->rows; row++) {
        uint32_t *restrict sums = (uint32_t *)tile->sums + row * tile->sums_pitch;
        const uint8_t *values = tile->left + row * depth;
        uint32_t row_sum = 0;
        for (int64_t k = 0; !symmetric && k < depth; k++) {
            row_sum += values[k] - left_zero;
        }
        for (int64_t i = 0; i < columns; i++) {
            sums[i] -= (left_zero - base) * column_sums[i] + row_sum * right_zeros[i];
        }
    }
}

/* Each column has a factor of its own on the left, so this is no matrix product. */
ONEDNN_WIDE_VECTORS static void sum_depthwise(const onednn_tile *tile) {
    const int64_t columns = tile->columns;
    const int16_t left_zero = onednn_zero_point(&tile->operands->left, 0);
    int16_t right_zeros[ONEDNN_MOST_TILE_COLUMNS];
    read_right_zeros(tile, right_zeros);
    const uint8_t *values = tile->left;
    for (int64_t row = 0; row < tile->rows; row++) {
        uint32_t *restrict sums = (uint32_t *)tile->sums + row * tile->sums_pitch;
        memset(sums, 0, columns * sizeof *sums);
        for (int64_t tap = 0; tap < tile->layer->taps; tap++, values += columns) {
            const int8_t *weights = weights_of(tile) + tap * tile->layer->columns;
            for (int64_t i = 0; i < columns; i++) {
                sums[i] +=
                    (int16_t)(values[i] - left_zero) * (int16_t)(weights[i] - right_zeros[i]);
            }
        }
    }
}

dnnl_status_t onednn_sum_tile(const onednn_tile *tile, uint8_t *buffer) {
    if (tile->layer->depthwise) {
        sum_depthwise(tile);
        return dnnl_success;
    }
    uint8_t base = 0;
    dnnl_status_t status = tile->layer->may_saturate ? multiply_in_window(tile, buffer, &base)
                                                     : multiply(tile, tile->left, false);
    if (status == dnnl_success) {
        remove_zero_points(tile, base);
    }
    return status;
}

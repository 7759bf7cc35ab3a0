/* The right-hand side of a product, packed in the order in which `multiply` reads it: blocks of
 * the depth, each cut into panels of a few vectors of columns. */
#ifndef EBB_PLUGINS_SIMD_MATRIX_H
#define EBB_PLUGINS_SIMD_MATRIX_H

#include "plugins/simd/simd.h"

enum { SIMD_AXES = EBB_MAX_SPATIAL_RANK, SIMD_CHANNEL_BLOCK = 32, SIMD_MOST_DEPTH_BLOCK = 512 };

/* What a product sums over, and where that lies in one of its operands. The order is: block of
 * channels, tap, channel. So the taps of a window meet the same cache lines one after another. */
typedef struct simd_depth {
    int64_t channels;
    ptrdiff_t channel_pitch;
    int64_t taps[SIMD_AXES];
    ptrdiff_t tap_pitches[SIMD_AXES];
} simd_depth;

static inline simd_depth simd_plain_depth(int64_t length, ptrdiff_t pitch) {
    return (simd_depth){length, pitch, {1, 1, 1}, {0}};
}

void simd_depth_offsets(const simd_depth *depth, simd_range range, ptrdiff_t *out_offsets);

typedef struct simd_matrix {
    const simd_routines *routines;
    int64_t depth;
    int64_t block_depth; /* whole blocks of channels, if SIMD_MOST_DEPTH_BLOCK holds one */
    int64_t columns;
    int64_t interleave; /* as in simd_panel; above 1, there is one panel */
    int64_t vectors;    /* in a row, of all panels */
    int64_t panels;
    float *data;
} simd_matrix;

/* One without data yet. */
simd_matrix simd_matrix_of(const simd_routines *routines, int64_t channels, int64_t taps,
                           int64_t columns);

/* Interleaves its depth, if that is faster. The left-hand side's channels must be dense. */
void simd_matrix_interleave(simd_matrix *matrix, int64_t channels);

/* Roughly the cycles that one row of a product takes. */
double simd_row_cycles(const simd_matrix *matrix);

static inline int64_t simd_matrix_floats(const simd_matrix *matrix) {
    return matrix->depth / matrix->interleave * matrix->vectors * matrix->routines->lanes;
}

/* One of several of the same shape, which follow each other in memory. */
static inline simd_matrix simd_matrix_at(const simd_matrix *first, int64_t index) {
    simd_matrix matrix = *first;
    matrix.data += index * simd_matrix_floats(first);
    return matrix;
}

/* The columns of those panels. */
simd_range simd_panel_columns(const simd_matrix *matrix, simd_range panels);

/* A panel's row of that depth. The rest of the row's block follows it. */
float *simd_panel_row(const simd_matrix *matrix, simd_range columns, int64_t row);

/* Column j of an unpacked matrix starts at
 * data + j / inner_columns * outer_pitch + j % inner_columns * column_pitch. */
typedef struct simd_unpacked {
    const float *data;
    simd_depth depth;
    ptrdiff_t column_pitch;
    int64_t inner_columns;
    ptrdiff_t outer_pitch;
    float factor; /* for every element */
} simd_unpacked;

static inline simd_unpacked simd_unpacked_of(const float *data, simd_depth depth,
                                             ptrdiff_t column_pitch) {
    return (simd_unpacked){data, depth, column_pitch, INT64_MAX, 0, 1};
}

void simd_pack(const simd_matrix *matrix, const simd_unpacked *from);

#endif

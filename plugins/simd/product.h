/* Rows times a packed matrix, and how to cut a large product into tasks. */
#ifndef EBB_PLUGINS_SIMD_PRODUCT_H
#define EBB_PLUGINS_SIMD_PRODUCT_H

#include "plugins/simd/matrix.h"

enum { SIMD_MOST_ROWS = 512 };

typedef struct simd_product {
    const float *left;
    int64_t rows; /* 1 to SIMD_MOST_ROWS */
    const ptrdiff_t *row_offsets;
    simd_depth depth;
    const simd_matrix *right;
    simd_range panels;
    simd_destination to;  /* from the first of those panels' columns on */
    simd_ahead next_left; /* these two may be empty */
    simd_ahead next_out;
} simd_product;

void simd_multiply(const simd_product *product);

/* One of `parts` equal parts. */
static inline simd_ahead simd_ahead_part(simd_ahead whole, int64_t parts, int64_t part) {
    const int64_t floats = whole.floats / parts;
    return (simd_ahead){floats ? whole.data + part * floats : NULL, floats};
}

/* What is read or written first in those rows of a destination, if it has them. */
static inline simd_ahead simd_rows_ahead(const simd_destination *to, simd_range rows,
                                         int64_t all_rows) {
    const int64_t count = ebb_min(rows.count, all_rows - rows.first);
    return count > 0 ? (simd_ahead){(to->addend ? to->addend : to->out) + rows.first * to->pitch,
                                    count * to->pitch}
                     : (simd_ahead){0};
}

static inline void simd_spaced_offsets(int64_t count, ptrdiff_t pitch, ptrdiff_t *out_offsets) {
    for (int64_t i = 0; i < count; i++) {
        out_offsets[i] = i * pitch;
    }
}

static inline double simd_product_cycles(const simd_matrix *right, int64_t rows) {
    return (double)rows * simd_row_cycles(right);
}

/* Tasks for `repeats` products of the same shape. How they are cut changes no sum. */
typedef struct simd_cut {
    int64_t most_rows; /* in one task */
    int64_t panel_groups;
    bool by_panels; /* neighbouring tasks share weights, rather than rows */
} simd_cut;

simd_cut simd_cut_product(const simd_matrix *right, int64_t rows, int64_t repeats, int64_t threads);

/* Which of `blocks` blocks of rows a task has, and which panels. */
typedef struct simd_task {
    int64_t block;
    simd_range panels;
} simd_task;

simd_task simd_task_of(const simd_cut *cut, const simd_matrix *right, int64_t blocks, int64_t item);

#endif

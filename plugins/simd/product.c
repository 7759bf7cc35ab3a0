#include "plugins/simd/product.h"

/* Sizes for a second-level cache of 512 KiB or more. */
enum {
    CACHED_WEIGHT_FLOATS = 64 * 1024,
    ROWS_FOR_CACHED_WEIGHTS = 192,
    ROWS_FOR_STREAMED_WEIGHTS = 288,
    CACHED_SUM_FLOATS = 64 * 1024,
    FEWEST_ROWS = 24,
    TASKS_FOR_A_THREAD = 4
};

void simd_multiply(const simd_product *product) {
    const simd_matrix *right = product->right;
    const int64_t lanes = right->routines->lanes;
    const simd_range all = simd_panel_columns(right, product->panels);
    const int64_t all_width = simd_round_up(all.count, lanes);
    const int64_t first_width = simd_round_up(
        simd_panel_columns(right, (simd_range){product->panels.first, 1}).count, lanes);
    ptrdiff_t offsets[SIMD_MOST_DEPTH_BLOCK];
    simd_left left = {product->left, product->row_offsets, offsets, product->rows, 0};
    int64_t done = 0;
    do {
        left.depth = simd_min(right->block_depth, right->depth - done);
        const int64_t next_depth = simd_min(right->block_depth, right->depth - done - left.depth);
        simd_depth_offsets(&product->depth, (simd_range){done, left.depth}, offsets);
        simd_destination to = product->to;
        to.activation = next_depth > 0 ? NULL : to.activation;
        if (done > 0) {
            to.bias = NULL;
            to.addend = to.out;
        }
        const float *block = simd_panel_row(right, all, done);
        for (int64_t i = 0; i < product->panels.count; i++) {
            const simd_range columns =
                simd_panel_columns(right, (simd_range){product->panels.first + i, 1});
            const int64_t column = columns.first - all.first;
            const int64_t end = column + simd_round_up(columns.count, lanes);
            simd_panel panel = {block + column * left.depth, columns.count,
                                block + end * left.depth,
                                simd_min(all_width - end, first_width) * left.depth};
            if (end == all_width && next_depth > 0) {
                panel.next = simd_panel_row(right, all, done + left.depth);
                panel.next_floats = first_width * next_depth;
            }
            const simd_destination part = simd_destination_at(&to, 0, column);
            right->routines->multiply(&left, &panel, &part);
        }
        done += left.depth;
    } while (done < right->depth);
}

simd_cut simd_cut_product(const simd_matrix *right, int64_t rows, int64_t repeats,
                          int64_t threads) {
    const bool is_cached = simd_matrix_floats(right) <= CACHED_WEIGHT_FLOATS;
    int64_t blocks =
        simd_divide_up(rows, is_cached ? ROWS_FOR_CACHED_WEIGHTS : ROWS_FOR_STREAMED_WEIGHTS);
    int64_t groups = 1;
    if (right->depth > right->block_depth) { /* then each block of the depth revisits the sums */
        const int64_t sums = simd_divide_up(rows, blocks) * right->columns;
        groups = simd_min(simd_divide_up(sums, CACHED_SUM_FLOATS), right->panels);
    }
    const bool by_panels = !is_cached && right->columns > rows * repeats;
    while (threads > 1 && repeats * blocks * groups < TASKS_FOR_A_THREAD * threads) {
        const bool has_rows = rows / blocks >= 2 * (int64_t)FEWEST_ROWS;
        const bool has_panels = 2 * groups <= right->panels;
        if (has_panels && (!has_rows || (!is_cached && right->columns / groups > rows / blocks))) {
            groups *= 2;
        } else if (has_rows) {
            blocks *= 2;
        } else {
            break;
        }
    }
    return (simd_cut){simd_divide_up(rows, blocks), groups, by_panels};
}

simd_task simd_task_of(const simd_cut *cut, const simd_matrix *right, int64_t blocks,
                       int64_t item) {
    const int64_t group = cut->by_panels ? item / blocks : item % cut->panel_groups;
    return (simd_task){cut->by_panels ? item % blocks : item / cut->panel_groups,
                       simd_part(right->panels, cut->panel_groups, group)};
}

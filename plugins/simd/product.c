#include "plugins/simd/product.h"

/* Sizes for a second-level cache of 512 KiB or more. */
enum {
    CACHED_WEIGHT_FLOATS = 64 * 1024,
    CACHED_ROW_FLOATS = 24 * 1024,
    MOST_CACHED_ROWS = 336,
    ROWS_FOR_STREAMED_WEIGHTS = 288,
    CACHED_SUM_FLOATS = 64 * 1024,
    FEWEST_ROWS = 24,
    TASKS_FOR_A_THREAD = 4,
    MOST_TASKS_FOR_A_THREAD = 12,
    WEIGHTS_FOR_A_ROW = 12
};

static bool is_cached(const simd_matrix *weights) {
    return simd_matrix_floats(weights) <= CACHED_WEIGHT_FLOATS;
}

/* The panel of weights that follows those columns of the block at that depth. */
static simd_ahead weights_after(const simd_product *product, simd_range all, int64_t row,
                                simd_range columns) {
    const simd_matrix *right = product->right;
    simd_range next = {columns.first + columns.count, columns.count};
    if (next.first == all.first + all.count) {
        next.first = all.first;
        row += right->block_depth;
    }
    if (row >= right->depth) { /* the next task's panels, or these again */
        const int64_t after = product->panels.first + product->panels.count;
        next = simd_panel_columns(right, (simd_range){after < right->panels ? after : 0, 1});
        row = 0;
    }
    const int64_t depth = ebb_min(right->block_depth, right->depth - row);
    return depth > 0 ? (simd_ahead){simd_panel_row(right, next, row), next.count * depth}
                     : (simd_ahead){0};
}

void simd_multiply(const simd_product *product) {
    const simd_matrix *right = product->right;
    const simd_range all = simd_panel_columns(right, product->panels);
    const int64_t calls =
        product->panels.count * ebb_max(ebb_divide_up(right->depth, right->block_depth), 1);
    const bool fetches_weights = !product->next_left.floats || !is_cached(right);
    ptrdiff_t offsets[SIMD_MOST_DEPTH_BLOCK];
    simd_left left = {product->left, product->row_offsets, offsets, product->rows, 0};
    for (int64_t call = 0, done = 0; call < calls; done += left.depth) {
        left.depth = ebb_min(right->block_depth, right->depth - done);
        simd_depth_offsets(&product->depth, (simd_range){done, left.depth}, offsets);
        simd_destination to = product->to;
        to.activation = done + left.depth < right->depth ? NULL : to.activation;
        if (done > 0) {
            to.bias = NULL;
            to.addend = to.out;
        }
        for (int64_t i = 0; i < product->panels.count; i++, call++) {
            const simd_range columns =
                simd_panel_columns(right, (simd_range){product->panels.first + i, 1});
            const simd_panel panel = {
                simd_panel_row(right, columns, done),
                columns.count,
                right->interleave,
                {fetches_weights ? weights_after(product, all, done, columns)
                                 : simd_ahead_part(product->next_left, calls, call),
                 simd_ahead_part(is_cached(right) ? product->next_out : product->next_left, calls,
                                 call)}};
            const simd_destination part = simd_destination_at(&to, 0, columns.first - all.first);
            right->routines->multiply(&left, &panel, &part);
        }
    }
}

simd_cut simd_cut_product(const simd_matrix *right, int64_t rows, int64_t repeats,
                          int64_t threads) {
    const bool is_small = is_cached(right);
    const int64_t row_floats = ebb_min(right->depth, right->columns * 8) + right->columns;
    const int64_t good_rows =
        is_small ? ebb_clamp(CACHED_ROW_FLOATS / row_floats / FEWEST_ROWS * FEWEST_ROWS,
                             2 * (int64_t)FEWEST_ROWS, MOST_CACHED_ROWS)
                 : ROWS_FOR_STREAMED_WEIGHTS;
    int64_t blocks = ebb_divide_up(rows, good_rows);
    int64_t groups = 1;
    if (right->depth > right->block_depth) { /* then each block of the depth revisits the sums */
        const int64_t sums = ebb_divide_up(rows, blocks) * right->columns;
        groups = ebb_min(ebb_divide_up(sums, CACHED_SUM_FLOATS), right->panels);
    }
    /* A thread that keeps to its rows finds them in its own cache, where the last step left them.
     * Taking them from another core's costs several times as much as reading weights does. */
    const bool by_panels = !is_small && right->columns > WEIGHTS_FOR_A_ROW * rows * repeats;
    while (threads > 1 && repeats * blocks * groups < TASKS_FOR_A_THREAD * threads) {
        const bool has_rows = rows / blocks >= 2 * (int64_t)FEWEST_ROWS;
        const bool has_panels = 2 * groups <= right->panels;
        const bool wants_panels = !is_small && (by_panels || repeats * blocks >= threads) &&
                                  right->columns / groups > rows / blocks;
        if (has_panels && (!has_rows || wants_panels)) {
            groups *= 2;
        } else if (has_rows) {
            blocks *= 2;
        } else {
            break;
        }
    }
    if (threads > 1 && !is_small) { /* so that no thread waits long for another's last task */
        groups = ebb_clamp(ebb_divide_up(MOST_TASKS_FOR_A_THREAD * threads, repeats * blocks),
                           groups, right->panels);
    }
    return (simd_cut){ebb_divide_up(rows, blocks), groups, by_panels};
}

simd_task simd_task_of(const simd_cut *cut, const simd_matrix *right, int64_t blocks,
                       int64_t item) {
    const int64_t group = cut->by_panels ? item / blocks : item % cut->panel_groups;
    return (simd_task){cut->by_panels ? item % blocks : item / cut->panel_groups,
                       simd_part(right->panels, cut->panel_groups, group)};
}

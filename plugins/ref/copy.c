/* The copy goes by tiles of two axes, so that a transposition uses whole cache lines on both sides
 * and short rows cost no more than long ones. */
#include "plugins/ref/copy.h"

#include <stdlib.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

enum { TILE_ELEMENTS = 4096, TRANSPOSED_COLUMNS = 64 };

typedef struct tiling {
    ref_span to;
    ref_span from;
    ebb_walk_axis columns;
    ebb_walk_axis rows;
    int64_t tile_columns;
    int64_t tile_rows;
    ebb_walk tiles; /* axis 0 steps through the columns, and axis 1 through the rows */
} tiling;

static void copy_tiles(void *argument, int64_t begin, int64_t end) {
    const tiling *job = argument;
    ebb_cursor at;
    ebb_cursor_seek(&job->tiles, begin, &at);
    for (int64_t tile = begin; tile < end; tile++) {
        int64_t columns_left = job->columns.size - at.index[0] * job->tile_columns;
        int64_t rows_left = job->rows.size - at.index[1] * job->tile_rows;
        ref_convert_rows(ref_shift(job->to, at.to), job->rows.to, ref_shift(job->from, at.from),
                         job->rows.from, ebb_min(job->tile_rows, rows_left),
                         ebb_min(job->tile_columns, columns_left));
        ebb_cursor_advance(&job->tiles, &at, 1);
    }
}

/* The axis along which the source is densest, if that is not axis 0; otherwise 0. */
static int32_t transposed_axis(const ebb_walk *walk) {
    int32_t densest = 0;
    for (int32_t i = 1; i < walk->rank; i++) {
        int64_t stride = llabs(walk->axes[i].from);
        if (stride != 0 && stride < llabs(walk->axes[densest].from)) {
            densest = i;
        }
    }
    return densest;
}

static void add_tiles(ebb_walk *tiles, ebb_walk_axis axis, int64_t tile_size) {
    ebb_walk_add(tiles, ebb_divide_up(axis.size, tile_size), axis.to * tile_size,
                 axis.from * tile_size);
}

void ref_copy(const ebb_step *step, const ebb_walk *walk, const ebb_operand *to, int64_t to_offset,
              const ebb_operand *from, int64_t from_offset) {
    if (ebb_walk_elements(walk) == 0) {
        return;
    }
    ebb_walk simple = *walk;
    ebb_walk_simplify(&simple);
    if (simple.rank == 1) {
        ebb_walk_add(&simple, 1, 0, 0);
    }
    int32_t transposed = transposed_axis(&simple);
    int32_t row_axis = transposed ? transposed : 1;
    tiling job = {.to = ref_span_of(to, to_offset, simple.axes[0].to),
                  .from = ref_span_of(from, from_offset, simple.axes[0].from),
                  .columns = simple.axes[0],
                  .rows = simple.axes[row_axis]};
    int64_t least_rows =
        transposed ? ebb_min(job.rows.size, TILE_ELEMENTS / TRANSPOSED_COLUMNS) : 1;
    job.tile_columns = ebb_min(job.columns.size, TILE_ELEMENTS / least_rows);
    job.tile_rows = ebb_min(job.rows.size, TILE_ELEMENTS / job.tile_columns);

    add_tiles(&job.tiles, job.columns, job.tile_columns);
    add_tiles(&job.tiles, job.rows, job.tile_rows);
    for (int32_t i = 1; i < simple.rank; i++) {
        if (i != row_axis) {
            add_tiles(&job.tiles, simple.axes[i], 1);
        }
    }
    ref_parallel(step, ebb_walk_elements(&job.tiles), job.tile_columns * job.tile_rows, copy_tiles,
                 &job);
}

void ref_broadcast(const ebb_step *step, const ebb_operand *to, const ebb_operand *from) {
    ebb_walk walk;
    ebb_walk_broadcast(to, from, &walk);
    ref_copy(step, &walk, to, 0, from, 0);
}

/* Rows times a panel, one tile of sums at a time. A tile stays in registers for the whole depth. */
#include "plugins/simd/vector/ending.h"

enum { MOST_ROWS = 8, LINE_FLOATS = 16 };

typedef struct tiles {
    simd_left left; /* this, `to` and `ahead` move on as tiles are done */
    simd_destination to;
    fetcher ahead[SIMD_AHEAD_STREAMS];
    const float *right;
    int64_t width;
    ending end;
} tiles;

/* Loops over a tile, with `i` for the row and `j` for the vector. */
#define EACH_SUM UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < vectors; j++)

/* `last` floats of the last vector count. */
TEMPLATE void add_addend(const simd_destination *to, vector *sums, int rows, int vectors,
                         int64_t last) {
    EACH_SUM {
        sums[i * vectors + j] +=
            load_up_to(to->addend + i * to->pitch + j * lanes, j + 1 < vectors ? lanes : last);
    }
}

TEMPLATE void store_sums(float *out, ptrdiff_t pitch, const vector *sums, int rows, int vectors,
                         int64_t last) {
    EACH_SUM {
        store_up_to(out + i * pitch + j * lanes, sums[i * vectors + j],
                    j + 1 < vectors ? lanes : last);
    }
}

TEMPLATE void end_tile(tiles *job, vector *sums, int rows, int vectors) {
    const int64_t last = job->width & (lanes - 1);
    if (job->to.addend) {
        if (last == 0) {
            add_addend(&job->to, sums, rows, vectors, lanes);
        } else {
            add_addend(&job->to, sums, rows, vectors, last);
        }
    }
    end_in_registers(&job->end, sums, rows * vectors);
    if (last == 0) {
        store_sums(job->to.out, job->to.pitch, sums, rows, vectors, lanes);
    } else {
        store_sums(job->to.out, job->to.pitch, sums, rows, vectors, last);
    }
    end_afterwards(&job->end, job->to.out, job->to.pitch, rows, job->width);
}

TEMPLATE void add_step(vector *sums, const float *const *row, ptrdiff_t offset, const float *right,
                       int rows, int vectors) {
    vector weights[MOST_PANEL_VECTORS];
    UNROLLED for (int j = 0; j < vectors; j++) {
        weights[j] = load(right + j * lanes);
    }
    EACH_SUM {
        sums[i * vectors + j] += row[i][offset] * weights[j];
    }
}

TEMPLATE void multiply_tile(tiles *job, int rows, int vectors) {
    vector sums[MOST_ROWS * MOST_PANEL_VECTORS];
    UNROLLED for (int j = 0; j < vectors; j++) {
        const int64_t left = j + 1 < vectors ? lanes : job->width - j * lanes;
        const vector start = job->to.bias ? load_up_to(job->to.bias + j * lanes, left) : splat(0);
        UNROLLED for (int i = 0; i < rows; i++) {
            sums[i * vectors + j] = start;
        }
    }
    const float *row[MOST_ROWS];
    const float *touched = job->to.addend ? job->to.addend : job->to.out;
    UNROLLED for (int i = 0; i < rows; i++) {
        row[i] = job->left.data + job->left.row_offsets[i];
        OPAQUE(row[i]);
        UNROLLED for (int j = 0; j < vectors * LANES; j += LINE_FLOATS) {
            __builtin_prefetch(touched + i * job->to.pitch + j);
        }
    }
    const float *right = job->right;
    const ptrdiff_t *offset = job->left.depth_offsets;
    const ptrdiff_t *end = offset + job->left.depth;
    if (job->left.depth % 2) {
        add_step(sums, row, *offset++, right, rows, vectors);
        right += vectors * lanes;
    }
    fetcher ahead[] = {job->ahead[0], job->ahead[1]};
    for (; offset < end; offset += 2) {
        UNROLLED for (int half = 0; half < 2; half++, right += vectors * lanes) {
            fetch(&ahead[half]);
            add_step(sums, row, offset[half], right, rows, vectors);
        }
    }
    OPAQUE(job);
    job->ahead[0].at = ahead[0].at;
    job->ahead[1].at = ahead[1].at;
    end_tile(job, sums, rows, vectors);
}

/* The shapes of tile, as X(rows, vectors). */
#define UP_TO_4(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_6(X, vectors) UP_TO_4(X, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8(X, vectors) UP_TO_6(X, vectors) X(7, vectors) X(8, vectors)
#if REGISTERS == 32
#define SHAPES(X) UP_TO_8(X, 1) UP_TO_8(X, 2) UP_TO_8(X, 3) UP_TO_6(X, 4)
static const int64_t most_rows[MOST_PANEL_VECTORS] = {8, 8, 8, 6};
#else
#define SHAPES(X) UP_TO_8(X, 1) UP_TO_6(X, 2) UP_TO_4(X, 3)
static const int64_t most_rows[MOST_PANEL_VECTORS] = {8, 6, 4};
#endif

#define DEFINE(rows, vectors)                                                                      \
    static void multiply_##rows##_by_##vectors(tiles *job) {                                       \
        multiply_tile(job, rows, vectors);                                                         \
    }
SHAPES(DEFINE)

#define LIST(rows, vectors) [(vectors)-1][(rows)-1] = multiply_##rows##_by_##vectors,
static void (*const by_shape[MOST_PANEL_VECTORS][MOST_ROWS])(tiles *job) = {SHAPES(LIST)};

void IN_SET(multiply)(const simd_left *left, const simd_panel *right, const simd_destination *to) {
    if (right->interleave > 1) {
        IN_SET(multiply_interleaved)(left, right, to);
        return;
    }
    const int64_t vectors = (right->width + lanes - 1) / lanes;
    /* Tiles of about equal height, since a low one runs at a fraction of the speed. */
    const uint32_t most = (uint32_t)most_rows[vectors - 1];
    const uint32_t count = ((uint32_t)left->rows + most - 1) / most;
    const uint32_t height = (uint32_t)left->rows / count;
    const uint32_t taller = (uint32_t)left->rows % count;
    tiles job;
    job.left = *left;
    job.to = *to;
    job.right = right->data;
    job.width = right->width;
    job.end = ending_of(to->activation);
    for (int i = 0; i < SIMD_AHEAD_STREAMS; i++) {
        job.ahead[i] = fetcher_of(right->ahead[i], count * (left->depth / 2), &job);
    }
    for (uint32_t i = 0, rows = 0; i < count; i++) {
        job.left.row_offsets += rows;
        job.to.out += rows * to->pitch;
        job.to.addend = to->addend ? job.to.addend + rows * to->pitch : NULL;
        rows = height + (i < taller);
        by_shape[vectors - 1][rows - 1](&job);
    }
}

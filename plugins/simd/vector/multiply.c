/* Rows times a panel, one tile of sums at a time. A tile stays in registers for the whole depth. */
#include "plugins/simd/vector/set.h"

enum { MOST_ROWS = 8, LINE_FLOATS = 16 };

typedef struct tile {
    const simd_left *left;
    const ptrdiff_t *row_offsets;
    const float *right;
    int64_t width;
    simd_destination to;
    ending end;
    const float *wanted; /* fetched into the cache, one step for each of the depth */
    ptrdiff_t wanted_step;
} tile;

typedef vector sums[MOST_ROWS][MOST_PANEL_VECTORS];

#define EACH_SUM(i, j)                                                                             \
    UNROLLED for (int i = 0; (i) < rows; (i)++) UNROLLED for (int j = 0; (j) < vectors; (j)++)

/* `last` floats of the last vector count. */
TEMPLATE void store_tile(const tile *job, sums sum, int rows, int vectors, int64_t last) {
    const ptrdiff_t pitch = job->to.pitch;
    const float *addend = job->to.addend;
    if (addend) {
        EACH_SUM(i, j) {
            sum[i][j] += load_up_to(addend + i * pitch + j * lanes, j + 1 < vectors ? lanes : last);
        }
    }
    if (job->end.clamps) {
        const float low = job->end.low;
        const float high = job->end.high;
        EACH_SUM(i, j) {
            sum[i][j] = clamp(sum[i][j], low, high);
        }
    }
    float *out = job->to.out;
    EACH_SUM(i, j) {
        store_up_to(out + i * pitch + j * lanes, sum[i][j], j + 1 < vectors ? lanes : last);
    }
}

TEMPLATE void multiply_tile(const tile *job, int rows, int vectors) {
    const int64_t last = job->width - (vectors - 1) * lanes;
    sums sum;
    UNROLLED for (int j = 0; j < vectors; j++) {
        const float *bias = job->to.bias;
        vector start =
            bias ? load_up_to(bias + j * lanes, j + 1 < vectors ? lanes : last) : splat(0);
        UNROLLED for (int i = 0; i < rows; i++) {
            sum[i][j] = start;
        }
    }
    const float *row[MOST_ROWS];
    const float *touched = job->to.addend ? job->to.addend : job->to.out;
    UNROLLED for (int i = 0; i < rows; i++) {
        row[i] = job->left->data + job->row_offsets[i];
        UNROLLED for (int j = 0; j < vectors * LANES; j += LINE_FLOATS) {
            __builtin_prefetch(touched + i * job->to.pitch + j);
        }
    }
    const float *right = job->right;
    const float *wanted = job->wanted;
    const ptrdiff_t wanted_step = job->wanted_step;
    const ptrdiff_t *offset = job->left->depth_offsets;
    const ptrdiff_t *end = offset + job->left->depth;
    for (; offset < end; offset++) {
        vector weights[MOST_PANEL_VECTORS];
        UNROLLED for (int j = 0; j < vectors; j++) {
            weights[j] = load(right + j * lanes);
        }
        __builtin_prefetch(wanted, 0, 2);
        EACH_SUM(i, j) {
            sum[i][j] += row[i][*offset] * weights[j];
        }
        right += vectors * lanes;
        wanted += wanted_step;
    }
    if (last == lanes) {
        store_tile(job, sum, rows, vectors, lanes);
    } else {
        store_tile(job, sum, rows, vectors, smaller(last, lanes - 1));
    }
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
    static void multiply_##rows##_by_##vectors(const tile *job) {                                  \
        multiply_tile(job, rows, vectors);                                                         \
    }
SHAPES(DEFINE)

#define LIST(rows, vectors) [(vectors)-1][(rows)-1] = multiply_##rows##_by_##vectors,
static void (*const by_shape[MOST_PANEL_VECTORS][MOST_ROWS])(const tile *job) = {SHAPES(LIST)};

void IN_SET(multiply)(const simd_left *left, const simd_panel *right, const simd_destination *to) {
    const int64_t vectors = (right->width + lanes - 1) / lanes;
    /* Tiles of about equal height, since a low one runs at a fraction of the speed. */
    const uint32_t most = (uint32_t)most_rows[vectors - 1];
    const uint32_t tiles = ((uint32_t)left->rows + most - 1) / most;
    const uint32_t height = (uint32_t)left->rows / tiles;
    const uint32_t taller = (uint32_t)left->rows % tiles;
    tile job = {.left = left,
                .right = right->data,
                .width = right->width,
                .end = ending_of(to->activation),
                .wanted = right->data};
    if (right->next_floats > 0 && left->depth > 0) {
        job.wanted = right->next;
        job.wanted_step = (uint32_t)right->next_floats / (tiles * (uint32_t)left->depth);
    }
    for (int64_t i = 0, first = 0; i < tiles; i++) {
        const int64_t rows = height + (i < taller);
        job.row_offsets = left->row_offsets + first;
        job.to = simd_destination_at(to, first, 0);
        by_shape[vectors - 1][rows - 1](&job);
        end_afterwards(&job.end, job.to.out, to->pitch, rows, right->width);
        job.wanted += job.wanted_step * left->depth;
        first += rows;
    }
}

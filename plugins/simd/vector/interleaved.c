/* Rows times a panel of few columns. Each column has several lanes, which sum neighbouring steps of
 * the depth and are added up at the end. */
#include "plugins/simd/vector/set.h"

enum { MOST_VECTORS = SIMD_MOST_INTERLEAVED_VECTORS, MOST_ROWS = 8, BATCH_ROWS = 48 };

typedef struct batch {
    simd_left left;
    const float *right;
    fetcher ahead[SIMD_AHEAD_STREAMS];
    vector sums[BATCH_ROWS * MOST_VECTORS + 1];
} batch;

TEMPLATE int tile_rows(int vectors) {
    return REGISTERS == 32 || vectors == 1 ? MOST_ROWS : 12 / vectors;
}

/* The last tile repeats the last row, to be as high as the others. */
TEMPLATE void multiply_batch(batch *job, int interleave, int vectors) {
    const int rows = tile_rows(vectors);
    fetcher ahead[] = {job->ahead[0], job->ahead[1]};
    for (int64_t first = 0; first < job->left.rows; first += rows) {
        vector sums[MOST_ROWS * MOST_VECTORS] = {0};
        const float *row[MOST_ROWS];
        UNROLLED for (int i = 0; i < rows; i++) {
            row[i] = job->left.data + job->left.row_offsets[smaller(first + i, job->left.rows - 1)];
            OPAQUE(row[i]);
        }
        const float *right = job->right;
        const ptrdiff_t *offset = job->left.depth_offsets;
        for (const ptrdiff_t *end = offset + job->left.depth; offset < end; offset += interleave) {
            fetch(&ahead[0]);
            fetch(&ahead[1]);
            UNROLLED for (int i = 0; i < rows; i++) {
                const vector steps = load_repeating(row[i] + *offset, interleave);
                UNROLLED for (int j = 0; j < vectors; j++) {
                    sums[i * vectors + j] += steps * load(right + j * lanes);
                }
            }
            right += vectors * lanes;
        }
        UNROLLED for (int i = 0; i < rows * vectors; i++) {
            job->sums[first * vectors + i] = sums[i];
        }
    }
    job->ahead[0] = ahead[0];
    job->ahead[1] = ahead[1];
}

/* The shapes of panel, as X(interleave, vectors). */
#define UP_TO_3(X, interleave) X(interleave, 1) X(interleave, 2) X(interleave, 3)
#if LANES >= 8
#define SHAPES(X) UP_TO_3(X, 2) UP_TO_3(X, 4) UP_TO_3(X, 8)
#else
#define SHAPES(X) UP_TO_3(X, 2) UP_TO_3(X, 4)
#endif

#define DEFINE(interleave, vectors)                                                                \
    static void multiply_##interleave##_in_##vectors(batch *job) {                                 \
        multiply_batch(job, interleave, vectors);                                                  \
    }
SHAPES(DEFINE)

#define LIST(interleave, vectors) [interleave][(vectors)-1] = multiply_##interleave##_in_##vectors,
static void (*const by_shape[SIMD_MOST_INTERLEAVE + 1][MOST_VECTORS])(batch *job) = {SHAPES(LIST)};

void IN_SET(multiply_interleaved)(const simd_left *left, const simd_panel *right,
                                  const simd_destination *to) {
    const int64_t vectors = (right->width * right->interleave + lanes - 1) / lanes;
    const int64_t steps = left->rows / tile_rows((int)vectors) * (left->depth / right->interleave);
    batch job;
    job.left = *left;
    job.right = right->data;
    for (int i = 0; i < SIMD_AHEAD_STREAMS; i++) {
        job.ahead[i] = fetcher_of(right->ahead[i], steps, &job);
    }
    for (int64_t first = 0; first < left->rows; first += BATCH_ROWS) {
        job.left.row_offsets = left->row_offsets + first;
        job.left.rows = smaller(left->rows - first, BATCH_ROWS);
        by_shape[right->interleave][vectors - 1](&job);
        ptrdiff_t pitch = vectors * lanes;
        for (int64_t apart = right->interleave, count = job.left.rows * vectors; apart > 1;
             apart /= 2) {
            job.sums[count] = splat(0);
            count = (count + 1) / 2;
            for (int64_t i = 0; i < count; i++) {
                job.sums[i] = add_pairs(job.sums[2 * i], job.sums[2 * i + 1]);
            }
            pitch /= 2;
        }
        const simd_destination part = simd_destination_at(to, first, 0);
        IN_SET(finish)((const float *)job.sums, pitch, job.left.rows, right->width, &part);
    }
}

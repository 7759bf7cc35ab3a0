#include "plugins/ref/vectors.h"

/* Partial sums side by side, in a fixed order, so that every compiler gives the same result. */
enum { LANES = 16 };

/* The most terms that one float32 sum takes. */
enum { FLOAT32_TERMS = REF_BLOCK / LANES };

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define VECTOR_FUNCTIONS(suffix, type)                                                             \
    static double dot_##suffix(const type *left, const type *right, int64_t count) {               \
        type lanes[LANES] = {0};                                                                   \
        int64_t done = 0;                                                                          \
        for (; done + LANES <= count; done += LANES) {                                             \
            _Pragma("omp simd") for (int i = 0; i < LANES; i++) {                                  \
                lanes[i] += left[done + i] * right[done + i];                                      \
            }                                                                                      \
        }                                                                                          \
        type quarters[LANES / 4];                                                                  \
        for (int i = 0; i < LANES / 4; i++) {                                                      \
            quarters[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]);              \
        }                                                                                          \
        double sum = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);                    \
        for (; done < count; done++) {                                                             \
            sum += left[done] * right[done];                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }                                                                                              \
    static void add_scaled_##suffix(type *sums, type factor, const type *terms, int64_t count) {   \
        for (int64_t i = 0; i < count; i++) {                                                      \
            sums[i] += factor * terms[i];                                                          \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

VECTOR_FUNCTIONS(floats, float)
VECTOR_FUNCTIONS(reals, double)

static ebb_dtype term_type(const ref_matrix *matrix) {
    return matrix->first_row.dtype == EBB_FLOAT32 ? EBB_FLOAT32 : EBB_FLOAT64;
}

/* A block of one row, in the type of the terms: where it lies if it has that type. */
static const void *row_block(const ref_matrix *matrix, int64_t row, int64_t first, int64_t count,
                             ref_buffer *buffer) {
    ref_span block = ref_shift(matrix->first_row, row * matrix->pitch + first);
    if (block.dtype == term_type(matrix)) {
        return block.data;
    }
    ref_load_reals(buffer->reals, block, count);
    return buffer;
}

void ref_add_row_products(double *sums, ref_matrix matrix, ref_span vector) {
    ebb_dtype type = term_type(&matrix);
    for (int64_t first = 0; first < matrix.columns; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, matrix.columns - first);
        ref_buffer elements;
        ref_buffer buffer;
        ref_convert(ref_dense(&elements, type), ref_shift(vector, first * vector.stride), count);
        for (int64_t row = 0; row < matrix.rows; row++) {
            const void *block = row_block(&matrix, row, first, count, &buffer);
            sums[row] += type == EBB_FLOAT32 ? dot_floats(block, elements.floats, count)
                                             : dot_reals(block, elements.reals, count);
        }
    }
}

/* For a block of columns. */
static void add_float_rows(double *sums, const double *weights, const ref_matrix *matrix,
                           int64_t first, int64_t count) {
    const float *block = (const float *)matrix->first_row.data + first;
    for (int64_t row = 0; row < matrix->rows;) {
        float partial[REF_BLOCK];
        memset(partial, 0, count * sizeof *partial);
        for (int64_t end = ebb_min(row + FLOAT32_TERMS, matrix->rows); row < end; row++) {
            add_scaled_floats(partial, (float)weights[row], block + row * matrix->pitch, count);
        }
        for (int64_t i = 0; i < count; i++) {
            sums[i] += partial[i];
        }
    }
}

void ref_add_weighted_rows(double *sums, const double *weights, ref_matrix matrix) {
    for (int64_t first = 0; first < matrix.columns; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, matrix.columns - first);
        if (term_type(&matrix) == EBB_FLOAT32) {
            add_float_rows(sums + first, weights, &matrix, first, count);
            continue;
        }
        for (int64_t row = 0; row < matrix.rows; row++) {
            ref_buffer buffer;
            add_scaled_reals(sums + first, weights[row],
                             row_block(&matrix, row, first, count, &buffer), count);
        }
    }
}

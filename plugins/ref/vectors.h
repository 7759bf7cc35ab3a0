/* Products of a matrix and a vector, for the ops that go step by step or row by row. The matrix is
 * read where it lies: its rows are dense, of any float type, and start `pitch` apart. With a
 * float32 matrix the terms are float32, and only short runs of them are added in it. */
#ifndef EBB_PLUGINS_REF_VECTORS_H
#define EBB_PLUGINS_REF_VECTORS_H

#include "plugins/ref/values.h"

typedef struct ref_matrix {
    ref_span first_row;
    int64_t pitch;
    int64_t rows;
    int64_t columns;
} ref_matrix;

static inline void ref_scale_vector(double *values, double factor, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] *= factor;
    }
}

/* sums += matrix x vector. There is a sum for each row, and an element for each column. */
void ref_add_row_products(double *sums, ref_matrix matrix, ref_span vector);

/* sums += weights x matrix. There is a sum for each column, and a weight for each row. */
void ref_add_weighted_rows(double *sums, const double *weights, ref_matrix matrix);

#endif

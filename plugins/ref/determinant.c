/* Det and Inverse, by Gaussian elimination with partial pivoting, in float64. */
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

/* The row from `column` down with the largest element in it. A NaN wins, so that it spreads. */
static int64_t find_pivot(const double *matrix, int64_t order, int64_t column) {
    int64_t best = column;
    for (int64_t row = column + 1; row < order; row++) {
        double size = fabs(matrix[row * order + column]);
        best = size > fabs(matrix[best * order + column]) || isnan(size) ? row : best;
    }
    return best;
}

static void swap_rows(double *one, double *other, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double kept = one[i];
        one[i] = other[i];
        other[i] = kept;
    }
}

/* The product keeps its exponent apart, so that it overflows only if the result does. */
static double eliminate(double *matrix, int64_t order) {
    double product = 1;
    long exponent = 0;
    for (int64_t column = 0; column < order; column++) {
        double *top = matrix + column * order;
        int64_t pivot = find_pivot(matrix, order, column);
        swap_rows(top, matrix + pivot * order, order);
        if (top[column] == 0) {
            return 0;
        }
        for (double *row = top + order; row < matrix + order * order; row += order) {
            double factor = row[column] / top[column];
            for (int64_t i = column + 1; i < order; i++) {
                row[i] -= factor * top[i];
            }
        }
        int shift = 0;
        product = frexp((pivot == column ? product : -product) * top[column], &shift);
        exponent += shift;
    }
    return scalbln(product, exponent);
}

static int64_t order_of(const ebb_step *step) {
    return step->inputs[0]->dims[step->inputs[0]->rank - 1];
}

static void determine_one(const void *job, int64_t item, void *slot) {
    const ebb_step *step = job;
    int64_t order = order_of(step);
    if (order > 0) {
        ref_load_reals(slot, ref_span_of(step->inputs[0], item * order * order, 1), order * order);
    }
    ref_fill(ref_span_of(step->outputs[0], item, 1), eliminate(slot, order), 1);
}

/* Each step on the matrix is repeated on what starts as the identity. A singular matrix gives
 * numbers that are not finite. */
static void invert(double *matrix, double *inverse, int64_t order) {
    for (int64_t column = 0; column < order; column++) {
        int64_t top = column * order;
        int64_t pivot = find_pivot(matrix, order, column) * order;
        swap_rows(matrix + top, matrix + pivot, order);
        swap_rows(inverse + top, inverse + pivot, order);
        double divisor = matrix[top + column];
        for (int64_t i = 0; i < order; i++) {
            matrix[top + i] /= divisor;
            inverse[top + i] /= divisor;
        }
        for (int64_t row = 0; row < order * order; row += order) {
            double factor = matrix[row + column];
            for (int64_t i = 0; i < order && row != top; i++) {
                matrix[row + i] -= factor * matrix[top + i];
                inverse[row + i] -= factor * inverse[top + i];
            }
        }
    }
}

static void invert_one(const void *job, int64_t item, void *slot) {
    const ebb_step *step = job;
    int64_t order = order_of(step);
    int64_t count = order * order;
    double *inverse = (double *)slot + count;
    ref_load_reals(slot, ref_span_of(step->inputs[0], item * count, 1), count);
    for (int64_t i = 0; i < count; i++) {
        inverse[i] = i / order == i % order;
    }
    invert(slot, inverse, order);
    ref_store_reals(ref_span_of(step->outputs[0], item * count, 1), inverse, count);
}

static ref_slotted matrices_of(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    bool inverts = step->outputs[0]->rank == input->rank;
    int64_t order = order_of(step);
    return (ref_slotted){.count = ebb_dims_product(input, 0, input->rank - 2),
                         .cost = pow((double)order, 3),
                         .slot_bytes = (1 + inverts) * order * order * sizeof(double),
                         .run = inverts ? invert_one : determine_one};
}

static ebb_status measure_matrices(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    ref_slotted matrices = matrices_of(step);
    ref_slotted_measure(step, &matrices, out_needs);
    return EBB_OK;
}

static ebb_status run_matrices(const ebb_step *step, ebb_error *error) {
    (void)error;
    ref_slotted matrices = matrices_of(step);
    ref_slotted_run(step, &matrices, step);
    return EBB_OK;
}

const ebb_kernel ref_determinant_kernels[] = {
    {.op = "Det", .measure = measure_matrices, .run = run_matrices},
    {.domain = "ebb", .op = "Inverse", .measure = measure_matrices, .run = run_matrices},
    {0},
};

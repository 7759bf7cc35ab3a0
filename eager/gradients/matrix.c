/* Products of matrices. */
#include "eager/gradients/rules.h"

static ebb_variable *multiply(ebb_algebra *algebra, ebb_variable *left, bool turns_left,
                              ebb_variable *right, bool turns_right) {
    return EBB_OP_WITH(
        algebra, "Gemm",
        EBB_WITH(EBB_INT_ATTRIBUTE("transA", turns_left), EBB_INT_ATTRIBUTE("transB", turns_right)),
        left, right);
}

static ebb_variable *turn(ebb_algebra *algebra, ebb_variable *matrices, int32_t rank) {
    int64_t order[EBB_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    }
    return ebb_transpose(algebra, matrices, order, rank);
}

static ebb_shape as_rows(const ebb_shape *shape) {
    return (ebb_shape){2,
                       {ebb_dims_product(shape, 0, shape->rank - 1), shape->dims[shape->rank - 1]}};
}

/* A vector counts as one row on the left, and as one column on the right. Against a single matrix
 * all the rows of a batch make one product, so that no gradient is made for each and then summed.
 */
static ebb_variable *matrix_product(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_shape shapes[2] = {*ebb_shape_of_input(self, 0), *ebb_shape_of_input(self, 1)};
    ebb_shape result = *ebb_shape_of_output(self);
    if (shapes[1].rank <= 2) {
        shapes[0] = as_rows(&shapes[0]);
        shapes[1] =
            (ebb_shape){2, {shapes[1].dims[0], ebb_dims_product(&shapes[1], 1, shapes[1].rank)}};
        result = (ebb_shape){2, {shapes[0].dims[0], shapes[1].dims[1]}};
    } else if (shapes[0].rank == 1) {
        shapes[0] = as_rows(&shapes[0]);
        result.dims[result.rank] = result.dims[result.rank - 1];
        result.dims[result.rank++ - 1] = 1;
    }
    const uint32_t own = self->input;
    ebb_variable *grad = ebb_reshape(algebra, self->grad, &result);
    ebb_variable *other = ebb_reshape(algebra, ebb_saved_input(self, 1 - own), &shapes[1 - own]);
    ebb_variable *product = NULL;
    if (result.rank == 2) {
        product = own == 0 ? multiply(algebra, grad, false, other, true)
                           : multiply(algebra, other, true, grad, false);
    } else {
        other = turn(algebra, other, shapes[1 - own].rank);
        product = ebb_op2(algebra, "MatMul", own == 0 ? grad : other, own == 0 ? other : grad);
    }
    return ebb_reshape(algebra, ebb_sum_to(algebra, product, &shapes[own]),
                       ebb_shape_of_input(self, own));
}

static ebb_variable *general_product(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const bool turned[] = {ebb_op_int(self->op, "transA"), ebb_op_int(self->op, "transB")};
    const float factor = ebb_op_float(self->op, self->input == 2 ? "beta" : "alpha");
    ebb_variable *grad = factor == 1 ? self->grad : ebb_scale(algebra, self->grad, factor);
    if (self->input == 2) {
        return grad;
    }
    ebb_variable *other = ebb_saved_input(self, 1 - self->input);
    if (self->input == 0) {
        return turned[0] ? multiply(algebra, other, turned[1], grad, true)
                         : multiply(algebra, grad, false, other, !turned[1]);
    }
    return turned[1] ? multiply(algebra, grad, true, other, turned[0])
                     : multiply(algebra, other, !turned[0], grad, false);
}

const ebb_gradient ebb_matrix_gradients[] = {
    {"MatMul", matrix_product, .saves_for = {EBB_INPUT(1), EBB_INPUT(0)}},
    {"Gemm", general_product, .saves_for = {EBB_INPUT(1), EBB_INPUT(0)}},
    {0},
};

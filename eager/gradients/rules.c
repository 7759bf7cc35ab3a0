/* Finding a rule, and the formulas that several families use. */
#include "eager/gradients/rules.h"

const ebb_gradient *ebb_gradient_find(const char *op) {
    static const ebb_gradient *const families[] = {
        ebb_activation_gradients, ebb_arithmetic_gradients, ebb_indexing_gradients,
        ebb_matrix_gradients,     ebb_movement_gradients,   ebb_normalization_gradients,
        ebb_reduction_gradients,  ebb_window_gradients};
    for (size_t i = 0; i < EBB_COUNT_OF(families); i++) {
        for (const ebb_gradient *gradient = families[i]; gradient->op; gradient++) {
            if (strcmp(gradient->op, op) == 0) {
                return gradient;
            }
        }
    }
    return NULL;
}

ebb_variable *ebb_same_op(const ebb_derivation *self, ebb_variable *const *inputs, size_t count) {
    const ebb_attribute *attributes[EBB_MAX_ATTRIBUTES + 1] = {NULL};
    for (uint32_t i = 0; i < self->op->attribute_count; i++) {
        attributes[i] = self->op->attributes[i];
    }
    return ebb_op_on(self->algebra, self->record->holder->name, attributes, inputs, count);
}

int64_t ebb_dims_product(const ebb_shape *shape, int32_t first, int32_t end) {
    int64_t product = 1;
    for (int32_t axis = first; axis < end; axis++) {
        product *= shape->dims[axis];
    }
    return product;
}

ebb_shape ebb_channel_shape(const ebb_shape *shape) {
    ebb_shape result = {.rank = shape->rank};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        result.dims[axis] = axis == 1 ? shape->dims[axis] : 1;
    }
    return result;
}

ebb_variable *ebb_scatter_sum(ebb_algebra *algebra, const ebb_shape *shape, int32_t axis,
                              ebb_variable *indices, ebb_variable *updates) {
    updates = ebb_widen(algebra, updates);
    return EBB_OP_WITH(
        algebra, "ScatterElements",
        EBB_WITH(EBB_INT_ATTRIBUTE("axis", axis), EBB_STRING_ATTRIBUTE("reduction", "add")),
        ebb_filled(algebra, shape, 0), indices, updates);
}

ebb_variable *ebb_scatter_flat(ebb_algebra *algebra, const ebb_shape *shape, ebb_variable *indices,
                               ebb_variable *updates) {
    if (!updates) {
        return NULL;
    }
    const ebb_shape all = {1, {ebb_shape_elements(shape)}};
    const ebb_shape given = {1, {ebb_shape_elements(&updates->description.shape)}};
    return ebb_reshape(algebra,
                       ebb_scatter_sum(algebra, &all, 0, ebb_reshape(algebra, indices, &given),
                                       ebb_reshape(algebra, updates, &given)),
                       shape);
}

ebb_variable *ebb_share_extreme(ebb_algebra *algebra, ebb_variable *input, ebb_variable *extreme,
                                ebb_variable *grad) {
    grad = ebb_widen(algebra, grad);
    ebb_variable *ties =
        ebb_cast(algebra, ebb_op2(algebra, "Equal", input, extreme), algebra->dtype);
    if (!ties) {
        return NULL;
    }
    ebb_variable *count = ebb_sum_to(algebra, ties, &extreme->description.shape);
    return ebb_mul(algebra, ties, ebb_div(algebra, grad, count));
}

#include "eager/algebra.h"

#include "eager/operation.h"

ebb_status ebb_algebra_clear(ebb_algebra *algebra) {
    while (algebra->results) {
        ebb_variable *result = algebra->results;
        algebra->results = result->next;
        ebb_variable_drop(result);
    }
    return algebra->status;
}

ebb_variable *ebb_algebra_own(ebb_algebra *algebra, ebb_variable *variable) {
    if (variable) {
        variable->next = algebra->results;
        algebra->results = variable;
    } else {
        algebra->status = algebra->error->status;
    }
    return variable;
}

ebb_variable *ebb_algebra_refuse(ebb_algebra *algebra, const char *reason) {
    if (algebra->status == EBB_OK) {
        algebra->status = EBB_FAIL(algebra->error, EBB_ERROR_UNSUPPORTED, "%s", reason);
    }
    return NULL;
}

ebb_variable *ebb_op_on(ebb_algebra *algebra, const char *op,
                        const ebb_attribute *const *attributes, ebb_variable *const *inputs,
                        size_t count) {
    if (algebra->status != EBB_OK) {
        return NULL;
    }
    ebb_variable *output = NULL;
    const ebb_operation operation = {algebra->eager, op, attributes, inputs, count, &output, 1};
    algebra->status = ebb_operation_run(&operation, algebra->error);
    return ebb_algebra_own(algebra, output);
}

ebb_variable *ebb_op1(ebb_algebra *algebra, const char *op, ebb_variable *input) {
    return ebb_op_on(algebra, op, NULL, &input, 1);
}

ebb_variable *ebb_op2(ebb_algebra *algebra, const char *op, ebb_variable *left,
                      ebb_variable *right) {
    return EBB_OP_WITH(algebra, op, NULL, left, right);
}

ebb_variable *ebb_where(ebb_algebra *algebra, ebb_variable *condition, ebb_variable *if_true,
                        ebb_variable *if_false) {
    return EBB_OP_WITH(algebra, "Where", NULL, condition, if_true, if_false);
}

static ebb_variable *constant(ebb_algebra *algebra, ebb_dtype dtype, ebb_shape shape,
                              const void *data) {
    const ebb_tensor values = {.dtype = dtype, .shape = shape, .data = (void *)data};
    return algebra->status == EBB_OK
               ? ebb_algebra_own(algebra, ebb_variable_of(algebra->eager, &values, algebra->error))
               : NULL;
}

ebb_variable *ebb_number(ebb_algebra *algebra, double value) {
    if (algebra->dtype == EBB_FLOAT32) {
        return constant(algebra, EBB_FLOAT32, (ebb_shape){0}, &(float){(float)value});
    }
    return ebb_cast(algebra, constant(algebra, EBB_FLOAT64, (ebb_shape){0}, &value),
                    algebra->dtype);
}

ebb_variable *ebb_integer(ebb_algebra *algebra, int64_t value) {
    return constant(algebra, EBB_INT64, (ebb_shape){0}, &value);
}

ebb_variable *ebb_integers(ebb_algebra *algebra, const int64_t *values, int64_t count) {
    return constant(algebra, EBB_INT64, (ebb_shape){1, {count}}, values);
}

ebb_variable *ebb_filled(ebb_algebra *algebra, const ebb_shape *shape, double value) {
    return ebb_expand(algebra, ebb_number(algebra, value), shape);
}

ebb_variable *ebb_cast(ebb_algebra *algebra, ebb_variable *input, ebb_dtype dtype) {
    return !input || input->description.dtype == dtype
               ? input
               : EBB_OP_WITH(algebra, "Cast", EBB_WITH(EBB_INT_ATTRIBUTE("to", dtype)), input);
}

ebb_variable *ebb_widen(ebb_algebra *algebra, ebb_variable *input) {
    algebra->dtype = algebra->dtype == EBB_FLOAT64 ? EBB_FLOAT64 : EBB_FLOAT32;
    return ebb_cast(algebra, input, algebra->dtype);
}

ebb_variable *ebb_scale(ebb_algebra *algebra, ebb_variable *input, double factor) {
    const ebb_dtype dtype = algebra->dtype;
    ebb_variable *wide = ebb_widen(algebra, input);
    ebb_variable *product = ebb_mul(algebra, wide, ebb_number(algebra, factor));
    algebra->dtype = dtype;
    return ebb_cast(algebra, product, dtype);
}

ebb_variable *ebb_reshape(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape) {
    if (!input || ebb_shape_equal(&input->description.shape, shape)) {
        return input;
    }
    return algebra->status == EBB_OK
               ? ebb_algebra_own(algebra, ebb_variable_view(input, shape, true, algebra->error))
               : NULL;
}

ebb_variable *ebb_expand(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape) {
    return !input || ebb_shape_equal(&input->description.shape, shape)
               ? input
               : ebb_op2(algebra, "Expand", input, ebb_integers(algebra, shape->dims, shape->rank));
}

ebb_variable *ebb_sum_to(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape) {
    if (!input) {
        return NULL;
    }
    const ebb_shape *whole = &input->description.shape;
    const int32_t lead = whole->rank - shape->rank;
    int64_t axes[EBB_MAX_RANK];
    int32_t count = 0;
    for (int32_t axis = 0; axis < whole->rank; axis++) {
        if (whole->dims[axis] != (axis < lead ? 1 : shape->dims[axis - lead])) {
            axes[count++] = axis;
        }
    }
    ebb_variable *sum =
        count ? ebb_op2(algebra, "ReduceSum", input, ebb_integers(algebra, axes, count)) : input;
    return ebb_reshape(algebra, sum, shape);
}

ebb_variable *ebb_transpose(ebb_algebra *algebra, ebb_variable *input, const int64_t *order,
                            int32_t rank) {
    return EBB_OP_WITH(algebra, "Transpose", EBB_WITH(EBB_INTS_ATTRIBUTE("perm", order, rank)),
                       input);
}

ebb_variable *ebb_slice(ebb_algebra *algebra, ebb_variable *input, int64_t axis, int64_t begin,
                        int64_t end) {
    if (!input || (begin == 0 && end == input->description.shape.dims[axis])) {
        return input;
    }
    return EBB_OP_WITH(algebra, "Slice", NULL, input, ebb_integers(algebra, &begin, 1),
                       ebb_integers(algebra, &end, 1), ebb_integers(algebra, &axis, 1));
}

ebb_variable *ebb_reduce(ebb_algebra *algebra, const char *op, ebb_variable *input, int32_t first,
                         int32_t end) {
    int64_t axes[EBB_MAX_RANK];
    for (int32_t axis = first; axis < end; axis++) {
        axes[axis - first] = axis;
    }
    return first < end ? ebb_op2(algebra, op, input, ebb_integers(algebra, axes, end - first))
                       : input;
}

bool ebb_shape_broadcasts_to(const ebb_shape *shape, const ebb_shape *target) {
    const int32_t lead = target->rank - shape->rank;
    for (int32_t axis = 0; lead >= 0 && axis < shape->rank; axis++) {
        if (shape->dims[axis] != 1 && shape->dims[axis] != target->dims[lead + axis]) {
            return false;
        }
    }
    return lead >= 0;
}

/* A few nodes, or none, that many translations need. Small constants are converted at once, so that
 * the shape rules see their values. */
#include <inttypes.h>

#include "formats/paddle/builder.h"

int32_t pd_rank(pd_builder *self, const ebb_value *value) {
    if (value->tensor.shape.rank < 0) {
        self->missed_rank = self->missed_rank || !self->status;
        PD_DECLINE(self, "the rank of '%.160s' is not known at load", value->name);
        return 0;
    }
    return value->tensor.shape.rank;
}

/* To Paddle, a scalar has one axis. */
int32_t pd_axis(pd_builder *self, int64_t axis, int32_t rank) {
    const int32_t axes = rank ? rank : 1;
    if (axis < -axes || axis >= axes) {
        PD_REFUSE(self, "a tensor of rank %d has no axis %" PRId64, rank, axis);
        return 0;
    }
    return (int32_t)(axis < 0 ? axis + axes : axis);
}

static ebb_value *convert_constant(pd_builder *self, const ebb_tensor *tensor, ebb_dtype dtype,
                                   const ebb_shape *shape) {
    ebb_number numbers[EBB_SMALL_ELEMENTS];
    for (int64_t i = 0; i < ebb_shape_elements(shape); i++) {
        numbers[i] = (ebb_number){ebb_tensor_int_at(tensor, i), ebb_tensor_double_at(tensor, i)};
    }
    return pd_constant(self, dtype, shape, numbers);
}

ebb_dtype pd_promoted(ebb_dtype left, ebb_dtype right) {
    if (ebb_dtype_is_float(left) != ebb_dtype_is_float(right)) {
        return ebb_dtype_is_float(left) ? left : right;
    }
    return left == EBB_BOOL || ebb_dtype_bytes(right) > ebb_dtype_bytes(left) ? right : left;
}

ebb_value *pd_cast(pd_builder *self, ebb_value *value, ebb_dtype dtype) {
    if (value->tensor.dtype == dtype) {
        return value;
    }
    return value->tensor.data ? convert_constant(self, &value->tensor, dtype, &value->tensor.shape)
                              : PD_OP_WITH(self, "Cast", PD_WITH(PD_INT("to", dtype)), value);
}

ebb_value *pd_with_number(pd_builder *self, const char *op, ebb_value *value, double number) {
    return PD_OP(self, op, value, pd_scalar(self, value->tensor.dtype, number));
}

/* To Paddle a computed 0 may be an empty input's size, and not a dim to copy. The verifier says
 * nothing while an input's rank is unknown, but the target's length is the rank. */
ebb_value *pd_reshape(pd_builder *self, ebb_value *value, ebb_value *target) {
    ebb_value *result = PD_OP_WITH(
        self, "Reshape", PD_WITH(PD_INT(target->tensor.data ? NULL : "may_allow_zero", true)),
        value, target);
    ebb_shape *shape = &result->tensor.shape;
    const int64_t rank = ebb_shape_elements(&target->tensor.shape);
    if (shape->rank == EBB_UNKNOWN && rank >= 0 && rank <= EBB_MAX_RANK) {
        shape->rank = (int32_t)rank;
        for (int32_t axis = 0; axis < rank; axis++) {
            const int64_t dim = target->tensor.data ? ebb_tensor_int_at(&target->tensor, axis) : 0;
            shape->dims[axis] = dim > 0 && dim <= INT32_MAX ? dim : EBB_UNKNOWN;
        }
    }
    return result;
}

ebb_value *pd_at_rank(pd_builder *self, ebb_value *value, int32_t rank) {
    const int64_t elements = ebb_shape_elements(&value->tensor.shape);
    if (value->tensor.shape.rank == rank) {
        return value;
    }
    if (value->tensor.data && (rank == 1 || (rank == 0 && elements == 1))) {
        return convert_constant(self, &value->tensor, value->tensor.dtype,
                                &(ebb_shape){rank, {elements}});
    }
    return pd_reshape(self, value, pd_constant_list(self, &(pd_list){rank, {rank == 1 ? -1 : 0}}));
}

ebb_value *pd_assert_rank(pd_builder *self, ebb_value *value, int32_t rank) {
    const bool is_lost =
        value->kind == EBB_KIND_TENSOR && value->tensor.shape.rank < 0 && rank >= 0;
    return is_lost ? pd_reshape(self, value, pd_constant_list(self, &(pd_list){.count = rank}))
                   : value;
}

ebb_value *pd_unsqueeze(pd_builder *self, ebb_value *value, int64_t axis) {
    return PD_OP(self, "Unsqueeze", value, PD_CONSTANTS(self, axis));
}

ebb_value *pd_transpose(pd_builder *self, ebb_value *value, const pd_list *order) {
    bool moves = false;
    for (int32_t i = 0; i < order->count; i++) {
        moves = moves || order->at[i] != i;
    }
    return moves ? PD_OP_WITH(self, "Transpose", PD_WITH(PD_INTS("perm", *order)), value) : value;
}

ebb_value *pd_move_axis(pd_builder *self, ebb_value *value, int32_t from, int32_t to) {
    pd_list order = {.count = pd_rank(self, value)};
    from = pd_axis(self, from, order.count);
    to = pd_axis(self, to, order.count);
    for (int32_t axis = 0, other = 0; axis < order.count; axis++) {
        other += other == from;
        order.at[axis] = axis == to ? from : other++;
    }
    return pd_transpose(self, value, &order);
}

ebb_value *pd_concat(pd_builder *self, int64_t axis, ebb_value *const *values, size_t count) {
    if (self->status) {
        return &self->stand_in;
    }
    return count == 1 ? values[0]
                      : pd_apply(self, "Concat", PD_WITH(PD_INT("axis", axis)), values, count);
}

ebb_value *pd_slice(pd_builder *self, ebb_value *value, int64_t axis, int64_t start, int64_t end) {
    return PD_OP(self, "Slice", value, PD_CONSTANTS(self, start), PD_CONSTANTS(self, end),
                 PD_CONSTANTS(self, axis));
}

ebb_value *pd_gather(pd_builder *self, ebb_value *value, int64_t axis, ebb_value *indices) {
    return PD_OP_WITH(self, "Gather", PD_WITH(PD_INT("axis", axis)), value, indices);
}

ebb_value *pd_dims(pd_builder *self, ebb_value *value, int64_t start, int64_t end) {
    return PD_OP_WITH(self, "Shape", PD_WITH(PD_INT("start", start), PD_INT("end", end)), value);
}

ebb_value *pd_count_to(pd_builder *self, ebb_value *count) {
    return PD_OP(self, "Range", pd_scalar(self, EBB_INT64, 0), pd_at_rank(self, count, 0),
                 pd_scalar(self, EBB_INT64, 1));
}

ebb_value *pd_reduce(pd_builder *self, const char *op, ebb_value *value, int64_t axis, bool keep) {
    return PD_OP_WITH(self, op, PD_WITH(PD_INT("keepdims", keep)), value, PD_CONSTANTS(self, axis));
}

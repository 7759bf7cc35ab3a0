/* Ops that reshape, join, part, repeat or pad whole tensors. */
#include "formats/paddle/translations.h"

void pd_shape(pd_builder *self) {
    ebb_value *dims = PD_OP(self, self->op->kind->detail, pd_input(self, 0));
    pd_give(self, 0, strcmp(self->op->type, "shape") == 0 ? pd_cast(self, dims, EBB_INT32) : dims);
}

void pd_reshape_op(pd_builder *self) {
    pd_give(self, 0, pd_reshape(self, pd_input(self, 0), pd_list_setting(self, 1, "shape|dims")));
}

void pd_flatten_range(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t rank = pd_rank(self, x);
    pd_list leading = {.count = pd_axis(self, pd_int(self, "start_axis", 1), rank)};
    const int32_t end = pd_axis(self, pd_int(self, "stop_axis", 1), rank) + 1;
    leading.at[leading.count++] = -1;
    ebb_value *dims = pd_constant_list(self, &leading);
    pd_give(self, 0,
            pd_reshape(self, x,
                       end < rank ? PD_CONCAT(self, 0, dims, pd_dims(self, x, end, rank)) : dims));
}

void pd_flatten_to_matrix(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, "Flatten", PD_WITH(PD_INT("axis", pd_int(self, "axis", 1))),
                       pd_input(self, 0)));
}

/* A named axis whose size is not 1 stays. Where only a run can tell, the declared shapes decide. */
void pd_squeeze(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t rank = pd_rank(self, x);
    const pd_list named = pd_fixed_list(self, 1, "axis|axes");
    if (self->status) {
        return;
    }
    if (named.count == 0) {
        pd_give(self, 0, PD_OP(self, "Squeeze", x));
        return;
    }
    bool is_named[EBB_MAX_RANK] = {false};
    for (int32_t i = 0; i < named.count; i++) {
        is_named[pd_axis(self, named.at[i], rank)] = true;
    }
    const ebb_shape *declared = &self->op->inputs[0].at[0]->type.shape;
    const int32_t result_rank = pd_result_type(self)->shape.rank;
    const bool all_go = result_rank < 0 || result_rank == rank - named.count;
    pd_list axes = {0};
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t dim = x->tensor.shape.dims[axis];
        const bool is_one =
            dim >= 0 ? dim == 1 : all_go || (declared->rank == rank && declared->dims[axis] == 1);
        if (is_one && is_named[axis]) {
            axes.at[axes.count++] = axis;
        }
    }
    pd_give(self, 0, axes.count ? PD_OP(self, "Squeeze", x, pd_constant_list(self, &axes)) : x);
}

/* Each axis counts in the tensor as it is by then. */
void pd_unsqueeze_op(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const pd_list axes = pd_fixed_list(self, 1, "axis|axes");
    for (int32_t i = 0; i < axes.count; i++) {
        x = pd_unsqueeze(self, x, axes.at[i]);
    }
    pd_give(self, 0, x);
}

void pd_transpose_op(pd_builder *self) {
    pd_list order = pd_ints(self, "perm|axis");
    for (int32_t i = 0; i < order.count; i++) {
        order.at[i] = pd_axis(self, order.at[i], order.count);
    }
    pd_give(self, 0, pd_transpose(self, pd_input(self, 0), &order));
}

int64_t pd_axis_setting(pd_builder *self, size_t operand, int64_t otherwise) {
    return ebb_number_of_real(pd_fixed_number(self, operand, "axis|dim", (double)otherwise))
        .integer;
}

void pd_concat_op(pd_builder *self) {
    const int64_t axis = pd_axis_setting(self, 1, 0);
    ebb_value **parts = pd_members(self, 0);
    for (size_t i = 0; parts && i < pd_length(self, 0); i++) {
        parts[i] = parts[i]->tensor.shape.rank == 0 ? pd_at_rank(self, parts[i], 1) : parts[i];
    }
    pd_give(self, 0, pd_concat(self, axis, parts, pd_length(self, 0)));
}

/* Scalars and lists of one may be mixed. */
void pd_stack(pd_builder *self) {
    const int64_t axis = pd_int(self, "axis", 0);
    ebb_value **parts = pd_members(self, 0);
    for (size_t i = 0; parts && i < pd_length(self, 0); i++) {
        const bool of_scalars = pd_result_type(self)->shape.rank == 1;
        parts[i] = of_scalars ? PD_RESHAPE(self, parts[i], 1) : pd_unsqueeze(self, parts[i], axis);
    }
    pd_give(self, 0, pd_concat(self, axis, parts, pd_length(self, 0)));
}

/* One size may be -1, for the rest. */
static ebb_value *sections_of(pd_builder *self, ebb_value *x, int32_t axis) {
    ebb_value *sizes = pd_list_setting(self, 1, "sections");
    pd_list known;
    bool all_stated = pd_read_list(sizes, &known);
    for (int32_t i = 0; i < known.count; i++) {
        all_stated = all_stated && known.at[i] >= 0;
    }
    if (all_stated) {
        return sizes;
    }
    ebb_value *stated = PD_OP(self, "ReduceSum", pd_with_number(self, "Max", sizes, 0));
    return PD_OP(self, "Where", pd_with_number(self, "Less", sizes, 0),
                 PD_OP(self, "Sub", pd_dims(self, x, axis, axis + 1), stated), sizes);
}

static const ebb_node *split(pd_builder *self, ebb_value *x, int32_t axis, ebb_value *sizes) {
    const size_t count = self->op->outputs[0].count;
    return pd_node(
        self, "Split",
        PD_WITH(PD_INT("axis", axis), PD_INT(sizes ? NULL : "num_outputs", (int64_t)count)),
        PD_VALUES(x, sizes), count);
}

void pd_split(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const size_t axis_operand = strcmp(self->op->type, "split_with_num") == 0 ? 1 : 2;
    const int32_t axis = pd_axis(self, pd_axis_setting(self, axis_operand, 0), pd_rank(self, x));
    const ebb_node *node =
        split(self, x, axis, pd_int(self, "num", 0) > 0 ? NULL : sections_of(self, x, axis));
    for (size_t i = 0; i < self->op->outputs[0].count; i++) {
        pd_give_member(self, 0, i, pd_result(self, node, i));
    }
}

void pd_unstack(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t axis = pd_axis(self, pd_int(self, "axis", 0), pd_rank(self, x));
    const ebb_node *node = split(self, x, axis, NULL);
    for (size_t i = 0; i < self->op->outputs[0].count; i++) {
        pd_give_member(self, 0, i,
                       PD_OP(self, "Squeeze", pd_result(self, node, i), PD_CONSTANTS(self, axis)));
    }
}

/* -1 keeps a dim, as 1 does in the IR. */
void pd_expand(pd_builder *self) {
    pd_give(self, 0,
            PD_OP(self, "Expand", pd_input(self, 0),
                  PD_OP(self, "Abs", pd_list_setting(self, 1, "shape"))));
}

void pd_expand_as(pd_builder *self) {
    ebb_value *dims = pd_length(self, 1) ? PD_OP(self, "Shape", pd_input(self, 1))
                                         : pd_list_setting(self, 1, "target_shape");
    pd_give(self, 0, PD_OP(self, "Expand", pd_input(self, 0), dims));
}

/* The shorter of the shape and the repeats gets leading ones. */
void pd_tile(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *repeats = pd_list_setting(self, 1, "repeat_times|expand_times");
    int64_t count = ebb_shape_elements(&repeats->tensor.shape);
    count = count < 0 ? pd_rank(self, x) : count;
    while (!self->status && pd_rank(self, x) < count) {
        x = pd_unsqueeze(self, x, 0);
    }
    for (; count < pd_rank(self, x); count++) {
        repeats = PD_CONCAT(self, 0, PD_CONSTANTS(self, 1), repeats);
    }
    pd_give(self, 0, PD_OP(self, "Tile", x, repeats));
}

static void give_broadcast(pd_builder *self, ebb_value **parts) {
    ebb_value *dims = parts ? pd_common_dims(self, parts, pd_length(self, 0)) : NULL;
    for (size_t i = 0; parts && i < pd_length(self, 0); i++) {
        pd_give_member(self, 0, i, PD_OP(self, "Expand", parts[i], dims));
    }
}

ebb_value *pd_common_dims(pd_builder *self, ebb_value *const *parts, size_t count) {
    ebb_value *all = pd_scalar(self, EBB_BOOL, 0);
    for (size_t i = 0; i < count; i++) {
        all = PD_OP(self, "Expand", all, PD_OP(self, "Shape", parts[i]));
    }
    return PD_OP(self, "Shape", all);
}

void pd_broadcast_tensors(pd_builder *self) {
    give_broadcast(self, pd_members(self, 0));
}

void pd_meshgrid(pd_builder *self) {
    ebb_value **parts = pd_members(self, 0);
    for (size_t i = 0; parts && i < pd_length(self, 0); i++) {
        parts[i] = pd_at_rank(self, parts[i], 1);
        for (size_t later = i + 1; later < pd_length(self, 0) && !self->status; later++) {
            parts[i] = pd_unsqueeze(self, parts[i], -1);
        }
    }
    give_broadcast(self, parts);
}

/* Paddle has each axis's two pads side by side. */
static ebb_value *ends_after_beginnings(pd_builder *self, ebb_value *pads) {
    return pd_at_rank(self, pd_transpose(self, PD_RESHAPE(self, pads, -1, 2), PD_LIST(1, 0)), 1);
}

void pd_pad(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    pd_give(self, 0,
            PD_OP(self, "Pad", x,
                  ends_after_beginnings(self, pd_list_setting(self, PD_NO_OPERAND, "paddings")),
                  pd_scalar_setting(self, 1, "pad_value", x->tensor.dtype, 0)));
}

/* pad3d starts with the last axis, and pad2d with the first spatial one. */
void pd_pad_image(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const bool in_3d = strcmp(self->op->type, "pad3d") == 0;
    const int64_t first = pd_has_channels_last(self) ? 1 : 2;
    const char *mode = pd_text(self, "mode", "constant");
    mode = strcmp(mode, "replicate") == 0 ? "edge" : strcmp(mode, "circular") == 0 ? "wrap" : mode;
    pd_give(self, 0,
            PD_OP_WITH(self, "Pad", PD_WITH(PD_STRING("mode", mode)), x,
                       ends_after_beginnings(self, pd_list_setting(self, 1, "paddings")),
                       pd_scalar(self, x->tensor.dtype, pd_real(self, "pad_value|value", 0)),
                       in_3d ? PD_CONSTANTS(self, first + 2, first + 1, first)
                             : PD_CONSTANTS(self, first, first + 1)));
}

void pd_triangle(pd_builder *self) {
    const bool lower = pd_int(self, "lower", strcmp(self->op->type, "tril") == 0);
    pd_give(self, 0,
            PD_OP_WITH(self, "Trilu", PD_WITH(PD_INT("upper", !lower)), pd_input(self, 0),
                       pd_scalar(self, EBB_INT64, pd_real(self, "diagonal", 0))));
}

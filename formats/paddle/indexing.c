/* Ops that read or write elements by position. */
#include "formats/paddle/translations.h"

/* ---- Slices ---- */

typedef struct bounds {
    ebb_value *starts;
    ebb_value *ends;
    ebb_value *axes;
    ebb_value *steps; /* may be NULL */
    pd_list dropped;
} bounds;

/* x[-1] is written as the slice from -1 to 0. */
static ebb_value *ends_of_elements(pd_builder *self, const bounds *given, const pd_list *axes) {
    pd_list starts;
    const bool known = pd_read_list(given->starts, &starts);
    pd_list marks = {.count = axes->count};
    bool any = false;
    for (int32_t i = 0; i < axes->count; i++) {
        marks.at[i] = INT64_MIN; /* which no start is */
        for (int32_t dropped = 0; dropped < given->dropped.count; dropped++) {
            if (given->dropped.at[dropped] == axes->at[i] && (!known || starts.at[i] == -1)) {
                marks.at[i] = -1;
                any = true;
            }
        }
    }
    return any ? PD_OP(self, "Where",
                       PD_OP(self, "Equal", given->starts, pd_constant_list(self, &marks)),
                       PD_CONSTANTS(self, INT64_MAX), given->ends)
               : given->ends;
}

/* The operands from `first` on are the starts, the ends and perhaps the steps. */
static bounds read_bounds(pd_builder *self, size_t first) {
    const pd_list axes = pd_ints(self, "axes");
    bounds result = {pd_list_setting(self, first, "starts"),
                     pd_list_setting(self, first + 1, "ends"), pd_constant_list(self, &axes),
                     .dropped = pd_ints(self, "decrease_axis|decrease_axes")};
    result.ends = ends_of_elements(self, &result, &axes);
    if (pd_length(self, first + 2) || pd_attribute_named(self, "strides|steps")) {
        result.steps = pd_list_setting(self, first + 2, "strides|steps");
    }
    if (result.steps && !self->program->is_pir) { /* backwards, an end of -1 is before the first */
        ebb_value *to_first = PD_OP(self, "And", pd_with_number(self, "Less", result.steps, 0),
                                    pd_with_number(self, "Equal", result.ends, -1));
        result.ends = PD_OP(self, "Where", to_first, PD_CONSTANTS(self, INT64_MIN), result.ends);
    }
    return result;
}

/* x[i], with that axis dropped. */
static ebb_value *take_element(pd_builder *self, ebb_value *x, int64_t axis) {
    ebb_value *index = pd_at_rank(self, pd_list_setting(self, 1, "starts"), 0);
    const bool is_only = index->tensor.data && ebb_tensor_int_at(&index->tensor, 0) == 0 &&
                         axis >= 0 && axis < x->tensor.shape.rank &&
                         x->tensor.shape.dims[axis] == 1;
    return is_only ? PD_OP(self, "Squeeze", x, PD_CONSTANTS(self, axis))
                   : pd_gather(self, x, axis, index);
}

void pd_slice_op(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const pd_list axes = pd_ints(self, "axes");
    const pd_list dropped = pd_ints(self, "decrease_axis");
    if (x->kind == EBB_KIND_SEQUENCE) {
        if (pd_result_type(self)->is_array) {
            PD_DECLINE(self, "taking a part of an array is not supported");
        }
        pd_array_read(self);
        return;
    }
    if (axes.count == 1 && dropped.count == 1 && dropped.at[0] == axes.at[0]) {
        pd_give(self, 0, take_element(self, x, axes.at[0]));
        return;
    }
    const bounds at = read_bounds(self, 1);
    x = PD_OP(self, "Slice", x, at.starts, at.ends, at.axes, at.steps);
    pd_give(self, 0,
            dropped.count ? PD_OP(self, "Squeeze", x, pd_constant_list(self, &dropped)) : x);
}

/* The value is broadcast to the slice as it is without its dropped axes. */
static void set_slice(pd_builder *self, ebb_value *value, size_t first_bound) {
    ebb_value *x = pd_input(self, 0);
    bounds at = read_bounds(self, first_bound);
    if (ebb_shape_elements(&value->tensor.shape) == 1) {
        value = pd_at_rank(self, value, 0);
    } else if (pd_attribute_named(self, "none_axes")) {
        PD_DECLINE(self,
                   "None in the index of an assignment is supported for a single number only");
    } else {
        const int32_t rank = pd_rank(self, x) - at.dropped.count;
        while (!self->status && pd_rank(self, value) != rank) {
            value = PD_OP(self, pd_rank(self, value) < rank ? "Unsqueeze" : "Squeeze", value,
                          PD_CONSTANTS(self, 0));
        }
        value = at.dropped.count
                    ? PD_OP(self, "Unsqueeze", value, pd_constant_list(self, &at.dropped))
                    : value;
    }
    if (!at.steps) {
        at.steps = PD_OP(self, "Expand", PD_CONSTANTS(self, 1), PD_OP(self, "Shape", at.axes));
    }
    pd_give(self, 0,
            PD_OP(self, "ebb.SetSlice", x, at.starts, at.ends, at.axes, at.steps,
                  pd_cast(self, value, x->tensor.dtype)));
}

void pd_set_value(pd_builder *self) {
    enum { LEGACY_VALUE = 4 };
    set_slice(self,
              pd_length(self, LEGACY_VALUE)
                  ? pd_input(self, LEGACY_VALUE)
                  : pd_stated_values(self, pd_input(self, 0)->tensor.dtype),
              1);
}

void pd_set_value_with_tensor(pd_builder *self) {
    set_slice(self, pd_input(self, 1), 2);
}

void pd_flip(pd_builder *self) {
    const pd_list axes = pd_ints(self, "axis|dims");
    pd_list last = {.count = axes.count};
    pd_list before_first = last;
    for (int32_t i = 0; i < axes.count; i++) {
        last.at[i] = -1;
        before_first.at[i] = INT64_MIN;
    }
    pd_give(self, 0,
            PD_OP(self, "Slice", pd_input(self, 0), pd_constant_list(self, &last),
                  pd_constant_list(self, &before_first), pd_constant_list(self, &axes),
                  pd_constant_list(self, &last)));
}

/* Without axes, it rolls the flattened tensor. */
void pd_roll(pd_builder *self) {
    const pd_list axes = pd_ints(self, "axis");
    ebb_value *shifts = pd_list_setting(self, 1, "shifts");
    ebb_value *x = axes.count ? pd_input(self, 0) : pd_at_rank(self, pd_input(self, 0), 1);
    for (int32_t i = 0; i == 0 || i < axes.count; i++) {
        const int32_t axis = pd_axis(self, axes.at[i], pd_rank(self, x));
        ebb_value *size = pd_dims(self, x, axis, axis + 1);
        ebb_value *sources =
            PD_OP(self, "Sub", pd_count_to(self, size), pd_slice(self, shifts, 0, i, i + 1));
        x = pd_gather(self, x, axis, PD_OP(self, "Mod", sources, size));
    }
    pd_give(self, 0, axes.count ? x : pd_reshape(self, x, PD_OP(self, "Shape", pd_input(self, 0))));
}

/* ---- Tensors of indices ---- */

/* A column counts as a list. */
static ebb_value *index_list(pd_builder *self, size_t operand) {
    ebb_value *indices = pd_input(self, operand);
    return pd_rank(self, indices) == 2 ? PD_OP(self, "Squeeze", indices, PD_CONSTANTS(self, 1))
                                       : indices;
}

void pd_gather_op(pd_builder *self) {
    pd_give(self, 0,
            pd_gather(self, pd_input(self, 0), pd_axis_setting(self, 2, 0), index_list(self, 1)));
}

/* index_sample has no attribute, and works along axis 1. */
void pd_take_along_axis(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, "GatherElements",
                       PD_WITH(PD_INT("axis", pd_int(self, "axis|Axis", 1))), pd_input(self, 0),
                       pd_input(self, 1)));
}

void pd_put_along_axis(pd_builder *self) {
    const char *reduction = pd_text(self, "reduce|Reduce", "assign");
    reduction = strcmp(reduction, "assign") == 0     ? "none"
                : strcmp(reduction, "multiply") == 0 ? "mul"
                                                     : reduction;
    if (!pd_int(self, "include_self|Include_self", true)) {
        PD_DECLINE(self, "include_self=False is not supported");
    }
    pd_give(self, 0,
            PD_OP_WITH(self, "ScatterElements",
                       PD_WITH(PD_INT("axis", pd_int(self, "axis|Axis", 0)),
                               PD_STRING("reduction", reduction)),
                       pd_input(self, 0), pd_input(self, 1), pd_input(self, 2)));
}

static ebb_value *scatter(pd_builder *self, ebb_value *x, ebb_value *places, ebb_value *updates,
                          bool adds) {
    return PD_OP_WITH(self, "ScatterND", PD_WITH(PD_STRING("reduction", adds ? "add" : "none")), x,
                      places, updates);
}

/* Without `overwrite`, a row becomes the sum of its updates. */
void pd_scatter(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *places = pd_unsqueeze(self, index_list(self, 1), -1);
    ebb_value *updates = pd_input(self, 2);
    const bool adds = !pd_int(self, "overwrite", true);
    if (adds) {
        x = scatter(self, x, places,
                    pd_filled_like(self, updates, pd_scalar(self, x->tensor.dtype, 0)), false);
    }
    pd_give(self, 0, scatter(self, x, places, updates, adds));
}

void pd_scatter_nd_add(pd_builder *self) {
    pd_give(self, 0, scatter(self, pd_input(self, 0), pd_input(self, 1), pd_input(self, 2), true));
}

static ebb_value *places_of_nonzero(pd_builder *self, ebb_value *x) {
    return pd_transpose(self, PD_OP(self, "NonZero", x), PD_LIST(1, 0));
}

void pd_nonzero(pd_builder *self) {
    pd_give(self, 0, places_of_nonzero(self, pd_input(self, 0)));
}

/* x[mask] = value, or x[rows, columns] = value. */
void pd_index_put(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value **indices = pd_members(self, 1);
    if (!indices) {
        return;
    }
    const size_t count = pd_length(self, 1);
    ebb_value *places = NULL;
    if (count == 1 && indices[0]->tensor.dtype == EBB_BOOL) {
        places = places_of_nonzero(self, indices[0]);
    } else {
        ebb_value *dims = pd_common_dims(self, indices, count);
        for (size_t i = 0; i < count; i++) {
            if (indices[i]->tensor.dtype == EBB_BOOL) {
                PD_DECLINE(self, "a mask beside other indices is not supported");
            }
            indices[i] = pd_unsqueeze(
                self, PD_OP(self, "Expand", pd_cast(self, indices[i], EBB_INT64), dims), -1);
        }
        places = pd_concat(self, -1, indices, count);
    }
    ebb_value *updates = PD_OP(self, "Expand", pd_input(self, 2),
                               PD_OP(self, "Shape", PD_OP(self, "GatherND", x, places)));
    pd_give(self, 0, scatter(self, x, places, updates, pd_int(self, "accumulate", false)));
}

void pd_masked_select(pd_builder *self) {
    ebb_value *pair[] = {pd_input(self, 0), pd_input(self, 1)};
    ebb_value *dims = pd_common_dims(self, pair, 2);
    pd_give(self, 0,
            PD_OP(self, "Compress", PD_OP(self, "Expand", pair[0], dims),
                  pd_at_rank(self, PD_OP(self, "Expand", pair[1], dims), 1)));
}

void pd_repeat_interleave(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t axis = pd_axis(self, pd_int(self, "axis|dim", 0), pd_rank(self, x));
    const double repeats = pd_fixed_number(self, 1, "repeats|Repeats", 1);
    ebb_value *places =
        pd_count_to(self, pd_with_number(self, "Mul", pd_dims(self, x, axis, axis + 1), repeats));
    pd_give(self, 0, pd_gather(self, x, axis, pd_with_number(self, "Div", places, repeats)));
}

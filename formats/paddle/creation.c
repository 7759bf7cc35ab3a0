/* Ops that make a tensor from numbers. */
#include "formats/paddle/translations.h"

/* False if it is not one. */
static bool read_shape(const pd_list *dims, ebb_shape *out_shape) {
    if (dims->count > EBB_MAX_RANK) {
        return false;
    }
    out_shape->rank = dims->count;
    memcpy(out_shape->dims, dims->at, (size_t)dims->count * sizeof *dims->at);
    return ebb_shape_elements(out_shape) >= 0;
}

/* A small one is made at once, since it is often another op's setting. */
static ebb_value *filled(pd_builder *self, ebb_value *dims, ebb_value *value) {
    pd_list known;
    ebb_shape shape;
    if (!value->tensor.data || !pd_read_list(dims, &known) || !read_shape(&known, &shape) ||
        !ebb_shape_is_small(&shape)) {
        return PD_OP(self, "ConstantOfShape", dims, value);
    }
    ebb_number numbers[EBB_SMALL_ELEMENTS];
    for (size_t i = 0; i < EBB_SMALL_ELEMENTS; i++) {
        numbers[i] = (ebb_number){ebb_tensor_int_at(&value->tensor, 0),
                                  ebb_tensor_double_at(&value->tensor, 0)};
    }
    return pd_constant(self, value->tensor.dtype, &shape, numbers);
}

ebb_value *pd_filled_like(pd_builder *self, ebb_value *model, ebb_value *value) {
    return filled(self, PD_OP(self, "Shape", model), value);
}

static ebb_value *fill_value(pd_builder *self, size_t operand, ebb_dtype otherwise) {
    return pd_scalar_setting(self, operand, "str_value|value", pd_dtype(self, "dtype", otherwise),
                             0);
}

void pd_full(pd_builder *self) {
    pd_give(self, 0,
            filled(self, pd_list_setting(self, 1, "shape"), fill_value(self, 0, EBB_FLOAT32)));
}

void pd_empty(pd_builder *self) {
    pd_give(self, 0,
            filled(self, pd_list_setting(self, 0, "shape"),
                   fill_value(self, PD_NO_OPERAND, EBB_FLOAT32)));
}

void pd_full_like(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    pd_give(self, 0, pd_filled_like(self, x, fill_value(self, 1, x->tensor.dtype)));
}

void pd_full_batch_size_like(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const pd_list stated = pd_ints(self, "shape");
    const int32_t from = pd_axis(self, pd_int(self, "input_dim_idx", 0), pd_rank(self, x));
    const int32_t to = pd_axis(self, pd_int(self, "output_dim_idx", 0), stated.count);
    ebb_value *dims = pd_constant_list(self, &stated);
    dims = PD_CONCAT(self, 0, pd_slice(self, dims, 0, 0, to), pd_dims(self, x, from, from + 1),
                     pd_slice(self, dims, 0, to + 1, stated.count));
    pd_give(self, 0, filled(self, dims, fill_value(self, PD_NO_OPERAND, EBB_FLOAT32)));
}

void pd_full_int_array(pd_builder *self) {
    pd_give(self, 0,
            pd_cast(self, pd_list_setting(self, PD_NO_OPERAND, "value"),
                    pd_dtype(self, "dtype", EBB_INT64)));
}

ebb_value *pd_stated_values(pd_builder *self, ebb_dtype dtype) {
    const pd_attribute *values = pd_attribute_named(
        self, "values|fp32_values|fp64_values|int32_values|int64_values|bool_values");
    const pd_list dims = pd_ints(self, "shape");
    const size_t count = values ? values->count : 0;
    ebb_shape shape = {0};
    if (!read_shape(&dims, &shape) || (size_t)ebb_shape_elements(&shape) != count) {
        PD_REFUSE(self, "its %zu values do not fill its shape", count);
    }
    return pd_constant(self, dtype, &shape, values ? values->numbers : NULL);
}

void pd_assign_value(pd_builder *self) {
    pd_give(self, 0, pd_stated_values(self, pd_dtype(self, "dtype", EBB_FLOAT32)));
}

void pd_arange(pd_builder *self) {
    const ebb_dtype dtype = pd_dtype(self, "dtype", pd_input(self, 0)->tensor.dtype);
    ebb_value *bounds[3];
    for (size_t i = 0; i < EBB_COUNT_OF(bounds); i++) {
        bounds[i] = pd_cast(self, pd_at_rank(self, pd_input(self, i), 0), dtype);
    }
    pd_give(self, 0, pd_apply(self, "Range", NULL, bounds, EBB_COUNT_OF(bounds)));
}

void pd_linspace(pd_builder *self) {
    ebb_value *start = pd_cast(self, pd_at_rank(self, pd_input(self, 0), 0), EBB_FLOAT64);
    ebb_value *stop = pd_cast(self, pd_at_rank(self, pd_input(self, 1), 0), EBB_FLOAT64);
    ebb_value *count = pd_cast(self, pd_at_rank(self, pd_input(self, 2), 0), EBB_INT64);
    ebb_value *gaps = pd_cast(
        self, pd_with_number(self, "Max", pd_with_number(self, "Sub", count, 1), 1), EBB_FLOAT64);
    ebb_value *shares =
        PD_OP(self, "Div", pd_cast(self, pd_count_to(self, count), EBB_FLOAT64), gaps);
    ebb_value *points =
        PD_OP(self, "Add", start, PD_OP(self, "Mul", shares, PD_OP(self, "Sub", stop, start)));
    pd_give(self, 0, pd_cast(self, points, pd_dtype(self, "dtype", EBB_FLOAT32)));
}

/* A negative width is that of the longest. */
void pd_sequence_mask(pd_builder *self) {
    ebb_value *lengths = pd_cast(self, pd_input(self, 0), EBB_INT64);
    ebb_value *width = pd_scalar_setting(self, 1, "maxlen", EBB_INT64, -1);
    ebb_value *longest = PD_OP_WITH(self, "ReduceMax", PD_WITH(PD_INT("keepdims", false)), lengths);
    width = PD_OP(self, "Where", pd_with_number(self, "Less", width, 0), longest, width);
    ebb_value *inside =
        PD_OP(self, "Less", pd_count_to(self, width), pd_unsqueeze(self, lengths, -1));
    pd_give(self, 0, pd_cast(self, inside, pd_dtype(self, "out_dtype", EBB_INT64)));
}

void pd_eye(pd_builder *self) {
    ebb_value *rows = pd_scalar_setting(self, 0, "num_rows", EBB_INT64, 0);
    ebb_value *columns = pd_scalar_setting(self, 1, "num_columns", EBB_INT64, -1);
    columns = PD_OP(self, "Where", pd_with_number(self, "Less", columns, 0), rows, columns);
    ebb_value *diagonal = PD_OP(self, "Equal", pd_unsqueeze(self, pd_count_to(self, rows), 1),
                                pd_count_to(self, columns));
    pd_give(self, 0, pd_cast(self, diagonal, pd_dtype(self, "dtype", EBB_FLOAT32)));
}

/* Slices, gathers, scatters and selections. */
#include "eager/gradients/rules.h"

enum { DATA, INDICES, UPDATES };
enum { STARTS = 1, ENDS, AXES, STEPS, VALUE };
#define BOUNDS (EBB_INPUT(STARTS) | EBB_INPUT(ENDS) | EBB_INPUT(AXES) | EBB_INPUT(STEPS))

/* `op` on `data` with the saved bounds, and the defaults of those that were left out. */
static ebb_variable *on_slice(const ebb_derivation *self, const char *op, ebb_variable *data,
                              ebb_variable *value) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *inputs[] = {data, NULL, NULL, NULL, NULL, value};
    const int64_t count = ebb_shape_elements(ebb_shape_of_input(self, STARTS));
    for (uint32_t i = STARTS; i <= STEPS; i++) {
        if (!(inputs[i] = ebb_saved_input(self, i))) {
            int64_t defaults[EBB_MAX_RANK];
            for (int64_t axis = 0; axis < count; axis++) {
                defaults[axis] = i == AXES ? axis : 1;
            }
            inputs[i] = ebb_cast(algebra, ebb_integers(algebra, defaults, count),
                                 self->record->recipe->inputs[STARTS]->tensor.dtype);
        }
    }
    return ebb_op_on(algebra, op, NULL, inputs, value ? VALUE + 1 : VALUE);
}

static ebb_variable *slice(const ebb_derivation *self) {
    return on_slice(self, "ebb.SetSlice",
                    ebb_filled(self->algebra, ebb_shape_of_input(self, DATA), 0), self->grad);
}

static ebb_variable *set_slice(const ebb_derivation *self) {
    return self->input == DATA
               ? on_slice(self, "ebb.SetSlice", self->grad, ebb_number(self->algebra, 0))
               : on_slice(self, "Slice", self->grad, NULL);
}

static ebb_variable *gather(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const ebb_shape *shape = ebb_shape_of_input(self, DATA);
    const int32_t axis = ebb_axis_of(self);
    const ebb_shape table = {3,
                             {ebb_dims_product(shape, 0, axis), shape->dims[axis],
                              ebb_dims_product(shape, axis + 1, shape->rank)}};
    const ebb_shape column = {2, {ebb_shape_elements(ebb_shape_of_input(self, INDICES)), 1}};
    const ebb_shape taken = {3, {table.dims[0], column.dims[0], table.dims[2]}};
    ebb_variable *indices =
        ebb_expand(algebra, ebb_reshape(algebra, ebb_saved_input(self, INDICES), &column), &taken);
    return ebb_reshape(
        algebra,
        ebb_scatter_sum(algebra, &table, 1, indices, ebb_reshape(algebra, self->grad, &taken)),
        shape);
}

static ebb_variable *scatter_back(const ebb_derivation *self, ebb_variable *indices) {
    return ebb_scatter_sum(self->algebra, ebb_shape_of_input(self, DATA), ebb_axis_of(self),
                           indices, self->grad);
}

static ebb_variable *gather_elements(const ebb_derivation *self) {
    return scatter_back(self, ebb_saved_input(self, INDICES));
}

static ebb_variable *top(const ebb_derivation *self) {
    return scatter_back(self, ebb_saved_output(self, 1));
}

static ebb_variable *take(const ebb_derivation *self, ebb_variable *from) {
    ebb_variable *indices = ebb_saved_input(self, INDICES);
    return ebb_op_attribute(self->op, "axis")
               ? EBB_OP_WITH(self->algebra, "GatherElements",
                             EBB_WITH(EBB_INT_ATTRIBUTE("axis", ebb_axis_of(self))), from, indices)
               : ebb_op2(self->algebra, "GatherND", from, indices);
}

static ebb_variable *put(const ebb_derivation *self, ebb_variable *into, ebb_variable *updates) {
    ebb_variable *const inputs[] = {into, ebb_saved_input(self, INDICES), updates};
    return ebb_same_op(self, inputs, EBB_COUNT_OF(inputs));
}

/* Of updates with one index only one is kept. Scattering their numbers shows which. */
static ebb_variable *scatter(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const char *reduction = ebb_op_string(self->op, "reduction");
    if (strcmp(reduction, "add") == 0) {
        return self->input == DATA ? self->grad : take(self, self->grad);
    }
    if (strcmp(reduction, "none") != 0) {
        return ebb_algebra_refuse(algebra,
                                  "it has a gradient only with the reductions none and add");
    }
    const ebb_shape *shape = ebb_shape_of_input(self, UPDATES);
    if (self->input == DATA) {
        return put(self, self->grad, ebb_filled(algebra, shape, 0));
    }
    ebb_variable *zero = ebb_integer(algebra, 0);
    ebb_variable *numbers = ebb_reshape(algebra,
                                        EBB_OP_WITH(algebra, "Range", NULL, zero,
                                                    ebb_integer(algebra, ebb_shape_elements(shape)),
                                                    ebb_integer(algebra, 1)),
                                        shape);
    ebb_variable *kept =
        take(self, put(self, ebb_expand(algebra, zero, ebb_shape_of_input(self, DATA)), numbers));
    return ebb_only(algebra, ebb_op2(algebra, "Equal", kept, numbers), take(self, self->grad));
}

const ebb_gradient ebb_indexing_gradients[] = {
    {"Slice", slice, .saves = BOUNDS},
    {"ebb.SetSlice", set_slice, .saves = BOUNDS},
    {"Gather", gather, .saves = EBB_INPUT(INDICES)},
    {"GatherElements", gather_elements, .saves = EBB_INPUT(INDICES)},
    {"ScatterElements", scatter, .saves = EBB_INPUT(INDICES)},
    {"ScatterND", scatter, .saves = EBB_INPUT(INDICES)},
    {"TopK", top, .saves = EBB_SAVES_SECOND},
    {0},
};

/* Ops that only move their data about. */
#include "eager/gradients/rules.h"

static ebb_variable *view(const ebb_derivation *self) {
    return ebb_reshape(self->algebra, self->grad, ebb_shape_of_input(self, 0));
}

static ebb_variable *transposition(const ebb_derivation *self) {
    const ebb_attribute *order = ebb_op_attribute(self->op, "perm");
    const int32_t rank = ebb_shape_of_input(self, 0)->rank;
    int64_t inverse[EBB_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < rank; axis++) {
        inverse[order ? (order->ints[axis] + rank) % rank : rank - 1 - axis] = axis;
    }
    return ebb_transpose(self->algebra, self->grad, inverse, rank);
}

static ebb_variable *concatenation(const ebb_derivation *self) {
    const int32_t axis = ebb_axis_of(self);
    int64_t begin = 0;
    for (uint32_t i = 0; i < self->input; i++) {
        begin += ebb_shape_of_input(self, i)->dims[axis];
    }
    return ebb_slice(self->algebra, self->grad, axis, begin,
                     begin + ebb_shape_of_input(self, self->input)->dims[axis]);
}

static ebb_variable *split(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const ebb_record *record = self->record;
    ebb_variable **parts =
        ebb_session_allocate(algebra->eager, record->output_count * sizeof *parts, algebra->error);
    if (!parts) {
        return ebb_algebra_own(algebra, NULL);
    }
    for (uint32_t i = 0; i < record->output_count; i++) {
        const ebb_record_output *output = &record->outputs[i];
        parts[i] = output->grad ? output->grad : ebb_filled(algebra, &output->shape, 0);
    }
    ebb_variable *whole =
        ebb_op_on(algebra, "Concat", EBB_WITH(EBB_INT_ATTRIBUTE("axis", ebb_axis_of(self))), parts,
                  record->output_count);
    ebb_session_free(parts);
    return whole;
}

static ebb_variable *triangle(const ebb_derivation *self) {
    ebb_variable *const inputs[] = {self->grad, ebb_saved_input(self, 1)};
    return ebb_same_op(self, inputs, EBB_COUNT_OF(inputs));
}

/* Running the op on the elements' numbers shows where each result came from. They count from 1,
 * and what Pad fills in is numbered 0. */
static ebb_variable *traced(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const ebb_shape *shape = ebb_shape_of_input(self, 0);
    const ebb_shape numbered = {1, {ebb_shape_elements(shape) + 1}};
    ebb_variable *one = ebb_integer(algebra, 1);
    ebb_variable *numbers =
        EBB_OP_WITH(algebra, "Range", NULL, one, ebb_integer(algebra, numbered.dims[0]), one);
    ebb_variable *inputs[4] = {ebb_reshape(algebra, numbers, shape)};
    const uint32_t count = self->record->input_count;
    for (uint32_t i = 1; i < count && i < EBB_COUNT_OF(inputs); i++) {
        inputs[i] = ebb_saved_input(self, i);
    }
    ebb_variable *sums =
        ebb_scatter_flat(algebra, &numbered, ebb_same_op(self, inputs, count), self->grad);
    const int64_t first = self->input == 0;
    return ebb_reshape(algebra, ebb_slice(algebra, sums, 0, first, first ? numbered.dims[0] : 1),
                       ebb_shape_of_input(self, self->input));
}

const ebb_gradient ebb_movement_gradients[] = {
    {"Reshape", .rule = view},
    {"Flatten", .rule = view},
    {"Squeeze", .rule = view},
    {"Unsqueeze", .rule = view},
    {"Transpose", .rule = transposition},
    {"Concat", .rule = concatenation},
    {"Split", split, .has_more_grads = true},
    {"Trilu", triangle, .saves = EBB_INPUT(1)},
    {"Pad", traced, .saves = EBB_INPUT(1) | EBB_INPUT(3)},
    {"Tile", traced, .saves = EBB_INPUT(1)},
    {"Compress", traced, .saves = EBB_INPUT(1)},
    {"GatherND", traced, .saves = EBB_INPUT(1)},
    {"ReverseSequence", traced, .saves = EBB_INPUT(1)},
    {"DepthToSpace", .rule = traced},
    {"SpaceToDepth", .rule = traced},
    {0},
};

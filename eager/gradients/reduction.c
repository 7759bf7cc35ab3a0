/* Reductions, and running sums. */
#include "eager/gradients/rules.h"

enum { DATA, AXES };

/* The output or its gradient, in a shape that broadcasts to the input's. */
static ebb_variable *with_axes_kept(const ebb_derivation *self, ebb_variable *reduced) {
    const int32_t rank = ebb_shape_of_output(self)->rank;
    return rank == 0 || rank == ebb_shape_of_input(self, DATA)->rank
               ? reduced
               : ebb_op2(self->algebra, "Unsqueeze", reduced, ebb_saved_input(self, AXES));
}

static ebb_variable *grad_of(const ebb_derivation *self) {
    return with_axes_kept(self, self->grad);
}

static ebb_variable *output_of(const ebb_derivation *self) {
    return with_axes_kept(self, ebb_saved_output(self, 0));
}

static ebb_variable *to_each(const ebb_derivation *self, ebb_variable *grad) {
    return ebb_expand(self->algebra, grad, ebb_shape_of_input(self, DATA));
}

static ebb_variable *sum(const ebb_derivation *self) {
    return to_each(self, grad_of(self));
}

static ebb_variable *mean(const ebb_derivation *self) {
    const double share = (double)ebb_shape_elements(ebb_shape_of_output(self)) /
                         (double)ebb_shape_elements(ebb_shape_of_input(self, DATA));
    return to_each(self, ebb_scale(self->algebra, grad_of(self), share));
}

static ebb_variable *extreme(const ebb_derivation *self) {
    return ebb_share_extreme(self->algebra, ebb_saved_input(self, DATA), output_of(self),
                             grad_of(self));
}

static ebb_variable *reduce_again(const ebb_derivation *self, ebb_variable *data) {
    ebb_variable *const inputs[] = {data, ebb_saved_input(self, AXES)};
    return with_axes_kept(self, ebb_same_op(self, inputs, EBB_COUNT_OF(inputs)));
}

/* Each gets the product of the others. That is 0 if one of them is, and otherwise that of all that
 * are not 0, over its own. */
static ebb_variable *product(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *data = ebb_saved_input(self, DATA);
    ebb_variable *zeros =
        ebb_cast(algebra, ebb_op2(algebra, "Equal", data, ebb_number(algebra, 0)), algebra->dtype);
    ebb_variable *factors = ebb_add(algebra, data, zeros);
    ebb_variable *all = reduce_again(self, factors);
    if (!all) {
        return NULL;
    }
    ebb_variable *has_no_other =
        ebb_op2(algebra, "Equal", ebb_sum_to(algebra, zeros, &all->description.shape), zeros);
    return ebb_only(algebra, has_no_other,
                    ebb_div(algebra, ebb_mul(algebra, all, grad_of(self)), factors));
}

static ebb_variable *sum_of_sizes(const ebb_derivation *self) {
    return ebb_mul(self->algebra, grad_of(self),
                   ebb_op1(self->algebra, "Sign", ebb_saved_input(self, DATA)));
}

static ebb_variable *length(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *output = output_of(self);
    ebb_variable *share =
        ebb_only(algebra, ebb_op2(algebra, "Greater", output, ebb_number(algebra, 0)),
                 ebb_div(algebra, grad_of(self), output));
    return ebb_mul(algebra, share, ebb_saved_input(self, DATA));
}

static ebb_variable *sum_of_squares(const ebb_derivation *self) {
    return ebb_mul(self->algebra, ebb_scale(self->algebra, grad_of(self), 2),
                   ebb_saved_input(self, DATA));
}

static ebb_variable *log_of_sum(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    return to_each(self, ebb_div(algebra, grad_of(self), ebb_op1(algebra, "Exp", output_of(self))));
}

static ebb_variable *log_sum_exp(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *gap = ebb_sub(algebra, ebb_saved_input(self, DATA), output_of(self));
    return ebb_mul(algebra, grad_of(self), ebb_op1(algebra, "Exp", gap));
}

static ebb_variable *running_sum(const ebb_derivation *self) {
    return EBB_OP_WITH(self->algebra, "CumSum",
                       EBB_WITH(EBB_INT_ATTRIBUTE("exclusive", ebb_op_int(self->op, "exclusive")),
                                EBB_INT_ATTRIBUTE("reverse", !ebb_op_int(self->op, "reverse"))),
                       self->grad, ebb_saved_input(self, AXES));
}

const ebb_gradient ebb_reduction_gradients[] = {
    {"ReduceSum", sum, .saves = EBB_INPUT(AXES)},
    {"ReduceMean", mean, .saves = EBB_INPUT(AXES)},
    {"ReduceMax", extreme, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"ReduceMin", extreme, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"ReduceProd", product, .saves = EBB_SAVES_INPUTS},
    {"ReduceL1", sum_of_sizes, .saves = EBB_SAVES_INPUTS},
    {"ReduceL2", length, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"ReduceSumSquare", sum_of_squares, .saves = EBB_SAVES_INPUTS},
    {"ReduceLogSum", log_of_sum, .saves = EBB_INPUT(AXES) | EBB_SAVES_OUTPUT},
    {"ReduceLogSumExp", log_sum_exp, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"CumSum", running_sum, .saves = EBB_INPUT(AXES)},
    {0},
};

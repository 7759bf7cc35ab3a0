/* Softmax, normalisations, and the loss that follows them. Statistics are computed again and not
 * saved, and never in half precision, where they would overflow. */
#include "eager/gradients/rules.h"

enum { DATA, SCALE, BIAS, MEAN, VARIANCE };

static ebb_variable *sum_along_axis(const ebb_derivation *self, ebb_variable *input) {
    const int32_t axis = ebb_axis_of(self);
    return ebb_reduce(self->algebra, "ReduceSum", input, axis, axis + 1);
}

static ebb_variable *softmax(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *output = ebb_saved_output(self, 0);
    ebb_variable *total = sum_along_axis(self, ebb_mul(algebra, self->grad, output));
    return ebb_mul(algebra, output, ebb_sub(algebra, self->grad, total));
}

static ebb_variable *log_softmax(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *shares = ebb_op1(algebra, "Exp", ebb_saved_output(self, 0));
    return ebb_sub(algebra, self->grad, ebb_mul(algebra, shares, sum_along_axis(self, self->grad)));
}

/* Where the norm is 0, so are the result and its gradient. */
static ebb_variable *unit_length(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const bool is_sum = ebb_op_int(self->op, "p") == 1;
    const int32_t axis = ebb_axis_of(self);
    ebb_variable *output = ebb_saved_output(self, 0);
    ebb_variable *norm = ebb_reduce(algebra, is_sum ? "ReduceL1" : "ReduceL2",
                                    ebb_saved_input(self, DATA), axis, axis + 1);
    ebb_variable *along = ebb_mul(algebra, is_sum ? ebb_op1(algebra, "Sign", output) : output,
                                  sum_along_axis(self, ebb_mul(algebra, self->grad, output)));
    return ebb_only(algebra, ebb_op2(algebra, "Greater", norm, ebb_number(algebra, 0)),
                    ebb_div(algebra, ebb_sub(algebra, self->grad, along), norm));
}

static ebb_variable *deviation(const ebb_derivation *self, ebb_variable *variance) {
    return ebb_op1(self->algebra, "Sqrt",
                   ebb_shift(self->algebra, variance, ebb_op_float(self->op, "epsilon")));
}

static ebb_variable *row_mean(ebb_algebra *algebra, ebb_variable *rows) {
    return ebb_reduce(algebra, "ReduceMean", rows, 1, 2);
}

/* For an op that standardises each of `row_count` runs of the data, scales it and adds a bias.
 * `factors` is the shape in which those two broadcast, or NULL if that is their own. */
static ebb_variable *standardization(const ebb_derivation *self, int64_t row_count, bool centres,
                                     const ebb_shape *factors) {
    ebb_algebra *algebra = self->algebra;
    const ebb_shape *shape = ebb_shape_of_input(self, DATA);
    const ebb_shape *own = ebb_shape_of_input(self, self->input);
    ebb_variable *grad = ebb_widen(algebra, self->grad);
    if (self->input == BIAS || ebb_shape_elements(shape) == 0) {
        return ebb_reshape(algebra,
                           ebb_sum_to(algebra, grad, self->input && factors ? factors : own), own);
    }
    const ebb_shape rows = {2, {row_count, ebb_shape_elements(shape) / row_count}};
    ebb_variable *data =
        ebb_reshape(algebra, ebb_widen(algebra, ebb_saved_input(self, DATA)), &rows);
    data = centres ? ebb_sub(algebra, data, row_mean(algebra, data)) : data;
    ebb_variable *spread = deviation(self, row_mean(algebra, ebb_square(algebra, data)));
    ebb_variable *standard = ebb_div(algebra, data, spread);
    if (self->input == SCALE) {
        grad = ebb_mul(algebra, grad, ebb_reshape(algebra, standard, shape));
        return ebb_reshape(algebra, ebb_sum_to(algebra, grad, factors ? factors : own), own);
    }
    ebb_variable *scale = ebb_widen(algebra, ebb_saved_input(self, SCALE));
    grad = ebb_mul(algebra, grad, factors ? ebb_reshape(algebra, scale, factors) : scale);
    grad = ebb_reshape(algebra, grad, &rows);
    ebb_variable *along =
        ebb_mul(algebra, standard, row_mean(algebra, ebb_mul(algebra, grad, standard)));
    grad = centres ? ebb_sub(algebra, grad, row_mean(algebra, grad)) : grad;
    return ebb_reshape(algebra, ebb_div(algebra, ebb_sub(algebra, grad, along), spread), shape);
}

static int64_t rows_before_axis(const ebb_derivation *self) {
    return ebb_dims_product(ebb_shape_of_input(self, DATA), 0, ebb_axis_of(self));
}

static ebb_variable *layer_normalization(const ebb_derivation *self) {
    return standardization(self, rows_before_axis(self), true, NULL);
}

static ebb_variable *rms_normalization(const ebb_derivation *self) {
    return standardization(self, rows_before_axis(self), false, NULL);
}

/* InstanceNormalization has no num_groups: each channel is a group. */
static ebb_variable *group_normalization(const ebb_derivation *self) {
    const ebb_shape *shape = ebb_shape_of_input(self, DATA);
    const ebb_shape channels = ebb_channel_shape(shape);
    const int64_t groups = ebb_op_int(self->op, "num_groups");
    return standardization(self, shape->dims[0] * (groups ? groups : shape->dims[1]), true,
                           &channels);
}

static ebb_variable *batch_normalization(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const ebb_shape channels = ebb_channel_shape(ebb_shape_of_input(self, DATA));
    ebb_variable *grad = ebb_widen(algebra, self->grad);
    ebb_variable *given[VARIANCE + 1] = {NULL};
    for (uint32_t i = SCALE; i <= VARIANCE; i++) {
        given[i] = ebb_reshape(algebra, ebb_widen(algebra, ebb_saved_input(self, i)), &channels);
    }
    ebb_variable *spread = deviation(self, given[VARIANCE]);
    ebb_variable *slope = ebb_div(algebra, given[SCALE], spread);
    if (self->input == DATA) {
        return ebb_mul(algebra, grad, slope);
    }
    if (self->input == SCALE || self->input == VARIANCE) {
        ebb_variable *data =
            ebb_sub(algebra, ebb_widen(algebra, ebb_saved_input(self, DATA)), given[MEAN]);
        grad = ebb_mul(algebra, grad, ebb_div(algebra, data, spread));
    }
    grad = ebb_sum_to(algebra, grad, &channels);
    if (self->input == MEAN) {
        grad = ebb_scale(algebra, ebb_mul(algebra, grad, slope), -1);
    } else if (self->input == VARIANCE) {
        grad = ebb_scale(algebra, ebb_mul(algebra, grad, ebb_div(algebra, slope, spread)), -0.5);
    }
    return ebb_reshape(algebra, grad, ebb_shape_of_input(self, self->input));
}

static ebb_variable *likelihood_loss(const ebb_derivation *self) {
    enum { TARGETS = 1, WEIGHTS };
    ebb_algebra *algebra = self->algebra;
    if (self->input == WEIGHTS) {
        return ebb_algebra_refuse(algebra, "the classes' weights have no gradient: detach them");
    }
    ebb_variable *grad = ebb_scale(algebra, ebb_widen(algebra, self->grad), -1);
    ebb_variable *targets = ebb_cast(algebra, ebb_saved_input(self, TARGETS), EBB_INT64);
    ebb_variable *weights = ebb_filled(algebra, ebb_shape_of_input(self, TARGETS), 1);
    if (ebb_op_attribute(self->op, "ignore_index")) {
        ebb_variable *ignored = ebb_op2(algebra, "Equal", targets,
                                        ebb_integer(algebra, ebb_op_int(self->op, "ignore_index")));
        targets = ebb_where(algebra, ignored, ebb_integer(algebra, 0), targets);
        weights = ebb_where(algebra, ignored, ebb_number(algebra, 0), weights);
    }
    if (ebb_saved_input(self, WEIGHTS)) {
        weights = ebb_mul(algebra, weights,
                          ebb_op2(algebra, "Gather",
                                  ebb_widen(algebra, ebb_saved_input(self, WEIGHTS)), targets));
    }
    if (strcmp(ebb_op_string(self->op, "reduction"), "mean") == 0) {
        ebb_variable *total = ebb_sum_to(algebra, weights, &(ebb_shape){0});
        grad = ebb_only(
            algebra,
            ebb_op2(algebra, "Greater", ebb_op1(algebra, "Abs", total), ebb_number(algebra, 0)),
            ebb_div(algebra, grad, total));
    }
    ebb_shape one_class = *ebb_shape_of_input(self, DATA);
    one_class.dims[1] = 1;
    return ebb_scatter_sum(algebra, ebb_shape_of_input(self, DATA), 1,
                           ebb_reshape(algebra, targets, &one_class),
                           ebb_reshape(algebra, ebb_mul(algebra, weights, grad), &one_class));
}

#define STANDARDIZES .saves_for = {EBB_INPUT(DATA) | EBB_INPUT(SCALE), EBB_INPUT(DATA)}

const ebb_gradient ebb_normalization_gradients[] = {
    {"Softmax", softmax, .saves = EBB_SAVES_OUTPUT},
    {"LogSoftmax", log_softmax, .saves = EBB_SAVES_OUTPUT},
    {"LpNormalization", unit_length, .saves = EBB_INPUT(DATA) | EBB_SAVES_OUTPUT},
    {"LayerNormalization", layer_normalization, STANDARDIZES},
    {"RMSNormalization", rms_normalization, STANDARDIZES},
    {"InstanceNormalization", group_normalization, STANDARDIZES},
    {"GroupNormalization", group_normalization, STANDARDIZES},
    {"BatchNormalization", batch_normalization, .saves = EBB_SAVES_INPUTS},
    {"NegativeLogLikelihoodLoss", likelihood_loss, .saves = EBB_INPUT(1) | EBB_INPUT(2)},
    {0},
};

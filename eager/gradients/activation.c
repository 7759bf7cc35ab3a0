/* Activations. Where it can, a rule reads the output, which the next layer saves anyway. */
#include <math.h>

#include "eager/gradients/rules.h"

static ebb_variable *times(const ebb_derivation *self, ebb_variable *slope) {
    return ebb_mul(self->algebra, self->grad, slope);
}

static ebb_variable *compare(const ebb_derivation *self, ebb_variable *value, const char *op,
                             double bound) {
    return ebb_op2(self->algebra, op, value, ebb_number(self->algebra, bound));
}

static ebb_variable *is_positive(const ebb_derivation *self) {
    return compare(self, ebb_saved_input(self, 0), "Greater", 0);
}

static ebb_variable *is_between(const ebb_derivation *self, ebb_variable *value, double low,
                                double high) {
    return ebb_op2(self->algebra, "And", compare(self, value, "Greater", low),
                   compare(self, value, "Less", high));
}

static double alpha_of(const ebb_derivation *self) {
    return ebb_op_float(self->op, "alpha");
}

static ebb_variable *tanh_slope(ebb_algebra *algebra, ebb_variable *tanh) {
    return ebb_complement(algebra, ebb_square(algebra, tanh));
}

static ebb_variable *sigmoid_slope(ebb_algebra *algebra, ebb_variable *sigmoid) {
    return ebb_mul(algebra, sigmoid, ebb_complement(algebra, sigmoid));
}

/* For x * gate(x). */
static ebb_variable *gated(const ebb_derivation *self, ebb_variable *gate,
                           ebb_variable *gate_slope) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *input = ebb_cast(algebra, ebb_saved_input(self, 0), algebra->dtype);
    return ebb_mul(algebra, ebb_cast(algebra, self->grad, algebra->dtype),
                   ebb_add(algebra, gate, ebb_mul(algebra, input, gate_slope)));
}

static ebb_variable *hyperbolic_tangent(const ebb_derivation *self) {
    return times(self, tanh_slope(self->algebra, ebb_saved_output(self, 0)));
}

static ebb_variable *sigmoid(const ebb_derivation *self) {
    return times(self, sigmoid_slope(self->algebra, ebb_saved_output(self, 0)));
}

static ebb_variable *relu(const ebb_derivation *self) {
    return ebb_only(self->algebra, compare(self, ebb_saved_output(self, 0), "Greater", 0),
                    self->grad);
}

static ebb_variable *thresholded_relu(const ebb_derivation *self) {
    return ebb_only(self->algebra,
                    compare(self, ebb_saved_input(self, 0), "Greater", alpha_of(self)), self->grad);
}

static ebb_variable *leaky_relu(const ebb_derivation *self) {
    return ebb_where(self->algebra, is_positive(self), self->grad,
                     ebb_scale(self->algebra, self->grad, alpha_of(self)));
}

static ebb_variable *parametric_relu(const ebb_derivation *self) {
    return ebb_where(self->algebra, is_positive(self),
                     self->input == 0 ? self->grad : ebb_number(self->algebra, 0),
                     times(self, ebb_saved_input(self, 1 - self->input)));
}

/* A slope of `right` above 0, and `left` * exp(x * `rate`) elsewhere. */
static ebb_variable *exponential_unit(const ebb_derivation *self, double right, double left,
                                      double rate) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *curve =
        ebb_op1(algebra, "Exp", ebb_scale(algebra, ebb_saved_input(self, 0), rate));
    return times(self, ebb_where(algebra, is_positive(self), ebb_number(algebra, right),
                                 ebb_scale(algebra, curve, left)));
}

static ebb_variable *elu(const ebb_derivation *self) {
    return exponential_unit(self, 1, alpha_of(self), 1);
}

static ebb_variable *celu(const ebb_derivation *self) {
    return exponential_unit(self, 1, 1, 1 / alpha_of(self));
}

static ebb_variable *selu(const ebb_derivation *self) {
    const double gamma = ebb_op_float(self->op, "gamma");
    return exponential_unit(self, gamma, gamma * alpha_of(self), 1);
}

static ebb_variable *softplus(const ebb_derivation *self) {
    return times(self, ebb_op1(self->algebra, "Sigmoid", ebb_saved_input(self, 0)));
}

static ebb_variable *softsign(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *divisor =
        ebb_shift(algebra, ebb_op1(algebra, "Abs", ebb_saved_input(self, 0)), 1);
    return ebb_div(algebra, self->grad, ebb_square(algebra, divisor));
}

static ebb_variable *mish(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *input = ebb_saved_input(self, 0);
    ebb_variable *gate = ebb_op1(algebra, "Tanh", ebb_op1(algebra, "Softplus", input));
    return gated(self, gate,
                 ebb_mul(algebra, tanh_slope(algebra, gate), ebb_op1(algebra, "Sigmoid", input)));
}

static ebb_variable *hard_sigmoid(const ebb_derivation *self) {
    return ebb_only(self->algebra, is_between(self, ebb_saved_output(self, 0), 0, 1),
                    ebb_scale(self->algebra, self->grad, alpha_of(self)));
}

static ebb_variable *hard_swish(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *input = ebb_saved_input(self, 0);
    return ebb_where(algebra, is_between(self, input, -3, 3),
                     times(self, ebb_shift(algebra, ebb_scale(algebra, input, 1.0 / 3), 0.5)),
                     ebb_only(algebra, is_positive(self), self->grad));
}

static ebb_variable *swish(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const double alpha = alpha_of(self);
    ebb_variable *gate =
        ebb_op1(algebra, "Sigmoid", ebb_scale(algebra, ebb_saved_input(self, 0), alpha));
    return gated(self, gate, ebb_scale(algebra, sigmoid_slope(algebra, gate), alpha));
}

static ebb_variable *gelu(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    const double peak = M_2_SQRTPI * M_SQRT1_2 / 2;                     /* of the normal density */
    ebb_variable *input = ebb_widen(algebra, ebb_saved_input(self, 0)); /* for its square */
    ebb_variable *square = ebb_square(algebra, input);
    ebb_variable *curve = NULL;   /* from -1 to 1 */
    ebb_variable *density = NULL; /* in units of the peak */
    if (strcmp(ebb_op_string(self->op, "approximate"), "tanh") == 0) {
        const double cubic = 0.044715;
        ebb_variable *inner =
            ebb_mul(algebra, input, ebb_shift(algebra, ebb_scale(algebra, square, cubic), 1));
        curve = ebb_op1(algebra, "Tanh", ebb_scale(algebra, inner, 2 * peak));
        density = ebb_mul(algebra, tanh_slope(algebra, curve),
                          ebb_shift(algebra, ebb_scale(algebra, square, 3 * cubic), 1));
    } else {
        curve = ebb_op1(algebra, "Erf", ebb_scale(algebra, input, M_SQRT1_2));
        density = ebb_op1(algebra, "Exp", ebb_scale(algebra, square, -0.5));
    }
    return gated(self, ebb_shift(algebra, ebb_scale(algebra, curve, 0.5), 0.5),
                 ebb_scale(algebra, density, peak));
}

const ebb_gradient ebb_activation_gradients[] = {
    {"Tanh", hyperbolic_tangent, .saves = EBB_SAVES_OUTPUT},
    {"Sigmoid", sigmoid, .saves = EBB_SAVES_OUTPUT},
    {"Relu", relu, .saves = EBB_SAVES_OUTPUT},
    {"ThresholdedRelu", thresholded_relu, .saves = EBB_INPUT(0)},
    {"LeakyRelu", leaky_relu, .saves = EBB_INPUT(0)},
    {"PRelu", parametric_relu, .saves = EBB_SAVES_INPUTS},
    {"Elu", elu, .saves = EBB_INPUT(0)},
    {"Celu", celu, .saves = EBB_INPUT(0)},
    {"Selu", selu, .saves = EBB_INPUT(0)},
    {"Softplus", softplus, .saves = EBB_INPUT(0)},
    {"Softsign", softsign, .saves = EBB_INPUT(0)},
    {"Mish", mish, .saves = EBB_INPUT(0)},
    {"HardSigmoid", hard_sigmoid, .saves = EBB_SAVES_OUTPUT},
    {"HardSwish", hard_swish, .saves = EBB_INPUT(0)},
    {"Swish", swish, .saves = EBB_INPUT(0)},
    {"Gelu", gelu, .saves = EBB_INPUT(0)},
    {0},
};

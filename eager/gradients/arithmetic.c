/* Element-wise arithmetic and functions. The pass undoes broadcasts and casts. */
#include <math.h>

#include "eager/gradients/rules.h"

static ebb_variable *pass_on(const ebb_derivation *self) {
    return self->grad;
}

static ebb_variable *flat(const ebb_derivation *self) {
    return ebb_filled(self->algebra, ebb_shape_of_input(self, 0), 0);
}

static ebb_variable *negation(const ebb_derivation *self) {
    return ebb_scale(self->algebra, self->grad, -1);
}

static ebb_variable *difference(const ebb_derivation *self) {
    return self->input == 0 ? self->grad : negation(self);
}

static ebb_variable *mean(const ebb_derivation *self) {
    return ebb_scale(self->algebra, self->grad, 1.0 / self->record->input_count);
}

static ebb_variable *product(const ebb_derivation *self) {
    return ebb_mul(self->algebra, self->grad, ebb_saved_input(self, 1 - self->input));
}

static ebb_variable *quotient(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *divisor = ebb_saved_input(self, 1);
    ebb_variable *share = ebb_div(algebra, self->grad, divisor);
    if (self->input == 0) {
        return share;
    }
    return ebb_scale(
        algebra, ebb_mul(algebra, share, ebb_div(algebra, ebb_saved_input(self, 0), divisor)), -1);
}

static ebb_variable *modulo(const ebb_derivation *self) {
    if (self->input == 0) {
        return self->grad;
    }
    ebb_algebra *algebra = self->algebra;
    ebb_variable *taken = ebb_sub(algebra, ebb_saved_output(self, 0), ebb_saved_input(self, 0));
    return ebb_mul(algebra, self->grad, ebb_div(algebra, taken, ebb_saved_input(self, 1)));
}

static ebb_variable *unless_zero(ebb_algebra *algebra, ebb_variable *test, ebb_variable *value) {
    ebb_variable *zero = ebb_number(algebra, 0);
    return ebb_where(algebra, ebb_op2(algebra, "Equal", test, zero), zero, value);
}

/* x to the 0 is flat even at 0, and so is 0 to any power. */
static ebb_variable *power(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *base = ebb_saved_input(self, 0);
    ebb_variable *exponent = ebb_cast(algebra, ebb_saved_input(self, 1), algebra->dtype);
    ebb_variable *slope =
        self->input == 0
            ? ebb_mul(algebra, exponent,
                      ebb_op2(algebra, "Pow", base, ebb_shift(algebra, exponent, -1)))
            : ebb_mul(algebra, ebb_saved_output(self, 0), ebb_op1(algebra, "Log", base));
    return ebb_mul(algebra, self->grad, unless_zero(algebra, self->input ? base : exponent, slope));
}

static ebb_variable *is_chosen(const ebb_derivation *self, uint32_t input) {
    ebb_algebra *algebra = self->algebra;
    return ebb_cast(
        algebra, ebb_op2(algebra, "Equal", ebb_saved_input(self, input), ebb_saved_output(self, 0)),
        algebra->dtype);
}

/* Inputs that tie share the gradient. A NaN is no input's equal, and gives none. */
static ebb_variable *extreme(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *own = is_chosen(self, self->input);
    ebb_variable *count = ebb_number(algebra, 1);
    for (uint32_t i = 0; i < self->record->input_count; i++) {
        count = i == self->input ? count : ebb_add(algebra, count, is_chosen(self, i));
    }
    return ebb_mul(algebra, self->grad, ebb_div(algebra, own, count));
}

static ebb_variable *selection(const ebb_derivation *self) {
    ebb_variable *zero = ebb_number(self->algebra, 0);
    return ebb_where(self->algebra, ebb_saved_input(self, 0), self->input == 1 ? self->grad : zero,
                     self->input == 1 ? zero : self->grad);
}

/* The result is min(max(x, low), high), and an input on a bound keeps its gradient. */
static ebb_variable *clip(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *bounds[2];
    for (uint32_t i = 0; i < 2; i++) {
        ebb_variable *given = ebb_saved_input(self, i + 1);
        bounds[i] = given ? ebb_reshape(algebra, given, &(ebb_shape){0})
                          : ebb_number(algebra, i ? INFINITY : -INFINITY);
    }
    ebb_variable *input = ebb_saved_input(self, 0);
    ebb_variable *above =
        ebb_op2(algebra, "Greater", ebb_op2(algebra, "Max", input, bounds[0]), bounds[1]);
    ebb_variable *chosen =
        self->input == 2
            ? above
            : ebb_op2(algebra, "And", ebb_op1(algebra, "Not", above),
                      ebb_op2(algebra, self->input ? "Less" : "GreaterOrEqual", input, bounds[0]));
    ebb_variable *grad = ebb_only(algebra, chosen, self->grad);
    return self->input == 0 ? grad
                            : ebb_reshape(algebra, ebb_sum_to(algebra, grad, &(ebb_shape){0}),
                                          ebb_shape_of_input(self, self->input));
}

static ebb_variable *dropout(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *ratio = ebb_saved_input(self, 1);
    ebb_variable *is_training = ebb_saved_input(self, 2);
    if (self->input != 0 || !is_training) {
        return self->input == 0 ? self->grad : NULL;
    }
    ratio = ratio ? ebb_cast(algebra, ratio, algebra->dtype) : ebb_number(algebra, 0.5);
    ebb_variable *kept = ebb_complement(algebra, ebb_only(algebra, is_training, ratio));
    return ebb_only(algebra, ebb_saved_output(self, 1),
                    ebb_div(algebra, self->grad, ebb_reshape(algebra, kept, &(ebb_shape){0})));
}

/* ---- Functions of one input ---- */

static ebb_variable *times_op(const ebb_derivation *self, const char *op) {
    return ebb_mul(self->algebra, self->grad, ebb_op1(self->algebra, op, ebb_saved_input(self, 0)));
}

/* The gradient over a + b * x * x, or over the root of that. */
static ebb_variable *over_quadratic(const ebb_derivation *self, double constant, double factor,
                                    bool root) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *square = ebb_square(algebra, ebb_saved_input(self, 0));
    ebb_variable *sum = ebb_shift(algebra, ebb_scale(algebra, square, factor), constant);
    return ebb_div(algebra, self->grad, root ? ebb_op1(algebra, "Sqrt", sum) : sum);
}

static ebb_variable *absolute(const ebb_derivation *self) {
    return times_op(self, "Sign");
}

static ebb_variable *reciprocal(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    return ebb_mul(algebra, negation(self), ebb_square(algebra, ebb_saved_output(self, 0)));
}

static ebb_variable *square_root(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    return ebb_div(algebra, self->grad, ebb_scale(algebra, ebb_saved_output(self, 0), 2));
}

static ebb_variable *exponential(const ebb_derivation *self) {
    return ebb_mul(self->algebra, self->grad, ebb_saved_output(self, 0));
}

static ebb_variable *logarithm(const ebb_derivation *self) {
    return ebb_div(self->algebra, self->grad, ebb_saved_input(self, 0));
}

static ebb_variable *sine(const ebb_derivation *self) {
    return times_op(self, "Cos");
}

static ebb_variable *cosine(const ebb_derivation *self) {
    return ebb_scale(self->algebra, times_op(self, "Sin"), -1);
}

static ebb_variable *tangent(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    return ebb_mul(algebra, self->grad,
                   ebb_shift(algebra, ebb_square(algebra, ebb_saved_output(self, 0)), 1));
}

static ebb_variable *arc_sine(const ebb_derivation *self) {
    return over_quadratic(self, 1, -1, true);
}

static ebb_variable *arc_cosine(const ebb_derivation *self) {
    return ebb_scale(self->algebra, arc_sine(self), -1);
}

static ebb_variable *arc_tangent(const ebb_derivation *self) {
    return over_quadratic(self, 1, 1, false);
}

static ebb_variable *hyperbolic_sine(const ebb_derivation *self) {
    return times_op(self, "Cosh");
}

static ebb_variable *hyperbolic_cosine(const ebb_derivation *self) {
    return times_op(self, "Sinh");
}

static ebb_variable *area_sine(const ebb_derivation *self) {
    return over_quadratic(self, 1, 1, true);
}

static ebb_variable *area_cosine(const ebb_derivation *self) {
    return over_quadratic(self, -1, 1, true);
}

static ebb_variable *area_tangent(const ebb_derivation *self) {
    return over_quadratic(self, 1, -1, false);
}

static ebb_variable *error_function(const ebb_derivation *self) {
    ebb_algebra *algebra = self->algebra;
    ebb_variable *square = ebb_square(algebra, ebb_saved_input(self, 0));
    ebb_variable *bell = ebb_op1(algebra, "Exp", ebb_scale(algebra, square, -1));
    return ebb_mul(algebra, self->grad, ebb_scale(algebra, bell, M_2_SQRTPI));
}

const ebb_gradient ebb_arithmetic_gradients[] = {
    {"Add", .rule = pass_on},
    {"Sum", .rule = pass_on},
    {"Cast", .rule = pass_on},
    {"Identity", .rule = pass_on},
    {"Expand", .rule = pass_on},
    {"Sub", .rule = difference},
    {"Neg", .rule = negation},
    {"Mean", .rule = mean},
    {"Mul", product, .saves_for = {EBB_INPUT(1), EBB_INPUT(0)}},
    {"Div", quotient, .saves = EBB_INPUT(1), .saves_for[1] = EBB_INPUT(0)},
    {"Mod", modulo, .saves_for[1] = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"Pow", power, .saves = EBB_SAVES_INPUTS, .saves_for[1] = EBB_SAVES_OUTPUT},
    {"Min", extreme, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"Max", extreme, .saves = EBB_SAVES_INPUTS | EBB_SAVES_OUTPUT},
    {"Where", selection, .saves = EBB_INPUT(0)},
    {"Clip", clip, .saves = EBB_SAVES_INPUTS},
    {"Dropout", dropout, .saves = EBB_INPUT(1) | EBB_INPUT(2) | EBB_SAVES_SECOND},

    {"Sign", .rule = flat},
    {"Floor", .rule = flat},
    {"Ceil", .rule = flat},
    {"Round", .rule = flat},
    {"Abs", absolute, .saves = EBB_INPUT(0)},
    {"Reciprocal", reciprocal, .saves = EBB_SAVES_OUTPUT},
    {"Sqrt", square_root, .saves = EBB_SAVES_OUTPUT},
    {"Exp", exponential, .saves = EBB_SAVES_OUTPUT},
    {"Log", logarithm, .saves = EBB_INPUT(0)},
    {"Sin", sine, .saves = EBB_INPUT(0)},
    {"Cos", cosine, .saves = EBB_INPUT(0)},
    {"Tan", tangent, .saves = EBB_SAVES_OUTPUT},
    {"Asin", arc_sine, .saves = EBB_INPUT(0)},
    {"Acos", arc_cosine, .saves = EBB_INPUT(0)},
    {"Atan", arc_tangent, .saves = EBB_INPUT(0)},
    {"Sinh", hyperbolic_sine, .saves = EBB_INPUT(0)},
    {"Cosh", hyperbolic_cosine, .saves = EBB_INPUT(0)},
    {"Asinh", area_sine, .saves = EBB_INPUT(0)},
    {"Acosh", area_cosine, .saves = EBB_INPUT(0)},
    {"Atanh", area_tangent, .saves = EBB_INPUT(0)},
    {"Erf", error_function, .saves = EBB_INPUT(0)},

    {.op = "RandomNormalLike"},
    {.op = "RandomUniformLike"},
    {.op = "Bernoulli"},
    {0},
};

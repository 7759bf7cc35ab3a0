/* The element-wise ops: which formula each one is. */
#include "plugins/ref/copy.h"
#include "plugins/ref/expression.h"

static ref_expression expression_of(const ebb_step *step, const ref_formula *formula) {
    return (ref_expression){.formula = formula,
                            .inputs = step->inputs,
                            .input_count = step->input_count,
                            .alpha = ebb_op_float(step->op, "alpha"),
                            .beta = ebb_op_float(step->op, "beta")};
}

static ebb_status apply(const ebb_step *step, const ref_formula *formula, ebb_error *error) {
    ref_expression expression = expression_of(step, formula);
    return ref_evaluate(step, &expression, error);
}

static ebb_status run_formula(const ebb_step *step, ebb_error *error) {
    return apply(step, step->kernel_data, error);
}

static ebb_status run_mod(const ebb_step *step, ebb_error *error) {
    return apply(step, ebb_op_int(step->op, "fmod") ? &ref_remainder : &ref_modulo, error);
}

static ebb_status run_gelu(const ebb_step *step, ebb_error *error) {
    bool approximate = strcmp(ebb_op_string(step->op, "approximate"), "tanh") == 0;
    return apply(step, approximate ? &ref_gelu_tanh : &ref_gelu, error);
}

static ebb_status run_shift(const ebb_step *step, ebb_error *error) {
    bool left = strcmp(ebb_op_string(step->op, "direction"), "LEFT") == 0;
    return apply(step, left ? &ref_shift_left : &ref_shift_right, error);
}

/* For ops that have other names for the formula's two numbers. */
static ebb_status apply_with(const ebb_step *step, double alpha, double beta, ebb_error *error) {
    ref_expression expression = expression_of(step, step->kernel_data);
    expression.alpha = alpha;
    expression.beta = beta;
    return ref_evaluate(step, &expression, error);
}

static ebb_status run_selu(const ebb_step *step, ebb_error *error) {
    return apply_with(step, ebb_op_float(step->op, "alpha"), ebb_op_float(step->op, "gamma"),
                      error);
}

static ebb_status run_shrink(const ebb_step *step, ebb_error *error) {
    return apply_with(step, ebb_op_float(step->op, "lambd"), ebb_op_float(step->op, "bias"), error);
}

static ebb_status run_is_inf(const ebb_step *step, ebb_error *error) {
    return apply_with(step, (double)ebb_op_int(step->op, "detect_positive"),
                      (double)ebb_op_int(step->op, "detect_negative"), error);
}

static ebb_status run_bit_cast(const ebb_step *step, ebb_error *error) {
    (void)error;
    ebb_operand reread = *step->inputs[0];
    reread.dtype = step->outputs[0]->dtype;
    ref_broadcast(step, step->outputs[0], &reread);
    return EBB_OK;
}

static ebb_status run_copy(const ebb_step *step, ebb_error *error) {
    (void)error;
    ref_broadcast(step, step->outputs[0], step->inputs[0]);
    return EBB_OK;
}

/* `kernel_data` is the formula that joins two inputs. */
static ebb_status fold(const ebb_step *step, const ref_formula *finish, ebb_error *error) {
    if (step->input_count == 1) {
        return run_copy(step, error);
    }
    ref_expression expression = expression_of(step, step->kernel_data);
    expression.folds = true;
    expression.finish = finish;
    expression.alpha = step->input_count;
    return ref_evaluate(step, &expression, error);
}

static ebb_status run_fold(const ebb_step *step, ebb_error *error) {
    return fold(step, NULL, error);
}

static ebb_status run_mean(const ebb_step *step, ebb_error *error) {
    return fold(step, &ref_divide_by_alpha, error);
}

static ebb_status run_clip(const ebb_step *step, ebb_error *error) {
    const ebb_operand *bounds[] = {ebb_input_of(step, 1), ebb_input_of(step, 2)};
    if (!bounds[0] && !bounds[1]) {
        return run_copy(step, error);
    }
    /* A bound has one element, but may have more axes than the input. */
    ebb_operand scalars[2];
    const ebb_operand *inputs[3] = {step->inputs[0]};
    ref_expression expression = {.inputs = inputs, .input_count = 1};
    for (int i = 0; i < 2; i++) {
        if (bounds[i]) {
            scalars[i] = ref_reshaped(bounds[i], 0, NULL);
            inputs[expression.input_count++] = &scalars[i];
        }
    }
    expression.formula = !bounds[1] ? &ref_maximum : !bounds[0] ? &ref_minimum : &ref_clip;
    return ref_evaluate(step, &expression, error);
}

#define ELEMENTWISE(name, function, formula)                                                       \
    {                                                                                              \
        .op = (name), .run = (function), .data = (formula), .layouts = EBB_ANY_LAYOUT,             \
        .in_place_inputs = REF_ALL_INPUTS                                                          \
    }

const ebb_kernel ref_elementwise_kernels[] = {
    ELEMENTWISE("Add", run_formula, &ref_add),
    ELEMENTWISE("Sub", run_formula, &ref_subtract),
    ELEMENTWISE("Mul", run_formula, &ref_multiply),
    ELEMENTWISE("Div", run_formula, &ref_divide),
    ELEMENTWISE("Pow", run_formula, &ref_power),
    ELEMENTWISE("Mod", run_mod, NULL),
    ELEMENTWISE("Min", run_fold, &ref_minimum),
    ELEMENTWISE("Max", run_fold, &ref_maximum),
    ELEMENTWISE("Sum", run_fold, &ref_add),
    ELEMENTWISE("Mean", run_mean, &ref_add),
    ELEMENTWISE("PRelu", run_formula, &ref_prelu),
    ELEMENTWISE("Equal", run_formula, &ref_equal),
    ELEMENTWISE("Less", run_formula, &ref_less),
    ELEMENTWISE("LessOrEqual", run_formula, &ref_less_or_equal),
    ELEMENTWISE("Greater", run_formula, &ref_greater),
    ELEMENTWISE("GreaterOrEqual", run_formula, &ref_greater_or_equal),
    ELEMENTWISE("And", run_formula, &ref_and),
    ELEMENTWISE("Or", run_formula, &ref_or),
    ELEMENTWISE("Xor", run_formula, &ref_xor),
    ELEMENTWISE("Not", run_formula, &ref_not),
    ELEMENTWISE("Where", run_formula, &ref_where),
    ELEMENTWISE("IsNaN", run_formula, &ref_is_nan),
    ELEMENTWISE("IsInf", run_is_inf, &ref_is_infinite),
    ELEMENTWISE("BitwiseAnd", run_formula, &ref_bit_and),
    ELEMENTWISE("BitwiseOr", run_formula, &ref_bit_or),
    ELEMENTWISE("BitwiseXor", run_formula, &ref_bit_xor),
    ELEMENTWISE("BitwiseNot", run_formula, &ref_bit_not),
    ELEMENTWISE("BitShift", run_shift, NULL),
    ELEMENTWISE("Abs", run_formula, &ref_abs),
    ELEMENTWISE("Neg", run_formula, &ref_negate),
    ELEMENTWISE("Sign", run_formula, &ref_sign),
    ELEMENTWISE("Floor", run_formula, &ref_floor),
    ELEMENTWISE("Ceil", run_formula, &ref_ceil),
    ELEMENTWISE("Round", run_formula, &ref_round),
    ELEMENTWISE("Reciprocal", run_formula, &ref_reciprocal),
    ELEMENTWISE("Sqrt", run_formula, &ref_sqrt),
    ELEMENTWISE("Exp", run_formula, &ref_exp),
    ELEMENTWISE("Log", run_formula, &ref_log),
    ELEMENTWISE("Sin", run_formula, &ref_sin),
    ELEMENTWISE("Cos", run_formula, &ref_cos),
    ELEMENTWISE("Tan", run_formula, &ref_tan),
    ELEMENTWISE("Asin", run_formula, &ref_asin),
    ELEMENTWISE("Acos", run_formula, &ref_acos),
    ELEMENTWISE("Atan", run_formula, &ref_atan),
    ELEMENTWISE("Sinh", run_formula, &ref_sinh),
    ELEMENTWISE("Cosh", run_formula, &ref_cosh),
    ELEMENTWISE("Asinh", run_formula, &ref_asinh),
    ELEMENTWISE("Acosh", run_formula, &ref_acosh),
    ELEMENTWISE("Atanh", run_formula, &ref_atanh),
    ELEMENTWISE("Erf", run_formula, &ref_erf),
    ELEMENTWISE("Tanh", run_formula, &ref_tanh),
    ELEMENTWISE("Sigmoid", run_formula, &ref_sigmoid),
    ELEMENTWISE("Relu", run_formula, &ref_relu),
    ELEMENTWISE("LeakyRelu", run_formula, &ref_leaky_relu),
    ELEMENTWISE("Elu", run_formula, &ref_elu),
    ELEMENTWISE("Softplus", run_formula, &ref_softplus),
    ELEMENTWISE("Softsign", run_formula, &ref_softsign),
    ELEMENTWISE("Mish", run_formula, &ref_mish),
    ELEMENTWISE("Celu", run_formula, &ref_celu),
    ELEMENTWISE("Selu", run_selu, &ref_selu),
    ELEMENTWISE("ThresholdedRelu", run_formula, &ref_thresholded_relu),
    ELEMENTWISE("Shrink", run_shrink, &ref_shrink),
    ELEMENTWISE("HardSigmoid", run_formula, &ref_hard_sigmoid),
    ELEMENTWISE("HardSwish", run_formula, &ref_hard_swish),
    ELEMENTWISE("Swish", run_formula, &ref_swish),
    ELEMENTWISE("Gelu", run_gelu, NULL),
    ELEMENTWISE("Clip", run_clip, NULL),
    ELEMENTWISE("Cast", run_copy, NULL),
    ELEMENTWISE("BitCast", run_bit_cast, NULL),
    {0},
};

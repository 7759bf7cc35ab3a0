/* Element-wise ops. Each one's variant is its formula. */
#include <math.h>

#include "plugins/cuda/ops/map.h"

static bool is_integer(ebb_dtype dtype) {
    return dtype == EBB_INT64 || dtype == EBB_INT32 || dtype == EBB_INT8 || dtype == EBB_UINT8 ||
           dtype == EBB_BOOL;
}

static bool is_known(const ebb_operand *operand) {
    return !operand || cuda_is_real(operand->dtype) || is_integer(operand->dtype);
}

/* An integer exponent might lose its parity as a float. */
static int32_t accept_map(const ebb_step *step) {
    const bool takes_integers = cuda_variant(step) < CUDA_RELU;
    for (uint32_t i = 0; i < step->input_count; i++) {
        const ebb_operand *input = step->inputs[i];
        if (input && !(takes_integers ? is_known(input) : cuda_is_real(input->dtype))) {
            return false;
        }
    }
    return is_known(step->outputs[0]);
}

static ebb_status run_map(const ebb_step *step, ebb_error *error) {
    cuda_function function = {(cuda_formula)cuda_variant(step), ebb_op_float(step->op, "alpha"),
                              ebb_op_float(step->op, "beta")};
    if (function.formula == CUDA_CLIP) {
        function = (cuda_function){CUDA_CLIP, -INFINITY, INFINITY};
    } else if (strcmp(ebb_op_string(step->op, "approximate"), "tanh") == 0) {
        function.formula = CUDA_GELU_TANH;
    }
    return cuda_map(step, function, step->outputs[0], step->inputs[0], ebb_input_of(step, 1),
                    ebb_input_of(step, 2), error);
}

static ebb_status run_chain(const ebb_step *step, ebb_error *error) {
    const ebb_operand *result = step->outputs[0];
    const cuda_function function = {
        step->input_count > 1 ? (cuda_formula)cuda_variant(step) : CUDA_IDENTITY, 0, 0};
    CUDA_TRY(cuda_map(step, function, result, step->inputs[0], ebb_input_of(step, 1), NULL, error));
    for (uint32_t i = 2; i < step->input_count; i++) {
        CUDA_TRY(cuda_map(step, function, result, result, step->inputs[i], NULL, error));
    }
    return EBB_OK;
}

#define MAP(name, formula, narrows)                                                                \
    {                                                                                              \
        {.op = (name),                                                                             \
         .accept = accept_map,                                                                     \
         .run = run_map,                                                                           \
         .layouts = EBB_ANY_LAYOUT,                                                                \
         .in_place_inputs = EBB_INPUT(0) | EBB_INPUT(1) | EBB_INPUT(2),                            \
         .narrowing = (narrows)},                                                                  \
            (formula)                                                                              \
    }
#define WIDE(name, formula) MAP(name, formula, EBB_NARROW_NEVER)
#define NARROW(name, formula) MAP(name, formula, EBB_NARROW_TO_FOLLOW)
#define CHAIN(name, formula)                                                                       \
    {                                                                                              \
        {.op = (name),                                                                             \
         .accept = accept_map,                                                                     \
         .run = run_chain,                                                                         \
         .layouts = EBB_ANY_LAYOUT,                                                                \
         .in_place_inputs = EBB_INPUT(0) | EBB_INPUT(1),                                           \
         .narrowing = EBB_NARROW_TO_FOLLOW},                                                       \
            (formula)                                                                              \
    }

const cuda_op cuda_elementwise_ops[] = {
    NARROW("Abs", CUDA_ABS),
    NARROW("Add", CUDA_ADD),
    WIDE("And", CUDA_AND),
    WIDE("Cast", CUDA_IDENTITY),
    WIDE("Ceil", CUDA_CEIL),
    NARROW("Clip", CUDA_CLIP),
    WIDE("Cos", CUDA_COS),
    NARROW("Div", CUDA_DIVIDE),
    NARROW("Elu", CUDA_ELU),
    WIDE("Equal", CUDA_EQUAL),
    NARROW("Erf", CUDA_ERF),
    WIDE("Exp", CUDA_EXP),
    WIDE("Floor", CUDA_FLOOR),
    NARROW("Gelu", CUDA_GELU),
    WIDE("Greater", CUDA_GREATER),
    WIDE("GreaterOrEqual", CUDA_GREATER_OR_EQUAL),
    NARROW("HardSigmoid", CUDA_HARD_SIGMOID),
    NARROW("HardSwish", CUDA_HARD_SWISH),
    NARROW("LeakyRelu", CUDA_LEAKY_RELU),
    WIDE("Less", CUDA_LESS),
    WIDE("LessOrEqual", CUDA_LESS_OR_EQUAL),
    WIDE("Log", CUDA_LOG),
    CHAIN("Max", CUDA_MAXIMUM),
    CHAIN("Min", CUDA_MINIMUM),
    NARROW("Mish", CUDA_MISH),
    NARROW("Mul", CUDA_MULTIPLY),
    NARROW("Neg", CUDA_NEGATE),
    WIDE("Not", CUDA_NOT),
    WIDE("Or", CUDA_OR),
    WIDE("Pow", CUDA_POWER),
    NARROW("PRelu", CUDA_LEAKY_RELU),
    WIDE("Reciprocal", CUDA_RECIPROCAL),
    NARROW("Relu", CUDA_RELU),
    WIDE("Round", CUDA_ROUND),
    NARROW("Sigmoid", CUDA_SIGMOID),
    WIDE("Sin", CUDA_SIN),
    NARROW("Softplus", CUDA_SOFTPLUS),
    WIDE("Sqrt", CUDA_SQRT),
    NARROW("Sub", CUDA_SUBTRACT),
    CHAIN("Sum", CUDA_ADD),
    NARROW("Swish", CUDA_SWISH),
    NARROW("Tanh", CUDA_TANH),
    NARROW("Where", CUDA_WHERE),
    WIDE("Xor", CUDA_XOR),
    {{0}, 0},
};

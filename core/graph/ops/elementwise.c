/* Ops whose every output element depends only on the input elements at its position. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

static ebb_status infer_broadcast(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    for (uint32_t i = 1; i < inference->input_count; i++) {
        if (!inference->inputs[i]) {
            return EBB_REFUSE(error, "input %u is missing", i);
        }
        EBB_TRY(ebb_broadcast(output, ebb_input_shape(inference, i), error));
    }
    return EBB_OK;
}

static ebb_status infer_pow(const ebb_inference *inference, ebb_error *error) {
    if (inference->inputs[1]->dtype == EBB_BOOL) {
        return EBB_REFUSE(error, "the exponent must be a number, not bool");
    }
    return infer_broadcast(inference, error);
}

static ebb_status infer_prelu(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_broadcast_to(inference, 1, "slope", ebb_input_shape(inference, 0), error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_clip(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_single(inference, 1, "min", error));
    EBB_TRY(ebb_require_single(inference, 2, "max", error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_is_inf(const ebb_inference *inference, ebb_error *error) {
    bool detect = false;
    EBB_TRY(ebb_read_flag(inference, "detect_negative", &detect, error));
    EBB_TRY(ebb_read_flag(inference, "detect_positive", &detect, error));
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_celu(const ebb_inference *inference, ebb_error *error) {
    if (ebb_op_float(inference->op, "alpha") == 0) {
        return EBB_REFUSE(error, "alpha must not be 0");
    }
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_cast_type(const ebb_inference *inference, ebb_error *error) {
    return ebb_set_output_type(inference, "to", error);
}

static ebb_status infer_bit_cast_type(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(infer_cast_type(inference, error));
    const ebb_dtype from = inference->inputs[0]->dtype;
    const ebb_dtype to = inference->outputs[0]->dtype;
    if (ebb_dtype_bytes(from) != ebb_dtype_bytes(to)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "%s cannot be read as %s: their widths differ",
                        ebb_dtype_name(from), ebb_dtype_name(to));
    }
    return EBB_OK;
}

/* Each link has an entry in every list, and reads inputs or, after the first, the link before. */
static ebb_status infer_chain(const ebb_inference *inference, ebb_error *error) {
    const ebb_op *op = inference->op;
    const ebb_attribute *lists[] = {ebb_op_attribute(op, "left"), ebb_op_attribute(op, "right"),
                                    ebb_op_attribute(op, "alphas"), ebb_op_attribute(op, "betas")};
    int64_t links = 1;
    for (const char *name = ebb_op_string(op, "ops"); *name; name++) {
        links += *name == ',';
    }
    for (size_t i = 0; i < EBB_COUNT_OF(lists); i++) {
        if (!lists[i] || lists[i]->count != links) {
            return EBB_REFUSE(error,
                              "left, right, alphas and betas must have one entry for each of ops");
        }
    }
    for (int64_t i = 0; i < 2 * links; i++) {
        const int64_t operand = lists[i % 2]->ints[i / 2];
        if (operand < (i < 2 ? 0 : -1) || operand >= inference->input_count) {
            return EBB_REFUSE(error, "left and right must name inputs, or -1 after the first op");
        }
    }
    return infer_broadcast(inference, error);
}

#define UNARY(op, type)                                                                            \
    EBB_OP(op, type, 1, type, ebb_infer_same_shape), .tile = ebb_tile_broadcast,                   \
                                                     .layout_inputs = EBB_INPUT(0)
#define BINARY(op, input_letters, output_letter)                                                   \
    EBB_OP(op, input_letters, 2, output_letter, infer_broadcast), .tile = ebb_tile_broadcast,      \
                                                                  .layout_inputs = EBB_ALL_INPUTS
#define VARIADIC(op, type)                                                                         \
    EBB_OP(op, type, 1, type, infer_broadcast), .tile = ebb_tile_broadcast,                        \
                                                .flags = EBB_SCHEMA_VARIADIC_INPUTS,               \
                                                .layout_inputs = EBB_ALL_INPUTS

const ebb_schema ebb_elementwise_schemas[] = {
    {BINARY("Add", "NN", "N")},
    {BINARY("Sub", "NN", "N")},
    {BINARY("Mul", "NN", "N")},
    {BINARY("Div", "NN", "N")},
    {BINARY("Mod", "NN", "N"), .attributes = EBB_ATTRIBUTES(EBB_INT("fmod", 0))},
    {EBB_OP("Pow", "NT", 2, "N", infer_pow), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_ALL_INPUTS},
    {EBB_OP("PRelu", "NN", 2, "N", infer_prelu), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_ALL_INPUTS},
    {VARIADIC("Min", "N")},
    {VARIADIC("Max", "N")},
    {VARIADIC("Sum", "F")},
    {VARIADIC("Mean", "F")},

    {BINARY("Equal", "TT", "b")},
    {BINARY("Less", "NN", "b")},
    {BINARY("LessOrEqual", "NN", "b")},
    {BINARY("Greater", "NN", "b")},
    {BINARY("GreaterOrEqual", "NN", "b")},
    {BINARY("And", "bb", "b")},
    {BINARY("Or", "bb", "b")},
    {BINARY("Xor", "bb", "b")},
    {UNARY("Not", "b")},
    {EBB_OP("Where", "bTT", 3, "T", infer_broadcast), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_ALL_INPUTS},
    {EBB_OP("IsNaN", "F", 1, "b", ebb_infer_same_shape), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_INPUT(0)},
    {EBB_OP("IsInf", "F", 1, "b", infer_is_inf), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_INPUT(0),
     .attributes = EBB_ATTRIBUTES(EBB_INT("detect_negative", 1), EBB_INT("detect_positive", 1))},

    {BINARY("BitwiseAnd", "ZZ", "Z")},
    {BINARY("BitwiseOr", "ZZ", "Z")},
    {BINARY("BitwiseXor", "ZZ", "Z")},
    {UNARY("BitwiseNot", "Z")},
    {BINARY("BitShift", "WW", "W"),
     .attributes = EBB_ATTRIBUTES(EBB_MUST_CHOOSE("direction", "LEFT", "RIGHT"))},

    {UNARY("Abs", "N")},
    {UNARY("Neg", "N")},
    {UNARY("Sign", "N")},
    {UNARY("Floor", "F")},
    {UNARY("Ceil", "F")},
    {UNARY("Round", "F")},
    {UNARY("Reciprocal", "F")},
    {UNARY("Sqrt", "F")},
    {UNARY("Exp", "F")},
    {UNARY("Log", "F")},
    {UNARY("Sin", "F")},
    {UNARY("Cos", "F")},
    {UNARY("Tan", "F")},
    {UNARY("Asin", "F")},
    {UNARY("Acos", "F")},
    {UNARY("Atan", "F")},
    {UNARY("Sinh", "F")},
    {UNARY("Cosh", "F")},
    {UNARY("Asinh", "F")},
    {UNARY("Acosh", "F")},
    {UNARY("Atanh", "F")},
    {UNARY("Erf", "F")},

    {UNARY("Tanh", "F")},
    {UNARY("Sigmoid", "F")},
    {UNARY("Relu", "N")},
    {UNARY("LeakyRelu", "F"), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 0.01F))},
    {UNARY("Elu", "F"), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.0F))},
    {EBB_OP("Celu", "F", 1, "F", infer_celu), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_INPUT(0), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.0F))},
    {UNARY("Selu", "F"), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.67326319F),
                                                      EBB_FLOAT("gamma", 1.05070102F))},
    {UNARY("ThresholdedRelu", "F"), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.0F))},
    {UNARY("Shrink", "N"),
     .attributes = EBB_ATTRIBUTES(EBB_FLOAT("lambd", 0.5F), EBB_FLOAT("bias", 0.0F))},
    {UNARY("Softplus", "F")},
    {UNARY("Softsign", "F")},
    {UNARY("Mish", "F")},
    {UNARY("HardSigmoid", "F"),
     .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 0.2F), EBB_FLOAT("beta", 0.5F))},
    {UNARY("HardSwish", "F")},
    {UNARY("Swish", "F"), .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.0F))},
    {UNARY("Gelu", "F"), .attributes = EBB_ATTRIBUTES(EBB_CHOICE("approximate", "none", "tanh"))},
    {EBB_OP("Clip", "NNN", 1, "N", infer_clip), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_INPUT(0)},

    {EBB_OP("FusedElementwise", "f", 1, "f", infer_chain), .tile = ebb_tile_broadcast,
     .domain = EBB_DOMAIN, .flags = EBB_SCHEMA_VARIADIC_INPUTS, .layout_inputs = EBB_ALL_INPUTS,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("ops", STRING), EBB_MUST_HAVE("left", INTS),
                                  EBB_MUST_HAVE("right", INTS), EBB_MUST_HAVE("alphas", FLOATS),
                                  EBB_MUST_HAVE("betas", FLOATS))},

    {EBB_OP("Cast", "T", 1, "*", ebb_infer_same_shape), .tile = ebb_tile_broadcast,
     .layout_inputs = EBB_INPUT(0), .infer_types = infer_cast_type,
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("to", INT), EBB_INT("saturate", 1),
                                  EBB_CHOICE("round_mode", "up", "down", "nearest"))},
    {EBB_OP("BitCast", "T", 1, "*", ebb_infer_same_shape), .tile = ebb_tile_broadcast,
     .infer_types = infer_bit_cast_type, .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("to", INT))},
    {0},
};

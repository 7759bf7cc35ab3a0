/* Ops that draw random numbers. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

static ebb_status refuse_type(const ebb_inference *inference, const char *wanted,
                              ebb_error *error) {
    return EBB_FAIL(error, EBB_ERROR_MODEL, "its output would be %s, but must be %s",
                    ebb_dtype_name(inference->outputs[0]->dtype), wanted);
}

static ebb_status infer_float_type(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_infer_stated_dtype(inference, error));
    return ebb_dtype_is_float(inference->outputs[0]->dtype)
               ? EBB_OK
               : refuse_type(inference, "a float", error);
}

static ebb_status infer_index_type(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_infer_stated_dtype(inference, error));
    const ebb_dtype dtype = inference->outputs[0]->dtype;
    return dtype == EBB_INT32 || dtype == EBB_INT64
               ? EBB_OK
               : refuse_type(inference, "int32 or int64", error);
}

static ebb_status infer_stated_shape(const ebb_inference *inference, ebb_error *error) {
    return ebb_read_attribute_shape(inference, ebb_output_shape(inference), error);
}

static ebb_status infer_multinomial(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    const int64_t samples = ebb_op_int(inference->op, "sample_size");
    EBB_TRY(ebb_require_rank(input, "the input", 2, 2, error));
    if (samples < 0) {
        return EBB_REFUSE(error, "sample_size must not be negative, but is %" PRId64, samples);
    }
    if (input->dims[1] == 0 && input->dims[0] > 0 && samples > 0) {
        return EBB_REFUSE(error, "shape %s has no class to choose", ebb_shape_text(input).text);
    }
    if (input->dims[1] > INT32_MAX && inference->outputs[0]->dtype == EBB_INT32) {
        return EBB_REFUSE(error, "shape %s has too many classes for int32",
                          ebb_shape_text(input).text);
    }
    *ebb_output_shape(inference) = (ebb_shape){2, {input->dims[0], samples}};
    return EBB_OK;
}

static ebb_status infer_dropout(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_require_single(inference, 1, "ratio", error));
    EBB_TRY(ebb_require_single(inference, 2, "training_mode", error));
    ebb_set_optional_shape(inference, 1, ebb_input_shape(inference, 0));
    return ebb_infer_same_shape(inference, error);
}

#define NORMAL EBB_FLOAT("mean", 0.0F), EBB_FLOAT("scale", 1.0F)
#define UNIFORM EBB_FLOAT("low", 0.0F), EBB_FLOAT("high", 1.0F)
#define DRAWS(type_rule, ...)                                                                      \
    .flags = EBB_SCHEMA_RANDOM, .infer_types = (type_rule),                                        \
    .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("seed", FLOAT), __VA_ARGS__)

const ebb_schema ebb_random_schemas[] = {
    {EBB_OP("RandomNormal", "", 0, "*", infer_stated_shape),
     DRAWS(infer_float_type, NORMAL, EBB_INT("dtype", EBB_FLOAT32), EBB_MUST_HAVE("shape", INTS))},
    {EBB_OP("RandomUniform", "", 0, "*", infer_stated_shape),
     DRAWS(infer_float_type, UNIFORM, EBB_INT("dtype", EBB_FLOAT32), EBB_MUST_HAVE("shape", INTS))},
    {EBB_OP("RandomNormalLike", "T", 1, "*", ebb_infer_same_shape),
     DRAWS(infer_float_type, NORMAL, EBB_MAY_HAVE("dtype", INT))},
    {EBB_OP("RandomUniformLike", "T", 1, "*", ebb_infer_same_shape),
     DRAWS(infer_float_type, UNIFORM, EBB_MAY_HAVE("dtype", INT))},
    {EBB_OP("Bernoulli", "F", 1, "*", ebb_infer_same_shape),
     DRAWS(ebb_infer_stated_dtype, EBB_MAY_HAVE("dtype", INT))},
    {EBB_OP("Multinomial", "F", 1, "*", infer_multinomial),
     DRAWS(infer_index_type, EBB_INT("dtype", EBB_INT32), EBB_INT("sample_size", 1))},
    {EBB_OP("Dropout", "FGb", 1, "Fb", infer_dropout), .flags = EBB_SCHEMA_RANDOM,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("seed", INT))},
    {0},
};

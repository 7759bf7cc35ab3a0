/* Conversions between floats and scaled integers, and products of 8-bit operands. */
#include <inttypes.h>

#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"
#include "core/graph/ops/window.h"

/* ---- QuantizeLinear and DequantizeLinear ---- */

enum { DATA, SCALE, ZERO_POINT };

static bool is_quantized_type(int64_t dtype) {
    return dtype == EBB_INT8 || dtype == EBB_UINT8 || dtype == EBB_INT16 || dtype == EBB_UINT16;
}

static bool is_float_type(int64_t dtype) {
    return dtype > 0 && dtype <= EBB_BFLOAT16 && ebb_dtype_is_float((ebb_dtype)dtype);
}

static ebb_status refuse_type(const char *what, const char *allowed, int64_t dtype,
                              ebb_error *error) {
    return EBB_FAIL(error, EBB_ERROR_MODEL, "%s must be %s, not %s", what, allowed,
                    ebb_dtype_name((ebb_dtype)ebb_clamp(dtype, 0, INT32_MAX)));
}

static ebb_status infer_quantized_type(const ebb_inference *inference, ebb_error *error) {
    for (uint32_t i = DATA; i <= SCALE; i++) {
        const ebb_dtype dtype = inference->inputs[i]->dtype;
        if (!ebb_dtype_is_float(dtype) && dtype != EBB_INT32) {
            return refuse_type(i == DATA ? "x" : "the scale", "a float or int32", dtype, error);
        }
    }
    const int64_t precision = ebb_op_int(inference->op, "precision");
    if (precision && !is_float_type(precision)) {
        return refuse_type("precision", "a float type", precision, error);
    }
    const ebb_tensor *zero_point = inference->inputs[ZERO_POINT];
    const int64_t stated = ebb_op_int(inference->op, "output_dtype");
    const int64_t dtype = zero_point ? zero_point->dtype : stated ? stated : EBB_UINT8;
    if (!is_quantized_type(dtype)) {
        return refuse_type("the result", "an integer of 8 or 16 bits", dtype, error);
    }
    if (stated && stated != dtype) {
        return refuse_type("output_dtype", "the zero point's type", stated, error);
    }
    inference->outputs[0]->dtype = (ebb_dtype)dtype;
    return EBB_OK;
}

static ebb_status infer_dequantized_type(const ebb_inference *inference, ebb_error *error) {
    const ebb_dtype stored = inference->inputs[DATA]->dtype;
    if (!is_quantized_type(stored) && stored != EBB_INT32) {
        return refuse_type("x", "an integer of 8 or 16 bits, or int32", stored, error);
    }
    const int64_t stated = ebb_op_int(inference->op, "output_dtype");
    const int64_t dtype = stated ? stated : inference->inputs[SCALE]->dtype;
    if (!is_float_type(dtype) || dtype == EBB_FLOAT64) {
        return refuse_type("the result", "a float of 16 or 32 bits", dtype, error);
    }
    inference->outputs[0]->dtype = (ebb_dtype)dtype;
    return EBB_OK;
}

/* Whether it is, or may turn out to be, one value for a whole tensor. */
static bool may_be_single(const ebb_shape *shape) {
    return shape->rank == 0 || (shape->rank == 1 && (shape->dims[0] == 1 || shape->dims[0] < 0));
}

static ebb_status infer_linear(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *data = ebb_input_shape(inference, DATA);
    const int64_t block = ebb_op_int(inference->op, "block_size");
    if (block < 0 || block > EBB_MAX_DIM) {
        return EBB_REFUSE(error, "block_size must be from 0 to %" PRId64 ", not %" PRId64,
                          EBB_MAX_DIM, block);
    }
    *ebb_output_shape(inference) = *data;
    const ebb_shape *scale = ebb_input_shape(inference, SCALE);
    if (may_be_single(scale)) {
        const bool settled = scale->rank == 0 || scale->dims[0] == 1;
        return settled ? ebb_require_single(inference, ZERO_POINT, "the zero point", error)
                       : EBB_OK;
    }
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, data->rank, &axis, error));
    ebb_shape wanted = {1, {data->dims[axis]}};
    if (block > 0) {
        wanted = *data;
        EBB_TRY(ebb_map_dim(inference, data->dims[axis], 1, block - 1, block, &wanted.dims[axis],
                            error));
    }
    EBB_TRY(ebb_require_shape(inference, SCALE, "the scale", &wanted, error));
    return ebb_require_shape(inference, ZERO_POINT, "the zero point", &wanted, error);
}

static ebb_status infer_dynamic(const ebb_inference *inference, ebb_error *error) {
    for (uint32_t i = 1; i < inference->output_count; i++) {
        ebb_set_optional_shape(inference, i, &(ebb_shape){0});
    }
    return ebb_infer_same_shape(inference, error);
}

/* ---- Products ---- */

/* Which inputs are the two factors, and their scales and zero points. The first input is never a
 * parameter, so 0 stands for none. */
typedef struct product_form {
    uint32_t factors[2];
    uint32_t parameters[2][2];
    uint32_t result_parameters[2];
    uint32_t bias;
} product_form;

static const product_form integer_form = {{0, 1}, {{0, 2}, {0, 3}}, {0, 0}, 0};
static const product_form linear_form = {{0, 3}, {{1, 2}, {4, 5}}, {6, 7}, 8};

static const char *const parameter_names[] = {"a scale", "a zero point"};

static bool has_parameter(const ebb_inference *inference, uint32_t index) {
    return index > 0 && index < inference->input_count && inference->inputs[index];
}

static ebb_status require_singles(const ebb_inference *inference, const uint32_t *parameters,
                                  ebb_error *error) {
    for (uint32_t i = 0; i < EBB_COUNT_OF(parameter_names); i++) {
        if (parameters[i]) {
            EBB_TRY(ebb_require_single(inference, parameters[i], parameter_names[i], error));
        }
    }
    return EBB_OK;
}

/* Applies the rule of the op for floats to the factors and the bias. */
static ebb_status infer_as(const char *op, const ebb_inference *inference, ebb_error *error) {
    const product_form *form = inference->schema->data;
    const ebb_tensor *inputs[] = {
        inference->inputs[form->factors[0]], inference->inputs[form->factors[1]],
        has_parameter(inference, form->bias) ? inference->inputs[form->bias] : NULL};
    ebb_inference plain = *inference;
    plain.schema = ebb_schema_find("", op);
    plain.inputs = inputs;
    plain.input_count = EBB_COUNT_OF(inputs);
    EBB_TRY(plain.schema->infer_shapes(&plain, error));
    return require_singles(inference, form->result_parameters, error);
}

/* One value; a list with one for each row of the left factor, or column of the right one; or a
 * shape that broadcasts to the factor's and has a 1 on the axis that the product sums over. */
static ebb_status check_matrix_parameter(const ebb_inference *inference, uint32_t side,
                                         uint32_t kind, ebb_error *error) {
    const product_form *form = inference->schema->data;
    const uint32_t index = form->parameters[side][kind];
    if (!has_parameter(inference, index)) {
        return EBB_OK;
    }
    ebb_shape target = *ebb_input_shape(inference, form->factors[side]);
    if (target.rank == 1) {
        target.dims[0] = 1;
    } else if (ebb_input_shape(inference, index)->rank == 1) {
        target = (ebb_shape){1, {target.dims[target.rank - 2 + side]}};
    } else {
        target.dims[target.rank - 1 - side] = 1;
    }
    return ebb_require_broadcast_to(inference, index, parameter_names[kind], &target, error);
}

static ebb_status infer_matmul(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(infer_as("MatMul", inference, error));
    for (uint32_t side = 0; side < 2; side++) {
        for (uint32_t kind = 0; kind < EBB_COUNT_OF(parameter_names); kind++) {
            EBB_TRY(check_matrix_parameter(inference, side, kind, error));
        }
    }
    return EBB_OK;
}

static ebb_status infer_conv(const ebb_inference *inference, ebb_error *error) {
    const product_form *form = inference->schema->data;
    EBB_TRY(infer_as("Conv", inference, error));
    const ebb_shape filters = {1, {ebb_output_shape(inference)->dims[EBB_CHANNEL_AXIS]}};
    for (uint32_t kind = 0; kind < EBB_COUNT_OF(parameter_names); kind++) {
        if (form->parameters[1][kind]) {
            EBB_TRY(ebb_require_broadcast_to(inference, form->parameters[1][kind],
                                             parameter_names[kind], &filters, error));
        }
    }
    return require_singles(inference, form->parameters[0], error);
}

static ebb_cut tile_linear(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    out_inputs[DATA] = output;
    const bool has_one_scale = ebb_shape_elements(ebb_input_shape(whole, SCALE)) == 1;
    return has_one_scale ||
                   (!ebb_op_int(whole->op, "block_size") && output.axis != ebb_checked_axis(whole))
               ? EBB_CUT
               : EBB_NO_CUT;
}

/* Along the rows of the left factor, if they share their parameters and one right factor. */
static ebb_cut tile_matmul(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    const product_form *form = whole->schema->data;
    bool can_cut = ebb_input_shape(whole, form->factors[1])->rank == 2 &&
                   output.axis < ebb_input_shape(whole, 0)->rank - 1;
    for (uint32_t kind = 0; kind < EBB_COUNT_OF(parameter_names); kind++) {
        const uint32_t index = form->parameters[0][kind];
        can_cut &=
            !has_parameter(whole, index) || ebb_shape_elements(ebb_input_shape(whole, index)) == 1;
    }
    out_inputs[0] = output;
    return can_cut ? EBB_CUT : EBB_NO_CUT;
}

static ebb_cut tile_conv(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                         ebb_window *out_window) {
    ebb_inference data_alone = *whole;
    data_alone.input_count = 1;
    return ebb_tile_window(&data_alone, output, out_inputs, out_window);
}

#define LINEAR_ATTRIBUTES EBB_INT("axis", 1), EBB_INT("block_size", 0), EBB_INT("output_dtype", 0)

static const ebb_attribute_rule conv_attributes[] = {
    EBB_WINDOW_ATTRIBUTES, EBB_MAY_HAVE("kernel_shape", INTS), EBB_INT("group", 1), {0}};

const ebb_schema ebb_quantization_schemas[] = {
    {EBB_OP("QuantizeLinear", "NTU", 2, "*", infer_linear), .tile = tile_linear,
     .infer_types = infer_quantized_type, .layout_inputs = EBB_INPUT(0),
     .attributes =
         EBB_ATTRIBUTES(LINEAR_ATTRIBUTES, EBB_INT("precision", 0), EBB_INT("saturate", 1))},
    {EBB_OP("DequantizeLinear", "NFN", 2, "*", infer_linear), .tile = tile_linear,
     .infer_types = infer_dequantized_type, .layout_inputs = EBB_INPUT(0),
     .attributes = EBB_ATTRIBUTES(LINEAR_ATTRIBUTES)},
    {EBB_OP("DynamicQuantizeLinear", "f", 1, "ufu", infer_dynamic)},
    {EBB_OP("MatMulInteger", "QRQR", 2, "i", infer_matmul), .tile = tile_matmul,
     .data = &integer_form},
    {EBB_OP("QLinearMatMul", "QFQRFRFS", 8, "S", infer_matmul), .tile = tile_matmul,
     .data = &linear_form},
    {EBB_OP("ConvInteger", "QRQR", 2, "i", infer_conv), .tile = tile_conv, .data = &integer_form,
     .layout_inputs = EBB_INPUT(0), .attributes = conv_attributes},
    {EBB_OP("QLinearConv", "QfQRfRfSi", 8, "S", infer_conv), .tile = tile_conv,
     .data = &linear_form, .layout_inputs = EBB_INPUT(0), .attributes = conv_attributes},
    {0},
};

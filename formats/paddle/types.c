#include "formats/paddle/types.h"

#include "formats/protobuf.h"

static const struct {
    int64_t number;
    const char *tag;
    ebb_dtype dtype;
} types[] = {
    {0, "0.t_bool", EBB_BOOL},      {1, "0.t_i16", EBB_INT16},   {2, "0.t_i32", EBB_INT32},
    {3, "0.t_i64", EBB_INT64},      {4, "0.t_f16", EBB_FLOAT16}, {5, "0.t_f32", EBB_FLOAT32},
    {6, "0.t_f64", EBB_FLOAT64},    {20, "0.t_ui8", EBB_UINT8},  {21, "0.t_i8", EBB_INT8},
    {22, "0.t_bf16", EBB_BFLOAT16},
};

enum { DESC_TYPE = 1, DESC_DIMS = 2 };
static const ebb_pb_layout desc_layout = {
    "TensorDesc", {[DESC_TYPE] = EBB_PB_VARINT, [DESC_DIMS] = EBB_PB_VARINT}};

ebb_dtype pd_dtype_of_number(int64_t number) {
    for (size_t i = 0; i < EBB_COUNT_OF(types); i++) {
        if (types[i].number == number) {
            return types[i].dtype;
        }
    }
    return EBB_DTYPE_NONE;
}

ebb_dtype pd_dtype_of_name(const char *name) {
    for (size_t i = 0; i < EBB_COUNT_OF(types); i++) {
        if (strcmp(name, types[i].tag) == 0 || strcmp(name, ebb_dtype_name(types[i].dtype)) == 0) {
            return types[i].dtype;
        }
    }
    return EBB_DTYPE_NONE;
}

ebb_status pd_check_rank(size_t rank, ebb_error *error) {
    return rank <= EBB_MAX_RANK
               ? EBB_OK
               : EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                          "a tensor's rank is %zu, and the most is %d", rank, EBB_MAX_RANK);
}

ebb_status pd_read_tensor_desc(ebb_bytes desc, ebb_dtype *out_dtype, ebb_shape *out_shape,
                               ebb_error *error) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(desc, &desc_layout, &message, error));
    EBB_TRY(pd_check_rank(message.fields[DESC_DIMS].count, error));
    const ebb_pb_field *type = &message.fields[DESC_TYPE];
    *out_dtype = type->count ? pd_dtype_of_number((int64_t)type->number) : EBB_DTYPE_NONE;
    out_shape->rank = (int32_t)message.fields[DESC_DIMS].count;
    ebb_pb_copy_numbers(&message, DESC_DIMS, sizeof(int64_t), out_shape->dims);
    for (int32_t axis = 0; axis < out_shape->rank; axis++) {
        out_shape->dims[axis] = out_shape->dims[axis] < 0 ? EBB_UNKNOWN : out_shape->dims[axis];
    }
    return EBB_OK;
}

#include "formats/onnx/tensor.h"

#include <inttypes.h>

#include "formats/onnx/layouts.h"

static const ebb_pb_layout tensor_layout = {"TensorProto",
                                            {[TENSOR_DIMS] = EBB_PB_VARINT,
                                             [TENSOR_TYPE] = EBB_PB_VARINT,
                                             [TENSOR_SEGMENT] = EBB_PB_MESSAGE,
                                             [TENSOR_FLOATS] = EBB_PB_FIXED32,
                                             [TENSOR_INT32S] = EBB_PB_VARINT,
                                             [TENSOR_INT64S] = EBB_PB_VARINT,
                                             [TENSOR_NAME] = EBB_PB_BYTES,
                                             [TENSOR_RAW] = EBB_PB_BYTES,
                                             [TENSOR_DOUBLES] = EBB_PB_FIXED64,
                                             [TENSOR_UINT64S] = EBB_PB_VARINT,
                                             [TENSOR_EXTERNAL] = EBB_PB_BYTES,
                                             [TENSOR_LOCATION] = EBB_PB_VARINT}};
enum { LOCATION_EXTERNAL = 1 };

/* Where each type's elements are when they are not raw. 16-bit floats are kept as their bits. */
static const uint32_t field_of_dtype[] = {
    [EBB_FLOAT32] = TENSOR_FLOATS,  [EBB_UINT8] = TENSOR_INT32S,   [EBB_INT8] = TENSOR_INT32S,
    [EBB_UINT16] = TENSOR_INT32S,   [EBB_INT16] = TENSOR_INT32S,   [EBB_INT32] = TENSOR_INT32S,
    [EBB_INT64] = TENSOR_INT64S,    [EBB_BOOL] = TENSOR_INT32S,    [EBB_FLOAT16] = TENSOR_INT32S,
    [EBB_FLOAT64] = TENSOR_DOUBLES, [EBB_UINT32] = TENSOR_UINT64S, [EBB_UINT64] = TENSOR_UINT64S,
    [EBB_BFLOAT16] = TENSOR_INT32S,
};

static const char *const unsupported_types[] = {
    [8] = "string",          [14] = "complex64",  [15] = "complex128",     [17] = "float8e4m3fn",
    [18] = "float8e4m3fnuz", [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",
    [22] = "int4",           [23] = "float4e2m1", [24] = "float8e8m0",     [25] = "uint2",
    [26] = "int2",
};

ebb_status ebb_onnx_check_dtype(int64_t type, ebb_error *error) {
    if (type <= 0) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "the element type is missing or invalid");
    }
    if (type >= (int64_t)EBB_COUNT_OF(unsupported_types)) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "element type %" PRId64 " is not supported",
                        type);
    }
    if (ebb_dtype_bytes((ebb_dtype)type) == 0) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "element type %s is not supported",
                        unsupported_types[type]);
    }
    return EBB_OK;
}

ebb_status ebb_onnx_tensor_name(ebb_bytes tensor, ebb_bytes *out_name, ebb_error *error) {
    static const ebb_pb_layout name_layout = {"TensorProto", {[TENSOR_NAME] = EBB_PB_BYTES}};
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(tensor, &name_layout, &message, error));
    *out_name = message.fields[TENSOR_NAME].bytes;
    return EBB_OK;
}

static ebb_status read_type_and_shape(const ebb_pb_message *message, ebb_tensor *out_tensor,
                                      ebb_error *error) {
    const int64_t type = (int64_t)message->fields[TENSOR_TYPE].number;
    EBB_TRY(ebb_onnx_check_dtype(type, error));
    const size_t rank = message->fields[TENSOR_DIMS].count;
    if (rank > EBB_MAX_RANK) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "its rank is %zu, and the most is %d", rank,
                        EBB_MAX_RANK);
    }
    *out_tensor = (ebb_tensor){.dtype = (ebb_dtype)type, .shape.rank = (int32_t)rank};
    ebb_pb_copy_numbers(message, TENSOR_DIMS, sizeof(int64_t), out_tensor->shape.dims);
    for (size_t axis = 0; axis < rank; axis++) {
        if (out_tensor->shape.dims[axis] < 0) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "it has a negative dim, %" PRId64,
                            out_tensor->shape.dims[axis]);
        }
    }
    return ebb_tensor_check_size(out_tensor, EBB_ERROR_MODEL, error);
}

static ebb_blob in_place(const ebb_onnx_importer *importer, ebb_bytes bytes) {
    if (importer->in_file) {
        return (ebb_blob){.offset = (uint64_t)(bytes.data - importer->model.data)};
    }
    return (ebb_blob){.memory = bytes.data};
}

static ebb_status locate_data(ebb_onnx_importer *importer, const ebb_pb_message *message,
                              const ebb_tensor *tensor, ebb_blob *out_blob) {
    const size_t size = ebb_tensor_size(tensor);
    if (message->fields[TENSOR_LOCATION].number == LOCATION_EXTERNAL) {
        return ebb_onnx_locate_external(importer, ebb_pb_each(message, TENSOR_EXTERNAL), size,
                                        out_blob);
    }
    const size_t element_bytes = ebb_dtype_bytes(tensor->dtype);
    const uint32_t field = field_of_dtype[tensor->dtype];
    const ebb_bytes raw = message->fields[TENSOR_RAW].bytes;
    const size_t held = raw.size ? raw.size : message->fields[field].count * element_bytes;
    if (held != size) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "it holds %zu bytes of data, but %s of shape %s takes %zu", held,
                        ebb_dtype_name(tensor->dtype), ebb_shape_text(&tensor->shape).text, size);
    }

    /* One packed run of floats or doubles is laid out just as raw data is. */
    const ebb_bytes run = raw.size ? raw : message->fields[field].bytes;
    const bool is_raw = raw.size || tensor_layout.kinds[field] != EBB_PB_VARINT;
    if (size && is_raw && run.size == size) {
        *out_blob = in_place(importer, run);
        return EBB_OK;
    }
    void *decoded = ebb_region_allocate(&importer->module->load_region, size, 1, importer->error);
    if (!decoded) {
        return EBB_ERROR_MEMORY;
    }
    ebb_pb_copy_numbers(message, field, element_bytes, decoded);
    *out_blob = (ebb_blob){.memory = decoded};
    return EBB_OK;
}

static ebb_status make_constant(ebb_onnx_importer *importer, const ebb_pb_message *message,
                                const char *name, ebb_value **out_constant) {
    if (message->fields[TENSOR_SEGMENT].count) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "tensors in segments are not supported");
    }
    ebb_tensor tensor;
    ebb_blob blob;
    EBB_TRY(read_type_and_shape(message, &tensor, importer->error));
    EBB_TRY(locate_data(importer, message, &tensor, &blob));
    *out_constant = ebb_constant_create(importer->module, name, tensor.dtype, &tensor.shape, blob,
                                        importer->error);
    return *out_constant ? EBB_OK : importer->error->status;
}

static ebb_status read_tensor(ebb_onnx_importer *importer, ebb_bytes tensor, ebb_bytes name,
                              ebb_value **out_constant) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(tensor, &tensor_layout, &message, importer->error));
    const char *text = ebb_onnx_string(importer, &importer->scratch,
                                       name.size ? name : message.fields[TENSOR_NAME].bytes);
    if (!text) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status = make_constant(importer, &message, text, out_constant);
    if (status != EBB_OK && text[0]) {
        ebb_error_prefix(importer->error, "tensor '%s'", text);
    }
    return status;
}

/* A tensor in a function is one constant, however often that is called. */
ebb_status ebb_onnx_read_tensor(ebb_onnx_importer *importer, ebb_bytes tensor, ebb_bytes name,
                                ebb_value **out_constant) {
    if (!importer->functions.count) {
        return read_tensor(importer, tensor, name, out_constant);
    }
    ebb_table *table = &importer->shared_tensors;
    ebb_value **shared = ebb_table_find(table, tensor.data, (ebb_bytes){0});
    if (!shared) {
        shared = ebb_table_add(table, tensor.data, (ebb_bytes){0}, sizeof *shared, importer->error);
        EBB_TRY(shared ? read_tensor(importer, tensor, name, shared) : EBB_ERROR_MEMORY);
    }
    *out_constant = *shared;
    return EBB_OK;
}

#include "formats/onnx/ports.h"

#include "formats/onnx/tensor.h"

enum { INFO_NAME = 1, INFO_TYPE = 2 };
static const ebb_pb_layout info_layout = {
    "ValueInfoProto", {[INFO_NAME] = EBB_PB_BYTES, [INFO_TYPE] = EBB_PB_MESSAGE}};

enum {
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_OPAQUE = 7,
    TYPE_SPARSE = 8,
    TYPE_OPTIONAL = 9
};
static const ebb_pb_layout type_layout = {"TypeProto",
                                          {[TYPE_TENSOR] = EBB_PB_MESSAGE,
                                           [TYPE_SEQUENCE] = EBB_PB_MESSAGE,
                                           [TYPE_MAP] = EBB_PB_MESSAGE,
                                           [TYPE_OPAQUE] = EBB_PB_MESSAGE,
                                           [TYPE_SPARSE] = EBB_PB_MESSAGE,
                                           [TYPE_OPTIONAL] = EBB_PB_MESSAGE}};
static const char *const unsupported_types[] = {[TYPE_SEQUENCE] = "sequences",
                                                [TYPE_MAP] = "maps",
                                                [TYPE_OPAQUE] = "opaque values",
                                                [TYPE_SPARSE] = "sparse tensors",
                                                [TYPE_OPTIONAL] = "optional values"};

enum { TENSOR_ELEMENT = 1, TENSOR_SHAPE = 2 };
static const ebb_pb_layout tensor_layout = {
    "TypeProto.Tensor", {[TENSOR_ELEMENT] = EBB_PB_VARINT, [TENSOR_SHAPE] = EBB_PB_MESSAGE}};

enum { SEQUENCE_ELEMENT = 1 };
static const ebb_pb_layout sequence_layout = {"TypeProto.Sequence",
                                              {[SEQUENCE_ELEMENT] = EBB_PB_MESSAGE}};

enum { SHAPE_DIM = 1 };
static const ebb_pb_layout shape_layout = {"TensorShapeProto", {[SHAPE_DIM] = EBB_PB_BYTES}};

enum { DIM_SIZE = 1, DIM_NAME = 2 };
static const ebb_pb_layout dim_layout = {"TensorShapeProto.Dimension",
                                         {[DIM_SIZE] = EBB_PB_VARINT, [DIM_NAME] = EBB_PB_BYTES}};

ebb_status ebb_onnx_port_name(ebb_bytes info, ebb_bytes *out_name, ebb_error *error) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(info, &info_layout, &message, error));
    *out_name = message.fields[INFO_NAME].bytes;
    return EBB_OK;
}

/* `port` is NULL if the dims' names are not wanted. */
static ebb_status read_shape(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_port *port,
                             ebb_shape *out_shape) {
    ebb_pb_message shape;
    EBB_TRY(ebb_pb_scan(bytes, &shape_layout, &shape, importer->error));
    if (shape.fields[SHAPE_DIM].count > EBB_MAX_RANK) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "its rank is %zu, and the most is %d", shape.fields[SHAPE_DIM].count,
                        EBB_MAX_RANK);
    }
    out_shape->rank = 0;
    for (ebb_pb_cursor dims = ebb_pb_each(&shape, SHAPE_DIM); ebb_pb_next(&dims, &bytes);) {
        ebb_pb_message dim;
        EBB_TRY(ebb_pb_scan(bytes, &dim_layout, &dim, importer->error));
        const int32_t axis = out_shape->rank++;
        const int64_t size = (int64_t)dim.fields[DIM_SIZE].number;
        out_shape->dims[axis] = dim.fields[DIM_SIZE].count && size >= 0 ? size : EBB_UNKNOWN;
        if (port && dim.fields[DIM_NAME].bytes.size) {
            port->dim_names[axis] =
                ebb_onnx_string(importer, &importer->module->region, dim.fields[DIM_NAME].bytes);
            if (!port->dim_names[axis]) {
                return EBB_ERROR_MEMORY;
            }
        }
    }
    return EBB_OK;
}

/* `out_tensor` is NULL for an output, which need not declare a type. */
static ebb_status read_type(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_port *port,
                            ebb_tensor *out_tensor) {
    ebb_pb_message type;
    EBB_TRY(ebb_pb_scan(bytes, &type_layout, &type, importer->error));
    for (size_t field = 0; field < EBB_COUNT_OF(unsupported_types); field++) {
        if (unsupported_types[field] && type.fields[field].count) {
            return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED, "%s are not supported",
                            unsupported_types[field]);
        }
    }
    ebb_pb_message tensor;
    EBB_TRY(ebb_pb_scan(type.fields[TYPE_TENSOR].bytes, &tensor_layout, &tensor, importer->error));
    ebb_shape shape = {.rank = EBB_UNKNOWN};
    if (tensor.fields[TENSOR_SHAPE].count) {
        EBB_TRY(read_shape(importer, tensor.fields[TENSOR_SHAPE].bytes, port, &shape));
    }
    if (out_tensor) {
        const int64_t element = (int64_t)tensor.fields[TENSOR_ELEMENT].number;
        EBB_TRY(ebb_onnx_check_dtype(element, importer->error));
        *out_tensor = (ebb_tensor){.dtype = (ebb_dtype)element, .shape = shape};
    }
    return EBB_OK;
}

ebb_status ebb_onnx_read_element_type(ebb_onnx_importer *importer, ebb_bytes bytes,
                                      ebb_dtype *out_dtype, bool *out_is_sequence) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, &type_layout, &message, importer->error));
    *out_is_sequence = message.fields[TYPE_SEQUENCE].count > 0;
    if (*out_is_sequence) {
        EBB_TRY(ebb_pb_scan(message.fields[TYPE_SEQUENCE].bytes, &sequence_layout, &message,
                            importer->error));
        bytes = message.fields[SEQUENCE_ELEMENT].bytes;
    }
    ebb_tensor element = {0};
    EBB_TRY(read_type(importer, bytes, &(ebb_port){0}, &element));
    *out_dtype = element.dtype;
    return EBB_OK;
}

ebb_status ebb_onnx_read_declared_shape(ebb_onnx_importer *importer, ebb_bytes info,
                                        ebb_shape *out_shape) {
    ebb_error *error = importer->error;
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(info, &info_layout, &message, error));
    EBB_TRY(ebb_pb_scan(message.fields[INFO_TYPE].bytes, &type_layout, &message, error));
    EBB_TRY(ebb_pb_scan(message.fields[TYPE_TENSOR].bytes, &tensor_layout, &message, error));
    out_shape->rank = EBB_UNKNOWN;
    return message.fields[TENSOR_SHAPE].count
               ? read_shape(importer, message.fields[TENSOR_SHAPE].bytes, NULL, out_shape)
               : EBB_OK;
}

static ebb_status read_port(ebb_onnx_importer *importer, const char *role, ebb_bytes info,
                            ebb_port *port, ebb_tensor *out_tensor) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(info, &info_layout, &message, importer->error));
    *port = (ebb_port){.name = ebb_onnx_string(importer, &importer->module->region,
                                               message.fields[INFO_NAME].bytes)};
    if (!port->name) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status =
        read_type(importer, message.fields[INFO_TYPE].bytes, port, out_tensor);
    if (status != EBB_OK) {
        ebb_error_prefix(importer->error, "%s '%s'", role, port->name);
    }
    return status;
}

ebb_status ebb_onnx_read_input(ebb_onnx_importer *importer, ebb_bytes info, ebb_port *out_port,
                               ebb_tensor *out_tensor) {
    return read_port(importer, "input", info, out_port, out_tensor);
}

ebb_status ebb_onnx_read_output(ebb_onnx_importer *importer, ebb_bytes info, ebb_port *out_port) {
    return read_port(importer, "output", info, out_port, NULL);
}

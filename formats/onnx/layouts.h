/* The field numbers, and the layouts, that more than one part of the importer needs. */
#ifndef EBB_FORMATS_ONNX_LAYOUTS_H
#define EBB_FORMATS_ONNX_LAYOUTS_H

#include "formats/protobuf.h"

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_DOC_STRING = 10,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE_INITIALIZER = 15
};
static const ebb_pb_layout graph_layout = {"GraphProto",
                                           {[GRAPH_NODE] = EBB_PB_BYTES,
                                            [GRAPH_NAME] = EBB_PB_BYTES,
                                            [GRAPH_INITIALIZER] = EBB_PB_BYTES,
                                            [GRAPH_DOC_STRING] = EBB_PB_BYTES,
                                            [GRAPH_INPUT] = EBB_PB_BYTES,
                                            [GRAPH_OUTPUT] = EBB_PB_BYTES,
                                            [GRAPH_SPARSE_INITIALIZER] = EBB_PB_BYTES}};

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8
};
static const ebb_pb_layout node_layout = {"NodeProto",
                                          {[NODE_INPUT] = EBB_PB_BYTES,
                                           [NODE_OUTPUT] = EBB_PB_BYTES,
                                           [NODE_NAME] = EBB_PB_BYTES,
                                           [NODE_OP] = EBB_PB_BYTES,
                                           [NODE_ATTRIBUTE] = EBB_PB_BYTES,
                                           [NODE_DOMAIN] = EBB_PB_BYTES,
                                           [NODE_OVERLOAD] = EBB_PB_BYTES}};

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER_NAME = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_DOMAIN = 4,
    MODEL_VERSION = 5,
    MODEL_DOC_STRING = 6,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    MODEL_FUNCTION = 25
};

enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13
};

enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_STRING = 4,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_STRINGS = 9,
    ATTRIBUTE_TYPE_PROTO = 14,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_REFERENCE = 21
};

enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_SEGMENT = 3,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14
};

#endif

/* A model's own functions. Each call gets an outline of its own, and is inlined as it is built. */
#ifndef EBB_FORMATS_ONNX_FUNCTIONS_H
#define EBB_FORMATS_ONNX_FUNCTIONS_H

#include "formats/onnx/ops.h"

/* Of all calls' functions together, less their tensors, which are read once. */
#define EBB_ONNX_MAX_INLINED_BYTES ((uint64_t)1 << 30)

/* What a list of nodes comes to with every call inlined. */
typedef struct ebb_onnx_expansion {
    uint64_t nodes;
    uint64_t inlined_bytes;
    uint64_t tensor_bytes; /* in its own text */
} ebb_onnx_expansion;

typedef struct ebb_onnx_function {
    ebb_onnx_op op;
    int64_t opset;
    size_t bytes;
    size_t input_count;
    size_t output_count;
    size_t node_count;
    ebb_pb_cursor inputs;
    ebb_pb_cursor outputs;
    ebb_pb_cursor nodes;
    ebb_pb_cursor defaults; /* AttributeProtos */

    enum { EBB_ONNX_UNMEASURED, EBB_ONNX_MEASURING, EBB_ONNX_MEASURED } state;
    ebb_onnx_expansion expansion;
} ebb_onnx_function;

/* Notes the model's FunctionProtos. Then refuses, before anything is inlined, a graph that reaches
 * a recursive one or would grow past a limit. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_functions(ebb_onnx_importer *importer,
                                                  ebb_pb_cursor functions, ebb_bytes graph);

/* The function that a scanned NodeProto calls, or NULL. */
EBB_MUST_CHECK ebb_status ebb_onnx_find_function(ebb_onnx_importer *importer,
                                                 const ebb_pb_message *node,
                                                 ebb_onnx_function **out_function);

#endif

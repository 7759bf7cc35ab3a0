/* A GraphProto with its names resolved, its captures explicit and its nodes in an order in which
 * they can run. It lives in the importer's scratch region, and points into the model's bytes. */
#ifndef EBB_FORMATS_ONNX_OUTLINE_H
#define EBB_FORMATS_ONNX_OUTLINE_H

#include "formats/onnx/attribute.h"
#include "formats/onnx/functions.h"

typedef struct ebb_onnx_node ebb_onnx_node;

/* What a name stands for. */
typedef struct ebb_onnx_definition {
    enum {
        EBB_ONNX_INPUT,
        EBB_ONNX_CAPTURE,
        EBB_ONNX_ARGUMENT, /* a function's input */
        EBB_ONNX_OUTPUT,
        EBB_ONNX_INITIALIZER,
        EBB_ONNX_CONSTANT /* the output of a Constant node */
    } kind;
    bool used;
    ebb_bytes name;
    ebb_bytes message;                 /* an input's ValueInfoProto, an initializer's TensorProto */
    ebb_onnx_node *producer;           /* of an output or constant */
    struct ebb_onnx_definition *outer; /* what a capture or argument is outside; NULL if absent */
    struct ebb_onnx_definition *next;  /* among a node's captures */
    ebb_value *value;                  /* once it is built */
} ebb_onnx_definition;

struct ebb_onnx_node {
    ebb_bytes name; /* never empty */
    ebb_bytes message;
    const ebb_onnx_op *op;
    const ebb_onnx_function *function; /* that it calls, or NULL */
    struct ebb_onnx_graph *inlined;    /* that function, as this call has it */
    const ebb_onnx_node *caller;       /* of the function that it is in, or NULL */
    ebb_onnx_attribute *attributes;
    size_t input_count; /* the last `capture_count` are what the captures are outside */
    size_t output_count;
    ebb_onnx_definition **inputs; /* NULL where the name is empty */
    ebb_onnx_definition **outputs;
    size_t capture_count;
    ebb_onnx_definition *captures; /* as its bodies see them, in the order of `inputs` */
    ebb_onnx_node *next;           /* in running order; Constant nodes are left out */

    /* While sorting. */
    enum { EBB_ONNX_UNVISITED, EBB_ONNX_WAITING, EBB_ONNX_PLACED } state;
    size_t inputs_visited;
    ebb_onnx_node *waiter;
};

typedef struct ebb_onnx_graph {
    struct ebb_onnx_graph *parent;
    ebb_onnx_node *owner;        /* the parent's node that this is a body of */
    const ebb_onnx_node *caller; /* of the function that this is, or is in; or NULL */
    uint32_t depth;              /* in bodies and calls */
    ebb_bytes name;
    ebb_bytes doc_string;
    size_t input_count; /* those that have an initializer are constants, and left out */
    size_t output_count;
    ebb_onnx_definition **inputs;
    ebb_onnx_definition **outputs;
    ebb_pb_cursor output_infos; /* their ValueInfoProtos */
    ebb_onnx_node *first;
} ebb_onnx_graph;

/* Reads the main graph and all bodies. Unsupported ops are only noted (see ops.h). */
EBB_MUST_CHECK ebb_status ebb_onnx_read_outline(ebb_onnx_importer *importer, ebb_bytes graph,
                                                ebb_onnx_graph *out_graph);

/* A name inside a call, as "call/name", in that region. `caller` may be NULL. Returns NULL with the
 * importer's error filled in. */
char *ebb_onnx_qualify(ebb_onnx_importer *importer, ebb_region *region, const ebb_onnx_node *caller,
                       ebb_bytes name);

/* Puts "node 'name' (Op): " before the message if `status` is a failure, and returns it. */
ebb_status ebb_onnx_blame(const ebb_onnx_node *node, ebb_status status, ebb_error *error);

#endif

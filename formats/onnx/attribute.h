/* AttributeProtos. */
#ifndef EBB_FORMATS_ONNX_ATTRIBUTE_H
#define EBB_FORMATS_ONNX_ATTRIBUTE_H

#include "formats/onnx/importer.h"

/* Kinds beyond the IR's, which translations must use up. */
enum {
    EBB_ONNX_ATTRIBUTE_TENSOR = 100,
    EBB_ONNX_ATTRIBUTE_GRAPH,
    EBB_ONNX_ATTRIBUTE_REFERENCE, /* to a call's attribute, which `value.string` names */
    EBB_ONNX_ATTRIBUTE_TYPE,
    EBB_ONNX_ATTRIBUTE_STRINGS,
    EBB_ONNX_ATTRIBUTE_OTHER /* sparse tensors, lists of tensors and the like */
};

typedef struct ebb_onnx_attribute {
    ebb_attribute value;
    const char *description;     /* of its kind: "a list of integers" */
    ebb_bytes message;           /* of a tensor, graph or type */
    ebb_pb_cursor strings;       /* of a list of them */
    struct ebb_onnx_graph *body; /* a graph's outline */
    struct ebb_onnx_attribute *next;
} ebb_onnx_attribute;

/* Reads a node's attributes into a list in the scratch region. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_attributes(ebb_onnx_importer *importer,
                                                   ebb_pb_cursor messages,
                                                   ebb_onnx_attribute **out_list);

/* Appends those of `defaults` that the list lacks. */
void ebb_onnx_add_defaults(ebb_onnx_attribute **list, ebb_onnx_attribute *defaults);

/* Gives each reference the value that the call has for it, or drops it if there is none. */
EBB_MUST_CHECK ebb_status ebb_onnx_bind_references(ebb_onnx_attribute **list,
                                                   ebb_onnx_attribute *of_call, ebb_error *error);

/* The graph and the tensor in an AttributeProto; empty where it has none. */
EBB_MUST_CHECK ebb_status ebb_onnx_attribute_messages(ebb_bytes attribute, ebb_bytes *out_graph,
                                                      ebb_bytes *out_tensor, ebb_error *error);

/* Takes an attribute out of a list, and gives it, or NULL if it is not there. */
ebb_onnx_attribute *ebb_onnx_remove_attribute(ebb_onnx_attribute **list, const char *name);

/* The same, but fails if it is of another kind. */
EBB_MUST_CHECK ebb_status ebb_onnx_take_attribute(ebb_onnx_attribute **list, const char *name,
                                                  int32_t kind, ebb_onnx_attribute **out_attribute,
                                                  ebb_error *error);

/* Says that its kind is not supported where it stands. */
EBB_MUST_CHECK ebb_status ebb_onnx_refuse_attribute(const ebb_onnx_attribute *attribute,
                                                    ebb_error *error);

#endif

/* A node on its way into the IR. It starts as the file has it, and its op's translation edits it
 * and may add nodes before it. Whatever it has become by then gives the node's outputs. */
#ifndef EBB_FORMATS_ONNX_DRAFT_H
#define EBB_FORMATS_ONNX_DRAFT_H

#include "formats/onnx/outline.h"

#define EBB_ONNX_DRAFT_INPUTS 5 /* the inputs that every draft has room for */

typedef struct ebb_onnx_draft {
    ebb_onnx_importer *importer;
    ebb_error *error;
    const ebb_onnx_node *source;
    ebb_graph *graph;
    const char *name;
    const char *op;
    ebb_value **inputs; /* NULL where absent, past `input_count` too */
    size_t input_count;
    size_t output_count;
    ebb_onnx_attribute *attributes;
} ebb_onnx_draft;

/* Appends it to its graph. */
EBB_MUST_CHECK ebb_status ebb_onnx_emit(const ebb_onnx_draft *draft, ebb_node **out_node);

/* Appends op(first, second) before the draft. `second` may be NULL. */
EBB_MUST_CHECK ebb_status ebb_onnx_emit_before(const ebb_onnx_draft *draft, const char *op,
                                               ebb_value *first, ebb_value *second,
                                               ebb_value **out_result);

/* Appends a copy of the draft as it stands, and makes the result the draft's first input. */
EBB_MUST_CHECK ebb_status ebb_onnx_emit_stage(ebb_onnx_draft *draft);

/* Makes it op(first input, second), with no attributes. `second` may be NULL. */
void ebb_onnx_become(ebb_onnx_draft *draft, const char *op, ebb_value *second);

void ebb_onnx_set_input(ebb_onnx_draft *draft, size_t index, ebb_value *value);

/* As ebb_constant_list. */
EBB_MUST_CHECK ebb_status ebb_onnx_make_constant(const ebb_onnx_draft *draft, ebb_dtype dtype,
                                                 const void *elements, int64_t count,
                                                 ebb_value **out_constant);

/* Each takes an attribute out of the draft. If there is none, `*value` keeps its default. */
EBB_MUST_CHECK ebb_status ebb_onnx_take_int(ebb_onnx_draft *draft, const char *name,
                                            int64_t *value);
EBB_MUST_CHECK ebb_status ebb_onnx_take_float(ebb_onnx_draft *draft, const char *name,
                                              float *value);
EBB_MUST_CHECK ebb_status ebb_onnx_take_string(ebb_onnx_draft *draft, const char *name,
                                               const char **value);

/* Each replaces an attribute of the same name. Strings and lists are not copied. */
EBB_MUST_CHECK ebb_status ebb_onnx_set_attribute(ebb_onnx_draft *draft, ebb_attribute value);
EBB_MUST_CHECK ebb_status ebb_onnx_set_int(ebb_onnx_draft *draft, const char *name, int64_t value);
EBB_MUST_CHECK ebb_status ebb_onnx_set_float(ebb_onnx_draft *draft, const char *name, float value);
EBB_MUST_CHECK ebb_status ebb_onnx_set_string(ebb_onnx_draft *draft, const char *name,
                                              const char *value);

#endif

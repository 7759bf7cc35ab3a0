/* Which versions of ONNX's ops are supported, and how each becomes the IR's one meaning. */
#ifndef EBB_FORMATS_ONNX_OPSETS_H
#define EBB_FORMATS_ONNX_OPSETS_H

#include "formats/onnx/draft.h"

/* An op from one opset on, until its next row. */
typedef struct ebb_onnx_version {
    const char *op;
    int64_t since;
    ebb_status (*translate)(ebb_onnx_draft *draft); /* NULL if the meaning is the newest */
    /* The most inputs that it had, where a translation relies on that; it then has its first. */
    uint32_t most_inputs;
    bool needs_types;     /* the translation reads its inputs' types or ranks */
    const char *lists[3]; /* integer lists that are now the inputs after the first, in order */
} ebb_onnx_version;

/* NULL if the op is not supported in that opset. */
const ebb_onnx_version *ebb_onnx_find_version(const char *op, int64_t opset);

EBB_MUST_CHECK ebb_status ebb_onnx_translate(const ebb_onnx_version *version,
                                             ebb_onnx_draft *draft);

#endif

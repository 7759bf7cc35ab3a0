/* The distinct ops that a model uses, each looked up once. */
#ifndef EBB_FORMATS_ONNX_OPS_H
#define EBB_FORMATS_ONNX_OPS_H

#include "formats/onnx/importer.h"

typedef struct ebb_onnx_op {
    const char *domain; /* "" for the default one */
    const char *name;
    const struct ebb_onnx_version *version; /* for the default domain */
    const ebb_schema *schema;               /* for a plugin's */
    int64_t opset;
    struct ebb_onnx_op *next_unsupported;
} ebb_onnx_op;

/* The default domain has two names, and this gives the empty one. */
ebb_bytes ebb_onnx_domain(ebb_bytes domain);

/* An op that is not supported is no failure here: it is noted, so that all are reported at once. */
EBB_MUST_CHECK ebb_status ebb_onnx_find_op(ebb_onnx_importer *importer, ebb_bytes domain,
                                           ebb_bytes name, const ebb_onnx_op **out_op);

/* Fails, listing them, if any were noted. */
EBB_MUST_CHECK ebb_status ebb_onnx_report_unsupported(ebb_onnx_importer *importer);

static inline bool ebb_onnx_op_is(const ebb_onnx_op *op, const char *name) {
    return op->version && strcmp(op->name, name) == 0;
}

#endif

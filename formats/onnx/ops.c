#include "formats/onnx/ops.h"

#include <inttypes.h>

#include "formats/onnx/opsets.h"

ebb_bytes ebb_onnx_domain(ebb_bytes domain) {
    return domain.size == 0 || ebb_bytes_are(domain, "ai.onnx") ? ebb_bytes_of("") : domain;
}

/* The one copy of a domain's name, whose address owns its ops in the table. */
static const char *intern_domain(ebb_onnx_importer *importer, ebb_bytes domain) {
    const ebb_bytes key = ebb_onnx_domain(domain);
    if (!key.size) {
        return &importer->opsets[importer->opset]; /* an empty string for each opset */
    }
    char *copy = ebb_table_find(&importer->domains, NULL, key);
    if (!copy) {
        copy = ebb_table_add(&importer->domains, NULL, key, key.size + 1, importer->error);
        if (copy) {
            memcpy(copy, key.data, key.size);
        }
    }
    return copy;
}

static ebb_status look_up(ebb_onnx_importer *importer, ebb_onnx_op *op) {
    if (!op->domain[0]) {
        if (importer->opset == 0) {
            return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                            "the model declares no ONNX opset; it may be truncated");
        }
        op->version = ebb_onnx_find_version(op->name, importer->opset);
    } else if (strcmp(op->domain, EBB_DOMAIN) != 0) {
        op->schema = ebb_module_find_schema(importer->module, op->domain, op->name);
    }
    if (!op->version && !op->schema) {
        op->next_unsupported = importer->unsupported;
        importer->unsupported = op;
    }
    return EBB_OK;
}

ebb_status ebb_onnx_find_op(ebb_onnx_importer *importer, ebb_bytes domain, ebb_bytes name,
                            const ebb_onnx_op **out_op) {
    if (!name.size || !ebb_bytes_are_text(name) || !ebb_bytes_are_text(domain)) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "a node names no valid op");
    }
    const char *owner = intern_domain(importer, domain);
    if (!owner) {
        return EBB_ERROR_MEMORY;
    }
    *out_op = ebb_table_find(&importer->ops, owner, name);
    if (*out_op) {
        return EBB_OK;
    }
    ebb_onnx_op *op = ebb_table_add(&importer->ops, owner, name, sizeof *op, importer->error);
    if (!op) {
        return EBB_ERROR_MEMORY;
    }
    *out_op = op;
    op->domain = owner;
    op->opset = importer->opset;
    op->name = ebb_onnx_string(importer, &importer->scratch, name);
    return op->name ? look_up(importer, op) : EBB_ERROR_MEMORY;
}

static void append_op(const ebb_onnx_op *op, ebb_error *error) {
    ebb_error_append(error, "%s%s%s", op->domain, op->domain[0] ? "." : "", op->name);
    if (strcmp(op->domain, EBB_DOMAIN) == 0) {
        ebb_error_append(error, " (its domain is reserved)");
    } else if (!op->domain[0] && ebb_onnx_find_version(op->name, EBB_ONNX_NEWEST_OPSET)) {
        ebb_error_append(error, " (in opset %" PRId64 ")", op->opset);
    }
}

ebb_status ebb_onnx_report_unsupported(ebb_onnx_importer *importer) {
    if (!importer->unsupported) {
        return EBB_OK;
    }

    ebb_onnx_op *in_order = NULL;
    size_t count = 0;
    for (; importer->unsupported; count++) {
        ebb_onnx_op *op = importer->unsupported;
        importer->unsupported = op->next_unsupported;
        op->next_unsupported = in_order;
        in_order = op;
    }
    ebb_error_set(importer->error, EBB_ERROR_UNSUPPORTED,
                  "the model uses %zu unsupported op%s: ", count, count == 1 ? "" : "s");
    for (const ebb_onnx_op *op = in_order; op; op = op->next_unsupported) {
        append_op(op, importer->error);
        ebb_error_append(importer->error, "%s", op->next_unsupported ? ", " : "");
    }
    return EBB_ERROR_UNSUPPORTED;
}

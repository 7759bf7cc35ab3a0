#include "formats/onnx/functions.h"

#include "formats/onnx/attribute.h"
#include "formats/onnx/layouts.h"
#include "formats/onnx/opsets.h"

static const ebb_pb_layout function_layout = {"FunctionProto",
                                              {[FUNCTION_NAME] = EBB_PB_BYTES,
                                               [FUNCTION_INPUT] = EBB_PB_BYTES,
                                               [FUNCTION_OUTPUT] = EBB_PB_BYTES,
                                               [FUNCTION_NODE] = EBB_PB_BYTES,
                                               [FUNCTION_OPSET] = EBB_PB_BYTES,
                                               [FUNCTION_DOMAIN] = EBB_PB_BYTES,
                                               [FUNCTION_DEFAULT] = EBB_PB_BYTES,
                                               [FUNCTION_OVERLOAD] = EBB_PB_BYTES}};

/* ---- The table, in which a domain's entry owns its names, and a name's its overloads ---- */

ebb_status ebb_onnx_find_function(ebb_onnx_importer *importer, const ebb_pb_message *node,
                                  ebb_onnx_function **out_function) {
    const ebb_table *table = &importer->functions;
    const ebb_pb_field *fields = node->fields;
    const void *domain = ebb_table_find(table, NULL, ebb_onnx_domain(fields[NODE_DOMAIN].bytes));
    const void *name = domain ? ebb_table_find(table, domain, fields[NODE_OP].bytes) : NULL;
    *out_function = name ? ebb_table_find(table, name, fields[NODE_OVERLOAD].bytes) : NULL;
    if (name && !*out_function && fields[NODE_OVERLOAD].bytes.size) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "function '%.*s' has no overload '%.*s'",
                        EBB_QUOTE(fields[NODE_OP].bytes), EBB_QUOTE(fields[NODE_OVERLOAD].bytes));
    }
    return EBB_OK;
}

static const void *find_or_add(ebb_onnx_importer *importer, const void *owner, ebb_bytes name) {
    const void *found = ebb_table_find(&importer->functions, owner, name);
    return found ? found : ebb_table_add(&importer->functions, owner, name, 1, importer->error);
}

static ebb_status add_to_table(ebb_onnx_importer *importer, const ebb_pb_field *fields,
                               const ebb_onnx_function *function) {
    const void *domain =
        find_or_add(importer, NULL, ebb_onnx_domain(fields[FUNCTION_DOMAIN].bytes));
    const void *name = domain ? find_or_add(importer, domain, fields[FUNCTION_NAME].bytes) : NULL;
    if (!name) {
        return EBB_ERROR_MEMORY;
    }
    if (ebb_table_find(&importer->functions, name, fields[FUNCTION_OVERLOAD].bytes)) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "it is defined twice");
    }
    ebb_onnx_function *added =
        ebb_table_add(&importer->functions, name, fields[FUNCTION_OVERLOAD].bytes, sizeof *added,
                      importer->error);
    if (!added) {
        return EBB_ERROR_MEMORY;
    }
    *added = *function;
    return EBB_OK;
}

static ebb_status blame(const ebb_onnx_function *function, ebb_status status, ebb_error *error) {
    if (status != EBB_OK) {
        ebb_error_prefix(error, "function '%.100s%s%.160s'", function->op.domain,
                         function->op.domain[0] ? "." : "", function->op.name);
    }
    return status;
}

/* Then the function is only a fallback, for runtimes that lack the op. */
static bool is_supported_op(const ebb_onnx_importer *importer, const ebb_onnx_op *op) {
    if (!op->domain[0]) {
        return ebb_onnx_find_version(op->name, importer->opset);
    }
    return strcmp(op->domain, EBB_DOMAIN) != 0 &&
           ebb_module_find_schema(importer->module, op->domain, op->name);
}

static ebb_status read_function(ebb_onnx_importer *importer, ebb_bytes bytes) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, &function_layout, &message, importer->error));
    const ebb_pb_field *fields = message.fields;
    ebb_onnx_function function = {.bytes = bytes.size,
                                  .input_count = fields[FUNCTION_INPUT].count,
                                  .output_count = fields[FUNCTION_OUTPUT].count,
                                  .node_count = fields[FUNCTION_NODE].count,
                                  .inputs = ebb_pb_each(&message, FUNCTION_INPUT),
                                  .outputs = ebb_pb_each(&message, FUNCTION_OUTPUT),
                                  .nodes = ebb_pb_each(&message, FUNCTION_NODE),
                                  .defaults = ebb_pb_each(&message, FUNCTION_DEFAULT)};
    ebb_region *scratch = &importer->scratch;
    const ebb_bytes domain = ebb_onnx_domain(fields[FUNCTION_DOMAIN].bytes);
    if (!(function.op.domain = ebb_onnx_string(importer, scratch, domain)) ||
        !(function.op.name = ebb_onnx_string(importer, scratch, fields[FUNCTION_NAME].bytes))) {
        return EBB_ERROR_MEMORY;
    }
    if (!fields[FUNCTION_OVERLOAD].bytes.size && is_supported_op(importer, &function.op)) {
        return EBB_OK;
    }
    ebb_status status = ebb_onnx_read_opset(ebb_pb_each(&message, FUNCTION_OPSET), &function.opset,
                                            importer->error);
    function.opset = function.opset ? function.opset : importer->opset;
    status = status == EBB_OK ? add_to_table(importer, fields, &function) : status;
    return blame(&function, status, importer->error);
}

/* ---- Measuring: each function is read once, however often it is called ---- */

static ebb_status measure_nodes(ebb_onnx_importer *importer, ebb_pb_cursor nodes, uint32_t depth,
                                ebb_onnx_expansion *total);

static ebb_status measure_graph(ebb_onnx_importer *importer, ebb_bytes graph, uint32_t depth,
                                ebb_onnx_expansion *total) {
    ebb_pb_cursor nodes;
    EBB_TRY(ebb_pb_find_each(graph, &graph_layout, GRAPH_NODE, &nodes, importer->error));
    return measure_nodes(importer, nodes, depth, total);
}

static ebb_status measure_call(ebb_onnx_importer *importer, ebb_onnx_function *function,
                               uint32_t depth, ebb_onnx_expansion *total) {
    ebb_onnx_expansion *own = &function->expansion;
    if (function->state == EBB_ONNX_MEASURING) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "it calls itself, which is not allowed");
    }
    if (function->state == EBB_ONNX_UNMEASURED) {
        function->state = EBB_ONNX_MEASURING;
        EBB_TRY(measure_nodes(importer, function->nodes, depth, own));
        own->inlined_bytes += function->bytes - own->tensor_bytes;
        function->state = EBB_ONNX_MEASURED;
    }
    total->nodes += own->nodes;
    total->inlined_bytes += own->inlined_bytes;
    if (total->nodes > EBB_MAX_NODES) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "with its calls inlined, the model has more than %d nodes", EBB_MAX_NODES);
    }
    if (total->inlined_bytes > EBB_ONNX_MAX_INLINED_BYTES) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "with its calls inlined, the model's graph takes more than %s",
                        ebb_bytes_text(EBB_ONNX_MAX_INLINED_BYTES).text);
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status look_at_node(ebb_onnx_importer *importer, ebb_bytes node,
                                             ebb_onnx_function **out_function,
                                             ebb_pb_cursor *out_attributes) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(node, &node_layout, &message, importer->error));
    *out_attributes = ebb_pb_each(&message, NODE_ATTRIBUTE);
    return ebb_onnx_find_function(importer, &message, out_function);
}

static ebb_status measure_nodes(ebb_onnx_importer *importer, ebb_pb_cursor nodes, uint32_t depth,
                                ebb_onnx_expansion *total) {
    EBB_TRY(ebb_onnx_check_depth(depth, importer->error));
    for (ebb_bytes bytes; ebb_pb_next(&nodes, &bytes); total->nodes++) {
        ebb_onnx_function *function = NULL;
        ebb_pb_cursor attributes;
        EBB_TRY(look_at_node(importer, bytes, &function, &attributes));
        while (ebb_pb_next(&attributes, &bytes)) {
            ebb_bytes graph;
            ebb_bytes tensor;
            EBB_TRY(ebb_onnx_attribute_messages(bytes, &graph, &tensor, importer->error));
            EBB_TRY(graph.size ? measure_graph(importer, graph, depth + 1, total) : EBB_OK);
            total->tensor_bytes += tensor.size;
        }
        if (function) {
            const ebb_status status = measure_call(importer, function, depth + 1, total);
            EBB_TRY(blame(function, status, importer->error));
        }
    }
    return EBB_OK;
}

ebb_status ebb_onnx_read_functions(ebb_onnx_importer *importer, ebb_pb_cursor functions,
                                   ebb_bytes graph) {
    for (ebb_bytes bytes; ebb_pb_next(&functions, &bytes);) {
        EBB_TRY(read_function(importer, bytes));
    }
    return importer->functions.count ? measure_graph(importer, graph, 0, &(ebb_onnx_expansion){0})
                                     : EBB_OK;
}

#include "formats/onnx/outline.h"

#include "core/graph/control.h"
#include "formats/onnx/layouts.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/tensor.h"

/* Of a call's name, in the names inside it. */
enum { MOST_PREFIX_BYTES = 120 };

static ebb_status read_graph(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_onnx_graph *graph);
static ebb_status read_call(ebb_onnx_importer *importer, ebb_onnx_node *call, uint32_t depth);

ebb_status ebb_onnx_blame(const ebb_onnx_node *node, ebb_status status, ebb_error *error) {
    if (status != EBB_OK) {
        ebb_error_prefix(error, "node '%.*s' (%s%s%s)", EBB_QUOTE(node->name), node->op->domain,
                         node->op->domain[0] ? "." : "", node->op->name);
    }
    return status;
}

/* ---- Names ---- */

char *ebb_onnx_qualify(ebb_onnx_importer *importer, ebb_region *region, const ebb_onnx_node *caller,
                       ebb_bytes name) {
    if (!caller) {
        return ebb_onnx_string(importer, region, name);
    }
    /* The innermost calls say the most. The cut falls between two characters. */
    ebb_bytes prefix = caller->name;
    if (prefix.size > MOST_PREFIX_BYTES) {
        prefix = (ebb_bytes){prefix.data + prefix.size - MOST_PREFIX_BYTES, MOST_PREFIX_BYTES};
        while (prefix.size && (prefix.data[0] & 0xc0) == 0x80) {
            prefix = (ebb_bytes){prefix.data + 1, prefix.size - 1};
        }
    }
    char *text =
        ebb_region_allocate(region, prefix.size + name.size + sizeof "/", 1, importer->error);
    if (text) {
        char *end = mempcpy(text, prefix.data, prefix.size);
        *end = '/';
        memcpy(end + 1, name.data, name.size);
    }
    return text;
}

/* `owner` is a graph, or a node for its captures. A body may hide an outer name. */
static ebb_status define(ebb_onnx_importer *importer, const void *owner,
                         ebb_onnx_definition definition, ebb_onnx_definition **out_definition) {
    if (!definition.name.size) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "an input or initializer has no name");
    }
    if (ebb_table_find(&importer->names, owner, definition.name)) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "'%.*s' is defined twice",
                        EBB_QUOTE(definition.name));
    }
    *out_definition =
        ebb_table_add(&importer->names, owner, definition.name, sizeof definition, importer->error);
    if (!*out_definition) {
        return EBB_ERROR_MEMORY;
    }
    **out_definition = definition;
    return EBB_OK;
}

static bool is_stored_or_absent(const ebb_onnx_definition *definition) {
    return !definition || definition->kind == EBB_ONNX_INITIALIZER ||
           definition->kind == EBB_ONNX_CONSTANT;
}

/* An outer value becomes a capture of every node between there and here, unless it is stored.
 * An input that a call leaves out gives NULL. */
static ebb_status resolve(ebb_onnx_importer *importer, const ebb_onnx_graph *graph, ebb_bytes name,
                          ebb_onnx_definition **out_definition) {
    ebb_onnx_definition *found = ebb_table_find(&importer->names, graph, name);
    if (!found && !graph->parent) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "'%.*s' is not defined by any input, initializer or node", EBB_QUOTE(name));
    }
    if (!found) {
        found = ebb_table_find(&importer->names, graph->owner, name);
    }
    if (found) {
        found->used = true;
        const bool passed_on =
            found->kind == EBB_ONNX_ARGUMENT && is_stored_or_absent(found->outer);
        *out_definition = passed_on ? found->outer : found;
        return EBB_OK;
    }

    EBB_TRY(resolve(importer, graph->parent, name, &found));
    if (is_stored_or_absent(found)) {
        *out_definition = found;
        return EBB_OK;
    }
    ebb_onnx_node *owner = graph->owner;
    const ebb_onnx_definition capture = {
        .kind = EBB_ONNX_CAPTURE, .name = name, .outer = found, .next = owner->captures};
    EBB_TRY(define(importer, owner, capture, out_definition));
    owner->captures = *out_definition;
    owner->capture_count++;
    return EBB_OK;
}

static ebb_status resolve_output(ebb_onnx_importer *importer, const ebb_onnx_graph *graph,
                                 ebb_bytes name, ebb_onnx_definition **out_definition) {
    EBB_TRY(resolve(importer, graph, name, out_definition));
    return *out_definition ? EBB_OK
                           : EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                                      "the output '%.*s' is an input that the call leaves out",
                                      EBB_QUOTE(name));
}

static ebb_status allocate_operands(ebb_onnx_importer *importer, size_t count,
                                    ebb_onnx_definition ***out_operands) {
    if (count > EBB_MAX_OPERANDS) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "there are %zu inputs or outputs in one list, and the most is %d", count,
                        EBB_MAX_OPERANDS);
    }
    *out_operands = ebb_onnx_scratch(importer, count, sizeof **out_operands);
    return *out_operands ? EBB_OK : EBB_ERROR_MEMORY;
}

/* ---- Nodes: all of a graph's are declared before any is connected ---- */

static ebb_status declare_outputs(ebb_onnx_importer *importer, const ebb_onnx_graph *graph,
                                  ebb_pb_cursor names, ebb_onnx_node *node) {
    EBB_TRY(allocate_operands(importer, node->output_count, &node->outputs));
    ebb_onnx_definition output = {.kind = ebb_onnx_op_is(node->op, "Constant") ? EBB_ONNX_CONSTANT
                                                                               : EBB_ONNX_OUTPUT,
                                  .producer = node};
    for (size_t i = 0; ebb_pb_next(&names, &output.name); i++) {
        if (output.name.size) {
            EBB_TRY(define(importer, graph, output, &node->outputs[i]));
        }
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status declare_node(ebb_onnx_importer *importer,
                                             const ebb_onnx_graph *graph, ebb_onnx_node *node) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(node->message, &node_layout, &message, importer->error));
    ebb_onnx_function *function = NULL;
    EBB_TRY(ebb_onnx_find_function(importer, &message, &function));
    if (function) {
        node->function = function;
        node->op = &function->op;
    } else {
        EBB_TRY(ebb_onnx_find_op(importer, message.fields[NODE_DOMAIN].bytes,
                                 message.fields[NODE_OP].bytes, &node->op));
    }
    /* A node without a name goes by its first output's, which a viewer shows too. */
    node->name = message.fields[NODE_NAME].bytes;
    for (ebb_pb_cursor names = ebb_pb_each(&message, NODE_OUTPUT); !node->name.size;) {
        if (!ebb_pb_next(&names, &node->name)) {
            node->name = message.fields[NODE_OP].bytes;
        }
    }
    node->caller = graph->caller;
    if (node->caller && node->name.size) {
        const char *name = ebb_onnx_qualify(importer, &importer->scratch, node->caller, node->name);
        if (!name) {
            return EBB_ERROR_MEMORY;
        }
        node->name = ebb_bytes_of(name);
    }
    node->output_count = message.fields[NODE_OUTPUT].count;
    const ebb_status status =
        declare_outputs(importer, graph, ebb_pb_each(&message, NODE_OUTPUT), node);
    return ebb_onnx_blame(node, status, importer->error);
}

static ebb_status read_bodies(ebb_onnx_importer *importer, ebb_onnx_graph *graph,
                              ebb_onnx_node *node) {
    for (ebb_onnx_attribute *attribute = node->attributes; attribute; attribute = attribute->next) {
        if (attribute->value.kind != EBB_ONNX_ATTRIBUTE_GRAPH) {
            continue;
        }
        EBB_TRY(ebb_onnx_check_depth(graph->depth + 1, importer->error));
        attribute->body = ebb_onnx_scratch(importer, 1, sizeof *attribute->body);
        if (!attribute->body) {
            return EBB_ERROR_MEMORY;
        }
        *attribute->body = (ebb_onnx_graph){
            .parent = graph, .owner = node, .caller = graph->caller, .depth = graph->depth + 1};
        EBB_TRY(read_graph(importer, attribute->message, attribute->body));
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status connect_inputs(ebb_onnx_importer *importer,
                                               const ebb_onnx_graph *graph, ebb_onnx_node *node) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(node->message, &node_layout, &message, importer->error));
    /* A Loop's trip count and condition keep their places when they are left out. */
    const size_t least = ebb_onnx_op_is(node->op, "Loop") ? EBB_LOOP_CARRIED : 0;
    const size_t listed = message.fields[NODE_INPUT].count;
    size_t index = listed > least ? listed : least;
    node->input_count = index + node->capture_count;
    EBB_TRY(allocate_operands(importer, node->input_count, &node->inputs));
    for (ebb_onnx_definition *capture = node->captures; capture; capture = capture->next) {
        node->inputs[index++] = capture->outer;
    }
    ebb_pb_cursor names = ebb_pb_each(&message, NODE_INPUT);
    ebb_bytes name;
    for (size_t i = 0; ebb_pb_next(&names, &name); i++) {
        if (name.size) {
            EBB_TRY(resolve(importer, graph, name, &node->inputs[i]));
        }
    }
    return EBB_OK;
}

static ebb_status connect_node(ebb_onnx_importer *importer, ebb_onnx_graph *graph,
                               ebb_onnx_node *node) {
    ebb_pb_cursor attributes;
    EBB_TRY(ebb_pb_find_each(node->message, &node_layout, NODE_ATTRIBUTE, &attributes,
                             importer->error));
    EBB_TRY(ebb_onnx_read_attributes(importer, attributes, &node->attributes));
    if (graph->caller) {
        EBB_TRY(ebb_onnx_bind_references(&node->attributes, graph->caller->attributes,
                                         importer->error));
    }
    EBB_TRY(node->function ? EBB_OK : read_bodies(importer, graph, node));
    EBB_TRY(connect_inputs(importer, graph, node));
    return node->function ? read_call(importer, node, graph->depth + 1) : EBB_OK;
}

/* Appends a node to the list, after whatever it needs that is not there yet. A chain may be as
 * long as the graph, so the stack of this search is threaded through the nodes. */
static ebb_status place(ebb_onnx_node *node, ebb_onnx_node ***end, ebb_error *error) {
    while (node) {
        if (node->inputs_visited == node->input_count) {
            node->state = EBB_ONNX_PLACED;
            **end = node;
            *end = &node->next;
            node = node->waiter;
            continue;
        }
        node->state = EBB_ONNX_WAITING;
        const ebb_onnx_definition *input = node->inputs[node->inputs_visited++];
        if (!input || input->kind != EBB_ONNX_OUTPUT || input->producer->state == EBB_ONNX_PLACED) {
            continue;
        }
        if (input->producer->state == EBB_ONNX_WAITING) {
            return EBB_FAIL(error, EBB_ERROR_MODEL,
                            "the graph has a cycle: '%.*s' depends on itself",
                            EBB_QUOTE(input->name));
        }
        input->producer->waiter = node;
        node = input->producer;
    }
    return EBB_OK;
}

static ebb_status read_nodes(ebb_onnx_importer *importer, ebb_pb_cursor messages, size_t count,
                             ebb_onnx_graph *graph) {
    importer->node_count += count;
    if (importer->node_count > EBB_MAX_NODES) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED, "the model has more than %d nodes",
                        EBB_MAX_NODES);
    }
    ebb_onnx_node *nodes = ebb_onnx_scratch(importer, count, sizeof *nodes);
    if (!nodes) {
        return EBB_ERROR_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        ebb_pb_next(&messages, &nodes[i].message);
        EBB_TRY(declare_node(importer, graph, &nodes[i]));
    }
    for (size_t i = 0; i < count; i++) {
        const ebb_status status = connect_node(importer, graph, &nodes[i]);
        EBB_TRY(ebb_onnx_blame(&nodes[i], status, importer->error));
    }
    ebb_onnx_node **end = &graph->first;
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].state == EBB_ONNX_UNVISITED && !ebb_onnx_op_is(nodes[i].op, "Constant")) {
            EBB_TRY(place(&nodes[i], &end, importer->error));
        }
    }
    return EBB_OK;
}

/* ---- Graphs ---- */

static ebb_status read_initializers(ebb_onnx_importer *importer, const ebb_pb_message *message,
                                    const ebb_onnx_graph *graph) {
    if (message->fields[GRAPH_SPARSE_INITIALIZER].count) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                        "the graph has sparse tensors as initializers, which are not supported");
    }
    ebb_onnx_definition initializer = {.kind = EBB_ONNX_INITIALIZER};
    ebb_pb_cursor tensors = ebb_pb_each(message, GRAPH_INITIALIZER);
    while (ebb_pb_next(&tensors, &initializer.message)) {
        ebb_onnx_definition *defined = NULL;
        EBB_TRY(ebb_onnx_tensor_name(initializer.message, &initializer.name, importer->error));
        EBB_TRY(define(importer, graph, initializer, &defined));
    }
    return EBB_OK;
}

static ebb_status read_inputs(ebb_onnx_importer *importer, const ebb_pb_message *message,
                              ebb_onnx_graph *graph) {
    EBB_TRY(allocate_operands(importer, message->fields[GRAPH_INPUT].count, &graph->inputs));
    ebb_onnx_definition input = {.kind = EBB_ONNX_INPUT};
    ebb_pb_cursor infos = ebb_pb_each(message, GRAPH_INPUT);
    while (ebb_pb_next(&infos, &input.message)) {
        EBB_TRY(ebb_onnx_port_name(input.message, &input.name, importer->error));
        const ebb_onnx_definition *known = ebb_table_find(&importer->names, graph, input.name);
        if (!known || known->kind != EBB_ONNX_INITIALIZER) {
            EBB_TRY(define(importer, graph, input, &graph->inputs[graph->input_count++]));
        }
    }
    return EBB_OK;
}

static ebb_status read_outputs(ebb_onnx_importer *importer, ebb_onnx_graph *graph) {
    if (graph->output_count == 0) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "the graph has no outputs");
    }
    EBB_TRY(allocate_operands(importer, graph->output_count, &graph->outputs));
    ebb_pb_cursor infos = graph->output_infos;
    ebb_onnx_definition **output = graph->outputs;
    for (ebb_bytes info; ebb_pb_next(&infos, &info);) {
        ebb_bytes name;
        EBB_TRY(ebb_onnx_port_name(info, &name, importer->error));
        EBB_TRY(resolve_output(importer, graph, name, output++));
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status open_graph(ebb_onnx_importer *importer, ebb_bytes bytes,
                                           ebb_onnx_graph *graph, ebb_pb_cursor *out_nodes,
                                           size_t *out_count) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, &graph_layout, &message, importer->error));
    graph->name = message.fields[GRAPH_NAME].bytes;
    graph->doc_string = message.fields[GRAPH_DOC_STRING].bytes;
    graph->output_count = message.fields[GRAPH_OUTPUT].count;
    graph->output_infos = ebb_pb_each(&message, GRAPH_OUTPUT);
    *out_nodes = ebb_pb_each(&message, GRAPH_NODE);
    *out_count = message.fields[GRAPH_NODE].count;
    EBB_TRY(read_initializers(importer, &message, graph));
    return read_inputs(importer, &message, graph);
}

static ebb_status read_graph(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_onnx_graph *graph) {
    ebb_pb_cursor nodes;
    size_t count = 0;
    EBB_TRY(open_graph(importer, bytes, graph, &nodes, &count));
    EBB_TRY(read_nodes(importer, nodes, count, graph));
    return read_outputs(importer, graph);
}

/* ---- Calls. A function sees no names but its own. ---- */

static ebb_status pass_arguments(ebb_onnx_importer *importer, ebb_onnx_node *call) {
    const ebb_onnx_function *function = call->function;
    ebb_onnx_graph *graph = call->inlined;
    if (call->input_count > function->input_count || call->output_count > function->output_count) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "it has %zu inputs and %zu outputs, but its function only %zu and %zu",
                        call->input_count, call->output_count, function->input_count,
                        function->output_count);
    }
    ebb_onnx_attribute *defaults = NULL;
    EBB_TRY(ebb_onnx_read_attributes(importer, function->defaults, &defaults));
    ebb_onnx_add_defaults(&call->attributes, defaults);

    EBB_TRY(allocate_operands(importer, function->input_count, &graph->inputs));
    ebb_onnx_definition argument = {.kind = EBB_ONNX_ARGUMENT};
    for (ebb_pb_cursor names = function->inputs; ebb_pb_next(&names, &argument.name);) {
        const size_t index = graph->input_count++;
        argument.outer = index < call->input_count ? call->inputs[index] : NULL;
        EBB_TRY(define(importer, graph, argument, &graph->inputs[index]));
    }
    return EBB_OK;
}

static ebb_status read_call(ebb_onnx_importer *importer, ebb_onnx_node *call, uint32_t depth) {
    const ebb_onnx_function *function = call->function;
    EBB_TRY(ebb_onnx_check_depth(depth, importer->error));
    ebb_onnx_graph *graph = call->inlined = ebb_onnx_scratch(importer, 1, sizeof *graph);
    if (!graph) {
        return EBB_ERROR_MEMORY;
    }
    *graph = (ebb_onnx_graph){.caller = call, .depth = depth, .output_count = call->output_count};
    EBB_TRY(pass_arguments(importer, call));

    const int64_t outer_opset = importer->opset;
    importer->opset = function->opset;
    EBB_TRY(read_nodes(importer, function->nodes, function->node_count, graph));
    importer->opset = outer_opset;

    EBB_TRY(allocate_operands(importer, call->output_count, &graph->outputs));
    ebb_pb_cursor names = function->outputs;
    ebb_bytes name;
    for (size_t i = 0; i < call->output_count && ebb_pb_next(&names, &name); i++) {
        EBB_TRY(call->outputs[i] ? resolve_output(importer, graph, name, &graph->outputs[i])
                                 : EBB_OK);
    }
    return EBB_OK;
}

ebb_status ebb_onnx_read_outline(ebb_onnx_importer *importer, ebb_bytes graph,
                                 ebb_onnx_graph *out_graph) {
    *out_graph = (ebb_onnx_graph){0};
    return read_graph(importer, graph, out_graph);
}

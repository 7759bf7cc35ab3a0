#include "formats/onnx/outline.h"

#include "core/graph/control.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/tensor.h"

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE_INITIALIZER = 15
};
static const ebb_pb_layout graph_layout = {"GraphProto",
                                           {[GRAPH_NODE] = EBB_PB_BYTES,
                                            [GRAPH_NAME] = EBB_PB_BYTES,
                                            [GRAPH_INITIALIZER] = EBB_PB_BYTES,
                                            [GRAPH_INPUT] = EBB_PB_BYTES,
                                            [GRAPH_OUTPUT] = EBB_PB_BYTES,
                                            [GRAPH_SPARSE_INITIALIZER] = EBB_PB_BYTES}};

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7
};
static const ebb_pb_layout node_layout = {"NodeProto",
                                          {[NODE_INPUT] = EBB_PB_BYTES,
                                           [NODE_OUTPUT] = EBB_PB_BYTES,
                                           [NODE_NAME] = EBB_PB_BYTES,
                                           [NODE_OP] = EBB_PB_BYTES,
                                           [NODE_ATTRIBUTE] = EBB_PB_BYTES,
                                           [NODE_DOMAIN] = EBB_PB_BYTES}};

static ebb_status read_graph(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_onnx_graph *graph);

ebb_status ebb_onnx_blame(const ebb_onnx_node *node, ebb_status status, ebb_error *error) {
    if (status != EBB_OK) {
        ebb_error_prefix(error, "node '%.*s' (%s%s%s)", EBB_QUOTE(node->name), node->op->domain,
                         node->op->domain[0] ? "." : "", node->op->name);
    }
    return status;
}

/* ---- Names ---- */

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

/* An outer value becomes a capture of every node between there and here, unless it is stored. */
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
        *out_definition = found;
        return EBB_OK;
    }

    EBB_TRY(resolve(importer, graph->parent, name, &found));
    if (found->kind == EBB_ONNX_INITIALIZER || found->kind == EBB_ONNX_CONSTANT) {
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

static ebb_status declare_node(ebb_onnx_importer *importer, const ebb_onnx_graph *graph,
                               ebb_onnx_node *node) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(node->message, &node_layout, &message, importer->error));
    EBB_TRY(ebb_onnx_find_op(importer, message.fields[NODE_DOMAIN].bytes,
                             message.fields[NODE_OP].bytes, &node->op));
    /* A node without a name goes by its first output's, which a viewer shows too. */
    node->name = message.fields[NODE_NAME].bytes;
    for (ebb_pb_cursor names = ebb_pb_each(&message, NODE_OUTPUT); !node->name.size;) {
        if (!ebb_pb_next(&names, &node->name)) {
            node->name = message.fields[NODE_OP].bytes;
        }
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
        if (graph->depth == EBB_MAX_NESTING) {
            return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                            "bodies are nested more than %d deep", EBB_MAX_NESTING);
        }
        attribute->body = ebb_onnx_scratch(importer, 1, sizeof *attribute->body);
        if (!attribute->body) {
            return EBB_ERROR_MEMORY;
        }
        *attribute->body =
            (ebb_onnx_graph){.parent = graph, .owner = node, .depth = graph->depth + 1};
        EBB_TRY(read_graph(importer, attribute->message, attribute->body));
    }
    return EBB_OK;
}

static ebb_status connect_node(ebb_onnx_importer *importer, ebb_onnx_graph *graph,
                               ebb_onnx_node *node) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(node->message, &node_layout, &message, importer->error));
    EBB_TRY(ebb_onnx_read_attributes(importer, ebb_pb_each(&message, NODE_ATTRIBUTE),
                                     &node->attributes));
    EBB_TRY(read_bodies(importer, graph, node));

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

static ebb_status read_nodes(ebb_onnx_importer *importer, const ebb_pb_message *message,
                             ebb_onnx_graph *graph) {
    const size_t count = message->fields[GRAPH_NODE].count;
    importer->node_count += count;
    if (importer->node_count > EBB_MAX_NODES) {
        return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED, "the model has more than %d nodes",
                        EBB_MAX_NODES);
    }
    ebb_onnx_node *nodes = ebb_onnx_scratch(importer, count, sizeof *nodes);
    if (!nodes) {
        return EBB_ERROR_MEMORY;
    }
    ebb_pb_cursor messages = ebb_pb_each(message, GRAPH_NODE);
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

static ebb_status read_outputs(ebb_onnx_importer *importer, const ebb_pb_message *message,
                               ebb_onnx_graph *graph) {
    if (message->fields[GRAPH_OUTPUT].count == 0) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "the graph has no outputs");
    }
    EBB_TRY(allocate_operands(importer, message->fields[GRAPH_OUTPUT].count, &graph->outputs));
    graph->output_infos = ebb_pb_each(message, GRAPH_OUTPUT);
    ebb_pb_cursor infos = graph->output_infos;
    for (ebb_bytes info; ebb_pb_next(&infos, &info);) {
        ebb_bytes name;
        EBB_TRY(ebb_onnx_port_name(info, &name, importer->error));
        EBB_TRY(resolve(importer, graph, name, &graph->outputs[graph->output_count++]));
    }
    return EBB_OK;
}

static ebb_status read_graph(ebb_onnx_importer *importer, ebb_bytes bytes, ebb_onnx_graph *graph) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, &graph_layout, &message, importer->error));
    graph->name = message.fields[GRAPH_NAME].bytes;
    EBB_TRY(read_initializers(importer, &message, graph));
    EBB_TRY(read_inputs(importer, &message, graph));
    EBB_TRY(read_nodes(importer, &message, graph));
    return read_outputs(importer, &message, graph);
}

ebb_status ebb_onnx_read_outline(ebb_onnx_importer *importer, ebb_bytes graph,
                                 ebb_onnx_graph *out_graph) {
    *out_graph = (ebb_onnx_graph){0};
    return read_graph(importer, graph, out_graph);
}

/* Graphs, values and nodes, and the lists of uses between them. */
#include "core/graph/graph.h"

#include <stdio.h>

static ebb_status check_operand_count(size_t count, ebb_error *error) {
    if (count > EBB_MAX_OPERANDS) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                        "%zu inputs or outputs in one place are more than the limit of %d", count,
                        EBB_MAX_OPERANDS);
    }
    return EBB_OK;
}

static void end_use(ebb_node *node, uint32_t index) {
    ebb_use *use = &node->uses[index];
    if (!use->node) {
        return;
    }
    ebb_value *value = node->inputs[index];
    *(use->previous ? &use->previous->next : &value->uses) = use->next;
    if (use->next) {
        use->next->previous = use->previous;
    }
    use->node = NULL;
    value->use_count--;
}

void ebb_node_set_input(ebb_node *node, uint32_t index, ebb_value *value) {
    end_use(node, index);
    node->inputs[index] = value;
    if (!value) {
        return;
    }
    ebb_use *use = &node->uses[index];
    *use = (ebb_use){.node = node, .index = index, .next = value->uses};
    if (value->uses) {
        value->uses->previous = use;
    }
    value->uses = use;
    value->use_count++;
}

/* Gives a node `slots` inputs, the first `count` of them from `inputs`. */
static ebb_status attach_inputs(ebb_node *node, ebb_value *const *inputs, size_t count,
                                size_t slots, ebb_error *error) {
    ebb_region *region = &node->graph->module->region;
    EBB_TRY(check_operand_count(slots, error));
    if (!(node->inputs = ebb_region_allocate(region, slots, sizeof *node->inputs, error)) ||
        !(node->uses = ebb_region_allocate(region, slots, sizeof *node->uses, error))) {
        return EBB_ERROR_MEMORY;
    }
    node->input_count = (uint32_t)slots;
    for (uint32_t i = 0; i < count; i++) {
        ebb_node_set_input(node, i, inputs[i]);
    }
    return EBB_OK;
}

static void end_uses(ebb_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        end_use(node, i);
    }
    for (size_t i = 0; i < EBB_COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        for (ebb_node *inner = node->bodies[i]->first; inner; inner = inner->next) {
            end_uses(inner);
        }
        end_uses(node->bodies[i]->result);
    }
}

ebb_graph *ebb_graph_create(ebb_module *module, const ebb_graph *parent, ebb_error *error) {
    if (parent && parent->depth == EBB_MAX_NESTING) {
        ebb_error_set(error, EBB_ERROR_UNSUPPORTED, "bodies nest deeper than the limit of %d",
                      EBB_MAX_NESTING);
        return NULL;
    }
    ebb_graph *graph = ebb_region_allocate(&module->region, 1, sizeof *graph, error);
    ebb_node *result =
        graph ? ebb_region_allocate(&module->region, 1, sizeof *result, error) : NULL;
    if (!result) {
        return NULL;
    }
    *graph =
        (ebb_graph){.module = module, .depth = parent ? parent->depth + 1 : 0, .result = result};
    *result = (ebb_node){.name = "outputs", .graph = graph};
    return graph;
}

ebb_status ebb_graph_set_inputs(ebb_graph *graph, ebb_value *const *inputs, size_t count,
                                ebb_error *error) {
    EBB_TRY(check_operand_count(count, error));
    graph->inputs = ebb_region_copy(&graph->module->region, inputs, count * sizeof *inputs, error);
    graph->input_count = graph->inputs ? (uint32_t)count : 0;
    return graph->inputs ? EBB_OK : EBB_ERROR_MEMORY;
}

ebb_status ebb_graph_set_outputs(ebb_graph *graph, ebb_value *const *outputs, size_t count,
                                 ebb_error *error) {
    end_uses(graph->result);
    graph->result->input_count = 0;
    return attach_inputs(graph->result, outputs, count, count, error);
}

/* `name` is already in the region. */
static ebb_value *make_value(ebb_module *module, const char *name, ebb_error *error) {
    ebb_value *value = name ? ebb_region_allocate(&module->region, 1, sizeof *value, error) : NULL;
    if (value) {
        value->name = name;
        value->tensor.shape.rank = EBB_UNKNOWN;
        value->id = module->value_count++;
    }
    return value;
}

ebb_value *ebb_value_create(ebb_module *module, const char *name, ebb_error *error) {
    return make_value(module, ebb_region_string(&module->region, name, error), error);
}

void ebb_value_replace_uses(ebb_value *value, ebb_value *replacement) {
    while (value != replacement && value->uses) {
        ebb_node_set_input(value->uses->node, value->uses->index, replacement);
    }
}

static size_t padded_count(const char *letters, bool variadic, size_t count) {
    const size_t longest = variadic || !letters ? 0 : strlen(letters);
    return count > longest ? count : longest;
}

static ebb_status attach_outputs(ebb_node *node, size_t count, ebb_error *error) {
    ebb_module *module = node->graph->module;
    const size_t slots = padded_count(node->schema->outputs,
                                      node->schema->flags & EBB_SCHEMA_VARIADIC_OUTPUTS, count);
    EBB_TRY(check_operand_count(slots, error));
    if (!(node->outputs =
              ebb_region_allocate(&module->region, slots, sizeof(ebb_value *), error))) {
        return EBB_ERROR_MEMORY;
    }
    node->output_count = (uint32_t)slots;
    for (size_t i = 0; i < count; i++) {
        if (!(node->outputs[i] = make_value(module, node->name, error))) {
            return EBB_ERROR_MEMORY;
        }
        node->outputs[i]->producer = node;
    }
    return EBB_OK;
}

ebb_node *ebb_node_create(ebb_graph *graph, const ebb_schema *schema, const char *name,
                          ebb_value *const *inputs, size_t input_count, size_t output_count,
                          ebb_error *error) {
    ebb_module *module = graph->module;
    if (module->node_count == EBB_MAX_NODES) {
        ebb_error_set(error, EBB_ERROR_UNSUPPORTED, "the model has more than the limit of %d nodes",
                      EBB_MAX_NODES);
        return NULL;
    }
    module->node_count++;
    ebb_node *node = ebb_region_allocate(&module->region, 1, sizeof *node, error);
    if (!node || !(node->name = ebb_region_string(&module->region, name, error))) {
        return NULL;
    }
    node->schema = schema;
    node->graph = graph;
    node->op = (ebb_op){.struct_size = sizeof(ebb_op),
                        .domain = ebb_schema_domain(schema),
                        .name = schema->name,
                        .precision = module->precision};
    const size_t slots =
        padded_count(schema->inputs, schema->flags & EBB_SCHEMA_VARIADIC_INPUTS, input_count);
    if (attach_outputs(node, output_count, error) != EBB_OK ||
        attach_inputs(node, inputs, input_count, slots, error) != EBB_OK) {
        return NULL;
    }
    return node;
}

void ebb_node_insert(ebb_node *node, ebb_node *position) {
    ebb_graph *graph = node->graph;
    node->next = position == graph->result ? NULL : position;
    node->previous = node->next ? node->next->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(node->next ? &node->next->previous : &graph->last) = node;
    node->listed = true;
}

void ebb_node_unlist(ebb_node *node) {
    if (node->listed) {
        *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
        *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
        node->listed = false;
    }
}

void ebb_node_remove(ebb_node *node) {
    ebb_node_unlist(node);
    end_uses(node);
}

ebb_status ebb_graph_walk(ebb_graph *graph, ebb_node_visitor visit, void *context,
                          ebb_error *error) {
    for (ebb_node *node = graph->first; node; node = node->next) {
        EBB_TRY(visit(context, node, error));
        for (size_t i = 0; i < EBB_COUNT_OF(node->bodies) && node->bodies[i]; i++) {
            EBB_TRY(ebb_graph_walk(node->bodies[i], visit, context, error));
        }
    }
    return visit(context, graph->result, error);
}

bool ebb_node_is(const ebb_node *node, const char *domain, const char *name) {
    return node && node->schema && strcmp(node->op.name, name) == 0 &&
           strcmp(node->op.domain, domain) == 0;
}

ebb_text ebb_op_text(const char *domain, const char *name) {
    ebb_text result;
    snprintf(result.text, sizeof result.text, "%s%s%s", domain, domain[0] ? "." : "", name);
    return result;
}

ebb_text ebb_node_op_text(const ebb_node *node) {
    return node->schema ? ebb_op_text(node->op.domain, node->op.name) : (ebb_text){"graph"};
}

void ebb_node_blame_on(const ebb_node *node, const char *backend, ebb_error *error) {
    const char *on = backend[0] ? " on " : "";
    if (node->graph->module->is_one_call) {
        ebb_error_prefix(error, "%s%s%s", ebb_node_op_text(node).text, on, backend);
    } else {
        ebb_error_prefix(error, "node '%.160s' (%s%s%s)", node->name, ebb_node_op_text(node).text,
                         on, backend);
    }
}

void ebb_node_blame(const ebb_node *node, ebb_error *error) {
    ebb_node_blame_on(node, "", error);
}

#include "formats/onnx/build.h"

#include "core/graph/control.h"
#include "core/graph/verify.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/ports.h"

/* A graph while it is built. */
typedef struct scope {
    ebb_onnx_importer *importer;
    const ebb_onnx_graph *outline;
    ebb_graph *graph;
    struct scope *parent;
    ebb_value *const *passed; /* what the parent gives for each input; unused in the main graph */
    bool inputs_typed;
    ebb_node *last_verified;
} scope;

static ebb_status build_graph(scope *self);
static ebb_status build_node(scope *self, const ebb_onnx_node *source);

/* ---- Types, for the few translations that depend on them ---- */

static ebb_status learn_types(scope *self);

/* As the verifier will, once the node that owns this body exists. */
static ebb_status type_body_inputs(scope *self) {
    EBB_TRY(learn_types(self->parent));
    const size_t own_count = self->outline->input_count;
    const size_t first = ebb_onnx_op_is(self->outline->owner->op, "Loop") ? EBB_LOOP_CARRIED : 0;
    for (size_t i = first; i < self->graph->input_count; i++) {
        ebb_tensor *inner = &self->graph->inputs[i]->tensor;
        if (self->passed[i]) {
            const ebb_tensor *outer = &self->passed[i]->tensor;
            inner->dtype = outer->dtype;
            self->graph->inputs[i]->kind = self->passed[i]->kind;
            inner->shape = i < own_count ? (ebb_shape){.rank = EBB_UNKNOWN} : outer->shape;
        }
    }
    self->inputs_typed = true;
    return EBB_OK;
}

/* Verifies the nodes that have been built since the last call. */
static ebb_status learn_types(scope *self) {
    if (self->parent && !self->inputs_typed) {
        EBB_TRY(type_body_inputs(self));
    }
    ebb_node *node = self->last_verified ? self->last_verified->next : self->graph->first;
    for (; node; node = node->next) {
        EBB_TRY(ebb_node_verify(node, self->importer->error));
        self->last_verified = node;
    }
    return EBB_OK;
}

/* ---- Values ---- */

/* An array of the definitions' values, with NULLs after them up to `least` entries. */
static ebb_status gather_values(ebb_onnx_importer *importer,
                                ebb_onnx_definition *const *definitions, size_t count, size_t least,
                                ebb_value ***out_values) {
    ebb_value **values = ebb_onnx_scratch(importer, count > least ? count : least, sizeof *values);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        if (definitions[i] && !definitions[i]->value) {
            EBB_TRY(ebb_onnx_build_constant(importer, definitions[i]));
        }
        values[i] = definitions[i] ? definitions[i]->value : NULL;
    }
    *out_values = values;
    return EBB_OK;
}

static ebb_status bind_value(ebb_onnx_importer *importer, ebb_onnx_definition *definition,
                             ebb_value *value) {
    definition->value = value;
    const ebb_onnx_node *caller = definition->producer ? definition->producer->caller : NULL;
    value->name = ebb_onnx_qualify(importer, &importer->module->region, caller, definition->name);
    return value->name ? EBB_OK : EBB_ERROR_MEMORY;
}

static ebb_status make_input(ebb_onnx_importer *importer, ebb_onnx_definition *definition,
                             ebb_value **out_value) {
    *out_value = ebb_value_create(importer->module, "", importer->error);
    return *out_value ? bind_value(importer, definition, *out_value) : EBB_ERROR_MEMORY;
}

/* The bodies of one node share its captures' definitions, which each binds afresh in its turn. */
static ebb_status build_inputs(const scope *self) {
    const ebb_onnx_graph *outline = self->outline;
    const size_t count =
        outline->input_count + (outline->owner ? outline->owner->capture_count : 0);
    ebb_value **values = ebb_onnx_scratch(self->importer, count, sizeof *values);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    size_t index = 0;
    for (; index < outline->input_count; index++) {
        EBB_TRY(make_input(self->importer, outline->inputs[index], &values[index]));
    }
    ebb_onnx_definition *capture = outline->owner ? outline->owner->captures : NULL;
    for (; capture; capture = capture->next) {
        EBB_TRY(make_input(self->importer, capture, &values[index++]));
    }
    return ebb_graph_set_inputs(self->graph, values, count, self->importer->error);
}

/* ---- Nodes ---- */

EBB_OWN_FRAME static ebb_status read_declared_shapes(const scope *self) {
    ebb_shape *shapes = self->graph->declared_shapes =
        ebb_region_allocate(&self->graph->module->region, self->outline->output_count,
                            sizeof *shapes, self->importer->error);
    if (!shapes) {
        return EBB_ERROR_MEMORY;
    }
    ebb_pb_cursor infos = self->outline->output_infos;
    for (ebb_bytes info; ebb_pb_next(&infos, &info);) {
        EBB_TRY(ebb_onnx_read_declared_shape(self->importer, info, shapes++));
    }
    return EBB_OK;
}

/* Some exporters declare the trip's number and the condition as lists of one, and use them so. */
static ebb_status read_loop_counters(const scope *self) {
    for (size_t i = 0; i < EBB_LOOP_CARRIED; i++) {
        EBB_TRY(ebb_onnx_read_declared_shape(self->importer, self->outline->inputs[i]->message,
                                             &self->graph->inputs[i]->tensor.shape));
    }
    ebb_type_loop_counters(self->graph);
    return EBB_OK;
}

/* `skipped` is the number of the node's first inputs that its body is not given. */
static ebb_status build_body(scope *self, ebb_onnx_draft *draft, const char *name, size_t skipped,
                             ebb_graph **out_body) {
    ebb_onnx_attribute *attribute = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, name, EBB_ONNX_ATTRIBUTE_GRAPH, &attribute,
                                    draft->error));
    if (!attribute) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "attribute '%s' is missing", name);
    }
    const size_t listed = draft->input_count - draft->source->capture_count;
    if (attribute->body->input_count + skipped != listed) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                        "it has %zu inputs, which does not suit a %s that takes %zu",
                        draft->source->input_count - draft->source->capture_count, name,
                        attribute->body->input_count);
    }
    scope body = {.importer = self->importer,
                  .outline = attribute->body,
                  .graph = ebb_graph_create(self->graph->module, self->graph, draft->error),
                  .parent = self,
                  .passed = draft->inputs + skipped};
    if (!body.graph) {
        return draft->error->status;
    }
    *out_body = body.graph;
    EBB_TRY(ebb_onnx_op_is(draft->source->op, "If") ? EBB_OK : read_declared_shapes(&body));
    EBB_TRY(build_inputs(&body));
    EBB_TRY(ebb_onnx_op_is(draft->source->op, "Loop") ? read_loop_counters(&body) : EBB_OK);
    return build_graph(&body);
}

static ebb_status build_control(scope *self, ebb_onnx_draft *draft, ebb_node **out_node) {
    ebb_graph *bodies[2] = {NULL, NULL};
    EBB_TRY(ebb_onnx_translate(draft->source->op->version, draft));
    if (ebb_onnx_op_is(draft->source->op, "If")) {
        EBB_TRY(build_body(self, draft, "then_branch", 1, &bodies[0]));
        EBB_TRY(build_body(self, draft, "else_branch", 1, &bodies[1]));
    } else {
        const size_t skipped = ebb_onnx_op_is(draft->source->op, "Scan");
        EBB_TRY(build_body(self, draft, "body", skipped, &bodies[0]));
    }
    EBB_TRY(ebb_onnx_emit(draft, out_node));
    memcpy((*out_node)->bodies, bodies, sizeof bodies);
    (*out_node)->capture_count = (uint32_t)draft->source->capture_count;
    return EBB_OK;
}

/* An empty name at the end of a list is the same as none, except among the parts of a Split. */
static ebb_status build_op(ebb_onnx_draft *draft, ebb_node **out_node) {
    const ebb_onnx_node *source = draft->source;
    while (draft->input_count && !source->inputs[draft->input_count - 1]) {
        draft->input_count--;
    }
    while (draft->output_count > 1 && !source->outputs[draft->output_count - 1] &&
           !ebb_onnx_op_is(source->op, "Split")) {
        draft->output_count--;
    }
    EBB_TRY(source->op->version ? ebb_onnx_translate(source->op->version, draft) : EBB_OK);
    return ebb_onnx_emit(draft, out_node);
}

static ebb_status bind_outputs(const ebb_onnx_draft *draft, ebb_node *node) {
    const bool variadic = node->schema->flags & EBB_SCHEMA_VARIADIC_OUTPUTS;
    for (size_t i = 0; i < draft->output_count; i++) {
        if (draft->source->outputs[i]) {
            EBB_TRY(bind_value(draft->importer, draft->source->outputs[i], node->outputs[i]));
        } else if (i > 0 && !variadic) {
            node->outputs[i] = NULL;
        }
    }
    return EBB_OK;
}

/* The function's nodes go into the caller's graph. */
static ebb_status build_call(scope *self, const ebb_onnx_node *call) {
    ebb_onnx_importer *importer = self->importer;
    const ebb_onnx_graph *inlined = call->inlined;
    for (size_t i = 0; i < call->input_count; i++) {
        inlined->inputs[i]->value = call->inputs[i] ? call->inputs[i]->value : NULL;
    }
    const uint32_t first_inner_id = importer->module->value_count;
    const int64_t outer_opset = importer->opset;
    importer->opset = call->function->opset;
    for (const ebb_onnx_node *node = inlined->first; node; node = node->next) {
        EBB_TRY(build_node(self, node));
    }
    importer->opset = outer_opset;

    ebb_value **results = NULL;
    EBB_TRY(gather_values(importer, inlined->outputs, call->output_count, 0, &results));
    for (size_t i = 0; i < call->output_count; i++) {
        if (results[i] && results[i]->id >= first_inner_id) {
            EBB_TRY(bind_value(importer, call->outputs[i], results[i]));
        } else if (results[i]) { /* an input that is passed through keeps its name */
            call->outputs[i]->value = results[i];
        }
    }
    return EBB_OK;
}

static bool has_bodies(const ebb_onnx_op *op) {
    return ebb_onnx_op_is(op, "If") || ebb_onnx_op_is(op, "Loop") || ebb_onnx_op_is(op, "Scan");
}

static ebb_status build_node(scope *self, const ebb_onnx_node *source) {
    if (source->function) {
        return build_call(self, source);
    }
    ebb_onnx_importer *importer = self->importer;
    ebb_onnx_draft draft = {.importer = importer,
                            .error = importer->error,
                            .source = source,
                            .graph = self->graph,
                            .name = ebb_onnx_string(importer, &importer->scratch, source->name),
                            .op = source->op->name,
                            .input_count = source->input_count,
                            .output_count = source->output_count,
                            .attributes = source->attributes};
    if (!draft.name) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(gather_values(importer, source->inputs, source->input_count, EBB_ONNX_DRAFT_INPUTS,
                          &draft.inputs));
    if (source->op->version && source->op->version->needs_types) {
        EBB_TRY(learn_types(self));
    }
    ebb_node *node = NULL;
    const ebb_status status =
        has_bodies(source->op) ? build_control(self, &draft, &node) : build_op(&draft, &node);
    return status == EBB_OK ? bind_outputs(&draft, node)
                            : ebb_onnx_blame(source, status, importer->error);
}

/* ---- Graphs ---- */

static ebb_status build_graph(scope *self) {
    const ebb_onnx_graph *outline = self->outline;
    for (const ebb_onnx_node *node = outline->first; node; node = node->next) {
        EBB_TRY(build_node(self, node));
    }
    ebb_value **outputs = NULL;
    EBB_TRY(gather_values(self->importer, outline->outputs, outline->output_count, 0, &outputs));
    return ebb_graph_set_outputs(self->graph, outputs, outline->output_count,
                                 self->importer->error);
}

static ebb_status build_ports(ebb_onnx_importer *importer, const ebb_onnx_graph *outline) {
    ebb_module *module = importer->module;
    ebb_port *ports =
        ebb_region_allocate(&module->region, outline->input_count + outline->output_count,
                            sizeof *ports, importer->error);
    if (!ports) {
        return EBB_ERROR_MEMORY;
    }
    module->inputs = ports;
    module->outputs = ports + outline->input_count;
    for (size_t i = 0; i < outline->input_count; i++) {
        const ebb_onnx_definition *input = outline->inputs[i];
        EBB_TRY(ebb_onnx_read_input(importer, input->message, ports++, &input->value->tensor));
    }
    ebb_pb_cursor infos = outline->output_infos;
    for (ebb_bytes info; ebb_pb_next(&infos, &info);) {
        EBB_TRY(ebb_onnx_read_output(importer, info, ports++));
    }
    return EBB_OK;
}

ebb_status ebb_onnx_build(ebb_onnx_importer *importer, const ebb_onnx_graph *outline) {
    scope top = {.importer = importer,
                 .outline = outline,
                 .graph = ebb_graph_create(importer->module, NULL, importer->error)};
    if (!top.graph) {
        return importer->error->status;
    }
    importer->module->main = top.graph;
    EBB_TRY(build_inputs(&top));
    EBB_TRY(build_ports(importer, outline));
    return build_graph(&top);
}

/* The main graph: its inputs, each live op's translation, and its outputs. */
#include <inttypes.h>

#include "formats/paddle/builder.h"

enum { IMAGE_RANK = 4, MOST_CHANNELS = 4 };

void pd_discard_nodes(const pd_scope *scope, const ebb_node *last) {
    while (scope->graph->last != last) {
        ebb_node_remove(scope->graph->last);
    }
}

/* A declared rank is wrong wherever a variable's rank changes, so it is a last resort. */
static void translate_op(pd_builder *self, const pd_op *op) {
    const ebb_node *last = self->scope->graph->last;
    self->op = op;
    self->nodes_for_op = 0;
    op->kind->translate(self);
    if (self->missed_rank && !op->bodies[0]) {
        pd_discard_nodes(self->scope, last);
        self->status = EBB_OK;
        self->trusts_ranks = true;
        op->kind->translate(self);
        self->trusts_ranks = false;
        self->missed_rank = false;
    }
    if (self->status && !self->blamed) {
        ebb_error_prefix(self->error, "op %.80s", op->type);
        self->blamed = true;
    }
}

void pd_translate_block(pd_builder *self, const pd_block *block) {
    const pd_op *owner = self->op;
    const uint32_t owners_nodes = self->nodes_for_op;
    for (const pd_op *op = block ? block->first : NULL; op && !self->status; op = op->next) {
        if (op->live) {
            translate_op(self, op);
        }
    }
    self->op = owner;
    self->nodes_for_op = owners_nodes;
}

/* Paddle checks no dim of an input, and models are used at other sizes than they declare. Only an
 * image's channels stay, since they say how a picture becomes a tensor. */
static ebb_shape accepted_shape(const ebb_shape *declared) {
    ebb_shape shape = *declared;
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = EBB_UNKNOWN;
    }
    if (shape.rank == IMAGE_RANK) {
        const int32_t channels =
            declared->dims[1] > 0 && declared->dims[1] <= MOST_CHANNELS ? 1 : 3;
        const bool is_image =
            declared->dims[channels] == 3 || (channels == 1 && declared->dims[channels] == 1);
        shape.dims[channels] = is_image ? declared->dims[channels] : EBB_UNKNOWN;
    }
    return shape;
}

static ebb_value *make_input(pd_builder *self, const pd_port *port) {
    const pd_type *type = &port->variable->type;
    if (!type->dtype || type->is_array) {
        PD_DECLINE(self, "input '%.160s' is not a tensor of a supported type", port->name);
    }
    if (pd_look_up(self, port->variable)) {
        PD_REFUSE(self, "input '%.160s' is given twice", port->name);
    }
    ebb_value *value = pd_new_value(self, port->name);
    if (!self->status) {
        value->tensor = (ebb_tensor){.dtype = type->dtype, .shape = accepted_shape(&type->shape)};
        pd_bind(self, port->variable, value);
    }
    return value;
}

static ebb_value *read_output(pd_builder *self, const pd_port *port) {
    return pd_read(self, port->variable);
}

/* Their values, in the order of their positions. */
static ebb_value **build_ports(pd_builder *self, const pd_ports *ports,
                               ebb_value *(*value_of)(pd_builder *, const pd_port *),
                               ebb_port **out_ports) {
    ebb_region *region = &self->module->region;
    ebb_value **values = pd_scratch(self, ports->count, sizeof *values);
    if (values && !(*out_ports = ebb_region_allocate(region, ports->count, sizeof **out_ports,
                                                     self->error))) {
        self->status = EBB_ERROR_MEMORY;
    }
    for (const pd_port *port = ports->latest; port && values && !self->status; port = port->next) {
        if ((uint64_t)port->position >= ports->count || values[port->position]) {
            PD_REFUSE(self, "'%.160s' has the position %" PRId64 ", which is taken or out of range",
                      port->name, port->position);
        } else if (!((*out_ports)[port->position].name =
                         ebb_region_string(region, port->name, self->error))) {
            self->status = EBB_ERROR_MEMORY;
        } else {
            values[port->position] = value_of(self, port);
        }
    }
    return values;
}

ebb_status pd_build(const pd_program *program, ebb_module *module) {
    pd_scope top = {.graph = ebb_graph_create(module, NULL, program->error)};
    if (!(module->main = top.graph)) {
        return program->error->status;
    }
    pd_builder self = {.program = program,
                       .module = module,
                       .error = program->error,
                       .scope = &top,
                       .bindings.region = program->region,
                       .op = &(const pd_op){.type = "fetch"},
                       .stand_in = {.name = "", .tensor.dtype = EBB_FLOAT32}};
    ebb_value **inputs = build_ports(&self, &program->inputs, make_input, &module->inputs);
    EBB_TRY(self.status);
    EBB_TRY(ebb_graph_set_inputs(top.graph, inputs, program->inputs.count, self.error));
    pd_translate_block(&self, &program->main);
    ebb_value **outputs = build_ports(&self, &program->outputs, read_output, &module->outputs);
    EBB_TRY(self.status);
    return ebb_graph_set_outputs(top.graph, outputs, program->outputs.count, self.error);
}

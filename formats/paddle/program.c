#include "formats/paddle/program.h"

#include "formats/paddle/ops.h"

typedef struct pd_op_type {
    const char *name;
    const pd_op_kind *kind;
    struct pd_op_type *earlier_unsupported;
} pd_op_type;

ebb_status pd_check_count(const pd_program *program, size_t count, size_t most, const char *what) {
    return count <= most ? EBB_OK
                         : EBB_FAIL(program->error, EBB_ERROR_UNSUPPORTED,
                                    "there are more %s than the limit of %zu", what, most);
}

ebb_status pd_allocate_slot(const pd_program *program, size_t count, pd_slot *out_slot) {
    EBB_TRY(pd_check_count(program, count, EBB_MAX_OPERANDS, "tensors in one list"));
    *out_slot = (pd_slot){count, pd_allocate(program, count, sizeof(pd_variable *))};
    return out_slot->at ? EBB_OK : EBB_ERROR_MEMORY;
}

static const pd_op_type *find_type(pd_program *program, const char *name) {
    pd_op_type *type = ebb_table_find(&program->op_types, NULL, ebb_bytes_of(name));
    if (type) {
        return type;
    }
    type =
        ebb_table_add(&program->op_types, NULL, ebb_bytes_of(name), sizeof *type, program->error);
    if (type) {
        *type = (pd_op_type){name, pd_find_kind(name, program->is_pir), program->unsupported};
        program->unsupported = type->kind ? program->unsupported : type;
    }
    return type;
}

pd_op *pd_add_op(pd_program *program, pd_block *block, const char *type) {
    if (pd_check_count(program, ++program->op_count, EBB_MAX_NODES, "ops") != EBB_OK) {
        return NULL;
    }
    const pd_op_type *found = find_type(program, type);
    pd_op *op = found ? pd_allocate(program, 1, sizeof *op) : NULL;
    if (op) {
        *op = (pd_op){.kind = found->kind, .type = type, .block = block};
        *(block->last ? &block->last->next : &block->first) = op;
        block->last = op;
    }
    return op;
}

pd_block *pd_add_body(const pd_program *program, pd_op *owner, size_t index) {
    const uint32_t depth = owner->block->depth + 1;
    if (pd_check_count(program, depth, EBB_MAX_NESTING, "blocks within each other") != EBB_OK) {
        return NULL;
    }
    pd_block *body = pd_allocate(program, 1, sizeof *body);
    if (body) {
        *body = (pd_block){.owner = owner, .depth = depth};
    }
    return owner->bodies[index] = body;
}

pd_attribute *pd_add_attribute(const pd_program *program, pd_op *op, const char *name,
                               size_t count) {
    pd_attribute *attribute = pd_allocate(program, 1, sizeof *attribute);
    ebb_number *numbers = attribute ? pd_allocate(program, count, sizeof *numbers) : NULL;
    if (!numbers) {
        return NULL;
    }
    *attribute = (pd_attribute){name, "", count, numbers, .next = op->attributes};
    return op->attributes = attribute;
}

ebb_status pd_add_port(const pd_program *program, pd_ports *ports, const char *name,
                       pd_variable *variable, int64_t position) {
    EBB_TRY(pd_check_count(program, ports->count + 1, EBB_MAX_OPERANDS, "inputs or outputs"));
    pd_port *port = pd_allocate(program, 1, sizeof *port);
    if (!port) {
        return EBB_ERROR_MEMORY;
    }
    *port = (pd_port){name, variable, position, ports->latest};
    *ports = (pd_ports){port, ports->count + 1};
    return EBB_OK;
}

void pd_add_weight(pd_program *program, pd_variable *variable) {
    variable->next_weight = program->weights;
    program->weights = variable;
    program->weight_count++;
}

ebb_status pd_report_unsupported(const pd_program *program) {
    if (!program->unsupported) {
        return EBB_OK;
    }
    ebb_error_set(program->error, EBB_ERROR_UNSUPPORTED, "these Paddle ops are not supported:");
    for (const pd_op_type *type = program->unsupported; type; type = type->earlier_unsupported) {
        ebb_error_append(program->error, " %.80s%s", type->name,
                         type->earlier_unsupported ? "," : "");
    }
    return EBB_ERROR_UNSUPPORTED;
}

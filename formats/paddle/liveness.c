/* Paddle's exporter passes every local variable of a Python loop or branch out of it, often with a
 * placeholder of another type on the way in. Translating only what the outputs need leaves those
 * out, and lets a run free them. */
#include "formats/paddle/program.h"

#define MOST_OPERANDS ((size_t)4 * EBB_MAX_NODES)

typedef struct pd_writer {
    pd_op *op;
    struct pd_writer *next;
} pd_writer;

/* In PIR one long list can be an operand of any number of ops, at no cost to the file. */
static ebb_status count_operands(pd_program *program, const pd_op *op) {
    for (size_t i = 0; i < PD_MOST_INPUTS; i++) {
        program->operand_count += op->inputs[i].count;
    }
    return pd_check_count(program, program->operand_count, MOST_OPERANDS, "operands in all");
}

static ebb_status note_writers(pd_program *program, const pd_block *block) {
    for (pd_op *op = block ? block->first : NULL; op; op = op->next) {
        EBB_TRY(count_operands(program, op));
        for (const pd_slot *slot = op->outputs; slot < op->outputs + PD_MOST_OUTPUTS; slot++) {
            for (size_t i = 0; i < slot->count; i++) {
                pd_writer *writer = pd_allocate(program, 1, sizeof *writer);
                if (!writer) {
                    return EBB_ERROR_MEMORY;
                }
                *writer = (pd_writer){op, slot->at[i]->writers};
                slot->at[i]->writers = writer;
            }
        }
        EBB_TRY(note_writers(program, op->bodies[0]));
        EBB_TRY(note_writers(program, op->bodies[1]));
    }
    return EBB_OK;
}

static void need(pd_variable *variable, pd_variable **pending) {
    if (!variable->needed) {
        variable->needed = true;
        variable->next_pending = *pending;
        *pending = variable;
    }
}

/* With the ops that it is inside. */
static void enliven(pd_op *op, pd_variable **pending) {
    for (; op && !op->live; op = op->block->owner) {
        op->live = true;
        for (const pd_slot *slot = op->inputs; slot < op->inputs + PD_MOST_INPUTS; slot++) {
            for (size_t i = 0; i < slot->count; i++) {
                need(slot->at[i], pending);
            }
        }
    }
}

static void touch(const pd_slot *slots, size_t count, uint32_t number) {
    for (const pd_slot *slot = slots; slot < slots + count; slot++) {
        for (size_t i = 0; i < slot->count; i++) {
            pd_variable *variable = slot->at[i];
            variable->first_touch = variable->first_touch ? variable->first_touch : number;
            variable->last_touch = number;
        }
    }
}

static void number_ops(const pd_block *block, uint32_t *count) {
    for (pd_op *op = block ? block->first : NULL; op; op = op->next) {
        if (op->live) {
            op->number = ++*count;
            touch(op->inputs, PD_MOST_INPUTS, op->number);
            touch(op->outputs, PD_MOST_OUTPUTS, op->number);
            number_ops(op->bodies[0], count);
            number_ops(op->bodies[1], count);
            op->last_number = *count;
        }
    }
}

ebb_status pd_find_live(pd_program *program) {
    EBB_TRY(note_writers(program, &program->main));
    pd_variable *pending = NULL;
    for (const pd_port *port = program->outputs.latest; port; port = port->next) {
        need(port->variable, &pending);
    }
    while (pending) {
        const pd_writer *writer = pending->writers;
        for (pending = pending->next_pending; writer; writer = writer->next) {
            enliven(writer->op, &pending);
        }
    }
    /* Inputs and weights are written before the first op, and outputs read after the last. */
    uint32_t count = 1;
    for (pd_port *port = program->inputs.latest; port; port = port->next) {
        touch(&(pd_slot){1, &port->variable}, 1, count);
    }
    for (pd_variable *weight = program->weights; weight; weight = weight->next_weight) {
        touch(&(pd_slot){1, &weight}, 1, count);
    }
    number_ops(&program->main, &count);
    for (pd_port *port = program->outputs.latest; port; port = port->next) {
        touch(&(pd_slot){1, &port->variable}, 1, count + 1);
    }
    return EBB_OK;
}

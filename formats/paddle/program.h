/* A Paddle graph of either generation, as it was read. Ops have PIR's positional operands.
 * Variables are the legacy format's: any op may write one again, and a body reads and writes those
 * around it. All of it lives in a region that is freed at the end of import. */
#ifndef EBB_FORMATS_PADDLE_PROGRAM_H
#define EBB_FORMATS_PADDLE_PROGRAM_H

#include "core/graph/graph.h"
#include "formats/number.h"
#include "formats/table.h"

#define PD_MOST_INPUTS 6
#define PD_MOST_OUTPUTS 3

typedef struct pd_op pd_op;
typedef struct pd_op_kind pd_op_kind;

/* As the file declares it. That is only what the exporter first or last saw the variable hold. */
typedef struct pd_type {
    ebb_dtype dtype; /* NONE if it is not supported */
    bool is_array;   /* a list of tensors that grows in a run; the rest is about its elements */
    ebb_shape shape;
} pd_type;

typedef struct pd_variable {
    const char *name;
    pd_type type;
    struct pd_variable *next_weight;
    ebb_value *weight;

    /* Set by pd_find_live. Live ops are numbered from 1, with a body's after its owner. */
    bool needed;
    uint32_t first_touch;
    uint32_t last_touch;
    struct pd_writer *writers;
    struct pd_variable *next_pending;

    bool was_retyped; /* to what a loop's trip makes of it */
    bool rank_varies; /* from one trip of a loop to the next */
    bool is_listed;   /* while an op lists what its bodies write */
} pd_variable;

/* An operand: nothing, one variable, or a list. */
typedef struct pd_slot {
    size_t count;
    pd_variable **at;
} pd_slot;

typedef struct pd_attribute {
    const char *name;
    const char *text; /* "" unless it is a string */
    size_t count;
    ebb_number *numbers;
    bool is_computed; /* a run works it out, and the op's row does not make it an operand */
    struct pd_attribute *next;
} pd_attribute;

typedef struct pd_block {
    pd_op *first;
    pd_op *last;
    pd_op *owner; /* NULL for the main one */
    uint32_t depth;
} pd_block;

struct pd_op {
    const pd_op_kind *kind;
    const char *type; /* as the file spells it, less PIR's dialect and last '_' */
    pd_slot inputs[PD_MOST_INPUTS];
    pd_slot outputs[PD_MOST_OUTPUTS];
    pd_attribute *attributes;
    pd_block *bodies[2];
    pd_block *block;
    pd_op *next;

    /* Set by pd_find_live. */
    bool live;
    uint32_t number;
    uint32_t last_number; /* in its bodies */
};

typedef struct pd_port {
    const char *name;
    pd_variable *variable;
    int64_t position;
    struct pd_port *next;
} pd_port;

typedef struct pd_ports {
    pd_port *latest;
    size_t count;
} pd_ports;

typedef struct pd_program {
    ebb_region *region;
    ebb_error *error;
    bool is_pir;
    int64_t version; /* of Paddle for the legacy format, or 0; of the format for PIR */
    pd_block main;
    pd_ports inputs;
    pd_ports outputs;
    pd_variable *weights;
    size_t weight_count;
    size_t op_count;
    size_t operand_count;
    ebb_table op_types;
    struct pd_op_type *unsupported; /* the latest met */
} pd_program;

/* ---- For the readers. Functions that return a pointer return NULL with the program's error
 * filled in. ---- */

static inline void *pd_allocate(const pd_program *program, size_t count, size_t size) {
    return ebb_region_allocate(program->region, count, size, program->error);
}

EBB_MUST_CHECK ebb_status pd_allocate_slot(const pd_program *program, size_t count,
                                           pd_slot *out_slot);

/* The last op of the block, with no operands yet. If that type is not supported its `kind` is NULL,
 * and pd_report_unsupported will fail. `type` is not copied. */
pd_op *pd_add_op(pd_program *program, pd_block *block, const char *type);

pd_block *pd_add_body(const pd_program *program, pd_op *owner, size_t index);

/* With room for `count` numbers. `name` is not copied. */
pd_attribute *pd_add_attribute(const pd_program *program, pd_op *op, const char *name,
                               size_t count);

EBB_MUST_CHECK ebb_status pd_add_port(const pd_program *program, pd_ports *ports, const char *name,
                                      pd_variable *variable, int64_t position);

void pd_add_weight(pd_program *program, pd_variable *variable);

/* One message for all the types that have no row. */
EBB_MUST_CHECK ebb_status pd_report_unsupported(const pd_program *program);

EBB_MUST_CHECK ebb_status pd_check_count(const pd_program *program, size_t count, size_t most,
                                         const char *what);

/* ---- The steps ---- */

EBB_MUST_CHECK ebb_status pd_read_legacy(pd_program *program, ebb_bytes graph);
EBB_MUST_CHECK ebb_status pd_read_pir(pd_program *program, ebb_bytes graph);
EBB_MUST_CHECK ebb_status pd_find_live(pd_program *program);
EBB_MUST_CHECK ebb_status pd_build(const pd_program *program, ebb_module *module);

#endif

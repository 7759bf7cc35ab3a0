/* A loaded model's graphs, cut into stages.
 *
 * A stage is a run of nodes whose shapes all follow from what is known when it starts. It ends
 * where a shape needs a value that a kernel computes. Values that cross stages live in a run's
 * slots, as counted buffers; all others live in an arena. */
#ifndef EBB_CORE_SCHEDULE_PROGRAM_H
#define EBB_CORE_SCHEDULE_PROGRAM_H

#include "core/schedule/step.h"

#define EBB_MAX_DEVICES 8 /* in one model, the host included */
#define EBB_ABSENT UINT32_MAX

/* A plan is kept for the shapes that it saw, and for values up to this size that it read. */
#define EBB_MAX_KEYED_BYTES (EBB_SMALL_ELEMENTS * sizeof(int64_t))

typedef struct ebb_stage_value {
    const ebb_value *value;
    enum { EBB_VALUE_LOCAL, EBB_VALUE_IMPORTED, EBB_VALUE_CONSTANT } source;
    bool keyed;     /* imported, and the planner reads its elements */
    bool expires;   /* it has a slot, which nothing reads after this stage */
    void *constant; /* on its user's device; NULL if that packed it */
} ebb_stage_value;

typedef struct ebb_task_node {
    const ebb_node *node;
    uint32_t *operands; /* indices of the stage's values, inputs first; or EBB_ABSENT */
} ebb_task_node;

typedef struct ebb_stage {
    enum {
        EBB_STAGE_PLANNED,
        EBB_STAGE_SIZED,  /* one node, which sizes its outputs from data */
        EBB_STAGE_CONTROL /* one If, Loop, Scan, or op of sequences or optionals */
    } kind;
    ebb_task_node *nodes;
    uint32_t node_count;
    uint32_t most_operands; /* of one of them */
    ebb_stage_value *values;
    uint32_t value_count;
    uint32_t *imports; /* indices of the values that are imported */
    uint32_t import_count;
    size_t most_key_bytes;          /* of one of its plans */
    struct ebb_slot_list *expiring; /* the slots that nothing reads after this stage */
    struct ebb_routine *bodies[2];
    struct ebb_stage *next;
} ebb_stage;

typedef struct ebb_slot_list {
    uint32_t slot;
    struct ebb_slot_list *next;
} ebb_slot_list;

typedef struct ebb_routine {
    const ebb_graph *graph;
    ebb_stage *first;
} ebb_routine;

typedef struct ebb_program {
    ebb_routine *main;
    const ebb_node **nodes; /* by their index */
    uint32_t node_count;
    ebb_device *devices[EBB_MAX_DEVICES]; /* the first is the host, NULL */
    uint32_t device_count;
    /* What a run needs room for. */
    uint32_t slot_count; /* slot 0 is not used */
    uint32_t most_operands;
    uint32_t most_stage_nodes;
    size_t most_key_bytes;
} ebb_program;

/* For a prepared module, in whose region the program then lives. */
EBB_MUST_CHECK ebb_status ebb_program_build(ebb_module *module, ebb_program *out_program,
                                            ebb_error *error);

/* The device's place in `program->devices`, or `device_count` if it has none. */
uint32_t ebb_program_device_index(const ebb_program *program, const ebb_device *device);

#endif

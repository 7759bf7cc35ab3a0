/* One run in progress, as the executor's files share it. */
#ifndef EBB_CORE_SCHEDULE_RUN_H
#define EBB_CORE_SCHEDULE_RUN_H

#include "core/schedule/executor.h"

typedef struct ebb_run {
    const ebb_request *request;
    const ebb_context *context;
    const ebb_program *program;
    ebb_lane *lanes[EBB_MAX_DEVICES];
    char *arenas[EBB_MAX_DEVICES]; /* during a planned stage; NULL where it needs none */
    ebb_ticket *tickets[2];        /* in the model's line, if it has a limit, and the runtime's */
    uint64_t trips;                /* that its loops have made */
    uint32_t new_results;          /* the outputs that the caller has given no tensor for */
    /* These lie in the host lane's scratch. */
    ebb_tensor *slots;
    const ebb_tensor **targets; /* by slot: the caller's tensor that the value is to land in */
    ebb_tensor **results;       /* by output: what the caller will receive */
    ebb_cache_entry **states;   /* held by the current stage's steps */
    void *operands;             /* room for one node's, as tensors or as a frame */
    char *key;
} ebb_run;

/* Leases lanes, and puts the request's inputs in their slots. End it even if that fails. */
EBB_MUST_CHECK ebb_status ebb_run_begin(ebb_run *run, const ebb_request *request, ebb_error *error);
void ebb_run_end(ebb_run *run);

/* Begins a run in its turn, calls `act` and ends it; again if it is refused memory beside others.
 */
typedef ebb_status (*ebb_run_action)(ebb_run *run, void *argument, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_run_admit(const ebb_request *request, ebb_run_action act,
                                        void *argument, ebb_error *error);

/* Runs the stages of a routine whose inputs are in their slots. */
EBB_MUST_CHECK ebb_status ebb_run_routine(ebb_run *run, const ebb_routine *routine,
                                          ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_run_planned_stage(ebb_run *run, const ebb_stage *stage,
                                                ebb_error *error);
/* During such a stage. NULL for a tensor that is empty, or packed. */
void *ebb_run_locate(const ebb_run *run, const ebb_address *address);
/* Runs a kernel whose operands and workspace are in the frame, on that device of the program. */
EBB_MUST_CHECK ebb_status ebb_run_frame(const ebb_run *run, uint32_t device, ebb_frame *frame,
                                        const ebb_demand *demand, ebb_cache_entry **out_state,
                                        ebb_error *error);
/* One step of such a stage. Release `*out_state`, if it is set, once the step's work is over. */
EBB_MUST_CHECK ebb_status ebb_run_call_kernel(const ebb_run *run, const ebb_planned_step *step,
                                              ebb_cache_entry **out_state, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_run_control_stage(ebb_run *run, const ebb_stage *stage,
                                                ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_run_container_op(ebb_run *run, const ebb_node *node,
                                               ebb_error *error);

EBB_MUST_CHECK ebb_status ebb_run_scan(ebb_run *run, const ebb_stage *stage, ebb_error *error);

/* Gives a body its node's captures, and runs it. Clear its results once they have been taken. */
EBB_MUST_CHECK ebb_status ebb_run_body(ebb_run *run, const ebb_node *node, const ebb_routine *body,
                                       ebb_error *error);
void ebb_run_clear_results(ebb_run *run, const ebb_graph *body);

/* An input of a graph's `result` or of a node that stands alone in its stage. It is borrowed. */
ebb_tensor ebb_run_input(const ebb_run *run, const ebb_node *node, uint32_t input);
/* Such an input's one element. If it is absent, `*out_value` keeps its default. */
EBB_MUST_CHECK ebb_status ebb_run_read_scalar(const ebb_run *run, const ebb_node *node,
                                              uint32_t input, const char *role, int64_t *out_value,
                                              ebb_error *error);
/* Puts a tensor in the value's slot, with a reference of its own. A value that is NULL, or that
 * nothing reads, has no slot. */
void ebb_run_store(ebb_run *run, const ebb_value *value, const ebb_tensor *tensor);
void ebb_run_clear(ebb_run *run, uint32_t slot);

/* Gives `on_result` a plain copy, on the host, of a step's output. */
EBB_MUST_CHECK ebb_status ebb_run_show_result(const ebb_run *run, const ebb_value *value,
                                              const ebb_tensor *result, ebb_error *error);

/* The time, if the caller watches steps; and telling them that one which began then is over. */
uint64_t ebb_run_clock(const ebb_run *run);
void ebb_run_report(const ebb_run *run, const ebb_node *node, uint64_t began);

/* Gives a tensor whose type and shape are set a new buffer, for activations. */
EBB_MUST_CHECK ebb_status ebb_run_allocate(const ebb_run *run, ebb_device *device,
                                           ebb_tensor *tensor, ebb_error *error);

#endif

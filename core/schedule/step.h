/* Calling a kernel: the ebb_step that it is given, and each stage of its life. Every failure
 * names the node and the backend. */
#ifndef EBB_CORE_SCHEDULE_STEP_H
#define EBB_CORE_SCHEDULE_STEP_H

#include "core/graph/graph.h"
#include "core/schedule/scheduler.h"

/* What a node has after load: its kernel's instance, and where its constant inputs lie. */
typedef struct ebb_binding {
    void *instance;
    ebb_scope *scope; /* NULL if the kernel has no `create` */
    uint32_t packed_inputs;
    void **constants; /* by input; NULL for those that are packed or not constant */
} ebb_binding;

/* An ebb_step with room for a node's operands, inputs first. They are absent until set. */
typedef struct ebb_frame {
    const ebb_node *node;
    ebb_step step;
    ebb_operand *operands;
    const ebb_operand **pointers;
} ebb_frame;

static inline uint32_t ebb_operand_count(const ebb_node *node) {
    return node->input_count + node->output_count;
}

static inline ebb_value *ebb_operand_value(const ebb_node *node, uint32_t operand) {
    return operand < node->input_count ? node->inputs[operand]
                                       : node->outputs[operand - node->input_count];
}

/* The layout in which the node takes an input. */
ebb_layout ebb_node_input_layout(const ebb_node *node, uint32_t input);

size_t ebb_frame_bytes(size_t operands);
/* For a node with a kernel, in `memory` of ebb_frame_bytes. */
void ebb_frame_init(ebb_frame *frame, void *memory, const ebb_context *context,
                    const ebb_node *node);
ebb_operand *ebb_frame_set(ebb_frame *frame, uint32_t operand, ebb_operand value);
/* Before a kernel sees data: gives its empty operands on the host an address. C allows no sum with
 * NULL and no copy from it, even of nothing. */
void ebb_frame_address_empties(ebb_frame *frame);
/* A frame that holds what is known of the node at load. Free `frame->operands` afterwards. */
EBB_MUST_CHECK ebb_status ebb_frame_describe(ebb_frame *frame, const ebb_context *context,
                                             const ebb_node *node, ebb_error *error);

/* Makes the kernel's instance. `binding->constants` holds the host data of the constant inputs. */
EBB_MUST_CHECK ebb_status ebb_binding_create(ebb_binding *binding, const ebb_context *context,
                                             const ebb_node *node, ebb_error *error);
void ebb_binding_destroy(ebb_binding *binding, const ebb_node *node);

/* What a step needs at one geometry. */
typedef struct ebb_demand {
    uint64_t workspace_bytes; /* as granted */
    bool has_spare_workspace; /* it could do with less */
    uint64_t state_bytes;     /* as the ledger will be charged, its record included */
    uint64_t vendor_bytes;
    const void *key; /* of its state, or NULL if it has none */
    size_t key_bytes;
    bool is_first_with_key; /* in its plan, it stands for all that share its state */
} ebb_demand;

/* The key is put in `region`. */
EBB_MUST_CHECK ebb_status ebb_step_measure(const ebb_frame *frame, const ebb_context *context,
                                           ebb_region *region, ebb_demand *out_demand,
                                           ebb_error *error);

/* Finds or builds the step's state, and sets it and the workspace's size in the frame. Release
 * `*out_state`, if it is not NULL, to the scheduler's cache once the step's work is over. */
EBB_MUST_CHECK ebb_status ebb_step_specialize(ebb_frame *frame, const ebb_context *context,
                                              const ebb_demand *demand, ebb_cache_entry **out_state,
                                              ebb_error *error);

/* Passes on the status of a kernel's callback, naming the node and backend if it is a failure. */
EBB_MUST_CHECK ebb_status ebb_step_status(const ebb_node *node, ebb_status status,
                                          ebb_error *error);

#endif

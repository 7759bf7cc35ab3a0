/* Runs a program. Any number of threads may run one at once: each leases lanes of its own. */
#ifndef EBB_CORE_SCHEDULE_EXECUTOR_H
#define EBB_CORE_SCHEDULE_EXECUTOR_H

#include "core/schedule/chance.h"
#include "core/schedule/plan.h"

typedef struct ebb_request {
    const ebb_context *context;
    const ebb_program *program;
    ebb_line *model_line; /* for the model's own limit */
    /* The caller's tensor for each of the main graph's inputs. Types and shapes have been checked.
     */
    const ebb_tensor *(*input)(const struct ebb_request *request, uint32_t index);
    /* One for each output: a tensor to write to, or NULL to receive one that is outside the ledger.
     * Release that with ebb_tensor_destroy. After a failure those are NULL again. */
    ebb_tensor **outputs;
    /* Called for each such new tensor that is on a device. It may replace the tensor's buffer with
     * one that holds it, and whatever else keeps the device open. */
    ebb_status (*adopt)(const struct ebb_request *request, ebb_tensor *result, ebb_error *error);
    ebb_patience patience;
    ebb_chance chance;
    void (*on_step)(void *user, size_t node, uint64_t nanoseconds);
    void (*on_result)(void *user, size_t node, const char *name, const ebb_tensor *result);
    void *user;
} ebb_request;

EBB_MUST_CHECK ebb_status ebb_execute(const ebb_request *request, ebb_error *error);

/* Frees a tensor record that came from the gate, and its reference to a buffer. NULL is allowed. */
void ebb_tensor_destroy(ebb_tensor *tensor);

#endif

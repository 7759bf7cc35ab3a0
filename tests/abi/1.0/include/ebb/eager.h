/* Eager mode: ops called one at a time, and their gradients. docs/eager-c.md is its manual, and the
 * rules at the top of ebb.h hold here too.
 *
 * Results own the tape. What an op saves for backward is freed with the last result that was
 * computed from it, or when backward has passed it, whichever comes first. */
#ifndef EBB_EAGER_H
#define EBB_EAGER_H

#include "ebb/ebb.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The variables that can meet in an op, and the pool that they come from. */
typedef struct ebb_eager ebb_eager;
/* A tensor in the ledger, with the history that its gradient needs. It keeps its session alive. */
typedef struct ebb_variable ebb_variable;
typedef struct ebb_optimizer ebb_optimizer;

#define EBB_MAX_EAGER_OPERANDS 65536 /* inputs, outputs or saved variables of one call */

/* A session on the runtime's backends, threads, ledger and limit. It keeps the runtime alive, and
 * each backend that it has used. */
EBB_FALLIBLE ebb_status ebb_eager_create(ebb_runtime *runtime, ebb_eager **out_eager,
                                         ebb_error *error);
EBB_API void ebb_eager_release(ebb_eager *eager);

/* Sets no_grad for the calling thread, and returns what it was. It starts as false. While it is
 * true, nothing is recorded or saved. */
EBB_API bool ebb_eager_set_no_grad(ebb_eager *eager, bool no_grad);

/* ---- Variables ---- */

/* A copy of a tensor on the host. */
EBB_FALLIBLE ebb_status ebb_variable_create(ebb_eager *eager, const ebb_tensor *values,
                                            ebb_variable **out_variable, ebb_error *error);
/* Returns the same handle, which then needs one more release. */
EBB_API ebb_variable *ebb_variable_retain(ebb_variable *variable);
EBB_API void ebb_variable_release(ebb_variable *variable);

/* Its type and shape, which never change, as a tensor with no data. */
EBB_API const ebb_tensor *ebb_variable_description(const ebb_variable *variable);
/* A copy of its values: a new tensor on the host, wherever the variable is. */
EBB_FALLIBLE ebb_status ebb_variable_read(ebb_variable *variable, ebb_tensor **out_tensor,
                                          ebb_error *error);
/* A variable with no history that shares its values: an assignment to one shows in the other. So
 * do the results of Reshape, Flatten, Squeeze and Unsqueeze. Identity's is a copy, at no cost. */
EBB_FALLIBLE ebb_status ebb_variable_detach(ebb_variable *variable, ebb_variable **out_variable,
                                            ebb_error *error);

/* Gives `target` the values and the history of `value` where `mask` is true, or everywhere if that
 * is NULL. Both broadcast to the target's shape. Backward then fails at any op that had saved the
 * old values. A leaf that requires a gradient can be changed only under no_grad. */
EBB_FALLIBLE ebb_status ebb_variable_assign(ebb_variable *target, ebb_variable *mask,
                                            ebb_variable *value, ebb_error *error);

/* ---- Ops ---- */

/* Runs a standard op ("Softmax"), or one of Ebb's or a plugin's with its domain ("ebb.SetSlice"),
 * on the first backend that accepts it. NULL inputs are absent. `attributes` is NULL, or ends with
 * NULL. Each entry of `outputs` receives a new variable. */
EBB_FALLIBLE ebb_status ebb_eager_call(ebb_eager *eager, const char *op,
                                       const ebb_attribute *const *attributes,
                                       ebb_variable *const *inputs, size_t input_count,
                                       ebb_variable **outputs, size_t output_count,
                                       ebb_error *error);

/* For C: EBB_WITH(EBB_INT_ATTRIBUTE("axis", 1), EBB_FLOAT_ATTRIBUTE("epsilon", 1e-6F)). */
#define EBB_WITH(...) ((const ebb_attribute *const[]){__VA_ARGS__, NULL})
#define EBB_NEW_ATTRIBUTE(of_kind, key, length, ...)                                               \
    (&(const ebb_attribute){.struct_size = sizeof(ebb_attribute),                                  \
                            .kind = (of_kind),                                                     \
                            .name = (key),                                                         \
                            .count = (length),                                                     \
                            __VA_ARGS__})
#define EBB_INT_ATTRIBUTE(key, value)                                                              \
    EBB_NEW_ATTRIBUTE(EBB_ATTRIBUTE_INT, key, 1, .ints = (const int64_t[]){(value)})
#define EBB_FLOAT_ATTRIBUTE(key, value)                                                            \
    EBB_NEW_ATTRIBUTE(EBB_ATTRIBUTE_FLOAT, key, 1, .floats = (const float[]){(value)})
#define EBB_STRING_ATTRIBUTE(key, value)                                                           \
    EBB_NEW_ATTRIBUTE(EBB_ATTRIBUTE_STRING, key, 1, .string = (value))
#define EBB_INTS_ATTRIBUTE(key, values, length)                                                    \
    EBB_NEW_ATTRIBUTE(EBB_ATTRIBUTE_INTS, key, length, .ints = (values))
#define EBB_FLOATS_ATTRIBUTE(key, values, length)                                                  \
    EBB_NEW_ATTRIBUTE(EBB_ATTRIBUTE_FLOATS, key, length, .floats = (values))

/* ---- Gradients ---- */

typedef int32_t ebb_grad_role;
enum {
    EBB_GRAD_NONE = 0,  /* it has no history and wants no gradient */
    EBB_GRAD_LEAF = 1,  /* backward adds to its gradient */
    EBB_GRAD_RESULT = 2 /* it was computed from a leaf, and holds the tape back to it */
};
EBB_API ebb_grad_role ebb_variable_grad_role(ebb_variable *variable);
/* Makes a variable of floats with no history a leaf; or a leaf none, which drops its gradient. */
EBB_FALLIBLE ebb_status ebb_variable_set_requires_grad(ebb_variable *variable, bool requires_grad,
                                                       ebb_error *error);
/* A leaf's gradient, which the caller releases, or NULL if it has none. */
EBB_API ebb_variable *ebb_variable_grad(ebb_variable *variable);
/* Replaces a leaf's gradient with a copy of `grad`. NULL drops it, and suits any variable. */
EBB_FALLIBLE ebb_status ebb_variable_set_grad(ebb_variable *variable, ebb_variable *grad,
                                              ebb_error *error);

enum { EBB_BACKWARD_KEEP_TAPE = 1 }; /* for another backward through the same ops */

/* Adds to each leaf's gradient. `grad` is that of `result`, and may be NULL if that has one
 * element. Gradients have no history themselves. After a failure the part of the tape that was
 * passed is gone, and some leaves may have had their share. */
EBB_FALLIBLE ebb_status ebb_variable_backward(ebb_variable *result, ebb_variable *grad,
                                              uint32_t flags, ebb_error *error);

/* ---- Custom functions ---- */

/* What a callback is given. It is valid until the callback returns, and so are the variables in it,
 * which are borrowed and have no history. */
typedef struct ebb_function_call {
    ebb_eager *eager;
    void *user;
    size_t input_count;
    size_t output_count;
    const bool *needs_input_grad;
    ebb_variable *const *saved; /* in backward: what forward saved, in order */
    size_t saved_count;
} ebb_function_call;

/* The callbacks run under no_grad, on the calling thread, and may call Ebb. The arrays that they
 * fill in arrive as NULLs, and Ebb takes over what is in them, also after a failure. To fail,
 * return a status with `error` filled in. */
typedef struct ebb_function {
    size_t struct_size; /* set by the caller */
    const char *name;   /* for reports and errors */
    /* An output that it leaves NULL is NULL for the caller too. */
    ebb_status (*forward)(ebb_function_call *call, ebb_variable *const *inputs,
                          ebb_variable **outputs, ebb_error *error);
    /* An output that had no effect has a gradient of zeros; one that is absent or not of floats has
     * NULL. An input's gradient has its shape, or one that it broadcasts to. NULL is zero. */
    ebb_status (*backward)(const ebb_function_call *call, ebb_variable *const *output_grads,
                           ebb_variable **input_grads, ebb_error *error);
    /* Optional. Called once for each ebb_eager_apply, also one that fails, as soon as backward can
     * no longer be called: so perhaps from the release of a variable, on any thread. */
    void (*release)(void *user);
} ebb_function;

/* Calls `forward`, and records one step for all of it. `function` is copied, its name too. */
EBB_FALLIBLE ebb_status ebb_eager_apply(ebb_eager *eager, const ebb_function *function, void *user,
                                        ebb_variable *const *inputs, size_t input_count,
                                        ebb_variable **outputs, size_t output_count,
                                        ebb_error *error);
/* In `forward`: keeps these for `backward`, in place of any that were saved before. They may be
 * NULL, inputs, outputs or neither. If no input needs a gradient, nothing is kept. */
EBB_FALLIBLE ebb_status ebb_function_save_for_backward(ebb_function_call *call,
                                                       ebb_variable *const *variables, size_t count,
                                                       ebb_error *error);

/* ---- Optimizers: the formulas are PyTorch's ---- */

typedef int32_t ebb_optimizer_method;
enum { EBB_OPTIMIZER_SGD = 1, EBB_OPTIMIZER_ADAM = 2 };

typedef struct ebb_optimizer_options {
    size_t struct_size; /* set by the caller */
    double learning_rate;
    double weight_decay;
    double momentum; /* SGD's, or Adam's first beta: from 0 to below 1 */
    double beta2;    /* Adam's */
    double epsilon;  /* Adam's */
    bool nesterov;   /* SGD's */
    bool decoupled;  /* Adam's: the decay shrinks the parameter itself, as in AdamW */
} ebb_optimizer_options;

/* It keeps the parameters alive. They are one or more different variables of one session, and no
 * results; one that requires no gradient is passed over until it does. */
EBB_FALLIBLE ebb_status ebb_optimizer_create(ebb_optimizer_method method,
                                             ebb_variable *const *parameters, size_t count,
                                             ebb_optimizer **out_optimizer, ebb_error *error);
EBB_API void ebb_optimizer_release(ebb_optimizer *optimizer);
/* Updates each parameter that has a gradient, and leaves the gradient. The options may differ from
 * step to step. After a failure each parameter has had its whole update, or none. */
EBB_FALLIBLE ebb_status ebb_optimizer_step(ebb_optimizer *optimizer,
                                           const ebb_optimizer_options *options, ebb_error *error);

/* ---- Who holds this memory? ---- */

typedef struct ebb_holder_info {
    /* An op or a custom function; or "(created)", "(gradients)" or "(optimizer)". */
    const char *name;
    /* True: what it keeps for backward, with its records on the tape. False: what it made, and the
     * program still has. */
    bool saved;
    uint64_t tensor_count;
    uint64_t bytes; /* as the ledger counts them; each tensor is in one group */
} ebb_holder_info;

/* Visits the groups, largest first. `holder` is valid during the visit, which must not call Ebb. */
typedef void (*ebb_holder_visitor)(void *user, const ebb_holder_info *holder);
EBB_API void ebb_eager_visit_holders(ebb_eager *eager, ebb_holder_visitor visit, void *user);

#ifdef __cplusplus
}
#endif

#endif

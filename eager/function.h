/* Custom functions. */
#ifndef EBB_EAGER_FUNCTION_H
#define EBB_EAGER_FUNCTION_H

#include "eager/tape.h"

typedef struct ebb_application {
    ebb_eager *eager;
    ebb_function function;
    void *user;
    ebb_variable *const *inputs;
    size_t input_count;
    ebb_variable **outputs; /* all NULL */
    size_t output_count;
} ebb_application;

/* As the public functions of like names, with arguments that have been checked. */
EBB_MUST_CHECK ebb_status ebb_function_apply(const ebb_application *application, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_function_save(ebb_function_call *call, ebb_variable *const *variables,
                                            size_t count, ebb_error *error);

/* Under no_grad: calls a function's backward with its record's gradients, and checks the results.
 * The caller drops them, also if it fails. */
EBB_MUST_CHECK ebb_status ebb_function_backward(const ebb_record *record,
                                                ebb_variable **input_grads, ebb_error *error);

#endif

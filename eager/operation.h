/* Calling an op on variables, and recording it. */
#ifndef EBB_EAGER_OPERATION_H
#define EBB_EAGER_OPERATION_H

#include "eager/variable.h"

typedef struct ebb_operation {
    ebb_eager *eager;
    const char *op;
    const ebb_attribute *const *attributes;
    ebb_variable *const *inputs;
    size_t input_count;
    ebb_variable **outputs;
    size_t output_count;
} ebb_operation;

/* As ebb_eager_call, with arguments that have been checked. */
EBB_MUST_CHECK ebb_status ebb_operation_run(const ebb_operation *operation, ebb_error *error);

#endif

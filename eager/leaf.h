/* Leaves, and the gradients that they gather. Thread-safe. */
#ifndef EBB_EAGER_LEAF_H
#define EBB_EAGER_LEAF_H

#include "eager/tape.h"

/* As the public functions of like names. */
int32_t ebb_leaf_role(ebb_variable *variable);
EBB_MUST_CHECK ebb_status ebb_leaf_set_requires_grad(ebb_variable *variable, bool requires_grad,
                                                     ebb_error *error);
ebb_variable *ebb_leaf_grad(ebb_variable *variable);
EBB_MUST_CHECK ebb_status ebb_leaf_set_grad(ebb_variable *variable, ebb_variable *grad,
                                            ebb_error *error);

/* Under no_grad: adds a gradient of the right type and shape. */
EBB_MUST_CHECK ebb_status ebb_leaf_accumulate(ebb_record *leaf, ebb_variable *grad,
                                              ebb_error *error);

/* Fails unless `grad` is of the variable's session, type and shape. */
EBB_MUST_CHECK ebb_status ebb_check_grad(const ebb_variable *variable, const ebb_variable *grad,
                                         ebb_error *error);

#endif

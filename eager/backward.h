/* The backward pass. */
#ifndef EBB_EAGER_BACKWARD_H
#define EBB_EAGER_BACKWARD_H

#include "eager/variable.h"

/* As ebb_variable_backward. */
EBB_MUST_CHECK ebb_status ebb_backward_from(ebb_variable *result, ebb_variable *grad,
                                            bool keep_tape, ebb_error *error);

#endif

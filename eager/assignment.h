/* Changing a variable in place. */
#ifndef EBB_EAGER_ASSIGNMENT_H
#define EBB_EAGER_ASSIGNMENT_H

#include "eager/variable.h"

/* As ebb_variable_assign. */
EBB_MUST_CHECK ebb_status ebb_assign(ebb_variable *target, ebb_variable *mask, ebb_variable *value,
                                     ebb_error *error);

#endif

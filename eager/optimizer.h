/* SGD and Adam. */
#ifndef EBB_EAGER_OPTIMIZER_H
#define EBB_EAGER_OPTIMIZER_H

#include "eager/variable.h"

struct ebb_optimizer {
    ebb_eager *eager; /* which the parameters hold */
    ebb_optimizer_method method;
    pthread_mutex_t lock; /* for a step */
    size_t count;
    struct ebb_parameter {
        ebb_variable *variable;
        ebb_variable *moments[2];
        uint64_t steps;
    } parameters[];
};

/* As the public functions of like names, with pointers that have been checked. */
EBB_MUST_CHECK ebb_status ebb_optimizer_make(ebb_optimizer_method method,
                                             ebb_variable *const *parameters, size_t count,
                                             ebb_optimizer **out_optimizer, ebb_error *error);
void ebb_optimizer_destroy(ebb_optimizer *optimizer);
EBB_MUST_CHECK ebb_status ebb_optimizer_update(ebb_optimizer *optimizer,
                                               const ebb_optimizer_options *options,
                                               ebb_error *error);

#endif

/* One case, whether a recipe's or an author's. */
#ifndef EBB_TOOLS_CONFORM_SPECIMEN_H
#define EBB_TOOLS_CONFORM_SPECIMEN_H

#include "tools/ebb/cases.h"
#include "tools/ebb/conform/session.h"
#include "tools/ebb/conform/wire.h"

/* A model, inputs for it, and what it should give. */
typedef struct specimen {
    data_set data;        /* whose `model` is not used */
    const wire *bytes;    /* the model, unless `data` has its path */
    bool keeps_its_nodes; /* no pass may rewrite them */
} specimen;

/* `limit` is the model's memory limit, or 0. Only `concurrent` runs may be replayed. */
EBB_MUST_CHECK ebb_status specimen_load(const session *in, const specimen *one, uint64_t limit,
                                        bool concurrent, ebb_model **out_model, ebb_error *error);

/* data_set_check, with that model. */
EBB_MUST_CHECK ebb_status specimen_run(const specimen *one, ebb_model *model, ebb_error *error);

#endif

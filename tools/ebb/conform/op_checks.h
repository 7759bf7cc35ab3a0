/* The checks that run models: an op's recipes against `ref`, and an author's case. */
#ifndef EBB_TOOLS_CONFORM_OP_CHECKS_H
#define EBB_TOOLS_CONFORM_OP_CHECKS_H

#include "tools/ebb/conform/session.h"

/* Performs the current check, which is of either kind. What goes wrong is a broken rule of it. */
void check_models(const inquiry *asked);

/* Runs one case of a check that has passed. */
EBB_MUST_CHECK ebb_status check_run_sample(session *in, const check *passed, ebb_error *error);

#endif

/* Runs one model on several threads at once. */
#ifndef EBB_TOOLS_CONFORM_CONCURRENCY_H
#define EBB_TOOLS_CONFORM_CONCURRENCY_H

#include "tools/ebb/conform/specimen.h"

/* Runs that share scratch memory agree if their inputs do. So the threads take turns with the
 * case's inputs and with others, for which the plugin's own results when alone are expected. */
EBB_MUST_CHECK ebb_status specimen_run_concurrently(const session *in, const specimen *one,
                                                    ebb_error *error);

#endif

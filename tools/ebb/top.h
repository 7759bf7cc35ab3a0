/* The largest entries of a run's first output. */
#ifndef EBB_TOOLS_TOP_H
#define EBB_TOOLS_TOP_H

#include "tools/ebb/job.h"

/* Adds "top" to the report. `labels` may be NULL. They repeat for each member of a batch. */
ebb_status top_report(job *work, int64_t wanted, const json_t *labels, ebb_error *error);
void top_print(const json_t *top);

#endif

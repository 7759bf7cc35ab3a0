/* A run's plan, as part of a report. */
#ifndef EBB_TOOLS_FORECAST_H
#define EBB_TOOLS_FORECAST_H

#include "tools/ebb/job.h"

/* Plans a run on the job's inputs, and adds to `report` the keys of `ebb plan` that concern the run
 * alone. */
EBB_MUST_CHECK ebb_status forecast_add(const job *work, json_t *report, ebb_error *error);
/* The same for the workload's largest request, if the job has drawn no inputs. */
EBB_MUST_CHECK ebb_status forecast_add_largest(job *work, json_t *report, ebb_error *error);

/* Reports one of the two under "plan", if a page is wanted. The runs are over by then, and their
 * results are worth having without it, so a failure is only a warning. */
void forecast_add_for_page(job *work);

/* [{bytes, step}] for the steps that hold the most, largest first. NULL without memory. */
json_t *forecast_heaviest_steps(const json_t *plan, size_t most);

#endif

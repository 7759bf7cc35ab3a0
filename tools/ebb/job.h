/* All that a command holds of the library. The job owns it, so a command may return at any point,
 * and what is left in the ledger is measured in one place, after everything has been released. */
#ifndef EBB_TOOLS_JOB_H
#define EBB_TOOLS_JOB_H

#include "tools/ebb/flags.h"
#include "tools/ebb/ranges.h"
#include "tools/ebb/report.h"
#include "tools/ebb/trace.h"

/* --report, --trace, and both. */
extern const flag_group page_flags, trace_flags, page_and_trace_flags;

/* Set `line` and `report`, and leave the rest zero. */
typedef struct job {
    const command_line *line;
    json_t *report;
    bool lifts_limits; /* set it to start without the settings' memory limits */
    bool has_results;  /* set it to have the report shown even if the command fails */
    ebb_runtime *runtime;
    ebb_model *model;
    trace *trace; /* NULL without --trace */
    workload load;
    ebb_tensor **inputs;
    ebb_tensor **outputs; /* of the latest run */
    size_t input_count, output_count;
    uint64_t bytes_at_exit; /* set by job_finish */
} job;

/* Each of these four does what the one before it does, and more. A command calls one. */
EBB_MUST_CHECK ebb_status job_start_runtime(job *work, ebb_error *error);
/* Reports "nodes_by_backend", and "load_ms", which includes starting the runtime. */
EBB_MUST_CHECK ebb_status job_load_model(job *work, ebb_error *error);
/* Fills in `load`, opens the trace, and makes room in `inputs` and `outputs`. */
EBB_MUST_CHECK ebb_status job_read_inputs(job *work, ebb_error *error);
/* Draws the inputs, which must have no ranges. */
EBB_MUST_CHECK ebb_status job_prepare_to_run(job *work, ebb_error *error);

/* The file that --report names, or NULL. */
const char *job_page_path(const job *work);

/* `options` may be NULL. A run whose steps they observe goes into the trace, where their callback
 * puts the steps. */
EBB_MUST_CHECK ebb_status job_run(job *work, const ebb_run_options *options, double *out_ms,
                                  ebb_error *error);

/* Reports "peak_bytes", "limit_bytes" and "rss_peak_bytes", unless the report has them. */
EBB_MUST_CHECK ebb_status job_report_peaks(job *work, ebb_error *error);
/* Releases everything. If there was a runtime, reports the peaks and "bytes_at_exit". */
EBB_MUST_CHECK ebb_status job_finish(job *work, ebb_error *error);
void print_memory(const json_t *report);

#endif

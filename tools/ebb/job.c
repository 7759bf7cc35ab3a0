#include "tools/ebb/job.h"

#include <stdlib.h>

#include "tools/ebb/describe.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/process.h"
#include "tools/ebb/samples.h"
#include "tools/ebb/settings.h"

enum { REPORT, TRACE };

static const flag flags[] = {
    [REPORT] = {"--report", "FILE.html", .help = "write a page with charts of memory"},
    [TRACE] = {"--trace", "FILE.json",
               .help = "write node times and memory counters, for Perfetto"},
};

const flag_group page_flags = {"Records", &flags[REPORT], 1};
const flag_group trace_flags = {"Records", &flags[TRACE], 1};
const flag_group page_and_trace_flags = {"Records", flags, COUNT_OF(flags)};

const char *job_page_path(const job *work) {
    return flag_text(work->line, &flags[REPORT]);
}

static ebb_status lift_limits(ebb_settings *settings, ebb_error *error) {
    TRY(ebb_settings_set(settings, "memory.limit", "none", error));
    return ebb_settings_set(settings, "model.memory_limit", "none", error);
}

ebb_status job_start_runtime(job *work, ebb_error *error) {
    ebb_settings *settings = NULL;
    TRY(ebb_settings_create(&settings, error));
    ebb_status status = settings_fill(settings, work->line, error);
    if (status == EBB_OK && work->lifts_limits) {
        status = lift_limits(settings, error);
    }
    if (status == EBB_OK) {
        status = ebb_runtime_create(settings, &work->runtime, error);
    }
    ebb_settings_release(settings);
    return status;
}

ebb_status job_load_model(job *work, ebb_error *error) {
    const double start = now_ms();
    TRY(job_start_runtime(work, error));
    TRY(ebb_model_load(work->runtime, work->line->operand, NULL, &work->model, error));
    const double load_ms = now_ms() - start;
    json_t *placement = describe_placement(work->model);
    return report_add(work->report,
                      json_pack("{so sf}", "nodes_by_backend", placement, "load_ms", load_ms),
                      error);
}

ebb_status job_read_inputs(job *work, ebb_error *error) {
    TRY(job_load_model(work, error));
    work->input_count = ebb_model_input_count(work->model);
    work->output_count = ebb_model_output_count(work->model);
    work->inputs = calloc(work->input_count + 1, sizeof *work->inputs);
    work->outputs = calloc(work->output_count + 1, sizeof *work->outputs);
    if (!work->inputs || !work->outputs) {
        return OUT_OF_MEMORY(error);
    }
    TRY(inputs_read(work->line, work->model, &work->load, error));
    const char *path = flag_text(work->line, &flags[TRACE]);
    return path ? trace_open(path, work->runtime, work->model, &work->trace, error) : EBB_OK;
}

ebb_status job_prepare_to_run(job *work, ebb_error *error) {
    TRY(job_read_inputs(work, error));
    if (work->load.shape_count > 1) {
        return FAIL(error, EBB_ERROR_ARGUMENT,
                    "this command takes one shape for each input; 'ebb soak' takes ranges");
    }
    return workload_draw(&work->load, 0, FILL_FULLY, work->inputs, error);
}

ebb_status job_run(job *work, const ebb_run_options *options, double *out_ms, ebb_error *error) {
    tensors_release(work->outputs, work->output_count);
    const double start = now_ms();
    TRY(ebb_model_run(work->model, NULL, work->inputs, work->input_count, work->outputs,
                      work->output_count, options, error));
    *out_ms = now_ms() - start;
    if (work->trace && options && options->on_step) {
        trace_run(work->trace, 0, workload_phrase(&work->load, 0).text, start);
    }
    return EBB_OK;
}

ebb_status job_report_peaks(job *work, ebb_error *error) {
    const ebb_memory_usage usage = ledger_usage(work->runtime);
    json_t *peaks = json_pack("{sI so so}", "peak_bytes", (json_int_t)usage.peak_bytes,
                              "limit_bytes", measured_value(usage.limit_bytes), "rss_peak_bytes",
                              measured_value(peak_resident_bytes()));
    return json_object_update_missing_new(work->report, peaks) == 0 ? EBB_OK : OUT_OF_MEMORY(error);
}

ebb_status job_finish(job *work, ebb_error *error) {
    if (!work->runtime) {
        return EBB_OK;
    }
    const ebb_status reported = job_report_peaks(work, error);
    const ebb_status traced = trace_close(work->trace, error);

    tensors_release(work->inputs, work->input_count);
    tensors_release(work->outputs, work->output_count);
    free(work->inputs);
    free(work->outputs);
    workload_release(&work->load);
    ebb_model_release(work->model);
    work->bytes_at_exit = ebb_runtime_release(work->runtime);
    work->runtime = NULL;

    TRY(traced);
    TRY(reported);
    return report_add(work->report,
                      json_pack("{sI}", "bytes_at_exit", (json_int_t)work->bytes_at_exit), error);
}

void print_memory(const json_t *report) {
    print_line("peak memory    %s in the ledger, %s resident", bytes_at(report, "peak_bytes").text,
               bytes_at(report, "rss_peak_bytes").text);
    const json_t *later = json_object_get(report, "after_wait");
    if (later) {
        print_line("%4.0f s later   %s in the ledger, %s resident", number_at(later, "seconds"),
                   bytes_at(later, "ledger_bytes").text, bytes_at(later, "rss_bytes").text);
    }
    print_line("left at exit   %.0f bytes", number_at(report, "bytes_at_exit"));
}

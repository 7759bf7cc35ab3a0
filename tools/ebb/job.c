#include "tools/ebb/job.h"

#include <stdlib.h>

#include "tools/ebb/describe.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/process.h"
#include "tools/ebb/settings.h"

ebb_status job_start_runtime(job *work, ebb_error *error) {
    ebb_settings *settings = NULL;
    TRY(ebb_settings_create(&settings, error));
    ebb_status status = settings_fill(settings, work->line, error);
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
    return inputs_read(work->line, work->model, &work->load, error);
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
    return EBB_OK;
}

ebb_status job_finish(job *work, ebb_error *error) {
    if (!work->runtime) {
        return EBB_OK;
    }
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(work->runtime, &usage);
    json_t *resident = measured_value(peak_resident_bytes());

    tensors_release(work->inputs, work->input_count);
    tensors_release(work->outputs, work->output_count);
    free(work->inputs);
    free(work->outputs);
    workload_release(&work->load);
    ebb_model_release(work->model);
    work->bytes_at_exit = ebb_runtime_release(work->runtime);

    return report_add(work->report,
                      json_pack("{sI so sI}", "peak_bytes", (json_int_t)usage.peak_bytes,
                                "rss_peak_bytes", resident, "bytes_at_exit",
                                (json_int_t)work->bytes_at_exit),
                      error);
}

void print_memory(const json_t *report) {
    print_line("peak memory    %s in the ledger, %s resident", bytes_at(report, "peak_bytes").text,
               bytes_at(report, "rss_peak_bytes").text);
    print_line("left at exit   %.0f bytes", number_at(report, "bytes_at_exit"));
}

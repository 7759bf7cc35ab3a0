#include "tools/ebb/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/ebb/describe.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/settings.h"

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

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

ebb_status job_prepare_to_run(job *work, ebb_error *error) {
    TRY(job_load_model(work, error));
    work->input_count = ebb_model_input_count(work->model);
    work->output_count = ebb_model_output_count(work->model);
    work->inputs = calloc(work->input_count + 1, sizeof *work->inputs);
    work->outputs = calloc(work->output_count + 1, sizeof *work->outputs);
    if (!work->inputs || !work->outputs) {
        return OUT_OF_MEMORY(error);
    }
    return inputs_create(work->line, work->model, work->inputs, error);
}

static void release_tensors(ebb_tensor **tensors, size_t count) {
    for (size_t i = 0; tensors && i < count; i++) {
        ebb_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}

ebb_status job_run(job *work, const ebb_run_options *options, double *out_ms, ebb_error *error) {
    release_tensors(work->outputs, work->output_count);
    const double start = now_ms();
    TRY(ebb_model_run(work->model, NULL, work->inputs, work->input_count, work->outputs,
                      work->output_count, options, error));
    *out_ms = now_ms() - start;
    return EBB_OK;
}

/* Null without /proc. getrusage will not do: its figure starts from that of the parent process. */
static json_t *peak_resident_bytes(void) {
    static const char field[] = "VmHWM:";
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) {
        return json_null();
    }
    json_int_t kibibytes = 0;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field)) == 0) {
            kibibytes = strtoll(line + strlen(field), NULL, 10);
        }
    }
    fclose(file);
    return kibibytes ? json_integer(kibibytes * 1024) : json_null();
}

ebb_status job_finish(job *work, ebb_error *error) {
    if (!work->runtime) {
        return EBB_OK;
    }
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(work->runtime, &usage);
    json_t *resident = peak_resident_bytes();

    release_tensors(work->inputs, work->input_count);
    release_tensors(work->outputs, work->output_count);
    free(work->inputs);
    free(work->outputs);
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

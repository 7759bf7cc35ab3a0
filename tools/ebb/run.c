/* ebb run */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tools/ebb/command.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/elements.h"
#include "tools/ebb/forecast.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/labels.h"
#include "tools/ebb/npy.h"
#include "tools/ebb/pages.h"
#include "tools/ebb/process.h"
#include "tools/ebb/samples.h"
#include "tools/ebb/settings.h"
#include "tools/ebb/top.h"

enum { PREVIEWED = 6 };
enum { OUTPUT, TOP, LABELS, WAIT };

static const flag flags[] = {
    [OUTPUT] = {"--output", "DIR", "write output_0.npy, output_1.npy, ... to this folder",
                .short_name = "-o"},
    [TOP] = {"--top", "N", "list the N largest entries of the first output", .least = 1,
             .most = 1000},
    [LABELS] = {"--labels", "FILE", .help = "name those entries by the lines of this file"},
    [WAIT] = {"--wait", "SECONDS",
              "stay idle for this long afterwards, and show what is still held", .least = 1,
              .most = 3600},
};

static const flag_group output_flags = {"Outputs", flags, COUNT_OF(flags)};

static ebb_status write_outputs(const job *work, const char *folder, ebb_error *error) {
    TRY(folder_create(folder, error));
    ebb_status status = EBB_OK;
    for (size_t i = 0; status == EBB_OK && i < work->output_count; i++) {
        char *path = NULL;
        if (asprintf(&path, "%s/output_%zu.npy", folder, i) < 0) {
            return OUT_OF_MEMORY(error);
        }
        status = npy_write(path, work->outputs[i], error);
        free(path);
    }
    return status;
}

/* The first values and, if there are more, statistics of all. */
static phrase summarize(elements all) {
    phrase words = {0};
    for (size_t i = 0; i < all.count && i < PREVIEWED; i++) {
        phrase_add(&words, "%s%s", i ? " " : "", element_phrase(all, i).text);
    }
    if (all.count <= PREVIEWED) {
        return all.count ? words : (phrase){"empty"};
    }
    double least = INFINITY;
    double most = -INFINITY;
    double sum = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < all.count; i++) {
        const double value = element_get(all, i);
        if (!isnan(value)) {
            least = value < least ? value : least;
            most = value > most ? value : most;
            sum += value;
            numbers++;
        }
    }
    phrase_add(&words, " ...");
    if (numbers > 0) {
        phrase_add(&words, "  min %.5g, max %.5g, mean %.5g", least, most, sum / (double)numbers);
    }
    if (numbers < all.count) {
        phrase_add(&words, "  (%zu NaN)", all.count - numbers);
    }
    return words;
}

static json_t *describe_outputs(const job *work) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < work->output_count; i++) {
        const ebb_tensor *tensor = work->outputs[i];
        json_t *output =
            describe_tensor(ebb_model_output_at(work->model, i)->name, ebb_tensor_dtype(tensor),
                            ebb_tensor_dims(tensor), (int64_t)ebb_tensor_rank(tensor));
        const phrase summary = summarize(elements_of(tensor));
        outputs = with_item(outputs, with_member(output, "summary", json_string(summary.text)));
    }
    return outputs;
}

typedef struct watcher {
    const job *work;
    sample_series memory;
} watcher;

static void watch_step(void *user, size_t node, uint64_t nanoseconds) {
    watcher *self = user;
    trace_step(self->work->trace, 0, node, nanoseconds);
    if (job_page_path(self->work)) {
        samples_tick(&self->memory);
    }
}

static ebb_status run_watched(job *work, double *out_ms, ebb_error *error) {
    watcher watching = {.work = work};
    const ebb_run_options options = {sizeof options, .on_step = watch_step, .user = &watching};
    samples_start(&watching.memory, work->runtime);
    TRY(job_run(work, &options, out_ms, error));
    if (!job_page_path(work)) {
        return EBB_OK;
    }
    TRY(job_report_peaks(work, error)); /* before making the page adds to them */
    TRY(report_add(work->report,
                   json_pack("{so}", "samples", samples_finish(&watching.memory, "step")), error));
    forecast_add_for_page(work);
    return EBB_OK;
}

static ebb_status wait_and_report(job *work, int64_t seconds, ebb_error *error) {
    nanosleep(&(struct timespec){.tv_sec = seconds}, NULL);
    return report_add(work->report,
                      json_pack("{s{sI sI so}}", "after_wait", "seconds", (json_int_t)seconds,
                                "ledger_bytes",
                                (json_int_t)ledger_usage(work->runtime).current_bytes, "rss_bytes",
                                measured_value(resident_bytes())),
                      error);
}

static ebb_status run_once(job *work, const json_t *labels, ebb_error *error) {
    double run_ms = 0;
    TRY(job_prepare_to_run(work, error));
    const bool watched = work->trace || job_page_path(work);
    TRY(watched ? run_watched(work, &run_ms, error) : job_run(work, NULL, &run_ms, error));
    const char *folder = flag_text(work->line, &flags[OUTPUT]);
    if (folder) {
        TRY(write_outputs(work, folder, error));
    }
    TRY(report_add(work->report,
                   json_pack("{sf so}", "run_ms", run_ms, "outputs", describe_outputs(work)),
                   error));
    const int64_t wait = flag_number(work->line, &flags[WAIT], 0);
    TRY(wait ? wait_and_report(work, wait, error) : EBB_OK);
    const int64_t top = flag_number(work->line, &flags[TOP], 0);
    return top ? top_report(work, top, labels, error) : EBB_OK;
}

static ebb_status execute(job *work, ebb_error *error) {
    const char *path = flag_text(work->line, &flags[LABELS]);
    json_t *labels = NULL;
    if (path && !flag_given(work->line, &flags[TOP])) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "--labels needs --top N");
    }
    if (path) {
        TRY(labels_read(path, &labels, error));
    }
    const ebb_status status = run_once(work, labels, error);
    json_decref(labels);
    return status;
}

static void print(const job *work) {
    const json_t *report = work->report;
    const json_t *outputs = json_object_get(report, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        print_line("%s: %s", text_at(output, "name"), tensor_phrase(output).text);
        print_line("  %s", text_at(output, "summary"));
    }
    const json_t *top = json_object_get(report, "top");
    if (top) {
        top_print(top);
    }
    print_blank_line();
    print_placement(report);
    print_line("time           %.1f ms to load, %.2f ms to run", number_at(report, "load_ms"),
               number_at(report, "run_ms"));
    print_memory(report);
}

const command run_command = {
    .name = "run",
    .operand = "MODEL",
    .summary = "Run a model once, and show its outputs, time and memory",
    .groups = {&input_flags, &output_flags, &page_and_trace_flags, &settings_flags},
    .execute = execute,
    .print = print,
    .draw = draw_run_page,
};

/* ebb plan */
#include <math.h>
#include <string.h>

#include "tools/ebb/command.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/forecast.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/pages.h"
#include "tools/ebb/samples.h"
#include "tools/ebb/settings.h"

enum { ROWS_SHOWN = 8 };

typedef struct limit_search {
    uint64_t ledger_bytes, limit_bytes;
} limit_search;

/* A model's own limit leaves out what the runtime holds besides. */
static void lower_to_model_limit(void *user, const ebb_account_info *account) {
    limit_search *search = user;
    const ebb_memory_usage *usage = account->usage;
    if (strcmp(account->kind, "model") == 0 && usage->limit_bytes) {
        const uint64_t limit = usage->limit_bytes + search->ledger_bytes - usage->current_bytes;
        if (!search->limit_bytes || limit < search->limit_bytes) {
            search->limit_bytes = limit;
        }
    }
}

static uint64_t limit_in_force(ebb_runtime *runtime) {
    const ebb_memory_usage usage = ledger_usage(runtime);
    limit_search search = {usage.current_bytes, usage.limit_bytes};
    ebb_runtime_visit_memory(runtime, lower_to_model_limit, &search);
    return search.limit_bytes;
}

/* Whether the limit is the one that the library derives from the machine. */
static bool is_default_limit(uint64_t limit_bytes) {
    ebb_settings *settings = NULL;
    ebb_runtime *runtime = NULL;
    const bool same = ebb_settings_create(&settings, NULL) == EBB_OK &&
                      ebb_settings_set(settings, "runtime.backends", "ref", NULL) == EBB_OK &&
                      ebb_runtime_create(settings, &runtime, NULL) == EBB_OK &&
                      ledger_usage(runtime).limit_bytes == limit_bytes;
    ebb_runtime_release(runtime);
    ebb_settings_release(settings);
    return same;
}

static ebb_status load_and_plan(job *work, uint64_t *out_load_peak_bytes, ebb_error *error) {
    TRY(job_read_inputs(work, error));
    *out_load_peak_bytes = ledger_usage(work->runtime).peak_bytes;
    return forecast_add_largest(work, work->report, error);
}

static ebb_status execute(job *work, ebb_error *error) {
    uint64_t load_peak = 0;
    uint64_t limit = 0;
    const ebb_status status = load_and_plan(work, &load_peak, error);
    const bool refused = status == EBB_ERROR_MEMORY && error->limit_bytes;
    if (refused) {
        /* There is not even room to make the plan, whose figures say how much more it takes. */
        limit = error->limit_bytes;
        TRY(job_finish(work, error));
        json_object_clear(work->report);
        *work = (job){.line = work->line, .report = work->report, .lifts_limits = true};
        TRY(load_and_plan(work, &load_peak, error));
    } else {
        TRY(status);
        limit = limit_in_force(work->runtime);
    }
    const uint64_t peak =
        (uint64_t)fmax((double)load_peak, number_at(work->report, "run_peak_bytes"));
    const uint64_t least =
        (uint64_t)fmax((double)load_peak, number_at(work->report, "run_least_limit_bytes"));
    const bool fits = !refused && (!limit || least <= limit);
    TRY(report_add(work->report,
                   json_pack("{sI sI sI so sb}", "load_peak_bytes", (json_int_t)load_peak,
                             "peak_bytes", (json_int_t)peak, "least_limit_bytes", (json_int_t)least,
                             "limit_bytes", measured_value(limit), "fits", fits),
                   error));
    work->has_results = true;
    if (fits || is_default_limit(limit)) {
        return EBB_OK;
    }
    return FAIL(error, EBB_ERROR_MEMORY, "the request needs %s, which is over the limit of %s",
                bytes_phrase(least).text, bytes_phrase(limit).text);
}

static void print_steps(const json_t *report) {
    json_t *heaviest = forecast_heaviest_steps(report, ROWS_SHOWN);
    print_blank_line();
    print_line("The nodes that hold the most:");
    print_line("  %11s  %11s  %-8s  %s", "tensors", "workspace", "backend", "node");
    for (size_t i = 0; i < json_array_size(heaviest); i++) {
        const json_t *step = json_object_get(json_array_get(heaviest, i), "step");
        print_line("  %11s  %11s  %-8s  %s", bytes_at(step, "activation_bytes").text,
                   bytes_at(step, "workspace_bytes").text, backend_text(step),
                   node_phrase(step).text);
    }
    json_decref(heaviest);
}

static void print_tensors(const json_t *report) {
    const json_t *tensors = json_object_get(report, "peak_tensors");
    print_blank_line();
    print_line("Tensors alive at %s:", node_phrase(json_object_get(report, "peak_node")).text);
    for (size_t i = 0; i < json_array_size(tensors) && i < ROWS_SHOWN; i++) {
        const json_t *tensor = json_array_get(tensors, i);
        print_line("  %11s  %s: %s", bytes_at(tensor, "bytes").text, text_at(tensor, "name"),
                   tensor_phrase(tensor).text);
    }
    if (json_array_size(tensors) > ROWS_SHOWN) {
        print_line("  %11s  and %zu more, which --json lists", "...",
                   json_array_size(tensors) - ROWS_SHOWN);
    }
}

static void print(const job *work) {
    const json_t *report = work->report;
    const json_t *inputs = json_object_get(report, "inputs");
    const bool exact = json_is_true(json_object_get(report, "exact"));
    const char *bound = exact ? "" : "at least ";
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        print_line("input          %s: %s", text_at(input, "name"), tensor_phrase(input).text);
    }
    print_placement(report);
    print_line("peak memory    %s%s (%s to load, %s to run)", bound,
               bytes_at(report, "peak_bytes").text, bytes_at(report, "load_peak_bytes").text,
               bytes_at(report, "run_peak_bytes").text);
    const json_t *purposes = json_object_get(report, "purpose_bytes");
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        const char *name = ebb_purpose_name(purpose);
        print_line("  %-11s  %11s", name, bytes_at(purposes, name).text);
    }
    print_line("least limit    %s%s (--memory-limit %.0f)", bound,
               bytes_at(report, "least_limit_bytes").text, number_at(report, "least_limit_bytes"));
    if (number_at(report, "limit_bytes") > 0) {
        print_line("limit          %s: %s", bytes_at(report, "limit_bytes").text,
                   verdict_text(report));
    }
    if (!exact) {
        print_line("known up to    %s, where shapes begin to depend on data",
                   node_phrase(json_object_get(report, "unknown_from")).text);
    }
    if (json_is_object(json_object_get(report, "peak_node"))) {
        print_steps(report);
        print_tensors(report);
    }
}

const command plan_command = {
    .name = "plan",
    .operand = "MODEL",
    .summary = "State a request's peak memory without running it",
    .groups = {&input_flags, &page_flags, &settings_flags},
    .execute = execute,
    .print = print,
    .draw = draw_plan_page,
};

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

/* What the ledger says once the model is loaded. */
typedef struct loaded {
    ebb_memory_usage total;
    json_t *devices;            /* by name: {peak_bytes, limit_bytes} */
    uint64_t model_limit_bytes; /* with what the runtime holds besides the model; 0 for none */
} loaded;

static void read_account(void *user, const ebb_account_info *account) {
    loaded *self = user;
    const ebb_memory_usage *usage = account->usage;
    if (strcmp(account->kind, "model") == 0 && usage->limit_bytes) {
        self->model_limit_bytes =
            usage->limit_bytes + self->total.current_bytes - usage->current_bytes;
    } else if (strcmp(account->kind, "device") == 0) {
        self->devices =
            with_member(self->devices, account->name,
                        json_pack("{sI sI}", "peak_bytes", (json_int_t)usage->peak_bytes,
                                  "limit_bytes", (json_int_t)usage->limit_bytes));
    }
}

/* What a request needs under one of the limits. */
typedef struct demand {
    uint64_t needed_bytes, limit_bytes;
} demand;

static bool is_met(demand asked) {
    return !asked.limit_bytes || asked.needed_bytes <= asked.limit_bytes;
}

static uint64_t at_least(double load_peak, const json_t *object, const char *key) {
    return (uint64_t)fmax(load_peak, number_at(object, key));
}

/* Adds the load to each device's figures. `*out_decisive` is a limit that is not met if there is
 * one, and otherwise the lower of the host's and the model's. */
static ebb_status weigh_limits(json_t *devices, const loaded *load, uint64_t *out_least_bytes,
                               demand *out_decisive, ebb_error *error) {
    uint64_t run_on_all = 0;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *device = json_array_get(devices, i);
        const json_t *account = json_object_get(load->devices, text_at(device, "name"));
        const double load_peak = number_at(account, "peak_bytes");
        const demand own = {at_least(load_peak, device, "least_run_limit_bytes"),
                            (uint64_t)number_at(account, "limit_bytes")};
        TRY(report_add(device,
                       json_pack("{sI sI so}", "peak_bytes",
                                 (json_int_t)at_least(load_peak, device, "run_peak_bytes"),
                                 "least_limit_bytes", (json_int_t)own.needed_bytes, "limit_bytes",
                                 measured_value(own.limit_bytes)),
                       error));
        run_on_all += (uint64_t)number_at(device, "least_run_limit_bytes");
        *out_least_bytes = (uint64_t)fmax((double)*out_least_bytes, load_peak);
        *out_decisive = i == 0 || !is_met(own) ? own : *out_decisive;
    }
    const demand model = {run_on_all > load->total.peak_bytes ? run_on_all : load->total.peak_bytes,
                          load->model_limit_bytes};
    const bool is_lower =
        !out_decisive->limit_bytes || model.limit_bytes < out_decisive->limit_bytes;
    if (model.limit_bytes && (is_met(model) == is_met(*out_decisive) ? is_lower : !is_met(model))) {
        *out_decisive = model;
    }
    return EBB_OK;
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

/* Adds all but the verdict to the report. */
static ebb_status load_and_plan(job *work, demand *out_decisive, ebb_error *error) {
    TRY(job_read_inputs(work, error));
    loaded load = {ledger_usage(work->runtime), json_object(), 0};
    ebb_runtime_visit_memory(work->runtime, read_account, &load);
    ebb_status status = forecast_add_largest(work, work->report, error);
    uint64_t least = (uint64_t)number_at(work->report, "least_run_limit_bytes");
    if (status == EBB_OK) {
        status = weigh_limits(json_object_get(work->report, "devices"), &load, &least, out_decisive,
                              error);
    }
    json_decref(load.devices);
    TRY(status);
    const uint64_t load_peak = load.total.peak_bytes;
    return report_add(
        work->report,
        json_pack("{sI sI sI}", "load_peak_bytes", (json_int_t)load_peak, "peak_bytes",
                  (json_int_t)at_least((double)load_peak, work->report, "run_peak_bytes"),
                  "least_limit_bytes", (json_int_t)least),
        error);
}

static ebb_status execute(job *work, ebb_error *error) {
    demand decisive = {0};
    const ebb_status status = load_and_plan(work, &decisive, error);
    const bool refused = status == EBB_ERROR_MEMORY && error->limit_bytes;
    if (refused) {
        /* There is not even room to make the plan, whose figures say how much more it takes. */
        const uint64_t limit = error->limit_bytes;
        TRY(job_finish(work, error));
        json_object_clear(work->report);
        *work = (job){.line = work->line, .report = work->report, .lifts_limits = true};
        TRY(load_and_plan(work, &decisive, error));
        decisive = (demand){(uint64_t)number_at(work->report, "least_limit_bytes"), limit};
    } else {
        TRY(status);
    }
    const bool fits = !refused && is_met(decisive);
    TRY(report_add(
        work->report,
        json_pack("{so sb}", "limit_bytes", measured_value(decisive.limit_bytes), "fits", fits),
        error));
    work->has_results = true;
    if (fits || is_default_limit(decisive.limit_bytes)) {
        return EBB_OK;
    }
    return FAIL(error, EBB_ERROR_MEMORY, "the request needs %s, which is over the limit of %s",
                bytes_phrase(decisive.needed_bytes).text, bytes_phrase(decisive.limit_bytes).text);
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

static void print_regions(const json_t *regions) {
    print_blank_line();
    print_line("Regions that run in tiles:");
    print_line("  %11s  %6s  %4s  %5s  %s", "memory", "tiles", "axis", "nodes", "from and to");
    for (size_t i = 0; i < json_array_size(regions); i++) {
        const json_t *region = json_array_get(regions, i);
        print_line("  %11s  %6.0f  %4.0f  %5.0f  %s, %s", bytes_at(region, "bytes").text,
                   number_at(region, "tiles"), number_at(region, "axis"),
                   number_at(region, "nodes"),
                   node_phrase(json_object_get(region, "first_node")).text,
                   node_phrase(json_object_get(region, "last_node")).text);
    }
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
    const json_t *devices = json_object_get(report, "devices");
    for (size_t i = 0; json_array_size(devices) > 1 && i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        print_line("on %-11s %s%s, under a limit of %s or more", text_at(device, "name"), bound,
                   bytes_at(device, "peak_bytes").text, bytes_at(device, "least_limit_bytes").text);
    }
    print_line("least limit    %s%s (--memory-limit %.0f)", bound,
               bytes_at(report, "least_limit_bytes").text, number_at(report, "least_limit_bytes"));
    if (number_at(report, "limit_bytes") > 0) {
        print_line("limit          %s: %s", bytes_at(report, "limit_bytes").text,
                   verdict_text(report));
    }
    if (!exact) {
        print_line("known up to    %s, where shapes begin to depend on data",
                   node_phrase(json_object_get(report, "unknown_from_node")).text);
    }
    if (json_array_size(json_object_get(report, "tiled_regions"))) {
        print_regions(json_object_get(report, "tiled_regions"));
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

/* ebb bench */
#include <stdlib.h>

#include "tools/ebb/command.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/settings.h"

enum { DEFAULT_RUNS = 20, DEFAULT_WARMUP = 2, MOST_RUNS = 10000000, NODES_SHOWN = 20 };
enum { RUNS, WARMUP, PROFILE };

static const flag flags[] = {
    [RUNS] = {"--runs", "N", "runs to time (default 20)", .least = 1, .most = MOST_RUNS},
    [WARMUP] = {"--warmup", "N", "untimed runs between the first and those (default 2)",
                .most = MOST_RUNS},
    [PROFILE] = {"--profile", .help = "add the time of each node and op, from as many runs again"},
};

static const flag_group timing_flags = {"Timing", flags, COUNT_OF(flags)};

/* `times` may be NULL. */
static ebb_status repeat(job *work, size_t runs, const ebb_run_options *options, double *times,
                         ebb_error *error) {
    for (size_t i = 0; i < runs; i++) {
        double unused = 0;
        TRY(job_run(work, options, times ? &times[i] : &unused, error));
    }
    return EBB_OK;
}

static int compare_times(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

/* Interpolates between the two nearest of the sorted times. */
static double quantile(const double *times, size_t count, double fraction) {
    const double position = fraction * (double)(count - 1);
    const size_t below = (size_t)position;
    const size_t above = below + 1 < count ? below + 1 : below;
    return times[below] + (position - (double)below) * (times[above] - times[below]);
}

static ebb_status report_times(job *work, size_t runs, ebb_error *error) {
    double *times = calloc(runs, sizeof *times);
    if (!times) {
        return OUT_OF_MEMORY(error);
    }
    ebb_status status = repeat(work, runs, NULL, times, error);
    if (status == EBB_OK) {
        qsort(times, runs, sizeof *times, compare_times);
        status = report_add(work->report,
                            json_pack("{sI sf sf sf}", "runs", (json_int_t)runs, "min_ms", times[0],
                                      "median_ms", quantile(times, runs, 0.5), "p90_ms",
                                      quantile(times, runs, 0.9)),
                            error);
    }
    free(times);
    return status;
}

static void count_step(void *user, size_t node, uint64_t nanoseconds) {
    uint64_t *totals = user;
    totals[node] += nanoseconds;
}

/* The nodes and the ops, slowest first, each with its mean time in a run. Borrows `nodes`. */
static json_t *describe_profile(const json_t *nodes, const uint64_t *totals, size_t runs) {
    json_t *timed = json_array();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *ms = json_real((double)totals[i] / 1e6 / (double)runs);
        timed = with_item(timed, with_member(json_incref(json_array_get(nodes, i)), "ms", ms));
    }
    json_t *ops = sorted_by(describe_ops(timed), "ms");
    return json_pack("{s{so so}}", "profile", "nodes", sorted_by(timed, "ms"), "ops", ops);
}

/* Timing each step slows a run, so these runs are not the ones behind the median. */
static ebb_status report_profile(job *work, size_t runs, ebb_error *error) {
    json_t *nodes = describe_nodes(work->model);
    uint64_t *totals = calloc(json_array_size(nodes) + 1, sizeof *totals);
    const ebb_run_options options = {sizeof options, .on_step = count_step, .user = totals};
    ebb_status status =
        nodes && totals ? repeat(work, runs, &options, NULL, error) : OUT_OF_MEMORY(error);
    if (status == EBB_OK) {
        status = report_add(work->report, describe_profile(nodes, totals, runs), error);
    }
    free(totals);
    json_decref(nodes);
    return status;
}

static void record_step(void *user, size_t node, uint64_t nanoseconds) {
    trace_step(user, 0, node, nanoseconds);
}

static ebb_status execute(job *work, ebb_error *error) {
    const size_t runs = (size_t)flag_number(work->line, &flags[RUNS], DEFAULT_RUNS);
    const size_t warmup = (size_t)flag_number(work->line, &flags[WARMUP], DEFAULT_WARMUP);
    double first_ms = 0;
    TRY(job_prepare_to_run(work, error));
    TRY(job_run(work, NULL, &first_ms, error));
    TRY(report_add(work->report, json_pack("{sf}", "first_ms", first_ms), error));
    TRY(repeat(work, warmup, NULL, NULL, error));
    TRY(report_times(work, runs, error));
    const ebb_run_options traced = {sizeof traced, .on_step = record_step, .user = work->trace};
    TRY(repeat(work, work->trace ? runs : 0, &traced, NULL, error));
    return flag_given(work->line, &flags[PROFILE]) ? report_profile(work, runs, error) : EBB_OK;
}

/* A table of nodes, which ends with their names, or of ops, which ends with their counts. */
static void print_times(const json_t *rows, size_t most, const char *last_heading) {
    double total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        total += number_at(json_array_get(rows, i), "ms");
    }
    const int width = column_width(rows, "op");
    print_blank_line();
    print_line("%10s  %6s  %-8s  %-*s  %s", "ms", "share", "backend", width, "op", last_heading);
    for (size_t i = 0; i < json_array_size(rows) && i < most; i++) {
        const json_t *row = json_array_get(rows, i);
        const double ms = number_at(row, "ms");
        phrase last = {0};
        if (json_object_get(row, "count")) {
            phrase_add(&last, "%.0f", number_at(row, "count"));
        } else {
            phrase_add(&last, "%s", text_at(row, "name"));
        }
        print_line("%10.3f  %5.1f%%  %-8s  %-*s  %s", ms, total > 0 ? 100 * ms / total : 0,
                   backend_text(row), width, text_at(row, "op"), last.text);
    }
    if (json_array_size(rows) > most) {
        print_line("%10s  and %zu more, which --json lists", "...", json_array_size(rows) - most);
    }
}

static void print(const job *work) {
    const json_t *report = work->report;
    print_placement(report);
    print_line("load           %.1f ms", number_at(report, "load_ms"));
    print_line("first run      %.3f ms", number_at(report, "first_ms"));
    print_line("median         %.3f ms over %.0f runs (min %.3f, p90 %.3f)",
               number_at(report, "median_ms"), number_at(report, "runs"),
               number_at(report, "min_ms"), number_at(report, "p90_ms"));
    print_memory(report);
    const json_t *profile = json_object_get(report, "profile");
    if (profile) {
        print_times(json_object_get(profile, "ops"), SIZE_MAX, "nodes");
        print_times(json_object_get(profile, "nodes"), NODES_SHOWN, "node");
    }
}

const command bench_command = {
    .name = "bench",
    .operand = "MODEL",
    .summary = "Time a model's load, its first run and its later runs",
    .groups = {&input_flags, &timing_flags, &trace_flags, &settings_flags},
    .execute = execute,
    .print = print,
};

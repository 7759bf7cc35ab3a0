/* ebb conform */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/ebb/cases.h"
#include "tools/ebb/command.h"
#include "tools/ebb/conform/plugin_check.h"
#include "tools/ebb/conform/verdicts.h"
#include "tools/ebb/settings.h"

enum { RELATIVE, ABSOLUTE };

static const flag flags[] = {
    [RELATIVE] = {"--rtol", "X",
                  .help = "the relative error allowed (default: data.json's, or 1e-3)"},
    [ABSOLUTE] = {"--atol", "X",
                  .help = "the absolute error allowed (default: data.json's, or 1e-6)"},
};

static const flag_group tolerance_flags = {"Tolerances", flags, COUNT_OF(flags)};

static ebb_status parse_tolerance(const command_line *line, const flag *which, double *out_part,
                                  ebb_error *error) {
    const char *text = flag_text(line, which);
    char *end = NULL;
    *out_part = text ? strtod(text, &end) : UNSET_TOLERANCE;
    if (text && (*end || !isfinite(*out_part) || *out_part < 0)) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "%s takes a number from 0 up, not '%s'", which->name,
                    text);
    }
    return EBB_OK;
}

/* Adds a check's record to the report's "cases", and counts it. */
static ebb_status report_outcome(json_t *report, json_t *record, ebb_status outcome,
                                 const char *reason, ebb_error *error) {
    const char *result = outcome == EBB_OK                  ? "passed"
                         : outcome == EBB_ERROR_UNSUPPORTED ? "unsupported"
                                                            : "failed";
    record = with_member(record, "result", json_string(result));
    record = with_member(record, "reason", text_value(outcome == EBB_OK ? NULL : reason));
    if (json_array_append_new(json_object_get(report, "cases"), record) != 0) {
        return OUT_OF_MEMORY(error);
    }
    json_t *count = json_object_get(report, result);
    json_integer_set(count, json_integer_value(count) + 1);
    return EBB_OK;
}

static ebb_status check_cases(job *work, const json_t *paths, tolerance asked, ebb_error *error) {
    TRY(report_add(work->report,
                   json_pack("{si si si s[]}", "passed", 0, "failed", 0, "unsupported", 0, "cases"),
                   error));
    TRY(job_start_runtime(work, error));
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *folder = json_string_value(json_array_get(paths, i));
        if (settings_are_verbose(work->line)) {
            print_message("info", "checking %s", folder);
        }
        json_t *record = json_pack("{so}", "path", text_value(folder));
        ebb_error fault = {0};
        const ebb_status outcome = case_check(work->runtime, folder, asked, record, &fault);
        TRY(report_outcome(work->report, record, outcome, fault.message, error));
    }
    return EBB_OK;
}

static ebb_status find_and_check(job *work, json_t *paths, ebb_error *error) {
    const command_line *line = work->line;
    const bool of_plugin = plugin_check_is_asked(line);
    if (!of_plugin && !line->operand) {
        return FAIL(error, EBB_ERROR_ARGUMENT,
                    "DIR... is missing: ebb conform DIR... [FLAGS], or ebb conform --plugin FILE");
    }
    tolerance asked = {0};
    TRY(parse_tolerance(line, &flags[RELATIVE], &asked.relative, error));
    TRY(parse_tolerance(line, &flags[ABSOLUTE], &asked.absolute, error));
    for (size_t i = 0; i < line->operand_count; i++) {
        TRY(cases_find(line->operands[i], paths, error));
    }
    return of_plugin ? plugin_check(work, paths, asked, error)
                     : check_cases(work, paths, asked, error);
}

static ebb_status execute(job *work, ebb_error *error) {
    json_t *paths = json_array();
    const ebb_status status = paths ? find_and_check(work, paths, error) : OUT_OF_MEMORY(error);
    json_decref(paths);
    TRY(status);

    work->has_results = true;
    const double failed = number_at(work->report, "failed");
    return failed > 0
               ? FAIL(error, ERROR_CHECK, "%.0f %s%s failed", failed,
                      plugin_check_is_asked(work->line) ? "check" : "case", failed > 1 ? "s" : "")
               : EBB_OK;
}

static void print_cases(const json_t *cases, const char *result) {
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *record = json_array_get(cases, i);
        if (strcmp(text_at(record, "result"), result) == 0) {
            print_line("%-11s  %s", result, text_at(record, "path"));
            print_line("%-11s  %s", "", text_at(record, "reason"));
        }
    }
}

static void print(const job *work) {
    const json_t *report = work->report;
    if (plugin_check_is_asked(work->line)) {
        verdicts_print(report);
        return;
    }
    print_cases(json_object_get(report, "cases"), "unsupported");
    print_cases(json_object_get(report, "cases"), "failed");
    print_line("%.0f passed, %.0f failed, %.0f unsupported", number_at(report, "passed"),
               number_at(report, "failed"), number_at(report, "unsupported"));
}

const command conform_command = {
    .name = "conform",
    .operand = "[DIR...]",
    .takes_many = true,
    .summary = "Check a plugin, or run test cases in ONNX's test-data layout",
    .groups = {&plugin_check_flags, &tolerance_flags, &settings_flags},
    .execute = execute,
    .print = print,
};

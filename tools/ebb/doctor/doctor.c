/* ebb doctor */
#include <ctype.h>
#include <math.h>

#include "tools/ebb/command.h"
#include "tools/ebb/doctor/cure.h"
#include "tools/ebb/doctor/examinations.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/settings.h"

enum { RUNS, INPUTS, PATIENCE };
enum { DEFAULT_RUNS = 100, DEFAULT_PATIENCE_SECONDS = 60, REFERENCE_SECONDS = 20 };

static const flag flags[] = {
    [RUNS] = {"--runs", "N", "requests in which to look for growth (default 100)", .least = 8,
              .most = INT32_MAX},
    [INPUTS] = {"--inputs", "DIR",
                .help = "a request for each file, or each folder of files named after the inputs"},
    [PATIENCE] = {"--patience", "SECONDS",
                  "a load or a step that takes longer is a hang (default 60)", .least = 1,
                  .most = INT32_MAX},
};

static const flag_group doctor_flags = {"Workload", flags, COUNT_OF(flags)};

static const char *const kind_names[] = {
    [GROWTH] = "growth",   [SPIKE] = "spike", [DIFFERENCE] = "difference",
    [FAILURE] = "failure", [CRASH] = "crash", [HANG] = "hang",
};

static json_t *known_text(const char *text) {
    return text_value(text && *text ? text : NULL);
}

static json_t *describe_figures(const symptom *found) {
    json_t *figures = json_object();
    for (size_t i = 0; i < MOST_FIGURES && found->figures[i].name; i++) {
        const double value = found->figures[i].value;
        const bool whole = value == trunc(value) && fabs(value) < (double)INT64_MAX;
        figures = with_member(figures, found->figures[i].name,
                              whole ? json_integer((json_int_t)value) : number_value(value));
    }
    return figures;
}

static json_t *describe_sentence(const diagnosis *found) {
    const suspect *blamed = &found->symptom.suspect;
    phrase request = {0};
    phrase where = {0};
    if (*found->symptom.request.text) {
        phrase_add(&request, "with %s, ", found->symptom.request.text);
    }
    if (*blamed->op.text) {
        phrase_add(&where, ", at the node '%.200s' (%s)", blamed->node.text, blamed->op.text);
    }
    if (*blamed->backend.text) {
        phrase_add(&where, ", on the backend %s", blamed->backend.text);
    }
    if (found->pass) {
        phrase_add(&where, ", after the pass %s", found->pass);
    }
    char sentence[3 * sizeof(phrase)];
    snprintf(sentence, sizeof sentence, "%s%s%s.", request.text, found->symptom.what.text,
             where.text);
    sentence[0] = (char)toupper((unsigned char)sentence[0]);
    return text_value(sentence);
}

static ebb_status add_finding(job *work, const diagnosis *found, ebb_error *error) {
    const suspect *blamed = &found->symptom.suspect;
    json_t *finding =
        json_pack("{ss so so so so so so so so}", "kind", kind_names[found->symptom.kind],
                  "backend", known_text(blamed->backend.text), "pass", known_text(found->pass),
                  "node", text_value(*blamed->op.text ? blamed->node.text : NULL), "op",
                  known_text(blamed->op.text), "request", known_text(found->symptom.request.text),
                  "figures", describe_figures(&found->symptom), "sentence",
                  describe_sentence(found), "flag", known_text(found->flags.text));
    return json_array_append_new(json_object_get(work->report, "findings"), finding) == 0
               ? EBB_OK
               : OUT_OF_MEMORY(error);
}

/* A failure is the user's own error, and no finding, if no backend or pass can be behind it. */
static ebb_status pass_on_error(const study *shared, examination *examine, const outcome *seen,
                                ebb_error *error) {
    if (seen->symptom.kind != FAILURE || seen->status == EBB_ERROR_BACKEND) {
        return EBB_OK;
    }
    const bool may_be_cured = seen->status == EBB_ERROR_MODEL || seen->status == EBB_ERROR_INPUT ||
                              seen->status == EBB_ERROR_UNSUPPORTED ||
                              seen->status == EBB_ERROR_MEMORY;
    outcome plainest = *seen;
    if (may_be_cured) {
        TRY(trial_run(shared, &(trial){examine, {PLAINEST_FLAGS}, .confirming = true}, &plainest,
                      error));
    }
    if (plainest.symptom.kind != FAILURE) {
        return EBB_OK;
    }
    *error = seen->error;
    if (*seen->symptom.request.text) {
        error_prefix(error, "with %s", seen->symptom.request.text);
    }
    return seen->status;
}

/* A workload that ref cannot run, such as one over the limit, is still examined in other ways. */
static ebb_status prepare_reference(job *work, study *shared, bool *out_ready, ebb_error *error) {
    shared->reference = tmpfile();
    if (!shared->reference) {
        return FAIL(error, ERROR_OUTPUT, "cannot create a temporary file: %s", errno_phrase().text);
    }
    outcome seen;
    const trial plan = {record_reference, {PLAINEST_FLAGS}, .enough_seconds = REFERENCE_SECONDS};
    TRY(trial_run(shared, &plan, &seen, error));
    shared->recorded = seen.done;
    *out_ready = seen.done > 0;
    if (seen.done == 0 || seen.done < seen.due) {
        print_message("warning", "%s are not compared: under %s, %s",
                      seen.done ? "larger requests" : "results", PLAINEST_FLAGS,
                      seen.symptom.kind == HEALTHY ? "they take too long" : seen.symptom.what.text);
    }
    return seen.symptom.kind == CRASH
               ? add_finding(work, &(diagnosis){.symptom = seen.symptom}, error)
               : EBB_OK;
}

/* Quickest first, since a fatal symptom ends the visit. */
static const struct {
    symptom_kind kind;
    const char *progress;
    examination *examine;
    ebb_status (*prepare)(job *work, study *shared, bool *out_ready, ebb_error *error);
} checks[] = {
    {SPIKE, "looking for a spike in the largest request", examine_spike, NULL},
    {DIFFERENCE, "comparing results with ref", examine_difference, prepare_reference},
    {GROWTH, "looking for growth", examine_growth, NULL},
};

/* A tiled region hides its nodes' results, pools their workspace, and runs them out of turn. So the
 * node is named by a whole run, if that has the symptom too. Growth and errors name their own. */
static ebb_status find_node_without_tiles(const study *shared, examination *examine, outcome *seen,
                                          ebb_error *error) {
    const symptom_kind kind = seen->symptom.kind;
    if (kind == GROWTH || kind == FAILURE) {
        return EBB_OK;
    }
    outcome whole;
    TRY(trial_run(shared, &(trial){examine, .flags = {"--disable-pass tile"}}, &whole, error));
    if (whole.symptom.kind == kind) {
        seen->symptom = whole.symptom;
    } else {
        seen->symptom.suspect = (suspect){0};
    }
    return EBB_OK;
}

static ebb_status run_checks(job *work, study *shared, ebb_error *error) {
    bool is_tiled = false;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        print_message("doctor", "%s", checks[i].progress);
        bool ready = true;
        TRY(checks[i].prepare ? checks[i].prepare(work, shared, &ready, error) : EBB_OK);
        if (!ready) {
            continue;
        }
        outcome seen;
        TRY(trial_run(shared, &(trial){checks[i].examine, .loud = i == 0}, &seen, error));
        TRY(pass_on_error(shared, checks[i].examine, &seen, error));
        is_tiled |= seen.saw_tiles;
        if (seen.symptom.kind != HEALTHY) {
            print_message("doctor", "  %s", seen.symptom.what.text);
            TRY(is_tiled ? find_node_without_tiles(shared, checks[i].examine, &seen, error)
                         : EBB_OK);
            diagnosis found;
            TRY(diagnose(shared, checks[i].examine, &seen, &found, error));
            TRY(add_finding(work, &found, error));
        }
        if (is_fatal(seen.symptom.kind)) {
            break;
        }
        const char *all_clear = seen.symptom.kind == HEALTHY ? seen.symptom.what.text : NULL;
        TRY(report_add(json_object_get(work->report, "checked"),
                       json_pack("{s{so so}}", kind_names[checks[i].kind], "figures",
                                 describe_figures(&seen.symptom), "all_clear",
                                 text_value(all_clear)),
                       error));
    }
    return EBB_OK;
}

static ebb_status execute(job *work, ebb_error *error) {
    TRY(report_add(work->report, json_pack("{s[] s{}}", "findings", "checked"), error));
    study shared = {
        .line = work->line,
        .patience_seconds = flag_number(work->line, &flags[PATIENCE], DEFAULT_PATIENCE_SECONDS),
    };
    const char *folder = flag_text(work->line, &flags[INPUTS]);
    ebb_status status = folder ? folder_list(folder, &shared.folder, error) : EBB_OK;
    if (status == EBB_OK) {
        const int64_t listed = (int64_t)json_array_size(shared.folder);
        shared.runs = (uint64_t)flag_number(work->line, &flags[RUNS],
                                            listed > DEFAULT_RUNS ? listed : DEFAULT_RUNS);
        status = run_checks(work, &shared, error);
    }
    if (shared.reference) {
        fclose(shared.reference);
    }
    json_decref(shared.folder);
    TRY(status);
    work->has_results = true;
    const size_t count = json_array_size(json_object_get(work->report, "findings"));
    return count ? FAIL(error, EBB_ERROR_BACKEND, "the doctor has %zu finding%s", count,
                        count == 1 ? "" : "s")
                 : EBB_OK;
}

static void print(const job *work) {
    const json_t *findings = json_object_get(work->report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *cure = text_at(finding, "flag");
        print_line("%-14s %s", text_at(finding, "kind"), text_at(finding, "sentence"));
        print_line("%-14s %s", "  avoid it by", *cure ? cure : "none of the flags that were tried");
    }
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const char *kind = kind_names[checks[i].kind];
        const json_t *check = json_object_get(json_object_get(work->report, "checked"), kind);
        if (!check || *text_at(check, "all_clear")) {
            print_line("%-14s %s", kind, check ? text_at(check, "all_clear") : "not checked");
        }
    }
    print_line("findings       %zu", json_array_size(findings));
}

const command doctor_command = {
    .name = "doctor",
    .operand = "MODEL",
    .summary = "Find the backend, pass or node behind growth, a spike or a wrong result",
    .groups = {&doctor_flags, &input_flags, &settings_flags},
    .execute = execute,
    .print = print,
};

#include "tools/ebb/conform/verdicts.h"

#include <inttypes.h>
#include <string.h>

/* What all the kernels of one op did, in any check. */
typedef struct coverage {
    size_t kernels, idle_kernels;
    bool is_custom;
    const check *failed_in;
    uint64_t workspace_bytes, used_workspace_bytes;
} coverage;

static coverage coverage_of(const board *all, const char *op) {
    coverage sum = {0};
    for (const kernel_record *kernel = all->kernels; kernel < all->kernels + all->kernel_count;
         kernel++) {
        if (strcmp(kernel->op.text, op) != 0) {
            continue;
        }
        sum.kernels++;
        sum.idle_kernels += !kernel->is_proven;
        sum.failed_in = kernel->failed ? kernel->failed : sum.failed_in;
        sum.is_custom = kernel->is_custom;
        if (kernel->workspace_bytes > sum.workspace_bytes) {
            sum.workspace_bytes = kernel->workspace_bytes;
            sum.used_workspace_bytes = kernel->used_workspace_bytes;
        }
    }
    return sum;
}

/* Empty if it was checked. An op with no check of its own stands or falls with those that ran it.
 */
static phrase why_unchecked(const check *done, coverage ran) {
    phrase words = {0};
    if (done->kind == CHECK_CASE && !done->involves_plugin) {
        phrase_add(&words, "the plugin takes none of its nodes");
    } else if (ran.failed_in && done->taken == 0) {
        phrase_add(&words, "it ran in %s, which failed", ran.failed_in->name);
    } else if (ran.idle_kernels == 0) {
        return words;
    } else if (ran.idle_kernels < ran.kernels) {
        phrase_add(&words, "no case ran %zu of its %zu kernels", ran.idle_kernels, ran.kernels);
    } else if (done->offered == 0) {
        phrase_add(&words, "there is no recipe for it, and no case ran it");
    } else {
        phrase_add(&words, "it ran none of the %" PRIu32 " cases that it was offered",
                   done->offered);
    }
    return words;
}

static json_t *optional_text(const char *text) {
    return text_value(*text ? text : NULL);
}

static json_t *describe_check(const check *done, coverage ran, const char *unchecked) {
    static const char *const kinds[] = {[CHECK_OP] = "op", [CHECK_CASE] = "case"};
    const char *kind = done->kind < COUNT_OF(kinds) ? kinds[done->kind] : NULL;
    const char *result = done->broken ? "failed" : *unchecked ? "unchecked" : "passed";
    json_t *record = json_pack("{ss so ss si so so}", "kind", kind ? kind : "plugin", "name",
                               text_value(done->name), "result", result, "cases", (int)done->taken,
                               "rule", text_value(rule_name(done->broken)), "reason",
                               optional_text(done->broken ? done->reason.message : unchecked));
    if (done->broken) {
        record = with_member(record, "case", optional_text(done->specimen.text));
        record = with_member(record, "variation", optional_text(done->variation.text));
        record = with_member(record, "step", optional_text(done->step.text));
    }
    if (done->kind == CHECK_OP) {
        record =
            with_member(record, "workspace_bytes", json_integer((json_int_t)ran.workspace_bytes));
        record = with_member(record, "used_workspace_bytes",
                             json_integer((json_int_t)ran.used_workspace_bytes));
    }
    return record;
}

ebb_status verdicts_report(board *all, json_t *report, ebb_error *error) {
    json_t *records = json_array();
    int failed = 0, unchecked = 0;
    bool ran_a_kernel = false;
    for (size_t i = 0; i < all->kernel_count; i++) {
        ran_a_kernel |= all->kernels[i].latest != NULL;
    }
    for (check *done = all->checks; done < all->checks + all->check_count; done++) {
        const coverage ran = done->kind == CHECK_OP ? coverage_of(all, done->name) : (coverage){0};
        if (ran.is_custom && ran.idle_kernels == ran.kernels && !ran.failed_in) {
            check_break(done, RULE_CASES,
                        "no case runs this op of the plugin's own; give folders with cases for it");
        }
        const phrase why = why_unchecked(done, ran);
        if (!ran_a_kernel && done->kind == CHECK_OP) {
            check_break(done, RULE_CASES, "%s; no kernel at all has been checked", why.text);
        }
        failed += done->broken != NO_RULE;
        unchecked += !done->broken && *why.text;
        records = with_item(records, describe_check(done, ran, why.text));
    }
    return report_add(report,
                      json_pack("{so si si si so}", "plugin", optional_text(all->plugin_name.text),
                                "passed", (int)all->check_count - failed - unchecked, "failed",
                                failed, "unsupported", unchecked, "checks", records),
                      error);
}

static void print_failure(const json_t *record) {
    static const char *const details[] = {"case", "variation", "step"};
    print_line("%-9s  %s breaks the rule '%s'", "failed", text_at(record, "name"),
               text_at(record, "rule"));
    print_line("%-9s  %s", "", text_at(record, "reason"));
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        if (*text_at(record, details[i])) {
            print_line("%-9s  %s: %s", "", details[i], text_at(record, details[i]));
        }
    }
}

void verdicts_print(const json_t *report) {
    static const char *const results[] = {"passed", "unchecked", "failed"};
    const json_t *records = json_object_get(report, "checks");
    for (size_t kind = 0; kind < COUNT_OF(results); kind++) {
        for (size_t i = 0; i < json_array_size(records); i++) {
            const json_t *record = json_array_get(records, i);
            if (strcmp(text_at(record, "result"), results[kind]) != 0) {
                continue;
            }
            const char *reason = text_at(record, "reason");
            if (*text_at(record, "rule")) {
                print_failure(record);
            } else {
                print_line("%-9s  %s%s%s", results[kind], text_at(record, "name"),
                           *reason ? ": " : "", reason);
            }
        }
    }
    print_line("%.0f passed, %.0f failed, %.0f unchecked", number_at(report, "passed"),
               number_at(report, "failed"), number_at(report, "unsupported"));
}

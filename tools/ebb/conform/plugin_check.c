#include "tools/ebb/conform/plugin_check.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/ebb/conform/supervisor.h"
#include "tools/ebb/conform/verdicts.h"

enum { PLUGIN, OP, SEED, PATIENCE };
enum { USUAL_PATIENCE_SECONDS = 60 };

static const flag flags[] = {
    [PLUGIN] = {"--plugin", "FILE", .help = "check this plugin; each DIR is a case for its ops"},
    [OP] = {"--op", "NAME", .help = "of its ops, check only this one (repeatable)"},
    [SEED] = {"--seed", "N", "for other random cases (default: 0)", .most = INT64_MAX},
    [PATIENCE] = {"--patience", "SECONDS", "how long one call may take (default: 60)", .least = 1,
                  .most = 1000000},
};

const flag_group plugin_check_flags = {"Checking a plugin", flags, COUNT_OF(flags)};

bool plugin_check_is_asked(const command_line *line) {
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flag_given(line, &flags[i])) {
            return true;
        }
    }
    return false;
}

typedef struct paths {
    char plugin[PATH_MAX + 2];
    char relay[2 * PATH_MAX];
} paths;

/* Without a '/' the loader would search its own folders. The relay lies with Ebb's own backends. */
static ebb_status find_paths(const command_line *line, paths *out_paths, ebb_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < line->count; i++) {
        count += line->given[i].flag == &flags[PLUGIN];
    }
    if (count != 1) {
        return FAIL(error, EBB_ERROR_ARGUMENT,
                    "name one plugin to check, with --plugin FILE; --set runtime.plugins=A,B loads "
                    "others without checking them");
    }
    const char *given = flag_text(line, &flags[PLUGIN]);
    if (strchr(given, ',')) {
        return FAIL(error, EBB_ERROR_ARGUMENT,
                    "the path '%s' has a comma, which separates the paths in runtime.plugins; "
                    "rename it",
                    given);
    }
    snprintf(out_paths->plugin, sizeof out_paths->plugin, "%s%s", strchr(given, '/') ? "" : "./",
             given);
    Dl_info library;
    char folder[PATH_MAX];
    if (!dladdr(ebb_version(), &library) || !realpath(library.dli_fname, folder)) {
        return FAIL(error, EBB_ERROR_UNAVAILABLE, "cannot find Ebb's own library");
    }
    *strrchr(folder, '/') = '\0';
    snprintf(out_paths->relay, sizeof out_paths->relay, "%s/ebb/conform_relay.so", folder);
    return EBB_OK;
}

static void add_op_once(board *all, const char *op) {
    for (size_t i = 0; i < all->check_count; i++) {
        if (all->checks[i].kind == CHECK_OP && strcmp(all->checks[i].name, op) == 0) {
            return;
        }
    }
    board_add(all, CHECK_OP, op);
}

static ebb_status add_named_op(board *all, const char *op, ebb_error *error) {
    suggestion best = {.typed = op};
    for (size_t i = 0; i < all->kernel_count; i++) {
        suggestion_offer(&best, all->kernels[i].op.text);
        if (strcmp(all->kernels[i].op.text, op) == 0) {
            add_op_once(all, op);
            return EBB_OK;
        }
    }
    return FAIL(error, EBB_ERROR_ARGUMENT, "--op: '%s' has no kernel for '%s'%s%s%s",
                all->plugin_name.text, op, best.name ? "; did you mean '" : "",
                best.name ? best.name : "", best.name ? "'?" : "");
}

static ebb_status add_checks(const inquiry *asked, const json_t *cases, ebb_error *error) {
    const command_line *line = asked->line;
    board *all = asked->board;
    board_add(all, CHECK_EXPORTS, "exports");
    for (size_t i = 0; i < line->count; i++) {
        if (line->given[i].flag == &flags[OP]) {
            TRY(add_named_op(all, line->given[i].value, error));
        }
    }
    for (size_t i = 0; !flag_given(line, &flags[OP]) && i < all->kernel_count; i++) {
        add_op_once(all, all->kernels[i].op.text);
    }
    for (size_t i = 0; i < json_array_size(cases); i++) {
        board_add(all, CHECK_CASE, json_string_value(json_array_get(cases, i)));
    }
    board_add(all, CHECK_FAILED_OPEN, "failed open");
    board_add(all, CHECK_UNLOAD, "load and unload");
    return EBB_OK;
}

static ebb_status perform(const inquiry *asked, const json_t *cases, json_t *report,
                          ebb_error *error) {
    board *all = asked->board;
    const check *opening = board_add(all, CHECK_OPEN, "open and close");
    TRY(supervise_checks(asked, error));
    if (opening->broken != RULE_CRASH && opening->broken != RULE_HANG) {
        TRY(add_checks(asked, cases, error));
        TRY(supervise_checks(asked, error));
    }
    return verdicts_report(all, report, error);
}

ebb_status plugin_check(job *work, const json_t *cases, tolerance allowed, ebb_error *error) {
    const command_line *line = work->line;
    paths files;
    TRY(find_paths(line, &files, error));
    const inquiry asked = {
        .line = line,
        .plugin = files.plugin,
        .relay = files.relay,
        .asked = allowed,
        .seed = (uint64_t)flag_number(line, &flags[SEED], 0),
        .patience_seconds = flag_number(line, &flags[PATIENCE], USUAL_PATIENCE_SECONDS),
        .board = board_create(json_array_size(cases)),
    };
    if (!asked.board) {
        return OUT_OF_MEMORY(error);
    }
    const ebb_status status = perform(&asked, cases, work->report, error);
    board_destroy(asked.board, json_array_size(cases));
    return status;
}

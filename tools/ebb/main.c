/* The ebb command: finds the command, parses its flags, shows its report and picks the exit code.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tools/ebb/command.h"
#include "tools/ebb/files.h"
#include "tools/ebb/html.h"

#define COMMAND_ADDRESS(name) &(name),
static const command *const commands[] = {COMMANDS(COMMAND_ADDRESS)};

enum { JSON, HELP };

static const flag flags[] = {
    [JSON] = {"--json", .help = "print the results as one JSON object"},
    [HELP] = {"--help", .help = "print this help", .short_name = "-h"},
};

static const flag_group general_flags = {"General", flags, COUNT_OF(flags)};

static int exit_code(ebb_status status) {
    static const int codes[] = {
        [EBB_ERROR_ARGUMENT] = 2,    [EBB_ERROR_SETTING] = 2,
        [EBB_ERROR_MODEL] = 3,       [EBB_ERROR_UNSUPPORTED] = 3,
        [EBB_ERROR_INPUT] = 3,       [EBB_ERROR_MEMORY] = 4,
        [EBB_ERROR_UNAVAILABLE] = 5, [EBB_ERROR_CANCELLED] = 128 + SIGINT,
    };
    if (status == EBB_OK) {
        return 0;
    }
    return status > 0 && (size_t)status < COUNT_OF(codes) && codes[status] ? codes[status] : 1;
}

static phrase usage_of(const command *chosen) {
    phrase usage = {0};
    phrase_add(&usage, "%s", chosen->name);
    if (chosen->operand) {
        phrase_add(&usage, " %s", chosen->operand);
    }
    return usage;
}

static void print_overview(void) {
    print_line("Usage: ebb COMMAND [FLAGS]");
    print_line(
        "Ebb runs ONNX and Paddle models in memory that can be capped, seen and given back.");
    print_blank_line();
    print_line("Commands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        print_line("  %-16s %s", usage_of(commands[i]).text, commands[i]->summary);
    }
    print_blank_line();
    print_line("'ebb COMMAND --help' lists a command's flags; 'ebb --version' gives the version.");
    print_line("Exit codes: 0 done, 1 a check or a write failed, 2 usage or settings, 3 bad or");
    print_line("unsupported model or input, 4 over the memory limit, 5 a backend is unavailable.");
}

static void show_report(const command *chosen, const job *work) {
    if (flag_given(work->line, &flags[JSON])) {
        json_dumpf(work->report, stdout,
                   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
        print_blank_line();
    } else {
        chosen->print(work);
    }
}

static ebb_status write_page(const command *chosen, const job *work, ebb_error *error) {
    FILE *page = NULL;
    TRY(file_create(job_page_path(work), &page, error));
    html_begin(page, chosen->name, work->line->operand);
    chosen->draw(page, work->report);
    html_end(page);
    return file_close(page, job_page_path(work), error);
}

static ebb_status perform(const command *chosen, job *work, ebb_error *error) {
    if (job_page_path(work)) {
        TRY(file_check_writable(job_page_path(work), error)); /* not after hours of soaking */
    }
    const ebb_status status = chosen->execute(work, error);
    TRY(job_finish(work, error));
    if (status == EBB_OK || work->has_results) {
        show_report(chosen, work);
        TRY(job_page_path(work) ? write_page(chosen, work, error) : EBB_OK);
    }
    return status;
}

static ebb_status execute(const command *chosen, const command_line *line, ebb_error *error) {
    if (chosen->operand && *chosen->operand != '[' && !line->operand) { /* else it is optional */
        return FAIL(error, EBB_ERROR_ARGUMENT, "%s is missing: ebb %s [FLAGS]", chosen->operand,
                    usage_of(chosen).text);
    }
    if (!chosen->operand && line->operand) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "unexpected argument '%s': ebb %s takes only flags",
                    line->operand, chosen->name);
    }
    if (!chosen->takes_many && line->operand_count > 1) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "unexpected argument '%s' after '%s'",
                    line->operands[1], line->operand);
    }
    job work = {.line = line, .report = json_object()};
    const ebb_status status = work.report ? perform(chosen, &work, error) : OUT_OF_MEMORY(error);
    json_decref(work.report);

    if (work.bytes_at_exit > 0) {
        if (status != EBB_OK) {
            print_message("error", "%s", error->message);
        }
        error_set(error, "%" PRIu64 " bytes were left in the ledger at exit", work.bytes_at_exit);
        return status == EBB_OK ? EBB_ERROR_BACKEND : status;
    }
    return status;
}

static ebb_status start(const command *chosen, char *const *words, ebb_error *error) {
    const flag_group *groups[MOST_FLAG_GROUPS + 2] = {0};
    size_t count = 0;
    for (; count < MOST_FLAG_GROUPS && chosen->groups[count]; count++) {
        groups[count] = chosen->groups[count];
    }
    groups[count] = &general_flags;

    command_line line;
    ebb_status status = command_line_parse(&line, groups, words, error);
    if (status == EBB_OK && flag_given(&line, &flags[HELP])) {
        print_line("Usage: ebb %s [FLAGS]", usage_of(chosen).text);
        print_line("%s.", chosen->summary);
        flags_print_help(groups);
    } else if (status == EBB_OK) {
        status = execute(chosen, &line, error);
    }
    command_line_release(&line);
    return status;
}

static ebb_status dispatch(char *const *words, ebb_error *error) {
    const char *name = words[0];
    if (!name) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "no command is given; 'ebb --help' lists them");
    }
    if (strcmp(name, flags[HELP].name) == 0 || strcmp(name, flags[HELP].short_name) == 0) {
        print_overview();
        return EBB_OK;
    }
    if (strcmp(name, "--version") == 0) {
        print_line("ebb %s", ebb_version());
        return EBB_OK;
    }
    suggestion best = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            return start(commands[i], words + 1, error);
        }
        suggestion_offer(&best, commands[i]->name);
    }
    suggestion_offer(&best, flags[HELP].name);
    suggestion_offer(&best, "--version");
    return FAIL(error, EBB_ERROR_ARGUMENT, "unknown command '%s'%s; did you mean '%s'?", name,
                *name == '-' ? " (flags follow the command)" : "", best.name);
}

int main(int count, char **words) {
    /* A closed pipe or a file size limit is then a failed write, reported like any other. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    text_use_utf8();

    ebb_error error = {0};
    ebb_status status = dispatch(words + (count > 0), &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EBB_OK) {
        status =
            FAIL(&error, ERROR_OUTPUT, "cannot write to standard output: %s", errno_phrase().text);
    }
    if (status != EBB_OK) {
        print_message("error", "%s", error.message);
    }
    return exit_code(status);
}

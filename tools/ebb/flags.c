#include "tools/ebb/flags.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_named(const flag *row, const char *name) {
    return strcmp(row->name, name) == 0 || (row->short_name && strcmp(row->short_name, name) == 0);
}

static ebb_status find_flag(const flag_group *const *groups, const char *name,
                            const flag **out_flag, ebb_error *error) {
    suggestion best = {.typed = name};
    for (; *groups; groups++) {
        for (size_t i = 0; i < (*groups)->count; i++) {
            const flag *row = &(*groups)->flags[i];
            if (is_named(row, name)) {
                *out_flag = row;
                return EBB_OK;
            }
            suggestion_offer(&best, row->name);
        }
    }
    return FAIL(error, EBB_ERROR_ARGUMENT, "unknown flag '%s'; did you mean '%s'?", name,
                best.name);
}

static ebb_status parse_number(given_flag *given, ebb_error *error) {
    const flag *row = given->flag;
    const char *cursor = given->value;
    if (!scan_number(&cursor, &given->number) || *cursor || given->number < row->least ||
        given->number > row->most) {
        return FAIL(error, EBB_ERROR_ARGUMENT,
                    "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", row->name,
                    row->least, row->most, given->value);
    }
    return EBB_OK;
}

/* Parses the flag at `*words`, and moves on to its value if that is a word of its own. */
static ebb_status parse_flag(const flag_group *const *groups, char *const **words,
                             given_flag *given, ebb_error *error) {
    const char *word = **words;
    const size_t length = strcspn(word, "=");
    phrase name = {0};
    phrase_add(&name, "%.*s", (int)length, word);
    TRY(find_flag(groups, name.text, &given->flag, error));

    const flag *row = given->flag;
    const bool attached = word[length] == '=';
    const char *next = (*words)[1];
    if (!row->value_name) {
        given->value = row->implied;
        return attached ? FAIL(error, EBB_ERROR_ARGUMENT, "%s takes no value", row->name) : EBB_OK;
    }
    if (attached) {
        given->value = word + length + 1;
    } else if (next && strncmp(next, "--", 2) != 0) {
        given->value = *++*words;
    }
    if (!given->value || !*given->value) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "%s needs a value: %s %s", name.text, name.text,
                    row->value_name);
    }
    return row->most ? parse_number(given, error) : EBB_OK;
}

ebb_status command_line_parse(command_line *line, const flag_group *const *groups,
                              char *const *words, ebb_error *error) {
    size_t word_count = 0;
    while (words[word_count]) {
        word_count++;
    }
    *line = (command_line){.operands = calloc(word_count + 1, sizeof *line->operands),
                           .given = calloc(word_count + 1, sizeof *line->given)};
    if (!line->operands || !line->given) {
        return OUT_OF_MEMORY(error);
    }
    for (bool flags_ended = false; *words; words++) {
        if (!flags_ended && strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && **words == '-') {
            TRY(parse_flag(groups, &words, &line->given[line->count], error));
            line->count++;
        } else {
            line->operands[line->operand_count++] = *words;
        }
    }
    line->operand = line->operands[0];
    return EBB_OK;
}

void command_line_release(command_line *line) {
    free(line->operands);
    free(line->given);
}

static const given_flag *find_last(const command_line *line, const flag *wanted) {
    for (size_t i = line->count; i-- > 0;) {
        if (line->given[i].flag == wanted) {
            return &line->given[i];
        }
    }
    return NULL;
}

bool flag_given(const command_line *line, const flag *wanted) {
    return find_last(line, wanted) != NULL;
}

const char *flag_text(const command_line *line, const flag *wanted) {
    const given_flag *given = find_last(line, wanted);
    return given ? given->value : NULL;
}

int64_t flag_number(const command_line *line, const flag *wanted, int64_t otherwise) {
    const given_flag *given = find_last(line, wanted);
    return given ? given->number : otherwise;
}

/* An earlier group has a flag of that name, which the parser finds first. */
static bool is_hidden(const flag_group *const *groups, const flag *row) {
    const flag *found = NULL;
    return find_flag(groups, row->name, &found, &(ebb_error){0}) == EBB_OK && found != row;
}

void flags_print_help(const flag_group *const *all) {
    for (const flag_group *const *groups = all; *groups; groups++) {
        print_blank_line();
        print_line("%s:", (*groups)->title);
        for (size_t i = 0; i < (*groups)->count; i++) {
            const flag *row = &(*groups)->flags[i];
            if (is_hidden(all, row)) {
                continue;
            }
            phrase usage = {0};
            if (row->short_name) {
                phrase_add(&usage, "%s, ", row->short_name);
            }
            phrase_add(&usage, "%s %s", row->name, row->value_name ? row->value_name : "");
            print_line("  %-24s %s", usage.text, row->help);
        }
    }
}

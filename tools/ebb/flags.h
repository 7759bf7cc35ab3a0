/* The command line. Flags are rows of tables, which the parser and --help both read, and a command
 * asks for a flag's value by the address of its row. */
#ifndef EBB_TOOLS_FLAGS_H
#define EBB_TOOLS_FLAGS_H

#include "tools/ebb/failure.h"

/* How a flag changes the settings. */
typedef enum flag_effect {
    SETS_NOTHING,
    SETS_KEY,         /* `key` is the value */
    LISTS_NAMES,      /* `key` lists the values of all flags with that key */
    LISTS_PATH,       /* the same, for a value that must stay one item */
    SETS_ANY_KEY,     /* the value is KEY=VALUE */
    DISABLES_BACKEND, /* the value is the section in which `key` becomes "no" */
} flag_effect;

typedef struct flag {
    const char *name;
    const char *value_name; /* NULL if it takes no value */
    const char *help;
    const char *short_name;
    int64_t least, most; /* if `most` is set, the value is a whole number in this range */
    flag_effect effect;
    const char *key;
    const char *implied; /* the value of a flag that takes none */
} flag;

typedef struct flag_group {
    const char *title;
    const flag *flags;
    size_t count;
} flag_group;

typedef struct given_flag {
    const flag *flag;
    const char *value;
    int64_t number;
} given_flag;

/* Points into the words it was parsed from. */
typedef struct command_line {
    const char *operand;   /* the first word that is no flag, or NULL */
    const char **operands; /* all such words */
    size_t operand_count;
    given_flag *given; /* in the order typed */
    size_t count;
} command_line;

/* `groups` and `words` end with NULL. Release `line` whether or not this succeeds. */
EBB_MUST_CHECK ebb_status command_line_parse(command_line *line, const flag_group *const *groups,
                                             char *const *words, ebb_error *error);
void command_line_release(command_line *line);

/* Of a repeated flag, these see the last. */
bool flag_given(const command_line *line, const flag *wanted);
const char *flag_text(const command_line *line, const flag *wanted); /* NULL if not given */
int64_t flag_number(const command_line *line, const flag *wanted, int64_t otherwise);

void flags_print_help(const flag_group *const *all);

#endif

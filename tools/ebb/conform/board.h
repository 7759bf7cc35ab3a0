/* What is known of a plugin under test. The children that check it write here, in memory that they
 * share with the command, so a crash leaves its last state. */
#ifndef EBB_TOOLS_CONFORM_BOARD_H
#define EBB_TOOLS_CONFORM_BOARD_H

#include <stdatomic.h>

#include "tools/ebb/failure.h"

enum { MOST_KERNELS = 4096 };

/* docs/conformance.md says what each demands. */
typedef enum rule {
    NO_RULE,
    RULE_RESULTS,
    RULE_LAYOUTS,
    RULE_IN_PLACE,
    RULE_TILES,
    RULE_GUARDS,
    RULE_INPUTS,
    RULE_OUTPUTS,
    RULE_WORKSPACE,
    RULE_STATE,
    RULE_NO_ALLOCATION,
    RULE_CONCURRENCY,
    RULE_ALLOCATION_FAILURE,
    RULE_DEVICE,
    RULE_LEAKS,
    RULE_UNLOAD,
    RULE_EXPORTS,
    RULE_CASES,
    RULE_CRASH,
    RULE_HANG,
} rule;

const char *rule_name(rule which);

typedef enum check_kind {
    CHECK_OPEN, /* lists the kernels, and so comes first */
    CHECK_EXPORTS,
    CHECK_OP,
    CHECK_CASE,
    CHECK_FAILED_OPEN,
    CHECK_UNLOAD, /* runs what the others found to work, and so comes last */
} check_kind;

/* One line of the report. It ends at the first rule that is broken. */
typedef struct check {
    check_kind kind;
    const char *name; /* of the op, or the case's folder; it means the same in every process */
    _Atomic rule broken;
    ebb_error reason;

    /* What is going on, or was when it ended. Each may be empty. */
    phrase specimen, variation, step;
    rule at_stake; /* the one that a wrong result or a crash would break, if not the usual */

    bool involves_plugin;    /* a kernel ran, or was given a node whose outputs may all be empty */
    uint32_t offered, taken; /* cases */
    size_t sample_recipe, sample_number; /* the first that was taken */
} check;

typedef struct kernel_record {
    phrase op; /* "Conv", or with its domain, "ebb.FusedConv" */
    bool is_custom;
    const check *latest;                            /* in which it ran, or NULL */
    bool is_proven;                                 /* one such check has passed */
    const check *failed;                            /* one such check that has not */
    uint64_t workspace_bytes, used_workspace_bytes; /* in the step that was given the most */
} kernel_record;

typedef struct leftovers {
    uint64_t ledger_bytes, heap_bytes;
} leftovers;

typedef struct board {
    _Atomic uint64_t beats; /* rises as long as the child gets on */
    size_t current;         /* the check in progress */
    bool child_is_done;     /* it ended between two checks, as it meant to */
    ebb_status refusal;     /* why nothing can be checked, with `error` */
    ebb_error error;

    phrase plugin_name;
    leftovers left_by_open; /* which no later check is blamed for */
    size_t kernel_count;
    kernel_record kernels[MOST_KERNELS];
    size_t check_count;
    check checks[];
} board;

/* With room for a check of each kernel, each case, and the plugin as a whole. NULL if refused. */
board *board_create(size_t case_count);
void board_destroy(board *all, size_t case_count);
check *board_add(board *all, check_kind kind, const char *name);

static inline check *board_current(board *all) {
    return &all->checks[all->current];
}

/* Ends the current check, and credits or blames the kernels that ran in it. */
void board_advance(board *all);

/* Notes the rule as broken, unless one is already. Any thread may call it. Gives ERROR_CHECK. */
#define BREACH(failed, which, ...) (check_break((failed), (which), __VA_ARGS__), ERROR_CHECK)
void check_break(check *failed, rule which, const char *format, ...) EBB_PRINTF(3, 4);

#endif

/* A command is a file that defines one of these, and a row of COMMANDS. */
#ifndef EBB_TOOLS_COMMAND_H
#define EBB_TOOLS_COMMAND_H

#include <stdio.h>

#include "tools/ebb/job.h"

enum { MOST_FLAG_GROUPS = 4 };

typedef struct command {
    const char *name;
    const char *operand; /* what it requires besides flags, such as "MODEL", or NULL */
    bool takes_many;     /* of those */
    const char *summary;
    const flag_group *groups[MOST_FLAG_GROUPS]; /* besides --json and --help */
    /* Does the work and fills in the job's report. It writes nothing to standard output. */
    ebb_status (*execute)(job *work, ebb_error *error);
    /* Shows people the report, once the job has released the model and the runtime. */
    void (*print)(const job *work);
    /* Makes the body of its page, if it takes --report. */
    void (*draw)(FILE *page, const json_t *report);
} command;

/* In the order of --help. */
#define COMMANDS(ROW)                                                                              \
    ROW(run_command)                                                                               \
    ROW(bench_command)                                                                             \
    ROW(plan_command)                                                                              \
    ROW(soak_command)                                                                              \
    ROW(doctor_command)                                                                            \
    ROW(inspect_command)                                                                           \
    ROW(conform_command)                                                                           \
    ROW(plugins_command)                                                                           \
    ROW(passes_command)

#define DECLARE_COMMAND(name) extern const command name;
COMMANDS(DECLARE_COMMAND)

#endif

/* A trial is one examination of the workload, in a child process. A fresh process has no memory of
 * earlier trials, and takes a crash or a hang with it. The parent never starts a runtime, so it has
 * no threads when it forks. */
#ifndef EBB_TOOLS_DOCTOR_TRIAL_H
#define EBB_TOOLS_DOCTOR_TRIAL_H

#include <stdatomic.h>
#include <stdio.h>

#include "tools/ebb/doctor/requests.h"

enum { MOST_FIGURES = 5, MEBIBYTE = 1 << 20 };

typedef enum symptom_kind { HEALTHY, GROWTH, SPIKE, DIFFERENCE, FAILURE, CRASH, HANG } symptom_kind;

/* Each is empty if it is not known. */
typedef struct suspect {
    phrase backend, node, op;
} suspect;

typedef struct figure {
    const char *name; /* a literal, so that it means the same in the parent */
    double value;
} figure;

typedef struct symptom {
    symptom_kind kind;
    suspect suspect;
    phrase what;    /* "the ledger grows by 3.0 MiB in 100 runs", or "none in 100 runs" */
    phrase request; /* that showed it, if a single one did */
    figure figures[MOST_FIGURES];
} symptom;

/* The child writes this in shared memory as it goes, so a crash leaves its last state. */
typedef struct outcome {
    symptom symptom;
    phrase remedy;   /* flags that the examination thinks worth trying */
    phrase backends; /* from list_backends, with spaces between */
    ebb_status status;
    ebb_error error;
    bool finished;
    bool saw_tiles;
    suspect running;
    phrase request;
    const char *stage;          /* a literal, such as "while loading"; NULL amid the requests */
    _Atomic uint64_t steps;     /* rises as long as the child gets on */
    _Atomic uint64_t done, due; /* requests */
} outcome;

/* What all the trials share. */
typedef struct study {
    const command_line *line;
    json_t *folder; /* see requests.h */
    uint64_t runs;
    int64_t patience_seconds; /* with a child whose `steps` stand still */
    FILE *reference;          /* what record_reference wrote */
    uint64_t recorded;        /* the requests that are complete in it */
} study;

/* Whether the symptom kept the child from finishing its examination. */
static inline bool is_fatal(symptom_kind kind) {
    return kind >= FAILURE;
}

typedef struct patient patient;

/* It notes what it finds in the outcome. */
typedef ebb_status examination(patient *self, ebb_error *error);

typedef struct trial {
    examination *examine;
    phrase flags;           /* added to the user's, with spaces between the words */
    bool confirming;        /* that `flags` cure a symptom: only whether there is one matters */
    bool loud;              /* keep standard error, where each child would repeat the same notes */
    int64_t enough_seconds; /* if set, it ends healthy after that, once it has done a request */
} trial;

/* Fails only if there can be no child. One that fails, crashes or hangs gives that as its symptom.
 */
EBB_MUST_CHECK ebb_status trial_run(const study *shared, const trial *plan, outcome *out_outcome,
                                    ebb_error *error);

#endif

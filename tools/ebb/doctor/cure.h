/* Finds what causes a symptom, by repeating the examination with one thing changed at a time. */
#ifndef EBB_TOOLS_DOCTOR_CURE_H
#define EBB_TOOLS_DOCTOR_CURE_H

#include "tools/ebb/doctor/trial.h"

#define PLAINEST_FLAGS "--backends ref --no-passes"

typedef struct diagnosis {
    symptom symptom;
    const char *pass; /* or NULL */
    phrase flags;     /* under which a child saw no symptom; empty if there are none */
} diagnosis;

/* `seen` is what `examine` gave with the user's own flags. */
EBB_MUST_CHECK ebb_status diagnose(const study *shared, examination *examine, const outcome *seen,
                                   diagnosis *out_diagnosis, ebb_error *error);

#endif

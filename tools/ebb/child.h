/* A child process that does what may crash or hang. The parent must have no other threads. */
#ifndef EBB_TOOLS_CHILD_H
#define EBB_TOOLS_CHILD_H

#include <sys/types.h>

#include "tools/ebb/failure.h"

/* Time is counted in ticks, not read from a clock, so that being suspended is no hang. */
enum { TICKS_A_SECOND = 200 };

typedef enum child_state { RUNNING, ENDED, STALLED, STOPPED, LOST } child_state;

/* Set the first two. */
typedef struct child {
    const _Atomic uint64_t *beats; /* in shared memory; it rises as long as the child gets on */
    int64_t patience_seconds;
    pid_t id;
    child_state state;
    int wait_status;
    int64_t ticks, tick_of_latest_beat;
    uint64_t latest_beat;
} child;

/* True in the child, whose standard output goes to standard error. */
bool child_fork(child *self);
/* Waits for one tick, and says whether it still runs. One that has stalled is killed. */
bool child_tick(child *self);
void child_stop(child *self);
/* Fails if it could not be started or waited for. */
EBB_MUST_CHECK ebb_status child_check(const child *self, ebb_error *error);
/* Of one that has ENDED. */
phrase child_ending(const child *self);

#endif

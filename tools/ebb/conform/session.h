/* A runtime with the plugin under test first among its backends, and `ref` after it. */
#ifndef EBB_TOOLS_CONFORM_SESSION_H
#define EBB_TOOLS_CONFORM_SESSION_H

#include "tools/ebb/comparison.h"
#include "tools/ebb/conform/board.h"
#include "tools/ebb/flags.h"

/* What the user asked for. */
typedef struct inquiry {
    const command_line *line;
    const char *plugin, *relay; /* paths with a '/' */
    tolerance asked;
    uint64_t seed;
    int64_t patience_seconds; /* with a child whose `beats` stand still */
    board *board;
} inquiry;

typedef struct session {
    const inquiry *inquiry;
    check *check;
    bool is_monitored;
    ebb_dtype precision; /* the type whose rounding the settings allow float32 */
    ebb_runtime *runtime;
} session;

/* Close it whether or not this succeeds. */
EBB_MUST_CHECK ebb_status session_open(const inquiry *asked, bool is_monitored,
                                       session *out_session, ebb_error *error);
/* Has the next runs call `specialize` again. */
void session_drop_states(const session *self);
/* Gives what the plugin leaked. */
leftovers session_close(session *self);
/* Closes it, and blames that rule for more than opening and closing alone leak. */
void session_end(session *self, rule leaking);

/* Blames that rule for whatever is left beyond what is `known`. */
void leftovers_judge(leftovers left, leftovers known, check *current, rule leaking);

#endif

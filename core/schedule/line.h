/* How runs and loads share a limit.
 *
 * While nothing is refused, all go ahead at once. One that is refused lets go of all it holds and
 * joins the line, and later arrivals wait behind it. Only the oldest in line tries again, each time
 * another ends, and a refusal is final only if it met it alone. So nobody waits while holding
 * memory, nobody is overtaken, and whether a request fits never depends on traffic. */
#ifndef EBB_CORE_SCHEDULE_LINE_H
#define EBB_CORE_SCHEDULE_LINE_H

#include <pthread.h>

#include "core/memory/ledger.h"

/* When to give up. Zeroed, never. */
typedef struct ebb_patience {
    uint64_t deadline; /* on the clock of ebb_now_nanoseconds; 0 for none */
    bool (*should_stop)(void *user);
    void *user;
} ebb_patience;

EBB_MUST_CHECK ebb_status ebb_patience_check(const ebb_patience *patience, ebb_error *error);

typedef struct ebb_line {
    ebb_refusal refusal; /* the kind that it serves */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ebb_ticket *first; /* oldest first */
    uint64_t arrivals;
    uint64_t starts; /* of attempts */
    uint64_t ends;
} ebb_line;

typedef struct ebb_ticket ebb_ticket;

/* When it fails, it must hold nothing and be able to start again. */
typedef ebb_status (*ebb_attempt)(void *argument, ebb_ticket *ticket, ebb_error *error);

void ebb_line_init(ebb_line *line, ebb_refusal refusal);
void ebb_line_destroy(ebb_line *line);

/* Makes attempts, in turn with others, until one is not refused or is refused alone. */
EBB_MUST_CHECK ebb_status ebb_line_take_turn(ebb_line *line, const ebb_patience *patience,
                                             ebb_attempt attempt, void *argument, ebb_error *error);

/* An attempt says that it has the memory it needs to finish, so the next in line may try too. */
void ebb_ticket_step_aside(ebb_ticket *ticket);

#endif

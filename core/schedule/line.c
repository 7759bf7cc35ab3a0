#include "core/schedule/line.h"

#include "core/base/system.h"

#define POLL_NANOSECONDS 5000000U

struct ebb_ticket {
    ebb_line *line;
    uint64_t arrival;
    uint64_t ends_seen; /* it tries again once the line's count has passed this */
    bool in_line;
    bool stepped_aside;
    ebb_ticket *next;
};

ebb_status ebb_patience_check(const ebb_patience *patience, ebb_error *error) {
    if (patience->should_stop && patience->should_stop(patience->user)) {
        return EBB_FAIL(error, EBB_ERROR_CANCELLED, "the run was cancelled");
    }
    if (patience->deadline && ebb_now_nanoseconds() >= patience->deadline) {
        return EBB_FAIL(error, EBB_ERROR_DEADLINE, "the run passed its deadline");
    }
    return EBB_OK;
}

void ebb_line_init(ebb_line *line, ebb_refusal refusal) {
    *line = (ebb_line){.refusal = refusal};
    pthread_mutex_init(&line->lock, NULL);
    ebb_condition_init(&line->changed);
}

void ebb_line_destroy(ebb_line *line) {
    pthread_cond_destroy(&line->changed);
    pthread_mutex_destroy(&line->lock);
}

static void join(ebb_ticket *ticket) {
    if (ticket->in_line) {
        return;
    }
    ebb_ticket **link = &ticket->line->first;
    while (*link && (*link)->arrival < ticket->arrival) {
        link = &(*link)->next;
    }
    ticket->next = *link;
    *link = ticket;
    ticket->in_line = true;
}

static void leave(ebb_ticket *ticket) {
    for (ebb_ticket **link = &ticket->line->first; *link; link = &(*link)->next) {
        if (*link == ticket) {
            *link = ticket->next;
            break;
        }
    }
    ticket->in_line = false;
}

static void wake_waiters(ebb_line *line) {
    if (line->first) {
        pthread_cond_broadcast(&line->changed);
    }
}

/* Only once: if it is refused after all, it keeps its place until it is done. */
void ebb_ticket_step_aside(ebb_ticket *ticket) {
    if (ticket->in_line && !ticket->stepped_aside) {
        pthread_mutex_lock(&ticket->line->lock);
        ticket->stepped_aside = true;
        leave(ticket);
        wake_waiters(ticket->line);
        pthread_mutex_unlock(&ticket->line->lock);
    }
}

static bool has_its_turn(const ebb_ticket *ticket) {
    const ebb_line *line = ticket->line;
    return !ticket->in_line ||
           (line->first == ticket &&
            (line->ends > ticket->ends_seen || line->ends == line->starts || !ticket->ends_seen));
}

static ebb_status await_turn(ebb_ticket *ticket, const ebb_patience *patience, ebb_error *error) {
    ebb_line *line = ticket->line;
    while (!has_its_turn(ticket)) {
        const uint64_t poll =
            patience->should_stop ? ebb_now_nanoseconds() + POLL_NANOSECONDS : UINT64_MAX;
        ebb_condition_wait(&line->changed, &line->lock,
                           patience->deadline && patience->deadline < poll ? patience->deadline
                                                                           : poll);
        pthread_mutex_unlock(&line->lock); /* the caller's function may take its time */
        const ebb_status status = ebb_patience_check(patience, error);
        pthread_mutex_lock(&line->lock);
        if (status != EBB_OK) {
            ebb_error_append(error, " while it waited for memory");
            return status;
        }
    }
    return EBB_OK;
}

ebb_status ebb_line_take_turn(ebb_line *line, const ebb_patience *patience, ebb_attempt attempt,
                              void *argument, ebb_error *error) {
    pthread_mutex_lock(&line->lock);
    ebb_ticket ticket = {.line = line, .arrival = line->arrivals++};
    if (line->first) {
        join(&ticket);
    }
    ebb_status status = EBB_OK;
    while ((status = await_turn(&ticket, patience, error)) == EBB_OK) {
        if (ticket.in_line && !ticket.ends_seen) { /* never refused, so it holds nobody back */
            leave(&ticket);
            wake_waiters(line);
        }
        const bool began_alone = line->starts == line->ends;
        const uint64_t start = ++line->starts;
        ticket.ends_seen = line->ends + 1; /* its own end does not count */
        pthread_mutex_unlock(&line->lock);
        status = attempt(argument, &ticket, error);
        pthread_mutex_lock(&line->lock);
        line->ends++;
        if (status != EBB_ERROR_MEMORY || ebb_error_refusal(error) != line->refusal ||
            (began_alone && line->starts == start)) {
            break;
        }
        join(&ticket);
        wake_waiters(line);
    }
    leave(&ticket);
    wake_waiters(line);
    pthread_mutex_unlock(&line->lock);
    return status;
}

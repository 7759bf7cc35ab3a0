#include "tools/ebb/conform/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/ebb/conform/life_checks.h"
#include "tools/ebb/conform/op_checks.h"
#include "tools/ebb/settings.h"

enum { TICKS_A_SECOND = 200 };

/* One child goes on while all is well, since a vendor's library may take seconds to start. After a
 * failure its memory cannot be trusted, and for unloading it must not have held the plugin. */
_Noreturn static void be_child(const inquiry *asked) {
    static void (*const performers[])(const inquiry *) = {
        [CHECK_OPEN] = check_open,   [CHECK_EXPORTS] = check_exports,
        [CHECK_OP] = check_models,   [CHECK_FAILED_OPEN] = check_failed_open,
        [CHECK_CASE] = check_models, [CHECK_UNLOAD] = check_unload,
    };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a plugin prints is no part of the report */
    board *all = asked->board;
    for (bool goes_on = true; goes_on;) {
        const check *current = board_current(all);
        if (settings_are_verbose(asked->line)) {
            print_message("info", "checking %s", current->name);
        }
        performers[current->kind](asked);
        all->beats++;
        board_advance(all);
        goes_on = all->current < all->check_count && !current->broken &&
                  board_current(all)->kind != CHECK_UNLOAD;
    }
    all->child_is_done = true;
    _exit(0);
}

static void blame(check *current, rule usual, const char *what) {
    check_break(current, current->at_stake ? current->at_stake : usual, "%s", what);
}

static phrase ending_phrase(int wait_status) {
    phrase words = {0};
    if (WIFSIGNALED(wait_status)) {
        phrase_add(&words, "the process is killed by signal %d (%s)", WTERMSIG(wait_status),
                   strsignal(WTERMSIG(wait_status))); /* NOLINT(concurrency-mt-unsafe) */
    } else {
        phrase_add(&words, "the process exits with code %d", WEXITSTATUS(wait_status));
    }
    return words;
}

/* Time is counted in ticks, not read from a clock, so that being suspended is no hang. False if the
 * child cannot be waited for. */
static bool wait_for(const inquiry *asked, pid_t child) {
    board *all = asked->board;
    uint64_t beats = all->beats;
    int wait_status = 0;
    pid_t ended = 0;
    for (int64_t idle = 0; !ended && idle < asked->patience_seconds * TICKS_A_SECOND; idle++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_A_SECOND}, NULL);
        ended = waitpid(child, &wait_status, WNOHANG);
        idle = all->beats == beats ? idle : -1;
        beats = all->beats;
    }
    if (!ended) {
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    if (ended >= 0 && !all->child_is_done && all->current < all->check_count) {
        phrase stalled = {0};
        phrase_add(&stalled, "no call returns within the --patience of %" PRId64 " s",
                   asked->patience_seconds);
        blame(board_current(all), ended ? RULE_CRASH : RULE_HANG,
              ended ? ending_phrase(wait_status).text : stalled.text);
        board_advance(all);
    }
    return ended >= 0;
}

ebb_status supervise_checks(const inquiry *asked, ebb_error *error) {
    board *all = asked->board;
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no child to wait for */
    while (all->current < all->check_count) {
        all->child_is_done = false;
        const pid_t child = fork();
        if (child == 0) {
            be_child(asked);
        }
        if (child < 0 || !wait_for(asked, child)) {
            return FAIL(error, EBB_ERROR_BACKEND, "cannot run a child: %s", errno_phrase().text);
        }
    }
    *error = all->error;
    return all->refusal;
}

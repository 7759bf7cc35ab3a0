#include "tools/ebb/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

bool child_fork(child *self) {
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no child to wait for */
    self->id = fork();
    self->state = self->id < 0 ? LOST : RUNNING;
    if (self->id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(STDERR_FILENO, STDOUT_FILENO); /* what a plugin prints is no part of the report */
    }
    return self->id == 0;
}

void child_stop(child *self) {
    kill(self->id, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(self->id, NULL, 0));
    self->state = STOPPED;
}

bool child_tick(child *self) {
    if (self->state != RUNNING) {
        return false;
    }
    nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_A_SECOND}, NULL);
    self->ticks++;
    const pid_t ended = waitpid(self->id, &self->wait_status, WNOHANG);
    if (ended != 0) {
        self->state = ended < 0 ? LOST : ENDED;
    } else if (*self->beats != self->latest_beat) {
        self->latest_beat = *self->beats;
        self->tick_of_latest_beat = self->ticks;
    } else if (self->ticks - self->tick_of_latest_beat >= self->patience_seconds * TICKS_A_SECOND) {
        child_stop(self);
        self->state = STALLED;
    }
    return self->state == RUNNING;
}

ebb_status child_check(const child *self, ebb_error *error) {
    return self->state == LOST
               ? FAIL(error, EBB_ERROR_BACKEND, "cannot run a child: %s", errno_phrase().text)
               : EBB_OK;
}

phrase child_ending(const child *self) {
    phrase words = {0};
    if (WIFSIGNALED(self->wait_status)) {
        const int number = WTERMSIG(self->wait_status);
        phrase_add(&words, "the process is killed by signal %d (%s)", number,
                   strsignal(number)); /* NOLINT(concurrency-mt-unsafe): one thread */
    } else {
        phrase_add(&words, "the process exits with code %d", WEXITSTATUS(self->wait_status));
    }
    return words;
}

#include "tools/ebb/doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/ebb/doctor/patient.h"

enum { TICKS_A_SECOND = 200, PROGRESS_SECONDS = 10 };

static ebb_status examine(const study *shared, const trial *plan, outcome *result) {
    phrase flags = plan->flags;
    char *words[sizeof flags.text / 2 + 1] = {0};
    char *rest = flags.text;
    for (size_t count = 0; (words[count] = strtok_r(rest, " ", &rest));) {
        count++;
    }
    ebb_error *error = &result->error;
    command_line line;
    patient self = {{.line = &line, .report = json_object()}, shared, result, plan->confirming};
    ebb_status status = command_line_copy(shared->line, &line, error);
    status = status == EBB_OK ? command_line_add(&line, words, error) : status;
    status = status == EBB_OK ? plan->examine(&self, error) : status;
    if (status != EBB_OK) {
        result->running = suspect_in(&self, error);
    }
    /* After a failure nothing is unloaded: a second fault there would hide the first. */
    status = status == EBB_OK ? patient_discharge(&self, error) : status;
    json_decref(self.work.report);
    command_line_release(&line);
    return status;
}

_Noreturn static void be_child(const study *shared, const trial *plan, outcome *result) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const int nowhere = plan->loud ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0) {
        dup2(nowhere, STDERR_FILENO);
    }
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a plugin prints is no part of the report */
    result->stage = "while loading";
    result->status = examine(shared, plan, result);
    result->finished = true;
    _exit(0);
}

typedef struct ending {
    enum { ON_ITS_OWN, STALLED, DID_ENOUGH, LOST } how;
    int wait_status;
} ending;

static void show_progress(const trial *plan, const outcome *so_far) {
    print_message("doctor", "  %s%s%" PRIu64 " of %" PRIu64 " requests so far", plan->flags.text,
                  *plan->flags.text ? ": " : "", so_far->done, so_far->due);
}

/* Time is counted in ticks, not read from a clock, so that being suspended is no hang. */
static ending supervise(const study *shared, const trial *plan, pid_t child,
                        const outcome *so_far) {
    ending end = {ON_ITS_OWN, 0};
    uint64_t steps = 0;
    int64_t latest_step = 0;
    for (int64_t tick = 1; end.how == ON_ITS_OWN; tick++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_A_SECOND}, NULL);
        const pid_t ended = waitpid(child, &end.wait_status, WNOHANG);
        if (ended != 0) {
            end.how = ended < 0 ? LOST : ON_ITS_OWN;
            return end;
        }
        if (so_far->steps != steps) {
            steps = so_far->steps;
            latest_step = tick;
        }
        if (plan->enough_seconds && tick >= plan->enough_seconds * TICKS_A_SECOND && so_far->done) {
            end.how = DID_ENOUGH;
        } else if (tick - latest_step >= shared->patience_seconds * TICKS_A_SECOND) {
            end.how = STALLED;
        } else if (tick % ((int64_t)PROGRESS_SECONDS * TICKS_A_SECOND) == 0) {
            show_progress(plan, so_far);
        }
    }
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return end;
}

static void note_ending(const study *shared, outcome *result, ending end) {
    if (end.how == DID_ENOUGH || (result->finished && result->status == EBB_OK)) {
        return;
    }
    symptom *found = &result->symptom;
    *found = (symptom){.kind = CRASH, .suspect = result->running, .request = result->request};
    if (result->stage) {
        phrase_add(&found->what, "%s, ", result->stage);
    }
    if (result->finished) {
        found->kind = FAILURE;
        phrase_add(&found->what, "it fails (%s)", result->error.message);
    } else if (end.how == STALLED) {
        found->kind = HANG;
        found->figures[0] = (figure){"seconds", (double)shared->patience_seconds};
        phrase_add(&found->what, "no step ends within the --patience of %" PRId64 " s",
                   shared->patience_seconds);
    } else if (WIFSIGNALED(end.wait_status)) {
        const int number = WTERMSIG(end.wait_status);
        found->figures[0] = (figure){"signal", number};
        phrase_add(&found->what, "the process is killed by signal %d (%s)", number,
                   strsignal(number)); /* NOLINT(concurrency-mt-unsafe): one thread */
    } else {
        found->figures[0] = (figure){"exit_code", WEXITSTATUS(end.wait_status)};
        phrase_add(&found->what, "the process exits with code %d", WEXITSTATUS(end.wait_status));
    }
}

ebb_status trial_run(const study *shared, const trial *plan, outcome *out_outcome,
                     ebb_error *error) {
    outcome *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) {
        return OUT_OF_MEMORY(error);
    }
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no child to wait for */
    const pid_t child = fork();
    if (child == 0) {
        be_child(shared, plan, result);
    }
    const ending end = child < 0 ? (ending){LOST, 0} : supervise(shared, plan, child, result);
    const ebb_status status = end.how == LOST ? FAIL(error, EBB_ERROR_BACKEND,
                                                     "cannot run a child: %s", errno_phrase().text)
                                              : EBB_OK;
    *out_outcome = *result;
    munmap(result, sizeof *result);
    note_ending(shared, out_outcome, end);
    return status;
}

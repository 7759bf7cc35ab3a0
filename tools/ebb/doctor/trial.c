#include "tools/ebb/doctor/trial.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/ebb/child.h"
#include "tools/ebb/doctor/patient.h"

enum { PROGRESS_SECONDS = 10 };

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
    const int nowhere = plan->loud ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0) {
        dup2(nowhere, STDERR_FILENO);
        dup2(nowhere, STDOUT_FILENO);
    }
    result->stage = "while loading";
    result->status = examine(shared, plan, result);
    result->finished = true;
    _exit(0);
}

static void show_progress(const trial *plan, const outcome *so_far) {
    print_message("doctor", "  %s%s%" PRIu64 " of %" PRIu64 " requests so far", plan->flags.text,
                  *plan->flags.text ? ": " : "", so_far->done, so_far->due);
}

static void supervise(const trial *plan, child *examiner, const outcome *so_far) {
    while (child_tick(examiner)) {
        if (plan->enough_seconds && examiner->ticks >= plan->enough_seconds * TICKS_A_SECOND &&
            so_far->done) {
            child_stop(examiner);
        } else if (examiner->ticks % ((int64_t)PROGRESS_SECONDS * TICKS_A_SECOND) == 0) {
            show_progress(plan, so_far);
        }
    }
}

static void note_ending(const study *shared, outcome *result, const child *examiner) {
    if (examiner->state == STOPPED || (result->finished && result->status == EBB_OK)) {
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
    } else if (examiner->state == STALLED) {
        found->kind = HANG;
        found->figures[0] = (figure){"seconds", (double)shared->patience_seconds};
        phrase_add(&found->what, "no step ends within the --patience of %" PRId64 " s",
                   shared->patience_seconds);
    } else {
        const int how = examiner->wait_status;
        found->figures[0] = WIFSIGNALED(how) ? (figure){"signal", WTERMSIG(how)}
                                             : (figure){"exit_code", WEXITSTATUS(how)};
        phrase_add(&found->what, "%s", child_ending(examiner).text);
    }
}

ebb_status trial_run(const study *shared, const trial *plan, outcome *out_outcome,
                     ebb_error *error) {
    outcome *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) {
        return OUT_OF_MEMORY(error);
    }
    child examiner = {.beats = &result->steps, .patience_seconds = shared->patience_seconds};
    if (child_fork(&examiner)) {
        be_child(shared, plan, result);
    }
    supervise(plan, &examiner, result);
    const ebb_status status = child_check(&examiner, error);
    *out_outcome = *result;
    munmap(result, sizeof *result);
    note_ending(shared, out_outcome, &examiner);
    return status;
}

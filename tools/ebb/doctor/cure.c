#include "tools/ebb/doctor/cure.h"

#include <string.h>

#include "tools/ebb/doctor/patient.h"

/* Settings that are known to cause a symptom. Undoing one costs less than losing its backend. */
static const struct {
    symptom_kind kind;
    const char *backend; /* NULL for any */
    const char *flags;
} remedies[] = {
    {GROWTH, "onednn", "--set onednn.primitive_cache=0"},
    {DIFFERENCE, NULL, "--precision fp32"},
};

typedef struct search {
    const study *study;
    examination *examine;
    diagnosis *found;
    ebb_status status; /* once this is a failure, nothing cures */
    ebb_error *error;
} search;

/* Tries the flags `first` and `rest` together, and notes them if they cure. */
static bool cures(search *self, const char *first, const char *rest) {
    trial plan = {self->examine, .confirming = true};
    phrase_add(&plan.flags, "%s%s", first, rest);
    outcome result;
    if (self->status == EBB_OK) {
        self->status = trial_run(self->study, &plan, &result, self->error);
    }
    if (self->status != EBB_OK) {
        return false;
    }
    const bool cured = result.symptom.kind == HEALTHY;
    if (cured) {
        print_message("doctor", "  %s avoids it", plan.flags.text);
        self->found->flags = plan.flags;
    } else if (result.symptom.kind == self->found->symptom.kind) {
        print_message("doctor", "  %s does not avoid it", plan.flags.text);
    } else {
        print_message("doctor", "  under %s, %s", plan.flags.text, result.symptom.what.text);
    }
    return cured;
}

/* What a trial proves overrules what the examination guessed. */
static void blame_backend(suspect *found, const char *backend) {
    if (strcmp(found->backend.text, backend) != 0) {
        *found = (suspect){0};
        phrase_add(&found->backend, "%s", backend);
    }
}

static void add_name(void *user, const ebb_backend_info *backend) {
    if (!backend->reason && strcmp(backend->name, "ref") != 0) {
        phrase_add(user, " %s ", backend->name);
    }
}

static ebb_status list_backends(patient *self, ebb_error *error) {
    TRY(job_start_runtime(&self->work, error));
    ebb_runtime_visit_backends(self->work.runtime, add_name, &self->outcome->backends);
    return EBB_OK;
}

static bool is_listed(const phrase *backends, const char *name) {
    phrase word = {0};
    phrase_add(&word, " %s ", name);
    return strstr(backends->text, word.text) != NULL;
}

static bool try_settings(search *self, const outcome *seen, const phrase *backends) {
    if (seen->symptom.kind == SPIKE && cures(self, seen->remedy.text, "")) {
        return true;
    }
    const char *likeliest = seen->symptom.suspect.backend.text;
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        const char *backend = remedies[i].backend;
        const bool applies = !backend || (*likeliest ? strcmp(likeliest, backend) == 0
                                                     : is_listed(backends, backend));
        if (remedies[i].kind == seen->symptom.kind && applies &&
            cures(self, remedies[i].flags, "")) {
            if (backend) {
                self->found->symptom.suspect = (suspect){0}; /* the setting, and no one node */
                blame_backend(&self->found->symptom.suspect, backend);
            }
            return true;
        }
    }
    return false;
}

static bool try_backends(search *self, phrase backends) {
    suspect *found = &self->found->symptom.suspect;
    const char *likeliest = found->backend.text;
    if (*likeliest && is_listed(&backends, likeliest) &&
        cures(self, "--disable-backend ", likeliest)) {
        return true;
    }
    char *rest = backends.text;
    for (const char *name = NULL; (name = strtok_r(rest, " ", &rest));) {
        if (strcmp(name, likeliest) != 0 && cures(self, "--disable-backend ", name)) {
            blame_backend(found, name);
            return true;
        }
    }
    return false;
}

static bool try_passes(search *self) {
    if (!cures(self, "--no-passes", "")) {
        return false;
    }
    size_t left = 0;
    while (ebb_pass_at(left)) {
        left++;
    }
    /* Last first: an early pass can seem guilty only because it makes a later one possible. */
    while (left > 0 && !self->found->pass) {
        const char *name = ebb_pass_at(--left)->name;
        self->found->pass = cures(self, "--disable-pass ", name) ? name : NULL;
    }
    return true;
}

ebb_status diagnose(const study *shared, examination *examine, const outcome *seen,
                    diagnosis *out_diagnosis, ebb_error *error) {
    *out_diagnosis = (diagnosis){.symptom = seen->symptom};
    outcome loaded;
    TRY(trial_run(shared, &(trial){.examine = list_backends}, &loaded, error));
    search self = {shared, examine, out_diagnosis, EBB_OK, error};
    if (try_settings(&self, seen, &loaded.backends)) {
        return EBB_OK;
    }
    /* The last flags that cure are the ones kept, and losing passes is the smaller loss. */
    const bool by_backend = try_backends(&self, loaded.backends);
    if (!try_passes(&self) && !by_backend && !cures(&self, "--backends ref", "")) {
        cures(&self, PLAINEST_FLAGS, "");
    }
    return self.status;
}

#include "tools/ebb/doctor/patient.h"

#include <string.h>

suspect suspect_at(const patient *self, size_t node) {
    const ebb_node_info *info = ebb_model_node_at(self->work.model, node);
    suspect found = {0};
    if (info) {
        phrase_add(&found.backend, "%s", info->backend ? info->backend : "");
        phrase_add(&found.node, "%s", info->name);
        phrase_add(&found.op, "%s", info->op);
    }
    return found;
}

suspect suspect_in(const patient *self, const ebb_error *error) {
    const ebb_node_info *info = NULL;
    for (size_t node = 0; self->work.model && (info = ebb_model_node_at(self->work.model, node));
         node++) {
        phrase quoted = {0};
        phrase_add(&quoted, "node '%s'", info->name);
        if (info->backend && strstr(error->message, quoted.text)) {
            return suspect_at(self, node);
        }
    }
    return (suspect){0};
}

size_t patient_node_count(const patient *self) {
    size_t count = 0;
    while (ebb_model_node_at(self->work.model, count)) {
        count++;
    }
    return count;
}

uint64_t patient_ledger_bytes(const patient *self) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(self->work.runtime, &usage);
    return usage.current_bytes;
}

ebb_status patient_admit(patient *self, ebb_error *error) {
    TRY(requests_prepare(&self->work, self->study->folder, error));
    self->outcome->stage = NULL;
    self->outcome->steps++;
    return EBB_OK;
}

ebb_status patient_discharge(patient *self, ebb_error *error) {
    self->outcome->request = (phrase){0};
    self->outcome->stage = "while unloading";
    return job_finish(&self->work, error);
}

ebb_status patient_draw(patient *self, uint64_t request, filling values, ebb_error *error) {
    self->outcome->steps++;
    tensors_release(self->work.outputs, self->work.output_count);
    return requests_draw(&self->work, self->study->folder, request, values, &self->outcome->request,
                         error);
}

/* Notes which kernel runs next, in case it never returns. In and around a body of If or Loop that
 * depends on data, so it stays unknown. */
static void expect_from(const patient *self, size_t node) {
    const ebb_node_info *info = NULL;
    while ((info = ebb_model_node_at(self->work.model, node)) && !info->backend) {
        node++;
    }
    self->outcome->running = suspect_at(self, info && info->depth == 0 ? node : EBB_NO_NODE);
}

typedef struct watched_run {
    const patient *self;
    observer watching;
    size_t nodes_passed; /* only tiles go back to an earlier node of the main graph */
} watched_run;

static void pass_step(void *user, size_t node, uint64_t nanoseconds) {
    (void)nanoseconds;
    watched_run *run = user;
    const bool nested = ebb_model_node_at(run->self->work.model, node)->depth > 0;
    if (!nested) {
        run->self->outcome->saw_tiles |= node < run->nodes_passed;
        run->nodes_passed = node + 1;
    }
    run->self->outcome->steps += !nested; /* a Loop that never ends is a hang too */
    expect_from(run->self, nested ? EBB_NO_NODE : node + 1);
    if (run->watching.after_step) {
        run->watching.after_step(run->watching.user, node);
    }
}

static void pass_result(void *user, size_t node, const char *name, const ebb_tensor *result) {
    const watched_run *run = user;
    run->watching.on_result(run->watching.user, node, name, result);
}

ebb_status patient_run(patient *self, const observer *watching, ebb_error *error) {
    watched_run run = {self, watching ? *watching : (observer){0}, 0};
    const ebb_run_options options = {.struct_size = sizeof options,
                                     .on_step = pass_step,
                                     .on_result = run.watching.on_result ? pass_result : NULL,
                                     .user = &run};
    const job *work = &self->work;
    expect_from(self, 0);
    const ebb_status status = ebb_model_run(work->model, NULL, work->inputs, work->input_count,
                                            work->outputs, work->output_count, &options, error);
    self->outcome->running = (suspect){0};
    return status;
}

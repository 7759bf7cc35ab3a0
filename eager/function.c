/* The callbacks see only views with no history, and the caller gets other views of their results.
 * So whatever a function keeps of them cannot hold its own record. */
#include "eager/function.h"

#include "eager/algebra.h"

typedef struct forward_call {
    ebb_function_call call; /* first, so that a pointer to it is one to this */
    const ebb_application *application;
    ebb_region scratch;
    ebb_snapshot *snapshots;
    ebb_variable **inputs;
    ebb_variable **results;
    ebb_variable **kept;
    size_t kept_count;
    bool is_recorded;
    ebb_record *record;
} forward_call;

static void drop_all(ebb_variable **variables, size_t count) {
    for (size_t i = 0; variables && i < count; i++) {
        ebb_variable_drop(variables[i]);
        variables[i] = NULL;
    }
}

static ebb_status check_session(const ebb_eager *eager, ebb_variable *const *variables,
                                size_t count, const char *role, ebb_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (variables[i] && ebb_session_of(variables[i]) != eager) {
            return EBB_FAIL(error, EBB_ERROR_INPUT, "%s %zu belongs to another session or runtime",
                            role, i);
        }
    }
    return EBB_OK;
}

static ebb_status view_all(ebb_variable *const *variables, size_t count, bool are_detached,
                           ebb_variable **views, ebb_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (variables[i] &&
            !(views[i] = ebb_variable_view(variables[i], NULL, are_detached, error))) {
            return EBB_ERROR_MEMORY;
        }
    }
    return EBB_OK;
}

ebb_status ebb_function_save(ebb_function_call *call, ebb_variable *const *variables, size_t count,
                             ebb_error *error) {
    forward_call *self = (forward_call *)call;
    EBB_TRY(check_session(call->eager, variables, count, "saved tensor", error));
    if (!self->is_recorded) {
        return EBB_OK;
    }
    ebb_variable **kept = ebb_region_allocate(&self->scratch, count, sizeof *kept, error);
    if (!kept) {
        return EBB_ERROR_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        kept[i] = ebb_variable_hold(variables[i]);
    }
    drop_all(self->kept, self->kept_count);
    self->kept = kept;
    self->kept_count = count;
    return EBB_OK;
}

static ebb_status prepare(forward_call *self, ebb_error *error) {
    const ebb_application *application = self->application;
    const size_t count = application->input_count;
    ebb_tensor *values = ebb_region_allocate(
        &self->scratch, 1,
        count * (sizeof *values + sizeof *self->snapshots + sizeof(void *) + sizeof(bool)) +
            application->output_count * sizeof(void *),
        error);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    self->snapshots = (ebb_snapshot *)(values + count);
    self->inputs = (ebb_variable **)(self->snapshots + count);
    self->results = self->inputs + count;
    bool *needs = (bool *)(self->results + application->output_count);
    for (size_t i = 0; i < count; i++) {
        self->snapshots[i].values = &values[i];
    }
    EBB_TRY(
        ebb_snapshots_take(application->eager, application->inputs, count, self->snapshots, error));
    for (size_t i = 0; i < count; i++) {
        self->is_recorded |= needs[i] = self->snapshots[i].history.record != NULL;
    }
    self->call.needs_input_grad = needs;
    return view_all(application->inputs, count, true, self->inputs, error);
}

static ebb_status record(forward_call *self, ebb_holder *holder, ebb_error *error) {
    const ebb_application *application = self->application;
    ebb_record *record = self->record =
        ebb_record_create(application->eager, holder, self->snapshots, application->input_count,
                          application->output_count, self->kept_count, error);
    if (!record) {
        return EBB_ERROR_MEMORY;
    }
    record->function = application->function;
    record->user = application->user;
    for (size_t i = 0; i < self->kept_count; i++) {
        ebb_variable *kept = self->kept[i];
        EBB_TRY(ebb_record_save(record, i, kept, kept ? ebb_variable_version(kept) : 0, error));
    }
    ebb_record_publish(record, application->outputs);
    return EBB_OK;
}

static void claim_results(const forward_call *self, ebb_holder *holder) {
    ebb_eager *eager = self->call.eager;
    pthread_mutex_lock(&eager->lock);
    for (size_t i = 0; i < self->call.output_count; i++) {
        if (self->results[i] && !ebb_storage_is_parameter(self->results[i]->storage)) {
            self->results[i]->storage->maker = holder;
        }
    }
    pthread_mutex_unlock(&eager->lock);
}

static ebb_status apply(forward_call *self, ebb_error *error) {
    const ebb_application *application = self->application;
    ebb_eager *eager = application->eager;
    ebb_holder *holder = ebb_session_holder(eager, application->function.name, error);
    if (!holder) {
        return error->status;
    }
    EBB_TRY(prepare(self, error));
    const bool no_grad = ebb_session_set_no_grad(eager, true);
    const ebb_status status = EBB_CALL_PLUGIN(
        error, application->function.forward(&self->call, self->inputs, self->results, error));
    ebb_session_set_no_grad(eager, no_grad);
    EBB_TRY(status);
    EBB_TRY(check_session(eager, self->results, application->output_count, "output", error));
    EBB_TRY(view_all(self->results, application->output_count, !self->is_recorded,
                     application->outputs, error));
    claim_results(self, holder);
    return self->is_recorded ? record(self, holder, error) : EBB_OK;
}

ebb_status ebb_function_apply(const ebb_application *application, ebb_error *error) {
    uint64_t room[128] = {0};
    forward_call self = {.call = {application->eager, application->user, application->input_count,
                                  .output_count = application->output_count},
                         .application = application,
                         .scratch = ebb_region_in(application->eager->pool.tag, room, sizeof room)};
    const ebb_status status = apply(&self, error);
    if (status != EBB_OK) {
        drop_all(application->outputs, application->output_count);
        ebb_error_prefix(error, "%s", application->function.name);
    }
    drop_all(self.kept, self.kept_count);
    drop_all(self.results, application->output_count);
    drop_all(self.inputs, application->input_count);
    if (self.record) {
        ebb_record_drop(self.record);
    } else if (application->function.release) {
        application->function.release(application->user);
    }
    ebb_snapshots_drop(self.snapshots, self.snapshots ? application->input_count : 0);
    ebb_region_free(&self.scratch);
    return status;
}

static ebb_status check_input_grads(const ebb_record *record, ebb_variable *const *grads,
                                    ebb_error *error) {
    EBB_TRY(check_session(record->eager, grads, record->input_count, "gradient", error));
    for (uint32_t i = 0; i < record->input_count; i++) {
        const ebb_edge edge = record->inputs[i];
        const ebb_shape *shape = edge.record ? &edge.record->outputs[edge.output].shape : NULL;
        if (shape && grads[i] && !ebb_shape_broadcasts_to(shape, &grads[i]->description.shape)) {
            return EBB_FAIL(
                error, EBB_ERROR_INPUT, "gradient %u has shape %s, but its input has %s", i,
                ebb_shape_text(&grads[i]->description.shape).text, ebb_shape_text(shape).text);
        }
    }
    return EBB_OK;
}

/* It gets copies, which it may change in place: a gradient may be on its way elsewhere too. */
ebb_status ebb_function_backward(const ebb_record *record, ebb_variable **input_grads,
                                 ebb_error *error) {
    ebb_variable **grads = ebb_session_allocate(
        record->eager,
        (record->output_count + record->saved_count) * sizeof *grads + record->input_count, error);
    if (!grads) {
        return EBB_ERROR_MEMORY;
    }
    ebb_variable **saved = grads + record->output_count;
    bool *needs = (bool *)(saved + record->saved_count);
    ebb_algebra algebra = {.eager = record->eager, .error = error};
    for (uint32_t i = 0; i < record->output_count && algebra.status == EBB_OK; i++) {
        const ebb_record_output *output = &record->outputs[i];
        algebra.dtype = output->dtype;
        if (output->grad) {
            grads[i] = ebb_algebra_own(&algebra, ebb_variable_clone(output->grad, NULL, error));
        } else if (output->dtype) {
            grads[i] = ebb_filled(&algebra, &output->shape, 0);
        }
    }
    for (uint32_t i = 0; i < record->saved_count && algebra.status == EBB_OK; i++) {
        if (record->saved[i].variable) {
            saved[i] = ebb_algebra_own(
                &algebra, ebb_variable_view(record->saved[i].variable, NULL, true, error));
        }
    }
    for (uint32_t i = 0; i < record->input_count; i++) {
        needs[i] = record->inputs[i].record != NULL;
    }
    const ebb_function_call call = {record->eager,        record->user, record->input_count,
                                    record->output_count, needs,        saved,
                                    record->saved_count};
    if (algebra.status == EBB_OK) {
        algebra.status =
            EBB_CALL_PLUGIN(error, record->function.backward(&call, grads, input_grads, error));
    }
    ebb_session_free(grads);
    EBB_TRY(ebb_algebra_clear(&algebra));
    return check_input_grads(record, input_grads, error);
}

/* Takes a run through the lines for memory, starting it again whenever it has had to give way. */
#include "core/schedule/run.h"

typedef struct admission {
    const ebb_request *request;
    ebb_run_action act;
    void *argument;
    ebb_ticket *model_ticket;
} admission;

static ebb_status act_once(const admission *self, ebb_ticket *ticket, ebb_error *error) {
    ebb_run run;
    ebb_status status = ebb_run_begin(&run, self->request, error);
    if (status == EBB_OK) {
        run.tickets[0] = self->model_ticket;
        run.tickets[1] = ticket;
        status = self->act(&run, self->argument, error);
    }
    ebb_run_end(&run);
    return status;
}

/* An arena that cannot page is taken whole, so one left from a larger run may be all that was in
 * the way. */
static bool trim_unpaged_arenas(const ebb_request *request) {
    uint64_t freed = 0;
    for (uint32_t i = 1; i < request->program->device_count; i++) {
        const ebb_device *device = request->program->devices[i];
        if (!device->definition.reserve) {
            freed += ebb_lanes_trim(&request->context->scheduler->lanes, &device->account);
        }
    }
    return freed > 0;
}

static ebb_status attempt(void *argument, ebb_ticket *ticket, ebb_error *error) {
    const admission *self = argument;
    const ebb_status status = act_once(self, ticket, error);
    return status == EBB_ERROR_MEMORY && ebb_error_refusal(error) == EBB_REFUSED_BY_DEVICE &&
                   trim_unpaged_arenas(self->request)
               ? act_once(self, ticket, error)
               : status;
}

static ebb_status attempt_in_turn(void *argument, ebb_ticket *model_ticket, ebb_error *error) {
    admission *self = argument;
    self->model_ticket = model_ticket;
    return ebb_scheduler_take_turn(self->request->context->scheduler, &self->request->patience,
                                   attempt, self, error);
}

/* A run waits for its model's limit in a line of the model's, so that other models do not wait. */
ebb_status ebb_run_admit(const ebb_request *request, ebb_run_action act, void *argument,
                         ebb_error *error) {
    admission self = {request, act, argument, NULL};
    return request->context->tag.model->limit
               ? ebb_line_take_turn(request->model_line, &request->patience, attempt_in_turn, &self,
                                    error)
               : attempt_in_turn(&self, NULL, error);
}

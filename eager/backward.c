/* Records are taken newest first, so each has all of its gradient by its turn, and the pass never
 * has to walk the tape beforehand. */
#include "eager/backward.h"

#include "eager/function.h"
#include "eager/gradients/rules.h"
#include "eager/leaf.h"
#include "eager/recipe.h"

typedef struct pass {
    ebb_eager *eager;
    ebb_error *error;
    ebb_record *waiting; /* a skew heap of the records that it has claimed, and holds */
} pass;

static ebb_record *merge(ebb_record *left, ebb_record *right) {
    ebb_record *top = NULL;
    ebb_record **link = &top;
    while (left && right) {
        ebb_record *newer = left->serial > right->serial ? left : right;
        left = newer == left ? right : left;
        right = newer->below[1];
        newer->below[1] = newer->below[0];
        *link = newer;
        link = &newer->below[0];
    }
    *link = left ? left : right;
    return top;
}

static ebb_status claim(pass *self, ebb_record *record) {
    const void *claimant = NULL;
    if (atomic_compare_exchange_strong(&record->claimant, &claimant, self)) {
        atomic_fetch_add(&record->references, 1);
        record->below[0] = record->below[1] = NULL;
        self->waiting = merge(self->waiting, record);
    } else if (claimant != self) {
        return EBB_FAIL(self->error, EBB_ERROR_IN_USE, "another backward pass is going through %s",
                        record->holder->name);
    }
    return EBB_OK;
}

static ebb_status receive(pass *self, ebb_algebra *algebra, ebb_edge edge, ebb_variable *grad) {
    ebb_record_output *output = &edge.record->outputs[edge.output];
    grad = ebb_cast(algebra, ebb_sum_to(algebra, grad, &output->shape), output->dtype);
    if (!grad) {
        return algebra->status;
    }
    if (ebb_record_is_leaf(edge.record)) {
        return ebb_leaf_accumulate(edge.record, grad, self->error);
    }
    EBB_TRY(claim(self, edge.record));
    ebb_variable *sum = output->grad ? ebb_add(algebra, output->grad, grad) : grad;
    ebb_variable_drop(output->grad);
    output->grad = ebb_variable_hold(sum);
    return algebra->status;
}

/* Sends a gradient along an edge, and clears the algebra that made it. NULL stands for zero. */
static ebb_status send(pass *self, ebb_algebra *algebra, ebb_edge edge, ebb_variable *grad) {
    const ebb_status status = receive(self, algebra, edge, grad);
    const ebb_status cleared = ebb_algebra_clear(algebra);
    return status != EBB_OK ? status : cleared;
}

static ebb_status differentiate_op(pass *self, ebb_record *record) {
    const ebb_gradient *gradient = record->recipe->gradient;
    if (!gradient) {
        return EBB_FAIL(
            self->error, EBB_ERROR_UNSUPPORTED,
            "the op has no gradient: detach its inputs, or call it in a custom function");
    }
    for (uint32_t i = 1; !gradient->has_more_grads && i < record->output_count; i++) {
        if (record->outputs[i].grad) {
            return EBB_FAIL(self->error, EBB_ERROR_UNSUPPORTED,
                            "its output %u was used, but only output 0 has a gradient", i);
        }
    }
    for (uint32_t i = 0; i < record->input_count; i++) {
        if (record->inputs[i].record) {
            ebb_algebra algebra = {self->eager, self->error, .dtype = record->outputs->dtype};
            const ebb_derivation derivation = {&algebra, record, &record->recipe->node->op,
                                               record->outputs->grad, i};
            EBB_TRY(send(self, &algebra, record->inputs[i], gradient->rule(&derivation)));
        }
    }
    return EBB_OK;
}

static ebb_status differentiate_function(pass *self, ebb_record *record) {
    ebb_variable **grads =
        ebb_session_allocate(self->eager, record->input_count * sizeof *grads, self->error);
    if (!grads) {
        return EBB_ERROR_MEMORY;
    }
    ebb_status status = ebb_function_backward(record, grads, self->error);
    for (uint32_t i = 0; i < record->input_count; i++) {
        if (status == EBB_OK && record->inputs[i].record) {
            ebb_algebra algebra = {.eager = self->eager, .error = self->error};
            status = send(self, &algebra, record->inputs[i], grads[i]);
        }
        ebb_variable_drop(grads[i]);
    }
    ebb_session_free(grads);
    return status;
}

static ebb_status differentiate(pass *self, ebb_record *record) {
    if (record->is_spent) {
        return EBB_FAIL(
            self->error, EBB_ERROR_INPUT,
            "an earlier backward pass has freed what it saved: compute the result again, "
            "or have that pass keep the tape (retain_graph)");
    }
    for (uint32_t i = 0; i < record->saved_count; i++) {
        const ebb_saved *saved = &record->saved[i];
        if (saved->variable && ebb_variable_version(saved->variable) != saved->version) {
            const ebb_tensor *tensor = &saved->variable->description;
            return EBB_FAIL(self->error, EBB_ERROR_INPUT,
                            "a tensor that it saved (%s, of shape %s) has been changed in place "
                            "since: change a copy instead",
                            ebb_dtype_name(tensor->dtype), ebb_shape_text(&tensor->shape).text);
        }
    }
    return record->recipe ? differentiate_op(self, record) : differentiate_function(self, record);
}

/* After a failure it only lets go of the records that are waiting. */
static ebb_status drain(pass *self, ebb_status status, bool keep_tape) {
    while (self->waiting) {
        ebb_record *record = self->waiting;
        self->waiting = merge(record->below[0], record->below[1]);
        if (status == EBB_OK) {
            status = differentiate(self, record);
            if (status != EBB_OK) {
                ebb_error_prefix(self->error, "backward of %s", record->holder->name);
            } else if (!keep_tape && !record->is_reusable) {
                ebb_record_spend(record);
            }
        }
        for (uint32_t i = 0; i < record->output_count; i++) {
            ebb_variable_drop(record->outputs[i].grad);
            record->outputs[i].grad = NULL;
        }
        atomic_store(&record->claimant, NULL);
        ebb_record_drop(record);
    }
    return status;
}

static ebb_status check_start(const ebb_variable *result, const ebb_variable *grad,
                              ebb_edge history, ebb_error *error) {
    if (!history.record) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "backward: the result has no history: none of its inputs requires a "
                        "gradient, or it was computed under no_grad");
    }
    if (!grad && ebb_shape_elements(&result->description.shape) != 1) {
        return EBB_FAIL(
            error, EBB_ERROR_INPUT,
            "backward: a result of shape %s needs its gradient; only one element does not",
            ebb_shape_text(&result->description.shape).text);
    }
    return grad ? ebb_check_grad(result, grad, error) : EBB_OK;
}

ebb_status ebb_backward_from(ebb_variable *result, ebb_variable *grad, bool keep_tape,
                             ebb_error *error) {
    ebb_eager *eager = ebb_session_of(result);
    ebb_snapshot start = {.values = &(ebb_tensor){0}};
    const bool no_grad = ebb_session_set_no_grad(eager, false);
    ebb_status status = ebb_snapshots_take(eager, &result, 1, &start, error);
    status = status == EBB_OK ? check_start(result, grad, start.history, error) : status;
    ebb_session_set_no_grad(eager, true);
    pass self = {.eager = eager, .error = error};
    if (status == EBB_OK) {
        ebb_algebra algebra = {eager, error, .dtype = result->description.dtype};
        const ebb_shape *shape = &result->description.shape;
        status = send(&self, &algebra, start.history,
                      grad ? grad : ebb_reshape(&algebra, ebb_number(&algebra, 1), shape));
    }
    ebb_snapshots_drop(&start, 1);
    status = drain(&self, status, keep_tape);
    ebb_session_set_no_grad(eager, no_grad);
    return status;
}

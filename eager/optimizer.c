#include "eager/optimizer.h"

#include <math.h>
#include <stdlib.h>

#include "eager/algebra.h"
#include "eager/leaf.h"

typedef struct ebb_parameter parameter;

static int by_address(const void *left, const void *right) {
    const uintptr_t first = (uintptr_t)((const parameter *)left)->variable;
    const uintptr_t second = (uintptr_t)((const parameter *)right)->variable;
    return (first > second) - (first < second);
}

ebb_status ebb_optimizer_make(ebb_optimizer_method method, ebb_variable *const *parameters,
                              size_t count, ebb_optimizer **out_optimizer, ebb_error *error) {
    if (method != EBB_OPTIMIZER_SGD && method != EBB_OPTIMIZER_ADAM) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "%d is no optimizer's method", method);
    }
    ebb_eager *eager = ebb_session_of(parameters[0]);
    for (size_t i = 0; i < count; i++) {
        if (ebb_session_of(parameters[i]) != eager) {
            return EBB_FAIL(error, EBB_ERROR_INPUT,
                            "parameter %zu belongs to another session or runtime", i);
        }
        if (ebb_leaf_role(parameters[i]) == EBB_GRAD_RESULT) {
            return EBB_FAIL(
                error, EBB_ERROR_INPUT,
                "parameter %zu is a computed result: detach it, and have that require a gradient",
                i);
        }
    }
    ebb_optimizer *optimizer = ebb_allocate_zeroed(
        eager->pool.tag, 1, sizeof *optimizer + count * sizeof(parameter), error);
    if (!optimizer) {
        return EBB_ERROR_MEMORY;
    }
    *optimizer = (ebb_optimizer){.eager = eager, .method = method, .count = count};
    pthread_mutex_init(&optimizer->lock, NULL);
    for (size_t i = 0; i < count; i++) {
        optimizer->parameters[i].variable = ebb_variable_hold(parameters[i]);
    }
    qsort(optimizer->parameters, count, sizeof(parameter), by_address);
    for (size_t i = 1; i < count; i++) {
        if (optimizer->parameters[i].variable == optimizer->parameters[i - 1].variable) {
            ebb_optimizer_destroy(optimizer);
            return EBB_FAIL(error, EBB_ERROR_INPUT, "a parameter is given twice");
        }
    }
    *out_optimizer = optimizer;
    return EBB_OK;
}

void ebb_optimizer_destroy(ebb_optimizer *optimizer) {
    ebb_eager *eager = optimizer->eager;
    ebb_session_retain(eager);
    for (size_t i = 0; i < optimizer->count; i++) {
        ebb_variable_drop(optimizer->parameters[i].moments[0]);
        ebb_variable_drop(optimizer->parameters[i].moments[1]);
        ebb_variable_drop(optimizer->parameters[i].variable);
    }
    pthread_mutex_destroy(&optimizer->lock);
    ebb_free(optimizer);
    ebb_session_release(eager);
}

/* Each gives the step to subtract, and the new moments. */
static ebb_variable *sgd(ebb_algebra *algebra, const ebb_optimizer_options *options,
                         const parameter *before, ebb_variable *grad, ebb_variable **moments) {
    if (options->momentum != 0) {
        ebb_variable *velocity = moments[0] =
            before->moments[0]
                ? ebb_add(algebra, ebb_scale(algebra, before->moments[0], options->momentum), grad)
                : grad;
        grad = options->nesterov
                   ? ebb_add(algebra, grad, ebb_scale(algebra, velocity, options->momentum))
                   : velocity;
    }
    return ebb_scale(algebra, grad, options->learning_rate);
}

static ebb_variable *running_mean(ebb_algebra *algebra, ebb_variable *mean, ebb_variable *sample,
                                  double beta) {
    ebb_variable *share = ebb_scale(algebra, sample, 1 - beta);
    return mean ? ebb_add(algebra, ebb_scale(algebra, mean, beta), share) : share;
}

/* The corrections for bias are moved into the two numbers, which spares two passes. */
static ebb_variable *adam(ebb_algebra *algebra, const ebb_optimizer_options *options,
                          const parameter *before, ebb_variable *grad, ebb_variable **moments) {
    moments[0] = running_mean(algebra, before->moments[0], grad, options->momentum);
    moments[1] =
        running_mean(algebra, before->moments[1], ebb_square(algebra, grad), options->beta2);
    const double steps = (double)before->steps + 1;
    const double spread = sqrt(1 - pow(options->beta2, steps));
    const double rate = options->learning_rate * spread / (1 - pow(options->momentum, steps));
    return ebb_div(
        algebra, ebb_scale(algebra, moments[0], rate),
        ebb_shift(algebra, ebb_op1(algebra, "Sqrt", moments[1]), options->epsilon * spread));
}

/* Half-precision parameters are updated in float32, in which Adam's epsilon is not zero. */
static ebb_status update(const ebb_optimizer *optimizer, const ebb_optimizer_options *options,
                         parameter *state, ebb_variable *grad, ebb_error *error) {
    const ebb_dtype dtype = state->variable->description.dtype;
    ebb_algebra algebra = {optimizer->eager, error, .dtype = dtype};
    const bool is_adam = optimizer->method == EBB_OPTIMIZER_ADAM;
    ebb_variable *values = ebb_widen(&algebra, state->variable);
    grad = ebb_widen(&algebra, grad);
    if (options->weight_decay != 0 && is_adam && options->decoupled) {
        values = ebb_scale(&algebra, values, 1 - options->learning_rate * options->weight_decay);
    } else if (options->weight_decay != 0) {
        grad = ebb_add(&algebra, grad, ebb_scale(&algebra, values, options->weight_decay));
    }
    ebb_variable *moments[2] = {NULL};
    ebb_variable *step = (is_adam ? adam : sgd)(&algebra, options, state, grad, moments);
    values = ebb_cast(&algebra, ebb_sub(&algebra, values, step), dtype);
    for (size_t i = 0; i < 2 && moments[i] && algebra.status == EBB_OK; i++) {
        moments[i] = ebb_algebra_own(
            &algebra, ebb_variable_clone(moments[i], optimizer->eager->optimizer, error));
    }
    if (algebra.status == EBB_OK) {
        ebb_variable_overwrite(state->variable, values, (ebb_edge){0});
        for (size_t i = 0; i < 2; i++) {
            ebb_variable_drop(state->moments[i]);
            state->moments[i] = ebb_variable_hold(moments[i]);
        }
        state->steps++;
    }
    return ebb_algebra_clear(&algebra);
}

static ebb_status check_options(const ebb_optimizer_options *options, ebb_error *error) {
    const struct {
        const char *name;
        double value;
        double bound;
    } numbers[] = {{"learning rate", options->learning_rate, INFINITY},
                   {"weight decay", options->weight_decay, INFINITY},
                   {"momentum, or first beta,", options->momentum, 1},
                   {"second beta", options->beta2, 1},
                   {"epsilon", options->epsilon, INFINITY}};
    for (size_t i = 0; i < EBB_COUNT_OF(numbers); i++) {
        if (!(numbers[i].value >= 0 && numbers[i].value < numbers[i].bound)) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                            "the %s is %g, but must be from 0 to below %g", numbers[i].name,
                            numbers[i].value, numbers[i].bound);
        }
    }
    return EBB_OK;
}

ebb_status ebb_optimizer_update(ebb_optimizer *optimizer, const ebb_optimizer_options *options,
                                ebb_error *error) {
    EBB_TRY(check_options(options, error));
    const bool no_grad = ebb_session_set_no_grad(optimizer->eager, true);
    ebb_status status = EBB_OK;
    pthread_mutex_lock(&optimizer->lock);
    for (size_t i = 0; i < optimizer->count && status == EBB_OK; i++) {
        ebb_variable *grad = ebb_leaf_grad(optimizer->parameters[i].variable);
        if (grad) {
            status = update(optimizer, options, &optimizer->parameters[i], grad, error);
            ebb_variable_drop(grad);
        }
    }
    pthread_mutex_unlock(&optimizer->lock);
    ebb_session_set_no_grad(optimizer->eager, no_grad);
    return status;
}

/* Eager mode's public functions, which check their arguments and explain refusals. */
#include "api/backends.h"
#include "api/entry.h"
#include "api/tensor.h"
#include "eager/assignment.h"
#include "eager/backward.h"
#include "eager/function.h"
#include "eager/holders.h"
#include "eager/leaf.h"
#include "eager/operation.h"
#include "eager/optimizer.h"

#define MOST_ATTRIBUTE_VALUES ((int64_t)1 << 24)

static void let_go(void *runtime) {
    ebb_runtime_release(runtime);
}

ebb_status ebb_eager_create(ebb_runtime *runtime, ebb_eager **out_eager, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_eager, error);
    *out_eager = NULL;
    EBB_REQUIRE(runtime, error);
    const ebb_settings *settings = &runtime->settings;
    const ebb_eager_config config = {
        .engine = &runtime->engine,
        .workspace_limit = ebb_settings_number(settings, "memory", "workspace_limit", 0),
        .precision =
            (int32_t)ebb_settings_number(settings, "runtime", "precision", EBB_PRECISION_FP32),
        .seeded = ebb_settings_text(settings, "runtime", "seed") != NULL,
        .seed = ebb_settings_number(settings, "runtime", "seed", 0),
        .owner = runtime,
        .let_go = let_go,
        .order_backends = ebb_backends_usual_order};
    EBB_TRY(ebb_session_create(&config, out_eager, error));
    atomic_fetch_add(&runtime->references, 1);
    return EBB_OK;
}

void ebb_eager_release(ebb_eager *eager) {
    if (eager) {
        ebb_session_release(eager);
    }
}

bool ebb_eager_set_no_grad(ebb_eager *eager, bool no_grad) {
    return ebb_session_set_no_grad(eager, no_grad);
}

void ebb_eager_visit_holders(ebb_eager *eager, ebb_holder_visitor visit, void *user) {
    ebb_holders_visit(eager, visit, user);
}

/* ---- Variables ---- */

typedef struct creation {
    ebb_eager *eager;
    const ebb_tensor *values;
    ebb_variable **out_variable;
} creation;

static ebb_status attempt_creation(void *argument, ebb_ticket *ticket, ebb_error *error) {
    (void)ticket;
    const creation *self = argument;
    *self->out_variable = ebb_variable_of(self->eager, self->values, error);
    return *self->out_variable ? EBB_OK : EBB_ERROR_MEMORY;
}

ebb_status ebb_variable_create(ebb_eager *eager, const ebb_tensor *values,
                               ebb_variable **out_variable, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_variable, error);
    *out_variable = NULL;
    EBB_REQUIRE(eager, error);
    EBB_REQUIRE(values, error);
    if (ebb_tensor_home(values) || (!values->data && ebb_tensor_size(values))) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "a variable's values must be on the host");
    }
    creation self = {eager, values, out_variable};
    return ebb_holders_explain(eager, ebb_session_attempt(eager, attempt_creation, &self, error),
                               error);
}

ebb_variable *ebb_variable_retain(ebb_variable *variable) {
    return ebb_variable_hold(variable);
}

void ebb_variable_release(ebb_variable *variable) {
    ebb_variable_drop(variable);
}

const ebb_tensor *ebb_variable_description(const ebb_variable *variable) {
    return &variable->description;
}

static ebb_status explain(const ebb_variable *variable, ebb_status status, ebb_error *error) {
    return ebb_holders_explain(ebb_session_of(variable), status, error);
}

/* For a call that can reach a function's `release`, which may drop the caller's handle. */
static ebb_status explain_and_drop(ebb_variable *held, ebb_status status, ebb_error *error) {
    status = explain(held, status, error);
    ebb_variable_drop(held);
    return status;
}

ebb_status ebb_variable_read(ebb_variable *variable, ebb_tensor **out_tensor, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    EBB_REQUIRE(variable, error);
    const ebb_tensor *form = &variable->description;
    EBB_TRY(ebb_tensor_create(form->dtype, form->shape.dims, (size_t)form->shape.rank, out_tensor,
                              error));
    const ebb_status status = ebb_variable_copy_out(variable, (*out_tensor)->data, error);
    if (status != EBB_OK) {
        ebb_tensor_release(*out_tensor);
        *out_tensor = NULL;
    }
    return explain(variable, status, error);
}

ebb_status ebb_variable_detach(ebb_variable *variable, ebb_variable **out_variable,
                               ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_variable, error);
    *out_variable = NULL;
    EBB_REQUIRE(variable, error);
    *out_variable = ebb_variable_view(variable, NULL, true, error);
    return explain(variable, *out_variable ? EBB_OK : EBB_ERROR_MEMORY, error);
}

ebb_status ebb_variable_assign(ebb_variable *target, ebb_variable *mask, ebb_variable *value,
                               ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(target, error);
    EBB_REQUIRE(value, error);
    ebb_variable_hold(target);
    return explain_and_drop(target, ebb_assign(target, mask, value, error), error);
}

/* ---- Ops and custom functions ---- */

static ebb_status check_list(const void *list, size_t count, size_t least, const char *role,
                             ebb_error *error) {
    if (count < least || count > EBB_MAX_EAGER_OPERANDS) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "there are %zu %s, but there must be %zu to %d",
                        count, role, least, EBB_MAX_EAGER_OPERANDS);
    }
    return list || !count ? EBB_OK : EBB_FAIL(error, EBB_ERROR_ARGUMENT, "the %s are NULL", role);
}

static ebb_status check_operands(ebb_variable *const *inputs, size_t input_count,
                                 ebb_variable **outputs, size_t output_count, ebb_error *error) {
    EBB_TRY(check_list(outputs, output_count, 1, "outputs", error));
    if (inputs && inputs < outputs + output_count && outputs < inputs + input_count) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "the arrays of inputs and outputs overlap");
    }
    memset(outputs, 0, output_count * sizeof *outputs);
    return check_list(inputs, input_count, 0, "inputs", error);
}

static bool is_whole(const ebb_attribute *attribute) {
    const bool is_list =
        attribute->kind == EBB_ATTRIBUTE_INTS || attribute->kind == EBB_ATTRIBUTE_FLOATS;
    const int64_t count = is_list ? attribute->count : 1;
    const void *const values[] = {[EBB_ATTRIBUTE_INT] = attribute->ints,
                                  [EBB_ATTRIBUTE_INTS] = attribute->ints,
                                  [EBB_ATTRIBUTE_FLOAT] = attribute->floats,
                                  [EBB_ATTRIBUTE_FLOATS] = attribute->floats,
                                  [EBB_ATTRIBUTE_STRING] = attribute->string};
    return attribute->name && attribute->kind > 0 && attribute->kind < (int)EBB_COUNT_OF(values) &&
           count >= 0 && count <= MOST_ATTRIBUTE_VALUES && (values[attribute->kind] || !count);
}

ebb_status ebb_eager_call(ebb_eager *eager, const char *op, const ebb_attribute *const *attributes,
                          ebb_variable *const *inputs, size_t input_count, ebb_variable **outputs,
                          size_t output_count, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_TRY(check_operands(inputs, input_count, outputs, output_count, error));
    EBB_REQUIRE(eager, error);
    EBB_REQUIRE(op, error);
    for (size_t i = 0; attributes && attributes[i]; i++) {
        if (!is_whole(attributes[i])) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                            "%.160s: attribute %zu lacks a name, a kind or its values, or has more "
                            "than 16,777,216 of them",
                            op, i);
        }
    }
    const ebb_operation operation = {eager,       op,      attributes,  inputs,
                                     input_count, outputs, output_count};
    return ebb_holders_explain(eager, ebb_operation_run(&operation, error), error);
}

static ebb_status check_application(const ebb_application *application, ebb_error *error) {
    EBB_TRY(check_operands(application->inputs, application->input_count, application->outputs,
                           application->output_count, error));
    const ebb_function *function = &application->function;
    if (!application->eager || !function->name || !function->forward || !function->backward) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "ebb_eager_apply needs a session, and a function with a name, a forward "
                        "and a backward");
    }
    return EBB_OK;
}

ebb_status ebb_eager_apply(ebb_eager *eager, const ebb_function *function, void *user,
                           ebb_variable *const *inputs, size_t input_count, ebb_variable **outputs,
                           size_t output_count, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    ebb_application application = {eager, {0}, user, inputs, input_count, outputs, output_count};
    if (function) {
        ebb_copy_common(&application.function, sizeof *function, function, function->struct_size);
    }
    if (check_application(&application, error) != EBB_OK) {
        if (application.function.release) {
            application.function.release(user);
        }
        return EBB_ERROR_ARGUMENT;
    }
    ebb_session_retain(eager); /* a callback may release the caller's */
    const ebb_status status =
        ebb_holders_explain(eager, ebb_function_apply(&application, error), error);
    ebb_session_release(eager);
    return status;
}

ebb_status ebb_function_save_for_backward(ebb_function_call *call, ebb_variable *const *variables,
                                          size_t count, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(call, error);
    EBB_TRY(check_list(variables, count, 0, "saved variables", error));
    if (call->saved) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "only forward can save for backward");
    }
    return ebb_function_save(call, variables, count, error);
}

/* ---- Gradients and optimizers ---- */

ebb_grad_role ebb_variable_grad_role(ebb_variable *variable) {
    return ebb_leaf_role(variable);
}

ebb_status ebb_variable_set_requires_grad(ebb_variable *variable, bool requires_grad,
                                          ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(variable, error);
    return explain(variable, ebb_leaf_set_requires_grad(variable, requires_grad, error), error);
}

ebb_variable *ebb_variable_grad(ebb_variable *variable) {
    return ebb_leaf_grad(variable);
}

ebb_status ebb_variable_set_grad(ebb_variable *variable, ebb_variable *grad, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(variable, error);
    return explain(variable, ebb_leaf_set_grad(variable, grad, error), error);
}

ebb_status ebb_variable_backward(ebb_variable *result, ebb_variable *grad, uint32_t flags,
                                 ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(result, error);
    ebb_variable_hold(result);
    return explain_and_drop(
        result, ebb_backward_from(result, grad, flags & EBB_BACKWARD_KEEP_TAPE, error), error);
}

ebb_status ebb_optimizer_create(ebb_optimizer_method method, ebb_variable *const *parameters,
                                size_t count, ebb_optimizer **out_optimizer, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_optimizer, error);
    *out_optimizer = NULL;
    EBB_TRY(check_list(parameters, count, 1, "parameters", error));
    for (size_t i = 0; i < count; i++) {
        EBB_REQUIRE(parameters[i], error);
    }
    return explain(parameters[0],
                   ebb_optimizer_make(method, parameters, count, out_optimizer, error), error);
}

void ebb_optimizer_release(ebb_optimizer *optimizer) {
    if (optimizer) {
        ebb_optimizer_destroy(optimizer);
    }
}

ebb_status ebb_optimizer_step(ebb_optimizer *optimizer, const ebb_optimizer_options *options,
                              ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(optimizer, error);
    EBB_REQUIRE(options, error);
    ebb_optimizer_options known;
    ebb_copy_common(&known, sizeof known, options, options->struct_size);
    return ebb_holders_explain(optimizer->eager, ebb_optimizer_update(optimizer, &known, error),
                               error);
}
